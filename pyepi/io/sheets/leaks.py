"""Columns that give the outcome away: copies of it, and those recorded in one class only."""

import numpy as np
from numpy.typing import NDArray

from pyepi.data.copies import FEWEST_IN_CLASS, FEWEST_ROWS, amounts_of, is_copy
from pyepi.data.encode import MAX_UNBINNED
from pyepi.data.outcomes import Outcome
from pyepi.data.planes import MISSING
from pyepi.io.sheets.meaning import Meaning

SLIPS = 0.02  # of a class may have a value in a column that was not meant for it

COPY = "the outcome in another coding"
DECIDES = "different in every class of the outcome, with no overlap"

Counts = NDArray[np.integer]  # [variable, level, class], without the missing values


def copies(counts: Counts) -> NDArray[np.bool_]:
    """Which variables have just one level for each class?"""
    return decide(counts) & (np.count_nonzero(counts, axis=1) <= 1).all(axis=1)


def decide(counts: Counts) -> NDArray[np.bool_]:
    """Which variables have no level that two classes share?"""
    apart = (np.count_nonzero(counts, axis=2) <= 1).all(axis=1)
    sizes, levels = counts.sum(axis=1), np.count_nonzero(counts.sum(axis=2), axis=1)
    enough = sizes.sum(axis=1) >= np.maximum(FEWEST_ROWS, FEWEST_IN_CLASS * levels)
    return apart & enough & (np.count_nonzero(sizes >= FEWEST_IN_CLASS, axis=1) > 1)


def only_class(present: Counts, sizes: Counts) -> NDArray[np.intp]:
    """From ``present[variable, class]``, the one class in which each is recorded, or -1."""
    best = present.argmax(axis=1)
    own = present.max(axis=1)
    share, others = own / np.maximum(sizes[best], 1), sizes.sum() - sizes[best]
    stray = present.sum(axis=1) - own
    # Were it recorded as often in the other classes, they would have this many values.
    expected = share * others
    alone = (stray <= SLIPS * expected) & (np.minimum(own, expected) >= FEWEST_ROWS / 2)
    return np.where(alone, best, -1)


def recorded_only_for(label: str) -> str:
    return f"recorded only where the outcome is {label!r}"


def of_covariate(meaning: Meaning, outcome: Outcome) -> str | None:
    """Why no model can adjust for this covariate, if none can."""
    y, classes, amounts = outcome.codes, outcome.labels, amounts_of(outcome)
    if amounts is not None and meaning.type == "number" and is_copy(meaning.values, amounts):
        return COPY
    known = y != MISSING
    rows = known & (meaning.places >= 0)
    shape = (len(meaning.levels), len(classes))
    counts: Counts = np.zeros(shape, np.intp)
    np.add.at(counts, (meaning.places[rows], y[rows]), 1)
    sizes = np.bincount(y[known], minlength=len(classes))
    if (alone := only_class(counts.sum(axis=0)[None], sizes)[0]) >= 0:
        return recorded_only_for(classes[alone])
    if copies(counts[None])[0]:
        return COPY
    if meaning.type == "number" and len(meaning.levels) > MAX_UNBINNED:
        counts = _runs(counts)
        if len(counts) > len(classes):
            return None
    return DECIDES if decide(counts[None])[0] else None


def _runs(counts: Counts) -> Counts:
    """Join the neighbouring values of a measurement that lean to the same class."""
    counts = counts[counts.any(axis=1)]
    if not len(counts):
        return counts
    return np.add.reduceat(counts, np.flatnonzero(np.diff(counts.argmax(axis=1), prepend=-1)))
