import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]

def expect(
    sizes: NDArray[np.int64], xlogx: _Floats, log_factorial: _Floats, out: _Floats
) -> None: ...
def screen(
    counts: NDArray[np.int32],
    starts: NDArray[np.int64],
    xlogx: _Floats,
    expected: _Floats,
    out: _Floats,
) -> None: ...
def saddlepoint(
    tables: NDArray[np.int64], xlogx: _Floats, log_factorial: _Floats
) -> tuple[float, ...]: ...
