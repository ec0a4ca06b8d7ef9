"""The statistics of a table of residuals: additive and genotypic."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from pyepi import _ext
from pyepi.data.cells import SampleGroups
from pyepi.data.dataset import Dataset
from pyepi.engine.layout import Layout
from pyepi.engine.statistics.base import Judge, Statistic
from pyepi.stats.newton import Floats
from pyepi.stats.rounding import Rounded

FEW_STRATA = 3


@dataclass(frozen=True, eq=False)
class ResidualScore(Statistic):
    """√χ² − √df of a score test of a set's highest term. `_ext/sets/adjusted.pyx` defines it."""

    rounded: Rounded
    level_scores: Floats  # [column, code]; NaN for a variable whose levels have no order
    products: tuple[bool, ...]  # for each list: does it test a pair's product, or every pattern?

    words = "a screen's score"

    @property
    def effort(self) -> float:
        """Its screen costs the same however few the strata."""
        return 2 if len(self.rounded.sizes) <= FEW_STRATA else 1

    def groups(self, data: Dataset) -> SampleGroups:
        return self.rounded

    def lists(self, order: int) -> range:
        return range(len(self.products))

    def judge(self, layout: Layout) -> Judge:
        scores = np.take_along_axis(self.level_scores[layout.column], layout.codes, axis=1)
        return partial(_ext.adjusted.by_residuals, self.rounded, scores, self.products)
