"""The colours and the look that all plots and pages share. No global setting is changed."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pyepi.errors import check_choice
from pyepi.io.output import atomic, check_writable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

# Okabe and Ito's colours, which stay apart under each kind of colour blindness.
BLUE, VERMILION, GREEN, PURPLE = "#0072B2", "#D55E00", "#009E73", "#CC79A7"
ORANGE, SKY, BLACK = "#E69F00", "#56B4E9", "#000000"
PALETTE = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, BLACK)
CASE, CONTROL = VERMILION, BLUE
INK, MUTED, GREY, FAINT = "#222222", "#767676", "#ABABAB", "#E6E6E6"
MARKERS = "osD^vP"
VERDICTS: dict[str, dict[str, Any]] = {
    "interaction": {"color": VERMILION, "marker": "D", "markersize": 7},
    "association": {"color": INK, "marker": "o", "markersize": 7},
}

LOG_P = "−log10 p"
SIZE = (7.5, 4.2)  # inches
FORMATS = (".png", ".svg", ".pdf")


def series(index: int) -> dict[str, Any]:
    """The colour and marker of the n-th line, so that colour alone never tells two apart."""
    return {"color": PALETTE[index % len(PALETTE)], "marker": MARKERS[index % len(MARKERS)]}


def literal(text: str) -> str:
    """A user's text, which matplotlib must not read as mathematics."""
    return text.replace("$", r"\$")


def label(text: str, width: int = 32) -> str:
    """A user's name for something, on one short line."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return literal(text if len(text) <= width else f"{text[: width - 1]}…")


def legend_above(ax: Axes) -> None:
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=4, frameon=False, fontsize="small")


def legend_beside(ax: Axes, lines: Mapping[Line2D, str], title: str) -> None:
    """The space before each line's label keeps a user's leading _ from hiding it."""
    labels = [f" {text}" for text in lines.values()]
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "alignment": "left"}
    ax.legend(list(lines), labels, title=title, **place, frameon=False, fontsize="small")


def styled(ax: Axes | None, size: tuple[float, float] = SIZE) -> Axes:
    """The given axes, or those of a new pyplot figure of this size, in the shared look."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=size, layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(MUTED)
    ax.tick_params(color=MUTED, labelcolor=INK)
    ax.grid(axis="y", color=FAINT)
    ax.set_axisbelow(True)
    return ax


def check_plot_path(path: Path) -> None:
    check_choice("The plot's file type", path.suffix.lower(), FORMATS)
    check_writable(path)


def save_plot(draw: Callable[[Axes], object], path: Path) -> None:
    """Draw on new axes and write them to a file. This needs no display."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=SIZE, layout="constrained")
    draw(figure.add_subplot())
    with atomic(path, "wb") as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=150)
