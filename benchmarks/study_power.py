"""The default study: the figures of docs/study.md."""

import os
import tempfile
import time
from functools import cache, partial
from pathlib import Path

import click
import numpy as np

import pyepi
from pyepi import simulate

SNPS = 100
# The model, the number of cases, and r² with the typed markers: chosen for middling power.
MODELS = {
    "odds 1": (simulate.odds(1, effect=1.0, maf=0.3), 200, 1),
    "odds 2": (simulate.odds(2, effect=0.7, maf=0.3), 200, 1),
    "odds 3": (simulate.odds(3, effect=1.2, maf=0.3), 200, 1),
    "XOR": (simulate.xor(), 200, 0.75),
    "ZZ": (simulate.zz(), 200, 0.53),
    "weak main": (simulate.weak_main(heritability=0.1), 200, 1),
    "five": (simulate.five_interactions(), 500, 1),
    "noise": (None, 200, 1),
    "one SNP": (simulate.main_effect(odds_ratio=2.2), 200, 1),
}

main = click.Group()


def named(result):
    rows = zip(result.columns["variables"], result.columns["evidence"], strict=True)
    return {name for names, evidence in rows if evidence != "none" for name in names}


def followed(search):
    """By itself, a search for sets names every bystander beside a strong SNP."""
    return lambda data: named(pyepi.follow_up(data, search(data, top=5, threads=1), threads=1))


def selected(method):
    return lambda data: set(method(data, threads=1).selected)


def calibrated(scores):
    """A method with no test of its own: names what beats the best score of 95% of noise studies."""

    @cache
    def threshold(cases):
        noise = (simulate.sample(None, cases=cases, snps=SNPS, seed=10**6 + s) for s in range(100))
        return np.quantile([max(scores(data).values()) for data, _ in noise], 0.95)

    def method(data):
        least = threshold(data.n_samples // 2)
        return {name for names, score in scores(data).items() if score > least for name in names}

    return method


def weights(method, column):
    def scores(data):
        columns = method(data, threads=1).columns
        return dict(zip(zip(columns["variable"]), columns[column], strict=True))

    return scores


def best_mdr(data):
    result = pyepi.mdr(data, top=1, threads=1)
    return {tuple(result.selected): max(result.columns["score"])}


METHODS = {
    "study": lambda data: named(pyepi.run_study(data, threads=1)),
    "single SNPs": lambda data: named(pyepi.scan(data, order=1, threads=1)),
    "pairs, G²": followed(pyepi.scan),
    "BOOST": followed(partial(pyepi.scan, statistic="boost")),
    "Exhaustive-IGain": followed(pyepi.exhaustive_igain),
    "MBS-IGain": followed(pyepi.mbs_igain),
    "DASSO-MB": selected(pyepi.dasso_mb),
    "BEAM": selected(pyepi.beam),
    "stepPLR": selected(pyepi.step_plr),
    "MDR": calibrated(best_mdr),
    "ReliefF": calibrated(weights(pyepi.relieff, "score")),
    "cooling": calibrated(weights(partial(pyepi.evaporative_cooling, keep=20), "weight")),
}


@main.command()
@click.argument("runs", default=50)
def power(runs):
    """The study beside each single method, on the three papers' models."""

    def outcome(found, true, label):
        if label in ("noise", "one SNP"):
            return bool(found - true)
        return len(found & true) / len(true) if label == "five" else found >= true

    print("| method |", " | ".join(MODELS), "|")
    studies = {
        label: [simulate.sample(model, cases=n, snps=SNPS, r2=r2, seed=s) for s in range(runs)]
        for label, (model, n, r2) in MODELS.items()
    }
    for name, method in METHODS.items():
        shares = (
            np.mean([outcome(method(data), set(truth.variables), label) for data, truth in own])
            for label, own in studies.items()
        )
        print(f"| {name} |", " | ".join(f"{100 * s:.0f}" for s in shares), "|", flush=True)


@main.command()
@click.argument("runs", default=4)
def planted(runs):
    """A pure pair planted in for_exercise. Needs PYEPI_TEST_DATA."""
    real = pyepi.read(Path(os.environ["PYEPI_TEST_DATA"]) / "for_exercise/for_exercise.bed")
    for seed in range(runs):
        data, truth = simulate.plant(simulate.xor(), pyepi.qc(real).data, prevalence=0.3, seed=seed)
        study = pyepi.run_study(data, budget=0.25, threads=1)
        print(truth.sets, study.table[["variables", "evidence", "hits"]].values.tolist())


@main.command()
@click.argument("seconds", default=30)
def speed(seconds):
    """CPU time and the plan for 500,000 SNPs, with a budget in core-seconds."""
    data, truth = simulate.sample(simulate.odds(2, effect=0.6, maf=0.3), snps=500_000)
    started = time.process_time()
    with tempfile.TemporaryDirectory() as out:
        study = pyepi.run_study(data, out=out, budget=seconds / 60, threads=1, progress=True)
    print(f"{time.process_time() - started:.0f} s; planted: {truth.sets}\n{study}")
