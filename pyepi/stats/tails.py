"""Tail probabilities as logarithms, so that tiny ones keep their magnitude."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def log_chi2_tail(statistic: ArrayLike, df: ArrayLike) -> NDArray[np.float64]:
    """ln P(χ² ≥ statistic). `df` may be fractional; with none, p is 1.

    >>> float(log_chi2_tail(4000, 2))
    -2000.0
    """
    from scipy.special import gammaincc, gammaln

    x, a = np.broadcast_arrays(np.maximum(statistic, 0) / 2, np.asarray(df, float) / 2)
    tail = np.where(a > 0, gammaincc(a, x), 1.0)
    far = tail < 1e-290
    logs = np.array(np.log(np.maximum(tail, 1e-290)))
    if far.any():  # Legendre's continued fraction, which converges at once this far out
        x, a = x[far], a[far]
        fraction = np.zeros_like(x)
        for i in range(30, 0, -1):
            fraction = i * (i - a) / (x + 2 * i + 1 - a - fraction)
        logs[far] = a * np.log(x) - x - gammaln(a) - np.log(x + 1 - a - fraction)
    return logs
