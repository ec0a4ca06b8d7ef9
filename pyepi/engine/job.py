"""The work that a thread or a worker does: a pure function of a box and the cut-offs."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyepi import _ext
from pyepi._ext.tables.scores import Scorer
from pyepi.engine.layout import Layout
from pyepi.engine.tiles import Box, Tiler, leaves
from pyepi.engine.top import Found, Top
from pyepi.stats.priors import Prior


class Job:
    """What the kernel ranks sets by, and which it keeps.

    `statistic` is "g2", "bdeu", "boost" or "mdr". With a `threshold`, only sets that pass
    Exhaustive-IGain's rule are kept.
    """

    def __init__(
        self, layout: Layout, statistic: str, prior: Prior, threshold: float | None, limit: int
    ) -> None:
        self.layout, self.statistic, self.prior = layout, statistic, prior
        self.threshold, self.limit = threshold, limit
        # By position: no set with that variable is kept below this score.
        self.floors = np.full(len(layout.column), -np.inf, np.float32)
        self.stop = np.zeros(1, np.uint8)

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.prior, int(self.layout.class_sizes.sum()))

    @cached_property
    def tiler(self) -> Tiler:
        return Tiler(self.layout)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key not in ("scorer", "tiler")}

    def lists(self, order: int) -> range:
        """The top lists that sets of this size compete for."""
        folds = len(self.layout.class_sizes) // 2
        return (
            range((order - 2) * folds, (order - 1) * folds) if self.statistic == "mdr" else range(1)
        )

    def __call__(self, task: tuple[Box, NDArray[np.float64]]) -> Found:
        """The best sets of a box that reach the cut-offs."""
        box, cutoffs = task
        own = self.lists(len(box))
        top = Top(self.limit, len(box), cutoffs[own.start : own.stop])
        for tile in leaves([box], self.tiler.cut_to_fit):
            if not self.stop[0]:
                _ext.search.search(self, tile, top)
        scores, sets, lists = top.best()
        return scores, sets, lists + own.start
