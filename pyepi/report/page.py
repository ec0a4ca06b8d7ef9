"""The report: one HTML file that needs no other, made from a study's result alone."""

from __future__ import annotations

import base64
import math
import re
from pathlib import Path
from typing import Any

from pyepi.inference.verdict import LEVEL, OTHER_SCALE
from pyepi.io.output import atomic, check_writable
from pyepi.report import effects, figures, phrases, samples, tables, wording
from pyepi.report.tables import Row
from pyepi.result import Result, format_p
from pyepi.runtime.progress import amount

# Every finding has a section. Plots take time and room, so only this many have theirs in the page.
PLOTTED = {"interaction": 30, "association": 20}
IN_NOTEBOOK = 3  # findings


def write_report(study: Result, path: str | Path) -> None:
    """Write a study's report: one HTML file, which needs no other file and no network.

    Parameters
    ----------
    study : Result
        Of `run_study`, fresh or loaded from its study.json.
    path : path
        The file, which is written whole or not at all.
    """
    check_writable(Path(path))
    pictures = {name: _picture(plot) for name, plot in figures.of_study(study).items()}
    found = tables.rows(study.columns)
    plotted = [
        row["finding"]
        for verdict, most in PLOTTED.items()
        for row in [row for row in found if row["evidence"] == verdict][:most]
    ]
    page = _rendered(
        "report.html",
        study=study,
        **study.provenance,
        wording=wording,
        effects=effects,
        phrases=phrases,
        outcome=tables.outcome_of(study),
        exposures=wording.exposures(study),
        adjusted_singles=tables.single_test(study) == tables.ADJUSTED,
        has_trends=tables.drawn_test(study) == tables.TREND,
        other_scale=OTHER_SCALE,
        level=f"{LEVEL:.0%}",
        nouns=wording.NOUNS,
        found=[_section(study, row, row["finding"] in plotted) for row in found],
        placed=tables.is_placed(study),
        has_unplaced=tables.is_placed(study)
        and not tables.has_position(tables.on_genome(study)).all(),
        cohort=samples.cohort_table(study),
        pictures=pictures,
    )
    with atomic(Path(path)) as file:
        file.write(page.lstrip())


def for_notebook(study: Result) -> str:
    """HTML of the first findings, each with its sentences and plots, and of the study's plots."""
    return _rendered(
        "notebook.html",
        wording=wording,
        found=[_section(study, row, True) for row in tables.rows(study.columns)[:IN_NOTEBOOK]],
        pictures={name: _picture(plot) for name, plot in figures.of_study(study).items()},
    )


def _rendered(template: str, **values: Any) -> str:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("pyepi.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"p": _p, "amount": amount, "rows": tables.rows, "pieces": _pieces}
    environment.tests["nan"] = math.isnan
    return environment.get_template(template).render(**values)


def _section(study: Result, finding: Row, is_plotted: bool) -> Row:
    plots = figures.of_finding(study, finding) if is_plotted else {}
    return finding | {
        "paragraphs": wording.explain(study, finding),
        "size": effects.size_of(study, finding),
        "members": tables.rows_of(study, "members", finding),
        "cells": tables.cells_of(study, finding),
        "contrasts": tables.rows_of(study, "contrasts", finding),
        "comparisons": tables.comparisons_of(study, finding),
        "is_plotted": is_plotted,
        "of_interaction": tables.rests_on_interaction(finding),
        "figures": {form: list(map(_picture, own)) for form, own in plots.items()},
    }


def _picture(plot: figures.Plot) -> str:
    """An SVG image as a data URL."""
    content = base64.b64encode(plot.drawn("svg", figures.SCREEN_DPI)).decode()
    return f"data:image/svg+xml;base64,{content}"


def _p(log10_p: float) -> str:
    return "–" if math.isnan(log10_p) else format_p(log10_p)


def _pieces(text: str) -> list[str]:
    """Every second one is a p-value, within which no line should end.

    >>> _pieces("So p = 1.2e-25. Or p = 0.04, or less")
    ['So ', 'p = 1.2e-25', '. Or ', 'p = 0.04', ', or less']
    """
    return re.split(r"\b(p = [0-9.e-]*[0-9])", text)
