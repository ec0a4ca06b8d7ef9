"""Results on disk, whole. docs/results.md describes the format."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pyepi.io.documents import read_document, write_document
from pyepi.io.output import ROWS_AT_ONCE, check_writable
from pyepi.result import Columns, Result, Score, Selection, typed

FORMAT, VERSION = "pyepi result", 1
HEAD_BYTES = 1_000_000  # they hold the summary, which is all that comes before the provenance
KINDS = {"selection": Selection, "score": Score, "table": Result}
DTYPES: dict[str, Any] = {"float": np.float64, "integer": np.int64, "boolean": np.bool_}


def save(result: Result, path: str | Path) -> None:
    """Write a result as JSON: every table, the summary and the provenance.

    Parameters
    ----------
    result : Result
        The result of any method.
    path : path
        The file, which is written whole or not at all.
    """
    check_writable(Path(path))
    content = {
        "kind": next(kind for kind, base in KINDS.items() if isinstance(result, base)),
        "summary": result.summary,
        "provenance": result.provenance,
        "printed": result.printed,
        "table": _encode(result.columns),
        "details": {name: _encode(columns) for name, columns in result.details.items()},
    }
    if isinstance(result, Selection):
        content["selected"] = result.selected
    write_document(Path(path), FORMAT, VERSION, content)


def load(path: str | Path) -> Result:
    """Read a result that `save`, or a command's ``--out NAME.json``, wrote.

    Parameters
    ----------
    path : path
        The file, from this release or an earlier one.
    """
    remedy = "Results are written by pyepi.save, or by --out with a name that ends in .json."
    content = read_document(Path(path), FORMAT, VERSION, remedy).content
    result = KINDS[content["kind"]](
        _decode(content["table"]),
        content["summary"],
        content["provenance"],
        tuple(content["printed"]),
        {name: _decode(columns) for name, columns in content["details"].items()},
    )
    if isinstance(result, Selection):
        result = replace(result, selected=content["selected"])
    return typed(result)


def _encode(columns: Columns) -> dict[str, Any]:
    return {name: _encode_column(values) for name, values in columns.items()}


def _encode_column(values: Any) -> dict[str, Any]:
    if len(values) and isinstance(values[0], tuple):
        return {"type": "set", "values": list(values)}
    is_text = not len(values) and not hasattr(values, "dtype")
    if is_text or (len(values) and isinstance(values[0], str)):
        return {"type": "text", "values": _in_parts(values, str)}
    array = np.asarray(values)
    kind = {"f": "float", "i": "integer", "u": "integer", "b": "boolean"}.get(array.dtype.kind)
    return {"type": kind or "text", "values": _in_parts(array, array.dtype)}


def _in_parts(values: Any, dtype: Any) -> Iterator[list[Any]]:
    for start in range(0, len(values), ROWS_AT_ONCE):
        part = np.asarray(values[start : start + ROWS_AT_ONCE], dtype)
        if part.dtype.kind == "f":  # JSON has no such numbers
            yield [value if math.isfinite(value) else str(value) for value in part.tolist()]
        else:
            yield part.tolist()


def method_of(path: Path) -> str | None:
    """Of the result that is saved there, if it is one. Only the start of the file is read."""
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES).decode(errors="replace")
    found = re.search(r'"provenance":\{"method":"(\w+)"', head)
    return found[1] if found and head.startswith(f'{{"format":"{FORMAT}"') else None


def _decode(columns: dict[str, Any]) -> Columns:
    return {name: _decode_column(**column) for name, column in columns.items()}


def _decode_column(type: str, values: list[Any]) -> Any:
    if type == "set":
        return list(map(tuple, values))
    return np.array(values, DTYPES[type]) if type in DTYPES else values
