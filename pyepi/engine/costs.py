"""The reference cost model: what a box takes on one imagined core.

It decides where shards are cut and what a study's budget buys. Shards of two releases must fit
together, and a budget must give one plan on every machine, so **nothing here may be tuned**, even
when the kernels get faster. tests/test_reference_costs.py holds it to that.

The numbers were fitted to the AVX-512 kernels of release 0.1.0, within a factor of about two.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyepi.engine.boxes import Box, count_sets, halves
from pyepi.engine.layout import Layout

LANES = 16  # the last members that the reference core takes at once


class Costs:
    """The costs of boxes in a layout, or in one that has only these `positions` of it."""

    def __init__(self, layout: Layout, positions: NDArray[np.intp] | slice = slice(None)) -> None:
        self.n_samples, self.n_groups = layout.n_samples, len(layout.group_sizes)
        self._levels = layout.levels[positions]
        self._same_levels = int(self._levels[0]) if np.ptp(self._levels) == 0 else None
        self._level_sums = _running_sums(self._levels)
        self._missing_sums = _running_sums(layout.missing[positions])
        self._minority_sums = _running_sums(layout.minority[positions])

    def most_levels(self, low: int, high: int) -> int:
        return self._same_levels or int(self._levels[low:high].max())

    def any_missing(self, low: int, high: int) -> bool:
        return self._missing_sums.item(high) > self._missing_sums.item(low)

    def seconds(self, box: Box) -> float:
        """Of a box whose variables are alike."""
        levels, missing = _means(self._level_sums, box), _means(self._missing_sums, box)
        counted = [level - 1 + min(1, 4 * gap) for level, gap in zip(levels, missing, strict=True)]
        fixed = min(2, len(box) - 1)
        visited = self.n_samples * math.prod(_means(self._minority_sums, box)[:fixed])
        lists = math.prod(counted[:fixed]) * math.prod(levels[2:-1])
        prefixes = count_sets(box[:-1])
        lanes = count_sets(box) + prefixes * LANES / 2
        per_prefix = 50 + min(
            lists * (self.n_samples / 25 + 10 * self.n_groups), 4 * lists + self.n_samples / 5
        )
        per_lane = 0.11 * math.prod(levels) * self.n_groups + 0.0024 * visited * counted[-1]
        return 1e-9 * (prefixes * per_prefix + lanes * per_lane)

    def work(self, boxes: list[Box]) -> float:
        """Core seconds. Cutting each box a few times lets the estimate follow the allele counts."""
        for axis in [0, -1] * 2:
            boxes = [half for box in boxes for half in halves(box, axis % len(box))]
        return math.fsum(map(self.seconds, boxes))


def _running_sums(values: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate([[0], np.cumsum(values)])


def _means(sums: NDArray[Any], box: Box) -> list[float]:
    return [(sums.item(high) - sums.item(low)) / (high - low) for low, high in box]
