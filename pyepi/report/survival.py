"""The Kaplan-Meier curves of a finding's cells."""

from __future__ import annotations

import itertools
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from pyepi.errors import InputError
from pyepi.followup.cells import SEPARATOR, levels_in
from pyepi.report import style, tables
from pyepi.report.tables import Row
from pyepi.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_CURVES = 12
FEW_AT_RISK = 10  # with fewer, a curve is drawn pale
DASHES = ("-", "--", ":", "-.")


def plot_survival(result: Result, ax: Axes | None = None, *, finding: int = 1) -> Axes:
    """The Kaplan-Meier risk of the event over time, in each cell of a finding.

    Of more than 12 cells, the largest are drawn. A curve is pale where fewer than 10 are at risk.

    Parameters
    ----------
    result : Result
        Of `run_study` or `follow_up`, with a survival outcome.
    ax : matplotlib axes, optional
        By default those of a new figure.
    finding : int
        Its number, from 1.
    """
    row = tables.numbered(result, finding)
    curves: dict[str, list[Row]] = {}
    for point in tables.rows_of(result, "curves", row):
        curves.setdefault(point["cell"], []).append(point)
    if not curves:
        raise InputError(
            f"Finding {finding} has no survival curves. They need an outcome that was read with "
            "`time`, and a finding that passes."
        )
    largest = sorted(curves, key=lambda cell: -curves[cell][0]["at_risk"])[:MOST_CURVES]
    shown = [cell for cell in curves if cell in largest]

    ax, legend = style.styled(ax), {}
    for cell, (colour, dash) in zip(shown, _looks(shown), strict=True):
        time, risk, at_risk = (
            np.array([point[name] for point in curves[cell]])
            for name in ("time", "risk", "at_risk")
        )
        many = at_risk >= FEW_AT_RISK
        ax.step(time, risk, where="post", color=colour, ls=dash, lw=1, alpha=0.3)
        firm = ax.step(time[many], risk[many], where="post", color=colour, ls=dash, lw=1.5)
        legend[firm[0]] = f"{style.label(cell, 44)} (n = {at_risk[0]:,})"
    time_name = tables.outcome_of(result).get("time", "time")
    ax.set(xlabel=style.label(time_name, 60), ylabel="Risk of the event (Kaplan-Meier)")
    ax.set(xlim=(0, None), ylim=(0, None))
    ax.yaxis.set_major_formatter(lambda risk, _: f"{100 * risk:.3g}%")
    title = textwrap.fill(SEPARATOR.join(map(style.label, row["variables"])), 36)
    if len(shown) < len(curves):
        title += f"\n(the {len(shown)} largest of {len(curves):,} cells)"
    style.legend_beside(ax, legend, title)
    return ax


def _looks(cells: Sequence[str]) -> list[tuple[str, str]]:
    """A colour and a dash for each. Of a pair, the member with fewer levels takes the dashes."""
    members = list(zip(*map(levels_in, cells), strict=True))  # each one's level in every cell
    if len(members) == 2:
        places = ([list(dict.fromkeys(own)).index(level) for level in own] for own in members)
        dashes, colours = sorted(places, key=max)
        if max(dashes) < len(DASHES) and max(colours) < len(style.PALETTE):
            return [(style.PALETTE[c], DASHES[d]) for c, d in zip(colours, dashes, strict=True)]
    looks = [(colour, dash) for dash, colour in itertools.product(DASHES, style.PALETTE)]
    return looks[: len(cells)]
