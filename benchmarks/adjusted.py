"""What the adjusted screen loses, its far tail, and its answers on real measured traits.

It finds the public data through PYEPI_TEST_DATA.
"""

import itertools
import math

import click
import numpy as np
import pandas as pd

import pyepi
from benchmarks import validation
from benchmarks.shared import cohorts
from benchmarks.shared.measure import header, row
from pyepi.data import planes
from pyepi.inference.adjustment import Adjustment
from pyepi.inference.background import fit_background
from pyepi.inference.referee import Referee
from pyepi.inference.verdict import Verdict
from pyepi.runtime.pool import within_threads

STATISTICS = ("additive", "genotypic")
PAIRS = 10  # are planted, so that some pass narrowly
TOP, LONG_LIST = 100, 2001  # a list past 2,000 is screened in finer strata, and 2,000 are refitted


@click.group()
def main():
    """Check the additive and genotypic statistics."""


def mice(rng):
    """The real %CD8, with the planted pairs on top."""
    data = pyepi.read(cohorts.public("mice/mouse_hs1940.bed"))
    codes = data.codes().T
    X = np.where(codes == planes.MISSING, np.nan, codes)
    return cohorts.placed(X, data.y + products(rng, X, 0.07 * data.y.std()), data.variants)


def hapmap(rng):
    """The risk is 80% in the African populations, and 20% in the others."""
    X, variants = cohorts.genotypes("hapmap3/hapmap3.bed")
    fam = pd.read_csv(cohorts.public("hapmap3/hapmap3.fam"), sep=r"\s+", header=None)
    table = pd.read_csv(cohorts.public("hapmap3/populations.txt"), sep="\t", index_col="IID")
    african = table.population[fam[1]].isin(["YRI", "LWK", "MKK", "ASW"]).to_numpy()
    log_odds = np.log(4) * np.where(african, 1, -1) + products(rng, X, 1.5)
    return cohorts.placed(X, rng.logistic(size=len(X)) < log_odds, variants)


def missing_calls(rng):
    X, variants = cohorts.human(rng, 1000, 5000)
    covariates = pd.DataFrame(rng.normal(size=(len(X), 3)))
    y = covariates[0] + products(rng, X, 0.24) + rng.normal(size=len(X))
    X = np.where(rng.random(X.shape) < 0.1, np.nan, X)
    return cohorts.placed(X, y, variants, covariates=covariates)


def products(rng, X, size):
    """Pairs among the first hundred SNPs and the last hundred. The weakest has half this `size`."""
    values = cohorts.centred(X)
    first, second = (rng.choice(cohorts.common(part), PAIRS) for part in (X[:, :100], X[:, -100:]))
    terms = values[:, first] * values[:, -100:][:, second]
    return terms / terms.std(axis=0) @ np.linspace(size / 2, size, PAIRS)


@within_threads
def brute_force(data, columns, product, threads):
    """By each pair's names, its refit."""
    referee = Referee(fit_background(data, Adjustment(threads=threads, progress=False)))
    ordered = sorted(columns, key=data.names.__getitem__)
    log_tests, found = math.log(math.comb(len(columns), 2)), {}
    for pair in itertools.combinations(ordered, 2):
        verdict = Verdict(pair, log_tests, product=product)
        test = referee.interaction(verdict)
        if verdict.passes(np.fmin(test.log_p, test.raw_log_p)):
            test = referee.review(verdict).interaction
        found[tuple(data.names[i] for i in pair)] = np.nan_to_num(test.log_p)
    return pd.Series(found), math.log(0.05) - log_tests


@main.command()
@click.option("--snps", default=500, help="Of these, every pair is refitted.")
@click.option("--threads", default=1)
def loss(snps, threads):
    """What a scan loses against refits of all pairs; and, in a whole file, against a long list."""
    header("data", "statistic", "reference", "pairs", "pass", "of those, lost", f"lost of {TOP}")
    for make, statistic in itertools.product((mice, hapmap, missing_calls), STATISTICS):
        data = make(np.random.default_rng(0))
        how = {"statistic": statistic, "threads": threads, "progress": False}
        columns = [*range(snps // 2), *range(data.n_variables - snps // 2, data.n_variables)]
        names = [data.names[i] for i in columns]
        long = pyepi.scan(data, top=LONG_LIST, **how).table.set_index("variables")
        needed = math.log(0.05 / math.comb(data.n_variables, 2))
        references = {
            "every refit": (
                names,
                *brute_force(data, columns, statistic == "additive", threads=threads),
            ),
            "a long list": (data.names, long.log10_p_interaction * math.log(10), needed),
        }
        for title, (searched, log_p, threshold) in references.items():
            ranked = np.sort(log_p.to_numpy())
            passing = ranked[ranked <= threshold]
            counts = [len(passing)]
            for best in (passing, ranked[:TOP]):
                own = pyepi.scan(data, variables=searched, top=max(len(best), TOP), **how).table
                # Proxies tie, so a row is lost only if the scan has no row with its p.
                same = np.isclose(best[:, None] / math.log(10), own.log10_p_interaction, atol=1e-5)
                counts.append((~same.any(axis=1)).sum())
            row(make.__name__, statistic, title, f"{math.comb(len(searched), 2):,}", *counts)


def null_outcomes(rng, X):
    """By name, the arguments of a Dataset and of a scan."""
    n, sex = len(X), rng.integers(2, size=len(X))
    spread = 1.6 ** cohorts.centred(X[:, cohorts.common(X)[0]]) * np.where(sex, 1.5, 0.5)
    event, seen = rng.exponential(size=n), rng.uniform(0, 0.25, n)
    return {
        "normal": ({"y": rng.normal(size=n)}, {}),
        "skewed, raw scale": ({"y": rng.exponential(size=n)}, {"transform": "none"}),
        "heavy tails, raw scale": ({"y": rng.standard_t(2.5, n)}, {"transform": "none"}),
        "variance by sex and by one SNP": (
            {"y": sex + spread * rng.normal(size=n), "covariates": pd.DataFrame({"sex": sex})},
            {},
        ),
        "survival, 88% censored": ({"y": event <= seen, "time": np.minimum(event, seen)}, {}),
    }


@main.command()
@click.option("--snps", default=20_001)
@click.option("--samples", default=1000)
@click.option("--threads", type=int)
def tail(snps, samples, threads):
    """How many null pairs have p below 1e-6 and 1e-8. Half of the SNPs have a MAF under 7%."""
    rng, pairs = np.random.default_rng(0), math.comb(snps, 2)
    X = rng.binomial(2, np.geomspace(0.5, 0.01, snps), (samples, snps)).astype(np.int8)
    header("outcome", *(f"{name}, {level}" for name in STATISTICS for level in ("1e-6", "1e-8")))
    row("expected", *[f"{pairs * 1e-6:.0f}", f"{pairs * 1e-8:.0f}"] * 2)
    for title, (outcome, options) in null_outcomes(rng, X).items():
        data, counts = pyepi.Dataset(X, **outcome), []
        for statistic in STATISTICS:
            found = pyepi.scan(data, statistic=statistic, max_p=1e-6, threads=threads, **options)
            counts += [len(found), (found.table.p_interaction <= 1e-8).sum()]
        row(title, *counts)


@main.command()
@click.option("--runs", default=100)
def stratified(runs):
    """How often a scan finds a planted pair among two populations with 80% and 20% cases."""
    counts = pd.DataFrame(0, STATISTICS, ["scan", "its own refit", "the true null"])
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        cohort = cohorts.two_populations(rng, odds=4, snps=400)
        pair, log_odds = validation.planted(cohort, rng)
        data, truth = cohort.draw(log_odds)
        names, needed = tuple(sorted(data.names[i] for i in pair)), 0.05 / math.comb(400, 2)
        known = validation.known_null(data, pair, truth, None, threads=1)[::-1]
        for statistic, log_p in zip(STATISTICS, known, strict=True):
            how = {"statistic": statistic, "threads": 1}
            found = names in validation.interactions(pyepi.scan(data, top=5, **how))
            alone = pyepi.scan(data, variables=names, **how).table.p_interaction[0]
            counts.loc[statistic] += [found, alone <= needed, math.exp(log_p) <= needed]
    header("statistic", *counts)
    for statistic, found in counts.iterrows():
        row(statistic, *found)


@main.command()
@click.option("--budget", type=float, help="Of each study. By default the study's own.")
@click.option("--threads", type=int)
def yeast(budget, threads):
    """How many of the known pairs a study of each trait finds, by their chromosomes."""
    folder = cohorts.public("yeast")

    def chromosomes(names):
        return frozenset(name.split("_")[0] for name in names)

    header("trait", "known", "found", "other interactions")
    totals = np.zeros(3, int)
    for trait, pairs in pd.read_csv(folder / "pairs.tsv", sep="\t").groupby("trait"):
        data = pyepi.read(folder / "yeast.bed", phenotypes=folder / "traits.tsv", target=trait)
        study = pyepi.run_study(data, budget=budget, threads=threads, progress=False)
        found = set(map(chromosomes, validation.interactions(study)))
        known = set(map(chromosomes, zip(pairs.a, pairs.b, strict=True)))
        counts = [len(known), len(known & found), len(found - known)]
        totals += counts
        row(trait, *counts)
    row("all", *totals)
