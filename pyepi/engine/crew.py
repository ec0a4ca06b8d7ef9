"""Threads that follow ReliefF's neighbours as single variables leave.

pyepi/_ext/relief/margins.pyx says how.
"""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from pyepi._ext.relief.margins import Share


class Crew:
    """The caller's thread takes the first share of the anchors, and one new thread each other."""

    def __init__(self, shares: list[Share]) -> None:
        self.shares = shares
        try:
            for share in shares[1:]:
                threading.Thread(target=share.serve, daemon=True).start()
        except BaseException:  # Ctrl-C, or too many threads: those begun would wait for ever
            self.close()
            raise

    def drop(self, rows: NDArray[np.uint32], slot: int, sums: NDArray[np.float64]) -> None:
        """Take a variable of `rows` out of the distances, and add the pairs found to `sums`."""
        for share in self.shares:
            share.ask(rows, slot, sums.shape[-1])
        for share in self.shares:
            share.answer(sums)

    def close(self) -> None:
        """Tell the threads to end. It does not wait for them."""
        for share in self.shares[1:]:
            share.close()
