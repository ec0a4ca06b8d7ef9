import numpy as np
from numpy.typing import NDArray

def interaction(
    counts: NDArray[np.int32],
    shape: tuple[int, ...],
    deviance: NDArray[np.float64],
    fitted: NDArray[np.float64],
) -> None: ...
def mean_deviances(expected: NDArray[np.float64], out: NDArray[np.float64]) -> None: ...
