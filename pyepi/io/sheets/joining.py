"""Sample IDs, and matching a second file to them. Rows are never matched by position."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyepi.data.patterns import Pattern
from pyepi.data.variables import all_different
from pyepi.errors import InputError
from pyepi.io.sheets import spelling
from pyepi.io.sheets.sheet import Sheet, locate

SHOWN = 5  # IDs in a message
PAIRS = (("FID", "IID"), ("ID_1", "ID_2"))  # family and individual, in PLINK's and Oxford's files
UNNAMED = ("(column 1)", "Unnamed: 0")  # the row names of R and pandas
_WHOLE_NUMBER = Pattern(r"0*([0-9]+?)(\.0+)?")


@dataclass(frozen=True)
class Identity:
    """The IDs of the rows of a file. An unknown one is empty."""

    individual: list[str]
    family: list[str] | None

    @cached_property
    def pairs(self) -> list[str]:
        families = self.family or [""] * len(self.individual)
        return [i and f"{f} {i}".strip() for f, i in zip(families, self.individual, strict=True)]

    @cached_property
    def has_repeats(self) -> bool:
        return not all_different(self.individual)

    @cached_property
    def needs_family(self) -> bool:
        """Do different families use the same individual ID?"""
        return self.has_repeats and len(set(self.pairs)) > len(set(self.individual))

    @property
    def names(self) -> list[str]:
        """The individual IDs, after the family's if they alone do not tell the samples apart."""
        return self.pairs if self.needs_family else self.individual

    @property
    def n_different(self) -> int:
        return len(set(self.names)) if self.has_repeats else len(self.individual)

    @cached_property
    def spellings(self) -> dict[str, list[str]]:
        """The ways in which another file may write these samples in one word, by description.

        PLINK gives a VCF the IDs FID_IID, where FID is often 0 or a copy of the IID.
        """
        found = {} if self.needs_family else {"": self.individual}
        if self.family or any(" " in name for name in self.individual):
            found["as FID_IID"] = [pair.replace(" ", "_") for pair in self.pairs]
        bare = list(map(_without_family, self.individual))
        if bare != self.individual and not self.needs_family:
            found["without the family that PLINK puts before them"] = bare
        return found

    @property
    def known(self) -> frozenset[str]:
        """Every ID that names one of these samples."""
        ids = {*self.individual, *itertools.chain(*self.spellings.values())}
        return frozenset(ids | set(map(_loose, ids))) - {""}

    def take(self, rows: NDArray[np.intp]) -> Identity:
        family = self.family and [self.family[i] for i in rows]
        return Identity([self.individual[i] for i in rows], family)


class Match(NamedTuple):
    rows: NDArray[np.intp]  # for each of our samples, its row in the other file, or -1
    keys: list[str]  # the other file's IDs, as they were compared
    how: list[str]  # what it took, beyond comparing them as they are

    @property
    def n_matched(self) -> int:
        return int(np.count_nonzero(self.rows >= 0))


def _without_family(name: str) -> str:
    """
    >>> [_without_family(name) for name in ("0_s1", "a_1_a_1", "case_1")]
    ['s1', 'a_1', 'case_1']
    """
    half = name[: len(name) // 2]
    return half if name == f"{half}_{half}" else name.removeprefix("0_")


def _loose(name: str) -> str:
    """An ID as it comes out of a spreadsheet or a data frame, which take it for a number.

    >>> _loose("0996"), _loose("996.0"), _loose("F1 007"), _loose("P07")
    ('996', '996', 'f1 7', 'p07')
    """
    words = name.casefold().split()
    return " ".join(number[1] if (number := _WHOLE_NUMBER.fullmatch(w)) else w for w in words)


def match(ours: Identity, theirs: Identity) -> Match:
    """The way of comparing IDs that finds the most samples; the plainest, if several do."""
    ways: list[tuple[list[str], list[str], list[str]]] = []
    if ours.family and theirs.family:
        ways.append((ours.pairs, theirs.pairs, []))
    for (a, here), (b, there) in itertools.product(
        ours.spellings.items(), theirs.spellings.items()
    ):
        how = [f"reading IDs {way}" for way in {a, b} if way]
        if ours.family and theirs.family and not how:
            how = ["ignoring FID, on which the files disagree"]
        ways.append((here, there, sorted(how)))
    best = Match(np.full(len(ours.individual), -1), theirs.names, [])
    everyone = min(len(ours.individual), len(theirs.individual))
    for loosely, (here, there, how) in itertools.product((False, True), ways):
        if loosely:
            different = len(set(here)), len(set(there))
            here, there = list(map(_loose, here)), list(map(_loose, there))
            how = [*how, "ignoring leading zeros and letter case"]
            if (len(set(here)), len(set(there))) != different:
                continue  # 007 and 7 are two samples here
        places = {name: row for row, name in enumerate(there) if name}
        found = Match(np.array([places.get(name, -1) for name in here]), there, how)
        if found.n_matched > best.n_matched:
            best = found
        if len(np.unique(best.rows[best.rows >= 0])) == everyone:
            break
    return best


def some(ids: Sequence[str]) -> str:
    """The first few, for a message."""
    shown = ", ".join(name or "(no ID)" for name in ids[:SHOWN])
    return shown if len(ids) <= SHOWN else f"{shown} and {len(ids) - SHOWN:,} more"


def refuse_repeats(sheet: Sheet, ids: Sequence[str], remedy: str = "") -> None:
    for name, times in Counter(filter(None, ids)).most_common(1):
        if times > 1:
            first, second = [sheet.lines[i] for i, other in enumerate(ids) if other == name][:2]
            raise InputError(
                f"{sheet.source}: the sample ID {name!r} is on line {first} and again on line "
                f"{second}. Give each sample one row and its own ID{remedy}."
            )


def _pair_columns(sheet: Sheet) -> tuple[int | None, int | None]:
    """The columns of the family and of the individual, in a file that names them as PLINK does."""
    for family, individual in PAIRS:
        if sheet.find(individual) is not None:
            return sheet.find(family), sheet.find(individual)
    return sheet.find("FID"), None


def identity_of(sheet: Sheet, column: int | None = None) -> Identity:
    """The IDs in a column, by default IID, with their families."""
    family, individual = _pair_columns(sheet)
    column = individual if column is None else column
    assert column is not None
    if family is None or family == column:
        return Identity(sheet.text(column), None)
    return Identity(sheet.text(column), sheet.text(family))


def _id_columns(sheet: Sheet, id_column: str | None) -> list[int]:
    """The columns whose names say that they identify the samples."""
    for column in (sheet.find(id_column) if id_column else None, _pair_columns(sheet)[1]):
        if column is not None:
            return [column]
    named = [i for i, name in enumerate(sheet.names) if spelling.is_id_name(name)]
    return [i for i in named if not spelling.is_set_name(sheet.names[i])]


def _row_names(sheet: Sheet) -> list[int]:
    """The first column, if it can name the rows and does not just count them.

    R writes row numbers without a heading. The IDs are then more likely in the next column.
    """
    numbered = sheet.names[0] in UNNAMED and all(map(str.isdigit, sheet.text(0)))
    found = []
    for column in (1, 0) if numbered and len(sheet.names) > 2 else (0,):
        ids = sheet.text(column)
        counts = ids in ([str(i + start) for i in range(len(ids))] for start in (0, 1))
        if not counts and 2 * len(set(ids)) > len(ids):
            found.append(column)
    return found


def identify(
    sheet: Sheet,
    id_column: str | None,
    ignored: Collection[int],
    needed: bool,
    repeats: bool = False,
) -> Identity | None:
    """The IDs of the samples of the main file, if it has any.

    Parameters
    ----------
    sheet : Sheet
    id_column : str or None
        The column that the user named.
    ignored : collection of int
        Columns that the user excluded.
    needed : bool
        Something must be matched to the IDs, so a sheet without any is refused.
    repeats : bool
        Allow several rows with one ID, such as a patient's visits.
    """
    columns = [i for i in _id_columns(sheet, id_column) if needed or i not in ignored]
    if id_column is not None and not needed:
        columns = [locate([sheet], id_column)[1]]
    options = [identity_of(sheet, i) for i in columns or (_row_names(sheet) if needed else [])]
    best = max(options, key=lambda option: option.n_different, default=None)
    if best is None or (sheet.find("IID") is None and best.n_different <= len(sheet) / 4):
        if needed:
            raise InputError(
                f"{sheet.source} has no column of sample IDs to match the second file by. "
                "Name it with --id-column."
            )
        return None
    if not repeats and best.has_repeats:
        remedy = "" if sheet.target else ", or name the column in --cluster or --exclude"
        refuse_repeats(sheet, best.names, remedy)
    return best


def join(main: Identity, sheet: Sheet, id_column: str | None) -> tuple[Sheet, str]:
    """The other columns of `sheet` with a row for each sample of the main file, and a note.

    Parameters
    ----------
    main : Identity
        Rows that share an ID get the same row of `sheet`.
    sheet : Sheet
    id_column : str or None
        The column of `sheet` that the user named.
    """
    column, found = _best_column(main, sheet, id_column)
    refuse_repeats(sheet, found.keys)
    how = "".join(f", {way}" for way in found.how)
    note = (
        f"Matched {found.n_matched:,} of {len(found.rows):,} samples to {sheet.source} by "
        f"{sheet.names[column]}{how}"
    )
    unused = np.setdiff1d(np.arange(len(sheet)), found.rows)
    note += f"; {len(unused):,} of its rows match no sample"
    if len(unused):
        names = identity_of(sheet, column).names
        note += f" ({some([names[i] for i in unused])})"
    if lacking := [main.names[i] for i in np.flatnonzero(found.rows < 0)]:
        note += f". It lacks {some(lacking)}"
    ids = (column, _pair_columns(sheet)[0])
    others = [i for i, name in enumerate(sheet.names) if i not in ids and name not in UNNAMED]
    return sheet.take(rows=found.rows, columns=others), f"{note}."


def refuse_clashes(sheets: Sequence[Sheet]) -> None:
    """Joined files that add up may share a column only if they agree on it."""
    for first, second in itertools.combinations(sheets, 2):
        for column, name in enumerate(first.names):
            twin = second.find(name)
            if twin is not None and first.text(column) != second.text(twin):
                raise InputError(
                    f"{first.source} and {second.source} both have a column {name!r}, with "
                    "different values. Rename one, or put the rows into one file."
                )


def _best_column(main: Identity, sheet: Sheet, id_column: str | None) -> tuple[int, Match]:
    if id_column is not None:
        locate([sheet], id_column)
    columns = _id_columns(sheet, id_column)
    matches = {column: match(main, identity_of(sheet, column)) for column in columns}
    declared = id_column is not None or _pair_columns(sheet)[1] is not None
    by_place = not declared and not any(found.n_matched for found in matches.values())
    if by_place and (first := _row_names(sheet)):
        matches = {column: match(main, identity_of(sheet, column)) for column in first}
    if not matches:
        raise InputError(f"{sheet.source} has no column of sample IDs. Name it with --id-column.")
    best = max(matches, key=lambda column: matches[column].n_matched)
    if not matches[best].n_matched:
        raise _no_match(main, sheet, best)
    # Where no heading says which it is, a column that matches half as many is still a rival.
    least = matches[best].n_matched / 2 if by_place else matches[best].n_matched
    for column, found in matches.items():
        if found.n_matched >= least and not np.array_equal(found.rows, matches[best].rows):
            raise InputError(
                f"{sheet.source}: both {sheet.names[best]!r} and {sheet.names[column]!r} could be "
                "the sample IDs. Choose with --id-column."
            )
    return best, matches[best]


def _no_match(main: Identity, sheet: Sheet, column: int) -> InputError:
    theirs = identity_of(sheet, column)
    if {*main.individual} & {*theirs.individual} - {""}:
        shared = main if main.needs_family else theirs
        [(name, _)] = Counter(filter(None, shared.individual)).most_common(1)
        return InputError(
            f"Several families have a sample {name!r}, so {sheet.source} needs the columns FID "
            f"and IID, as the data has them: {some(main.pairs)}."
        )
    return InputError(
        f"No sample ID of {sheet.source} matches the data. Its column {sheet.names[column]!r} has "
        f"{some(theirs.names)}; the data has {some(main.names)}. If the IDs are in another "
        "column, name it with --id-column."
    )
