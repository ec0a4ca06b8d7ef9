"""Cutting a search into tiles.

A *box* gives a range of positions for each member of a set. It stands for every rising tuple that
fits it. A whole search is one box, and a tile is a box that is small enough for one kernel call.
"""

import math
from itertools import pairwise

import numpy as np

from pyepi.engine.layout import Layout

Box = tuple[tuple[int, int], ...]

GROUP = 16  # the most lanes that a back end has
SLOTS = 128  # of the widest back end's rows in a tile: four chunks, which stay in the cache
CACHED_BYTES = 400_000  # of the tables that a tile keeps of its second members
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


class Tiler:
    """Knows what a box costs, and where to cut it."""

    def __init__(self, layout: Layout) -> None:
        self._levels = layout.levels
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
        per_prefix = 100 + lists * (self._samples / 40 + 30 * self._classes)
        per_lane = 0.09 * math.prod(levels) * self._classes + 0.0012 * visited * counted[-1]
        return 1e-9 * (prefixes * per_prefix + lanes * per_lane)

    def cut(self, box: Box, seconds: float) -> list[Box]:
        """The two halves of a box, or nothing if it fits the caches and takes about `seconds`."""
        widths, last = [high - low for low, high in box], len(box) - 1
        levels = [self._most_levels(low, high) for low, high in box]
        lane_bytes = 4 * self._classes * math.prod(levels)
        slots = max(levels[-1] - 1 + math.ceil(self._means("missing", box)[-1]), 1)
        groups = min(SLOTS // slots, TABLE_BYTES // (GROUP * lane_bytes))
        lanes = GROUP * max(groups, 1)
        if widths[-1] > lanes:
            return self.halves(box, last, lanes)
        if last > 1:
            budget = CACHED_BYTES if last == 2 else 16 * CACHED_BYTES
            cached = 2 * budget * levels[0] // (max(widths[-1], GROUP) * lane_bytes)
            if widths[1] > max(cached, 1):
                return self.halves(box, 1)
        if self.seconds(box) <= seconds:
            return []
        # The context costs nothing to cut; the first two members share work, and the last most.
        for axis, least in [
            *((axis, 1) for axis in range(2, last)),
            (0, 32),
            (last - 1, 1),
            (0, 1),
        ]:
            if widths[axis] > least:
                return self.halves(box, axis)
        return []

    def _most_levels(self, low: int, high: int) -> int:
        return (
            int(self._levels[low:high].max()) if high - low < 4096 else int(self._levels[high - 1])
        )

    @staticmethod
    def halves(box: Box, axis: int, unit: int = 1) -> list[Box]:
        """Cut one range, so that its upper part is a multiple of `unit`."""
        low, high = box[axis]
        middle = high - unit * (-(-(high - low) // unit) // 2)
        parts = [(*box[:axis], part, *box[axis + 1 :]) for part in ((low, middle), (middle, high))]
        return [tight for part in parts if (tight := tighten(part))]
