"""Tables that pyepi saved: reading one back, and telling it from a file of the user's."""

import csv
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from pyepi.errors import InputError
from pyepi.io import workbooks
from pyepi.io.cells import from_plain_text
from pyepi.io.output import separator_of
from pyepi.io.text import lines_of

# How the header of each table of results starts. A table that starts otherwise needs a line here,
# or a second run would not replace it without --force.
OPENINGS = [
    *(("variables", second) for second in ("n", "finding", "cell", "given", "verdict", "exposure")),
    ("variable", "score"),
    ("variable", "chromosome", "position", "n"),
    ("variable", "n"),
    ("step", "action", "variables"),
    ("step", "variable", "remaining"),
    ("name", "kind", "step", "value"),
    ("column", "role", "type"),
    ("first", "second", "kinship"),
    ("method", "cases", "controls"),
    ("method", "samples"),
]
RESULT_START = b'{"format":"pyepi result"'


def _rows(path: Path) -> Any:
    if path.suffix.lower() == ".xlsx":
        return workbooks.rows_of(path)
    return _text_rows(path)


def _text_rows(path: Path) -> Iterator[list[str]]:
    try:
        for row in csv.reader((line for _, line in lines_of(path)), delimiter=separator_of(path)):
            yield list(map(from_plain_text, row))
    except csv.Error as error:
        raise InputError(f"{path} is not a table that pyepi saved: {error}.") from error


def read_table(path: Path) -> dict[str, Any]:
    """The columns of a table that `save_table` wrote, as text."""
    header, *rows = list(filter(None, _rows(path))) or [[]]
    for number, row in enumerate(rows, 2):
        if path.suffix.lower() == ".xlsx":
            row += [""] * (len(header) - len(row))  # a workbook leaves out empty cells
        if len(row) != len(header):
            raise InputError(f"{path}, line {number}: {len(row)} fields, not {len(header)}.")
    return {name: [row[i] for row in rows] for i, name in enumerate(header)}


def is_ours(path: Path) -> bool:
    """Does this file hold results of pyepi's, or nothing, so that a new run may replace it?"""
    with path.open("rb") as file:
        start = file.read(len(RESULT_START))
    if start in (b"", RESULT_START):
        return True
    try:
        with closing(_rows(path)) as rows:
            header = tuple(next(rows, ()))
    except InputError:
        return False
    return any(header[: len(opening)] == opening for opening in OPENINGS)
