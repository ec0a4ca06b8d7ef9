"""The statistics of a table of cells by classes: G², the Bayes factor and BOOST."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from pyepi import _ext
from pyepi._ext.tables.scores import Scorer
from pyepi.data.dataset import Dataset
from pyepi.engine.layout import Layout
from pyepi.engine.reducers import Found, Kept, Top
from pyepi.engine.statistics.base import Judge, Statistic
from pyepi.errors import InputError
from pyepi.stats.priors import Prior
from pyepi.stats.scores import Floats, Scores, score_tables

Index = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class TableStatistic(Statistic):
    prior: Prior  # it also sets the grid that every exact score is rounded to

    def scorer(self, n_samples: int) -> Scorer:
        return Scorer(self.prior, n_samples)


class JointStatistic(TableStatistic):
    """Measures all that a set says of the outcome. So it also ranks variables, and grows beams."""

    @abstractmethod
    def of(self, scores: Scores) -> Floats:
        """Its value for each of some scored tables."""

    @abstractmethod
    def beam_judge(self, layout: Layout, beams: Index) -> Judge:
        """The kernel that scores what a variable adds to each row of positions in `beams`."""

    def single_scores(self, data: Dataset, columns: Index | slice = slice(None)) -> Scores:
        """The scores of each of these variables alone."""
        levels = data.n_levels[columns, None]
        return score_tables(data.counts[columns], levels, self.scorer(data.n_samples))

    def best_singles(self, data: Dataset, columns: Index, top: int) -> Found:
        """The `top` best of these variables alone."""
        scores = self.single_scores(data, columns)
        values, seen = self.of(scores), scores.n > 0
        if top < seen.sum():
            seen &= values >= np.partition(values[seen], -top)[-top]
        best = Kept.empty(Top(top), width=1)
        best.add(values[seen], data.name_ranks[columns[seen], None], np.zeros(seen.sum(), np.int64))
        return best.found()


class GSquared(JointStatistic):
    """The likelihood ratio of a set against no effect."""

    words = "G²"
    judged_by = "log10_p_joint"  # G² itself grows with a table's size

    def of(self, scores: Scores) -> Floats:
        return scores.g2

    def judge(self, layout: Layout) -> Judge:
        return partial(_ext.search.by_g2, self.scorer(layout.n_samples))

    def beam_judge(self, layout: Layout, beams: Index) -> Judge:
        """The interaction strength times the rows, so that missing values give no edge."""
        return partial(_ext.beams.by_strength, self.scorer(layout.n_samples), beams)


class BayesFactor(JointStatistic):
    """The log marginal likelihood of a set, less that of no effect."""

    words = "the log Bayes factor"

    def of(self, scores: Scores) -> Floats:
        return scores.log_bf

    def judge(self, layout: Layout) -> Judge:
        return partial(_ext.search.by_bayes_factor, self.scorer(layout.n_samples))

    def beam_judge(self, layout: Layout, beams: Index) -> Judge:
        """The rise in the log marginal likelihood."""
        return partial(_ext.beams.by_marginal, self.scorer(layout.n_samples), beams)


@dataclass(frozen=True, eq=False)
class IGain(TableStatistic):
    """The Bayes factor, of only the sets that pass Exhaustive-IGain's rule.

    A set must outscore each of its subsets, and have an interaction power above `threshold`.
    A second list has the pairs whose BOOST statistic reaches `least_boost`, whatever the rule says.
    """

    threshold: float
    alone: Floats  # the log Bayes factor of each column
    least_boost: float = np.inf

    words = BayesFactor.words

    @classmethod
    def on(cls, data: Dataset, prior: Prior, threshold: float) -> "IGain":
        return cls(prior, threshold, BayesFactor(prior).single_scores(data).log_bf)

    def judge(self, layout: Layout) -> Judge:
        floors = self.alone[layout.column].astype(np.float32)
        if layout.missing.any():  # a member is then scored on the set's rows, not on its own
            floors[:] = -np.inf
        scorer = self.scorer(layout.n_samples)
        return partial(_ext.search.by_igain, scorer, self.threshold, floors, self.least_boost)

    def lists(self, order: int) -> range:
        return range(1 if self.least_boost == np.inf else 2)


class Boost(TableStatistic):
    """The likelihood ratio of a pair against its two main effects (Wan and others, 2010)."""

    words = "the BOOST statistic"
    judged_by = "log10_p_interaction"  # the statistic itself grows with a table's size

    @classmethod
    def check_order(cls, order: int) -> None:
        if order != 2:
            raise InputError("BOOST is for pairs. Use order 2, or the statistic g2 or bdeu.")

    def judge(self, layout: Layout) -> Judge:
        return partial(_ext.search.by_boost, self.scorer(layout.n_samples))
