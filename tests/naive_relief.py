"""The Relief methods as they are defined, on X[sample, variable] with NaN for missing."""

import numpy as np

from pyepi import Dataset


def table(n, p, levels=3, classes=(1, 1), missing=0.0, seed=0):
    """Random values of uneven frequency, and classes in the given proportions."""
    rng = np.random.default_rng(seed)
    counts = rng.integers(2, levels + 1, p) if levels > 3 else np.full(p, levels)
    X = rng.binomial(counts - 1, rng.uniform(0.1, 0.5, p), (n, p)).astype(float)
    X[rng.random((n, p)) < missing] = np.nan
    y = np.searchsorted(np.cumsum(classes) / np.sum(classes), (np.arange(n) + 0.5) / n)
    return X, rng.permutation(y)


def dataset(X, y):
    """With names in the order of the columns."""
    return Dataset(X, y, names=[f"v{i:04}" for i in range(X.shape[1])])


def distances(X):
    known = ~np.isnan(X)
    compared = known.astype(float) @ known.T
    differing = compared - sum((v == X).astype(float) @ (v == X).T for v in np.unique(X[known]))
    if known.all():
        return differing
    p, others = X.shape[1], ~np.eye(len(X), dtype=bool)
    rate = float(np.float32(differing[others].sum() / max(compared[others].sum(), 1)))
    excess = (differing - rate * compared) * np.sqrt(p) / np.sqrt(np.maximum(compared, 1))
    return np.floor(excess + (rate * p + 0.5))


def nearest(distance, y, i, neighbors):
    """The weight of each sample as a ReliefF neighbour of sample i."""
    weight, prior = np.zeros(len(y)), np.bincount(y) / len(y)
    for c, wanted in enumerate(np.broadcast_to(neighbors, len(prior))):
        members = (y == c) & (np.arange(len(y)) != i)
        if k := min(wanted, members.sum()):
            radius = np.sort(distance[members])[k - 1]
            inside, tied = members & (distance < radius), members & (distance == radius)
            share = 1 if c == y[i] else prior[c] / (1 - prior[y[i]])
            weight += share / k * (inside + tied * (k - inside.sum()) / tied.sum())
    return weight


def near(distance, y, i):
    """The same for MultiSURF."""
    others = np.arange(len(y)) != i
    close = others & (distance < distance[others].mean() - distance[others].std() / 2 - 1e-9)
    hits, misses = close & (y == y[i]), close & (y != y[i])
    return hits / max(hits.sum(), 1) + misses / max(misses.sum(), 1)


def weights(X, y, neighbors=None, anchors=None, balanced=False):
    distance = distances(X)
    anchors = np.arange(len(y)) if anchors is None else anchors
    prior = np.bincount(y) / len(y)
    mix = prior * (1 - prior) if balanced else prior
    importance = mix / mix.sum() / np.bincount(y[anchors])
    differing, known = np.zeros((2, 2, X.shape[1]))
    for i in anchors:
        weight = (
            near(distance[i], y, i) if neighbors is None else nearest(distance[i], y, i, neighbors)
        )
        for side, members in enumerate([y == y[i], y != y[i]]):
            some = members & (weight > 0)
            differing[side] += weight[some] @ (np.abs(X[some] - X[i]) > 0) * importance[y[i]]
            known[side] += weight[some] @ ~np.isnan(X[some] - X[i]) * importance[y[i]]
    with np.errstate(all="ignore"):
        hit, miss = differing / known
        return np.nan_to_num((miss - hit) * 2 / (1 / known).sum(axis=0))


def entropy(*columns):
    share = np.unique(np.array(columns), axis=1, return_counts=True)[1] / len(columns[0])
    return -np.sum(share * np.log2(share))


def information(x, y):
    """I(x; y), and that over H(x)."""
    x, y = x[~np.isnan(x)], y[~np.isnan(x)]
    shared = entropy(x) + entropy(y) - entropy(x, y)
    return shared, shared / entropy(x) if entropy(x) else 0.0


def bayes_accuracy(X, y, folds, balanced):
    classes = np.arange(y.max() + 1)
    logs = np.zeros((len(y), len(classes)))
    for fold in range(5):
        train = (folds != fold)[:, None] & (y[:, None] == classes)
        if not balanced:
            logs[folds == fold] += np.log(train.sum(axis=0) + 1)
        for x in X.T:
            levels = np.unique(x[~np.isnan(x)])
            counts = (x == levels[:, None]).astype(int) @ train + 1
            logs[folds == fold] += (x[folds == fold, None] == levels) @ np.log(
                counts / counts.sum(0)
            )
    right = logs.argmax(axis=1) == y
    return np.mean([right[y == c].mean() for c in classes]) if balanced else right.mean()
