"""Columns that hold a measured outcome, or a survival time, for a second time."""

import numpy as np

from pyepi.data.bins import ranks
from pyepi.data.outcomes import Measurements, Outcome, Survival
from pyepi.data.planes import MISSING, Codes
from pyepi.data.variables import Floats

FEWEST_ROWS = 20  # with fewer, a column can follow the outcome by chance
FEWEST_IN_CLASS = 5
SAME_ORDER = 0.995  # the rank correlation of a measurement with itself, rounded or converted


def amounts_of(outcome: Outcome) -> Floats | None:
    """Each sample's measurement or time, NaN where it should not be compared. None for classes."""
    if isinstance(outcome, Measurements):
        return outcome.values
    if not isinstance(outcome, Survival):
        return None
    # A censored time follows from the date of entry, which is a sound variable.
    return np.where(outcome.codes == 1, outcome.time, np.nan)


def is_copy(values: Floats, amounts: Floats) -> bool:
    """Are a column's `values` the outcome's `amounts`, in another unit or on another scale?

    >>> bmi = np.arange(15.0, 45)
    >>> is_copy(np.log(bmi), bmi), is_copy(bmi % 7, bmi)
    (True, False)
    """
    both = ~np.isnan(values) & ~np.isnan(amounts)
    values, amounts = values[both], amounts[both]
    if len(values) < FEWEST_ROWS or not (np.ptp(values) and np.ptp(amounts)):
        return False
    return bool(abs(np.corrcoef(ranks(values), ranks(amounts))[0, 1]) > SAME_ORDER)


def is_cut(codes: Codes, amounts: Floats) -> bool:
    """Does each of a variable's `codes` have a range of the outcome's `amounts` to itself?

    >>> bmi = np.arange(15.0, 45)
    >>> is_cut(np.uint8(bmi >= 30), bmi), is_cut(np.uint8(bmi % 2), bmi)
    (True, False)
    """
    both = (codes != MISSING) & ~np.isnan(amounts)
    codes, amounts = codes[both], amounts[both]
    sizes = np.bincount(codes)
    if len(codes) < FEWEST_ROWS or np.count_nonzero(sizes >= FEWEST_IN_CLASS) < 2:
        return False
    order = np.argsort(amounts)
    changes = codes[order[1:]] != codes[order[:-1]]
    one_run_each = changes.sum() == np.count_nonzero(sizes) - 1
    return bool(one_run_each and np.diff(amounts[order])[changes].all())
