import numpy as np
from numpy.typing import NDArray

def close_pairs(
    rows: NDArray[np.uint64],
    variances: NDArray[np.float64],
    floors: NDArray[np.float64],
    spans: NDArray[np.int64],
    pairs: NDArray[np.int64],
    kinships: NDArray[np.float64],
) -> int: ...
