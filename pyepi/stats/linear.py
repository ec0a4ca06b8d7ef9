"""Least-squares tests that hold under unequal variances, outliers and rare cells.

A test is the usual F test, with two allowances. Each is made only where the data asks for it, so on
well-behaved data the answer is that of any regression program.

- **Unequal variances.** The residuals' variance may follow the background's columns, a member's
  levels, or, as a sandwich estimate shows, the tested contrast itself. The statistic is divided by
  the contrast's variance under that, over its usual one.
- **Few samples.** A contrast that rests on a few samples is as far from normal as the residuals
  are. Its large-deviation rate, from their own cumulant function, then takes the statistic's place.
  So one outlier in a cell of its own cannot give a p far below 1 / n.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyepi._ext.tables.residuals import contrast_rate
from pyepi.stats import newton
from pyepi.stats.design import Floats, Index
from pyepi.stats.likelihoods import Gaussian, Mask
from pyepi.stats.mixed import Scores
from pyepi.stats.tails import chi2_of_f, cumulant_curve

UNEQUAL_Z = 2.326  # variances are taken to differ at the 1% level
SANDWICH_Z = 3
PRIOR_SAMPLES = 10  # of the usual variance, in each level
LEAST_VARIANCE = 0.2  # that is fitted to a sample, where the mean is 1
NEARLY_NORMAL = 0.98  # a rate above this share of the statistic leaves it alone


class Estimate(NamedTuple):
    """Of the tested columns, on one scale."""

    deviance: float  # n ln of the ratio of the two residual sums of squares
    df: int
    plain: float  # the F test, as a χ² of the same p
    chi2: float  # the same, with the allowances
    coefficients: Floats  # NaN if a column repeats others
    errors: Floats


class Question(NamedTuple):
    given: Floats  # [column, sample]: what the null has beyond the background
    tested: Floats
    rows: Mask  # the samples that have every member
    levels: Sequence[NDArray[np.integer]]  # each member's, in those rows

    def in_rows(self, values: Floats) -> Floats:
        """From ``[..., sample]``. Where no sample is left out, nothing is copied."""
        return values if self.rows.all() else values.compress(self.rows, axis=-1)


@dataclass(frozen=True, eq=False)
class _Scale:
    """The outcome on one scale, against the background."""

    residuals: Floats  # P y
    total: float  # y P y
    usual: Floats  # each squared residual's mean, in a well-behaved cohort
    variances: Floats  # over that, as far as the background's columns tell; their mean is 1
    curve: Floats


class LinearTests:
    """Tests further columns against a fitted Gaussian model, on its own scale and the raw one."""

    def __init__(self, scores: Scores, robust: bool) -> None:
        likelihood = scores.likelihood
        assert isinstance(likelihood, Gaussian)
        self.scores, self.robust, self.present = scores, robust, likelihood.present
        self.spare = int(self.present.sum()) - scores.rank
        self.scales = [self._scale(y) for y in (likelihood.y, likelihood.raw) if y is not None]
        # Rows that repeat each other leave no residual, and so would shrink the variance.
        pearson = scores.pearson[:1]
        left = float(np.vdot(pearson, scores.projected(pearson, 0)))
        self.widening = max(self.spare / max(left, 1e-300), 1)

    def _scale(self, y: Floats) -> _Scale:
        scores, rows = self.scores, self.present
        y = (y - y[rows].mean()) * rows
        residuals = scores.projected(y[None], 0)[0]
        usual = np.ones(len(y))
        if scores.covariance is not None:
            usual = _fitted(residuals**2, scores.covariance.precision.diagonal()[None], rows)
        squares, columns = residuals**2 / usual, scores.columns
        if len(columns):
            mean = y - residuals if scores.covariance is None else 0 * y
            columns = np.vstack([columns, mean**2])
        variances = _fitted(squares, columns, rows)
        standard = (residuals / np.sqrt(usual * variances))[rows]
        total = max(float(y @ residuals), 1e-14 * float(y @ y))
        return _Scale(residuals, total, usual, variances, cumulant_curve(standard))

    def estimates(self, question: Question, scales: int = 2) -> list[Estimate]:
        """On the model's scale, and then on the raw one if that is another."""
        first = len(question.given)
        columns = np.vstack([question.given, question.tested]) * self.present
        projected = self.scores.projected(columns, 0)
        gram, sizes = columns @ projected.T, np.einsum("cs,cs->c", columns, columns)
        lower = newton.whitener(gram[:first, :first], sizes[:first])
        shared = lower @ gram[:first, first:]
        upper = newton.whitener(gram[first:, first:] - shared.T @ shared, sizes[first:])
        basis = np.zeros((len(lower) + len(upper), len(columns)))  # orthonormal under P
        basis[: len(lower), :first] = lower
        basis[len(lower) :] = np.hstack([-upper @ shared.T @ lower, upper])
        fit = _Fit(basis @ columns, basis @ projected, upper)
        return [self._estimate(question, fit, scale) for scale in self.scales[:scales]]

    def _estimate(self, question: Question, fit: _Fit, scale: _Scale) -> Estimate:
        df, count = len(fit.upper), len(question.tested)
        z = fit.columns @ scale.residuals
        left = question.in_rows(scale.residuals - z @ fit.images)
        n = len(left)
        spare, squares = self.spare - len(z), scale.total - float(z @ z)
        if self.scores.covariance is None and (absent := int(self.present.sum()) - n):
            spare, squares = spare - absent + 1, float(left @ left)
        if not df or spare < 1:
            nothing = np.full(count, np.nan)
            return Estimate(0.0, 0, 0.0, 0.0, nothing, nothing)
        z, images = z[-df:], question.in_rows(fit.images[-df:])
        squares = max(squares, 1e-14 * scale.total)
        variance = self.widening * squares / spare
        statistic = float(z @ z / variance)
        errors = np.sqrt(variance * np.einsum("kc,kc->c", fit.upper, fit.upper))
        chi2 = plain = float(chi2_of_f(statistic, df, spare))
        if self.robust and statistic > 0:
            spread = _Spread(left, scale, question)
            chi2 = spread.chi2(statistic, df, spare, z @ images)
            errors *= [math.sqrt(spread.ratio(each)[0]) for each in fit.upper.T @ images]
        known = 1.0 if df == count else np.nan
        deviance = n * math.log1p(z @ z / squares)
        return Estimate(deviance, df, plain, chi2, known * (z @ fit.upper), known * errors)


class _Fit(NamedTuple):
    columns: Floats  # [direction, sample]: those of the null, and then the tested ones
    images: Floats  # P times those
    upper: Floats  # [tested direction, tested column]


class _Spread:
    """How the variance of one set's residuals differs between its samples."""

    def __init__(self, residuals: Floats, scale: _Scale, question: Question) -> None:
        self.usual, self.curve = question.in_rows(scale.usual), scale.curve
        squares = residuals**2 / self.usual
        self.squares = squares / max(squares.mean(), 1e-300)
        self.variances = question.in_rows(scale.variances)
        self.excess = self.squares / self.variances
        self.unequal: list[Index] = []  # the members whose levels differ
        for level in question.levels:
            self._allow_for(level)

    def _allow_for(self, level: Index) -> None:
        """By Koenker's form of the Breusch-Pagan test."""
        excess = self.excess
        mean = excess.sum() / len(excess)
        sizes, totals = np.bincount(level), np.bincount(level, excess)
        between = np.sum((totals - mean * sizes) ** 2 / np.maximum(sizes, 1))
        within = excess @ excess / len(excess) - mean**2
        if between > within * _critical(int(np.count_nonzero(sizes)) - 1):
            shrunk = (totals + PRIOR_SAMPLES * mean) / (sizes + PRIOR_SAMPLES)
            self.variances = self.variances * shrunk[level]
            self.excess = self.squares / self.variances
            self.unequal.append(level)

    def ratio(self, contrast: Floats) -> tuple[float, float]:
        """A contrast's variance over its usual one, and the degrees of freedom of that."""
        shares = contrast**2 * self.usual
        shares /= max(shares.sum(), 1e-300)
        parts = shares * self.variances
        ratio, sandwich = float(parts.sum()), float(shares @ self.squares)
        excess = self.excess
        noise = max(float(excess @ excess) / len(excess) - 1, 0) * float(parts @ parts)
        if sandwich > max(ratio + SANDWICH_Z * math.sqrt(noise), 1):
            return sandwich, ratio**2 / float(parts @ parts)
        if ratio <= 1:
            return 1.0, math.inf
        doubts = (
            np.sum(np.bincount(level, parts) ** 2 / (np.bincount(level) + PRIOR_SAMPLES))
            for level in self.unequal
        )
        return ratio, ratio**2 / max(sum(doubts), 1e-300)

    def chi2(self, statistic: float, df: int, spare: float, contrast: Floats) -> float:
        """From df times F, and the `contrast` along which the effect was seen."""
        ratio, freedom = self.ratio(contrast)
        chi2 = float(chi2_of_f(statistic / ratio, df, min(spare, freedom)))
        x = contrast * np.sqrt(self.usual * self.variances)
        x /= max(math.sqrt(x @ x), 1e-300)
        rate = contrast_rate(self.curve, math.sqrt(chi2), np.ones(len(x)), x)
        return chi2 if rate >= NEARLY_NORMAL * chi2 else rate


@cache
def _critical(df: int) -> float:
    """χ² at UNEQUAL_Z, by Wilson and Hilferty's approximation."""
    step = 2 / (9 * max(df, 1))
    return max(df, 1) * (1 - step + UNEQUAL_Z * math.sqrt(step)) ** 3


def _fitted(squares: Floats, columns: Floats, rows: Mask) -> Floats:
    """Squared residuals as a linear function of columns, with mean 1; all 1 unless that fits."""
    flat, n = np.ones(len(squares)), int(rows.sum())
    if not len(columns) or not squares[rows].any():
        return flat
    excess = (squares / squares[rows].mean() - 1) * rows
    centred = (columns - columns[:, rows].mean(axis=1, keepdims=True)) * rows
    white = newton.whitener(centred @ centred.T, np.einsum("cs,cs->c", columns, columns))
    z = white @ (centred @ excess)
    if z @ z <= excess @ excess / n * _critical(len(z)):
        return flat
    fitted = np.maximum(1 + z @ white @ centred, LEAST_VARIANCE)
    return np.asarray(fitted / fitted[rows].mean())
