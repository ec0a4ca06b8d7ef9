"""The default study: its power beside each single method, and its time."""

import math
import os
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import click
import numpy as np
import pandas as pd
from scipy.special import expit

import pyepi
from benchmarks.shared.measure import header, row
from pyepi import simulate
from pyepi.data.outcomes import Measurements
from pyepi.data.planes import MISSING
from pyepi.followup.rerun import call
from pyepi.io.bed import write_bed
from pyepi.runtime.pool import thread_count

SNPS, LEVEL = 100, 0.05
PROXY_R2 = 0.5  # a named SNP stands for a true one from this r² on
NOISE_RUNS = 200  # that set the threshold of a method with no test

main = click.Group()


def of_model(model, cases, r2, seed):
    data, truth = simulate.sample(model, cases=cases, snps=SNPS, r2=r2, seed=seed, threads=1)
    return data, truth.variables


def with_product(data, size, measured, seed):
    """An outcome that follows the product of two common SNPs, one from each half of the data."""
    rng, codes = np.random.default_rng([seed, 1]), data.codes()
    X = np.ma.masked_equal(codes, MISSING).astype(float)
    X = (X - X.mean(axis=1, keepdims=True)).filled(0)
    common = np.flatnonzero(X.var(axis=1) > 0.3)
    pair = [rng.choice(common[(common < SNPS / 2) == first]) for first in (True, False)]
    effect = size * X[pair].prod(axis=0) / X[pair].prod(axis=0).std()
    y = (
        effect + rng.normal(size=len(effect))
        if measured
        else rng.random(len(effect)) < expit(effect)
    )
    outcome = pyepi.Dataset(codes[:1].T % 3, y).outcome
    return data.replace(outcome=outcome), [data.names[i] for i in pair]


def product(size, measured, seed):
    return with_product(of_model(None, 200, 1, seed)[0], size, measured, seed)


@cache
def real_genotypes():
    path = Path(os.environ["PYEPI_TEST_DATA"]) / "for_exercise/for_exercise.bed"
    data = pyepi.qc(pyepi.read(path), progress=False).data
    first_component = pyepi.principal_components(data, 1)[:, 0]
    return data.take(rows=np.flatnonzero(first_component > 0))  # one of its two populations


def in_real_ld(size, seed):
    """Two stretches of 50 SNPs, far apart, in a file of their own."""
    real, rng = real_genotypes(), np.random.default_rng([seed, 2])
    third = real.n_variables // 3
    starts = rng.integers(third - SNPS, size=2) + np.array([0, 2 * third])
    with tempfile.TemporaryDirectory() as folder:
        some = real.take(columns=(starts[:, None] + np.arange(SNPS // 2)).ravel())
        write_bed(some, Path(folder, "some.bed"))
        data = pyepi.read(Path(folder, "some.bed"))
    return with_product(data.with_target(rng.permutation(data.y)), size, False, seed)


# From a seed, the data and its true SNPs. Each is weakened to middling power.
MODELS = {
    "odds 1": partial(of_model, simulate.odds(1, effect=1.0, maf=0.3), 200, 1),
    "odds 2": partial(of_model, simulate.odds(2, effect=0.7, maf=0.3), 200, 1),
    "odds 3": partial(of_model, simulate.odds(3, effect=1.2, maf=0.3), 200, 1),
    "XOR": partial(of_model, simulate.xor(), 200, 0.75),
    "ZZ": partial(of_model, simulate.zz(), 200, 0.53),
    "weak main": partial(of_model, simulate.weak_main(heritability=0.1), 200, 1),
    "five": partial(of_model, simulate.five_interactions(), 500, 1),
    "product": partial(product, 0.55, False),
    "measured": partial(product, 0.25, True),
    "real LD": partial(in_real_ld, 0.48),
    "false: noise": partial(of_model, None, 200, 1),
    "false: one SNP": partial(of_model, simulate.main_effect(odds_ratio=2.2), 200, 1),
}
# Those whose shuffled outcomes set a threshold. The others have that of "false: noise".
OWN_NOISE = ("five", "measured", "real LD")


def named(result):
    rows = zip(result.columns["variables"], result.columns["evidence"], strict=True)
    return {name for names, evidence in rows if evidence != "none" for name in names}


def followed(search, **options):
    """By itself, a search for sets names every bystander beside a strong SNP."""

    def method(data):
        hits = search(data, top=5, threads=1, **options)
        return named(pyepi.follow_up(data, hits, threads=1)) if named(hits) else set()

    return method


def selected(method):
    return lambda data: set(method(data, threads=1).selected)


def plink(data):
    """--epistasis, with Bonferroni's correction."""
    measured = isinstance(data.outcome, Measurements)
    with tempfile.TemporaryDirectory() as folder:
        stem = Path(folder, "study")
        write_bed(data, stem.with_suffix(".bed"))
        words = ["--bfile", stem, "--out", stem, "--allow-no-sex", "--threads", "1", "--epistasis"]
        words += ["--epi1", str(LEVEL / math.comb(SNPS, 2)), "--memory", "200"]
        subprocess.run(["plink1.9", *words], check=True, capture_output=True)
        table = pd.read_csv(stem.with_suffix(".epi.qt" if measured else ".epi.cc"), sep=r"\s+")
    return {*table.SNP1, *table.SNP2}


def weights(method, column="score", **options):
    def scores(data):
        columns = call(method, data, threads=1, **options).columns
        return dict(zip(zip(columns["variable"]), columns[column], strict=True))

    return scores


def best_mdr(data):
    result = pyepi.mdr(data, top=1, threads=1, background=False)
    return {tuple(result.selected): max(result.columns["score"])}


TESTING = {
    "study": lambda data: named(pyepi.run_study(data, threads=1)),
    "single SNPs": lambda data: named(pyepi.scan(data, order=1, top=20, threads=1)),
    "pairs, G²": followed(pyepi.scan, statistic="g2"),
    "BOOST": followed(pyepi.scan, statistic="boost"),
    "additive": followed(pyepi.scan, statistic="additive"),
    "genotypic": followed(pyepi.scan, statistic="genotypic"),
    "PLINK --epistasis": plink,
    "Exhaustive-IGain": followed(pyepi.exhaustive_igain),
    "MBS-IGain": followed(pyepi.mbs_igain),
    "MBS": followed(pyepi.mbs),
    "REGAL": followed(pyepi.regal),
    "LEAP": followed(pyepi.leap),
    "DASSO-MB": selected(pyepi.dasso_mb),
    "IAMB": selected(pyepi.iamb),
    "BEAM": selected(pyepi.beam),
    "stepPLR": selected(pyepi.step_plr),
    "SWSFS": selected(pyepi.swsfs),
}
# These have no quick test. They name what beats the best score of 95% of noise studies.
SCORING = {
    "MDR": best_mdr,
    "ReliefF": weights(pyepi.relieff),
    "MultiSURF": weights(pyepi.multisurf),
    "iterated ReliefF": weights(pyepi.iterated_relieff),
    "cooling": weights(pyepi.evaporative_cooling, "weight", keep=20),
    "chi-square": weights(pyepi.chi_square),
    "mutual information": weights(pyepi.mutual_information),
}


def best_of_noise(method, model, seed):
    data = MODELS[model](10**6 + seed)[0]
    shuffled = data.with_target(np.random.default_rng(seed).permutation(data.y))
    return max(SCORING[method](shuffled).values())


def outcome(method, model, least, seed):
    """Are the true SNPs named? For "five", their share; for the last two, is another named?"""
    data, true = MODELS[model](seed)
    if method in TESTING:
        found = TESTING[method](data)
    else:
        found = {
            n for names, score in SCORING[method](data).items() if score > least for n in names
        }
    if model.startswith("false"):
        return bool(found - set(true))
    codes = np.ma.masked_equal(data.codes(data.index([*true, *found])), MISSING)
    r2 = np.ma.corrcoef(codes)[: len(true), len(true) :] ** 2 if model == "real LD" else None
    is_named = np.isin(true, [*found]) if r2 is None else (r2 > PROXY_R2).filled(False).any(axis=1)
    return is_named.mean() if model == "five" else is_named.all()


@main.command()
@click.argument("methods", nargs=-1, type=click.Choice([*TESTING, *SCORING]))
@click.option("--runs", default=200)
@click.option("--first-seed", default=0)
@click.option("--workers", type=int)
def power(methods, runs, first_seed, workers):
    """The study beside each single method, in percent. Needs PYEPI_TEST_DATA and plink1.9."""
    seeds = range(first_seed, first_seed + runs)
    header("method", *MODELS, "mean power")
    with ProcessPoolExecutor(thread_count(workers)) as processes:

        @cache
        def threshold(method, model):
            best = processes.map(partial(best_of_noise, method, model), range(NOISE_RUNS))
            return np.quantile([*best], 1 - LEVEL)

        for method in methods or [*TESTING, *SCORING]:
            shares = {}
            for model in MODELS:
                noise = model if model in OWN_NOISE else "false: noise"
                least = threshold(method, noise) if method in SCORING else None
                found = processes.map(partial(outcome, method, model, least), seeds, chunksize=10)
                shares[model] = 100 * np.mean([*found])
            mean = np.mean([share for model, share in shares.items() if "false" not in model])
            row(method, *(f"{share:.3g}" for share in (*shares.values(), mean)))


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
