"""From the columns of a sheet to variables: bin measurements, set aside what cannot be searched.

Nothing here sees the outcome.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from pyepi.data import encode, labelling
from pyepi.data.bins import DEFAULT_BINS, Bins, cut, equal_frequency
from pyepi.data.encode import MAX_LEVELS, MAX_UNBINNED, Levels
from pyepi.data.labelling import Labels
from pyepi.data.planes import MISSING, Codes
from pyepi.data.variables import Variables
from pyepi.errors import InputError
from pyepi.io.sheets import spelling
from pyepi.io.sheets.sheet import SENTINELS, Sheet

MAX_CATEGORIES = 64  # text with more is set aside, unless it was asked for
LISTED = 50


def listing(names: Sequence[str]) -> str:
    more = f" and {len(names) - LISTED:,} more" if len(names) > LISTED else ""
    return ", ".join(names[:LISTED]) + more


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
    report: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def encode(self, columns: Sequence[int]) -> Variables:
        blocks = encode.column_blocks(len(self.sheet), max(1, len(columns)))
        bits, labels = encode.pack_blocks(self._block(list(columns[block])) for block in blocks)
        calls = ("-1", "0", "1", "2")
        if (
            calls in labels
            and {*itertools.chain(*set(labels))} == {*calls}
            and not self.sheet.categorical
        ):
            self.sheet, self.kept = self.sheet.with_missing(["-1"]), []
            self.report.clear()
            self.report["Took as a missing genotype"].append("-1")
            return self.encode(columns)
        names = [self.sheet.names[i] for i in self.kept]
        measured = {self.sheet.names[i]: self.measured[i] for i in self.kept if i in self.measured}
        return Variables(bits, len(self.sheet), names, labels, measured=measured)

    def encode_like(self, sheet: Sheet) -> Variables:
        """The same variables, cut at the same edges, in a sheet that has more rows."""
        edges = {}
        for column, values in self.measured.items():
            bins = self.own_bins.get(column, self.bins)
            edges[column] = bins if isinstance(bins, Iterable) else [*equal_frequency(values, bins)]
        return Encoder(sheet, self.bins, edges, True, self.missing_level).encode(self.kept)

    @property
    def notes(self) -> list[str]:
        return [f"{what}: {listing(names)}." for what, names in self.report.items() if names]

    def _block(self, columns: list[int]) -> tuple[Codes, list[Labels]]:
        cells = self.sheet.cells.take(columns, axis=1)
        codes, small = encode.encode_small(self.sheet.plain_numbers.take(cells))
        rows, labels = [], []
        for i, (column, found) in enumerate(zip(columns, small, strict=True)):
            name = self.sheet.names[column]
            special = (
                column in self.own_bins
                or name.startswith("(column")
                or len(self.sheet) <= MAX_UNBINNED
            )
            if found is None or special or len(found) > MAX_UNBINNED or "-9" in found:
                if (levels := self._column(column)) is None:
                    continue
                codes[i], found = encode.as_codes(levels)
            if self.missing_level and (absent := codes[i] == MISSING).any():
                codes[i, absent], found = len(found), (*found, "missing")
            if not _varies(codes[i]):
                self.report["Set aside, as constant or empty"].append(name)
                continue
            self.kept.append(column)
            rows.append(i)
            labels.append(found)
        return codes[rows], labels

    def _column(self, column: int) -> Levels | None:
        sheet, name = self.sheet, self.sheet.names[column]
        named = name in sheet.categorical
        wanted = self.chosen or named or column in self.own_bins
        present = len(sheet) - np.count_nonzero(sheet.blank(column))
        if not wanted and (spelling.is_id_name(name) or name == "(column 1)"):
            different = len(sheet.distinct(column)[1])
            if different == present > 1 or different > MAX_UNBINNED:
                return self._set_aside("like an ID", name)
        values = None if named and column not in self.own_bins else sheet.numbers(column)
        if values is None:
            if column in self.own_bins:
                raise InputError(f"{sheet.source}: {name!r} is not numeric, so it has no bins.")
            return self._categories(column, wanted)
        levels = encode.factorize(values)
        if not wanted and len(levels[1]) == present > MAX_UNBINNED and _is_counter(values):
            return self._set_aside("like an ID", name)
        if np.count_nonzero(levels[0] >= 0) < present:
            marks = ", ".join(map(str, SENTINELS))
            self.report[f"Took a dash or {marks} as missing in"].append(name)
        if column not in self.own_bins and len(levels[1]) <= MAX_UNBINNED:
            if set(levels[1]) <= {0, 1, 2}:
                return encode.merge(*levels, [0, 1, 2][: int(max(levels[1], default=0)) + 1])
            return levels
        self.measured[column] = values
        levels = cut(values, self.own_bins.get(column, self.bins), name)
        edges = ", ".join(label.split()[-1].strip("<=]") for label in levels[1][:-1])
        self.report["Binned"].append(f"{name} (at {edges})")
        return levels

    def _categories(self, column: int, wanted: bool) -> Levels | None:
        name = self.sheet.names[column]
        places, found = self.sheet.categories(column)
        scattered = len(found) > max(MAX_UNBINNED, np.count_nonzero(places >= 0) / 2)
        if not wanted and scattered:
            return self._set_aside("like an ID, a date or free text", name)
        if not wanted and len(found) > MAX_CATEGORIES:
            return self._set_aside(f"text with over {MAX_CATEGORIES} different values", name)
        if len(found) > MAX_LEVELS - self.missing_level:
            raise InputError(
                f"{self.sheet.source}: {name!r} has {len(found):,} different values; the limit is "
                f"{MAX_LEVELS}. Group them, or leave the column out."
            )
        sizes = np.bincount(places[places >= 0], minlength=len(found))
        if sizes.sum() >= 20 * len(found) and not labelling.genotypes(found):
            once = [f"{name} = {found[level]!r}" for level in np.flatnonzero(sizes == 1)]
            self.report["Values that only one sample has, in case they are slips"] += once
        return places, found

    def _set_aside(self, reason: str, name: str) -> Levels | None:
        self.report[f"Set aside, as {reason}"].append(name)
        return None


def _varies(codes: Codes) -> bool:
    return bool(codes.min() < (codes + np.uint8(1)).max() - 1.0)  # MISSING wraps to 0


def _is_counter(values: NDArray[np.float64]) -> bool:
    """Do these different numbers count the rows, in any order or with gaps?"""
    values = values[values == values]
    dense = np.ptp(values) < 2 * len(values) and len(values) >= 50
    return not (values % 1).any() and bool(dense or (np.diff(values) > 0).all())


def as_list(names: str | Iterable[object] | None) -> list[str]:
    """One name or several, as a list."""
    if names is None:
        return []
    several = isinstance(names, Iterable) and not isinstance(names, str)
    return [labelling.label(name) for name in (names if several else [names])]
