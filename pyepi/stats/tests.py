"""The two tests of a set: that it predicts the outcome, and that it needs its highest term.

Both refer a deviance to χ², with degrees of freedom from the occupied cells. In cells that expect
only a few samples of a class, a deviance runs higher than χ² does. So its exact mean in each cell
is worked out, and the reference is widened to match. It is never narrowed.
"""

import math
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyepi._ext.tables import loglinear
from pyepi.stats.scores import Floats, Tables
from pyepi.stats.tails import log_chi2_tail

MAX_INFLATION = 1.5  # a single cell's mean deviance peaks at 2 ln 2 of the nominal
MAX_RANK_SIZE = 2500  # rows of a matrix; past this the degrees of freedom are bounded from above


class TableTests(NamedTuple):
    statistic: Floats
    df: NDArray[np.int64]
    log_p: Floats


def g2_of(tables: Tables) -> Floats:
    """G² of each table's cells against its classes."""
    counts = tables.reshape(len(tables), -1, tables.shape[-1])
    margins = counts.sum(axis=2, keepdims=True) * counts.sum(axis=1, keepdims=True)
    ratios = counts * counts.sum(axis=(1, 2), keepdims=True) / np.maximum(margins, 1)
    return np.maximum(2 * (counts * np.log(np.where(counts > 0, ratios, 1))).sum(axis=(1, 2)), 0)


def joint_test(tables: Tables, g2: Floats) -> TableTests:
    """Does the class depend on the cell? `g2` is each table's G²."""
    counts = tables.reshape(len(tables), -1, tables.shape[-1])
    cells, classes = counts.sum(axis=2), counts.sum(axis=1)
    shares = classes / np.maximum(classes.sum(axis=1, keepdims=True), 1)
    df = np.maximum(np.count_nonzero(cells, axis=1) - 1, 0) * _free_classes(tables)
    return TableTests(g2, df, joint_tail(g2, df, cells[:, :, None] * shares[:, None, :]))


def interaction_test(tables: Tables) -> TableTests:
    """Does the logistic model with every lower-order term fail to fit? For pairs, this is BOOST."""
    counts = np.ascontiguousarray(tables).reshape(len(tables), -1)
    deviance, fitted = np.empty(len(tables)), np.empty(counts.shape)
    loglinear.interaction(counts, tables.shape[1:], deviance, fitted)
    occupied = tables.sum(axis=-1) > 0
    df = _free_classes(tables) * np.array([_contrasts(c.shape, c.tobytes()) for c in occupied])
    expected = fitted.reshape(len(tables), -1, tables.shape[-1])
    return TableTests(deviance, df, interaction_tail(deviance, df, expected))


def joint_tail(deviance: Floats, df: NDArray[np.int64], expected: Floats) -> Floats:
    """ln p of joint tests, given the null's ``expected[set, cell, class]``."""
    nominal = np.count_nonzero(expected.sum(axis=2), axis=1) * _free_classes(expected)
    inflation = np.maximum(_mean_deviances(expected).sum(axis=1) / np.maximum(nominal, 1), 1)
    return log_chi2_tail(deviance, df * inflation)


def interaction_tail(deviance: Floats, df: NDArray[np.int64], expected: Floats) -> Floats:
    """ln p of interaction tests, given the null's ``expected[set, cell, class]``."""
    free, means = _free_classes(expected), _mean_deviances(expected)
    # The residual lies in few directions, and mostly in the sparse cells, so their excess counts
    # for more than its share. The square root was found by simulation at orders 2 to 5.
    excess = np.maximum(means - free[:, None], 0).sum(axis=1)
    unsettled = np.count_nonzero(means > 1e-3, axis=1) * free
    inflation = np.minimum(1 + excess / np.sqrt(np.maximum(unsettled * df, 1)), MAX_INFLATION)
    return log_chi2_tail(deviance / inflation, df)


def contrast_tail(
    contrast: Floats, basis: Floats, deviance: Floats, df: NDArray[np.int64], expected: Floats
) -> Floats:
    """ln p of one set's test of one `contrast` of its cells, beyond ``basis[cell, column]``.

    A sparse cell's excess counts by its share of the contrast squared, as in Bartlett's factor.
    """
    [cells], free = expected, np.maximum(_free_classes(expected), 1)
    sizes = np.maximum(cells.sum(axis=1), np.finfo(float).tiny)
    roots = np.sqrt(np.maximum(sizes - (cells**2).sum(axis=1) / sizes, 0))
    lower = np.linalg.qr(basis * roots[:, None])[0]
    shares = (roots * contrast - lower @ (lower.T @ (roots * contrast))) ** 2
    shares /= max(shares.sum(), np.finfo(float).tiny)
    excess = np.maximum(_mean_deviances(expected) / free - 1, 0) @ shares**2
    return log_chi2_tail(deviance / (1 + excess), df)


def _free_classes(tables: NDArray[np.number]) -> NDArray[np.int64]:
    sizes = tables.reshape(len(tables), -1, tables.shape[-1]).sum(axis=1)
    return np.maximum(np.count_nonzero(sizes > 0.5, axis=1) - 1, 0)


def _mean_deviances(expected: Floats) -> Floats:
    means = np.empty(expected.shape[:2])
    cells = np.ascontiguousarray(expected).reshape(-1, expected.shape[2])
    loglinear.mean_deviances(cells, means.reshape(-1))
    return means


@lru_cache(maxsize=256)
def _contrasts(shape: tuple[int, ...], cells: bytes) -> int:
    """How many independent tables on the occupied cells sum to zero along every line."""
    occupied = _core(np.frombuffer(cells, bool).reshape(shape))
    n_cells = int(occupied.sum())
    if n_cells == 0:
        return 0
    full, n_empty = math.prod(length - 1 for length in occupied.shape), occupied.size - n_cells
    if min(n_cells, n_empty) > MAX_RANK_SIZE:
        return min(full, n_cells - max(int(occupied.any(axis=a).sum()) for a in range(len(shape))))
    # Project onto the contrasts of the full table. Those that vanish on the empty cells remain.
    # They are also those that the projection of the occupied cells leaves unchanged.
    by_empty = n_empty < n_cells
    places = np.nonzero(occupied ^ by_empty)
    factors = (
        (place[:, None] == place) - 1 / length
        for place, length in zip(places, occupied.shape, strict=True)
    )
    projection = reduce(np.multiply, factors)
    return full - _rank(projection) if by_empty else n_cells - _rank(np.eye(n_cells) - projection)


def _rank(matrix: Floats) -> int:
    """Of a matrix with eigenvalues from 0 to 1. Only a large one is worth importing SciPy for."""
    if len(matrix) < 150:
        return int((np.linalg.eigvalsh(matrix) > 1e-10).sum())
    from scipy.linalg.lapack import dpstrf

    return int(dpstrf(matrix.T, tol=1e-10, overwrite_a=True)[2])


def _core(occupied: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Without the cells that are alone in a line, which no contrast can use, and empty levels."""
    axes, before = range(occupied.ndim), -1
    while before != (before := int(occupied.sum())):
        for axis in axes:
            occupied = occupied & (occupied.sum(axis=axis, keepdims=True) > 1)
    used = [occupied.any(axis=tuple(other for other in axes if other != axis)) for axis in axes]
    return occupied[np.ix_(*used)]
