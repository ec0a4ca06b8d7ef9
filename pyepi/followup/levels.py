"""The order in which a variable's levels are shown, and the one that the others are set against."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyepi.data import labelling
from pyepi.data.exposures import reference_first
from pyepi.genetics.snps import copies_of
from pyepi.inference.background import Background

RARE = 0.03  # of the samples. A rarer level would make every interval wide, so it is no reference
# Words for grades, which the alphabet puts out of order. Those of one line have one rank.
GRADES = (
    "none, never, absent",
    "very low, minimal",
    "low, mild, small, short, young, early, light, weak, pre, underweight",
    "medium, moderate, intermediate, middle, mid, normal, former, peri",
    "high, severe, large, long, old, late, heavy, strong, current, post, overweight",
    "very high, very severe, obese",
)
_RANKS = {word: rank for rank, words in enumerate(GRADES) for word in words.split(", ")}


class Levels(NamedTuple):
    names: Sequence[str]  # of each code
    order: list[int]  # the codes
    reference: int  # a code

    @property
    def shown(self) -> list[str]:
        return [self.names[code] for code in self.order]


def levels_of(background: Background, column: int) -> Levels:
    """The reference is a SNP's common homozygote, or else the lowest level that is not rare."""
    data = background.data
    names, sizes = data.variables.level_names(column), data.counts[column].sum(axis=1)
    sizes = np.pad(sizes, (0, len(names)))[: len(names)]
    if background.linkage.is_snp(column):
        copies = copies_of(data.labels[column]) or range(len(names))
        order = np.argsort(copies).tolist()
        is_reversed = np.dot(sizes, copies) > sizes.sum()
        from_common = order[::-1] if is_reversed else order
        reference = next((code for code in from_common if sizes[code]), 0)
        return Levels(names, order if names[0].isdigit() else from_common, reference)
    is_declared = any(
        own.name == data.names[column] and own.type == "ordered"
        for own in data.annotations.descriptions
    )
    order = list(range(len(names))) if is_declared else natural_order(tuple(names))
    usual = (code for code in order if sizes[code] >= RARE * sizes.sum())
    return Levels(names, order, next(usual, 0))


def natural_order(labels: labelling.Labels) -> list[int]:
    """Grades from the lowest, and other labels as they are, after any that means "without".

    >>> natural_order(("High", "Low", "Moderate")), natural_order(("drug", "placebo"))
    ([1, 2, 0], [1, 0])
    """
    words = [labelling.fold(label).replace("_", " ") for label in labels]
    if all(word in _RANKS for word in words):
        return sorted(range(len(words)), key=lambda code: _RANKS[words[code]])
    return reference_first(labels)
