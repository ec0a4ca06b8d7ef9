"""What the engine and the methods ask of a statistic."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar

from pyepi._ext.sets.tile import Tile
from pyepi.data.cells import SampleGroups
from pyepi.data.dataset import Dataset
from pyepi.engine.layout import Layout

Judge = Callable[[Tile], None]  # a kernel, with all its arguments but the tile


class Statistic(ABC):
    """A score of a set, the higher the better. It is pickled to reach a cluster."""

    words: ClassVar[str]  # to follow "score is"
    # The result's column by which a permutation test compares the rows of different runs.
    judged_by: ClassVar[str] = "score"

    @classmethod
    def check_order(cls, order: int) -> None:
        """Refuse a size of set that it does not take. Most take any."""
        return

    @property
    def effort(self) -> float:
        """How much longer it takes than a count of as many groups. Only estimates use it."""
        return 1

    def groups(self, data: Dataset) -> SampleGroups:
        """What a cell sums: its samples in each of these groups."""
        return data.required_outcome()

    def lists(self, order: int) -> range:
        """The lists that sets of this size compete for. Larger sets have no earlier ones."""
        return range(1)

    @abstractmethod
    def judge(self, layout: Layout) -> Judge:
        """The kernel that screens and scores a tile on this processor."""
