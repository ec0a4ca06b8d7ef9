"""Han, Park and Chen 2010: DASSO-MB beside BEAM, an SVM, MDR and stepPLR. See docs/papers.md."""

import itertools
from functools import partial

import numpy as np
import pandas as pd
from scipy import stats

import pyepi
from benchmarks.shared import papers
from pyepi.report import style

MAFS, EFFECTS = (0.05, 0.1, 0.2, 0.5), {1: 0.3, 2: 0.3, 3: 0.6}
SETTINGS = list(itertools.product(EFFECTS, (0.7, 1.0), MAFS))
DESIGN = {"cases": 1000, "snps": 100, "noise_maf": (0.001, 0.5)}
KEYS = ["model", "r2", "maf"]

# Table 2, in the order of SETTINGS: successes of 50, and their mean false positives.
TABLE_2 = {
    "DASSO-MB": (
        "0 0 0 32  0 0 0 46  0 8 26 18  10 22 42 33  24 44 47 11  34 50 49 31",
        "0 0 0 .16  0 0 0 .11  0 0 .12 0  0 .05 .05 .03  .04 .14 .02 .09  .03 .08 .04 .06",
    ),
    "BEAM": (
        "0 0 0 22  0 0 0 36  0 2 10 9  8 7 17 27  21 24 32 11  33 47 43 31",
        "0 0 0 .05  0 0 0 .07  0 0 .3 .11  .13 0 .24 .11  .14 0 .09 .09  .03 .04 .09 .1",
    ),
    "SVM": (
        "1 1 0 33  0 0 1 43  0 2 14 21  1 3 22 33  1 6 29 29  5 23 42 38",
        "3 3 0 .7  0 0 2 .76  0 1.5 .93 .8  2 .67 1.18 .94  1 1.83 .83 .83  1.6 1.52 .64 .55",
    ),
}


def mdr(data, paper=False, seed=0, threads=1):
    options = {"paper": paper, "seed": seed, "threads": threads, "progress": False}
    return pyepi.mdr(data, max_order=4, filter=10, **options).selected


METHODS = {  # and the data sets that each gets without --full
    "DASSO-MB": (pyepi.dasso_mb, 50),
    "DASSO-MB at 0.001": (partial(pyepi.dasso_mb, level=0.001), 50),
    "BEAM": (pyepi.beam, 50),
    "MDR": (mdr, 20),
    "stepPLR": (pyepi.step_plr, 20),
    "SVM": (pyepi.swsfs, 1),
}


def disease(model, maf):
    return pyepi.simulate.odds(model, effect=EFFECTS[model], maf=maf)


def pieces(full):
    found = {}
    for method, mode, (model, r2, maf) in itertools.product(METHODS, papers.MODES, SETTINGS):
        function, replicates = METHODS[method]
        if "0.001" in method and mode == "default":
            continue
        if method == "SVM" and mode == "paper" and (r2, maf) != (1, 0.5) and not full:  # 40 s each
            continue
        setting = {"year": 2010, "model": model, "r2": r2, "maf": maf}
        study = (partial(disease, model, maf), method, function, mode, 50 if full else replicates)
        found |= papers.power_pieces(setting, *study, **DESIGN, r2=r2)
    return found


def published():
    index = pd.MultiIndex.from_tuples(SETTINGS, names=KEYS)
    return tuple(
        pd.DataFrame({name: map(float, rows[i].split()) for name, rows in TABLE_2.items()}, index)
        for i in range(2)
    )


def model_1_in_theory():
    """With r² = 1: of 50 data sets, how many have both loci pass at 0.01.

    A locus has 2 degrees of freedom alone, and 6 given the other.
    """
    rows = {}
    for maf in MAFS:
        risk, share = disease(1, maf).margin(0), stats.binom.pmf(range(3), 2, maf)
        cases, controls = (share * f / (share @ f) for f in (risk, 1 - risk))
        shift = 1000 * np.sum((cases - controls) ** 2 / (cases + controls))
        passes = {f"{df} df": stats.ncx2.sf(stats.chi2.isf(0.01, df), df, shift) for df in (2, 6)}
        rows[maf] = {"non-centrality": shift} | {df: 50 * p**2 for df, p in passes.items()}
    return pd.DataFrame(rows)


def model_1_pruning(replicates=200):
    """At MAF 0.5 and r² = 1, as published: how often both loci are admitted, and kept."""
    admitted = kept = 0
    for seed in range(replicates):
        data, truth = pyepi.simulate.sample(disease(1, 0.5), **DESIGN, seed=seed, threads=1)
        found = pyepi.dasso_mb(data, paper=True, threads=1, progress=False)
        steps = found.trace
        admitted += set(truth.variables) <= set(steps[steps.action == "admit"].variables.sum())
        kept += set(truth.variables) <= set(found.selected)
    return pd.Series({"admitted": admitted, "kept": kept}) / replicates


def plot(lenient, theirs, options):
    figure, axes = papers.panels(2, 3, 5)
    for (model, r2), ours in lenient.groupby(["model", "r2"]):
        ax, places = style.styled(axes[int(r2), model - 1]), range(len(MAFS))
        table = theirs["DASSO-MB"][model, r2]
        ax.bar(places, table, 0.5, color="#CCCCCC", label="Table 2")
        lines = {
            "paper=True": ("DASSO-MB", "paper"),
            "paper=True, level=0.001": ("DASSO-MB at 0.001", "paper"),
            "default": ("DASSO-MB", "default"),
        }
        for i, (label, column) in enumerate(lines.items()):
            ax.plot(places, ours[column], label=label, **style.series(i))
        ax.set_xticks(places, MAFS)
        ax.set_title(f"Model {model}, r² = {r2:g}", fontsize=10)
    figure.supxlabel("Minor allele frequency", fontsize=10)
    figure.supylabel("DASSO-MB: lenient successes of 50", fontsize=10)
    papers.save(figure, options, "paper-2010.png")


@papers.command
def main(**given):
    options = papers.Options(**given)
    runs = papers.collect(pieces(options.full), options)
    runs["among_successes"] = runs.false_positives.where(runs.lenient == 1)
    criteria = ["strict", "lenient", "false_positives", "among_successes"]
    means = runs.groupby([*KEYS, "method", "mode"])[criteria].mean().unstack(["method", "mode"])
    successes, false = published()
    papers.show("Strict successes, scaled to 50", 50 * means.strict)
    papers.show("Lenient successes, scaled to 50", 50 * means.lenient)
    papers.show("False positives among lenient successes", means.among_successes)
    papers.show("Table 2: lenient successes", successes)
    by_method = runs.groupby(["method", "mode"])
    papers.show("All settings", by_method[criteria].mean().assign(data_sets=by_method.size()))
    pooled = {
        "lenient": successes.mean() / 50,
        "among": (successes * false).sum() / successes.sum(),
    }
    papers.show("Table 2, all settings", pd.DataFrame(pooled))
    ours = runs[runs.method.isin(TABLE_2)].pivot_table("lenient", "model", ["method", "mode"])
    papers.show("Lenient power by model", ours)
    papers.show("Table 2: lenient power by model", successes.groupby("model").mean() / 50)
    papers.show("Model 1 in theory, by MAF", model_1_in_theory())
    papers.show("Model 1: both loci", model_1_pruning())
    plot(50 * means.lenient, successes, options)
