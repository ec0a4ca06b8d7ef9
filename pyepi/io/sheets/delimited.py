"""Tables in text: find the separator, and split the lines into cells."""

import csv
import functools
import itertools
import re
from collections.abc import Collection, Iterator
from contextlib import closing
from pathlib import Path

from pyepi.errors import InputError
from pyepi.io.sheets import limits
from pyepi.io.sheets.blocks import in_blocks
from pyepi.io.sheets.header import COMMENTS, HEAD_LINES, REMARK, from_rows, usual
from pyepi.io.sheets.sheet import Sheet
from pyepi.io.text import Lines, Row, count_words, lines_of

SEPARATORS = ("\t", ";", ",", "|", " ")  # the first wins a tie; " " is any white space
MAX_COMMENTS = 10_000_000  # characters, above the header


def read_delimited(
    path: Path, known_ids: Collection[str] = (), encoding: str | None = None
) -> Sheet:
    with closing(lines_of(path, encoding)) as lines:
        head = _head(limits.not_too_wide(path, lines))
        separator = max(SEPARATORS, key=lambda separator: _agreement(head, separator))
        if _agreement(head, separator) == 0 and head:
            raise InputError(
                f"{path} is not a table: no tab, semicolon, comma, bar or space divides its lines "
                "into columns."
            )
        width, _ = usual(_widths(head, separator))
        rest = limits.within(path, itertools.chain(head, lines), width, encoding)
        first = list(itertools.islice(_rows(path, rest, separator), len(head)))
        split = functools.partial(_split, path, separator=separator)
        body = in_blocks(rest, max(width, 1), separator, True, split)
        return from_rows(str(path), first, body, known_ids)


def _head(lines: Lines) -> list[tuple[int, str]]:
    """The comments at the top, and HEAD_LINES more; fewer if they are long."""
    head, wanted, comments = [], HEAD_LINES, 0
    for number, line in lines:
        head.append((number, line))
        if line.startswith(COMMENTS):
            comments += max(len(line), 100)  # a short line still takes its place in the list
        else:
            wanted -= 1 + len(line) // 50_000
        if wanted <= 0 and len(head) > 3:
            break
        if comments > MAX_COMMENTS and len(head) > HEAD_LINES:
            break
    return head


def _widths(head: list[tuple[int, str]], separator: str) -> list[int]:
    bare = [re.sub(r'"[^"]*"', "x", line) for _, line in head if not line.startswith(COMMENTS)]
    return [count_words(line) if separator == " " else line.count(separator) + 1 for line in bare]


def _agreement(head: list[tuple[int, str]], separator: str) -> int:
    """How many lines have the usual number of cells, if that is more than one."""
    width, lines = usual(_widths(head, separator))
    return lines if width > 1 else 0


def _rows(path: Path, lines: Lines, separator: str) -> Iterator[Row]:
    return ((number, _split(path, number, line, lines, separator)) for number, line in lines)


def _split(path: Path, number: int, line: str, lines: Lines, separator: str) -> list[str]:
    """The cells of a line. One in quotes may run on into further `lines`."""
    line = line.rstrip("\n")
    if '"' not in line or REMARK.match(line):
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
