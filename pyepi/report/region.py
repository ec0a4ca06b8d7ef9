"""The regional plot: a finding's test along the chromosome, with LD and genes."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from pyepi.errors import InputError, check_choice
from pyepi.report import style, tables
from pyepi.report.phrases import listed
from pyepi.report.tables import Row
from pyepi.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

R2_EDGES = (0.2, 0.4, 0.6, 0.8)
R2_COLOURS = (style.GREY, style.SKY, style.GREEN, style.ORANGE, style.VERMILION)
MOST_GENES = 12
LANES, LANE_HEIGHT = 3, 0.16  # of genes, and the height of each against that of the tests
LETTERS = 58  # of a gene's name, that would fill the width of the plot


def members_with_regions(study: Result, finding: Row) -> list[str]:
    return list(dict.fromkeys(row["member"] for row in tables.rows_of(study, "regions", finding)))


def plot_region(
    study: Result, ax: Axes | None = None, *, finding: int = 1, member: str | None = None
) -> Axes:
    """A finding's test along the chromosome, with each nearby SNP in the place of one member.

    For an association that is each neighbour's own test. For an interaction it is each neighbour's
    interaction with the other members, by a score test against the background. Colour gives the r²
    with the member. If the study was given `genes`, the nearest ones are drawn below.

    Parameters
    ----------
    study : Result
        Of `run_study`, on genotypes with positions.
    ax
        {shared}
    finding : int
        Its number, from 1.
    member : str, optional
        The SNP to centre on. By default the finding's first.

    Returns
    -------
    matplotlib axes
    """
    tables.table_of(study, "singles")
    row = tables.numbered(study, finding)
    choices = members_with_regions(study, row)
    if not choices:
        raise InputError(f"Finding {finding} has no SNP with a position and neighbours to plot.")
    check_choice("member", member := choices[0] if member is None else member, choices)
    snps, genes = (
        [own for own in tables.rows_of(study, table, row) if own["member"] == member]
        for table in ("regions", "region_genes")
    )
    x, y, r2 = (np.array([snp[name] for snp in snps]) for name in ("position", "log10_p", "r2"))
    x, y, lead = x / 1e6, -y, [snp["variable"] for snp in snps].index(member)
    ax, step = style.styled(ax), np.searchsorted(R2_EDGES, r2, "right")
    for number, (low, colour) in enumerate(zip((0, *R2_EDGES), R2_COLOURS, strict=True)):
        label = f"≥{low:g}" if low else f"r² <{R2_EDGES[0]:g}"
        ax.scatter(x[step == number], y[step == number], 14, colour, lw=0, label=label, zorder=2)
    ax.plot(x[lead], y[lead], "D", color=style.PURPLE, mec=style.INK, mew=0.6, ms=7, zorder=3)

    top, margin = 1.1 * np.nanmax([*y, 1]), 0.03 * (np.ptp(x) or 0.01)
    ax.set(xlim=(x.min() - margin, x.max() + margin), ylim=(0, top))
    ax.set_yticks([tick for tick in ax.get_yticks() if 0 <= tick <= top])
    if genes:
        _track(genes, x[lead], LANE_HEIGHT * top, ax)
    _label(study, row, member, ax)
    return ax


def _label(study: Result, finding: Row, member: str, ax: Axes) -> None:
    [own] = (row for row in tables.rows_of(study, "members", finding) if row["variable"] == member)
    title, of_interaction = style.label(member, 28), tables.rests_on_interaction(finding)
    if of_interaction:
        others = [style.label(name, 20) for name in finding["variables"] if name != member]
        title += f", with {listed(others)}" if len(others) < 3 else ", with the other members"
    ax.set_title(title, loc="left", fontsize=9, pad=17)
    ax.set_xlabel(f"Position on chromosome {style.label(own['chromosome'])} (Mb)")
    ax.set_ylabel(style.LOG_P + (" of interaction" if of_interaction else ""))
    ax.locator_params(axis="x", nbins=5)
    ax.ticklabel_format(axis="x", useOffset=False)
    tight = {"handletextpad": 0, "columnspacing": 0.5, "borderaxespad": 0, "borderpad": 0.1}
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=5, frameon=False, fontsize=8, **tight)


def _track(genes: list[Row], centre: float, height: float, ax: Axes) -> None:
    """In lanes below zero. A gene whose name finds no room is left out."""
    left, right = ax.get_xlim()
    lanes: list[list[tuple[float, float]]] = [[] for _ in range(LANES)]
    spans = [(max(g["start"] / 1e6, left), min(g["end"] / 1e6, right), g["gene"]) for g in genes]
    spans.sort(key=lambda span: max(span[0] - centre, centre - span[1], 0))
    for start, end, name in spans[:MOST_GENES]:
        name = style.label(name, 16)
        half = (len(name) + 1) / LETTERS * (right - left) / 2
        middle = float(np.clip((start + end) / 2, left + half, right - half))
        low, high = min(start, middle - half), max(end, middle + half)
        for number, taken in enumerate(lanes):
            if all(high < other_low or other_high < low for other_low, other_high in taken):
                taken.append((low, high))
                level = -(number + 1.1) * height
                ax.hlines(level, start, end, style.BLUE, linewidth=2, capstyle="projecting")
                ax.text(middle, level + 0.15 * height, name, ha="center", size=7, style="italic")
                break
    ax.axhline(0, color=style.MUTED, linewidth=0.8)
    ax.set_ylim(-(sum(map(bool, lanes)) + 0.5) * height, None)
