"""BEAM's B statistic, a log Bayes factor of association that allows for LD, and its test."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyepi import _ext
from pyepi.stats.tails import log_chi2_tail

SHUFFLES = 1000


@lru_cache(maxsize=2)
def log_gammas(size: int) -> NDArray[np.float64]:
    """ln Γ(i / 2) for i below `size`: enough for twice the samples plus the cells of a table."""
    from scipy.special import gammaln

    return gammaln(np.arange(size) / 2)


def b_statistics(tables: NDArray[np.integer], levels: ArrayLike) -> NDArray[np.float64]:
    """B of each ``tables[i, code, ..., code, class]``, whose markers show ``levels[i]`` levels.

    >>> b_statistics(np.array([[[2, 0], [0, 2]]]), [2]).round(3)  # ln 6
    array([1.792])
    """
    codes, out = np.array(tables.shape[1:-1], np.int64), np.empty(len(tables))
    flat = np.ascontiguousarray(tables, np.int64).reshape(len(tables), -1, 2)
    shown = np.broadcast_to(np.asarray(levels, np.int64), (len(tables), len(codes)))
    size = 2 * int(np.einsum("ick->i", flat).max()) + flat.shape[1]
    _ext.partition.b_statistics(flat, codes, shown, log_gammas(2 << size.bit_length()), out)
    return out


def b_test(table: NDArray[np.integer], levels: ArrayLike, seed: int) -> tuple[float, float]:
    """B of ``table[code, ..., code, class]`` and the logarithm of its p-value.

    2B less a shift is taken as χ² on one df fewer than the occupied cells. Shuffles of the classes
    give the shift, and a scale too where they vary more than that χ² does, as under weak LD.
    """
    flat = table.reshape(-1, 2)
    sizes, b = flat.sum(1), float(b_statistics(table[None], levels)[0])
    df = np.count_nonzero(sizes) - 1
    if df < 1 or not flat.sum(0).all():
        return b, 0.0
    order, rng = np.argsort(sizes, kind="stable"), np.random.default_rng(seed)
    cases = np.empty((SHUFFLES, len(sizes)), np.int64)
    cases[:, order] = rng.multivariate_hypergeometric(sizes[order], flat[:, 1].sum(), SHUFFLES)
    null = 2 * b_statistics(np.stack([sizes - cases, cases], 2).reshape(-1, *table.shape), levels)
    scale = max(1.0, null.std() / math.sqrt(2 * df))
    return b, float(log_chi2_tail(df + (2 * b - null.mean()) / scale, df))
