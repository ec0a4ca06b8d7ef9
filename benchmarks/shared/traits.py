"""Cohorts with a measured or survival outcome, and no interaction. See cohorts.py.

A planted effect is in standard deviations of the noise, or in log hazards.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.shared import cohorts
from benchmarks.shared.cohorts import Cohort, centred, common, placed

SAMPLES, SNPS = 2000, 500


def of_trait(X, variants, outcome, truth=None, covariates=None, kinship=None):
    """`outcome` gives the measurements, from each sample's further effect."""

    def draw(more):
        data = placed(X, outcome(more), variants, covariates=covariates)
        return data, {} if truth is None else {"truth": truth}

    return Cohort(X, common(X), draw, len(X), kinship, variants.chromosome)


def in_human_ld(rng, outcome_of, **more):
    """`outcome_of` takes the genotypes, and gives the function for `of_trait` and the truth."""
    X, variants = cohorts.human(rng, SAMPLES, SNPS)
    cohort = of_trait(X, variants, *outcome_of(X), **more)
    return replace(cohort, chromosome=np.arange(SNPS) // (SNPS // 5))


def major_loci(rng, X):
    """Three SNPs, each with a third of the noise's variance."""
    loci = centred(X[:, rng.choice(common(X), 3, replace=False)]).astype(float)
    return (loci / loci.std(axis=0)).sum(axis=1) / np.sqrt(3)


def skewed(rng):
    return in_human_ld(rng, lambda X: [lambda more: more + rng.exponential(size=len(X))])


def heavy_tails(rng):
    return in_human_ld(rng, lambda X: [lambda more: more + rng.standard_t(2.5, len(X))])


def variance_by_sex(rng):
    sex = rng.integers(2, size=SAMPLES)
    noise = rng.normal(size=SAMPLES) * np.where(sex, 1.5, 0.5)
    covariates = pd.DataFrame({"sex": sex})
    return in_human_ld(rng, lambda X: [lambda more: more + sex + noise], covariates=covariates)


def variance_by_snp(rng):
    """Each copy of one allele multiplies the standard deviation by 1.6."""

    def outcome_of(X):
        spread = 1.6 ** centred(X[:, rng.choice(common(X))])
        return [lambda more: more + spread * rng.normal(size=len(X))]

    return in_human_ld(rng, outcome_of)


def additive_raw(rng):
    """With skewed noise, so that normalising the trait bends the effects."""

    def outcome_of(X):
        effects = major_loci(rng, X)
        return lambda more: effects + more + rng.gamma(2, 0.5**0.5, len(X)), effects

    return in_human_ld(rng, outcome_of)


def additive_log(rng):
    def outcome_of(X):
        effects = major_loci(rng, X)
        return lambda more: np.exp(0.7 * (effects + more + rng.normal(size=len(X)))), effects

    return in_human_ld(rng, outcome_of)


def rare_alleles(rng):
    """Most frequencies are 0.5% to 5%. The noise has heavy tails, beside a strong covariate."""
    frequency = np.r_[rng.uniform(0.25, 0.5, 20), rng.uniform(0.005, 0.05, SNPS - 20)]
    X = rng.binomial(2, rng.permutation(frequency), (SAMPLES, SNPS)).astype(np.float32)
    age = rng.normal(size=SAMPLES)
    return of_trait(
        X,
        cohorts.far_apart(SNPS),
        lambda more: 2 * age + more + rng.standard_t(3, SAMPLES),
        covariates=pd.DataFrame({"age": age}),
    )


def mice_exponentiated(rng):
    """Polygenic with a heritability of 0.5, and three major loci, and then exponentiated."""
    X, typed, variants = cohorts.mice(rng)
    genetic, kinship = cohorts.polygenic(rng, X)
    effects = major_loci(rng, X[:, typed])

    def outcome(more):
        return np.exp(0.5 * (genetic + effects + more + rng.normal(size=len(X))))

    return of_trait(X[:, typed], variants, outcome, effects, kinship=kinship)


def heavy_censoring(rng):
    """One sample in twelve has the event. One SNP has a hazard ratio of 2."""
    X, variants = cohorts.human(rng, SAMPLES, SNPS)
    log_hazards = np.log(2) * centred(X[:, rng.choice(common(X))]).astype(float)

    def draw(more):
        event, seen = rng.exponential(np.exp(-log_hazards - more)), rng.uniform(0, 0.16, SAMPLES)
        data = placed(X, event <= seen, variants, time=np.minimum(event, seen))
        return data, {"truth": log_hazards}

    return Cohort(X, common(X), draw, SAMPLES / 12, None, np.arange(SNPS) // (SNPS // 5))


SIMULATED = {"measured: rare alleles, heavy tails": rare_alleles}
PUBLIC = {
    "measured: skewed": skewed,
    "measured: heavy tails": heavy_tails,
    "measured: variance by sex": variance_by_sex,
    "measured: variance by one SNP": variance_by_snp,
    "measured: large additive effects, raw scale": additive_raw,
    "measured: large additive effects, log scale": additive_log,
    "measured: mice, major loci, exponentiated": mice_exponentiated,
    "survival: 92% censored": heavy_censoring,
}
