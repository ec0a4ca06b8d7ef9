"""Tail probabilities as logarithms, so that tiny ones keep their magnitude."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyepi._ext.tables.gamma import log_tails

CURVE_STEPS = 128
CURVE_GRID = 0.05  # standard deviations, to which residuals are rounded
LARGEST_EXPONENT = 40
_STEPS = np.linspace(-1, 1, CURVE_STEPS + 1)[1:-1]
_CURVE_POINTS = _STEPS / (1 - abs(_STEPS))


def log_chi2_tail(statistic: ArrayLike, df: ArrayLike) -> NDArray[np.float64]:
    """ln P(χ² ≥ statistic). `df` may be fractional; with none, p is 1.

    >>> float(log_chi2_tail(4000, 2))
    -2000.0
    """
    values, shapes = np.broadcast_arrays(np.divide(statistic, 2.0), np.divide(df, 2.0))
    logs = np.empty(values.shape)
    log_tails(shapes.astype(float).ravel(), values.astype(float).ravel(), logs.reshape(-1))
    return logs


def chi2_at(log_p: float, df: float) -> float:
    """The χ² whose tail has this ln p, to within a part in 10,000.

    >>> round(chi2_at(np.log(0.05), 1), 2)
    3.84
    """
    statistics = np.geomspace(1e-6, 10 * (df - log_p), 2000)
    return float(np.interp(-log_p, -log_chi2_tail(statistics, df), statistics))


def chi2_of_f(statistic: ArrayLike, df: ArrayLike, spare: ArrayLike) -> NDArray[np.float64]:
    """The χ² with the same tail as F, by Bartlett's approximation. `statistic` is df times F.

    >>> float(np.exp(log_chi2_tail(chi2_of_f(25, 1, 100), 1)).round(8))  # t = 5 gives 2.45e-06
    2.45e-06
    """
    return np.asarray(
        (np.add(np.divide(df, 2), spare) - 1) * np.log1p(np.divide(statistic, spare)), float
    )


def cumulant_curve(residuals: NDArray[np.float64]) -> NDArray[np.float64]:
    """The cumulant function of standardised residuals, as `_ext/tables/residuals.pyx` tables it."""
    rounded = np.rint(residuals / (CURVE_GRID * residuals.std() or 1))
    values, counts = np.unique(rounded, return_counts=True)
    shares = counts / counts.sum()
    values -= shares @ values
    values /= np.sqrt(shares @ values**2) or 1
    exponents = np.outer(_CURVE_POINTS, values)
    greatest = exponents.max(axis=1)
    return _tabled(greatest + np.log(np.exp(exponents - greatest[:, None]) @ shares))


def poisson_curve(mean: float) -> NDArray[np.float64]:
    """As `cumulant_curve`, of a standardised Poisson count with this mean."""
    exponents = np.minimum(_CURVE_POINTS / np.sqrt(mean), LARGEST_EXPONENT)
    curve = _tabled(mean * (np.expm1(exponents) - exponents))
    curve[-1] = curve[-2]  # a count has no greatest value
    return curve


def _tabled(cumulants: NDArray[np.float64]) -> NDArray[np.float64]:
    ratios = 2 * cumulants / np.where(_CURVE_POINTS == 0, 1, _CURVE_POINTS) ** 2
    ratios[_CURVE_POINTS == 0] = 1
    return np.pad(ratios, 1).round(6)
