"""Score tests of many sets against a model, between the engine's screen and the refit.

They use the residuals themselves, where the screen rounds them, and the variance that is left
beside the covariates and relatives. They do not allow for unequal variances or for haplotypes.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyepi._ext.codes import joint
from pyepi._ext.tables import residuals as kernel
from pyepi.data.dataset import Dataset
from pyepi.data.variables import Index
from pyepi.inference.term_model import TermModel
from pyepi.runtime import pool
from pyepi.stats.design import Floats
from pyepi.stats.likelihoods import Gaussian, Mask
from pyepi.stats.rounding import Tails, in_standard_units
from pyepi.stats.tails import chi2_of_f, log_chi2_tail

BATCH_VALUES = 1 << 18  # sets × samples, or sets × cells: a batch stays in the cache
FEWEST_SETS = 8
NEARLY = math.log(5)  # a refit's p may be this many times smaller than a rating's


class Ratings(NamedTuple):
    """Each has a value for each set."""

    log_p: Floats
    n: NDArray[np.int64]
    df: NDArray[np.int64]
    beta: Floats  # of a product, by one step from the null, in the outcome's own units
    se: Floats

    def take(self, rows: Index) -> Ratings:
        return Ratings(
            self.log_p[rows], self.n[rows], self.df[rows], self.beta[rows], self.se[rows]
        )


class Rater:
    """Tests the highest term of sets of one size.

    With `level_scores`, that is a pair's product term. A `joint` test is of all a set's cells.
    """

    def __init__(
        self,
        data: Dataset,
        model: TermModel,
        level_scores: Floats | None,
        divisor: float,
        joint: bool = False,
    ) -> None:
        self.joint = joint
        self.data, self.scores, self.level_scores = data, model.scores, level_scores
        self.divisor, self.present = divisor, model.likelihood.present
        self.residuals = self.scores.residuals
        residuals, weights = in_standard_units(self.residuals, self.scores.expected_weights)
        self.curves, self.ceiling = Tails.of(self.scores)
        self.values = [np.column_stack(pair) for pair in zip(weights, residuals, strict=True)]
        self.linear = model.linear(True) if isinstance(model.likelihood, Gaussian) else None
        self.widths = np.full(data.n_variables, data.width)
        if data.width > 3:
            self.widths = np.array([*map(len, data.labels)])

    def rate(self, sets: Index, threads: int) -> Ratings:
        """Of ``sets[set, member]``, as columns."""
        found = np.empty((len(Ratings._fields), len(sets)))
        shapes, kinds = np.unique(self.widths[sets], axis=0, return_inverse=True)
        batches = []
        for kind, shape in enumerate(shapes.tolist()):
            rows = np.flatnonzero(kinds.ravel() == kind)
            size = max(BATCH_VALUES // max(self.data.n_samples, math.prod(shape)), FEWEST_SETS)
            batches += [rows[block] for block in pool.blocks(len(rows), size)]
        for rows, values in pool.run(lambda rows: self._batch(sets[rows]), batches, threads):
            found[:, rows] = values
        log_p, n, df, beta, se = found
        return Ratings(log_p.round(7), n.astype(np.int64), df.astype(np.int64), beta, se)

    def _batch(self, sets: Index) -> list[Floats]:
        """Of sets of one shape."""
        shape = tuple(self.widths[sets[0]].tolist())
        count, size = len(sets), math.prod(shape)
        flat = np.repeat(np.zeros(count, np.int32), self.data.n_samples)
        for members, width in zip(sets.T, shape, strict=True):
            joint.extend(flat, self.data.codes(members).ravel(), width)
        cells = flat.reshape(count, -1)
        cells[:, ~self.present] = -1
        products = np.full((count, size), np.nan)
        if self.level_scores is not None:
            first, second = (self.level_scores[sets[:, i], : shape[i]] for i in (0, 1))
            products = (first[:, :, None] * second[:, None]).reshape(count, size)

        shape = (size,) if self.joint else shape
        statistic, df = np.zeros((2, count))
        for equation in range(len(self.values)):
            contrasts, damping, free = self._contrasts(cells, shape, products, equation)
            variance = np.maximum(self.scores.variances(contrasts, equation), 1e-300)
            if self.scores.expected_weights is not self.scores.weights:
                weights = np.vstack([self.scores.expected_weights, self.scores.weights])
                expected, observed = weights @ np.square(contrasts).T
                variance = np.maximum(variance * expected / np.maximum(observed, 1e-300), 1e-300)
            score = contrasts @ self.residuals[equation]
            own = score**2 / variance
            beta, se = score / variance, variance**-0.5
            if self.linear is not None:
                own, beta, se = self._least_squares(contrasts, variance, free, cells >= 0)
            statistic, df = statistic + own * np.minimum(damping, self.ceiling), df + free
        has_beta = np.where((df == 1) & ~np.isnan(products[:, 0]) & (variance > 1e-200), 1, np.nan)
        log_p = log_chi2_tail(statistic / self.divisor, df)
        n = np.count_nonzero(cells >= 0, axis=1)
        return [log_p, n, df, has_beta * beta, has_beta * se * math.sqrt(self.divisor)]

    def _contrasts(
        self, cells: NDArray[np.int32], shape: tuple[int, ...], products: Floats, equation: int
    ) -> tuple[Floats, Floats, Floats]:
        """Each set's tested column; its tail statistic over its plain one; and its df."""
        count, size = products.shape
        tables, directions = np.zeros((count, 2, size)), np.empty((count, size))
        found = np.empty((count, 3))
        kernel.add_by_cell(cells, self.values[equation], tables)
        kernel.score_tables(tables, shape, products, self.curves[equation], directions, found)
        contrasts = np.empty(cells.shape)
        kernel.spread_over_samples(directions, cells, contrasts)
        plain, tail, df = found.T
        return contrasts, tail / np.maximum(plain, 1e-300), df

    def _least_squares(
        self, contrasts: Floats, variance: Floats, df: Floats, rows: Mask
    ) -> tuple[Floats, Floats, Floats]:
        """F as a χ², and the raw scale's estimate and error."""
        linear = self.linear
        assert linear is not None
        size = variance / self.scores.weights.max()
        absent = np.count_nonzero(self.present) - np.count_nonzero(rows, axis=1)
        if self.scores.covariance is not None:  # as in the refit, everyone then gives the variance
            absent[:] = 0
        spare = np.maximum(linear.spare - absent - df, 1)
        fits = []
        for scale in linear.scales:
            total = rows @ scale.residuals**2 if absent.any() else scale.total
            beta = contrasts @ scale.residuals / size
            left = np.maximum(total - beta**2 * size, 1e-14 * scale.total)
            fits.append((beta, np.sqrt(linear.widening * left / spare / size)))
        return chi2_of_f(np.divide(*fits[0]) ** 2, df, spare), *fits[-1]
