from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

class Words:
    texts: list[str]
    def number(self, text: bytes, spans: NDArray[np.int64], out: NDArray[np.uint32]) -> None: ...
    def number_strings(self, cells: Iterable[str], out: NDArray[np.uint32]) -> None: ...
