"""Residuals and weights, rounded to a few strata so that counting samples sums them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyepi.data.planes import Codes
from pyepi.stats.likelihoods import Cox, Gaussian
from pyepi.stats.mixed import Scores
from pyepi.stats.newton import Floats
from pyepi.stats.tails import cumulant_curve, poisson_curve

MOST_STRATA = 64
GRID = 0.02  # standard deviations. Points are merged on it, so the order of rows cannot matter
ROUNDS = 12  # of Lloyd's algorithm, after each split
WEIGHT_MATTERS = 0.3  # beside a residual: errors in weights only blur a variance
EXACT_FLOATS = 2**23  # the total of whole numbers that float32 adds exactly, with room to spare
USUAL_WHOLE = 256
# In a cell of one class, a deviance is 1.39 times Pearson's χ², and twice if the other is rare.
CEILING, LOPSIDED_CEILING, LOPSIDED_WEIGHT = 1.25, 1.6, 0.13


class Tails(NamedTuple):
    """How a score test is brought near the likelihood ratio: see `_ext/tables/residuals.pyx`."""

    curves: Floats  # [equation, step]: of the residuals' cumulant function
    ceiling: float  # how far a tail statistic may exceed the plain one

    @classmethod
    def of(cls, scores: Scores) -> Tails:
        likelihood, weight = scores.likelihood, float(scores.expected_weights.mean())
        if type(likelihood) is Cox:
            return cls(poisson_curve(round(weight, 4) or 1)[None], LOPSIDED_CEILING)
        curves = np.array([cumulant_curve(row[likelihood.present]) for row in scores.residuals])
        if isinstance(likelihood, Gaussian):
            return cls(curves, 1)
        return cls(curves, CEILING if weight > LOPSIDED_WEIGHT else LOPSIDED_CEILING)


@dataclass(frozen=True, eq=False)
class Rounded:
    """In units where the mean weight and the mean squared residual are 1, in each equation."""

    codes: Codes  # the stratum of each sample
    whole: NDArray[np.float32]  # [stratum, (weight, residual) of each equation in turn]
    units: Floats  # [equation, (weight, residual)]: what 1 in `whole` stands for
    lost: float  # the share of the residuals' variance
    curves: Floats  # this and the next are as in `Tails`
    ceiling: float

    @cached_property
    def sizes(self) -> NDArray[np.intp]:
        return np.bincount(self.codes)

    @classmethod
    def of(cls, residuals: Floats, weights: Floats, loss: float, tails: Tails) -> Rounded:
        """From ``[equation, sample]``, with as few strata as lose only this share."""
        residuals, weights = in_standard_units(residuals, weights)
        points = np.vstack([residuals, WEIGHT_MATTERS * weights]).T
        codes = strata_of(points, MOST_STRATA, loss * len(residuals))
        sizes = np.bincount(codes)
        sums = [
            np.bincount(codes, row) for pair in zip(weights, residuals, strict=True) for row in pair
        ]
        means = np.array(sums).T / sizes[:, None]
        kept = sizes @ means[:, 1::2] ** 2 / len(codes)
        scale = min(USUAL_WHOLE, EXACT_FLOATS / len(codes))
        whole = np.rint(scale * means)
        whole[:, ::2] = np.maximum(whole[:, ::2], 1)
        units = (
            np.column_stack([np.ones(len(kept)), np.maximum(kept.round(4), 0.1) ** -0.5]) / scale
        )
        return cls(codes, whole.astype(np.float32, order="C"), units, 1 - kept.min(), *tails)


def in_standard_units(residuals: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Each equation's mean squared residual, and its mean weight, become 1."""
    spread = np.sqrt(np.mean(residuals**2, axis=1, keepdims=True))
    tiny = np.finfo(float).tiny
    return residuals / (spread + tiny), weights / (weights.mean(axis=1, keepdims=True) + tiny)


def strata_of(points: Floats, most: int, error: float = 0) -> Codes:
    """Group ``points[sample, axis]`` by k-means, until their mean squared `error` is this small.

    >>> strata_of(np.array([[0.0], [5], [0.1], [9]]), 3).tolist()
    [0, 1, 0, 2]
    """
    grid = np.rint(points / GRID).astype(np.int64)
    key = np.zeros(len(grid), np.int64)
    for axis in grid.T:
        key = np.unique(key * (np.ptp(axis) + 1) + axis - axis.min(), return_inverse=True)[1]
    _, first, counts = np.unique(key, return_index=True, return_counts=True)
    distinct = grid[first].astype(np.float64) * GRID
    stratum = np.zeros(len(distinct), np.intp)
    for _ in range(most - 1):
        away = distinct - _centres(distinct, counts, stratum)[stratum]
        errors = np.array([np.bincount(stratum, counts * axis**2) for axis in away.T]).round(6)
        if errors.sum() <= error * len(points):
            break
        axis, worst = np.unravel_index(errors.argmax(), errors.shape)
        stratum[(stratum == worst) & (away[:, axis] > 0)] = stratum.max() + 1
        stratum = _settled(distinct, counts, stratum)
    order = np.lexsort(_centres(distinct, counts, stratum).T[::-1])
    return np.argsort(order).astype(np.uint8)[stratum][key]


def _centres(points: Floats, counts: NDArray[np.intp], stratum: NDArray[np.intp]) -> Floats:
    sums = np.array([np.bincount(stratum, counts * axis) for axis in points.T])
    return np.asarray((sums / np.bincount(stratum, counts)).T)


def _settled(
    points: Floats, counts: NDArray[np.intp], stratum: NDArray[np.intp]
) -> NDArray[np.intp]:
    for _ in range(ROUNDS):
        centres = _centres(points, counts, stratum)
        nearest = ((centres**2).sum(axis=1) - 2 * points @ centres.T).round(9).argmin(axis=1)
        if (nearest == stratum).all() or not np.bincount(nearest, minlength=len(centres)).all():
            break
        stratum = nearest
    return stratum
