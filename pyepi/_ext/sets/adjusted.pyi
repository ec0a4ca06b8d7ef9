import numpy as np
from numpy.typing import NDArray

from pyepi._ext.sets.tile import Tile
from pyepi.stats.rounding import Rounded

def by_residuals(
    strata: Rounded, scores: NDArray[np.float64], products: tuple[bool, ...], tile: Tile
) -> None: ...
