"""Newton's method, for every likelihood that pyepi maximises."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

MAX_STEPS = 100
MAX_HALVINGS = 40
TOLERANCE = 2e-6  # of the deviance. The last step is extrapolated, so far less is lost
ROUNDING = 1e-13  # the share of a deviance that summing it can lose
RIDGE = 1e-9  # steadies each step where columns are collinear; it does not move the optimum
COLLINEAR = 1e-7  # the share of a column's information that the others leave, if it repeats them
NEGLIGIBLE = 1e-100  # a column with less information than this gets no step
QUICK = 0.02
CREEPING = 0.1  # a step gains this share of the last one's gain, or more, only on a slope's tail
SMALL, STRIDE = 0.5, 5  # once such steps gain less than the first, this many are tried at once
LEAP = 64  # steps along such a tail, after which its samples have no weight left
ESCAPE = 1e-3  # of the deviance: what must be gained from there, for the fit to go on


class Point(NamedTuple):
    """A model at some coefficients."""

    coefficients: Floats
    deviance: float
    score: Floats
    fitted: Any  # what the information needs, such as each row's risks
    converged: bool = False


def minimise(
    evaluate: Callable[[Floats], Point],
    information: Callable[[Point], Floats],
    start: Point,
    tolerance: float = TOLERANCE,
    known: Floats | None = None,
    quick: float = QUICK,
) -> Point:
    """The least deviance. Check `converged`. `known` is the information at or near the start.
    The information is worked out again when a step gains more than `quick` of the last one's gain.

    Under separation some coefficients have no finite estimate, but the deviance has a limit, and
    that counts as converged. A far outlier looks the same at first: it holds nearly all the
    information on its column, which creeps while the other samples still have much to gain. So
    after creeping, convergence is checked again from further down the same line.
    """

    def newton_step(point: Point, matrix: Floats) -> tuple[Floats, float]:
        step = solve(matrix, point.score)
        return step, float(step @ point.score)

    def descend(
        point: Point, step: Floats, ceiling: float, tries: int = MAX_HALVINGS
    ) -> Point | None:
        trials = (evaluate(point.coefficients + step / 2**i) for i in range(tries))
        return next((trial for trial in trials if trial.deviance < ceiling), None)

    def escape(point: Point, step: Floats) -> Point | None:
        further = evaluate(point.coefficients + LEAP * step)
        if not further.deviance < point.deviance + ESCAPE:
            return None
        step, gain = newton_step(further, information(further))
        return descend(further, step, point.deviance - ESCAPE) if gain > ESCAPE else None

    point, last_gain, crept = start, np.inf, False
    matrix = information(start) if known is None else known
    for _ in range(MAX_STEPS):
        step, gain = newton_step(point, matrix)
        if last_gain < np.inf and (crept or gain > quick * last_gain):
            matrix = information(point)
            step, gain = newton_step(point, matrix)
        crept |= CREEPING * last_gain < gain < SMALL
        if gain >= tolerance:
            better = descend(point, step, point.deviance + ROUNDING * abs(point.deviance))
            if better is None:
                break
            if CREEPING * last_gain < gain < SMALL:  # each step covers one unit of a long tail
                better = descend(point, STRIDE * step, better.deviance, tries=1) or better
            point, last_gain = better, gain
        elif crept and (better := escape(point, step)) is not None:
            point, last_gain, matrix = better, np.inf, information(better)
        else:
            return point._replace(deviance=point.deviance - gain, converged=True)
    return point


def solve(information: Floats, right: Floats) -> Floats:
    """``information⁻¹ right``, whatever the scales of the columns, and even if some repeat."""
    scale = _scale(information.diagonal())
    scaled = information * scale * scale[:, None]
    scaled.flat[:: len(scaled) + 1] = 1 + RIDGE
    return np.asarray((np.linalg.solve(scaled, (right.T * scale).T).T * scale).T, float)


def whitener(variance: Floats, sizes: Floats | None = None, floor: float = COLLINEAR) -> Floats:
    """Rows that turn columns of this variance into independent ones, less any that repeat.

    `sizes` are the columns' variances before anything was taken out of them.
    """
    scale = _scale(variance.diagonal() if sizes is None else sizes)
    values, vectors = np.linalg.eigh(variance * scale * scale[:, None])
    kept = values > floor
    return (vectors[:, kept] * scale[:, None] / np.sqrt(values[kept])).T


def _scale(sizes: Floats) -> Floats:
    return np.where(sizes > NEGLIGIBLE, sizes, np.inf) ** -0.5
