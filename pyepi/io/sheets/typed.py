"""Tables whose columns have types: DataFrames, Parquet, and the files of SPSS, Stata and SAS."""

from __future__ import annotations

import datetime
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pyepi.data import encode, labelling
from pyepi.data.frames import as_pandas
from pyepi.errors import InputError, import_extra
from pyepi.io.isolation import in_child
from pyepi.io.sheets import limits, spelling
from pyepi.io.sheets.blocks import Vocabulary
from pyepi.io.sheets.meaning import Declared
from pyepi.io.sheets.sheet import Sheet, headings

if TYPE_CHECKING:
    import pandas as pd

PARQUET = (".parquet", ".pq")
READSTAT = {".sav": "read_sav", ".zsav": "read_sav", ".por": "read_por", ".dta": "read_dta"}
READSTAT |= {".sas7bdat": "read_sas7bdat", ".xpt": "read_xport"}
SUFFIXES = (*PARQUET, *READSTAT)


def from_frame(table: Any, source: str = "the DataFrame") -> Sheet:
    """From pandas, polars or Arrow. An index with a name, or of text, counts as a column."""
    frame = as_pandas(table)
    if not hasattr(frame, "iloc"):
        raise InputError(f"Give a path or a DataFrame, not {type(table).__name__}.")
    if 0 in frame.shape:
        raise InputError(f"There are no rows of data in {source}: it is empty.")
    columns = [(str(name), column) for name, column in frame.items()]
    index = frame.index
    if any(index.names) or (index.nlevels == 1 and isinstance(index[0], str)):
        named = [(str(n or ""), index.get_level_values(i)) for i, n in enumerate(index.names)]
        columns[:0] = [(n, values.to_series()) for n, values in named if n not in frame.columns]
    names = headings(source, [name for name, _ in columns])
    vocabulary, cells, categorical, declared = Vocabulary(), [], set(), {}
    for name, (_, column) in zip(names, columns, strict=True):
        places, texts = _texts(column)
        cells.append(vocabulary.row([*texts, ""])[places])
        if column.dtype == "category":
            categorical.add(name)
            if column.dtype.ordered:
                declared[name] = Declared(order=tuple(map(spelling.tidy, texts)))
    texts, lines = vocabulary.tidied(), np.arange(len(frame)) + 1
    sheet = Sheet(source, names, np.stack(cells).T, texts, lines, frozenset(categorical))
    return replace(sheet, declared=declared)


def _texts(column: pd.Series) -> encode.Levels:
    """The different values as text, and each row's place among them."""
    if column.dtype == object:
        import pandas as pd

        try:
            places, found = pd.factorize(column)
        except TypeError:  # lists and the like, which are only text here
            places, found = pd.factorize(column.map(str, na_action="ignore"))
        return places, [cell_text(value) for value in found]
    places, values = encode.factorize(column)
    return places, [cell_text(value) for value in values]


def cell_text(value: object) -> str:
    if isinstance(value, datetime.timedelta):
        return f"{labelling.label(value / datetime.timedelta(days=1))} days"
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return labelling.label(value)


def read_typed(path: Path, encoding: str | None) -> Sheet:
    if path.suffix.lower() in PARQUET:
        return _read_parquet(path)
    crashed = f"{path} is damaged, or too large for the memory: reading it crashed ReadStat."
    return in_child(_read_labelled, path, encoding, crashed=crashed)


def _read_parquet(path: Path) -> Sheet:
    arrow = import_extra("pyarrow", "parquet", f"Reading {path}")
    parquet = import_extra("pyarrow.parquet", "parquet", f"Reading {path}")
    try:
        with parquet.ParquetFile(path) as file:
            limits.check_size(path, file.metadata.num_rows, file.metadata.num_columns)
            table = file.read()
        table.validate(full=True)
        frame = as_pandas(table)
    except InputError:
        raise
    except (arrow.ArrowException, OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"{path} is not a Parquet file that can be read: {error}") from error
    return from_frame(frame, str(path))


def _read_labelled(path: Path, encoding: str | None) -> Sheet:
    """ReadStat makes each value that the file declares as missing a NaN."""
    readstat = import_extra("pyreadstat", "labelled", f"Reading {path}")
    read = getattr(readstat, READSTAT[path.suffix.lower()])
    options: dict[str, Any] = (
        {"encoding": encoding} if encoding and read != readstat.read_por else {}
    )
    catalogue = _catalogue(path)
    try:
        _, meta = read(str(path), metadataonly=True, **options)
        limits.check_size(path, meta.number_rows or 0, meta.number_columns or 0)
        frame, meta = read(str(path), **options)
        labels = meta.variable_value_labels
        if catalogue is not None:
            formats = readstat.read_sas7bcat(str(catalogue), **options)[1].value_labels
            labels = {name: formats.get(used, {}) for name, used in meta.variable_to_label.items()}
    except InputError:
        raise
    except Exception as error:  # besides its own errors, it lets through whatever it ran into
        raise InputError(f"{path} is not a {path.suffix} file that can be read: {error}") from error
    sheet = from_frame(frame, str(path))
    names = dict(zip(frame.columns, sheet.names, strict=True))
    declared = {
        names[name]: _labelled(own) for name, own in labels.items() if own and name in names
    }
    notes = (f"Took the labels of values from {catalogue}.",) if catalogue else ()
    return replace(sheet, declared=declared, notes=notes)


def _catalogue(path: Path) -> Path | None:
    """SAS keeps the labels of values in a file of their own, by default formats.sas7bcat."""
    if path.suffix.lower() != ".sas7bdat":
        return None
    beside = (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat"))
    return next((file for file in beside if file.is_file()), None)


def _labelled(labels: Mapping[Any, str]) -> Declared:
    tidy = {spelling.tidy(labelling.label(code)): text for code, text in labels.items()}
    return Declared(labels={code: spelling.tidy(text) for code, text in tidy.items() if text})
