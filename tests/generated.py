"""Awkward data sets, made from a seed."""

import numpy as np

import pyepi


def awkward(n, levels, shares=(0.5, 0.5), missing=0.0, seed=0):
    """X with these numbers of levels, a main effect, an interaction and a duplicate column."""
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.choice(k, n, p=rng.dirichlet(np.full(k, 2))) for k in levels])
    y = rng.choice(len(shares), n, p=shares)
    y = np.where(rng.random(n) < 0.15 * min(shares) * 2, X[:, 0] % 2, y)
    y = np.where(rng.random(n) < 0.3 * min(shares) * 2, (X[:, 1] + X[:, 2]) % 2, y)
    y[: len(shares)] = range(len(shares))
    X = X.astype(float)
    X[(rng.random(X.shape) < missing) & (rng.random(len(levels)) < 0.7)] = np.nan
    X[:, -1] = X[:, 1]
    return X, y


def genotypes(n, p, maf=(0.05, 0.5), missing=0.0, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.binomial(2, rng.uniform(*maf, p), (n, p)).astype(float)
    X[rng.random(X.shape) < missing] = np.nan
    return X


def dataset(X, y):
    """Named so that the order of names is the order of columns."""
    return pyepi.Dataset(X, y, [f"v{i:04}" for i in range(X.shape[1])])


def members(result):
    return [tuple(int(name[1:]) for name in names) for names in result.columns["variables"]]
