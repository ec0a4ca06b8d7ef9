"""Blocks of LD: runs of neighbouring SNPs that tell much the same."""

from __future__ import annotations

import numpy as np

from pyepi.data.dataset import Dataset
from pyepi.data.variables import Index
from pyepi.genetics import snps
from pyepi.journal import remembered
from pyepi.runtime.pool import blocks

SPAN = 1.2  # −ln of the r² between a block's ends, were it the product of those between neighbours
WORDS_AT_ONCE, FEWEST_AT_ONCE = 1 << 16, 64


def blocks_of_ld(data: Dataset) -> Index:
    """A number for each variable. Without positions, each is a block by itself."""
    return remembered(lambda: [_blocks(data)], "blocks of LD", data)[0]


def _blocks(data: Dataset) -> Index:
    block, variants = data.name_ranks.copy(), data.variants
    if variants is None:
        return block
    columns, bits = snps.snps_of(data)
    keys = data.name_ranks, variants.position, variants.chromosome.astype(str)
    order = np.lexsort([key[columns] for key in keys])
    steps = np.zeros(len(order))
    for part in blocks(len(order) - 1, max(WORDS_AT_ONCE // bits.shape[2], FEWEST_AT_ONCE)):
        some = bits[order[part.start : part.stop + 1]]
        r2 = snps.r_squared(some[:-1], some[1:])
        steps[1:][part] = -np.log(r2.clip(np.exp(-2 * SPAN), 1))
    block[columns[order]] = len(block) + (steps.round(6).cumsum() // SPAN).astype(np.intp)
    return block
