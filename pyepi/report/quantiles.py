"""QQ plots: p-values against those that chance would give."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyepi.report import style, tables
from pyepi.report.style import LOG_P
from pyepi.result import Result
from pyepi.stats.tails import log_chi2_tail

if TYPE_CHECKING:
    from matplotlib.axes import Axes

POINTS = 1500  # at most. The rest would lie on top of them
FEWEST_TESTS = 100  # from which a QQ plot and its λ say anything


def plot_qq(study: Result, ax: Axes | None = None) -> Axes:
    """The single-variable p-values against those that chance would give, with a 95% band.

    The tests are those of `plot_manhattan`. If they allow for covariates, ancestry or relatives,
    the unadjusted tests are drawn behind them. Each has its λ, from its median.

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
    singles = tables.on_genome(study)
    ax, is_adjusted = style.styled(ax), tables.ADJUSTED in singles
    _chance(len(singles["variable"]), ax)
    if is_adjusted:
        _points(singles["log10_p"], _named("Unadjusted", singles["log10_p"]), style.GREY, ax)
    own = singles[tables.drawn_test(study)]
    _points(own, _named("Adjusted" if is_adjusted else "Tests", own), style.BLUE, ax)
    _finish(f"{LOG_P},\nagainst the background" if is_adjusted else LOG_P, ax)
    return ax


def _named(name: str, log10_p: ArrayLike) -> str:
    return f"{name}, λ = {inflation_of(log10_p):.2f}" if np.size(log10_p) >= FEWEST_TESTS else name


def inflation_of(log10_p: ArrayLike) -> float:
    """Genomic control's λ: the median p-value as a χ² on 1 df, over what chance would give."""
    from scipy.special import chdtri

    median = 10 ** max(float(np.median(np.asarray(log10_p))), -300)
    return float(chdtri(1, median) / chdtri(1, 0.5))


def plot_interaction_qq(study: Result, ax: Axes | None = None) -> Axes:
    """The interaction tests of a sample of pairs against what chance would give, with their λ.

    The pairs were chosen without a look at the outcome: all those of up to 128 unlinked variables,
    or those of the exposures with an even sample of the variables. So the plot shows whether the
    tests hold their level, which a plot of the best pairs could not. Each test is of the product
    term, against the background. If the study divided its tests by λ, both are drawn.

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
    chi2 = tables.needed(study, "sampled_pairs", "too few unlinked pairs for a QQ plot")["chi2"]
    facts, ax = study.provenance["background"], style.styled(ax)
    _chance(len(chi2), ax)

    def divided(by: float) -> NDArray[np.float64]:
        return log_chi2_tail(np.divide(chi2, by), 1) / math.log(10)

    label = f"{len(chi2):,} tests, λ = {facts['inflation']:.2f}"
    if facts["divided_by"] > 1:
        _points(divided(1), label, style.GREY, ax)
        label = "Divided by λ, as in the study"
    _points(divided(facts["divided_by"]), label, style.VERMILION, ax)
    _finish(f"{LOG_P}\nof interaction", ax)
    return ax


def _ranks(count: int) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Those that are drawn, from 1, and the height that chance would give each."""
    ranks = np.unique(np.geomspace(1, count, POINTS).round().astype(np.intp))
    return ranks, -np.log10((ranks - 0.5) / count)


def _chance(count: int, ax: Axes) -> None:
    from scipy.special import betaincinv

    ranks, expected = _ranks(count)
    low, high = -np.log10(betaincinv(ranks, count + 1 - ranks, [[0.975], [0.025]]))
    ax.fill_between(expected, low, high, color=style.FAINT, lw=0, rasterized=True)
    ax.plot(expected[[0, -1]], expected[[0, -1]], color=style.MUTED, linewidth=1)


def _points(log10_p: ArrayLike, label: str, colour: str, ax: Axes) -> None:
    heights = -np.sort(log10_p)
    ranks, expected = _ranks(len(heights))
    ax.scatter(expected, heights[ranks - 1], 10, colour, lw=0, label=label, rasterized=True)


def _finish(observed: str, ax: Axes) -> None:
    ax.set(
        xlabel=f"Expected {LOG_P}", ylabel=f"Observed {observed}", xlim=(0, None), ylim=(0, None)
    )
    place: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0}
    ax.legend(**place, frameon=False, fontsize="small", markerscale=1.6, handletextpad=0.2)
