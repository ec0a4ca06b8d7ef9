import numpy as np
from numpy.typing import NDArray

def by_sample(
    bits: NDArray[np.uint64],
    columns: NDArray[np.int64],
    places: NDArray[np.int32],
    rows: NDArray[np.uint32],
) -> None: ...
def compare(
    rows: NDArray[np.uint32],
    n_variables: int,
    anchors: NDArray[np.int32],
    start: int,
    stop: int,
    sign: float,
    counts: NDArray[np.float32],
) -> None: ...
def search(
    counts: NDArray[np.float32],
    rows: NDArray[np.uint32],
    dropped: int,
    n_variables: int,
    rate: float,
    anchors: NDArray[np.int32],
    starts: NDArray[np.int64],
    sizes: NDArray[np.int64],
    neighbors: NDArray[np.int64] | None,
    shares: NDArray[np.float64],
    radii: NDArray[np.int32],
    inside: NDArray[np.uint64],
    masks: NDArray[np.uint64],
    keys: NDArray[np.int64],
) -> None: ...
