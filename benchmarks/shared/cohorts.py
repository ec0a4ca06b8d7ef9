"""Cohorts without an interaction, in which a set's own table is apt to show one.

The predictors are real where public data has them, and the outcomes are simulated. Each function
gives a `Cohort`, which can also draw its outcome with one more effect: a planted pair.
"""

import functools
import math
import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit

import pyepi
from pyepi.data import planes
from pyepi.data.variables import Variants

MICE = 1000  # of the 1,940, so that a run takes seconds
METABRIC_COLUMNS = [
    *("Age at Diagnosis", "Tumor Size", "Nottingham prognostic index", "Mutation Count"),
    *("Lymph nodes examined positive", "Neoplasm Histologic Grade", "Tumor Stage", "Cellularity"),
    *("Chemotherapy", "Hormone Therapy", "Radio Therapy", "Type of Breast Surgery", "ER Status"),
    *("PR Status", "HER2 Status", "Inferred Menopausal State", "Primary Tumor Laterality"),
]


@dataclass
class Cohort:
    values: np.ndarray  # [sample, variable], in which a pair is planted
    hosts: np.ndarray  # the variables that may take it
    draw: Callable  # from each sample's further log odds: a Dataset, and the columns of the truth
    information: float  # on a unit of log odds, over all samples
    kinship: object = None  # the true one
    chromosome: np.ndarray = field(default=None)


def public(name):
    return Path(os.environ["PYEPI_TEST_DATA"], name)


@functools.cache
def genotypes(name):
    """``X[sample, snp]`` of a public .bed's common autosomal SNPs, and where they lie."""
    fam = pd.read_csv(public(name).with_suffix(".fam"), sep=r"\s+", header=None, dtype=str)
    outcome = pd.DataFrame({"FID": fam[0], "IID": fam[1], "any": np.arange(len(fam)) % 2})
    data = pyepi.read(public(name), phenotypes=outcome, target="any", case=1, regions="autosomes")
    codes = data.codes()
    X = np.where(codes == planes.MISSING, np.nan, codes).astype(np.float32).T
    frequency = np.nanmean(X, axis=0) / 2
    kept = np.flatnonzero((abs(frequency - 0.5) < 0.49) & (data.variants.position > 0))
    return X[:, kept], data.variants.take(kept)


def placed(X, y, variants, **more):
    data = pyepi.Dataset(X, y, **more)
    return data.replace(variables=replace(data.variables, variants=variants))


def far_apart(count):
    """Each SNP 2 Mb from the next, along 20 chromosomes."""
    each = math.ceil(count / 20)
    chromosome = np.array([str(1 + i // each) for i in range(count)], object)
    place = 1 + np.arange(count) % each
    alleles = (np.full(count, letter, object) for letter in "AG")
    return Variants(chromosome, place * 2_000_000, *alleles)


def centred(X):
    return np.nan_to_num(X - np.nanmean(X, axis=0))


def common(X):
    return np.flatnonzero(abs(np.nanmean(X, axis=0) - 1) < 0.5)


def of_snps(rng, X, variants, log_odds, truth=None, kinship=None):
    """A case-control cohort. `truth` is the part of the log odds that a refit could know."""

    def draw(more):
        y = rng.random(len(X)) < expit(log_odds + more)
        return placed(X, y, variants), {"truth": log_odds if truth is None else truth}

    risk = expit(log_odds + np.zeros(len(X)))
    chromosome = variants and variants.chromosome
    return Cohort(X, common(X), draw, np.sum(risk * (1 - risk)), kinship, chromosome)


def unlinked(rng, n, count):
    return rng.binomial(2, rng.uniform(0.05, 0.5, count), (n, count)).astype(np.float32)


def clean(rng):
    return of_snps(rng, unlinked(rng, 2000, 1000), far_apart(1000), np.zeros(2000))


def wide(rng):
    """So many SNPs that their own tests decide if ancestry is sought. Here it is slight."""
    origin = np.arange(500) % 2
    X = rng.binomial(2, _populations(rng, 5500, 0.02)[origin]).astype(np.float32)
    return of_snps(rng, X, far_apart(5500), rng.uniform(0, 0.4) * (2 * origin - 1))


def mice(rng):
    X, variants = genotypes("mice/mouse_hs1940.bed")
    rows, columns = rng.permutation(len(X))[:MICE], np.arange(rng.integers(5), X.shape[1], 5)
    return X[rows], columns, variants.take(columns)


def polygenic(rng, X):
    """Genetic values of variance 1, from 1,000 of these SNPs; and the kinship that they have."""
    causal = centred(X[:, rng.choice(X.shape[1], 1000, replace=False)])
    causal /= np.maximum(causal.std(axis=0), 0.1)
    genetic = causal @ rng.normal(size=1000)
    return genetic / genetic.std(), (causal @ causal.T / 1000).astype(float)


def mice_polygenic(rng):
    """A liability with a heritability of 0.6, from 1,000 SNPs of which most are not typed."""
    X, typed, variants = mice(rng)
    genetic, kinship = polygenic(rng, X)
    log_odds = genetic * np.sqrt(0.6 / 0.4 * np.pi**2 / 3)
    cohort = of_snps(rng, X[:, typed], variants, log_odds, np.zeros(len(X)), kinship)
    return replace(cohort, information=0.4 * cohort.information)  # the liability is not observed


def _strong_snp(rng, X):
    column = rng.choice(common(X))
    return column, np.log(3) * centred(X[:, column]).astype(float)


def mice_strong_snp(rng):
    X, typed, variants = mice(rng)
    return of_snps(rng, X[:, typed], variants, _strong_snp(rng, X[:, typed])[1])


def human(rng, n, count=1000):
    """Mosaics of the Europeans of snpStats' for_exercise, with their LD, in five regions."""
    X, variants = genotypes("for_exercise/for_exercise.bed")
    stratum = pd.read_csv(public("for_exercise/subjects.tsv"), sep="\t").stratum
    people, size = np.flatnonzero(stratum == "CEU"), count // 5
    starts = np.arange(5) * (X.shape[1] // 5) + rng.integers(X.shape[1] // 5 - size, size=5)
    columns = (starts[:, None] + np.arange(size)).ravel()
    blocks = [X[:, block][rng.choice(people, n)] for block in np.split(columns, count // 100)]
    return np.hstack(blocks), variants.take(columns)


def _by_region(cohort):
    return replace(cohort, chromosome=np.arange(cohort.values.shape[1]) // 200)


def human_untyped(rng):
    """The cause, and every SNP with r² above 0.8 to it, is left out. So are the positions."""
    X, _ = human(rng, 2000)
    column, log_odds = _strong_snp(rng, X)
    values = centred(X)
    r2 = (
        (values[:, column] @ values) ** 2
        / np.maximum((values**2).sum(0), 1)
        / (values[:, column] ** 2).sum()
    )
    return _by_region(of_snps(rng, X[:, r2 < 0.8], None, log_odds))


def human_strong_snp(rng):
    X, variants = human(rng, 5000)
    return _by_region(of_snps(rng, X, variants, _strong_snp(rng, X)[1]))


def _populations(rng, count, fst):
    ancestral = rng.uniform(0.1, 0.9, count)
    return rng.beta(ancestral * (1 - fst) / fst, (1 - ancestral) * (1 - fst) / fst, (2, count))


def two_populations(rng, odds=7 / 3, snps=1000):
    """With these odds of being a case and their inverse, and an Fst of 0.15."""
    origin = np.arange(2000) % 2
    X = rng.binomial(2, _populations(rng, snps, 0.15)[origin]).astype(np.float32)
    return of_snps(rng, X, far_apart(snps), np.log(odds) * (2 * origin - 1))


def admixture(rng):
    """The risk rises steeply in the last third of one ancestry's share."""
    share, (first, second) = rng.beta(0.7, 0.7, 2000), _populations(rng, 1000, 0.2)
    X = rng.binomial(2, np.outer(share, first) + np.outer(1 - share, second)).astype(np.float32)
    return of_snps(rng, X, far_apart(1000), 3 * share**3 - 1)


def _repeated(rng, X, person, y_of, **more):
    """Rows that share their person's outcome, which `y_of` draws from the person's log odds."""
    variants = far_apart(X.shape[1])
    member = sparse.csr_array((np.ones(len(person)), (np.arange(len(person)), person)))

    def draw(further):
        return placed(X, y_of(further)[person], variants, **more), {}

    return Cohort(
        X, common(X), draw, (person.max() + 1) / 4, member @ member.T, variants.chromosome
    )


def duplicates(rng):
    """Of 1,400 people, 600 are in the file twice."""
    person = np.r_[0:1400, 0:600]
    X = unlinked(rng, 1400, 500)[person]
    return _repeated(rng, X, person, lambda more: rng.random(1400) < expit(more[:1400]))


def sib_pairs(rng):
    """500 pairs of full siblings, each pair of one class."""
    frequency = rng.uniform(0.05, 0.5, 1000)
    parents = rng.random((500, 2, 2, 1000)) < frequency
    passed = rng.integers(2, size=(2, 500, 2, 1, 1000))
    X = np.vstack([np.take_along_axis(parents, own, 2).sum(axis=(1, 2)) for own in passed])

    def y_of(more):
        return rng.random(500) < expit(more[:500] + more[500:])

    cohort = _repeated(rng, X.astype(np.float32), np.tile(np.arange(500), 2), y_of)
    return replace(cohort, information=1000 / 4)


def hapmap_candidates(rng):
    """Twenty SNPs of HapMap 3, with a risk that differs by population."""
    X, variants = genotypes("hapmap3/hapmap3.bed")
    fam = pd.read_csv(public("hapmap3/hapmap3.fam"), sep=r"\s+", header=None)
    table = pd.read_csv(public("hapmap3/populations.txt"), sep="\t", index_col="IID")
    population = table.population[fam[1]]
    continent = population.map(
        dict.fromkeys(("YRI", "LWK", "MKK", "ASW"), 1.2)
        | dict.fromkeys(("CHB", "JPT", "CHD"), -1.2)
    )
    log_odds = continent.fillna(0).to_numpy() + rng.normal(0, 0.3, 11)[population.factorize()[0]]
    file = np.arange(rng.integers(3), X.shape[1], 3)
    whole = of_snps(rng, X[:, file], variants.take(file), log_odds)
    chosen = np.sort(rng.choice(whole.hosts, 20, replace=False))

    def draw(more):
        data, truth = whole.draw(more)
        return data.take(columns=chosen), truth

    return Cohort(
        whole.values[:, chosen],
        np.arange(20),
        draw,
        whole.information,
        None,
        whole.chromosome[chosen],
    )


def lct_rare_cause(rng):
    """An untyped variant of 2% to 8% with an odds ratio of 8, in 2,000 copies of LCT regions.

    A planted pair has a member among 100 SNPs of other chromosomes: one locus gets no verdict.
    """
    real, variants = genotypes("lct/LCT.bed")
    X = real[rng.integers(len(real), size=2000)]
    frequency = np.nanmean(real, axis=0) / 2
    rare = rng.choice(np.flatnonzero(abs(abs(frequency - 0.5) - 0.45) < 0.03))
    cause = centred(X[:, rare]) * np.sign(0.5 - frequency[rare])
    with np.errstate(invalid="ignore"):
        kept = np.flatnonzero(np.corrcoef(cause, centred(X).T)[0, 1:] ** 2 < 0.5)[::2]
    others, own = far_apart(100), variants.take(kept)
    others.chromosome[others.chromosome == own.chromosome[0]] = "21"
    names = ("chromosome", "position", "counted", "other")
    joined = Variants(*(np.r_[getattr(own, name), getattr(others, name)] for name in names))
    return of_snps(
        rng, np.c_[X[:, kept], unlinked(rng, 2000, 100)], joined, np.log(8) * cause.astype(float)
    )


def three_classes(rng):
    """In human LD, one SNP moves the second class, and another the third."""
    X, variants = human(rng, 1200)
    first, second = _strong_snp(rng, X)[1], _strong_snp(rng, X)[1]

    def draw(more):
        log_odds = np.array([0 * first, first + more, second])
        y = (log_odds + rng.gumbel(size=log_odds.shape)).argmax(axis=0)
        return placed(X, y, variants), {"first": first, "second": second}

    return _by_region(Cohort(X, common(X), draw, 1200 * 0.18))


def of_table(rng, table, log_odds):
    """A clinical table, read as a user's would be, with ten unrelated factors for a pair."""
    n = len(table)
    factors = pd.DataFrame(rng.integers(1, 4, (n, 10)), columns=[f"factor{i}" for i in range(10)])
    table = pd.concat([factors, table], axis=1)

    def draw(more):
        y = (rng.random(n) < expit(log_odds + more)).astype(int)
        return pyepi.read(table.assign(y=y), target="y"), {"truth": log_odds}

    risk = expit(log_odds)
    return Cohort(factors.to_numpy(float), np.arange(10), draw, np.sum(risk * (1 - risk)))


def _correlated(rng, n):
    first = rng.normal(size=n)
    return first, 0.7 * first + np.sqrt(0.51) * rng.normal(size=n)


def binned_measurements(rng):
    a, b = _correlated(rng, 20_000)
    return of_table(rng, pd.DataFrame({"a": a, "b": b}), 1.2 * a + 0.8 * b - 1)


def curved_effect(rng):
    """A U-shaped effect of one measurement, and a skewed one that is correlated with it."""
    a, b = _correlated(rng, 10_000)
    return of_table(
        rng, pd.DataFrame({"a": a, "b": np.exp(b)}), 1.5 * abs(a) + 0.7 * np.tanh(2 * b) - 1.5
    )


@functools.cache
def _metabric():
    return pd.read_csv(public("metabric/brca_metabric_clinical_data.tsv"), sep="\t")[
        METABRIC_COLUMNS
    ].dropna()


def metabric_additive(rng):
    """METABRIC's predictors, drawn 10,000 times, each with an effect on the log odds."""
    table = _metabric().sample(10_000, replace=True, random_state=rng).reset_index(drop=True)
    columns = pd.get_dummies(table, drop_first=True).to_numpy(float)
    columns = ((columns - columns.mean(axis=0)) / columns.std(axis=0)).clip(-4, 4)
    return of_table(rng, table, columns @ rng.normal(0, 0.3, columns.shape[1]) - 0.5)


def short_follow_up(rng):
    """Equal hazards, but one cell of two factors is followed for a fifth as long."""
    n, names = 3000, [f"factor{i}" for i in range(12)]
    table = pd.DataFrame(rng.integers(1, 4, (n, 12)), columns=names)
    short = (table.factor10 == 1) & (table.factor11 == 1)

    def draw(more):
        event, seen = rng.exponential(10 * np.exp(-more)), rng.uniform(0, np.where(short, 6, 30))
        whole = table.assign(died=(event <= seen).astype(int), years=np.minimum(event, seen))
        return pyepi.read(whole, target="died", time="years", within=5), {}

    return Cohort(table.to_numpy(float), np.arange(10), draw, 0.34 * n)


def _clustered(table, y, clusters):
    return pyepi.read(table.assign(y=y.astype(int), **clusters), target="y")


def five_visits(rng):
    """300 patients. Ten factors and much of the risk are the patient's; ten change by visit."""
    patient = np.repeat(np.arange(300), 5)
    values = np.c_[rng.integers(1, 4, (300, 10))[patient], rng.integers(1, 4, (1500, 10))]
    table = pd.DataFrame(values, columns=[f"factor{i}" for i in range(20)])

    def draw(more):
        y = rng.random(1500) < expit(rng.normal(0, 3, 300)[patient] + more)
        return _clustered(table, y, {"patient_id": [f"P{i}" for i in patient]}), {}

    return Cohort(values.astype(float), np.arange(20), draw, 1500 * 0.06)


def matched_pairs(rng):
    """700 cases, each with a control from the same one of many neighbourhoods."""
    area = rng.normal(size=(700, 1, 20))
    values = (
        np.digitize(0.6 * area + rng.normal(size=(700, 2, 20)), [-0.5, 0.5]).reshape(1400, 20) + 1
    )
    table = pd.DataFrame(values, columns=[f"factor{i}" for i in range(20)])
    log_odds = np.log(2.5) * values[:, 18] + np.log(2) * values[:, 19]

    def draw(more):
        merit = (log_odds + more + rng.gumbel(size=1400)).reshape(700, 2)
        y = (merit == merit.max(axis=1, keepdims=True)).ravel()
        sets = {"matched_set": [f"M{i // 2}" for i in range(1400)]}
        return _clustered(table, y, sets), {"truth": log_odds}

    return Cohort(values.astype(float), np.arange(18), draw, 700 * 0.38)


SIMULATED = {
    "clean case-control data": clean,
    "two populations, 70% and 30% cases": two_populations,
    "admixture": admixture,
    "5,500 SNPs, slight stratification": wide,
    "30% of the rows are duplicates": duplicates,
    "500 concordant sib pairs": sib_pairs,
    "two binned measurements, r = 0.7": binned_measurements,
    "a non-linear main effect": curved_effect,
    "one cell followed for less time": short_follow_up,
    "five visits a patient": five_visits,
    "1:1 matching": matched_pairs,
}
PUBLIC = {
    "mice, polygenic liability": mice_polygenic,
    "mice, one SNP with odds ratio 3": mice_strong_snp,
    "human LD, an untyped cause, no positions": human_untyped,
    "human LD, one SNP with odds ratio 3": human_strong_snp,
    "human LD, three classes": three_classes,
    "LCT, an untyped rare cause": lct_rare_cause,
    "HapMap 3, 20 candidates, risk by ancestry": hapmap_candidates,
    "METABRIC's predictors, additive": metabric_additive,
}
