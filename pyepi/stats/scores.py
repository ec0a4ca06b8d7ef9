"""The scores of methods that compare a set with its subsets."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pyepi._ext.tables.scores import Scorer

Floats = NDArray[np.float64]
Tables = NDArray[np.int32]  # tables[set, level of its first variable, ..., of its last, class]


@dataclass(frozen=True)
class Scores:
    """Scores of many sets of one size.

    A column of `marginal` or `likelihood` is a subset, as a bit mask of the variables kept: the
    first is the empty set and the last the whole. Each is a margin of the set's own table, so all
    are scored on the same rows.
    """

    n: NDArray[np.int64]
    marginal: Floats  # s: the log marginal likelihood
    likelihood: Floats  # the greatest log likelihood
    interaction_power: Floats  # NaN for one variable, or where nothing is gained
    tolerance: float  # a smaller difference between scores is rounding

    @property
    def log_bf(self) -> Floats:
        return self.marginal[:, -1] - self.marginal[:, 0]

    @property
    def g2(self) -> Floats:
        g2 = 2 * (self.likelihood[:, -1] - self.likelihood[:, 0])
        return np.where(g2 > self.tolerance, g2, 0)

    @property
    def information_gain(self) -> Floats:
        """In bits."""
        return self.g2 / (2 * np.log(2) * np.maximum(self.n, 1))

    def bnpp(self, log_prior: Floats) -> Floats:
        """The posterior probability of the whole set among its subsets, given ln π(size)."""
        weights = self.marginal + log_prior[np.bitwise_count(np.arange(self.marginal.shape[1]))]
        return np.exp(weights[:, -1] - np.logaddexp.reduce(weights, axis=1))


def score_tables(tables: Tables, levels: NDArray[np.integer], scorer: Scorer) -> Scores:
    """Score `tables`. ``levels[set, variable]`` counts levels in the whole data set."""
    counts = np.ascontiguousarray(tables).reshape(len(tables), -1)
    marginal, likelihood = np.empty((2, len(tables), 2 ** (tables.ndim - 2)))
    power = np.empty(len(tables))
    levels = levels.astype(np.int64, copy=False)
    scorer.subsets(counts, tables.shape[1:-1], levels, marginal, likelihood, power)
    n = np.einsum("sc->s", counts).astype(np.int64)
    return Scores(n, marginal, likelihood, power, scorer.tolerance)
