import numpy as np
from numpy.typing import NDArray

def add_terms(
    codes: NDArray[np.uint8],
    counts: NDArray[np.int32],
    folds: NDArray[np.uint8],
    logs: NDArray[np.int64],
    sums: NDArray[np.int64],
) -> None: ...
def count_correct(
    sums: NDArray[np.int64], y: NDArray[np.uint8], correct: NDArray[np.int64]
) -> None: ...
