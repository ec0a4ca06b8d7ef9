import numpy as np
from numpy.typing import NDArray

def add_pairs(
    rows: NDArray[np.uint32],
    anchors: NDArray[np.int32],
    starts: NDArray[np.int64],
    masks: NDArray[np.uint64],
    keys: NDArray[np.int64],
    start: int,
    stop: int,
    gaps: bool,
    sums: NDArray[np.float64],
) -> None: ...
