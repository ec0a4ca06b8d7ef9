"""What a meta-analysis must know of each member of a set."""

from __future__ import annotations

import numpy as np

from pyepi.data.dataset import Dataset
from pyepi.data.variables import Index
from pyepi.result import Columns


def member_columns(data: Dataset, sets: Index) -> Columns:
    """Of ``sets[set, member]``: places, alleles, and the frequency of the counted one.

    A table has no such columns. An exposure's are empty.
    """
    variants, columns = data.variants, Columns()
    if variants is None:
        return columns
    for number, members in enumerate(sets.T, 1):
        counts = data.counts[members, :3].sum(axis=2)
        frequency = counts @ np.arange(counts.shape[1]) / np.maximum(2 * counts.sum(axis=1), 1)
        own: Columns = {
            "chromosome": list(map(str, variants.chromosome[members].tolist())),
            "position": variants.position[members],
            "allele": variants.counted[members].tolist(),
            "other_allele": variants.other[members].tolist(),
            "frequency": np.where(variants.counted[members] == "", np.nan, frequency.round(6)),
        }
        columns |= {f"{name}_{number}": values for name, values in own.items()}
    return columns
