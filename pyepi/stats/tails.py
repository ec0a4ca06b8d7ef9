"""Tail probabilities as logarithms, so that tiny ones keep their magnitude."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyepi._ext.tables.gamma import log_tails


def log_chi2_tail(statistic: ArrayLike, df: ArrayLike) -> NDArray[np.float64]:
    """ln P(χ² ≥ statistic). `df` may be fractional; with none, p is 1.

    >>> float(log_chi2_tail(4000, 2))
    -2000.0
    """
    values, shapes = np.broadcast_arrays(np.divide(statistic, 2.0), np.divide(df, 2.0))
    logs = np.empty(values.shape)
    log_tails(shapes.astype(float).ravel(), values.astype(float).ravel(), logs.reshape(-1))
    return logs
