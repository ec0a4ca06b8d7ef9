"""Saying how the columns were understood: a description of each, and notes on many at once."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from pyepi.data.description import ColumnDescription
from pyepi.data.encode import MAX_UNBINNED
from pyepi.data.labelling import fold, label
from pyepi.io.sheets.meaning import Meaning
from pyepi.io.sheets.sheet import Sheet

LISTED = 50


def listing(names: Sequence[str], most: int = LISTED) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


class Report:
    """One note for all the columns to which the same was done."""

    def __init__(self) -> None:
        self._names: dict[str, list[str]] = defaultdict(list)

    def add(self, what: str, name: str) -> None:
        self._names[what].append(name)

    @property
    def notes(self) -> list[str]:
        return [f"{what}: {listing(names)}." for what, names in self._names.items()]


def remarks_on(meaning: Meaning) -> list[str]:
    """What was inferred, each as words to go before the name of the column."""
    remarks = [f"Took {code} as missing in" for code in meaning.missing]
    if meaning.unit:
        remarks.append(f"{'Converted to' if meaning.converted else 'Read in'} {meaning.unit}")
    if meaning.bounds:
        remarks.append(f"Took {listing(sorted(meaning.bounds), 4)} at the limit in")
    if meaning.type == "category" and not meaning.ordered:
        for text, level in meaning.spellings.items():
            if fold(text) != fold(level):
                remarks.append(f"Took {text} for {level} in")
    return remarks


def described(name: str, role: str, meaning: Meaning) -> ColumnDescription:
    levels, kind = meaning.levels, "ordered" if meaning.ordered else meaning.type
    if kind == "number" and len(levels) > MAX_UNBINNED:
        values = f"from {levels[0]:g} to {levels[-1]:g} {meaning.unit}".rstrip()
    elif meaning.has_many_levels:  # they may identify people, and a description is passed on
        values, kind = f"{len(levels):,} different", "text" if kind == "category" else kind
    else:
        values = listing([label(level) for level in levels], MAX_UNBINNED)
    others = [each for each in remarks_on(meaning) if not each.endswith("as missing in")]
    return ColumnDescription(
        name,
        role,
        kind,
        values,
        missing=float(1 - meaning.counts.sum() / len(meaning.places)),
        missing_codes=", ".join(meaning.missing),
        remarks="; ".join(each.removesuffix(" in") for each in others),
    )


def described_codes(name: str, labels: Sequence[str], missing: float) -> ColumnDescription:
    """A variable of small whole numbers, which are its levels as they stand."""
    return ColumnDescription(name, "searched", "number", ", ".join(labels), float(missing))


def described_as_written(sheet: Sheet, column: int, role: str) -> ColumnDescription:
    """A column whose values are only names, such as IDs."""
    places, texts = sheet.distinct(column)
    missing = float(np.mean(places < 0))
    return ColumnDescription(
        sheet.names[column], role, "text", f"{len(texts):,} different", missing
    )
