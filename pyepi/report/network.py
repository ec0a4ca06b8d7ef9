"""The plot of how a study's findings connect."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING

import numpy as np

from pyepi.errors import InputError
from pyepi.report import style, wording
from pyepi.report.tables import Row, rows, table_of
from pyepi.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SETS_IN_NETWORK = 12


def _sets(study: Result) -> list[Row]:
    table_of(study, "hits")
    return [row for row in rows(study.columns) if len(row["variables"]) > 1][:SETS_IN_NETWORK]


def connected(study: Result) -> int:
    """How many variables the plot has; 0 if no two findings share one, as it then says nothing."""
    members = [name for row in _sets(study) for name in row["variables"]]
    return len(set(members)) if len(set(members)) < len(members) else 0


def plot_network(study: Result, ax: Axes | None = None) -> Axes:
    """How the first 12 findings of two or more variables connect. Three or more meet at a junction.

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
    sets = _sets(study)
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
