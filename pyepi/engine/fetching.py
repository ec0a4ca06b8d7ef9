"""The back end for data that is too large to lay out at once. Each task fetches its own variables.

A square of s × s pairs needs only 2s variables. So tasks are squares, as large as the memory and
the wait for a checkpoint allow.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from pyepi import limits
from pyepi.data.planes import Bits
from pyepi.data.views import View
from pyepi.engine.boxes import Box, halves_of_widest, spans
from pyepi.engine.costs import LANES
from pyepi.engine.cpu import CpuBackend
from pyepi.engine.layout import Layout
from pyepi.engine.planner import TALL
from pyepi.engine.reducers import Cutoffs, Found, Kept, Reducer
from pyepi.engine.statistics import Statistic
from pyepi.errors import InputError

FETCH_SECONDS = 1e-9  # of the reference core, for each byte
WORTH = 30  # a task is halved only if it takes this many times what its halves fetch twice
LONGEST_SECONDS = 8
BYTES_OF_ALL_TASKS, MOST_BYTES = 0.25, 600_000_000  # as a share of the data; and of one task
FEWEST_VARIABLES = 64
KERNEL_BYTES = 400  # for each sample: what a thread needs beside its variables
TALL_BYTES = 12_000_000  # more in tall data, for the tables that wait for the next stretch


def task_bytes(layout: Layout, room: float, threads: int) -> float:
    """What each of so many threads may fetch, if there is this `room` for all of them."""
    each, beside = layout.bits.nbytes / len(layout.bits), KERNEL_BYTES * layout.n_samples
    if layout.n_samples >= TALL:
        beside += TALL_BYTES
    least = FEWEST_VARIABLES * each
    if (least + beside) * threads > room:
        raise InputError(
            f"A search of {layout.n_samples:,} samples on {threads} threads needs "
            f"{limits.in_words((least + beside) * threads)} of memory, and "
            f"{limits.in_words(room)} are left. Use fewer threads, or allow more memory."
        )
    allowed = min(room / threads - beside, 2 * BYTES_OF_ALL_TASKS * layout.bits.nbytes / threads)
    return max(min(allowed / 2, MOST_BYTES), least)


class FetchingBackend(CpuBackend):
    """Its layout's bits are a view. No task fetches over `most_bytes` of them."""

    def __init__(
        self, layout: Layout, statistic: Statistic, reducer: Reducer, most_bytes: float
    ) -> None:
        super().__init__(layout, statistic, reducer)
        self.most_variables = most_bytes * len(layout.bits) / layout.bits.nbytes

    def search(self, box: Box, kept: Kept) -> None:
        positions, moved = compacted(box)
        self.part(positions).search(moved, kept)

    def cut(self, box: Box, seconds: float) -> list[Box]:
        parts, own = halves_of_widest(box, LANES), self.costs.seconds(box)
        if _count(box) > self.most_variables or own > LONGEST_SECONDS:
            return parts
        each = FETCH_SECONDS * self.layout.bits.nbytes / len(self.layout.bits)
        twice = each * (sum(map(_count, parts)) - _count(box))
        return parts if own + each * _count(box) > seconds and own > WORTH * twice else []


@dataclass(frozen=True)
class Remote:
    """A fetching back end on a cluster. A task brings its bits, or the worker reads the files."""

    backend: FetchingBackend
    has_files: bool

    @classmethod
    def of(cls, backend: FetchingBackend) -> "Remote":
        """Nothing that is only in the client's memory goes with it."""
        layout = backend.layout
        if View.of(layout.bits).store.is_on_disk:
            return cls(backend, True)
        bare = replace(layout, bits=np.empty((len(layout.bits), 1, 1), np.uint64))
        return cls(FetchingBackend(bare, backend.statistic, backend.reducer, 0), False)

    def __call__(self, task: tuple[Box, Cutoffs, Bits | None]) -> Found | None:
        """None if it has to read the files, and this worker does not see the same ones."""
        box, cutoffs, bits = task
        positions, moved = compacted(box)
        try:
            part = self.backend.part(positions, bits)
        except (InputError, OSError):
            return None
        return part((moved, cutoffs))


def compacted(box: Box) -> tuple[NDArray[np.intp], Box]:
    """The positions that a box uses, and the same box in a layout of only those.

    >>> compacted(((2, 4), (7, 9)))
    (array([2, 3, 7, 8]), ((0, 2), (2, 4)))
    """
    positions = np.concatenate([np.arange(low, high) for low, high in spans(box)])
    return positions, tuple((low, high) for low, high in positions.searchsorted(box).tolist())


def _count(box: Box) -> int:
    return sum(high - low for low, high in spans(box))
