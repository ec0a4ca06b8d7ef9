"""The Kaplan-Meier curves of a finding's cells."""

from __future__ import annotations

import itertools
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pyepi.errors import InputError
from pyepi.followup.cells import SEPARATOR, STEPS_PER_TICK, levels_in
from pyepi.report import style, tables
from pyepi.report.tables import Row
from pyepi.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_CURVES = 12
FEW_AT_RISK = 10  # with fewer, a curve is drawn pale
LINE_POINTS, BELOW_AXIS = 11, 40  # of the numbers at risk: a line's height, and where they start
DASHES = ("-", "--", ":", "-.")


def curves_of(result: Result, finding: Row) -> dict[str, list[Row]]:
    """The points of each cell."""
    curves: dict[str, list[Row]] = {}
    for point in tables.rows_of(result, "curves", finding):
        curves.setdefault(point["cell"], []).append(point)
    return curves


def size_for(curves: int) -> tuple[float, float]:
    """In inches, with the numbers at risk."""
    return 8.6, 3.5 + LINE_POINTS / 72 * min(curves, MOST_CURVES)


def plot_survival(result: Result, ax: Axes | None = None, *, finding: int = 1) -> Axes:
    """The Kaplan-Meier risk of the event over time, in each cell of a finding.

    Of more than 12 cells, the largest are drawn. A curve is pale where fewer than 10 are at risk.
    The numbers at risk stand below the axis.

    Parameters
    ----------
    result : Result
        Of `run_study` or `follow_up`, with a survival outcome.
    ax
        {shared}
    finding : int
        Its number, from 1.

    Returns
    -------
    matplotlib axes
    """
    row = tables.numbered(result, finding)
    curves = curves_of(result, row)
    if not curves:
        raise InputError(
            f"Finding {finding} has no survival curves. They need an outcome that was read with "
            "`time`, and a finding that passes."
        )
    largest = sorted(curves, key=lambda cell: -curves[cell][0]["at_risk"])[:MOST_CURVES]
    shown = [cell for cell in curves if cell in largest]

    ax, legend, looks = style.styled(ax, size_for(len(curves))), {}, _looks(shown)
    for cell, (colour, dash) in zip(shown, looks, strict=True):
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
    _numbers_at_risk([curves[cell] for cell in shown], [colour for colour, _ in looks], ax)
    return ax


def _numbers_at_risk(curves: list[list[Row]], colours: list[str], ax: Axes) -> None:
    ticks = [point["time"] for point in max(curves, key=len)[::STEPS_PER_TICK]]
    ax.set_xticks(ticks)

    def write(text: str, time: float, line: int, shift: float = 0, **look: Any) -> None:
        offset = shift, -BELOW_AXIS - LINE_POINTS * line
        place: dict[str, Any] = {"xycoords": ("data", "axes fraction"), "annotation_clip": False}
        ax.annotate(text, (time, 0), offset, textcoords="offset points", **place, size=8, **look)

    write("Number at risk", 0, 0, -18, ha="right", weight="bold")
    for line, (curve, colour) in enumerate(zip(curves, colours, strict=True), 1):
        write(style.label(curve[0]["cell"], 26), 0, line, -18, ha="right", color=colour)
        at_risk = {point["time"]: point["at_risk"] for point in curve}
        for time in ticks:
            write(f"{at_risk.get(time, 0):,}", time, line, ha="center")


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
