"""The result of a study, fresh or loaded, which shows its plots in a notebook."""

from __future__ import annotations

from pathlib import Path

from pyepi.io import results
from pyepi.result import Result, SetResult


class Study(SetResult):
    """What `run_study` returns: a row for each finding, and all that its report is made from."""

    @classmethod
    def of(cls, result: Result) -> Study:
        return cls(
            result.columns, result.summary, result.provenance, result.printed, result.details
        )

    def _repr_html_(self) -> str:
        from pyepi.report.page import for_notebook

        return super()._repr_html_() + for_notebook(self)


def load(path: str | Path) -> Result:
    """Read a result that `save`, `run_study`, or a command's ``--out NAME.json``, wrote.

    Parameters
    ----------
    path : path
        The file, from this release or an earlier one.

    Returns
    -------
    Result
        With every table, the summary and the provenance that were saved.
    """
    result = results.load(path)
    is_study = isinstance(result, SetResult) and result.provenance.get("method") == "study"
    return Study.of(result) if is_study else result
