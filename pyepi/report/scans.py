"""Plots of a study's single-variable scan and of its cooling."""

from __future__ import annotations

import math
import re
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from pyepi.errors import InputError
from pyepi.report import style
from pyepi.report.tables import ADJUSTED, single_test, table_of
from pyepi.result import Columns, Result, take_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes

NAMED = 25  # strongest variables that a plot without positions shows
LOG_P = "−log10 p"


def is_placed(study: Result) -> bool:
    return bool(np.any(table_of(study, "singles").get("position", 0)))


def _drawn(study: Result) -> tuple[Columns, NDArray[np.float64], str]:
    """The single variables, their heights, and what those are. An exposure is off the genome."""
    singles, test = table_of(study, "singles"), single_test(study)
    if is_placed(study) and "" in singles["chromosome"]:
        singles = take_rows(singles, np.flatnonzero(np.asarray(singles["chromosome"]) != ""))
    title = f"{LOG_P}, against the background" if test == ADJUSTED else LOG_P
    return singles, -np.asarray(singles[test]), title


def plot_manhattan(study: Result, ax: Axes | None = None) -> Axes:
    """Each variable's own test along the genome, with the members of the findings marked.

    Without positions, the strongest variables are shown by name. The tests are those against the
    background, if the study made any.

    Parameters
    ----------
    study : Result
        Of `run_study`.
    ax : matplotlib axes, optional
        By default those of a new figure.

    Examples
    --------
    >>> import pyepi
    >>> from matplotlib.figure import Figure
    >>> study = pyepi.run_study(pyepi.simulate.sample(None, cases=50, snps=30).data)
    >>> plot_manhattan(study, Figure().add_subplot()).get_xlabel()
    'Chromosome'
    """
    singles, heights, title = _drawn(study)
    names, ax = singles["variable"], style.styled(ax)
    threshold = -study.provenance["analysed"]["log10_thresholds"][0]
    line = {"color": style.MUTED, "linestyle": "--", "linewidth": 1}
    top = 1.12 * max(heights[0], threshold)
    verdicts = zip(study.columns["variables"][::-1], study.columns["evidence"][::-1], strict=True)
    members = {name: verdict for found, verdict in verdicts for name in found}

    if is_placed(study):
        along, band = _genome(singles, ax)
        shown = _distinct(along, heights / top)
        colours = np.array([style.BLUE, style.SKY])[band[shown] % 2]
        ax.scatter(along[shown], heights[shown], 7, colours, linewidths=0, rasterized=True)
        ax.axhline(threshold, **line, label="Threshold")  # type: ignore[arg-type]
        ax.set(ylabel=title, ylim=(0, top))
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
    names = enumerate(study.details["singles"]["variable"])
    return [row for row, name in names if row < NAMED or name in members][: 2 * NAMED]


def _genome(singles: Columns, ax: Axes) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """Lay the chromosomes end to end. Gives each SNP's place, and its chromosome's number."""

    def natural(name: str) -> tuple[float, str]:
        return float(number[0]) if (number := re.search(r"\d+$", name)) else math.inf, name

    names = sorted(set(singles["chromosome"]), key=natural)
    numbers = {name: number for number, name in enumerate(names)}
    band = np.array([numbers[name] for name in singles["chromosome"]])
    position = np.asarray(singles["position"]) / 1e6
    if len(names) == 1:
        ax.set_xlabel(f"Position on chromosome {style.label(names[0])} (Mb)")
        return position, band
    lengths = np.zeros(len(names))
    np.maximum.at(lengths, band, position)
    starts = np.cumsum(lengths + lengths.sum() / 400) - lengths
    wide = np.flatnonzero(lengths > lengths.sum() / 200)
    labels = [style.label(names[i].removeprefix("chr")) for i in wide]
    ax.set_xticks((starts + lengths / 2)[wide], labels, fontsize="x-small")
    ax.set(xlabel="Chromosome", xmargin=0.01)
    return starts[band] + position, band


def _distinct(x: NDArray[np.float64], y: NDArray[np.float64]) -> NDArray[np.intp]:
    """One of each group of points that would be drawn on top of each other. `y` is below 1."""
    across = (x - x.min()) / (np.ptp(x) or 1)
    return np.unique((across * 800).round() * 1000 + (y * 300).round(), return_index=True)[1]


def plot_qq(study: Result, ax: Axes | None = None) -> Axes:
    """The single-variable p-values against those that chance would give, with a 95% band.

    The tests are those of `plot_manhattan`.

    Parameters
    ----------
    study : Result
        Of `run_study`.
    ax : matplotlib axes, optional
        By default those of a new figure.
    """
    from scipy.special import betaincinv

    _, heights, title = _drawn(study)
    count, ax = len(heights), style.styled(ax)
    ranks = np.unique(np.geomspace(1, count, 1500).round())
    expected = -np.log10((ranks - 0.5) / count)
    low, high = -np.log10(betaincinv(ranks, count + 1 - ranks, [[0.975], [0.025]]))
    ax.fill_between(expected, low, high, color=style.FAINT, label="Chance (95%)", rasterized=True)
    ax.plot(expected[[0, -1]], expected[[0, -1]], color=style.MUTED, linewidth=1)
    ax.scatter(expected, heights[ranks.astype(int) - 1], 10, style.BLUE, lw=0, rasterized=True)
    ax.set(xlabel=f"Expected {LOG_P}", xlim=(0, None), ylim=(0, None))
    ax.set_ylabel(f"Observed {title}".replace(", ", ",\n"))
    facts = study.provenance["analysed"]
    if facts["inflation"]:
        text = f"λ = {facts['inflation']:.2f} unadjusted"
        if adjusted := facts.get("inflation_adjusted"):
            text += f"\nλ = {adjusted:.2f} given the background\nand its main effects"
        ax.text(0.04, 0.96, text, transform=ax.transAxes, va="top", fontsize="small")
    style.legend_above(ax)
    return ax


def plot_cooling(result: Result, ax: Axes | None = None) -> Axes:
    """Accuracy and temperature as variables evaporate, of a study or of `evaporative_cooling`."""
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
