"""The samples: a table of their characteristics, and plots of their ancestry and relatedness."""

from __future__ import annotations

import itertools
import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pyepi.genetics.kinship import DEGREES
from pyepi.report import phrases, style, tables
from pyepi.report.tables import Row
from pyepi.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_LEVELS = 12  # of one characteristic. Of more, the commonest are shown
BINS = 40


class Line(NamedTuple):
    """Of the table of the cohort."""

    label: str
    texts: list[str]  # for each group
    missing: int | None = None  # None for a level, which is set in under its characteristic


def cohort_table(study: Result) -> tuple[list[Row], list[Line]]:
    """Its groups, each with a name and a size, and its lines."""
    rows = tables.rows(study.details.get("cohort", {}))
    if not rows:
        return [], []
    groups, *others = ([*own] for _, own in itertools.groupby(rows, lambda row: row["variable"]))
    lines = []
    for own in others:
        missing = int(groups[0]["n"] - own[0]["n"])
        if own[0]["level"]:
            lines += [Line(own[0]["variable"], [""] * len(groups), missing), *_of_levels(own)]
        else:
            spread = own[0]["q3"] - own[0]["q1"] or own[0]["sd"]
            lines.append(Line(own[0]["variable"], [_middle(row, spread) for row in own], missing))
    return groups, lines


def _middle(row: Row, spread: float) -> str:
    if math.isnan(row["median"]):
        return "–"
    values = [row[name] for name in ("median", "q1", "q3")]
    if all(float(value).is_integer() for value in values):
        spread = max(spread, 100)  # which leaves no decimals
    median, low, high = (phrases.number(value, spread) for value in values)
    return f"{median} ({low} to {high})"


def _of_levels(rows: list[Row]) -> list[Line]:
    by_level: dict[str, list[Row]] = {}
    for row in rows:
        by_level.setdefault(row["level"], []).append(row)
    occur = [level for level, own in by_level.items() if own[0]["count"]]
    commonest = sorted(occur, key=lambda level: -by_level[level][0]["count"])[:MOST_LEVELS]
    lines = [
        Line(level, [f"{r['count']:,.0f} ({r['count'] / max(r['n'], 1):.0%})" for r in own])
        for level, own in by_level.items()
        if level in commonest
    ]
    if rarer := len(occur) - len(commonest):
        lines.append(
            Line(f"and {phrases.counted(rarer, 'rarer level')}", [""] * len(lines[0].texts))
        )
    return lines


def plot_ancestry(study: Result, ax: Axes | None = None) -> Axes:
    """The samples along the first two principal components, coloured by their outcome.

    Only components that show structure are kept, so a single one is drawn as a histogram. Of over
    3,000 samples, an even sample is drawn.

    Parameters
    ----------
    study : Result
        Of `run_study`.
    ax
        {shared}

    Returns
    -------
    matplotlib axes
    """
    table = tables.needed(study, "ancestry", "no principal component that shows structure")
    ax, groups, first = style.styled(ax), np.asarray(table["group"]), np.asarray(table["PC1"])
    names, legend = list(dict.fromkeys(table["group"])), {}
    colours = style.PALETTE if len(names) != 3 else (style.BLUE, style.GREY, style.VERMILION)
    colour_of = dict(zip(names, itertools.cycle(colours)))
    if "PC2" in table:
        mixed = np.random.default_rng(0).permutation(len(first))  # so that no group hides another
        points = first[mixed], np.asarray(table["PC2"])[mixed]
        ax.scatter(*points, 7, [colour_of[g] for g in groups[mixed]], lw=0, rasterized=True)
        ax.grid(False)
        for name, colour in colour_of.items():
            legend[ax.plot([], [], "o", color=colour, ms=4)[0]] = style.label(name, 18)
    else:
        edges = np.histogram_bin_edges(first, BINS)
        for name, colour in colour_of.items():
            counts = np.histogram(first[groups == name], edges)[0]
            [line] = ax.step([edges[0], *edges], [0, *counts, 0], where="post", color=colour)
            legend[line] = style.label(name, 18)
        ax.set_ylim(0)
    ax.set(xlabel="Principal component 1")
    ax.set_ylabel("Principal component 2" if "PC2" in table else "Samples")
    place: Row = {"loc": "lower right", "bbox_to_anchor": (1, 1), "ncols": 3, "columnspacing": 0.6}
    labels = [f" {text}" for text in legend.values()]
    ax.legend(list(legend), labels, **place, frameon=False, fontsize="small", handletextpad=0)
    return ax


def plot_relatedness(study: Result, ax: Axes | None = None) -> Axes:
    """A histogram of the kinship of close relatives, with the borders between the degrees.

    Parameters
    ----------
    study : Result
        Of `run_study`.
    ax
        {shared}

    Returns
    -------
    matplotlib axes
    """
    from matplotlib.ticker import MaxNLocator

    table, ax = tables.needed(study, "kinship", "no close relatives to plot"), style.styled(ax)
    low, high = np.asarray(table["low"]), np.asarray(table["high"])
    ax.bar(low, table["pairs"], high - low, align="edge", color=style.BLUE)
    top = max(0.52, high.max())
    ax.set(xlabel="Kinship", ylabel="Pairs of samples", xlim=(0.07, top))
    ax.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    ax.yaxis.set_major_formatter("{x:,.0f}")
    for name, least in DEGREES.items():
        ax.axvline(least, color=style.MUTED, linestyle=":", linewidth=1)
        text = name.replace(" ", "\n")
        ax.text((least + top) / 2 if least > 0.3 else 1.5 * least, 1.02, text, **_above(ax))
    return ax


def _above(ax: Axes) -> Row:
    return {"transform": ax.get_xaxis_transform(), "ha": "center", "fontsize": "small"}
