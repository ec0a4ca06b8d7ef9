"""Categories and measurements as the numbers that a regression or a classifier takes."""

from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from pyepi.data.bins import ranks
from pyepi.data.planes import MISSING, Codes
from pyepi.stats.newton import whitener

Floats = NDArray[np.float64]

BULK = 0.8  # of the values: none of those nearest the median is an outlier
GAP = 20  # an outlier lies this many times as far from the median as any ordinary value
OUTER_KNOTS = (0.02, 0.98)  # quantiles, beyond which a spline is a straight line


def indicators(codes: Codes, sizes: NDArray[np.integer]) -> Floats:
    """A column for each code that occurs, given how often each does.

    A missing value gets the codes' shares, so that being missing cannot predict the target.

    >>> indicators(np.array([2, MISSING]), np.array([3, 0, 1]))
    array([[0.  , 1.  ],
           [0.75, 0.25]])
    """
    shown = np.flatnonzero(sizes)
    return np.where(codes[:, None] == MISSING, sizes[shown] / sizes.sum(), codes[:, None] == shown)


def contrasts(category: NDArray[np.integer]) -> Floats:
    """``[column, sample]``: a centred indicator for each category but one; 0 where it is -1."""
    present = np.unique(category[category >= 0])
    return _centred(category == present[1:, None], category >= 0)


def standardised(values: Floats) -> tuple[Floats, Floats]:
    """The values on a scale that no outlier sets, and the far outliers, which are pulled in.

    >>> standardised(np.array([*range(9), 1e9]))[0].round(1)
    array([-1.8, -1.4, -1. , -0.6, -0.2,  0.2,  0.6,  1. ,  1.4,  1.8])
    """
    known = values[~np.isnan(values)]
    centred = values - (np.median(known) if len(known) else 0)
    distances = np.sort(abs(centred[abs(centred) > 0]))
    if not len(distances):
        return centred, values[:0]
    tail = distances[max(int(BULK * len(distances)) - 1, 0) :]
    gaps = np.flatnonzero(tail[1:] > GAP * tail[:-1])
    reach = tail[gaps[0] if len(gaps) else -1]
    return centred.clip(-reach, reach) / np.median(distances), values[abs(centred) > reach]


def without_outliers(values: Floats) -> Floats:
    """In their own units, with each far outlier at the most extreme ordinary value."""
    outliers = standardised(values)[1]
    if not len(outliers):
        return values
    ordinary = values[~np.isin(values, outliers)]
    if np.nanmin(ordinary) == np.nanmax(ordinary):
        return values
    return values.clip(np.nanmin(ordinary), np.nanmax(ordinary))


def normalised(values: Floats) -> Floats:
    """The normal quantiles of their ranks, by Blom's rule.

    >>> normalised(np.array([1.0, 1000, 10])).round(2)
    array([-0.87,  0.87,  0.  ])
    """
    shares = (ranks(values) - 3 / 8) / (len(values) + 1 / 4)
    return np.fromiter(map(NormalDist().inv_cdf, shares.tolist()), float, len(values))


def spline(values: Floats, df: int) -> Floats:
    """``[column, sample]``: a natural cubic spline with knots at quantiles; 1 `df` is a line.

    Ties can leave fewer columns. They are uncorrelated with variance 1, and 0 where a value is NaN.
    """
    known = ~np.isnan(values)
    x = np.where(known, values, 0)
    columns = [x]
    if df > 1 and known.any():
        knots = np.unique(np.quantile(x[known], np.linspace(*OUTER_KNOTS, df + 1)))
        beyond = np.maximum(x - knots[:, None], 0)
        cubes = beyond * beyond * beyond
        slopes = (cubes[:-1] - cubes[-1]) / (knots[-1] - knots[:-1, None])
        columns += list(slopes[:-1] - slopes[-1:])  # Hastie and others (2009), equation 5.5
    basis = _centred(np.array(columns), known)
    return whitener(basis @ basis.T / len(x), floor=1e-12) @ basis


def _centred(columns: NDArray[np.generic], known: NDArray[np.bool_]) -> Floats:
    values = np.where(known, columns, 0.0)
    values -= values.sum(axis=1, keepdims=True) / max(known.sum(), 1)
    return values * known
