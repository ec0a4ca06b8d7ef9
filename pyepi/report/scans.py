"""Plots of a study's single-variable scan and of its cooling."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from pyepi.errors import InputError
from pyepi.report import style, tables
from pyepi.report.genome import Genome
from pyepi.report.style import LOG_P
from pyepi.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

NAMED = 25  # strongest variables that a plot without positions shows


def plot_manhattan(study: Result, ax: Axes | None = None) -> Axes:
    """Each variable's own test along the genome, with the members of the findings marked.

    Without positions, the strongest variables are shown by name. The test is of the trend, or of
    any pattern where the levels have no order. It allows for the background, less its main effects.

    Parameters
    ----------
    study : Result
        Of `run_study`.
    ax
        {shared}

    Returns
    -------
    matplotlib axes

    Examples
    --------
    >>> import pyepi
    >>> from matplotlib.figure import Figure
    >>> study = pyepi.run_study(pyepi.simulate.sample(None, cases=50, snps=30).data)
    >>> plot_manhattan(study, Figure().add_subplot()).get_xlabel()
    'Chromosome'
    """
    is_placed, test = tables.is_placed(study), tables.drawn_test(study)
    singles = tables.on_genome(study)
    names, heights, ax = singles["variable"], -np.asarray(singles[test]), style.styled(ax)
    title = f"{LOG_P}, against the background" if tables.ADJUSTED in singles else LOG_P
    threshold = -tables.threshold_of(study, test)
    line = {"color": style.MUTED, "linestyle": "--", "linewidth": 1}
    top = 1.12 * max(heights.max(), threshold)
    verdicts = zip(study.columns["variables"][::-1], study.columns["evidence"][::-1], strict=True)
    members = {name: verdict for found, verdict in verdicts for name in found}

    if is_placed:
        genome = Genome(singles)
        genome.label(ax.xaxis, room=50)
        along, band = genome.along, genome.band
        shown = _distinct(along, heights / top)
        colours = np.array([style.BLUE, style.SKY])[band[shown] % 2]
        ax.scatter(along[shown], heights[shown], 7, colours, linewidths=0, rasterized=True)
        ax.axhline(threshold, **line, label="Threshold")  # type: ignore[arg-type]
        ax.set(ylabel=title, ylim=(0, top), xmargin=0.01)
        x, y = along, heights
    else:
        rows = named_rows(study)
        names, x = [names[row] for row in rows], heights[rows]
        y = np.arange(len(names), dtype=float)
        ax.barh(y, x, 0.55, color=style.SKY)
        ax.axvline(threshold, **line, label="Threshold")  # type: ignore[arg-type]
        ax.set_yticks(y, map(style.label, names), fontsize="small")
        ax.set(xlabel=title, xlim=(0, top), ylim=(len(y) - 0.4, -0.6))
        ax.grid(False, axis="y")
    marked = [(row, members[name]) for row, name in enumerate(names) if name in members]
    for verdict, look in style.VERDICTS.items():
        if rows := [row for row, own in marked if own == verdict]:
            label = f"In an {verdict}"
            ax.plot(x[rows], y[rows], **look, ls="", mec="white", label=label, clip_on=False)
    style.legend_above(ax)
    return ax


def named_rows(study: Result) -> list[int]:
    """Of the single variables: the strongest, and then any other members of the findings."""
    members = {name for found in study.columns["variables"] for name in found}
    singles = study.details["singles"]
    best = np.argsort(singles[tables.drawn_test(study)], kind="stable")
    others = [int(row) for row in best[NAMED:] if singles["variable"][row] in members]
    return [*best[:NAMED].tolist(), *others[:NAMED]]


def _distinct(x: NDArray[np.float64], y: NDArray[np.float64]) -> NDArray[np.intp]:
    """One of each group of points that would be drawn on top of each other. `y` is below 1."""
    across = (x - x.min()) / (np.ptp(x) or 1)
    return np.unique((across * 800).round() * 1000 + (y * 300).round(), return_index=True)[1]


def plot_cooling(result: Result, ax: Axes | None = None) -> Axes:
    """Accuracy and temperature as variables evaporate.

    The accuracy is measured on the samples that chose the variables, so it is no estimate of how
    well they would predict in others.

    Parameters
    ----------
    result : Result
        Of `evaporative_cooling`, or of a study in which it ran.
    ax
        {shared}

    Returns
    -------
    matplotlib axes
    """
    trace = result.details.get("cooling", result.details.get("trace", {}))
    if "temperature" not in trace:
        raise InputError("This result has no cooling curve: evaporative cooling did not run.")
    ax = style.styled(ax)
    remaining, rows = np.unique(trace["remaining"], return_index=True)
    ax.plot(remaining, 100 * np.asarray(trace["accuracy"])[rows], color=style.BLUE)
    ax.set(xscale="log", xlabel="Variables that remain")
    ax.invert_xaxis()
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.xaxis.set_minor_formatter("")
    ax.set_ylabel("Accuracy, % (solid)", color=style.BLUE)
    right = style.styled(ax.twinx())
    right.plot(remaining, np.asarray(trace["temperature"])[rows], "--", color=style.VERMILION)
    right.set_ylabel("Temperature (dashed)", color=style.VERMILION)
    right.set_ylim(0)
    right.grid(False)
    return ax
