"""The report: one HTML file that needs no other, made from a study's result alone."""

from __future__ import annotations

import base64
import io
import math
import threading
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pyepi.inference.verdict import LEVEL, OTHER_SCALE
from pyepi.io.output import atomic, check_writable
from pyepi.report import (
    effects,
    findings,
    forest,
    network,
    phrases,
    scans,
    survival,
    tables,
    wording,
)
from pyepi.report.tables import Row
from pyepi.result import Result, format_p
from pyepi.runtime.progress import amount

if TYPE_CHECKING:
    from matplotlib.axes import Axes

DESCRIBED = {"interaction": 20, "association": 6}  # findings of each kind that get a section
OUTCOMES = 4  # classes that get a cell plot
WIDE, HALF, TALL = 8.6, 4.3, 12  # inches


def write_report(study: Result, path: str | Path) -> None:
    """Write the report of a result of `run_study`, fresh or loaded from its study.json."""
    import jinja2

    check_writable(Path(path))
    placed = scans.is_placed(study)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("pyepi.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"p": _p, "amount": amount, "rows": wording.rows}
    found = wording.rows(study.columns)
    described = [
        _section(study, row)
        for verdict, most in DESCRIBED.items()
        for row in [row for row in found if row["evidence"] == verdict][:most]
    ]
    page = environment.get_template("report.html").render(
        study=study,
        **study.provenance,
        wording=wording,
        effects=effects,
        phrases=phrases,
        outcome=tables.outcome_of(study),
        exposures=wording.exposures(study),
        adjusted_singles=tables.single_test(study) == tables.ADJUSTED,
        pattern_threshold=_pattern_threshold(study),
        other_scale=OTHER_SCALE,
        level=f"{LEVEL:.0%}",
        nouns=wording.NOUNS,
        found=found,
        described=described,
        placed=placed,
        pictures=_pictures(study),
    )
    with atomic(Path(path)) as file:
        file.write(page.lstrip())


def _pictures(study: Result) -> dict[str, str]:
    height = 3 if scans.is_placed(study) else 1 + 0.17 * len(scans.named_rows(study))
    plots: dict[str, Any] = {
        "manhattan": (scans.plot_manhattan, WIDE, height),
        "qq": (scans.plot_qq, HALF, 3.2),
    }
    if "cooling" in study.details:
        plots["cooling"] = (scans.plot_cooling, HALF, 3.2)
    if nodes := {name for members in study.columns["variables"] if members[1:] for name in members}:
        plots["network"] = (network.plot_network, WIDE, min(1.4 + 0.3 * len(nodes), 5))
    return {name: _picture(partial(plot, study), *size) for name, (plot, *size) in plots.items()}


def _section(study: Result, finding: Row) -> dict[str, Any]:
    return finding | {
        "sentences": wording.explain(study, finding),
        "has_product": bool(effects.product_term(study, finding)),
        "cells": tables.cells_of(study, finding),
        "comparisons": tables.comparisons_of(study, finding),
        "figures": _figures(study, finding),
    }


def _figures(study: Result, finding: Row) -> dict[str, list[str]]:
    """A finding's pictures, by their form."""
    number, figures = int(finding["finding"]), {}
    if comparisons := tables.comparisons_of(study, finding):
        lines = sum(len(subgroups) + 1 for subgroups in comparisons)
        draw = partial(forest.plot_subgroups, study, finding=number)
        figures["subgroups"] = [_picture(draw, WIDE - 1, 0.8 + 0.28 * lines)]
    if tables.rows_of(study, "curves", finding):
        draw = partial(survival.plot_survival, study, finding=number)
        figures["curves"] = [_picture(draw, WIDE - 1, 3.4)]
    if tables.cells_of(study, finding):
        form = findings.form_of(study, finding)
        down, across = (math.prod(map(len, s.values())) for s in findings.sides(study, finding))
        width, height = {
            "intervals": (HALF + 0.8, min(0.8 + 0.26 * down, TALL)),
            "lines": (min(3.4 + 0.2 * down * across + 0.6 * max(down, across), WIDE), 3.2),
            "grid": (min(2.4 + 0.95 * across, WIDE), min(1.3 + 0.55 * down, TALL)),
        }[form]
        draw = partial(findings.plot_cells, study, finding=number)
        outcomes = study.provenance["analysed"]["classes"][1:][:OUTCOMES] or [None]
        figures[form] = [_picture(partial(draw, outcome=own), width, height) for own in outcomes]
    return figures


def _pattern_threshold(study: Result) -> float | None:
    """log10 of the p that an exposure's genotypic test had to reach, if one was refitted."""
    for hit in tables.rows(study.details["hits"]):
        if hit.get("test") == "genotypic" and len(hit["variables"]) == 2:
            return math.log10(LEVEL) - float(hit["log10_tests"])
    return None


# matplotlib's settings belong to the whole process. Two threads that each put back what they found
# could leave ours in place.
_drawing = threading.Lock()


def _picture(draw: Callable[[Axes], object], width: float, height: float) -> str:
    """An SVG image as a data URL. The browser sets its text, so names in any script show."""
    import matplotlib.style
    from matplotlib.figure import Figure

    buffer = io.BytesIO()
    settings = {"svg.fonttype": "none", "svg.hashsalt": "pyepi"}
    with _drawing, matplotlib.style.context(["default", settings]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(figsize=(width, height), layout="constrained")
        draw(figure.add_subplot())
        figure.savefig(buffer, format="svg", dpi=170, metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def _p(log10_p: float) -> str:
    return "–" if math.isnan(log10_p) else format_p(log10_p)
