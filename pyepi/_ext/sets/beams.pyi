import numpy as np
from numpy.typing import NDArray

from pyepi._ext.sets.tile import Tile
from pyepi._ext.tables.scores import Scorer

def by_strength(scorer: Scorer, beams: NDArray[np.intp], tile: Tile) -> None: ...
def by_marginal(scorer: Scorer, beams: NDArray[np.intp], tile: Tile) -> None: ...
