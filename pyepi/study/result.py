"""The result of a study, fresh or loaded, which shows its plots in a notebook."""

from __future__ import annotations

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
