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
from pyepi.stats.likelihoods import Gaussian
from pyepi.stats.rounding import Tails, in_standard_units
from pyepi.stats.tails import chi2_of_f, log_chi2_tail

BATCH_VALUES = 1 << 18  # sets × samples, or the sums of their cells: a batch stays in the cache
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


class _Sums(NamedTuple):
    """Each is ``[set, cell, kind]``, or ``[set, cell]`` where it has one kind."""

    standard: Floats  # the weights and the residuals, in standard units
    residuals: Floats
    expected_weights: Floats
    weights: Floats
    samples: Floats
    on_scales: Floats  # of a measurement: its residuals on each scale
    squares: Floats  # of those
    explained: Floats  # of `Scores.explaining`, if there are such rows

    @classmethod
    def of(cls, sums: Floats, scales: int) -> _Sums:
        standard, plain, *rest = np.split(sums, np.cumsum([2, 4, scales, scales]), axis=2)
        return cls(standard, *np.moveaxis(plain, 2, 0), *rest)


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
        self.curves, self.ceiling = Tails.of(self.scores)
        self.linear = model.linear(True) if isinstance(model.likelihood, Gaussian) else None
        self.widths = np.full(data.n_variables, data.width)
        if data.width > 3:
            self.widths = np.array([*map(len, data.labels)])

    def _values(self, equation: int) -> Floats:
        """``[sample, kind]``: what is summed over each cell, in the order of `_Sums`."""
        scores, scales = self.scores, self.linear.scales if self.linear else []
        residuals, weights = in_standard_units(scores.residuals, scores.expected_weights)
        own = [weights, residuals, scores.residuals, scores.expected_weights, scores.weights]
        rows = [*(each[equation] for each in own), self.present]
        rows += [scale.residuals**power for power in (1, 2) for scale in scales]
        if (explaining := scores.explaining(equation)) is not None:
            rows += list(explaining)
        return np.column_stack(rows)

    def rate(self, sets: Index, threads: int) -> Ratings:
        """Of ``sets[set, member]``, as columns."""
        found = np.empty((len(Ratings._fields), len(sets)))
        shapes, kinds = np.unique(self.widths[sets], axis=0, return_inverse=True)
        batches, summed = [], [*map(self._values, range(self.scores.likelihood.equations))]
        most = max(BATCH_VALUES // self.data.n_samples, FEWEST_SETS)
        for kind, shape in enumerate(shapes.tolist()):
            rows = np.flatnonzero(kinds.ravel() == kind)
            size = min(most, 1 + BATCH_VALUES // (summed[0].shape[1] * math.prod(shape)))
            batches += [rows[block] for block in pool.blocks(len(rows), size)]
        for rows, values in pool.run(
            lambda rows: self._batch(sets[rows], summed), batches, threads
        ):
            found[:, rows] = values
        log_p, n, df, beta, se = found
        return Ratings(log_p.round(7), n.astype(np.int64), df.astype(np.int64), beta, se)

    def _batch(self, sets: Index, summed: list[Floats]) -> list[Floats]:
        """Of sets of one shape, from each equation's `_values`."""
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
        for equation, values in enumerate(summed):
            totals = np.zeros((count, size, values.shape[1]))
            kernel.add_by_cell(cells, values, totals)
            sums = _Sums.of(totals, len(self.linear.scales) if self.linear else 0)
            directions, damping, free = self._directions(sums, shape, products, equation)
            variance = self._variances(directions, sums, cells, equation)
            score = np.vecdot(directions, sums.residuals)
            own = score**2 / variance
            beta, se = score / variance, variance**-0.5
            if self.linear is not None:
                own, beta, se = self._least_squares(directions, sums, variance, free)
            statistic, df = statistic + own * np.minimum(damping, self.ceiling), df + free
        has_beta = np.where((df == 1) & ~np.isnan(products[:, 0]) & (variance > 1e-200), 1, np.nan)
        log_p = log_chi2_tail(statistic / self.divisor, df)
        n = sums.samples.sum(axis=1)
        return [log_p, n, df, has_beta * beta, has_beta * se * math.sqrt(self.divisor)]

    def _directions(
        self, sums: _Sums, shape: tuple[int, ...], products: Floats, equation: int
    ) -> tuple[Floats, Floats, Floats]:
        """Each set's tested value in each cell; its tail statistic over its plain one; its df."""
        tables = np.ascontiguousarray(sums.standard.swapaxes(1, 2))
        directions, found = np.empty(products.shape), np.empty((len(products), 3))
        kernel.score_tables(tables, shape, products, self.curves[equation], directions, found)
        plain, tail, df = found.T
        return directions, tail / np.maximum(plain, 1e-300), df

    def _variances(
        self, directions: Floats, sums: _Sums, cells: NDArray[np.int32], equation: int
    ) -> Floats:
        """Of each set's score."""
        observed = np.vecdot(directions**2, sums.weights)
        if sums.explained.size:
            explained = np.einsum("sc,sck->sk", directions, sums.explained)
            variance = observed - np.vecdot(explained, explained)
        else:
            contrasts = np.empty(cells.shape)
            kernel.spread_over_samples(directions, cells, contrasts)
            variance = self.scores.variances(contrasts, equation)
        if self.scores.expected_weights is not self.scores.weights:
            expected = np.vecdot(directions**2, sums.expected_weights)
            variance = np.maximum(variance, 1e-300) * expected / np.maximum(observed, 1e-300)
        return np.asarray(np.maximum(variance, 1e-300))

    def _least_squares(
        self, directions: Floats, sums: _Sums, variance: Floats, df: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """F as a χ², and the raw scale's estimate and error."""
        linear = self.linear
        assert linear is not None
        size = variance / self.scores.weights.max()
        absent = np.count_nonzero(self.present) - sums.samples.sum(axis=1)
        if self.scores.covariance is not None:  # as in the refit, everyone then gives the variance
            absent[:] = 0
        spare = np.maximum(linear.spare - absent - df, 1)
        fits = []
        for k, scale in enumerate(linear.scales):
            total = np.where(absent, sums.squares[..., k].sum(axis=1), scale.total)
            beta = np.vecdot(directions, sums.on_scales[..., k]) / size
            left = np.maximum(total - beta**2 * size, 1e-14 * scale.total)
            fits.append((beta, np.sqrt(linear.widening * left / spare / size)))
        return chi2_of_f(np.divide(*fits[0]) ** 2, df, spare), *fits[-1]
