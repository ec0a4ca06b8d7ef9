from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from pyepi.engine.planner import Plan

_Ints = NDArray[np.int64]
_Floats = NDArray[np.float64]

class Arrays:
    def __init__(
        self,
        *,
        bits: NDArray[np.uint64],
        present: NDArray[np.uint64],
        group_words: _Ints,
        group_sizes: _Ints,
        column: _Ints,
        rank: _Ints,
        codes: NDArray[np.uint8],
        observed_levels: _Ints,
        levels: _Ints,
        missing: _Ints,
    ) -> None: ...

class Outbox:
    def __init__(
        self,
        cutoffs: _Floats,
        width: int,
        limit: int,
        offer: Callable[[_Floats, _Ints, _Ints], _Floats],
    ) -> None: ...
    def flush(self) -> None: ...

class Tile:
    def __init__(
        self,
        data: Arrays,
        box: tuple[tuple[int, int], ...],
        plan: Plan,
        outbox: Outbox,
        stop: NDArray[np.uint8],
    ) -> None: ...
