"""LD between neighbours: runs of SNPs that tell much the same, and how much each repeats."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from pyepi.data.dataset import Dataset
from pyepi.data.variables import Index
from pyepi.genetics import snps
from pyepi.genetics.panel import along_genome, thinned
from pyepi.journal import remembered
from pyepi.runtime.pool import blocks

SPAN = 1.2  # −ln of the r² between a block's ends, were it the product of those between neighbours
WORDS_AT_ONCE, FEWEST_AT_ONCE = 1 << 16, 64
STRETCH, EARLIER = 100, 16  # SNPs in a stretch, and those before each that it is compared with
STRETCHES, STRETCHES_WORDS = (10, 40), 4000  # so many are measured: fewer if the samples are many


def blocks_of_ld(data: Dataset) -> Index:
    """A number for each variable. Without positions, each is a block by itself."""
    return remembered(lambda: [_blocks(data)], "blocks of LD", data)[0]


def _blocks(data: Dataset) -> Index:
    block = data.name_ranks.copy()
    if data.variants is None:
        return block
    columns, bits = snps.snps_of(data)
    order = along_genome(data, columns)
    steps = np.zeros(len(order))
    for part in blocks(len(order) - 1, max(WORDS_AT_ONCE // bits.shape[2], FEWEST_AT_ONCE)):
        some = bits[order[part.start : part.stop + 1]]
        r2 = snps.r_squared(some[:-1], some[1:])
        steps[1:][part] = -np.log(r2.clip(np.exp(-2 * SPAN), 1))
    block[columns[order]] = len(block) + (steps.round(6).cumsum() // SPAN).astype(np.intp)
    return block


def closest_correlations(data: Dataset) -> NDArray[np.float64]:
    """For SNPs from all over the genome, each one's greatest |r| with those just before it.

    Missing calls lower it, as the two SNPs' tests then have different samples.
    """
    if data.variants is None:
        return np.zeros(1)
    columns, bits = snps.snps_of(data)
    order, found = along_genome(data, columns), []
    order = order[data.n_levels[columns[order]] > 1]
    count = int(np.clip(STRETCHES_WORDS // bits.shape[2], *STRETCHES))
    for start in thinned(np.arange(0, len(order), STRETCH), count).tolist():
        stretch = order[start : start + STRETCH]
        some, lacking = bits[stretch], data.n_missing[columns[stretch]] / data.n_samples
        closest = np.zeros(len(some))
        for back in range(1, min(EARLIER + 1, len(some))):
            r2 = snps.r_squared(some[back:], some[:-back])
            shared = np.maximum(1 - lacking[back:] - lacking[:-back], 0)
            closest[back:] = np.maximum(closest[back:], r2 * shared)
        found.append(np.sqrt(closest.clip(0, 1)))
    return np.concatenate(found) if found else np.zeros(1)
