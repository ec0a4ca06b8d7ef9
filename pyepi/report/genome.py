"""The genome as an axis, and the map of pairs that has it on both."""

from __future__ import annotations

import itertools
import math
import re
from collections import defaultdict
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pyepi.errors import InputError
from pyepi.report import style, tables
from pyepi.report.tables import Row
from pyepi.result import Columns, Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

SIZE = (5.4, 5.2)  # inches
UNKNOWN = "?"  # as the name of a chromosome
NUMBERED = 20  # findings whose number is written on the map


class Genome:
    """The chromosomes of a table of single variables, end to end, in megabases.

    SNPs without a position are spread over one more, at the end.
    """

    def __init__(self, singles: Columns) -> None:
        known = tables.has_position(singles)
        self.names = sorted(set(itertools.compress(singles["chromosome"], known)), key=_natural)
        numbers = defaultdict(int, {name: number for number, name in enumerate(self.names)})
        self.band = np.fromiter(map(numbers.__getitem__, singles["chromosome"]), np.intp)  # by row
        position = np.asarray(singles["position"]) / 1e6
        if not known.all():
            length = position.max() * max(len(self.names) / 40, 0.1)
            position[~known] = np.random.default_rng(0).uniform(0, length, np.count_nonzero(~known))
            self.band[~known] = len(self.names)
            self.names.append(UNKNOWN)
        self.lengths = np.zeros(len(self.names))
        np.maximum.at(self.lengths, self.band, position)
        gaps = self.lengths.sum() / 400 if len(self.names) > 1 else 0
        self.starts = np.cumsum(self.lengths + gaps) - self.lengths
        self.along: NDArray[np.float64] = self.starts[self.band] + position

    def label(self, axis: Axis, room: int) -> None:
        """Name the chromosomes, of which no more than `room` fit the axis."""
        if len(self.names) == 1:
            axis.set_label_text(f"Position on chromosome {style.label(self.names[0])} (Mb)")
            return
        middles, shown = self.starts + self.lengths / 2, [0]
        for number in range(1, len(middles)):
            if middles[number] - middles[shown[-1]] >= self.lengths.sum() / room:
                shown.append(number)
        if self.names[-1] == UNKNOWN and shown[-1] != len(middles) - 1:
            shown[max(len(shown) - 1, 1) :] = [len(middles) - 1]
        labels = [style.label(self.names[i].removeprefix("chr")) for i in shown]
        axis.set_ticks(middles[shown], labels, fontsize="small")
        axis.set_label_text("Chromosome")


def _natural(name: str) -> tuple[float, str]:
    return float(number[0]) if (number := re.search(r"\d+$", name)) else math.inf, name


def placed_pairs(study: Result) -> list[Row]:
    """The hits of two SNPs, if the study has positions."""
    if not tables.is_placed(study):
        return []
    pairs = [hit for hit in tables.rows(study.details["hits"]) if len(hit["variables"]) == 2]
    members = {name for hit in pairs for name in hit["variables"]}
    placed = members.intersection(tables.on_genome(study)["variable"])
    return [hit for hit in pairs if placed.issuperset(hit["variables"])]


def plot_pairs(study: Result, ax: Axes | None = None) -> Axes:
    """A map of the pairs that were refitted, with the genome along both axes.

    Each pair lies at the positions of its two SNPs, and is larger the smaller its p of interaction.
    Findings have their numbers beside them. A pair near the diagonal is within one chromosome.

    Parameters
    ----------
    study : Result
        Of `run_study`, on genotypes with positions.
    ax
        {shared}

    Returns
    -------
    matplotlib axes
    """
    pairs = placed_pairs(study)
    if not pairs:
        raise InputError("This study has no pair of SNPs with positions to plot.")
    singles, ax = tables.on_genome(study), style.styled(ax, SIZE)
    genome, wanted = Genome(singles), {name for hit in pairs for name in hit["variables"]}
    place = {name: genome.along[i] for i, name in enumerate(singles["variable"]) if name in wanted}
    points = np.sort([[place[name] for name in hit["variables"]] for hit in pairs])
    heights = np.nan_to_num([-hit["log10_p_interaction"] for hit in pairs])
    sizes = 12 + 110 * heights / max(heights.max(), 10)
    interacts = np.array([hit["evidence"] == "interaction" for hit in pairs])
    looks: dict[str, tuple[Any, dict[str, Any]]] = {
        "No interaction shown": (
            ~interacts,
            {"facecolors": "none", "edgecolors": style.MUTED, "lw": 0.7},
        ),
        "Interaction": (interacts, {"color": style.VERMILION, "alpha": 0.6, "lw": 0}),
    }
    for label, (rows, look) in looks.items():
        if rows.any():
            x, y = points[rows].T
            ax.scatter(x, y, sizes[rows], **look, label=label, zorder=3, clip_on=False)
    numbers = dict(
        zip(study.columns["variables"][:NUMBERED], study.columns["finding"], strict=False)
    )
    for hit, point in zip(pairs, points, strict=True):
        if hit["variables"] in numbers:
            beside: dict[str, Any] = {"xytext": (5, 4), "textcoords": "offset points"}
            ax.annotate(str(numbers[hit["variables"]]), tuple(point), **beside, fontsize="small")
    _frame(genome, ax)
    ax.legend(loc="lower right", edgecolor=style.FAINT, fontsize="small")
    return ax


def _frame(genome: Genome, ax: Axes) -> None:
    """The triangle above the diagonal, cut into chromosomes."""
    low, high = genome.along.min(), genome.along.max()
    ends = np.array([low, high]) + np.array([-0.01, 0.01]) * (high - low or 1)
    ax.grid(False)
    ax.vlines(genome.starts[1:], genome.starts[1:], ends[1], style.FAINT, lw=0.8)
    ax.hlines(genome.starts[1:], ends[0], genome.starts[1:], style.FAINT, lw=0.8)
    ax.plot(ends, ends, color=style.MUTED, linewidth=0.8)
    for axis in (ax.xaxis, ax.yaxis):
        genome.label(axis, room=26)
    ax.set(xlim=ends, ylim=ends, aspect="equal")
