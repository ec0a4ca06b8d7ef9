"""The data, arranged as the search kernels want it."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from pyepi.data import planes
from pyepi.data.cells import SampleGroups
from pyepi.data.dataset import Dataset
from pyepi.data.views import Packed, View

Ints = NDArray[np.int64]

BY_POSITION = ("column", "rank", "codes", "observed_levels", "levels", "missing", "minority")


@dataclass(frozen=True)
class Layout:
    """Samples sorted by group, and variables by *position*: fewest levels first, then rarest.

    A variable's levels are numbered from its commonest, which the kernel never visits. The order
    of positions depends on the variables alone, not on the order of the data's rows or columns.
    Checkpoints and shards are in terms of positions, so that order must never change.
    """

    bits: Packed  # by position; each group starts a new word
    present: NDArray[np.uint64]  # a bit for each real sample
    group_words: Ints  # where each group starts, and the last ends
    group_sizes: Ints
    # By position:
    column: Ints
    rank: Ints  # in the order of names
    codes: planes.Codes  # codes[position, level]
    observed_levels: Ints
    levels: Ints  # with empty levels that give every SNP the same shape
    missing: Ints  # 1 if it has missing values
    minority: NDArray[np.float64]  # the share of samples outside its commonest level

    @property
    def n_samples(self) -> int:
        return int(self.group_sizes.sum())

    def part(self, positions: NDArray[np.intp], bits: planes.Bits | None = None) -> "Layout":
        """Of these rising positions alone, in memory. Their `bits` may be at hand already."""
        return replace(
            self,
            bits=self.bits[positions] if bits is None else bits,
            **{name: getattr(self, name)[positions] for name in BY_POSITION},
        )


def arrange(data: Dataset, parts: list[NDArray[np.intp]], groups: SampleGroups) -> Layout:
    """Lay out the columns in `parts`, one part after another."""
    samples, group_words, _ = planes.Grouping.of(groups.codes, len(groups.sizes))

    totals = np.einsum("vck->vc", data.counts)
    minority = 1 - totals.max(axis=1) / data.n_samples
    levels = np.maximum(data.n_levels, 3 if data.width == 3 else 1)
    column = np.concatenate(
        [part[np.lexsort([data.name_ranks[part], minority[part], levels[part]])] for part in parts]
    )
    return Layout(
        bits=View.of(data.bits).of_variables(column).of_samples(samples).settled(),
        present=np.packbits(samples >= 0, bitorder="little").view(np.uint64),
        group_words=group_words,
        group_sizes=groups.sizes,
        column=column,
        rank=data.name_ranks[column],
        codes=np.argsort(-totals[column], axis=1, kind="stable").astype(np.uint8),
        observed_levels=data.n_levels[column],
        levels=levels[column],
        missing=(data.n_missing[column] > 0).astype(np.int64),
        minority=minority[column],
    )
