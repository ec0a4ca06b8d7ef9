import numpy as np
from numpy.typing import NDArray

def log_tails(
    shapes: NDArray[np.float64], values: NDArray[np.float64], out: NDArray[np.float64]
) -> None: ...
