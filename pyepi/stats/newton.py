"""Newton's method, for every likelihood that pyepi maximises."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

MAX_STEPS = 100
MAX_HALVINGS = 40
TOLERANCE = 1e-7  # of the deviance
ROUNDING = 1e-13  # the share of a deviance that summing it can lose
RIDGE = 1e-9  # steadies each step where columns are collinear; it does not move the optimum
NEGLIGIBLE = 1e-100  # a column with less information than this gets no step
CREEPING = 0.1  # a step gains this share of the last one's gain, or more, only on a slope's tail
LEAP = 64  # steps along such a tail, after which its samples have no weight left
ESCAPE = 1e-3  # of the deviance: what must be gained from there, for the fit to go on


class Point(NamedTuple):
    """A model at some coefficients."""

    coefficients: Floats
    deviance: float
    fitted: Floats  # what the derivatives need, such as each row's risks
    converged: bool = False


def minimise(
    evaluate: Callable[[Floats], Point],
    derivatives: Callable[[Point], tuple[Floats, Floats]],
    start: Floats,
    tolerance: float = TOLERANCE,
) -> Point:
    """The least deviance, given the score and the information at a point. Check `converged`.

    Under separation some coefficients have no finite estimate, but the deviance has a limit, and
    that counts as converged. A far outlier looks the same at first: it holds nearly all the
    information on its column, which creeps while the other samples still have much to gain. So
    after creeping, convergence is checked again from further down the same line.
    """

    def newton_step(point: Point) -> tuple[Floats, float]:
        score, information = derivatives(point)
        step = solve(information, score)
        return step, float(step @ score)

    def descend(point: Point, step: Floats, ceiling: float) -> Point | None:
        trials = (evaluate(point.coefficients + step / 2**i) for i in range(MAX_HALVINGS))
        return next((trial for trial in trials if trial.deviance < ceiling), None)

    def escape(point: Point, step: Floats) -> Point | None:
        further = evaluate(point.coefficients + LEAP * step)
        step, gain = newton_step(further)
        return descend(further, step, point.deviance - ESCAPE) if gain > ESCAPE else None

    point, last_gain = evaluate(start), np.inf
    for _ in range(MAX_STEPS):
        step, gain = newton_step(point)
        if gain < tolerance:
            better = escape(point, step) if gain > CREEPING * last_gain else None
            if better is None:
                return point._replace(converged=True)
            gain = np.inf
        elif (better := descend(point, step, point.deviance * (1 + ROUNDING))) is None:
            break
        point, last_gain = better, gain
    return point


def solve(information: Floats, right: Floats) -> Floats:
    """``information⁻¹ right``, whatever the scales of the columns, and even if some repeat."""
    diagonal = information.diagonal()
    scale = np.where(diagonal > NEGLIGIBLE, diagonal, np.inf) ** -0.5
    scaled = information * scale * scale[:, None]
    scaled[np.diag_indices(len(scale))] = 1 + RIDGE
    return np.asarray((np.linalg.solve(scaled, (right.T * scale).T).T * scale).T, float)
