"""From the texts of a column to numbers, or to a question."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyepi.data import labelling
from pyepi.data.calls import FAILED, NO_CALL
from pyepi.data.encode import MAX_UNBINNED
from pyepi.errors import InputError
from pyepi.io.sheets import quantities, spelling
from pyepi.io.sheets.quantities import DAYS_IN, Quantity

if TYPE_CHECKING:
    from pyepi.io.sheets.sheet import Sheet

MOST_BEYOND = 0.25  # of the exact values; with more of them below 5, "<5" is no limit of detection


@dataclass(frozen=True)
class Texts:
    """The different texts of a column, and each row's place among them, or -1."""

    sheet: Sheet
    column: int
    places: NDArray[np.intp]
    texts: list[str]

    @property
    def name(self) -> str:
        return self.sheet.names[self.column]

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        return np.bincount(self.places + 1, minlength=len(self.texts) + 1)[1:]

    def question(self, among: Sequence[bool] | NDArray[np.bool_], message: str) -> InputError:
        """About the first row that has one of some texts, which stands for {} in the message."""
        row = int(np.append(among, False)[self.places].argmax())
        message = message.replace("{}", repr(self.texts[self.places[row]]), 1)
        return InputError(f"{self.sheet.place(row, self.column)}: {message}")


class Numbers(NamedTuple):
    values: NDArray[np.float64]  # of each text; NaN if it says that there is none
    unit: str = ""
    bounds: tuple[str, ...] = ()  # texts such as <5, which were taken at their limit
    converted: bool = False  # periods of time were written in several units


def read_numbers(column: Texts, wanted: bool, stated: bool) -> Numbers | None:
    """None for categories. Only many values with units or bounds are numbers, unless `wanted`.

    If the user `stated` that they are numbers, a bound is taken at its limit wherever it lies.
    """
    texts = column.texts
    mark = _decimal_mark(column)
    values = np.array([spelling.number(text, mark or ".") for text in texts])
    others = np.flatnonzero(np.isnan(values)).tolist()
    found = {i: quantities.quantity(texts[i], mark or ".") for i in others}
    found = {i: each for i, each in found.items() if each.value == each.value}
    if wanted or len({*values[values == values], *found.values()}) > MAX_UNBINNED:
        values[list(found)] = [each.value for each in found.values()]
    else:
        found = {}
    stray = np.isnan(values) & ~_says_no_value(texts, values)
    if stray.any():
        many = np.count_nonzero(values == values) > MAX_UNBINNED
        mostly = 2 * column.counts[stray].sum() <= column.counts.sum()
        if stated:
            raise column.question(stray, "{} is not a number. Declare it with --missing.")
        if not (many and mostly) or _are_names(found):
            return None
        raise column.question(
            stray,
            "{} is not a number, though most of the column is. Correct it, declare it with "
            "--missing, or name the column in --categorical or --exclude.",
        )
    if _are_names(found) and not stated:
        return None
    if mark is None and any(unclear := ["," in text for text in texts]):
        raise column.question(
            unclear,
            "the comma in {} may mark decimals or thousands. Give the decimal mark: --decimal , "
            "or --decimal .",
        )
    if not found:
        return Numbers(values)
    every = [found.get(i, Quantity(value)) for i, value in enumerate(values.tolist())]
    numbers = _in_one_unit(column, every)
    bounds = np.array([each.bound for each in every])
    if not stated:
        _check_bounds(column, numbers.values, bounds)
    return numbers._replace(bounds=tuple(texts[i] for i in np.flatnonzero(bounds)))


def _decimal_mark(column: Texts) -> str | None:
    if column.sheet.decimal:
        return column.sheet.decimal
    marked = [quantities.digits_of(text) for text in column.texts if "," in text or "." in text]
    return (spelling.decimal_mark(marked) or column.sheet.usual_mark) if marked else None


def _says_no_value(texts: Sequence[str], values: NDArray[np.float64]) -> NDArray[np.bool_]:
    """A dash; beside two numbers or more, a word such as "refused"; among 0/1/2, "NoCall"."""
    numbers = set(values[values == values].tolist())
    patterns = [spelling.NO_VALUE] if len(numbers) > 1 else []
    if numbers == {0, 1, 2}:
        patterns.append(FAILED)
    elif numbers and numbers < {0, 1, 2}:
        patterns.append(NO_CALL)
    absent = np.zeros(len(texts), bool)
    for i in np.flatnonzero(np.isnan(values)).tolist():
        word = labelling.fold(texts[i])
        # A letter is as likely a level, as in the stages N0, N1, N2 and NX.
        is_word = len(word) > 1 and any(pattern.fullmatch(word) for pattern in patterns)
        absent[i] = is_word or word in spelling.DASHES
    return absent


def _are_names(found: dict[int, Quantity]) -> bool:
    """A measurement has a unit or two. With many, these are addresses or the like."""
    return len({each.unit for each in found.values()} - DAYS_IN.keys()) > 3


def _in_one_unit(column: Texts, every: list[Quantity]) -> Numbers:
    values = np.array([each.value for each in every])
    units = np.array([each.unit for each in every])
    written = sorted(set(units.tolist()) - {""})
    exact = np.array([not each.bound for each in every])
    bare = (units == "") & (values == values)
    fractions = values[bare & exact]
    if (
        written == ["%"]
        and fractions.any()
        and fractions.max() <= 1 < np.median(values[~bare & (units == "%")])
    ):
        raise column.question(
            bare, "{} has no % sign, so it may be a fraction of 1. Write the column in one way."
        )
    if len(written) <= 1:
        return Numbers(values, "".join(written))
    if set(written) <= DAYS_IN.keys() and not bare.any():
        unit = min(written, key=DAYS_IN.__getitem__)
        factors = [DAYS_IN.get(each.unit, np.nan) / DAYS_IN[unit] for each in every]
        return Numbers(values * factors, unit, converted=True)
    rarest = min(written, key=lambda unit: column.counts[units == unit].sum())
    raise column.question(
        units == rarest,
        f"{{}} is in another unit than the rest ({', '.join(written)}). Convert the column to one "
        "unit, or name it in --categorical or --exclude.",
    )


def _check_bounds(column: Texts, values: NDArray[np.float64], bounds: NDArray[np.int_]) -> None:
    """A bound at the end of the range keeps the order of the rows. One inside it does not."""
    exact = (bounds == 0) & (values == values)
    rising = np.sort(np.repeat(values[exact], column.counts[exact]))
    below = np.searchsorted(rising, values, "left")
    above = len(rising) - np.searchsorted(rising, values, "right")
    inside = np.select([bounds < 0, bounds > 0], [below, above], 0) > MOST_BEYOND * len(rising)
    if inside.any():
        raise column.question(
            inside,
            "{} could be many of the column's other values. Declare it with --missing, or take it "
            f"at its limit with --type '{column.name}=number'.",
        )
