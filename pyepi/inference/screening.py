"""Rough score tests of very many variables against a model, at the speed of counting.

The samples are sorted into strata of nearly equal residuals, so a table of counts gives each cell's
sum of residuals and of weights. The covariates' share of the variance is not taken out.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pyepi.data import planes
from pyepi.data.dataset import Dataset
from pyepi.data.planes import Codes
from pyepi.data.variables import Index
from pyepi.journal import remembered
from pyepi.runtime import pool
from pyepi.stats.design import Floats
from pyepi.stats.mixed import Scores
from pyepi.stats.tails import log_chi2_tail

STRATA = 24  # of equal width, which keeps over 98% of the residuals' variance
BLOCK_CELLS = 1 << 20
TINY = 1e-12


@dataclass(frozen=True, eq=False)
class ResidualStrata:
    stratum: Codes  # of each sample
    residuals: Floats  # the mean of each stratum
    weights: Floats

    @classmethod
    def of(cls, scores: Scores) -> list[ResidualStrata]:
        """One for each equation."""
        return list(map(cls.of_values, scores.residuals, scores.weights))

    @classmethod
    def of_values(cls, residuals: Floats, weights: Floats) -> ResidualStrata:
        unit = residuals.std() or 1
        low, high = np.quantile(residuals / unit, [0.001, 0.999])
        edges = np.linspace(low, high, STRATA + 1)[1:-1]
        places = np.searchsorted(edges.round(9), (residuals / unit).round(9))
        _, stratum, sizes = np.unique(places, return_inverse=True, return_counts=True)
        means = (np.bincount(stratum, values) / sizes for values in (residuals, weights))
        return cls(stratum.astype(np.uint8), *means)

    def statistics(self, data: Dataset, columns: Index, threads: int) -> Floats:
        """Of each variable's levels against their mean."""
        return self.between(*self.by_level(data, columns, threads))

    def between(self, residuals: Floats, weights: Floats) -> Floats:
        """The same, from the sums of `by_level`."""
        tiny = TINY * self.weights.max()
        between = np.einsum("vc->v", residuals**2 / (weights + tiny))
        between -= np.einsum("vc->v", residuals) ** 2 / (np.einsum("vc->v", weights) + tiny)
        return np.maximum(between, 0)

    def trends(self, residuals: Floats, weights: Floats, level_scores: Floats) -> Floats:
        """Of a straight line through ``level_scores[variable, code]``."""
        tiny = TINY * self.weights.max()
        mean = np.einsum("vc,vc->v", level_scores, weights) / (np.einsum("vc->v", weights) + tiny)
        centred = level_scores - mean[:, None]
        score = np.einsum("vc,vc->v", centred, residuals)
        return np.asarray(score**2 / (np.einsum("vc,vc->v", centred**2, weights) + tiny))

    def by_level(self, data: Dataset, columns: Index, threads: int) -> tuple[Floats, Floats]:
        """The sums of residuals and of weights, as ``[variable, code]``."""
        count = len(self.residuals)
        strata = planes.Strata(self.stratum, count, np.zeros(data.n_samples, np.uint8), 1)
        means = np.array([self.residuals, self.weights], np.float32)
        sums = np.empty((2, len(columns), data.width))

        def add(block: slice) -> None:
            counts = strata.count(data.bits[columns[block]], data.width)[..., 0]
            sums[:, block] = np.tensordot(means, counts.astype(np.float32), (1, 1))

        size = max(16, min(BLOCK_CELLS // (count * data.width), BLOCK_CELLS // data.bits.shape[2]))

        def add_all() -> list[Floats]:
            list(pool.run(add, pool.blocks(len(columns), size), threads))
            return [*sums]

        residuals, weights = remembered(add_all, "sums", data, columns, self.stratum, means)
        return residuals, weights


def screen_variables(
    data: Dataset, scores: Scores, columns: Index, threads: int, shares: Floats | None = None
) -> Floats:
    """Roughly, ln p of each variable's levels. `shares` are as `Scores.shares` gives them."""
    equations = ResidualStrata.of(scores)
    statistic = sum(
        strata.statistics(data, columns, threads) / (1 if shares is None else shares[equation])
        for equation, strata in enumerate(equations)
    )
    return log_chi2_tail(statistic, len(equations) * (data.n_levels[columns] - 1))


def screen_variances(data: Dataset, scores: Scores, columns: Index, threads: int) -> Floats:
    """Roughly, ln p of Levene's test: does a measurement's spread differ between the levels?"""
    present, sizes = scores.likelihood.present, abs(scores.residuals[0])
    centred = (sizes - sizes[present].mean()) * present
    strata = ResidualStrata.of_values(centred, present * centred[present].var())
    return log_chi2_tail(strata.statistics(data, columns, threads), data.n_levels[columns] - 1)
