"""How much less error correlated tests make together than Bonferroni's sum allows for."""

import math

import numpy as np
from numpy.typing import NDArray

from pyepi.stats.tails import chi2_at, log_chi2_tail

STEPS = 64  # of an integral over how far a statistic lies past its threshold
# Past a far threshold, −ln p less the threshold's is exponential. These are its quantiles.
OVERSHOOTS = -np.log((np.arange(STEPS) + 0.5) / STEPS)
LEAST_RISE = 1.7  # of a χ² for each unit of −ln p: that of 1 df at 5%. It tends to 2
DIGITS = 3


def share_of_nested(inner_log_p: float, inner_df: int, outer_log_p: float, outer_df: int) -> float:
    """The chance that either of two χ² tests passes, over the sum of their levels.

    The outer statistic is the inner one plus an independent χ².

    >>> share_of_nested(math.log(0.01), 1, math.log(0.01), 1)
    0.5
    """
    inner, outer = math.exp(inner_log_p), math.exp(outer_log_p)
    both = min(inner, outer)
    if outer_df > inner_df:
        passing = chi2_at(inner_log_p, inner_df) + LEAST_RISE * OVERSHOOTS
        rest = np.maximum(chi2_at(outer_log_p, outer_df) - passing, 0)
        both = min(both, inner * np.exp(log_chi2_tail(rest, outer_df - inner_df)).mean())
    return round(float(1 - both / (inner + outer)), DIGITS)


def share_of_new_sets(correlations: NDArray[np.float64], size: int, log_p: float) -> float:
    """Of the sets that pass by chance, the share that no earlier set passes with.

    Each variable has one of these `correlations` with an earlier one, which could take its place in
    a set. Counting only such sets still bounds the chance that any passes (Hunter 1976).

    >>> share_of_new_sets(np.array([0.0, 1.0]), 2, math.log(1e-6))
    0.25
    """
    threshold = math.sqrt(chi2_at(log_p, 1))
    values, counts = np.unique(correlations.round(DIGITS), return_counts=True)
    passing = np.sqrt(threshold**2 + 2 * OVERSHOOTS)[:, None]
    short = (threshold - values * passing) / np.sqrt(np.maximum(1 - values**2, 1e-12))
    tail = np.exp(log_chi2_tail(short**2, 1)) / 2
    misses = np.where(short > 0, 1 - tail, tail)  # the chance that the earlier one falls short
    return round(float(np.mean((misses @ counts / counts.sum()) ** size)), DIGITS)
