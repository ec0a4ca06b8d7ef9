import numpy as np
from numpy.typing import NDArray

def log_tails(
    deviances: NDArray[np.float64],
    expected: NDArray[np.float64],
    basis: NDArray[np.float64],
    out: NDArray[np.float64],
) -> None: ...
