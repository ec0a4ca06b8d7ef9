"""Plots of the cells of one finding."""

from __future__ import annotations

import itertools
import math
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from pyepi.errors import InputError, check_choice
from pyepi.followup.cells import SEPARATOR, label, levels_in
from pyepi.report import forest, phrases, style, tables
from pyepi.report.tables import Row
from pyepi.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Levels = dict[str, list[str]]  # of each member

STRONGEST = 1.5  # the log odds ratio with the deepest colour
LOG_ODDS_PER_SD = math.pi / math.sqrt(3)  # the logistic distribution's standard deviation
STEADYING = 4  # average samples added to each cell for its colour, so that tiny ones stay pale
LABELLED = 300  # cells, at most
MOST_LINES, MOST_POINTS = 4, 6  # of a plot of means: lines, and points on each


def sides(study: Result, finding: Row) -> list[Levels]:
    """The members down and across a finding's grid, each with its levels."""
    own = list(tables.levels_of(study, finding).items())
    down = max(len(own) // 2, 1)
    return [dict(own[:down]), dict(own[down:])]


def form_of(study: Result, finding: Row) -> str:
    """How `plot_cells` draws it: as "intervals", "lines" or a "grid"."""
    counts = sorted(map(len, tables.levels_of(study, finding).values()))
    if len(counts) == 1:
        return "intervals"
    is_small = len(counts) == 2 and counts[0] <= MOST_LINES and counts[1] <= MOST_POINTS
    return "lines" if is_small and tables.outcome_of(study)["kind"] == "measurement" else "grid"


def plot_cells(
    study: Result, ax: Axes | None = None, *, finding: int = 1, outcome: str | None = None
) -> Axes:
    """The share of cases, the risk or the mean in each cell of a finding.

    A single variable gets its ratios or differences, with their intervals. A pair with few levels
    and a measured outcome gets a line of adjusted means for each level of one member.

    Parameters
    ----------
    study : Result
        Of `run_study`.
    ax
        {shared}
    finding : int
        Its number, from 1.
    outcome : str, optional
        The class to compare with the first. By default the last.

    Returns
    -------
    matplotlib axes

    Examples
    --------
    >>> import pyepi
    >>> from matplotlib.figure import Figure
    >>> data, truth = pyepi.simulate.sample(pyepi.simulate.xor(), cases=300, snps=10)
    >>> ax = plot_cells(pyepi.run_study(data), Figure().add_subplot())
    >>> {ax.get_xlabel(), ax.get_ylabel()} == set(truth.variables)
    True
    """
    tables.table_of(study, "levels")
    row, classes = tables.numbered(study, finding), study.provenance["analysed"]["classes"]
    choices = classes[1:] or [tables.outcome_of(study)["name"]]
    check_choice("outcome", outcome := choices[-1] if outcome is None else outcome, choices)
    cells, form = tables.cells_of(study, row, outcome), form_of(study, row)
    if not cells:
        raise InputError(f"Finding {finding} has no table of cells to plot.")
    ax = style.styled(ax, forest.size_for(len(cells)) if form == "intervals" else style.SIZE)
    if form == "intervals":
        _against_reference(cells, ax)
    elif form == "lines":
        _lines(cells, tables.levels_of(study, row), ax)
    else:
        down, across = sides(study, row)
        _grid(cells, tables.outcome_of(study), down, across, ax)
    if len(classes) > 2:
        text = f"{style.label(outcome)} against {style.label(classes[0])}"
        ax.set_title(text, loc="left", fontsize="medium")
    return ax


def _against_reference(cells: list[Row], ax: Axes) -> None:
    column = tables.effect_column(cells[0])
    lines = [
        (
            f"{style.label(c['cell'])} (n = {tables.total_and_size(c)[1]:,})",
            c[column],
            c["low"],
            c["high"],
        )
        for c in cells
    ]
    forest.draw(lines, column.replace("_", " "), cells[0]["outcome"], ax)


def _lines(cells: list[Row], levels: Levels, ax: Axes) -> None:
    """Adjusted means: the cells' differences from the reference, about the mean of all."""
    names = list(levels)
    by = int(len(levels[names[1]]) < len(levels[names[0]]))  # the member with a line for each level
    occupied = {levels_in(cell["cell"])[1 - by] for cell in cells}
    along = [level for level in levels[names[1 - by]] if level in occupied]
    sizes = [cell["n"] for cell in cells]
    base = np.average([cell["mean"] - cell["difference"] for cell in cells], weights=sizes)
    groups = {
        level: [cell for cell in cells if levels_in(cell["cell"])[by] == level]
        for level in levels[names[by]]
    }
    groups, legend = {level: own for level, own in groups.items() if own}, {}
    for number, (level, own) in enumerate(groups.items()):
        x = np.array([along.index(levels_in(cell["cell"])[1 - by]) for cell in own], float)
        x += 0.2 * (number - (len(groups) - 1) / 2)  # so that the intervals lie side by side
        mean, low, high = (
            base + np.array([cell[name] for cell in own]) for name in ("difference", "low", "high")
        )
        look = style.series(number)
        legend[ax.plot(x, mean, **look, linewidth=1.2)[0]] = style.label(level)
        ax.vlines(x, low, high, color=look["color"])
        ax.scatter(x, [cell["mean"] for cell in own], 24, style.MUTED, marker="x", lw=0.8, zorder=3)
        for place, cell in zip(x, own, strict=True):
            at = {"transform": ax.get_xaxis_transform(), "color": look["color"]}
            ax.text(place, 0.015, f"{cell['n']:,}", ha="center", fontsize=7, **at)
    ax.margins(y=0.14)
    ax.set_xticks(range(len(along)), [style.label(level, 22) for level in along], fontsize=9)
    ax.set(xlabel=style.label(names[1 - by]), xlim=(-0.5, len(along) - 0.5))
    ax.set_ylabel(f"{style.label(cells[0]['outcome'], 26)}, adjusted mean")
    style.legend_beside(ax, legend, style.label(names[by]))


def _tiles(cells: list[Row], outcome: Row) -> dict[str, tuple[str, int, float]]:
    """Each occupied cell's average as text, its size, and its excess on the scale of log odds."""
    cells = [cell for cell in cells if tables.total_and_size(cell)[1]]
    totals, sizes = np.transpose([tables.total_and_size(cell) for cell in cells])
    if outcome["kind"] == "measurement":
        excess = (totals - sizes * totals.sum() / sizes.sum()) / (sizes + STEADYING)
        excess *= LOG_ODDS_PER_SD / outcome["sd"]
        texts = [phrases.number(cell["mean"], outcome["sd"]) for cell in cells]
    else:
        mean = (totals.sum() + 0.5) / (sizes.sum() + 1)
        share = (totals + STEADYING * mean) / (sizes + STEADYING)
        excess = np.log(share / (1 - share) * (1 - mean) / mean)
        texts = [f"{value:.0%}" for value in totals / sizes]
    return {cell["cell"]: (texts[i], int(sizes[i]), excess[i]) for i, cell in enumerate(cells)}


def _grid(cells: list[Row], outcome: Row, down: Levels, across: Levels, ax: Axes) -> None:
    from matplotlib.colors import LinearSegmentedColormap

    rows, columns = (list(itertools.product(*side.values())) for side in (down, across))
    tiles, lead = _tiles(cells, outcome), "n = " if outcome["kind"] == "measurement" else "of "
    laid = [[tiles.get(label(r + c), ("", 0, np.nan)) for c in columns] for r in rows]
    excess = np.array([[tile[2] for tile in row] for row in laid])
    scale = LinearSegmentedColormap.from_list("risk", [style.CONTROL, "#F4F4F4", style.CASE])
    ax.grid(False)
    ax.pcolormesh(excess, cmap=scale, vmin=-STRONGEST, vmax=STRONGEST, edgecolors="white", lw=1)
    font, lead = (9, lead) if len(columns) <= 9 else (6, "")
    if excess.size <= LABELLED:
        for y, x in np.ndindex(excess.shape):
            average, size, _ = laid[y][x]
            text = f"{average}\n{lead}{size:,}" if size else "–"
            colour = "white" if excess[y, x] < -0.75 * STRONGEST else style.BLACK
            ax.text(x + 0.5, y + 0.5, text, ha="center", va="center", color=colour, fontsize=font)

    def labels(combinations: Sequence[Sequence[str]], joint: str) -> list[str]:
        return [joint.join(style.label(level, 22) for level in each) for each in combinations]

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
