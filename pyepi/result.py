"""What every method returns, and how it prints."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

import pyepi
from pyepi.data.chosen import ChosenName
from pyepi.data.description import stored

if TYPE_CHECKING:
    import pandas as pd

    from pyepi.data.dataset import Dataset

Columns = dict[str, Sequence[Any] | NDArray[Any]]
Members = tuple[str, ...]  # the names of a set's variables

PRINTED_ROWS = 10


def provenance(method: str, data: Dataset, **options: Any) -> dict[str, Any]:
    """What it takes to repeat a run, as plain JSON values. Pass the seed among the options."""
    record = {
        "method": method,
        "version": pyepi.__version__,
        "options": {"seed": None} | json.loads(json.dumps(options, default=_option)),
        "checksum": data.checksum,
        "n_samples": data.n_samples,
        "n_variables": data.n_variables,
        **({"selected_from": data.among} if data.among else {}),
    }
    if data.annotations.descriptions:
        record["columns"] = stored(data.annotations.descriptions)
    return record


def checksum_without_covariates(data: Dataset) -> str:
    """The checksum that release 0.1.0 wrote, in checkpoints and shards that must still serve."""
    return data.annotated(covariates=None).checksum


def _option(value: Any) -> Any:
    """An option that JSON does not know: a NumPy value, a collection, a path."""
    if hasattr(value, "tolist"):
        return value.tolist()
    return list(value) if isinstance(value, Iterable) else str(value)


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


def p_columns(**log_p: NDArray[np.float64]) -> Columns:
    """Columns of p-values, and then of their log10, from natural logarithms.

    A float ends near 1e-308. Smaller p-values stop there, and print in full from their log10.
    """
    floor = math.log(np.finfo(float).tiny)
    values: Columns = {name: np.exp(np.maximum(logs, floor)) for name, logs in log_p.items()}
    return values | {f"log10_{name}": logs / math.log(10) for name, logs in log_p.items()}


def format_p(log10_p: float, digits: int = 2) -> str:
    """A p-value of any size.

    >>> format_p(-1.5), format_p(-512.5)
    ('0.032', '3.2e-513')
    """
    if math.isnan(log10_p):
        return "NA"
    if not -math.inf < log10_p < -300:
        return f"{10**log10_p:.{digits}g}"
    shift = math.floor(log10_p)
    mantissa, exponent = f"{10 ** (log10_p - shift):.{digits - 1}e}".split("e")
    return f"{mantissa}e{shift + int(exponent)}"


def _format(value: Any, digits: int) -> str:
    if isinstance(value, tuple):
        return ",".join(value)
    if isinstance(value, float):
        return "NA" if math.isnan(value) else f"{value:.{digits}g}"
    return str(value)


@dataclass(repr=False, eq=False)
class Result:
    """A table with the best row first, what it means, and where it came from.

    Attributes
    ----------
    table : DataFrame
        The rows. Any further table, such as a `trace`, is an attribute too.
    summary : str
        The conclusion, in a few plain sentences.
    provenance : dict
        The method, the version, the options and a checksum of the data.
    details : dict
        The columns of each further table, by its name.
    """

    columns: Columns
    summary: str  # the conclusion, in a few plain sentences
    provenance: dict[str, Any]
    printed: tuple[str, ...] = ()  # the columns that fit a terminal; all of them if empty
    details: dict[str, Columns] = field(default_factory=dict)  # more tables, such as a trace

    @cached_property
    def table(self) -> pd.DataFrame:
        return _frame(self.columns)

    def __getattr__(self, name: str) -> Any:
        """Each table in `details` is an attribute, as a DataFrame."""
        details = vars(self).get("details", {})
        if name not in details:
            raise AttributeError(f"This result has no {name!r}. Its tables: {['table', *details]}.")
        return _frame(details[name])

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def __repr__(self) -> str:
        cells = [[name, *values] for name, values in self._preview().items()]
        widths = [max(map(len, column)) for column in cells]
        lines = [
            "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])])
            for row in zip(*cells, strict=True)
        ]
        return "\n".join([self.summary, "", *lines, *self._rest()]) if len(self) else self.summary

    def _repr_html_(self) -> str:
        import html

        table = _frame(dict(self._preview())).to_html(index=False, border=0) if len(self) else ""
        lines = "".join(f"<p>{html.escape(line)}</p>" for line in self.summary.splitlines())
        return lines + table + "".join(f"<p>{line}</p>" for line in self._rest())

    def _preview(self) -> dict[str, list[str]]:
        text = as_text(self.columns, digits=4, rows=slice(PRINTED_ROWS))
        return {name: text[name] for name in self.printed or text}

    def _rest(self) -> list[str]:
        more = len(self) - PRINTED_ROWS
        return [f"... and {more:,} more row{'s' * (more > 1)}"] if more > 0 else []


@dataclass(repr=False, eq=False)
class Selection(Result):
    """The result of a ranker or a selector: columns `variable` and `score`."""

    selected: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        """A search of the selected names allows for all that they were selected from."""
        among = self.provenance.get("selected_from", self.provenance.get("n_variables", 0))
        self.selected = [ChosenName.of(name, among) for name in self.selected]


class SetResult(Result):
    """A result whose rows are sets, each with a verdict: columns `variables` and `evidence`."""


class SetSelection(SetResult, Selection):
    """A search for sets that also chooses one, whose members are `selected`."""


class Score(Result):
    """A result of one row, whose columns are also attributes."""

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("columns", ()):
            raise AttributeError(name)
        return _plain(self.columns[name][0])

    def __repr__(self) -> str:
        rows = [f"{name:<18} {value}" for name, [value] in self._preview().items()]
        return "\n".join([self.summary, "", *rows])


def typed(result: Result) -> Result:
    """A result from a file or from a user's code, as a `SetResult` if it has the columns of one.

    Methods return their own types, so nothing else needs to look at columns to tell them apart.
    """
    if isinstance(result, SetResult) or not {"variables", "evidence"} <= result.columns.keys():
        return result
    parts = result.columns, result.summary, result.provenance, result.printed, result.details
    if isinstance(result, Selection):
        return SetSelection(*parts, result.selected)
    return SetResult(*parts)


def selects_variables(result: object) -> TypeGuard[Selection]:
    """Is it the result of a ranker or a selector, whose rows are single variables?"""
    return isinstance(result, Selection) and not isinstance(result, SetResult)


def take_rows(columns: Columns, rows: Sequence[int] | NDArray[np.intp]) -> Columns:
    index = np.asarray(rows, np.intp)
    listed = index.tolist()
    return {
        name: values[index] if isinstance(values, np.ndarray) else [values[i] for i in listed]
        for name, values in columns.items()
    }


def joined_rows(tables: Sequence[Columns]) -> Columns:
    """The rows of each table in turn. Those that have any rows have the same columns."""
    filled = [table for table in tables if len(next(iter(table.values())))] or tables
    return {
        name: np.concatenate([table[name] for table in filled])
        if isinstance(values, np.ndarray)
        else [value for table in filled for value in table[name]]
        for name, values in filled[0].items()
    }


def as_text(columns: Columns, digits: int, rows: slice = slice(None)) -> dict[str, list[str]]:
    """The columns as text, with each p-value written from its log10."""
    return {
        name: [format_p(log, digits - 2) for log in _plain(columns[f"log10_{name}"][rows])]
        if f"log10_{name}" in columns
        else _texts(values[rows], digits)
        for name, values in columns.items()
    }


def _texts(values: Any, digits: int) -> list[str]:
    if isinstance(values, np.ndarray) and values.dtype.kind in "iuf":  # the same, but faster
        style = f"%.{digits}g" if values.dtype.kind == "f" else "%d"
        return ["NA" if value != value else style % value for value in values.tolist()]
    return [_format(value, digits) for value in _plain(values)]


def _frame(columns: Columns) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame(columns)
