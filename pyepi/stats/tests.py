"""The two tests of a set: that it predicts the outcome, and that it needs its highest term.

Both refer a deviance to χ², with degrees of freedom from the occupied cells. In cells that expect
only a few samples of a class, a deviance runs higher than χ² does. So its exact mean in each cell
is worked out, and the reference is widened to match. Far out in the tail that is much too cautious,
and there a saddlepoint takes its place: see `_ext/tables/sparse.pyx`.
"""

import math
from functools import lru_cache, reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyepi._ext.tables import loglinear, sparse
from pyepi.stats.scores import Floats, Tables
from pyepi.stats.tails import log_chi2_tail

MAX_INFLATION = 1.5  # a single cell's mean deviance peaks at 2 ln 2 of the nominal
MANY_CLASSES = 6  # beyond the first
MAX_RANK_SIZE = 2500  # rows of a matrix; past this the degrees of freedom are bounded from above
DIGITS = 3  # of the saddlepoint's ln p. It is not nearly as exact as that
# The saddlepoint is for p-values in this range, of tables with a cell that expects few of a class.
FAR_TAIL, FEW_EXPECTED, MOST_CELLS = (math.log(1e-50), math.log(1e-3)), 5, 64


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
    expected = cells[:, :, None] * shares[:, None, :]
    log_p = in_far_tail(joint_tail(g2, df, expected), g2, expected, np.ones((cells.shape[1], 1)))
    return TableTests(g2, df, log_p)


def interaction_test(tables: Tables) -> TableTests:
    """Does the logistic model with every lower-order term fail to fit? For pairs, this is BOOST."""
    counts = np.ascontiguousarray(tables).reshape(len(tables), -1)
    deviance, fitted = np.empty(len(tables)), np.empty(counts.shape)
    loglinear.interaction(counts, tables.shape[1:], deviance, fitted)
    occupied = tables.sum(axis=-1) > 0
    df = _free_classes(tables) * np.array([_contrasts(c.shape, c.tobytes()) for c in occupied])
    expected = fitted.reshape(len(tables), -1, tables.shape[-1])
    log_p = interaction_tail(deviance, df, expected)
    if expected.shape[1] <= MOST_CELLS:
        log_p = in_far_tail(log_p, deviance, expected, _lower_terms(tables.shape[1:-1]))
    return TableTests(deviance, df, log_p)


def in_far_tail(log_p: Floats, deviance: Floats, expected: Floats, basis: Floats) -> Floats:
    """These ln p, with the saddlepoint's where it serves. ``basis[cell, column]`` spans the null.

    None falls below that of χ² on 1 df.
    """
    if expected.shape[2] != 2 or expected.shape[1] > MOST_CELLS:
        return log_p
    rows = np.flatnonzero((FAR_TAIL[0] < log_p) & (log_p < FAR_TAIL[1]))
    some = expected[rows]
    rows = rows[((some.min(axis=2) < FEW_EXPECTED) & (some.max(axis=2) > 0)).any(axis=1)]
    if not len(rows):
        return log_p
    found, log_p = np.empty(len(rows)), log_p.copy()
    sparse.log_tails(deviance[rows], np.ascontiguousarray(expected[rows]), basis, found)
    found = np.maximum(found.round(DIGITS), log_chi2_tail(deviance[rows], 1))
    log_p[rows] = np.where(np.isnan(found), log_p[rows], found)
    return log_p


@lru_cache(maxsize=64)
def _lower_terms(shape: tuple[int, ...]) -> Floats:
    """``[cell, column]``: spans every term of a table but the highest."""
    highest: Any = np.ones((1, 1))
    for length in shape:
        highest = np.kron(highest, np.eye(length) - 1 / length)
    values, vectors = np.linalg.eigh(highest)
    return np.asarray(vectors[:, values < 0.5])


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
    unsettled = np.where(free < MANY_CLASSES, unsettled, df)  # with many, all of it counts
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
