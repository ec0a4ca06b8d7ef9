import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

def by_group(columns: Floats, weights: Floats, group: NDArray[np.int64], out: Floats) -> None: ...
def normalise(logs: Floats, counts: Floats, sizes: Floats, odds: Floats) -> float: ...
