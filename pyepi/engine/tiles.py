"""Cutting a search into tiles.

A *box* gives a range of positions for each member of a set. It stands for every rising tuple that
fits it. A whole search is one box, and a tile is a box that is small enough for one kernel call.
"""

import heapq
import math
from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from pyepi.engine.layout import Layout

Box = tuple[tuple[int, int], ...]

GROUP = 16  # the most lanes that a back end has
SLOTS = 128  # of the widest back end's rows in a tile: four chunks, which stay in the cache
ROW_BYTES = 16_000_000  # of a tile's rows, unless one chunk is larger
CACHED_BYTES = 800_000  # of the tables that a tile keeps of its second members
TABLE_BYTES = 32_000_000  # of the tables that a tile is working on


def tighten(box: Box) -> Box | None:
    """Without the positions that no rising tuple uses; None if there is no such tuple."""
    lows, highs = [low for low, _ in box], [high for _, high in box]
    for axis in range(1, len(box)):
        lows[axis] = max(lows[axis], lows[axis - 1] + 1)
        highs[-axis - 1] = min(highs[-axis - 1], highs[-axis] - 1)
    tight = tuple(zip(lows, highs, strict=True))
    return tight if all(low < high for low, high in tight) else None


def count_sets(box: Box) -> int:
    """
    >>> count_sets(((0, 40),) * 5), count_sets(((0, 2), (1, 4)))
    (658008, 5)
    """
    ways = [1] + [0] * len(box)  # of placing the first members before the current stretch
    for start, stop in pairwise(sorted({end for ends in box for end in ends})):
        for placed in range(len(box), 0, -1):
            for here in range(1, placed + 1):
                low, high = box[placed - here]
                if start < low or high < stop:
                    break
                ways[placed] += ways[placed - here] * math.comb(stop - start, here)
    return ways[-1]


def leaves(stack: list[Box], cut: Callable[[Box], list[Box]]) -> Iterator[Box]:
    """Take boxes off the `stack`, cut as far as `cut` goes. The rest stay there meanwhile.

    Upper halves come first: common variables raise the cut-off soonest.
    """
    while stack:
        box = stack.pop()
        if halves := cut(box):
            stack += halves
        else:
            yield box


class Tiler:
    """Knows what a box costs, and where to cut it."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._same_levels = int(layout.levels[0]) if np.ptp(layout.levels) == 0 else None
        self._sums = {
            name: np.concatenate([[0], np.cumsum(values)])
            for name, values in vars(layout).items()
            if name in ("levels", "missing", "minority")
        }
        self._samples, self._classes = int(layout.class_sizes.sum()), len(layout.class_sizes)

    def _means(self, name: str, box: Box) -> list[float]:
        sums = self._sums[name]
        return [(sums.item(high) - sums.item(low)) / (high - low) for low, high in box]

    def seconds(self, box: Box) -> float:
        """The time that one AVX-512 core of today needs, to within a factor of about two."""
        levels, missing = self._means("levels", box), self._means("missing", box)
        counted = [level - 1 + min(1, 4 * gap) for level, gap in zip(levels, missing, strict=True)]
        fixed = min(2, len(box) - 1)
        visited = self._samples * math.prod(self._means("minority", box)[:fixed])
        lists = math.prod(counted[:fixed]) * math.prod(levels[2:-1])
        prefixes = count_sets(box[:-1])
        lanes = count_sets(box) + prefixes * GROUP / 2
        per_prefix = 50 + min(
            lists * (self._samples / 25 + 10 * self._classes), 4 * lists + self._samples / 5
        )
        per_lane = 0.11 * math.prod(levels) * self._classes + 0.0024 * visited * counted[-1]
        return 1e-9 * (prefixes * per_prefix + lanes * per_lane)

    def lanes(self, cells: int, last: tuple[int, int]) -> int:
        """How many of the `last` variables a tile takes, when the others make `cells` cells."""
        levels = self._most_levels(*last)
        slots = max(levels - 1 + math.ceil(self._means("missing", (last,))[0]), 1)
        group_bytes = GROUP * 4 * self._classes * cells * levels
        most = min(SLOTS, 32 * max(ROW_BYTES // (4 * GROUP * self._samples), 1))
        return GROUP * max(min(most // slots, TABLE_BYTES // group_bytes), 1)

    def cut_to_fit(self, box: Box) -> list[Box]:
        """The halves of a box, or nothing if it fits the caches."""
        widths, last = [high - low for low, high in box], len(box) - 1
        levels = [self._most_levels(low, high) for low, high in box]
        if widths[-1] > (lanes := self.lanes(math.prod(levels[:-1]), box[-1])):
            return self.halves(box, last, lanes)
        cached_bytes = 2 * self._classes * math.prod(levels[1:]) * max(widths[-1], GROUP)
        budget = CACHED_BYTES if last == 2 else 16 * CACHED_BYTES
        return (
            self.halves(box, 1) if last > 1 and widths[1] > max(budget // cached_bytes, 1) else []
        )

    def cut_to_time(self, box: Box, seconds: float) -> list[Box]:
        """The halves of a box, or nothing if it takes no more than `seconds`."""
        if self.seconds(box) <= seconds:
            return []
        # The context costs nothing to cut. The first two members share work, and the last most.
        context = [(axis, 1) for axis in range(2, len(box) - 1)]
        choices = [*context, (0, 64), (len(box) - 2, 1), (1 % (len(box) - 1), 1), (0, 1)]
        axes = (axis for axis, least in choices if box[axis][1] - box[axis][0] > least)
        return self.cut_to_fit(box) or next((self.halves(box, axis) for axis in axes), [])

    def work(self, boxes: list[Box]) -> float:
        """Core seconds. Cutting each box a few times lets the estimate follow the allele counts."""
        for axis in [0, -1] * 2:
            boxes = [half for box in boxes for half in self.halves(box, axis % len(box))]
        return math.fsum(map(self.seconds, boxes))

    def share(self, boxes: list[Box], index: int, count: int) -> list[Box]:
        """The boxes of one of `count` shards of equal cost."""
        seconds = self.work(boxes) / (64 * count)
        pieces = leaves(boxes[::-1], lambda box: self.cut_to_time(box, seconds))
        loads, mine = [(0, shard) for shard in range(count)], []
        # Neighbours cost alike, so dealing in order evens out the model's errors.
        for box in pieces:
            load, shard = loads[0]
            heapq.heapreplace(loads, (load + math.ceil(1e9 * self.seconds(box)), shard))
            if shard == index:
                mine.append(box)
        return mine

    def _most_levels(self, low: int, high: int) -> int:
        return self._same_levels or self._layout.most_levels(low, high)

    @staticmethod
    def halves(box: Box, axis: int, unit: int = 1) -> list[Box]:
        """Cut one range, so that its upper part is a multiple of `unit`."""
        low, high = box[axis]
        middle = high - unit * (-(-(high - low) // unit) // 2)
        parts = [(*box[:axis], part, *box[axis + 1 :]) for part in ((low, middle), (middle, high))]
        return [tight for part in parts if (tight := tighten(part))]
