"""Which reader a table needs; and those for workbooks and ARFF."""

from __future__ import annotations

import itertools
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from pyepi.errors import InputError, import_extra, suggestion
from pyepi.io.sheets import limits, typed
from pyepi.io.sheets.delimited import read_delimited
from pyepi.io.sheets.header import HEAD_LINES, from_rows
from pyepi.io.sheets.sheet import Sheet
from pyepi.io.sheets.typed import from_frame as from_frame
from pyepi.io.text import Row, kind_of, lines_of, ragged

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_ARFF_VALUE = re.compile(rf"{_QUOTED}|[^,\s]+|(?<=,)(?=\s*,)")
_ARFF_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.IGNORECASE)


def read_table(
    path: Path, worksheet: str | None, known_ids: Collection[str] = (), encoding: str | None = None
) -> Sheet:
    """The suffix names the format. Any unknown one is delimited text."""
    kind = kind_of(path)
    if kind in (*WORKBOOKS, *typed.SUFFIXES) and kind != path.suffix.lower():
        raise InputError(f"{path} is compressed, and a {kind} file must not be. Unpack it.")
    if kind in WORKBOOKS:
        return read_workbook(path, worksheet, known_ids)
    if kind in typed.SUFFIXES:
        return typed.read_typed(path, encoding)
    if kind == ".arff":
        return read_arff(path, encoding)
    return read_delimited(path, known_ids, encoding)


def read_workbook(path: Path, worksheet: str | None, known_ids: Collection[str] = ()) -> Sheet:
    calamine = import_extra("python_calamine", "excel", f"Reading {path}")
    try:
        with calamine.CalamineWorkbook.from_path(path) as book:
            names = book.sheet_names
            if worksheet is not None and len(names) > 1:
                if worksheet not in names:
                    advice = suggestion(worksheet, names)
                    raise InputError(f"{path} has no worksheet {worksheet!r}. {advice}")
                names = [worksheet]
            opened = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
            for page in opened.values():
                limits.check_size(path, page.total_height, page.total_width, limits.MAX_PAGE_CELLS)
            pages = {name: page.to_python(skip_empty_area=False) for name, page in opened.items()}
    except calamine.CalamineError as error:
        raise InputError(f"{path} is not a workbook that can be read: {error}") from error
    pages = {name: page for name, page in pages.items() if page}
    wide = {name: page for name, page in pages.items() if len(page) > 2 and len(page[0]) > 1}
    pages = wide or pages  # a sheet of remarks is no rival to a table
    if len(pages) > 1:
        raise InputError(f"Choose a sheet of {path} with --worksheet: {', '.join(pages)}.")
    table: list[Any] = next(iter(pages.values()), [])
    used = [i for i, column in enumerate(zip(*table, strict=True)) if any(c != "" for c in column)]
    rows = ((n, [typed.cell_text(row[i]) for i in used]) for n, row in enumerate(table, 1))
    sheet = from_rows(str(path), list(itertools.islice(rows, HEAD_LINES)), rows, known_ids)
    chosen = [f"Read the worksheet {name!r} of {path}." for name in pages if len(names) > 1]
    return replace(sheet, notes=(*chosen, *sheet.notes))


def read_arff(path: Path, encoding: str | None = None) -> Sheet:
    """Weka's format. The last attribute is the outcome unless another is named."""
    every = limits.within(path, lines_of(path, encoding), 1, encoding)
    lines = ((n, line.strip()) for n, line in every if not line.lstrip().startswith("%"))
    names, nominal = [], set()
    for _, line in itertools.takewhile(lambda row: row[1][:5].lower() != "@data", lines):
        if attribute := _ARFF_ATTRIBUTE.match(line):
            names.append(" ".join(_unquote(attribute[1]).split()))
            if attribute[2].startswith("{"):
                nominal.add(names[-1])
    if not names:
        raise InputError(f"{path} has no @attribute lines: it is empty, or not an ARFF file.")

    def rows() -> Iterator[Row]:
        for number, line in limits.within(path, lines, len(names), encoding):
            if line.startswith("{"):
                raise InputError(f"{path}, line {number}: sparse ARFF is not read. Save it dense.")
            values = itertools.takewhile(lambda v: v[:1] != "%", _ARFF_VALUE.findall(line))
            if len(cells := list(map(_unquote, values))) != len(names):
                raise ragged(path, number, len(cells), len(names))
            yield number, cells

    return Sheet.build(str(path), names, rows(), categorical=frozenset(nominal), target=names[-1])


def _unquote(value: str) -> str:
    return re.sub(r"\\(.)", r"\1", value[1:-1]) if value[:1] in ("'", '"') else value
