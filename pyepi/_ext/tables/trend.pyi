import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]

def screen(counts: NDArray[np.int32], scores: _Floats, out: _Floats) -> None: ...
def saddlepoint(
    sizes: _Floats, cases: _Floats, scores: _Floats, observed: float
) -> tuple[float, float, float]: ...
