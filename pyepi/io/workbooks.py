"""The workbooks that pyepi writes, through openpyxl."""

import itertools
import math
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

from pyepi.errors import InputError, import_extra

MAX_ROWS, MAX_COLUMNS = 1_048_576, 16_384  # of a worksheet in Excel
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")  # which XML cannot hold


def library(path: Path) -> Any:
    return import_extra("openpyxl", "excel", f"Writing {path}")


def number_or_text(text: str) -> float | str:
    """A number, unless Excel cannot hold it: NA, or a p-value such as 1e-400.

    >>> [number_or_text(text) for text in ("0.5", "0", "1e-400", "inf", "NA")]
    [0.5, 0.0, '1e-400', 'inf', 'NA']
    """
    try:
        number = float(text)
    except ValueError:
        return text
    tiny = abs(number) < sys.float_info.min and "e" in text
    return number if math.isfinite(number) and not tiny else text


def write_workbook(
    header: Sequence[str], rows: Iterable[Sequence[float | str]], file: IO[bytes], path: Path
) -> None:
    """Text stays text, whatever it starts with. Rows that do not fit go on to further sheets."""
    if len(header) > MAX_COLUMNS:
        raise InputError(
            f"{path} would have {len(header):,} columns, and a worksheet holds {MAX_COLUMNS:,}. "
            "Write a .bed or a .tsv."
        )
    openpyxl = library(path)
    book = openpyxl.Workbook(write_only=True)

    def cell(value: float | str) -> Any:
        if not isinstance(value, str):
            return value
        text = openpyxl.cell.WriteOnlyCell(sheet, _CONTROL.sub(" ", value))
        text.data_type = "s"
        return text

    rows = iter(rows)
    first = next(rows, None)
    while first is not None or not book.worksheets:
        sheet = book.create_sheet(f"Sheet{len(book.worksheets) + 1}")
        for row in itertools.chain([header, first or ()], itertools.islice(rows, MAX_ROWS - 2)):
            sheet.append(list(map(cell, row)))
        first = next(rows, None)
    book.save(file)


def rows_of(path: Path) -> Iterator[list[str]]:
    """The header and the rows of such a workbook, as text."""
    import zipfile

    try:
        with path.open("rb") as file:
            book = library(path).load_workbook(file, read_only=True)
            for number, sheet in enumerate(book.worksheets):
                for row in sheet.iter_rows(min_row=2 if number else 1, values_only=True):
                    yield ["" if value is None else str(value) for value in row]
    except (zipfile.BadZipFile, KeyError, SyntaxError) as error:  # SyntaxError is XML's
        raise InputError(f"{path} is not a workbook that can be read: {error}") from error
