import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]

def add_by_cell(cells: NDArray[np.int32], values: _Floats, sums: _Floats) -> None: ...
def spread_over_samples(values: _Floats, cells: NDArray[np.int32], out: _Floats) -> None: ...
def score_tables(
    tables: _Floats,
    levels: tuple[int, ...],
    products: _Floats,
    ratios: _Floats,
    directions: _Floats,
    out: _Floats,
) -> None: ...
def contrast_rate(ratios: _Floats, score: float, weights: _Floats, x: _Floats) -> float: ...
