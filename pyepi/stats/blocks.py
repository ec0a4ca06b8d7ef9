"""Symmetric matrices over the samples: dense, or sparse and made of small blocks."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Matrix = Any  # a NumPy array, or a SciPy sparse array


def inverse(matrix: Matrix) -> tuple[Matrix, float]:
    """The inverse and ln of the determinant. Raises LinAlgError unless positive definite."""
    if isinstance(matrix, np.ndarray):
        from scipy.linalg import lapack

        root, failed = lapack.dpotrf(matrix.T, lower=True)
        if failed:
            raise np.linalg.LinAlgError("The matrix is not positive definite.")
        log_determinant = 2 * np.log(root.diagonal()).sum()
        lower = lapack.dpotri(root, lower=True, overwrite_c=True)[0]
        whole = lower.T + lower
        whole[np.diag_indices(len(whole))] /= 2
        return whole, float(log_determinant)
    logs = []

    def invert(blocks: Floats) -> Floats:
        logs.append(2 * np.log(np.linalg.cholesky(blocks).diagonal(axis1=1, axis2=2)).sum())
        return np.linalg.inv(blocks).astype(float)

    return _by_block(matrix, invert), float(sum(logs))


def power(matrix: Matrix, exponent: float) -> Matrix:
    """A power of the nearest matrix that has no negative eigenvalue."""

    def raised(blocks: Floats) -> Floats:
        values, vectors = np.linalg.eigh(blocks)
        return (vectors * np.maximum(values, 0)[..., None, :] ** exponent) @ vectors.mT

    return raised(matrix) if isinstance(matrix, np.ndarray) else _by_block(matrix, raised)


def trace_of_product(first: Matrix, second: Matrix) -> float:
    if isinstance(first, np.ndarray) and isinstance(second, np.ndarray):
        return float(np.vdot(first, second))
    return float((first * second).sum())


def block_of(matrix: Matrix) -> NDArray[np.intp]:
    """A number for each sample, equal for those that a sparse matrix links, even indirectly."""
    from scipy.sparse.csgraph import connected_components

    return connected_components(matrix, directed=False)[1]


def _by_block(matrix: Matrix, function: Callable[[Floats], Floats]) -> Matrix:
    """Apply a function of ``blocks[block, row, column]`` to the blocks of each size."""
    from scipy import sparse

    parts = []
    for samples in _blocks(matrix):
        count, size = samples.shape
        rows, columns = np.repeat(samples, size, axis=1).ravel(), np.tile(samples, size).ravel()
        blocks = np.asarray(matrix[rows, columns]).reshape(count, size, size)
        parts.append((function(blocks).ravel(), rows, columns))
    values, rows, columns = map(np.concatenate, zip(*parts, strict=True))
    return sparse.csr_array((values, (rows, columns)), matrix.shape)


def _blocks(matrix: Matrix) -> Iterator[NDArray[np.intp]]:
    """For each size, ``samples[block, place]``."""
    block = block_of(matrix)
    sizes = np.bincount(block)[block]
    order = np.argsort(block, kind="stable")
    for size in np.unique(sizes).tolist():
        yield order[sizes[order] == size].reshape(-1, size)
