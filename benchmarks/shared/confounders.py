"""Studies without an interaction, in which a search is apt to report one."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from pyepi import Dataset, simulate
from pyepi.data.variables import Variants


def placed(X, y, position=None, chromosome=None):
    """Genotypes ``X[sample, snp]`` with alleles, by default each SNP far from the others."""
    count = X.shape[1]
    data = Dataset(X, y)
    variants = Variants(
        np.full(count, "1", object) if chromosome is None else np.asarray(chromosome, object),
        np.arange(1, count + 1) * 2_000_000 if position is None else np.asarray(position),
        np.full(count, "A", object),
        np.full(count, "G", object),
    )
    return data.replace(variables=replace(data.variables, variants=variants))


def noise(seed):
    return simulate.sample(None, cases=500, snps=200, seed=seed).data


def additive(seed):
    """Three SNPs, each with an odds ratio of 2.5 per allele."""
    rng = np.random.default_rng(seed)
    X = rng.binomial(2, np.r_[[0.3] * 3, rng.uniform(0.05, 0.5, 197)], (2000, 200))
    return placed(X, rng.random(2000) < expit(np.log(2.5) * (X[:, :3].sum(1) - 1.8)))


def mixture(seed):
    """Two populations with Fst 0.3, of which 85% and 15% are cases."""
    rng = np.random.default_rng(seed)
    ancestral, origin = rng.uniform(0.1, 0.9, 200), np.arange(2000) % 2
    frequencies = rng.beta(ancestral * 0.7 / 0.3, (1 - ancestral) * 0.7 / 0.3, (2, 200))
    return placed(rng.binomial(2, frequencies[origin]), rng.random(2000) < 0.15 + 0.7 * origin)


def haplotype(seed, typed=False):
    """X0 and X1 have r² = 0. A variant with an odds ratio of 4 lies on their 1-1 haplotype."""
    rng = np.random.default_rng(seed)
    first, second = rng.random((2, 2, 3000)) < 0.4
    variant = (first & second & (rng.random((2, 3000)) < 0.9)).sum(0)
    X = rng.binomial(2, rng.uniform(0.05, 0.5, 200), (3000, 200))
    X[:, 0], X[:, 1] = first.sum(0), second.sum(0)
    if typed:
        X[:, 2] = variant
    return placed(X, rng.random(3000) < expit(np.log(4) * variant - 0.5), np.arange(1, 201) * 5000)
