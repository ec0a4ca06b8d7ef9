"""Plots of a study's findings: the cells of one, and the network of all."""

from __future__ import annotations

import itertools
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from pyepi.errors import InputError, check_choice, check_count
from pyepi.followup.cells import SEPARATOR, label
from pyepi.report import style, wording
from pyepi.report.scans import table_of
from pyepi.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

STRONGEST = 1.5  # the log odds ratio with the deepest colour
STEADYING = 4  # average samples added to each cell for its colour, so that tiny ones stay pale
WIDEST = 1000  # ratio at which an interval is cut off
LABELLED = 300  # cells, at most
SETS_IN_NETWORK = 12


def sides(study: Result, finding: wording.Row) -> list[dict[str, list[str]]]:
    """The members down and across a finding's grid, each with its levels."""
    own = list(wording.levels_of(study, finding).items())
    down = max(len(own) // 2, 1)
    return [dict(own[:down]), dict(own[down:])]


def plot_cells(
    study: Result, ax: Axes | None = None, *, finding: int = 1, outcome: str | None = None
) -> Axes:
    """The share of cases in each cell of a finding, or the odds ratios of a single variable.

    Parameters
    ----------
    finding : int
        Its number, from 1.
    outcome : str, optional
        The class to compare with the first. By default the last.

    Examples
    --------
    >>> import pyepi
    >>> from matplotlib.figure import Figure
    >>> data, truth = pyepi.simulate.sample(pyepi.simulate.xor(), cases=300, snps=10)
    >>> ax = plot_cells(pyepi.run_study(data), Figure().add_subplot())
    >>> {ax.get_xlabel(), ax.get_ylabel()} == set(truth.variables)
    True
    """
    if not len(table_of(study, "levels")["level"]):
        raise InputError("This study has no finding to plot.")
    check_count("finding", finding, 1, len(study))
    classes = study.provenance["analysed"]["classes"]
    check_choice("outcome", outcome := classes[-1] if outcome is None else outcome, classes[1:])
    row, ax = wording.rows(study.columns)[finding - 1], style.styled(ax)
    cells = wording.cells_of(study, row, outcome)
    ax.grid(False)
    if len(row["variables"]) == 1:
        _odds_ratios(cells, ax)
    else:
        down, across = sides(study, row)
        _grid(cells, down, across, ax)
    if len(classes) > 2:
        text = f"{style.label(outcome)} against {style.label(classes[0])}"
        ax.set_title(text, loc="left", fontsize="medium")
    return ax


def _odds_ratios(cells: list[wording.Row], ax: Axes) -> None:
    kind = "hazard_ratio" if "hazard_ratio" in cells[0] else "odds_ratio"
    ratio, low, high = (np.array([c[name] for c in cells]) for name in (kind, "low", "high"))
    low, high = low.clip(1 / WIDEST, None), high.clip(None, WIDEST)
    rows = np.arange(len(cells))
    ax.axvline(1, color=style.MUTED, linewidth=1)
    ax.hlines(rows, low, high, color=style.BLUE)
    ax.plot(ratio, rows, "o", color=style.BLUE)
    labels = (f"{style.label(c['cell'])}  ({wording.cases_and_size(c)[1]:,})" for c in cells)
    ax.set_yticks(rows, labels, fontsize="small")
    ax.set_xscale("log", base=2)
    ax.xaxis.set_major_formatter("{x:.3g}")
    ends = np.fmin.reduce([0.6, *low]) / 1.1, np.fmax.reduce([1.6, *high]) * 1.1
    title = f"{kind.replace('_', ' ').capitalize()}, with 95% interval"
    ax.set(xlabel=title, xlim=ends, ylim=(len(rows) - 0.5, -0.5))


def _grid(
    cells: list[wording.Row], down: dict[str, list[str]], across: dict[str, list[str]], ax: Axes
) -> None:
    from matplotlib.colors import LinearSegmentedColormap

    rows, columns = (list(itertools.product(*side.values())) for side in (down, across))
    known = {cell["cell"]: wording.cases_and_size(cell) for cell in cells}
    counts = [[known.get(label(r + c), (0, 0)) for c in columns] for r in rows]
    cases, sizes = np.array(counts).transpose(2, 0, 1)
    mean = (cases.sum() + 0.5) / (sizes.sum() + 1)
    share = (cases + STEADYING * mean) / (sizes + STEADYING)
    excess = np.log(share / (1 - share) * (1 - mean) / mean)
    scale = LinearSegmentedColormap.from_list("risk", [style.CONTROL, "#F4F4F4", style.CASE])
    shaded = np.ma.masked_where(sizes == 0, excess)
    ax.pcolormesh(shaded, cmap=scale, vmin=-STRONGEST, vmax=STRONGEST, edgecolors="white", lw=1)
    font = 9 if len(columns) <= 9 else 6
    for (y, x), size in np.ndenumerate(sizes if sizes.size <= LABELLED else sizes[:0]):
        text = f"{cases[y, x] / size:.0%}\n{'of ' * (font == 9)}{size:,.0f}" if size else "–"
        colour = "white" if excess[y, x] < -0.75 * STRONGEST else style.BLACK
        ax.text(x + 0.5, y + 0.5, text, ha="center", va="center", color=colour, fontsize=font)

    def labels(combinations: Sequence[Sequence[str]], joint: str) -> list[str]:
        return [joint.join(style.label(level, 18) for level in each) for each in combinations]

    crowded = len(columns) * max(len(level) for c in columns for level in c) > 600 / font
    across_labels = labels(columns, SEPARATOR if crowded else "\n")
    ax.set_xticks(
        np.arange(len(columns)) + 0.5, across_labels, fontsize=font, rotation=90 * crowded
    )
    ax.set_yticks(np.arange(len(rows)) + 0.5, labels(rows, SEPARATOR), fontsize=9)
    ax.set_xlabel(SEPARATOR.join(map(style.label, across)))
    ax.set_ylabel(textwrap.fill(SEPARATOR.join(map(style.label, down)), 10 + 4 * len(rows)))
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    ax.invert_yaxis()
    for count in range(1, len(across)):  # a wider gap where an outer member changes
        width = len(list(itertools.product(*list(across.values())[count:])))
        ax.vlines(range(width, len(columns), width), 0, len(rows), "white", linewidth=5)


def plot_network(study: Result, ax: Axes | None = None) -> Axes:
    """The findings of two or more variables. Three or more meet at a junction."""
    table_of(study, "hits")
    found = wording.rows(study.columns)
    sets = [row for row in found if len(row["variables"]) > 1][:SETS_IN_NETWORK]
    if not sets:
        raise InputError("This study has no finding of two or more variables to plot.")
    groups: list[list[str]] = []
    for members in (row["variables"] for row in sets):
        joined = [group for group in groups if set(group) & set(members)]
        merged = dict.fromkeys(itertools.chain(*joined, members))
        groups = [group for group in groups if group not in joined] + [list(merged)]
    names = list(itertools.chain(*groups))
    angles = 2 * np.pi * (np.arange(len(names)) + 0.5 * (len(names) > 2)) / len(names)
    places = dict(zip(names, np.column_stack([-np.cos(angles), np.sin(angles)]), strict=True))

    ax, labelled = style.styled(ax), set()
    for row in sets:
        verdict, ends = row["evidence"], np.array([places[name] for name in row["variables"]])
        colour, centre = style.VERDICTS[verdict]["color"], ends.mean(0)
        path = np.stack([ends, 0 * ends + centre, np.nan * ends], 1).reshape(-1, 2)
        label = None if verdict in labelled else verdict.capitalize()
        solid = verdict == "interaction"
        ax.plot(*path.T, "-" if solid else ":", color=colour, lw=2.5 if solid else 1.8, label=label)
        if len(ends) > 2:
            ax.plot(*centre, "D", color=colour)
        labelled.add(verdict)
    alone = wording.standing_out(study)
    for filled, label in ((True, "Stands out alone"), (False, "Not seen alone")):
        if own := [place for name, place in places.items() if (name in alone) == filled]:
            face = style.INK if filled else "white"
            ax.plot(*np.transpose(own), "o", ms=10, mfc=face, mec=style.INK, label=label)
    for name, (x, y) in places.items():
        side = "center" if abs(x) < 0.05 else "left" if x > 0 else "right"
        ax.text(1.14 * x, 1.16 * y, style.label(name), ha=side, va="center", fontsize=9)
    ax.set(xlim=(-2.3, 2.3), ylim=(-1.3, 1.3))
    ax.set_axis_off()
    style.legend_above(ax)
    return ax
