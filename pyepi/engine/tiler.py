"""Where to cut a box so that it fits some caches, or some time.

Shards are cut by these rules too, so the rules are as fixed as the cost model. To tune a back end,
give it other `Caches`, or rules of its own.
"""

import math
from dataclasses import dataclass

from pyepi.engine.boxes import Box, halves
from pyepi.engine.costs import LANES, Costs

CHUNK = 32  # the slots in one row


@dataclass(frozen=True)
class Caches:
    """How much a tile may hold."""

    slots: int  # of its rows
    row_bytes: int  # of its rows, unless one chunk is larger
    cached_bytes: int  # of the tables that it keeps of its second members
    table_bytes: int  # of the tables that it is working on


@dataclass(frozen=True)
class Tiler:
    costs: Costs
    caches: Caches

    def lanes(self, cells: int, last: tuple[int, int]) -> int:
        """How many of the `last` variables a tile takes, when the others make `cells` cells."""
        costs, caches = self.costs, self.caches
        levels = costs.most_levels(*last)
        slots = max(levels - 1 + costs.any_missing(*last), 1)
        group_bytes = LANES * 4 * costs.n_groups * cells * levels
        chunks = max(caches.row_bytes // (4 * LANES * costs.n_samples), 1)
        most = min(caches.slots, CHUNK * chunks)
        return LANES * max(min(most // slots, caches.table_bytes // group_bytes), 1)

    def cut_to_fit(self, box: Box) -> list[Box]:
        """The halves of a box, or nothing if it fits the caches."""
        widths, last = [high - low for low, high in box], len(box) - 1
        levels = [self.costs.most_levels(low, high) for low, high in box]
        lanes = self.lanes(math.prod(levels[:-1]), box[-1])
        if widths[-1] > lanes:
            return halves(box, last, lanes)
        if last == 1:
            return []
        each = 2 * self.costs.n_groups * math.prod(levels[1:]) * max(widths[-1], LANES)
        budget = self.caches.cached_bytes * (1 if last == 2 else 16)
        return halves(box, 1) if widths[1] > max(budget // each, 1) else []

    def cut_to_time(self, box: Box, seconds: float) -> list[Box]:
        """The halves of a box, or nothing if it takes the reference core no more than `seconds`."""
        if self.costs.seconds(box) <= seconds:
            return []
        # The context costs nothing to cut. The first two members share work, and the last most.
        context = [(axis, 1) for axis in range(2, len(box) - 1)]
        choices = [*context, (0, 64), (len(box) - 2, 1), (1 % (len(box) - 1), 1), (0, 1)]
        axes = (axis for axis, least in choices if box[axis][1] - box[axis][0] > least)
        return self.cut_to_fit(box) or next((halves(box, axis) for axis in axes), [])
