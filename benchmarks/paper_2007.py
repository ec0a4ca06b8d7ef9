"""McKinney and others 2007: evaporative cooling beside its parts. See docs/papers.md."""

import itertools
from functools import cache, partial

import numpy as np
import pandas as pd
from scipy import stats

import pyepi
from benchmarks.shared import papers
from pyepi import simulate
from pyepi.report import style
from pyepi.simulate.planning import wilson

MODELS = {"XOR": simulate.xor, "ZZ": simulate.zz} | {
    f"Main {h2:.0%}": cache(partial(simulate.weak_main, heritability=h2, odds_ratio=ratio))
    for h2, ratio in ((0.05, 2), (0.1, 3), (0.15, 4))
}
COOLING = "Evaporative cooling"
METHODS = {
    COOLING: pyepi.evaporative_cooling,
    "Iterated ReliefF": pyepi.iterated_relieff,
    "ReliefF": pyepi.relieff,
    "SMI": pyepi.mutual_information,
    "Chi-square": pyepi.chi_square,
}
SLOW = {(COOLING, "paper"), (COOLING, "default"), ("Iterated ReliefF", "paper")}
FEWER = {"XOR": 30, "ZZ": 30, "Main 5%": 50, "Main 10%": 20, "Main 15%": 10}


def pieces(full):
    found = {}
    for model, method, mode in itertools.product(MODELS, METHODS, papers.MODES):
        replicates = FEWER[model] if (method, mode) in SLOW and not full else 100
        study = (MODELS[model], method, METHODS[method], mode, replicates)
        found |= papers.power_pieces({"year": 2007, "model": model}, *study, cases=500, snps=1500)
    return found


def paired(runs):
    """On the data sets that both saw: where only cooling succeeds, and where only the other."""
    found = runs.pivot(index=["mode", "model", "replicate"], columns="method", values="in_top")
    rows = {}
    for mode, other in itertools.product(papers.MODES, list(METHODS)[1:]):
        lead = (found[COOLING] - found[other]).dropna()[mode]
        wins, losses = int((lead > 0).sum()), int((lead < 0).sum())
        p = stats.binomtest(wins, wins + losses).pvalue if wins + losses else 1
        rows[mode, other] = {"of": len(lead), "wins": wins, "losses": losses, "p": f"{p:.2g}"}
    return pd.DataFrame(rows).T


def plot(runs, options):
    figure, axes = papers.panels(2, 1, 4.8)
    summary = runs.groupby(["mode", "method", "model"]).in_top.agg(["mean", "size"])
    for ax, mode in zip(axes[:, 0], papers.MODES, strict=True):
        style.styled(ax)
        for i, method in enumerate(METHODS):
            share, size = summary.loc[mode, method].loc[list(MODELS)].to_numpy().T
            spread = 100 * abs(np.array(wilson(share, size)) - share)
            places = np.arange(len(MODELS)) + (i - 2) * 0.13
            ax.errorbar(places, 100 * share, spread, linestyle="", label=method, **style.series(i))
        ax.set_xticks(range(len(MODELS)), MODELS)
        ax.set_title("paper=True" if mode == "paper" else mode, fontsize=10)
    figure.supylabel("Both loci in the top 100 (%)", fontsize=10)
    papers.save(figure, options, "paper-2007.png")


@papers.command
def main(**options):
    given = papers.Options(**options)
    results = papers.collect(pieces(given.full), given)
    for title, how, scale in (
        ("Both loci in the top 100, %", "mean", 100),
        ("Data sets", "size", 1),
    ):
        table = results.pivot_table("in_top", ["mode", "method"], "model", how)[list(MODELS)]
        papers.show(title, scale * table)
    papers.show("Evaporative cooling against each other method, with a sign test", paired(results))
    plot(results, given)
