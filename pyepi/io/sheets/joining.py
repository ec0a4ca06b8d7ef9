"""Sample IDs, and matching a second file to them. Rows are never matched by position."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from pyepi.errors import InputError
from pyepi.io.sheets import spelling
from pyepi.io.sheets.sheet import Sheet, locate


@dataclass(frozen=True)
class Identity:
    individual: list[str]
    family: list[str] | None

    @property
    def pairs(self) -> list[str]:
        families = self.family or [""] * len(self.individual)
        return [f"{f} {i}".strip() for f, i in zip(families, self.individual, strict=True)]

    @property
    def names(self) -> list[str]:
        """The individual IDs, after the family's if they alone are not unique."""
        return self.individual if _repeated(self.individual) is None else self.pairs


def _repeated(ids: Sequence[str]) -> str | None:
    known = [name for name in ids if name]
    return None if len(set(known)) == len(known) else Counter(known).most_common(1)[0][0]


def _refuse_repeats(sheet: Sheet, ids: Sequence[str], remedy: str = "") -> None:
    if (name := _repeated(ids)) is not None:
        first, second = [sheet.lines[i] for i, other in enumerate(ids) if other == name][:2]
        raise InputError(
            f"{sheet.source}: the sample ID {name!r} is on line {first} and again on line "
            f"{second}. Give each sample one row and its own ID{remedy}."
        )


def _identity(sheet: Sheet, column: int) -> Identity:
    family = sheet.find("FID") if column != sheet.find("FID") else None
    return Identity(sheet.text(column), None if family is None else sheet.text(family))


def _id_columns(sheet: Sheet, id_column: str | None) -> list[int]:
    """The columns whose names say that they identify the samples."""
    for name in (id_column, "IID"):
        if name is not None and (column := sheet.find(name)) is not None:
            return [column]
    return [i for i, name in enumerate(sheet.names) if spelling.is_id_name(name)]


def _row_names(sheet: Sheet) -> list[int]:
    """The first column, if it can name the rows and does not just count them."""
    ids = sheet.text(0)
    counts = ids in ([str(i + start) for i in range(len(ids))] for start in (0, 1))
    return [] if counts or 2 * len(set(ids)) <= len(ids) else [0]


def identify(
    sheet: Sheet, id_column: str | None, ignored: Collection[int], needed: bool
) -> Identity | None:
    """The IDs of the samples of the main file, if it has any."""
    columns = [i for i in _id_columns(sheet, id_column) if needed or i not in ignored]
    if id_column is not None and not needed:
        columns = [locate([sheet], id_column)[1]]
    options = [_identity(sheet, i) for i in columns or (_row_names(sheet) if needed else [])]
    best = max(options, key=lambda option: len(set(option.names)), default=None)
    if best is None or (sheet.find("IID") is None and len(set(best.names)) <= len(sheet) / 4):
        if needed:
            raise InputError(
                f"{sheet.source} has no column of sample IDs to match the second file by. "
                "Name it with --id-column."
            )
        return None
    _refuse_repeats(sheet, best.names, "" if sheet.target else ", or --exclude the column of IDs")
    return best


def join(main: Identity, sheet: Sheet, id_column: str | None) -> tuple[Sheet, str]:
    """The other columns of `sheet` with a row for each sample of the main file, and a note."""
    if id_column is not None:
        locate([sheet], id_column)
    columns = _id_columns(sheet, id_column)
    if id_column is None and sheet.find("IID") is None and (first := _row_names(sheet)):
        values = set(main.individual)
        columns = [i for i in columns if values & set(sheet.text(i))] or first
    if not columns:
        raise InputError(f"{sheet.source} has no column of sample IDs. Name it with --id-column.")
    keys = {column: _keys(main, _identity(sheet, column)) for column in columns}
    matches = {column: len({*ours} & {*theirs} - {""}) for column, (ours, theirs) in keys.items()}
    best = max(columns, key=matches.__getitem__)
    ours, theirs = keys[best]
    if not matches[best]:
        raise InputError(
            f"No sample ID of {sheet.source} matches the data. Its column {sheet.names[best]!r} "
            f"has {', '.join(theirs[:3])}; the data has {', '.join(ours[:3])}. If the IDs are in "
            "another column, name it with --id-column."
        )
    if rivals := [i for i in columns if matches[i] == matches[best] and keys[i] != keys[best]]:
        raise InputError(
            f"{sheet.source}: both {sheet.names[best]!r} and {sheet.names[rivals[0]]!r} could be "
            "the sample IDs. Choose with --id-column."
        )
    if (name := _repeated(ours)) is not None:
        raise InputError(
            f"Several families have a sample {name!r}, so {sheet.source} needs the columns FID "
            "and IID."
        )
    _refuse_repeats(sheet, theirs)
    places = {name: row for row, name in enumerate(theirs) if name}
    rows = np.array([places.get(name, -1) for name in ours])
    others = [i for i in range(len(sheet.names)) if i not in (best, sheet.find("FID"))]
    note = (
        f"Matched {matches[best]:,} of {len(ours):,} samples to {sheet.source} by "
        f"{sheet.names[best]}; {len(sheet) - matches[best]:,} of its rows match no sample."
    )
    return sheet.take(rows=rows, columns=others), note


def _keys(main: Identity, other: Identity) -> tuple[list[str], list[str]]:
    """What to match by: both IDs where the files agree on families, else the individual's."""
    if main.family and other.family and set(main.pairs) & set(other.pairs):
        return main.pairs, other.pairs
    if not set(main.individual) & set(other.individual) and bool(main.family) != bool(other.family):
        ours, theirs = ([pair.replace(" ", "_") for pair in side.pairs] for side in (main, other))
        if set(ours) & set(theirs):  # FID_IID, as PLINK writes a VCF
            return ours, theirs
    return main.individual, other.individual
