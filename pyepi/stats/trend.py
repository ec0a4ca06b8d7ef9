"""The test of a trend in risk over a variable's levels, within strata (Mantel 1963).

Its statistic is the sum of the cases' level scores, and its null is that of shuffling the two
classes within each stratum. The normal tail fails with few cases or a rare level, so the tail is a
saddlepoint approximation. A small stratum's cumulant generating function is exact. That of a
larger one is K(ct) / c, where K is that of independent samples whose expected cases are the real
ones, and c = n / (n − 1) makes the variance exact.
"""

import math

import numpy as np
from numpy.typing import NDArray

from pyepi._ext.tables import trend
from pyepi.stats.conditional import Floats, Table, log_chance
from pyepi.stats.tails import log_chi2_tail

NEAR_THE_MEAN = 0.5  # standard deviations, within which the saddlepoint's correction is unstable


def trend_test(table: Table, scores: Floats) -> float:
    """Two-sided ln p, from ``counts[stratum, level, class]`` and a score for each level.

    >>> table = np.array([[[500, 400], [400, 450], [100, 150]]])
    >>> f"{math.exp(trend_test(table, np.arange(3.0))):.1e}"
    '9.4e-07'
    """
    table = table[table.sum(1).all(1)]  # a stratum of one class says nothing
    used = table.any((0, 2))
    table, scores = table[:, used], scores[used]
    if not len(table) or scores.min() == scores.max():
        return 0.0
    scores = (scores - scores.min()) / np.ptp(scores)
    sizes, cases = table.sum(2, dtype=float), table[:, :, 1].sum(1, dtype=float)
    at_levels = table[:, :, 1].sum(0)
    if at_levels @ scores < (cases / sizes.sum(1)) @ sizes @ scores:
        scores = 1 - scores
    observed = float(at_levels @ scores)
    t, cumulant, variance = trend.saddlepoint(np.ascontiguousarray(sizes), cases, scores, observed)
    chernoff = min(cumulant - t * observed, 0.0)
    root = math.sqrt(-2 * chernoff)
    if root > NEAR_THE_MEAN:  # Barndorff-Nielsen's r*
        root += math.log(t * math.sqrt(max(variance, 1e-300)) / root) / root
    # At the most extreme table r* breaks down, and Chernoff's bound is near that table's chance.
    both_tails = min(float(log_chi2_tail(max(root, 0) ** 2, 1)), chernoff + math.log(2))
    return min(max(both_tails, log_chance(table)), 0.0)


def trend_screen(counts: NDArray[np.int32], scores: Floats) -> Floats:
    """Mantel's χ² of ``counts[variable, stratum, code, class]``; 0 where the scores are NaN."""
    out = np.empty(len(counts))
    trend.screen(counts, scores, out)
    return out
