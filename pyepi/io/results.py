"""Results on disk, whole. docs/results.md describes the format."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pyepi.io.documents import read_document, write_document
from pyepi.io.output import check_writable
from pyepi.result import Columns, Result, Score, Selection, typed

FORMAT, VERSION = "pyepi result", 1
KINDS = {"selection": Selection, "score": Score, "table": Result}
DTYPES: dict[str, Any] = {"float": np.float64, "integer": np.int64, "boolean": np.bool_}


def save(result: Result, path: str | Path) -> None:
    """Write a result as JSON: every table, the summary and the provenance.

    Parameters
    ----------
    result : Result
        Of any method.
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
    array = np.asarray(values, None if len(values) else getattr(values, "dtype", object))
    kind = {"f": "float", "i": "integer", "u": "integer", "b": "boolean"}.get(array.dtype.kind)
    plain = array.tolist()
    if kind == "float":  # JSON has no such numbers
        plain = [value if math.isfinite(value) else str(value) for value in plain]
    return {"type": kind or "text", "values": plain}


def _decode(columns: dict[str, Any]) -> Columns:
    return {name: _decode_column(**column) for name, column in columns.items()}


def _decode_column(type: str, values: list[Any]) -> Any:
    if type == "set":
        return list(map(tuple, values))
    return np.array(values, DTYPES[type]) if type in DTYPES else values
