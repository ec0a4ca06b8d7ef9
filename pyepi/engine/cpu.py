"""The back end that runs the compiled kernels, with what is known of today's processors.

The constants here may be tuned freely: no score, shard or plan depends on them.
"""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyepi import _ext
from pyepi._ext.sets.tile import Arrays, Outbox, Tile
from pyepi.data.planes import Bits
from pyepi.engine.backend import Backend
from pyepi.engine.boxes import Box
from pyepi.engine.layout import Layout
from pyepi.engine.planner import Planner
from pyepi.engine.reducers import Kept
from pyepi.engine.statistics import Judge
from pyepi.engine.tiler import Caches

# Four chunks of rows stay in a level-2 cache of 1 MB, and the second members' tables in level 3.
CACHES = Caches(slots=128, row_bytes=16_000_000, cached_bytes=3_000_000, table_bytes=32_000_000)
SLOWDOWN = {
    "avx512": 0.6,
    "avx512bw": 0.8,
    "avx2": 1.2,
    "neon": 2.4,
    "baseline": 2.8,
    "scalar": 10.0,
}
UNCACHED_SAMPLES, UNCACHED_EFFORT = 40_000, 1.8  # the rows of so many come from farther away


class CpuBackend(Backend):
    """Gives each box to the statistic's judge, with a plan that suits the caches."""

    @cached_property
    def planner(self) -> Planner:
        return Planner(self.costs, CACHES)

    @cached_property
    def _judge(self) -> Judge:
        return self.statistic.judge(self.layout)

    def __getstate__(self) -> dict[str, Any]:
        """A worker chooses the judge for its own processor."""
        return {name: value for name, value in vars(self).items() if name != "_judge"}

    def search(self, box: Box, kept: Kept) -> None:
        self.run_tile(self._judge, box, kept)

    def run_tile(self, judge: Judge, box: Box, kept: Kept) -> None:
        """One call of a kernel."""
        # An outbox for lists of one raises their cut-offs, which suits only a plain `Top`.
        reducer = kept.reducer
        is_plain = reducer.apart is None and reducer.usual >= reducer.limit
        limit = reducer.usual if is_plain else reducer.usual + 1
        outbox = Outbox(kept.cutoffs, kept.width, limit, kept.add)
        judge(Tile(_arrays(self.layout), box, self.planner.plan(box), outbox, self.stop))
        outbox.flush()

    def part(self, positions: NDArray[np.intp], bits: Bits | None = None) -> "CpuBackend":
        """For `Layout.part`. It stops when this one does."""
        part = CpuBackend(self.layout.part(positions, bits), self.statistic, self.reducer)
        part.stop = self.stop
        return part

    def cut(self, box: Box, seconds: float) -> list[Box]:
        return self.planner.cut(box, seconds)

    @staticmethod
    def slowdown() -> float:
        return SLOWDOWN[_ext.back_end()]

    def pace(self) -> float:
        is_uncached = self.layout.n_samples >= UNCACHED_SAMPLES
        return self.slowdown() * max(self.statistic.effort, UNCACHED_EFFORT if is_uncached else 1)


def _arrays(layout: Layout) -> Arrays:
    return Arrays(
        bits=np.asarray(layout.bits),
        present=layout.present,
        group_words=layout.group_words,
        group_sizes=layout.group_sizes,
        column=layout.column,
        rank=layout.rank,
        codes=layout.codes,
        observed_levels=layout.observed_levels,
        levels=layout.levels,
        missing=layout.missing,
    )
