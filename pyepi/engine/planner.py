"""How the kernels of today's processors take a box, and where a box is best cut into tasks.

All of it may be tuned freely: it decides only the time.
"""

from dataclasses import dataclass
from typing import NamedTuple

from pyepi.engine.boxes import Box, count_sets, halves
from pyepi.engine.costs import LANES, Costs
from pyepi.engine.tiler import CHUNK, Caches

TALL = 6000  # samples
CACHED_SAMPLES = 24_000  # the minority among so many have one chunk of rows in the level-2 cache
# The last two members share the lanes if so few can follow the others, and they have few levels.
FEW_LAST, PAIRED_LEVELS = 100, 16
# A task is cut no narrower than these while it can be cut elsewhere, since its sets share work.
SHARED_PAIRS, SHARED_FIRSTS = 512, 32
SECONDS_PER_FIRST = 4  # the best shape of a task: how many second members for each first
# In tall data, first members that stay together can guide each other. So a task of pairs may be
# so many times as long, and its last members are cut first, down to so many.
TALL_TASKS, TALL_LANES = 3, 256


class Plan(NamedTuple):
    """What a kernel needs to know beyond its box. `_ext/sets/sweep.pxi` follows it."""

    lane_members: int  # the last member runs across the lanes, or the last two
    is_tall: bool  # the samples are taken a stretch at a time, and pairs make use of LD
    row_bits: int  # that each sample has, for a batch of lanes
    cached_bytes: int  # of the tables that it keeps of a batch of second members
    table_bytes: int  # of the tables that it is working on


@dataclass(frozen=True)
class Planner:
    costs: Costs
    caches: Caches

    def plan(self, box: Box) -> Plan:
        caches, is_tall = self.caches, self.costs.n_samples >= TALL
        return Plan(
            lane_members=2 if self._has_paired_lanes(box) else 1,
            is_tall=is_tall,
            row_bits=LANES * self._slots(len(box)),
            cached_bytes=caches.cached_bytes * (2 if is_tall else 1),
            table_bytes=caches.table_bytes,
        )

    def lanes(self, order: int, last: tuple[int, int]) -> int:
        """About how many of the `last` variables make a batch."""
        each = max(self.costs.most_levels(*last) - 1 + self.costs.any_missing(*last), 1)
        return LANES * max(self._slots(order) // each, 1)

    def cut(self, box: Box, seconds: float) -> list[Box]:
        """The halves of a box, or nothing if it is a good task of so many reference `seconds`."""
        own, last = self.costs.seconds(box), len(box) - 1
        if own <= seconds:
            return []
        widths, lanes = [high - low for low, high in box], self.lanes(len(box), box[-1])
        # A choice is an axis and a width. The first axis that is wider than that is halved.
        contexts = [(axis, 1) for axis in range(2, last)]
        # Cutting either of the first two members repeats work that the other's sets share.
        firsts = [(1, SECONDS_PER_FIRST * widths[0]), (0, 1), (1, 1)]
        if self._has_paired_lanes(box):
            choices = [(last - 1, max(SHARED_PAIRS // widths[last], 1)), *contexts[:-1]]
            choices += [(0, SHARED_FIRSTS), (last - 1, 1), *firsts]
        elif widths[last] > lanes:
            return halves(box, last, lanes)
        elif last > 1:
            choices = [*contexts, *firsts]
        elif self.costs.n_samples >= TALL and own <= TALL_TASKS * seconds:
            return []
        elif self.costs.n_samples >= TALL and widths[1] > TALL_LANES:
            return halves(box, 1, TALL_LANES)
        else:
            choices = [(0, 1)]
        return next((halves(box, axis) for axis, least in choices if widths[axis] > least), [])

    def _slots(self, order: int) -> int:
        """Of a batch. Larger sets keep more tables in the cache, and so fewer rows."""
        n, slots = self.costs.n_samples, self.caches.slots
        if order > 2:
            return min(slots * 3 // 4, CHUNK * max(CACHED_SAMPLES // n, 1))
        # In LD there are few rows to add, so more lanes must share each list.
        chunks = max(self.caches.row_bytes // (4 * LANES * n), 1)
        return min(slots * (2 if n >= TALL else 1), CHUNK * chunks)

    def _has_paired_lanes(self, box: Box) -> bool:
        if len(box) < 4:
            return False
        levels = self.costs.most_levels(*box[-2]) * self.costs.most_levels(*box[-1])
        return levels <= PAIRED_LEVELS and count_sets(box) < FEW_LAST * count_sets(box[:-1])
