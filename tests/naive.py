"""The scores and searches straight from their definitions. X holds NaN where missing."""

import itertools
import math

import numpy as np
from scipy.special import gammaln, xlogy

TIE = 1e-7


def complete(X, y, members):
    rows = ~np.isnan(X[:, members]).any(axis=1)
    return X[rows], y[rows]


def table(X, y, members, classes):
    """counts[occupied cell, class]."""
    key = X[:, list(members)].astype(int) @ 256 ** np.arange(len(members))
    cells, cell = np.unique(key, return_inverse=True)
    counts = np.zeros((len(cells), len(classes)))
    np.add.at(counts, (cell, np.searchsorted(classes, y)), 1)
    return counts


def likelihood(counts):
    return xlogy(counts, counts / counts.sum(axis=1, keepdims=True)).sum()


def subsets(members):
    sizes = range(len(members) + 1)
    return [part for size in sizes for part in itertools.combinations(members, size)]


class Scores:
    def __init__(self, X, y, members, alpha=54, paper=False):
        self.members, self.alpha, self.paper = tuple(members), alpha, paper
        self.classes, sizes = np.unique(y, return_counts=True)
        self.shares = sizes / len(y)
        self.levels = {i: max(len(np.unique(X[~np.isnan(X[:, i]), i])), 1) for i in members}
        self.X, self.y = complete(X, y, list(members))
        self.n = len(self.y)

    def s(self, part):
        counts = table(self.X, self.y, part, self.classes)
        q, r = math.prod(self.levels[i] for i in part), len(self.classes)
        a = np.full(r, self.alpha / (q * r)) if self.paper else self.alpha / 9 * self.shares
        per_class = (gammaln(a + counts) - gammaln(a)).sum()
        return per_class + (gammaln(a.sum()) - gammaln(a.sum() + counts.sum(axis=1))).sum()

    def g2(self, part=None):
        part = self.members if part is None else part
        own, empty = (likelihood(table(self.X, self.y, p, self.classes)) for p in (part, ()))
        return 2 * (own - empty)

    def log_bf(self):
        return self.s(self.members) - self.s(())

    def interaction_power(self):
        whole = self.g2()
        rest = {part: [i for i in self.members if i not in part] for part in subsets(self.members)}
        parts = subsets(self.members)[1:-1]
        return min(whole - self.g2(part) - self.g2(rest[part]) for part in parts) / whole

    def bnpp(self, prior):
        logs = [self.s(part) + math.log(prior(len(part))) for part in subsets(self.members)]
        return math.exp(logs[-1] - np.logaddexp.reduce(logs))

    def is_igain(self, threshold):
        own = self.s(self.members)
        return (
            all(own > self.s(part) + TIE for part in subsets(self.members)[1:-1])
            and self.g2() > TIE
            and self.interaction_power() > threshold + TIE
        )

    def interaction(self):
        """The deviance and df of the multinomial logistic model with all lower-order terms."""
        cells = np.unique(self.X[:, self.members], axis=0)
        inside = (self.X[:, self.members][:, None] == cells).all(axis=2)
        classes = np.unique(self.y)
        counts = inside.T.astype(float) @ (self.y[:, None] == classes)
        margins = [np.delete(cells, i, axis=1) for i in range(len(self.members))]
        design = np.hstack([(m[:, None] == np.unique(m, axis=0)).all(axis=2) for m in margins])
        basis, singular, _ = np.linalg.svd(design.astype(float), full_matrices=False)
        basis = basis[:, singular > 1e-8]
        df = (len(cells) - basis.shape[1]) * (len(classes) - 1)
        return 2 * (likelihood(counts) - logistic_likelihood(basis, counts)), df


def logistic_likelihood(design, counts):
    """By Newton's method, halving any step that does not gain."""
    n, r = counts.sum(axis=1), counts.shape[1]

    def evaluate(beta):
        eta = design @ beta
        logs = eta - np.logaddexp.reduce(eta, axis=1, keepdims=True)
        return (counts * logs).sum(), np.exp(logs)

    beta = np.zeros((design.shape[1], r))
    value, p = evaluate(beta)
    for _ in range(100):
        weights = n[:, None, None] * (p[:, :, None] * np.eye(r) - p[:, :, None] * p[:, None, :])
        hessian = np.einsum("ca,cb,ckl->akbl", design, design, weights, optimize=True)
        hessian = hessian.reshape(beta.size, -1) + 1e-9 * np.eye(beta.size)
        gradient = design.T @ (counts - n[:, None] * p)
        step = np.linalg.solve(hessian, gradient.ravel()).reshape(beta.shape)
        while (trial := evaluate(beta + step))[0] < value - 1e-12:
            step /= 2
        gain, beta, (value, p) = trial[0] - value, beta + step, trial
        if gain < 1e-9:
            break
    return value


def scan(X, y, order, statistic, **options):
    """The score of every set that has a complete row."""
    measure = {"g2": Scores.g2, "bdeu": Scores.log_bf, "boost": lambda s: s.interaction()[0]}
    sets = (Scores(X, y, m, **options) for m in itertools.combinations(range(X.shape[1]), order))
    return {s.members: measure[statistic](s) for s in sets if s.n}


def exhaustive_igain(X, y, max_order, threshold=0.2, **options):
    sets = (
        Scores(X, y, members, **options)
        for order in range(2, max_order + 1)
        for members in itertools.combinations(range(X.shape[1]), order)
    )
    return {s.members: s.log_bf() for s in sets if s.n and s.is_igain(threshold)}


def highest_term(X, weights, residuals, product=False):
    """The score test of the highest term of X's columns, by weighted least squares on its cells.

    Gives the statistic, its df, each occupied cell's weight, and the contrast that was seen.
    """
    rows = ~np.isnan(X).any(axis=1)
    cells, cell = np.unique(X[rows], axis=0, return_inverse=True)
    W, R = (np.bincount(cell.ravel(), values[rows]) for values in (weights, residuals))
    margins = [np.delete(cells, i, axis=1) for i in range(X.shape[1])]
    lower = np.hstack([(m[:, None] == np.unique(m, axis=0)).all(axis=2) for m in margins])
    tested, roots = cells.prod(axis=1) if product else R / W, np.sqrt(W)
    fit, _, rank, _ = np.linalg.lstsq(lower * roots[:, None], tested * roots, rcond=1e-10)
    contrast = tested - lower @ fit
    size = W @ contrast**2
    statistic = (R @ contrast) ** 2 / size if size > 1e-9 else 0.0
    return statistic, 1 if product else len(cells) - rank, W, contrast * np.sign(R @ contrast)


def large_deviation_rate(score, weights, contrast, residuals):
    """Twice the greatest t score − Σ W K(t x), where K is the residuals' cumulant function."""
    standard = (residuals - residuals.mean()) / residuals.std()
    t = score / (weights @ contrast**2) * np.geomspace(0.02, 4.4, 60)
    exponents = np.multiply.outer(np.outer(t, contrast), standard)
    cumulants = np.log(np.exp(exponents.clip(max=600)).mean(axis=2))
    return 2 * max(t * score - cumulants @ weights)
