"""Zeng, Jiang and Neapolitan 2016: Exhaustive-IGain beside MBS-IGain. See docs/papers.md."""

import itertools
import zlib
from functools import partial
from pathlib import Path

import click
import numpy as np
import pandas as pd

import pyepi
from benchmarks.shared import papers
from pyepi import simulate
from pyepi.report import style

METHODS = {"Exhaustive-IGain": pyepi.exhaustive_igain, "MBS-IGain": pyepi.mbs_igain}
HERITABILITIES, MAFS = (0.01, 0.05, 0.1, 0.2), (0.1, 0.2, 0.3, 0.4)
TABLES = 3  # random models for each heritability and MAF; the paper has one
BEST = (0.2, 54)  # the threshold and the alpha that the paper plots
FIRST = range(1, 26)
HOW = {"threads": 1, "progress": False}


def compare(model, cases, grid, **setting):
    """Both searches, in both modes, on one data set of 40 SNPs."""
    seed = zlib.crc32(repr(setting).encode())
    data, truth = simulate.sample(model, cases=cases, snps=40, seed=seed, threads=1)
    rows = []
    for method, mode, (threshold, alpha) in itertools.product(METHODS, papers.MODES, grid):
        options = {"threshold": threshold, "alpha": alpha}
        found = METHODS[method](data, max_order=5, paper=papers.MODES[mode], **options, **HOW)
        scores = [simulate.evaluate(found, truth, top=k) for k in FIRST]
        row = {"method": method, "mode": mode, "listed": len(found)} | options | setting
        row |= {name: [score[name] for score in scores] for name in ("power1", "power2")}
        row |= {"first": scores[0]["power2"] == 1, "verdict": scores[0]["interaction"]}
        each = [simulate.best_jaccard(found.columns["variables"][:12], s) for s in truth.sets]
        rows.append(row | {"false_alarm": scores[0]["false_alarm"], "each": each})
    return rows


def pure(order, heritability, maf, replicate):
    try:
        model = simulate.pure(order, heritability=heritability, maf=maf, seed=replicate)
    except pyepi.InputError:  # no pure table has that heritability at that MAF
        return []
    setting = {"heritability": heritability, "maf": maf, "replicate": replicate}
    return compare(
        model, 5000 if order == 4 else 1000, [BEST], model_name=f"{order} SNPs", **setting
    )


def five(replicate):
    grid = list(itertools.product((0.1, 0.2), (9, 54, 128)))
    return compare(simulate.five_interactions(), 1000, grid, model_name="five", replicate=replicate)


def pieces():
    cells = itertools.product((2, 3, 4), HERITABILITIES, MAFS, range(TABLES))
    found = {"2016-pure-" + "-".join(map(str, cell)): partial(pure, *cell) for cell in cells}
    return found | {f"2016-five-{i}": partial(five, i) for i in range(10)}


def mean_curve(curves):
    return np.mean(list(curves), axis=0)


def plot(runs, options):
    figure, axes = papers.panels(1, 4, 3.1)
    for ax, (name, rows) in zip(axes[0], runs.groupby("model_name"), strict=True):
        style.styled(ax)
        for (i, method), mode in itertools.product(enumerate(METHODS), papers.MODES):
            curve = mean_curve(rows[(rows.method == method) & (rows["mode"] == mode)].power2)
            look = style.series(i) | {"linestyle": "--" if mode == "paper" else "-"}
            label = f"{method}, {'paper=True' if mode == 'paper' else mode}"
            ax.plot(FIRST, curve, label=label, markevery=6, markersize=4, **look)
        ax.set_title("Five interactions (stand-in)" if name == "five" else f"Pure, {name}", size=10)
        ax.set(ylim=(0, 1.03), xlabel="First K sets")
    axes[0, 0].set_ylabel("Power2")
    papers.save(figure, options, "paper-2016.png")


def simulations(options):
    runs = papers.collect(pieces(), options)
    runs["power1_15"] = [curve[14] for curve in runs.power1]
    runs["power2_12"] = [curve[11] for curve in runs.power2]
    runs["full"] = runs.listed == 100
    runs["listed_unless_full"] = runs.listed.where(~runs.full)
    mixed, alone = runs[runs.model_name == "five"], runs[runs.model_name != "five"]
    by = alone.groupby(["model_name", "method", "mode"])
    counts = by[["first", "verdict", "full", "false_alarm"]].sum().assign(of=by.size())
    papers.show("Pure models", counts.join(by[["power2_12", "listed_unless_full"]].mean()))
    exhaustive = alone[alone.method == "Exhaustive-IGain"]
    shares = exhaustive.pivot_table("first", ["model_name", "mode", "heritability"], "maf")
    papers.show("Exhaustive-IGain ranks the true set first (NaN: no such model)", shares)
    by = mixed.groupby(["method", "mode", "threshold", "alpha"])
    each = by.each.apply(lambda values: mean_curve(values).round(2))
    means = by[["power1_15", "power2_12", "listed", "false_alarm"]].mean()
    papers.show("Five interactions; `each` is Power2(12) of each", means.join(each))
    plot(runs[(runs.threshold == BEST[0]) & (runs.alpha == BEST[1])], options)


def read_current(path, years):
    columns = [
        *("Tumor Other Histologic Subtype", "Inferred Menopausal State", "Hormone Therapy"),
        *("Neoplasm Histologic Grade", "Tumor Stage", "ER Status", "PR Status", "HER2 Status"),
        *("Chemotherapy", "Radio Therapy"),
    ]
    bins = {"Age at Diagnosis": 5, "Tumor Size": [20, 50]}
    bins["Lymph nodes examined positive"] = [0, 1, 3, 5, 9]
    outcome = {"target": "Patient's Vital Status", "time": "Overall Survival (Months)"}
    return read(path, years, columns, bins, outcome)


def read_older(folder, years):
    columns = [
        *("HISTOLOGICAL_SUBTYPE", "INFERRED_MENOPAUSAL_STATE", "HORMONE_THERAPY", "GRADE"),
        *("TUMOR_STAGE", "ER_STATUS", "PR_STATUS", "HER2_STATUS", "CHEMOTHERAPY", "RADIO_THERAPY"),
    ]
    bins = {"AGE_AT_DIAGNOSIS": 5, "TUMOR_SIZE": [20, 50]}
    outcome = {"target": "VITAL_STATUS", "time": "OS_MONTHS"}
    outcome["phenotypes"] = folder / "data_clinical_patient.txt"
    return read(folder / "data_clinical_sample.txt", years, columns, bins, outcome)


def read(path, years, columns, bins, outcome):
    """The data, and the names of histology, menopausal state and hormone therapy."""
    horizon = {"case": "Died of Disease", "within": 12 * years}
    return pyepi.read(path, columns=[*columns, *bins], bins=bins, **horizon, **outcome), columns[:3]


def metabric(reader, path):
    for years in (5, 10, 15):
        data, (histology, menopause, hormone) = reader(path, years)
        print(f"\n{path.name} at {years} years: {data.n_samples:,} patients")
        claimed = {
            5: [(histology, menopause), (histology, hormone)],
            10: [(hormone, menopause)],
            15: [(histology, menopause)],
        }
        wanted = ["variables", "interaction_power", "bnpp", "p_interaction"]
        for mode, paper in papers.MODES.items():
            scores = [pyepi.score(data, pair, paper=paper).table for pair in claimed[years]]
            print(f"The paper's pairs, {mode}:\n{pd.concat(scores)[wanted].to_string(index=False)}")
            found = pyepi.exhaustive_igain(data, max_order=5, paper=paper, **HOW).table
            strong = found[(found.interaction_power > 0.4) | (found.evidence == "interaction")]
            print(f"{len(found)} sets listed; those with IP > 0.4, or the verdict of interaction:")
            print(strong[[*wanted, "evidence"]].to_string(index=False))
        pairs = pyepi.scan(data, statistic="boost", **HOW)
        tested = pyepi.permutation_test(data, pairs, test="interaction", **HOW).table
        passing = tested[tested.p_interaction_bootstrap <= 0.05]
        print("Pairs that pass the bootstrap test of interaction:")
        print(passing[["variables", "p_interaction_bootstrap"]].to_string(index=False))


@papers.command
@click.option("--metabric", "current", type=Path, help="brca_metabric_clinical_data.tsv")
@click.option("--older", type=Path, help="The folder with data_clinical_patient.txt.")
def main(current, older, **options):
    for reader, path in ((read_current, current), (read_older, older)):
        if path:
            metabric(reader, path)
    simulations(papers.Options(**options))
