"""From the columns of a sheet to variables: bin measurements, set aside what cannot be searched.

Nothing here sees the outcome.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np
from numpy.typing import NDArray

from pyepi.data import encode, labelling
from pyepi.data.bins import DEFAULT_BINS, Bins, cut, equal_frequency
from pyepi.data.description import MAX_DESCRIBED, ColumnDescription
from pyepi.data.encode import MAX_LEVELS, MAX_UNBINNED, Levels
from pyepi.data.labelling import GENOTYPES, Labels
from pyepi.data.planes import MISSING, Codes
from pyepi.data.variables import Variables
from pyepi.errors import InputError
from pyepi.io.sheets import spelling
from pyepi.io.sheets.codes import PLINK_MISSING
from pyepi.io.sheets.columns import is_named_id, refuse_unclear
from pyepi.io.sheets.meaning import MAX_CATEGORIES, Declared, Meaning
from pyepi.io.sheets.remarks import (
    Report,
    described,
    described_as_written,
    described_codes,
    remarks_on,
)
from pyepi.io.sheets.sheet import Sheet

LIKE_AN_ID = "like an ID"
ROWS_A_LEVEL = 20  # with so many, a level that only one row has may be a slip


@dataclass
class Encoder:
    """Turns columns into variables, and remembers what it did."""

    sheet: Sheet
    bins: int = DEFAULT_BINS
    own_bins: Mapping[int, Bins] = field(default_factory=dict)  # by column
    chosen: bool = False  # the user named the columns, so none is taken for an ID
    missing_level: bool = False
    kept: list[int] = field(default_factory=list)
    measured: dict[int, NDArray[np.float64]] = field(default_factory=dict)  # what was binned
    plain: set[str] = field(default_factory=set)  # see Variables.plain
    # By column, for those that are more than small whole numbers.
    descriptions: dict[int, ColumnDescription] = field(default_factory=dict)
    report: Report = field(default_factory=Report)

    def encode(self, columns: Sequence[int]) -> Variables:
        blocks = encode.column_blocks(len(self.sheet), max(1, len(columns)))
        bits, labels = encode.pack_blocks(self._block(list(columns[block])) for block in blocks)
        names = [self.sheet.names[i] for i in self.kept]
        measured = {self.sheet.names[i]: self.measured[i] for i in self.kept if i in self.measured}
        plain = frozenset(self.plain)
        return Variables(bits, len(self.sheet), names, labels, measured=measured, plain=plain)

    def encode_like(self, sheet: Sheet) -> Variables:
        """The same variables, cut at the same edges, in a sheet that has more rows."""
        edges = {}
        for column, values in self.measured.items():
            bins = self.own_bins.get(column, self.bins)
            edges[column] = bins if isinstance(bins, Iterable) else [*equal_frequency(values, bins)]
        wider = Encoder(sheet, self.bins, edges, True, self.missing_level)
        variables = wider.encode(self.kept)
        refuse_unclear(wider.descriptions.values())
        return variables

    @property
    def notes(self) -> list[str]:
        return self.report.notes

    def is_wanted(self, column: int) -> bool:
        """Has the user spoken of it? Then it is searched even if it looks like an ID."""
        declared = self.sheet.declared.get(self.sheet.names[column])
        return self.chosen or column in self.own_bins or bool(declared and declared.type)

    def is_typed(self, column: int) -> bool:
        """Does it hold genotypes such as AG?"""
        return column in self.descriptions and self.descriptions[column].type == "genotype"

    def _block(self, columns: list[int]) -> tuple[Codes, list[Labels]]:
        codes, small = self.sheet.small_numbers(columns)
        labels: dict[int, Labels] = {}
        for i, (column, found) in enumerate(zip(columns, small, strict=True)):
            found = found and self._as_they_are(column, codes[i], found)
            if not found:
                if (levels := self._described(column)) is None:
                    continue
                codes[i], found = encode.as_codes(levels)
            if column not in self.descriptions and len(self.sheet.names) <= MAX_DESCRIBED:
                name, share = self.sheet.names[column], np.mean(codes[i] == MISSING)
                self.descriptions[column] = described_codes(name, found, float(share))
            if self.missing_level and (absent := codes[i] == MISSING).any():
                codes[i, absent], found = len(found), (*found, "missing")
            labels[i] = found
        for i in np.flatnonzero(~_vary(codes)).tolist():
            if labels.pop(i, None) is not None:
                self.set_aside("constant or empty", columns[i])
        self.kept += [columns[i] for i in labels]
        return codes[list(labels)], list(labels.values())

    def _as_they_are(self, column: int, codes: Codes, labels: Labels) -> Labels | None:
        """The quick way, for a few whole numbers in a row. A failed call becomes MISSING."""
        sheet, name = self.sheet, self.sheet.names[column]
        special = column in self.own_bins or name in sheet.declared or name.startswith("(column")
        if special or len(sheet) <= MAX_UNBINNED or len(labels) > MAX_UNBINNED:
            return None
        if labels == GENOTYPES[: len(labels)]:
            return labels
        others = [label for label in labels if label not in GENOTYPES]
        if len(others) == 1 and others[0] in ("-1", "9", PLINK_MISSING) and "0" in labels:
            if name in sheet.categorical or int(others[0]) not in sheet.failed_calls.certain:
                return labels if labels == ("-1", "0", "1") else None
            labels, table = _without_failed_calls(labels)
            codes[:] = table.take(codes)
            self.report.add(f"Took {others[0]} as missing in", name)
            share = np.count_nonzero(codes == MISSING) / len(codes)
            description = described_codes(name, labels, float(share))
            self.descriptions[column] = description._replace(missing_codes=others[0])
            return labels
        in_a_row = int(labels[-1]) - int(labels[0]) == len(labels) - 1
        return labels if in_a_row and int(labels[0]) >= 0 else None

    def _described(self, column: int) -> Levels | None:
        """A question is kept as the column's description, so that all can be shown at once."""
        try:
            return self._column(column)
        except InputError as error:
            self.descriptions[column] = ColumnDescription(
                self.sheet.names[column], "unclear", remarks=str(error)
            )
            return None

    def _column(self, column: int) -> Levels | None:
        sheet, name = self.sheet, self.sheet.names[column]
        wanted = self.is_wanted(column) or name in sheet.categorical
        if not wanted and is_named_id(sheet, column):
            return self.set_aside(LIKE_AN_ID, column)
        meaning = sheet.meaning(column, as_number=column in self.own_bins)
        if wanted and meaning.type == "date":
            meaning = sheet.unbinned(column)
        if meaning.type != "number":
            if column in self.own_bins:
                raise InputError(f"{sheet.source}: {name!r} is not numeric, so it has no bins.")
            return self._categories(column, meaning, wanted)
        if not wanted and _is_counter(meaning):
            return self.set_aside(LIKE_AN_ID, column)
        self._searched(column, meaning)
        if column not in self.own_bins and len(meaning.levels) <= MAX_UNBINNED:
            levels = meaning.places, meaning.levels.tolist()
            if set(levels[1]) <= {0, 1, 2}:
                return encode.merge(*levels, [0, 1, 2][: int(max(levels[1], default=0)) + 1])
            return levels
        self.measured[column] = meaning.values
        levels = cut(meaning.values, self.own_bins.get(column, self.bins), name)
        edges = ", ".join(label.split()[-1].strip("<=]") for label in levels[1][:-1])
        self.report.add("Binned", f"{name} (at {edges})")
        self.descriptions[column] = self.descriptions[column]._replace(bins=edges)
        return levels

    def _categories(self, column: int, meaning: Meaning, wanted: bool) -> Levels | None:
        name, found = self.sheet.names[column], meaning.levels
        if not wanted and meaning.has_many_levels:
            reason = f"text with over {MAX_CATEGORIES} different values"
            if meaning.type == "date":
                reason = "dates (name them in --bin to search them)"
            elif meaning.is_scattered:
                reason = "like an ID or free text"
            return self.set_aside(reason, column, meaning)
        if len(found) > MAX_LEVELS - self.missing_level:
            raise InputError(
                f"{self.sheet.source}: {name!r} has {len(found):,} different values; the limit is "
                f"{MAX_LEVELS}. Group them, or leave the column out."
            )
        self._searched(column, meaning)
        if meaning.type == "genotype":
            return meaning.places, found
        if self.sheet.declared.get(name, Declared()).type == "category":
            self.plain.add(name)
        elif len(found) > 1 and labelling.genotypes(found):
            self.plain.add(name)
            self.report.add("Took as categories, and not as genotypes (see --type)", name)
        for level, rows in zip(found, meaning.counts, strict=True):
            if spelling.NO_VALUE.fullmatch(labelling.fold(level)):
                self.report.add("Kept as a level (see --missing)", f"{name} = {level!r}")
            elif rows == 1 and meaning.counts.sum() >= ROWS_A_LEVEL * len(found):
                slips = "Values that only one sample has, in case they are slips"
                self.report.add(slips, f"{name} = {level!r}")
        return meaning.places, found

    def _searched(self, column: int, meaning: Meaning) -> None:
        name = self.sheet.names[column]
        self.descriptions[column] = described(name, "searched", meaning)
        for remark in remarks_on(meaning):
            self.report.add(remark, name)

    def set_aside(self, reason: str, column: int, meaning: Meaning | None = None) -> Levels | None:
        name = self.sheet.names[column]
        self.report.add(f"Set aside, as {reason}", name)
        description = described_as_written(self.sheet, column, "set aside")
        if column in self.descriptions:
            description = self.descriptions[column]._replace(bins="")
        elif meaning is not None:
            description = described(name, "set aside", meaning)
        role = "ID" if reason == LIKE_AN_ID else "set aside"
        self.descriptions[column] = description._replace(role=role, remarks=reason)
        return None


def _vary(codes: Codes) -> NDArray[np.bool_]:
    return codes.min(axis=1) < (codes + np.uint8(1)).max(axis=1) - 1.0  # MISSING wraps to 0


@cache
def _without_failed_calls(labels: Labels) -> tuple[Labels, Codes]:
    """The genotypes among these labels, and the new code of each old one."""
    table = np.full(MISSING + 1, MISSING, np.uint8)
    table[: len(labels)] = [int(each) if each in GENOTYPES else MISSING for each in labels]
    return GENOTYPES[: table[table != MISSING].max() + 1], table


def _is_counter(meaning: Meaning) -> bool:
    """Do these numbers count the rows, in any order or with gaps?"""
    values = meaning.values[meaning.places >= 0]
    if meaning.missing or meaning.unit or not len(meaning.levels) == len(values) > MAX_UNBINNED:
        return False
    dense = np.ptp(values) < 2 * len(values) and len(values) >= 50
    return not (values % 1).any() and bool(dense or (np.diff(values) > 0).all())
