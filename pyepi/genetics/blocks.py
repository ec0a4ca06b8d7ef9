"""Blocks of LD: runs of neighbouring SNPs that tell much the same."""

from __future__ import annotations

import numpy as np

from pyepi.data.dataset import Dataset
from pyepi.data.variables import Index
from pyepi.genetics import snps
from pyepi.runtime.pool import blocks

SPAN = 1.2  # −ln of the r² between a block's ends, were it the product of those between neighbours
WORDS_AT_ONCE = 1 << 16


def blocks_of_ld(data: Dataset) -> Index:
    """A number for each variable. Without positions, each is a block by itself."""
    block, variants = data.name_ranks.copy(), data.variants
    if variants is None:
        return block
    columns, bits = snps.snps_of(data)
    keys = data.name_ranks, variants.position, variants.chromosome.astype(str)
    order = np.lexsort([key[columns] for key in keys])
    steps = np.zeros(len(order))
    for part in blocks(len(order) - 1, 1 + WORDS_AT_ONCE // bits.shape[2]):
        r2 = _r_squared(bits[order[part.start : part.stop + 1]])
        steps[1:][part] = -np.log(r2.clip(np.exp(-2 * SPAN), 1))
    block[columns[order]] = len(block) + (steps.round(6).cumsum() // SPAN).astype(np.intp)
    return block


def _r_squared(bits: np.ndarray) -> np.ndarray:
    """Of each SNP's copies with the next one's, over the samples that have both."""
    low, high = bits[:, 0], bits[:, 1]
    known = ~(low & high)
    both = known[:-1] & known[1:]
    first, second = ([low[rows] & both, high[rows] & both] for rows in (slice(-1), slice(1, None)))

    def count(words: np.ndarray) -> np.ndarray:
        return np.asarray(np.bitwise_count(words).sum(axis=1, dtype=float))

    n, sums, spreads = count(both), [], []
    for ones, twos in (map(count, first), map(count, second)):
        sums.append(ones + 2 * twos)
        spreads.append(n * (ones + 4 * twos) - sums[-1] ** 2)
    products = sum(
        (i * j) * count(a & b) for i, a in enumerate(first, 1) for j, b in enumerate(second, 1)
    )
    return np.asarray(
        (n * products - sums[0] * sums[1]) ** 2 / np.maximum(spreads[0] * spreads[1], 1)
    )
