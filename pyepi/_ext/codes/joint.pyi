import numpy as np
from numpy.typing import NDArray

def extend(cells: NDArray[np.int32], codes: NDArray[np.uint8], width: int) -> None: ...
def count(
    cells: NDArray[np.int32], classes: NDArray[np.uint8], counts: NDArray[np.int32]
) -> None: ...
