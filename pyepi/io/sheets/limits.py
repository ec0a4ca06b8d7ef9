"""The size of the largest table, and its refusal before it has filled the memory."""

from collections.abc import Iterator
from pathlib import Path

from pyepi.data.dataset import MAX_SAMPLES
from pyepi.errors import InputError
from pyepi.io.text import count_words, has_more_lines

MAX_COLUMNS = 3_000_000  # more than any genotyping array has SNPs
MAX_CELLS = 2_000_000_000
MAX_PAGE_CELLS = 200_000_000  # of a worksheet, with the empty ones above and beside the table
# A file with more than either is counted to its end before any more of it is parsed.
COUNT_AT_ROWS = 200_000
COUNT_AT_CELLS = 100_000_000

_REMEDY = "Keep only the rows and columns that you need; or, if they are genotypes, make a .bed."


def check_size(source: object, rows: int, columns: int, cells: int = MAX_CELLS) -> None:
    if rows > MAX_SAMPLES or columns > MAX_COLUMNS or rows * columns > cells:
        raise InputError(
            f"{source} has {rows:,} rows of {columns:,} columns; the limits are {MAX_SAMPLES:,} "
            f"rows, {MAX_COLUMNS:,} columns and {cells:,} cells. {_REMEDY}"
        )


def check_line(path: Path, number: int, line: str) -> None:
    """Refuse a line with too many cells, whatever divides them, before it is split."""
    if len(line) > MAX_COLUMNS:
        cells = max(count_words(line), *(line.count(mark) + 1 for mark in "\t,;|"))
        if cells > MAX_COLUMNS:
            raise InputError(
                f"{path}, line {number} has over {MAX_COLUMNS:,} values, which is the limit. "
                f"{_REMEDY}"
            )


def within(
    path: Path, lines: Iterator[tuple[int, str]], width: int, encoding: str | None
) -> Iterator[tuple[int, str]]:
    """The numbered lines of a table of this width, unless there are too many."""
    width = max(width, 1)
    most = min(MAX_SAMPLES, MAX_CELLS // width)
    # A pipe cannot be read twice, so it is refused only when its last line within the limit is.
    count_at = min(COUNT_AT_ROWS, COUNT_AT_CELLS // width) if path.is_file() else most + 1
    for number, line in lines:
        if number > count_at:
            if number > most + 1 or has_more_lines(path, most + 1, encoding):
                raise InputError(
                    f"{path} has over {most:,} rows, which is the limit for its width. {_REMEDY}"
                )
            count_at = most + 1
        yield number, line
