"""The size of the largest table, and its refusal before it has filled the memory."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from pyepi.data.dataset import MAX_SAMPLES
from pyepi.errors import InputError
from pyepi.io.text import count_words, has_more_lines

MAX_COLUMNS = 3_000_000  # more than any genotyping array has SNPs
MAX_CELLS = 2_000_000_000
MAX_PAGE_CELLS = 100_000_000  # of a worksheet, with the empty ones above and beside the table
LONG_LINE = 1_000_000  # characters; a longer line must be one of many short values
MEAN_CELL = 100
# A file with more than either is counted to its end before any more of it is parsed.
COUNT_AT_ROWS = 200_000
COUNT_AT_CELLS = 100_000_000

Row = TypeVar("Row")

_REMEDY = "Keep only the rows and columns that you need; or, if they are genotypes, make a .bed."


def check_size(source: object, rows: int, columns: int, cells: int = MAX_CELLS) -> None:
    if rows > MAX_SAMPLES or columns > MAX_COLUMNS or rows * columns > cells:
        raise InputError(
            f"{source} has {rows:,} rows of {columns:,} columns; the limits are {MAX_SAMPLES:,} "
            f"rows, {MAX_COLUMNS:,} columns and {cells:,} cells. {_REMEDY}"
        )


def not_too_wide(path: Path, lines: Iterator[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    for number, line in lines:
        if len(line) > LONG_LINE:
            _check_long_line(f"{path}, line {number}", line)
        yield number, line


def _check_long_line(place: str, line: str) -> None:
    """Before it is split, and whatever divides its cells."""
    cells = max(line.count(mark) + 1 for mark in "\t,;|")
    if " " in line:
        cells = max(cells, count_words(line))
    if cells > MAX_COLUMNS:
        raise InputError(f"{place} has over {MAX_COLUMNS:,} values, which is the limit. {_REMEDY}")
    if len(line) > MEAN_CELL * cells:
        raise InputError(
            f"{place} has {len(line):,} characters in only {cells:,} values. The limit for a line "
            f"of over {LONG_LINE:,} is {MEAN_CELL} for each value. {_REMEDY}"
        )


def within(
    path: Path, lines: Iterator[tuple[int, str]], width: int, encoding: str | None
) -> Iterator[tuple[int, str]]:
    """The numbered lines of a table of this width, unless there are too many."""
    width = max(width, 1)
    most = min(MAX_SAMPLES, MAX_CELLS // width)
    # A pipe cannot be read twice, so it is refused only when its last line within the limit is.
    count_at = min(COUNT_AT_ROWS, COUNT_AT_CELLS // width) if path.is_file() else most + 1
    for number, line in not_too_wide(path, lines):
        if number > count_at:
            if number > most + 1 or has_more_lines(path, most + 1, encoding):
                raise InputError(
                    f"{path} has over {most:,} rows, which is the limit for its width. {_REMEDY}"
                )
            count_at = most + 1
        yield number, line


def sample_rows(path: Path, rows: Iterable[Row]) -> Iterator[Row]:
    """The rows of a file with a line for each sample, however long, unless there are too many."""
    for count, row in enumerate(rows):
        if count == COUNT_AT_ROWS and has_more_lines(path, MAX_SAMPLES + 2, "latin-1"):
            raise InputError(f"{path} has over {MAX_SAMPLES:,} samples, which is the limit.")
        yield row
