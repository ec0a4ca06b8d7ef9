"""Forest plots: estimates with their intervals, one to a line."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from pyepi.errors import InputError
from pyepi.report import effects, style, tables
from pyepi.report.phrases import has_level
from pyepi.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Line = tuple[str, float, float, float]  # a label, an estimate, and the ends of its interval

WIDEST = 1000  # ratio at which an interval is cut off
NARROWEST = 0.6, 1.6  # ratios that the axis always takes in
ROUND_RATIOS = (0.1, 0.2, 0.3, 0.5, 0.7, 1, 1.5, 2, 3, 5, 10)  # ticks, if the axis is that short


def plot_subgroups(result: Result, ax: Axes | None = None, *, finding: int = 1) -> Axes:
    """A forest plot of an exposure's effect in each subgroup of the variable that modifies it.

    Parameters
    ----------
    result : Result
        Of `run_study` or `follow_up`, with exposures.
    ax
        {shared}
    finding : int
        Its number, from 1. It must be a pair with an exposure.

    Returns
    -------
    matplotlib axes
    """
    comparisons = tables.comparisons_of(result, tables.numbered(result, finding))
    if not comparisons:
        raise InputError(
            f"Finding {finding} has no subgroups. Only a pair with one of the `exposures` has them."
        )
    has_classes = len({subgroups[0]["outcome"] for subgroups in comparisons}) > 1
    lines: list[Line] = []
    numbers = []  # beside each line; a heading has none
    for subgroups in comparisons:
        heading = effects.contrast_of(subgroups[0])
        if has_classes:
            heading += f", for “{subgroups[0]['outcome']}”"
        lines.append((style.label(heading, 52), math.nan, math.nan, math.nan))
        for row in subgroups:
            name = has_level(style.label(row["modifier"], 30), style.label(row["subgroup"], 24))
            lines.append((f"{name} (n = {row['n']:,})", row["effect"], row["low"], row["high"]))
        numbers += ["", *effects.subgroup_estimates(subgroups)]

    first, ax = comparisons[0][0], style.styled(ax, size_for(len(lines)))
    draw(lines, first["measure"], first["outcome"], ax)
    ax.tick_params(axis="y", length=0)
    for place, (tick, text) in enumerate(zip(ax.get_yticklabels(), numbers, strict=True)):
        if text:
            beside = ax.get_yaxis_transform()
            ax.text(1.03, place, text, transform=beside, va="center", fontsize="small")
        else:
            tick.set_fontweight("bold")
    return ax


def size_for(lines: int) -> tuple[float, float]:
    """In inches."""
    return style.SIZE[0], 0.9 + 0.28 * lines


def draw(lines: Sequence[Line], measure: str, outcome: str, ax: Axes) -> None:
    """A `measure` is "difference", in the units of the `outcome`, or else a kind of ratio."""
    values, low, high = np.transpose([line[1:] for line in lines])
    if measure == "difference":
        ax.axvline(0, color=style.MUTED, linewidth=1)
        ax.locator_params(axis="x", nbins=5)
        measure += f" in {style.label(outcome, 24)}"
    else:
        low, high = low.clip(1 / WIDEST, None), high.clip(None, WIDEST)
        _ratio_axis(np.fmin.reduce([NARROWEST[0], *low]), np.fmax.reduce([NARROWEST[1], *high]), ax)
    places = np.arange(len(lines))
    ax.hlines(places, low, high, color=style.BLUE)
    ax.plot(values, places, "o", color=style.BLUE)
    ax.set_yticks(places, [line[0] for line in lines], fontsize="small")
    ax.set_xlabel(textwrap.fill(f"{measure[0].upper()}{measure[1:]}, with 95% interval", 34))
    ax.set_ylim(len(lines) - 0.5, -0.5)
    ax.grid(False)


def _ratio_axis(least: float, greatest: float, ax: Axes) -> None:
    ax.axvline(1, color=style.MUTED, linewidth=1)
    ax.set_xscale("log", base=2)
    if ROUND_RATIOS[0] <= least and greatest <= ROUND_RATIOS[-1]:
        ax.set_xticks(ROUND_RATIOS)
    ax.xaxis.set_major_formatter("{x:.3g}")
    ax.set_xlim(least / 1.1, greatest * 1.1)
