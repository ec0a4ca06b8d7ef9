"""MDR's statistic: the balanced accuracy on the training part of each fold."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pyepi import _ext
from pyepi.data.cells import SampleGroups
from pyepi.data.dataset import Dataset
from pyepi.data.planes import Codes
from pyepi.engine.layout import Layout
from pyepi.engine.statistics.base import Judge, Statistic


@dataclass(frozen=True, eq=False)
class Folds:
    """Samples of two classes, in `count` folds. A fold has two groups: controls, then cases."""

    count: int
    fold: Codes  # of each sample
    y: Codes

    @cached_property
    def codes(self) -> Codes:
        return (2 * self.fold + self.y).astype(np.uint8)

    @cached_property
    def sizes(self) -> NDArray[np.intp]:
        return np.bincount(self.codes, minlength=2 * self.count)


@dataclass(frozen=True, eq=False)
class TrainingAccuracy(Statistic):
    """A set has a score in every fold. Each fold has a list for each size of set, from pairs up."""

    folds: Folds

    words = "the balanced accuracy"

    def groups(self, data: Dataset) -> SampleGroups:
        return self.folds

    def lists(self, order: int) -> range:
        return range((order - 2) * self.folds.count, (order - 1) * self.folds.count)

    def judge(self, layout: Layout) -> Judge:
        return _ext.folds.by_accuracy
