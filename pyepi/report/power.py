"""The plot of a power study."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from pyepi.errors import InputError
from pyepi.report import style
from pyepi.result import Result
from pyepi.simulate.criteria import CRITERIA
from pyepi.simulate.planning import ENOUGH

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_power(result: Result, ax: Axes | None = None) -> Axes:
    """Power against the number of cases or samples, a line per method, with 95% intervals.

    Parameters
    ----------
    result : Result
        Of `power`.
    ax
        {shared}

    Returns
    -------
    matplotlib axes

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from pyepi.simulate import power, xor
    >>> result = power(xor(), lambda data: data.names[:3], snps=4, replicates=5)
    >>> plot_power(result, Figure().add_subplot()).get_xlabel()
    'Cases'
    """
    if result.provenance["method"] != "power":
        raise InputError("plot_power needs the result of pyepi.power.")
    ax, options = style.styled(ax), result.provenance["options"]
    sizes = np.array(options.get("samples") or options["cases"])
    labels = result.columns["method"][:: len(sizes)]
    power, low, high = (
        100 * np.reshape(result.columns[name], (-1, len(sizes)))
        for name in ("power", "low", "high")
    )
    span = np.log(sizes[-1] / sizes[0]) or 1
    shifts = (np.arange(len(labels)) - (len(labels) - 1) / 2) * 0.012 * span  # to part the bars
    lines = [
        ax.errorbar(
            sizes * np.exp(shifts[i]),
            power[i],
            [power[i] - low[i], high[i] - power[i]],
            elinewidth=1,
            markersize=5,
            **style.series(options["methods"].index(label)),
        )
        for i, label in enumerate(labels)
    ]
    alarms = options["criterion"] == "false_alarm"
    ax.axhline(5 if alarms else 100 * ENOUGH, color=style.MUTED, linestyle=":", linewidth=1)
    ax.set(
        xscale="log",
        xlim=(sizes[0] / np.exp(0.08 * span), sizes[-1] * np.exp(0.08 * span)),
        ylim=(-3, 103),
        xlabel=_size_label(options),
        ylabel="False alarms (%)" if alarms else "Power (%)",
    )
    ax.set_xticks(sizes, [f"{size:,}" for size in sizes])
    ax.minorticks_off()
    title = (
        f"{options['model']['name']}: {CRITERIA[options['criterion']].format(**options)}\n"
        f"{options['snps']:,} SNPs, {options['replicates']:,} data sets per size, 95% intervals"
    )
    ax.set_title(style.literal(title), loc="left", fontsize="medium")
    # Before 3.10, matplotlib leaves out a label that starts with _, so the texts are set after.
    blank = [" "] * len(lines)
    legend = ax.legend(lines, blank, frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(style.literal(label))
    return ax


def _size_label(options: dict[str, Any]) -> str:
    if "censored" in options["model"]:
        return f"Samples, {options['model']['censored']:.0%} censored"
    if "samples" in options:
        return "Samples"
    ratio = options["controls_per_case"]
    return "Cases" if ratio == 1 else f"Cases, with {ratio:g} controls each"
