"""The contract for a tile: (data, box, cut-offs) to candidates.

A back end is made for one `Layout`, `Statistic` and `Reducer`. Given a box, and a cut-off for each
of the statistic's lists, it returns candidates:

1. **Complete.** They are what the reducer keeps of all the box's sets that reach their list's
   cut-off. A score equal to the cut-off reaches it. A bound may skip a set only if it proves that
   the set falls short.
2. **Exact.** A score is the statistic's exact one, the same to the last bit on every back end and
   however the box is cut. So ties are real, and names break them.
3. **Once.** No set is on a list twice, and none is from outside the box.
4. **Pure.** The answer depends on the arguments alone, which are left as they were. So a box may
   run on any thread or worker, beside others, or again after a worker is lost.
5. **Stoppable.** Once ``stop[0]`` is set, a call returns soon. Its answer is then thrown away.

Threads, clusters, checkpoints and shards are thus four ways of handing out boxes. A back end is
pickled to reach a cluster. tests/test_tiles.py checks the contract.
"""

from abc import ABC, abstractmethod

import numpy as np

from pyepi.engine.boxes import Box
from pyepi.engine.costs import Costs
from pyepi.engine.layout import Layout
from pyepi.engine.reducers import Cutoffs, Found, Kept, Reducer
from pyepi.engine.statistics import Statistic


class Backend(ABC):
    """Runs boxes. How it cuts them and how fast it is decide nothing but the time."""

    def __init__(self, layout: Layout, statistic: Statistic, reducer: Reducer) -> None:
        self.layout, self.statistic, self.reducer = layout, statistic, reducer
        self.costs = Costs(layout)
        self.stop = np.zeros(1, np.uint8)

    def __call__(self, task: tuple[Box, Cutoffs]) -> Found:
        """The candidates of a box."""
        box, cutoffs = task
        own = self.statistic.lists(len(box))
        kept = Kept(self.reducer, len(box), cutoffs[own.start : own.stop])
        self.search(box, kept)
        found = kept.found()
        return found._replace(lists=found.lists + own.start)

    @abstractmethod
    def search(self, box: Box, kept: Kept) -> None:
        """Add to `kept` every set of the box that reaches its cut-offs, which rise meanwhile."""

    @abstractmethod
    def cut(self, box: Box, seconds: float) -> list[Box]:
        """The parts of a box, or nothing if it makes a good task of so many reference `seconds`."""

    @staticmethod
    @abstractmethod
    def slowdown() -> float:
        """The seconds that one thread takes for a second of the reference core."""

    def pace(self) -> float:
        """As `slowdown`, for this data and statistic."""
        return self.slowdown()
