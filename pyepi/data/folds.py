"""Folds and random orders that depend on the samples' values, and not on their rows."""

import numpy as np
from numpy.typing import NDArray

from pyepi.data.dataset import Dataset
from pyepi.data.planes import MISSING

BLOCK = 64  # variables hashed at a time


def deal_folds(order: NDArray[np.intp], folds: int) -> NDArray[np.uint8]:
    """The fold of each sample, when they are dealt in this order. `shuffled` stratifies them."""
    fold = np.empty(len(order), np.uint8)
    fold[order] = np.arange(len(order)) % folds
    return fold


def shuffled(data: Dataset, seed: int) -> NDArray[np.intp]:
    """The samples, by class and then by a seeded hash of their values.

    Every m-th of them makes a stratified sample or fold. A level is hashed by its counts, not its
    code, and variables by the order of their names, until only twins still share a hash. The codes
    only order samples that differ in nothing but levels of exactly equal counts.
    """
    rng = np.random.default_rng(seed)
    by_name = np.argsort(data.name_ranks)
    hashes, by_code = np.zeros((2, data.n_samples), np.uint64)
    tied = np.arange(data.n_samples)
    start = 0
    while start < data.n_variables and len(tied):
        size = max(BLOCK, min(start, (1 << 22) // data.n_samples))
        columns = by_name[start : start + size]
        counts = data.counts[columns].astype(np.uint64) + np.uint64(1)
        salts = rng.integers(
            1 << 64, size=(len(columns), 1, len(data.outcome.labels)), dtype=np.uint64
        )
        levels = np.zeros((len(columns), MISSING + 1), np.uint64)
        levels[:, : data.width] = (counts * salts).sum(axis=2)
        levels *= levels >> np.uint64(29)  # so that the sum below is not linear in the counts
        start += size
        is_constant = (data.n_levels[columns] == 1).all() and not data.n_missing[columns].any()
        codes = data.counts[columns].sum(2).argmax(1)[:, None].astype(np.uint8)
        if not is_constant:
            codes = data.codes(columns)[:, tied]
        hashes[tied] += np.take_along_axis(levels, codes, 1).sum(axis=0)
        by_code[tied] += (codes * salts[:, :, 0]).sum(axis=0)
        if not is_constant:
            _, group, members = np.unique(hashes[tied], return_inverse=True, return_counts=True)
            tied = tied[members[group] > 1]
    return np.lexsort((by_code, data.outcome.y, hashes, data.outcome.codes))
