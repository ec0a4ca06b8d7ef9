"""`pyepi.describe`: how each column is understood."""

from __future__ import annotations

import html
import inspect
from collections import Counter
from collections.abc import Iterator
from typing import Any

import pyepi
from pyepi.data.dataset import Dataset
from pyepi.data.description import MAX_DESCRIBED, ColumnDescription
from pyepi.errors import InputError
from pyepi.io.reading import Reading, read, read_all
from pyepi.io.request import Request
from pyepi.io.sheets.columns import is_named_id
from pyepi.io.sheets.remarks import described, described_as_written, described_codes
from pyepi.io.sheets.sheet import Sheet
from pyepi.result import Columns, Result, as_text, provenance

PRINTED = ("column", "role", "type", "values", "missing", "missing_codes", "bins")
WIDEST = 36  # characters of a printed cell


class Description(Result):
    """It prints as many rows as a table that people type has columns."""

    def __repr__(self) -> str:
        shown = as_text({name: self.columns[name] for name in PRINTED}, 3, slice(MAX_DESCRIBED))
        shown["missing"] = [f"{share:.1%}" for share in self.columns["missing"][:MAX_DESCRIBED]]
        cells = [[name, *map(_shortened, values)] for name, values in shown.items()]
        widths = [max(map(len, column)) for column in cells]
        rows = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in zip(*cells, strict=True))
        lines = [self.summary, "", *rows]
        if len(self) > MAX_DESCRIBED:
            lines.append(f"... and {len(self) - MAX_DESCRIBED:,} more columns")
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"


def _shortened(text: str) -> str:
    return text if len(text) <= WIDEST else f"{text[: WIDEST - 3]}..."


def describe(data: Any, **options: Any) -> Result:
    """Show how each column is understood: its role, type, range, missing values and bins.

    It needs no target, and a column that `read` would ask about gets the role "unclear".

    Parameters
    ----------
    data : path, DataFrame or Dataset
        Whatever `read` takes, or what it returned. Of genotype files, only the columns that
        describe the samples are listed.
    **options
        Any of the options of `read`.

    Returns
    -------
    Result
        A row for each column. `missing` is a share of the rows, and `bins` gives the edges.

    Examples
    --------
    >>> import pandas as pd
    >>> table = describe(pd.DataFrame({"age": [*range(40, 80), 999, 999], "arm": ["a", "b"] * 21}))
    >>> table.table.loc[0, ["role", "values", "missing_codes", "bins"]].tolist()
    ['searched', 'from 40 to 79', '999', '52, 65']
    """
    if isinstance(data, Dataset):
        if options:
            raise InputError("A Dataset has been read already, so it takes no options.")
        sheets = [sheet for sheet in data.sheets if isinstance(sheet, Sheet)]
        reading = Reading(data, data.annotations.descriptions, data.notes, sheets)
    else:
        given = inspect.signature(read).bind(data, **{"require_outcome": False} | options)
        given.apply_defaults()
        reading = read_all(Request.of(given.arguments))
    rows = list(_every_column(reading))
    columns: Columns = {"column": [row.name for row in rows]}
    for field in ColumnDescription._fields[1:]:
        columns[field] = [getattr(row, field) for row in rows]
    roles = ", ".join(f"{n:,} {role}" for role, n in Counter(row.role for row in rows).items())
    lines = [repr(reading.data)] if reading.data else list(reading.notes)
    lines += [f"Columns: {roles}.", *(row.remarks for row in rows if row.role == "unclear")]
    record = {"method": "describe", "version": pyepi.__version__, "options": {}}
    if reading.data is not None:
        record = provenance("describe", reading.data)
    return Description(columns, "\n".join(lines), record, PRINTED)


def _every_column(reading: Reading) -> Iterator[ColumnDescription]:
    """In the order of the files. A name that two of them have is listed once."""
    known = {each.name: each for each in reading.descriptions}
    data, listed = reading.data, set()
    places = data.variables.places if data and data.variants is None else {}
    holders = {name: (s, i) for s in reversed(reading.sheets) for i, name in enumerate(s.names)}
    for name in [*holders, *known, *places]:
        if name in listed:
            continue
        listed.add(name)
        if name in known:
            yield known[name]
        elif data is not None and name in places:
            share = data.n_missing[places[name]] / data.n_samples
            yield described_codes(name, data.labels[places[name]], share)
        else:
            yield _unused(*holders[name])


def _unused(sheet: Sheet, column: int) -> ColumnDescription:
    if is_named_id(sheet, column):
        return described_as_written(sheet, column, "ID")
    try:
        return described(sheet.names[column], "not used", sheet.meaning(column))
    except InputError as question:
        return described_as_written(sheet, column, "not used")._replace(remarks=str(question))
