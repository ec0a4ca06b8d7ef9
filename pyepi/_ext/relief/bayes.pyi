import numpy as np
from numpy.typing import NDArray

class Terms:
    def __init__(
        self,
        codes: NDArray[np.uint8],
        counts: NDArray[np.int32],
        folds: NDArray[np.uint8],
        logs: NDArray[np.int64],
    ) -> None: ...
    def add(self, sums: NDArray[np.int64]) -> None: ...
    def subtract_in_turn(
        self, sums: NDArray[np.int64], y: NDArray[np.uint8], correct: NDArray[np.int64]
    ) -> None: ...

def count_correct(
    sums: NDArray[np.int64], y: NDArray[np.uint8], correct: NDArray[np.int64]
) -> None: ...
