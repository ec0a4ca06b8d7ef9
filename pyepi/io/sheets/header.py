"""From rows of cells to a sheet: find the header, and refuse rows that do not fit it."""

import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

import numpy as np

from pyepi.data.encode import MAX_UNBINNED
from pyepi.errors import InputError
from pyepi.io.sheets import spelling
from pyepi.io.sheets.blocks import Block
from pyepi.io.sheets.sheet import Sheet
from pyepi.io.text import Row, ragged

HEAD_LINES = 40  # that are looked at, after the comments at the top
COMMENTS = ("#", "//")  # above the header
REMARK = re.compile(r"#+ |##|//")  # a comment anywhere, as no value starts like this
TASSEL_TYPES = {"taxa", "data", "factor", "covariate"}


def usual(widths: Iterable[int]) -> tuple[int, int]:
    """The commonest width, the larger in a tie, and how often it occurs."""
    return max(Counter(widths).items(), key=lambda item: item[::-1], default=(0, 0))


def _filled(cells: Iterable[str]) -> int:
    return sum(map(bool, map(str.strip, cells)))


def _last_filled(cells: list[str]) -> int:
    return next((i for i in range(len(cells), 0, -1) if cells[i - 1]), 0)


def _is_full(cells: list[str], width: int) -> bool:
    """Unlike a title. The column of row names may lack a name."""
    return 2 * _filled(cells) > width or (width == 2 and _filled(cells[1:]) > 0)


def _is_comment(cells: list[str]) -> bool:
    return cells[0].lstrip().startswith(COMMENTS)


def from_rows(
    source: str, head: list[Row], rest: Iterable[Row | Block], known_ids: Collection[str] = ()
) -> Sheet:
    """A sheet from rows, of which the first may be titles or comments.

    The header may be absent if the rows start with `known_ids`.
    """
    head = [row for row in head if any(map(str.strip, row[1]))]
    types, head = _tassel_types(head)
    if not head:
        raise InputError(f"{source} is empty.")
    names, start, skipped = _header(source, head, known_ids)
    body = _checked(source, itertools.chain(head[start:], rest), len(names))
    sheet = Sheet.build(source, names, body)
    if len(head[skipped][1]) < len(names) and not _has_row_names(sheet):
        raise ragged(source, head[start][0], len(names), len(names) - 1)
    if types:
        factors = (name for name, kind in zip(sheet.names, types, strict=False) if kind == "factor")
        sheet = replace(sheet, categorical=frozenset(factors))
    if start == skipped:  # only PLINK's files come without a header
        sheet = replace(sheet, notes=(f"{source} has no header, so its columns are numbered.",))
    elif skipped:
        note = (
            f"The header of {source} is on line {head[skipped][0]}; the lines above were skipped."
        )
        sheet = replace(sheet, notes=(note,))
    return sheet


def _tassel_types(head: list[Row]) -> tuple[list[str], list[Row]]:
    """TASSEL starts with <Phenotype> and the type of each column. Those, and the other rows."""
    for i, (_, cells) in enumerate(head[:2]):
        types = [cell.strip().lower() for cell in cells if cell.strip()]
        tagged = i == 1 and head[0][1][0].strip().lower() == "<phenotype>"
        if (
            "taxa" in types
            and set(types) <= TASSEL_TYPES
            and (tagged or len({*types}) < len(types))
        ):
            return types, head[i + 1 :]
    return [], head


def _has_row_names(sheet: Sheet) -> bool:
    """R gives the column of row names no heading. A header that has lost a name looks the same."""
    row_names = sheet.distinct(0)[1]
    if len(row_names) < len(sheet):
        return False
    if not spelling.is_id_name(sheet.names[1]):
        return True
    # Either the IDs follow R's row numbers, or they come first and each name is out of place.
    ids = sheet.distinct(1)[1]
    numbers = np.array([spelling.number(text) for text in ids])
    if not all(map(str.isdigit, row_names)) or (numbers % 1 > 0).any():
        return False
    return len(ids) == len(sheet) or (len(ids) > MAX_UNBINNED and bool(np.isnan(numbers).all()))


def _sample_columns(cells: list[str], below: list[list[str]], known: Collection[str]) -> list[str]:
    """If this first row is a sample and no header, the names of its columns of IDs."""
    width = len(cells)
    for names in (["FID", "IID"], ["IID"]):
        column = len(names) - 1
        if width <= len(names):
            continue
        if cells[column].strip() in known:
            return names
        # A sample that the data lacks: its values are like those of the known samples below it.
        samples = [row for row in below if row[column].strip() in known]
        named = any(spelling.is_id_name(cell.strip()) for cell in cells[:2])
        if (
            samples
            and not named
            and all(_is_value(cells, i, below) for i in range(len(names), width))
        ):
            return names
    return []


def _is_value(cells: list[str], column: int, below: list[list[str]]) -> bool:
    text = spelling.tidy(cells[column])
    if not text or not np.isnan(spelling.number(text)):
        return True
    return any(row[column] == cells[column] for row in below)


def _header(source: str, head: list[Row], known_ids: Collection[str]) -> tuple[list[str], int, int]:
    """The names, the first row of data, and how many rows come before the header."""
    body = [cells for _, cells in head if not _is_comment(cells)]
    width, _ = usual(map(len, body))
    used = max(map(_last_filled, body), default=0)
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
    ids = _sample_columns(cells[:width], below, known_ids)
    if first and (recurring or ids or 2 * numeric >= len(shown) or _is_plink(head[first - 1])):
        above = head[first - 1][1]
        if len(above) == width + 1:  # the mark of a comment is a cell of its own
            above = above[1:]
        elif _is_comment(above) and above[0].strip() != "#":
            above = [above[0].lstrip("#/ "), *above[1:]]
        if len(above) == width and _is_full(above, width):
            return above, first, first - 1
        if len(above) == width - 1 > 1:
            return ["", *above], first, first - 1
        if _is_full(above, width):
            raise ragged(source, line, len(cells), len(above))
    if ids:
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
    return bool(REMARK.match(cells[0])) or bare or (_filled(cells) == 1 and cells[0] != "#N/A")


def _checked(source: str, rows: Iterable[Row | Block], width: int) -> Iterator[Row | Block]:
    for row in rows:
        if isinstance(row, Block):
            yield from [row] if row.width == width else _checked(source, row.rows(), width)
            continue
        number, cells = row
        if not any(map(str.strip, cells)) or (_is_comment(cells) and _is_remark(cells, width)):
            continue
        if len(cells) > width and not _filled(cells[width:]):
            cells = cells[:width]
        if len(cells) != width:
            raise ragged(source, number, len(cells), width)
        yield number, cells
