import numpy as np
from numpy.typing import NDArray

from pyepi._ext.scores import Scorer
from pyepi.engine.layout import Layout
from pyepi.engine.search import Criterion
from pyepi.engine.tiles import Box
from pyepi.engine.top import Top

def search(
    layout: Layout,
    criterion: Criterion,
    scorer: Scorer,
    box: Box,
    top: Top,
    stop: NDArray[np.uint8],
) -> int: ...
