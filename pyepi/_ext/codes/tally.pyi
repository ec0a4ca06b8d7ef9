import numpy as np
from numpy.typing import NDArray

def tally(
    bits: NDArray[np.uint64],
    samples: NDArray[np.uint32],
    starts: NDArray[np.int64],
    out: NDArray[np.int32],
) -> None: ...
