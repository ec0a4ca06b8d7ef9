"""G² of a variable and the target within strata, with a null that holds in sparse tables.

The null is the law of G² when the classes are shuffled within each stratum. A stratum's G² is
exactly the sum of those of 2 x 2 tables (Lancaster's partition), and given the tables before it,
each has a hypergeometric law that is cheap to list. Their cumulant generating functions add up,
and a saddlepoint approximation turns the sum into a tail probability. Its relative error stays
small far out in the tail, where a curve fitted to the mean and the variance does not.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyepi._ext.tables import conditional
from pyepi.stats.tails import log_chi2_tail

Table = NDArray[np.integer]  # counts[stratum, level, class]
Floats = NDArray[np.float64]

SKEWS = (0.02, math.sqrt(8))  # from nearly normal to χ² on one degree of freedom


class G2(NamedTuple):
    n: int
    g2: float
    df: int
    null_mean: float
    log_p: float


def calibrated_test(table: Table) -> G2:
    """The test under the permutation null. `df` counts the occupied levels and classes.

    >>> round(math.exp(calibrated_test(np.array([[[5, 0], [0, 4]]])).log_p) * math.comb(9, 4), 6)
    1.0
    """
    n = int(table.sum())
    g2, mean, log_table, t, k0, k1, k2, k3 = conditional.saddlepoint(_partition(table), *_logs(n))
    rows, columns = (np.count_nonzero(table.sum(axis), axis=1) for axis in (2, 1))
    df = int(np.maximum(rows - 1, 0) @ np.maximum(columns - 1, 0))
    if g2 < 1e-7 or (t == 0 and k2 < 1e-12):
        return G2(n, g2, df, mean, 0.0)
    # Stand a shifted gamma in for the tilted law, and undo the tilt. For a χ² this is exact.
    sd = math.sqrt(max(k2, 1e-12))
    skew = min(max(k3 / sd**3, SKEWS[0]), SKEWS[1])
    shape, scale = 4 / skew**2, sd * skew / 2
    beyond = log_chi2_tail(2 * (shape + (g2 - k1) / scale) * (1 + t * scale), 2 * shape)
    log_p = k0 - t * k1 + shape * (t * scale - math.log1p(t * scale)) + float(beyond)
    return G2(n, g2, df, mean, min(max(log_p, log_table), 0.0))


def published_test(table: Table, n_levels: int, n_strata: int) -> G2:
    """Han et al.'s test: χ² on the full table's df less its empty cells, and at least 1.

    `n_strata` counts every joint state of the conditioning variables, seen or not.
    """
    n, n_classes = int(table.sum()), table.shape[2]
    g2 = max(2 * _over_cells(_logs(n)[0], table), 0.0)
    empty = n_levels * n_classes * n_strata - int(np.count_nonzero(table))
    df = max((n_levels - 1) * (n_classes - 1) * n_strata - empty, 1)
    return G2(n, g2, df, float(df), float(log_chi2_tail(g2, df)))


def log_chance(table: Table) -> float:
    """The log probability of this very table, when the classes are shuffled within strata."""
    return -_over_cells(_logs(int(table.sum()))[1], table)


def _over_cells(values: Floats, table: Table) -> float:
    """The sum of ``values[count]`` over the cells and the strata, less that over their margins."""
    cells = values[table].sum() + values[table.sum((1, 2))].sum()
    return float(cells - values[table.sum(1)].sum() - values[table.sum(2)].sum())


class Screen:
    """G² and its null mean for many variables at once, in strata of ``sizes[stratum, class]``."""

    def __init__(self, sizes: NDArray[np.int64]) -> None:
        self._starts = np.concatenate([[0], (sizes.sum(1) + 1).cumsum()])
        self._xlogx, log_factorial = _logs(int(sizes.sum()))
        self._expected = np.empty(self._starts[-1])
        conditional.expect(sizes, self._xlogx, log_factorial, self._expected)

    def __call__(self, counts: NDArray[np.int32]) -> tuple[Floats, Floats]:
        """From ``counts[variable, stratum, code, class]``."""
        out = np.empty((len(counts), 2))
        conditional.screen(counts, self._starts, self._xlogx, self._expected, out)
        return out[:, 0], out[:, 1]


def surprise(g2: Floats, null_mean: Floats) -> Floats:
    """Roughly −2 ln p, for ranking: the Chernoff exponent of a χ² with that mean, signed."""
    g2, mean = np.maximum(g2, 1e-6), np.maximum(null_mean, 1e-3)
    return np.copysign(g2 - mean - mean * np.log(g2 / mean), g2 - mean)


def _partition(table: Table) -> NDArray[np.int64]:
    """The 2 x 2 tables that can vary, as (first cell, first row, first column, total).

    Each sets a level and a class against all commoner ones, so their names do not matter.
    """
    margins, sizes = table.sum(0), table.sum(1)
    ties = np.einsum("slk,sk->l", table * table, sizes.astype(float))
    levels = np.lexsort([ties, *margins.T, margins.sum(1)])[::-1]
    cells = table[:, levels][:, :, np.argsort(-margins.sum(0), kind="stable")].astype(np.int64)
    rows, columns = cells.cumsum(2), cells.cumsum(1)
    totals = rows.cumsum(1)
    varies = (rows > 0) & (rows < totals) & (columns > 0) & (columns < totals)
    return np.stack([part[varies] for part in (cells, rows, columns, totals)], axis=1)


def _logs(n: int) -> tuple[Floats, Floats]:
    """i ln i and ln i!, for every i up to n at least."""
    return _logs_below(1 << n.bit_length())


@lru_cache(maxsize=4)
def _logs_below(size: int) -> tuple[Floats, Floats]:
    counts = np.arange(size, dtype=float)
    logs = np.log(np.maximum(counts, 1))
    return counts * logs, logs.cumsum(dtype=np.longdouble).astype(float)
