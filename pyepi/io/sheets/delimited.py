"""Tables in text: find the separator and the header, and refuse rows that do not fit."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pyepi.errors import InputError
from pyepi.io.sheets import spelling
from pyepi.io.sheets.sheet import Sheet
from pyepi.io.text import Row, lines_of, ragged

SEPARATORS = ("\t", ";", ",", "|", " ")  # the first wins a tie; " " is any white space
HEAD_LINES = 40  # that are looked at, after the comments at the top
COMMENTS = ("#", "//")  # above the header
_REMARK = re.compile(r"#+ |##|//")  # a comment anywhere, as no value starts like this

Lines = Iterator[tuple[int, str]]
AnyRow = tuple[int, list[str] | NDArray[np.uint8]]


def read_delimited(path: Path, known_ids: Collection[str] = ()) -> Sheet:
    with closing(lines_of(path)) as lines:
        head = _head(lines)
        separator = max(SEPARATORS, key=lambda separator: _agreement(head, separator))
        if _agreement(head, separator) == 0 and head:
            raise InputError(
                f"{path} is not a table: no tab, semicolon, comma, bar or space divides its lines "
                "into columns."
            )
        rest = itertools.chain(head, lines)
        first = list(itertools.islice(_rows(path, rest, separator), len(head)))
        return from_rows(str(path), first, _fast_rows(path, rest, separator), known_ids)


def _head(lines: Lines) -> list[tuple[int, str]]:
    head, wanted = [], HEAD_LINES
    for number, line in lines:
        head.append((number, line))
        wanted -= (1 + len(line) // 50_000) * (not line.startswith(COMMENTS))
        if wanted <= 0 and len(head) > 3:
            break
    return head


def _agreement(head: list[tuple[int, str]], separator: str) -> int:
    """How many lines have the usual number of cells, if that is more than one."""
    bare = [re.sub(r'"[^"]*"', "x", line) for _, line in head if not line.startswith(COMMENTS)]
    widths = [len(line.split()) if separator == " " else line.count(separator) + 1 for line in bare]
    width, lines = _usual(widths)
    return lines if width > 1 else 0


def _usual(widths: Iterable[int]) -> tuple[int, int]:
    """The commonest width, the larger in a tie, and how often it occurs."""
    return max(Counter(widths).items(), key=lambda item: item[::-1], default=(0, 0))


def _rows(path: Path, lines: Lines, separator: str) -> Iterator[Row]:
    return ((number, _split(path, number, line, lines, separator)) for number, line in lines)


def _fast_rows(path: Path, lines: Lines, separator: str) -> Iterator[AnyRow]:
    """A row of single digits and NA comes as ASCII codes, without a string for each cell."""
    for number, line in lines:
        short = line.rstrip("\n").replace("NA", "?") if line[1:2] in (separator, "A") else ""
        cells = short[::2]
        if short[1::2] == separator * (len(cells) - 1) and re.fullmatch("[0-9?]+", cells):
            yield number, np.frombuffer(cells.encode(), np.uint8)
        else:
            yield number, _split(path, number, line, lines, separator)


def _split(path: Path, number: int, line: str, lines: Lines, separator: str) -> list[str]:
    """The cells of a line. One in quotes may run on into further `lines`."""
    line = line.rstrip("\n")
    if '"' not in line or _REMARK.match(line):
        return line.split(None if separator == " " else separator)
    if separator == " ":
        line = line.replace("\t", " ").strip()
    else:
        line = re.sub(rf'" +(?=[{separator}]|$)', '"', line)
    quoted = itertools.chain([line + "\n"], (more for _, more in lines))
    try:
        return next(csv.reader(quoted, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error as error:
        raise InputError(f"{path}, line {number}: a quote is misplaced ({error}).") from error


def _filled(cells: Iterable[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _is_full(cells: list[str], width: int) -> bool:
    """Unlike a title. The column of row names may lack a name."""
    return 2 * _filled(cells) > width or (width == 2 and _filled(cells[1:]) > 0)


def _is_comment(cells: list[str]) -> bool:
    return cells[0].lstrip().startswith(COMMENTS)


def from_rows(
    source: str, head: list[Row], rest: Iterable[AnyRow], known_ids: Collection[str] = ()
) -> Sheet:
    """A sheet from rows, of which the first may be titles or comments.

    The header may be absent if the first row starts with one of `known_ids`.
    """
    head = [row for row in head if _filled(row[1])]
    if not head:
        raise InputError(f"{source} is empty.")
    names, start, skipped = _header(source, head, known_ids)
    body = _checked(source, itertools.chain(head[start:], rest), len(names))
    sheet = Sheet.build(source, names, body)
    row_names = len(head[skipped][1]) < len(names)  # as R writes them, with no heading
    if row_names and (len(sheet.distinct(0)[1]) < len(sheet) or spelling.is_id_name(names[1])):
        raise ragged(source, head[start][0], len(names), len(names) - 1)
    note = f"The header of {source} is on line {head[skipped][0]}; the lines above were skipped."
    return replace(sheet, notes=(note,) * bool(skipped))


def _header(source: str, head: list[Row], known_ids: Collection[str]) -> tuple[list[str], int, int]:
    """The names, the first row of data, and how many rows come before the header."""
    body = [cells for _, cells in head if not _is_comment(cells)]
    width, _ = _usual(map(len, body))
    used = max((i + 1 for cells in body for i, cell in enumerate(cells) if cell), default=0)
    width = min(width, used)
    full = (
        i
        for i, (_, cells) in enumerate(head)
        if len(cells) >= width and _is_full(cells, width) and not _is_comment(cells)
    )
    first = next(full, None)
    if first is None:
        raise InputError(f"{source} has no header line with a name for each column.")
    line, cells = head[first]
    below = [row for _, row in head[first + 1 :] if len(row) >= width and row != cells]
    shown = range(min(width, 200))
    recurring = sum(any(row[i] == cells[i] != "" for row in below) for i in shown)
    numeric = sum(not np.isnan(spelling.number(cells[i].strip().replace(",", "."))) for i in shown)
    if cells[: width - 1] == [str(i) for i in range(width - 1)] and width > 3:
        recurring = numeric = 0  # the names that pandas gives to the columns of an array
    is_sample = any(cell.strip() in known_ids for cell in cells[:2])
    if first and (
        recurring or is_sample or 2 * numeric >= len(shown) or _is_plink(head[first - 1])
    ):
        above = head[first - 1][1]
        if (_is_comment(above) and above[0].strip() != "#") or len(above) == width + 1:
            above = [above[0].lstrip("#/ "), *above[1:]][len(above) == width + 1 :]
        if len(above) == width and _is_full(above, width):
            return above, first, first - 1
        if len(above) == width - 1 > 1:
            return ["", *above], first, first - 1
        if _is_full(above, width):
            raise ragged(source, line, len(cells), len(above))
    if is_sample:
        ids = ["FID", "IID"] if width > 2 and cells[1].strip() in known_ids else ["IID"]
        return [*ids, *(f"V{i + 1}" for i in range(width - len(ids)))], first, first
    if 2 * recurring > len(shown) or numeric == width:
        raise InputError(
            f"{source}, line {line} looks like data, not like a header. Put a line above it "
            "that names the columns."
        )
    return cells if _filled(cells[width:]) else cells[:width], first + 1, first


def _is_plink(row: Row) -> bool:
    return row[1][0].strip() in ("#FID", "#IID")


def _is_remark(cells: list[str], width: int) -> bool:
    """Below the header, a value may start with # too: an ID, or #N/A."""
    bare = cells[0] == "#" and len(cells) != width
    return bool(_REMARK.match(cells[0])) or bare or (_filled(cells) == 1 and cells[0] != "#N/A")


def _checked(source: str, rows: Iterable[AnyRow], width: int) -> Iterator[AnyRow]:
    for number, cells in rows:
        if isinstance(cells, list):
            if not any(map(str.strip, cells)) or (_is_comment(cells) and _is_remark(cells, width)):
                continue
            if len(cells) > width and not _filled(cells[width:]):
                cells = cells[:width]
        if len(cells) != width:
            raise ragged(source, number, len(cells), width)
        yield number, cells
