import numpy as np
from numpy.typing import NDArray

_Counts = NDArray[np.int64]
_Floats = NDArray[np.float64]

def b_statistics(
    tables: _Counts, codes: _Counts, levels: _Counts, log_gamma: _Floats, out: _Floats
) -> None: ...

class Chain:
    def __init__(
        self,
        bits: NDArray[np.uint64],
        split: int,
        order: _Counts,
        codes: _Counts,
        levels: _Counts,
        weights: _Floats,
        log_gamma: _Floats,
        max_size: int,
        max_cells: int,
        paper: bool,
    ) -> None: ...
    def run(self, uniforms: _Floats, out: _Counts) -> int: ...
