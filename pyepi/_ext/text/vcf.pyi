import numpy as np
from numpy.typing import NDArray

def read_lines(
    text: bytes, codes: NDArray[np.uint8], counts: NDArray[np.int64]
) -> list[str] | None: ...
