"""Genomic control: how far a model's score tests run above χ² where nothing is to be found.

Scores and their naive variances come from matrix products, for thousands of tests at once. The
exact variance, which allows for covariates and relatives, is worked out for a sample of them.
"""

from __future__ import annotations

import itertools
import math
from typing import NamedTuple

import numpy as np

from pyepi.data.dataset import Dataset
from pyepi.data.planes import MISSING
from pyepi.data.variables import Index
from pyepi.genetics.panel import thinned
from pyepi.inference.screening import ResidualStrata
from pyepi.runtime import pool
from pyepi.stats.design import Floats
from pyepi.stats.likelihoods import Gaussian
from pyepi.stats.mixed import Scores

OFFERED, USED = 256, 128  # variables, whose 8,128 pairs give λ to within 0.016 at best
LINKED_R2 = 0.1  # of two variables so correlated, only one is used
LEAST_VARIANCE = 0.09  # of a variable's codes, as at a minor allele frequency of 5%
FEWEST_PAIRS = 100
EXACT_VALUES, EXACT_TESTS = 4_000_000, (24, 200)  # samples × exact variances, within these limits
REAL = 16  # a statistic past this many times λ is a finding, not inflation (p is 6e-5)
CLEAR_Z = 2  # standard errors above 1, from where tests are divided by λ
SINGLES, FEWEST_SINGLES = 20_000, 1000
EXPOSED = 4000  # products of an exposure and a variable
TELLING_SINGLES = 5000  # give the mean statistic to within 0.02
USUAL_Z = 1.645
MEDIAN_CHI2 = 0.454936
BLOCK_SAMPLES = 8192


class Inflation(NamedTuple):
    """λ of the interaction tests, from the product terms of unlinked pairs."""

    value: float = math.nan
    pairs: int = 0
    overlap: float = 0.0  # the mean r² of two products, beyond chance. It makes λ less sure
    statistics: tuple[float, ...] = ()  # each pair's χ², largest first

    @property
    def divisor(self) -> float:
        error = math.sqrt(2 / self.pairs + 2 * self.overlap) if self.pairs else math.inf
        return self.value if self.value > 1 + CLEAR_Z * error else 1.0


def of_interactions(data: Dataset, scores: Scores) -> Inflation:
    columns = _unlinked(data)
    values = _centred(data, columns)
    first, second = np.triu_indices(len(values), 1)
    if len(first) < FEWEST_PAIRS:
        return Inflation()
    some = thinned(np.arange(len(first)), _exact_tests(data))
    products = values[first[some]] * values[second[some]]
    shares, statistics = scores.shares(products), []
    for residuals, weights, share in zip(scores.residuals, scores.weights, shares, strict=True):
        score, variance = np.zeros((2, len(values), len(values)))
        for rows in pool.blocks(data.n_samples, BLOCK_SAMPLES):
            block, squares = values[:, rows], values[:, rows] ** 2
            score += (block * residuals[rows].astype(np.float32)) @ block.T
            variance += (squares * weights[rows].astype(np.float32)) @ squares.T
        if isinstance(scores.likelihood, Gaussian) and data.n_missing[columns].any():
            variance *= _spread_in_pairs(data, columns, scores)
        usable = variance[first, second] * share > 0
        statistics.append(
            score[first, second][usable] ** 2 / variance[first, second][usable] / share
        )
    return _mean_of(np.concatenate(statistics))._replace(overlap=_overlap(products, scores))


def _overlap(products: Floats, scores: Scores) -> float:
    """In a pedigree or a small genome, the products of unlinked pairs are still correlated."""
    covariances = scores.moments(products)[0][1]
    sizes = np.maximum(covariances.diagonal(), 1e-12)
    r2 = (covariances**2 / np.outer(sizes, sizes))[np.triu_indices(len(sizes), 1)]
    return max(float(r2.mean()) - 1 / int(scores.likelihood.present.sum()), 0.0)


def _spread_in_pairs(data: Dataset, columns: Index, scores: Scores) -> Floats:
    """For each pair, the residuals' variance in the samples that have both, over that in all.

    A test takes the variance from its own samples. In a cross, those may be only the extremes.
    """
    present, squares = scores.likelihood.present, scores.residuals[0] ** 2
    known = ((data.codes(columns) != MISSING) & present).astype(np.float32)
    relative = (squares / squares[present].mean()).astype(np.float32)
    return np.asarray((known * relative) @ known.T / np.maximum(known @ known.T, 1), float)


def of_exposures(data: Dataset, scores: Scores, exposures: Floats) -> Inflation:
    """From the products of ``exposures[column, sample]`` and many variables, if there are many."""
    columns = thinned(_singles(data), max(EXPOSED // len(exposures), OFFERED))
    if len(columns) * len(exposures) < FEWEST_SINGLES:
        return Inflation()
    centred, statistics = exposures - exposures.mean(axis=1, keepdims=True), []
    residuals = scores.residuals
    for block in pool.blocks(len(columns), _exact_tests(data)):
        values = _centred(data, columns[block])
        for exposure, equation in itertools.product(centred, range(len(residuals))):
            products = values * exposure
            variances = scores.variances(products, equation)
            if isinstance(scores.likelihood, Gaussian):  # each test allows for unequal variances
                squares = residuals[0] ** 2 / np.mean(residuals[0] ** 2)
                variances *= products**2 @ squares / np.maximum(np.sum(products**2, axis=1), 1e-12)
            usable = variances > 0
            statistics.append((products[usable] @ residuals[equation]) ** 2 / variances[usable])
    return _mean_of(np.concatenate(statistics))


def _mean_of(found: Floats) -> Inflation:
    if len(found) < FEWEST_PAIRS:
        return Inflation()
    rough = max(float(np.median(found)) / MEDIAN_CHI2, 1)
    value = round(float(found[found < REAL * rough].mean()), 3)
    return Inflation(value, len(found), statistics=(*np.sort(found)[::-1].round(3).tolist(),))


def of_variables(data: Dataset, scores: Scores, threads: int) -> float:
    """λ of the variables' own trend tests, by the median. NaN if they are too few."""
    columns = _singles(data)
    if len(columns) < FEWEST_SINGLES:
        return math.nan
    return round(float(np.median(_trends(data, columns, scores, threads))) / MEDIAN_CHI2, 3)


def rules_out_structure(data: Dataset, scores: Scores, threads: int) -> bool:
    """Do many variables' own tests have the mean that χ² has?

    An outcome that follows ancestry or kinship raises that mean, and by more than it raises those
    of the interaction tests. This is far cheaper than seeking either.
    """
    columns = _singles(data)
    if len(columns) < TELLING_SINGLES:
        return False
    means = _trends(data, columns, scores, threads).mean(axis=1)
    return bool(abs(means - 1).max() < USUAL_Z * math.sqrt(2 / len(columns)))


def shares_of(data: Dataset, columns: Index, scores: Scores) -> Floats:
    """For each equation: how much of their naive variance these variables' scores have."""
    return np.maximum(scores.shares(_centred(data, thinned(columns, _exact_tests(data)))), 1e-6)


def shares_of_genotypes(data: Dataset, values: Floats) -> Floats:
    """The mean r² of each row of ``values[row, sample]`` with the variables."""
    columns = _centred(data, thinned(_singles(data), _exact_tests(data)))
    centred = values - values.mean(axis=1, keepdims=True)
    sizes = np.outer(np.square(centred).sum(axis=1), np.square(columns).sum(axis=1))
    r2: Floats = (centred @ columns.T) ** 2 / sizes
    return (r2.sum(axis=1) / max(len(columns), 1)).round(4)


def _singles(data: Dataset) -> Index:
    return thinned(_varied(data, np.argsort(data.name_ranks)), SINGLES)


def _trends(data: Dataset, columns: Index, scores: Scores, threads: int) -> Floats:
    """``[equation, variable]``: each one's trend statistic."""
    shares = shares_of(data, columns, scores)
    centred = np.arange(data.width) - _moments(data, columns)[0][:, None]
    statistics = []
    for strata, share in zip(ResidualStrata.of(scores), shares, strict=True):
        residuals, weights = strata.by_level(data, columns, threads)
        variance = share * (centred**2 * weights).sum(axis=1)
        statistics.append((centred * residuals).sum(axis=1) ** 2 / np.maximum(variance, 1e-12))
    return np.array(statistics)


def _exact_tests(data: Dataset) -> int:
    return int(np.clip(EXACT_VALUES // data.n_samples, *EXACT_TESTS))


def _moments(data: Dataset, columns: Index) -> tuple[Floats, Floats]:
    """The mean and the variance of each variable's codes."""
    shares = data.counts[columns].sum(axis=2) / np.maximum(
        data.n_samples - data.n_missing[columns, None], 1
    )
    mean = shares @ np.arange(data.width)
    return mean, shares @ np.arange(data.width) ** 2 - mean**2


def _varied(data: Dataset, columns: Index) -> Index:
    return columns[_moments(data, columns)[1] >= LEAST_VARIANCE]


def _centred(data: Dataset, columns: Index) -> np.ndarray:
    codes = data.codes(columns)
    values = codes - _moments(data, columns)[0][:, None].astype(np.float32)
    values[codes == MISSING] = 0
    return values


def _unlinked(data: Dataset) -> Index:
    """Variables that are hardly correlated."""
    offered = thinned(_varied(data, thinned(np.argsort(data.name_ranks), SINGLES)), OFFERED)
    values = _centred(data, offered)
    products = values @ values.T
    linked = products**2 > LINKED_R2 * np.outer(products.diagonal(), products.diagonal())
    kept: list[int] = []
    for row in range(len(offered)):
        if not linked[row, kept].any():
            kept.append(row)
    return offered[thinned(np.array(kept, np.intp), USED)]
