"""Rough score tests of very many variables or pairs against a model, at the speed of counting.

The samples are sorted into strata of nearly equal residuals, so a table of counts gives each cell's
sum of residuals and of weights. The covariates' share of the variance is not taken out.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pyepi.data import planes
from pyepi.data.cells import count_tables
from pyepi.data.dataset import Dataset
from pyepi.data.outcomes import Classes
from pyepi.data.planes import Codes
from pyepi.data.variables import Index
from pyepi.runtime import pool
from pyepi.stats.design import Floats
from pyepi.stats.mixed import Scores
from pyepi.stats.tails import log_chi2_tail

STRATA = 24  # of equal width, which keeps over 98% of the residuals' variance
BLOCK_CELLS = 1 << 20
SWEEPS = 20  # of fitting a pair's two main effects in turn
TINY = 1e-12


@dataclass(frozen=True, eq=False)
class ResidualStrata:
    stratum: Codes  # of each sample
    residuals: Floats  # the mean of each stratum
    weights: Floats

    @classmethod
    def of(cls, scores: Scores) -> list[ResidualStrata]:
        """One for each equation."""
        found = []
        for residuals, weights in zip(scores.residuals, scores.weights, strict=True):
            low, high = np.quantile(residuals, [0.001, 0.999])
            edges = np.linspace(low, high, STRATA + 1)[1:-1]
            places = np.searchsorted(edges.round(9), residuals.round(9))
            _, stratum, sizes = np.unique(places, return_inverse=True, return_counts=True)
            means = (np.bincount(stratum, values) / sizes for values in (residuals, weights))
            found.append(cls(stratum.astype(np.uint8), *means))
        return found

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
        list(pool.run(add, pool.blocks(len(columns), size), threads))
        return sums[0], sums[1]


def screen_variables(data: Dataset, scores: Scores, columns: Index, threads: int) -> Floats:
    """Roughly, ln p of each variable's levels."""
    statistic, df = np.zeros((2, len(columns)))
    for strata in ResidualStrata.of(scores):
        residuals, weights = strata.by_level(data, columns, threads)
        statistic += np.einsum("vc->v", residuals**2 / (weights + TINY))
        statistic -= np.einsum("vc->v", residuals) ** 2 / (np.einsum("vc->v", weights) + TINY)
        df += data.n_levels[columns] - 1
    return log_chi2_tail(np.maximum(statistic, 0), df)


def screen_pairs(data: Dataset, scores: Scores, pairs: Sequence[Sequence[int]]) -> Floats:
    """Roughly, ln p of each pair's interaction."""
    statistic, df = np.zeros((2, len(pairs)))
    for strata in ResidualStrata.of(scores):
        groups = Classes(strata.stratum, ("",) * len(strata.residuals))
        for places, tables in count_tables(data, pairs, groups):
            left, weights = tables @ strata.residuals, tables @ strata.weights
            for axis in (1, 2) * SWEEPS:
                total = weights.sum(axis, keepdims=True) + TINY
                left -= weights * left.sum(axis, keepdims=True) / total
            statistic[places] += (left**2 / (weights + TINY)).sum(axis=(1, 2))
            df[places] += (tables.shape[1] - 1) * (tables.shape[2] - 1)
    return log_chi2_tail(statistic, df)
