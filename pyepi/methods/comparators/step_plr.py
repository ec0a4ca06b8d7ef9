"""stepPLR (Park and Hastie 2008): stepwise logistic regression with an L2 penalty."""

import math
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyepi.data.cells import Cells
from pyepi.data.dataset import Dataset
from pyepi.errors import InputError, check_between, check_count
from pyepi.methods.comparators.beam import check_two_classes
from pyepi.methods.registry import method
from pyepi.methods.selectors.independence import ConditionalTests, Group
from pyepi.result import Columns, Selection, provenance
from pyepi.runtime.pool import thread_count
from pyepi.runtime.progress import progress_bar
from pyepi.stats import newton
from pyepi.stats.coding import indicators
from pyepi.stats.conditional import Floats
from pyepi.stats.tails import chi2_at

Terms = tuple[Group, ...]  # a term is a variable or a product of variables

LEVEL = 0.05  # the chance that a step admits noise
SHORTLIST = 8  # variables that are fitted from each screen
MAX_COLUMNS = 729  # of one term
TOLERANCE = 1e-13  # of the deviance; the df of a nearly empty cell settles only this late


class ModelScore(NamedTuple):
    score: float
    deviance: float
    df: float


@method()
def step_plr(
    data: Dataset,
    *,
    max_terms: int = 5,
    penalty: float = 1e-4,
    paper: bool = False,
    threads: int | None = None,
    progress: bool | None = None,
) -> Selection:
    """Select variables and their products for a logistic model, a term at a time.

    Each forward step adds a variable, or its product with a term already in. Backward steps then
    delete terms that no other term contains, and the best model on the way down is returned. A
    model's score is deviance + ln(n)·df, plus a cost for each variable. That cost is just what
    makes a main effect need a p-value of 0.05 over the number of variables, where ln(n)·df alone
    would ask for less.

    Parameters
    ----------
    data : Dataset
        {shared}
        It must have two classes. Each level gets an indicator, and a missing value gets the levels'
        shares.
    max_terms : int
        The number of forward steps.
    penalty : float
        λ, which multiplies the sum of the squared coefficients.
    paper : bool
        {shared}
        Leave out the cost for each variable, so that noise gets in when there are many variables.
    threads, progress
        {shared}

    Returns
    -------
    Selection
        A row for each selected variable. `score` is how much the model's score worsens without its
        `terms`. `.trace` has the models along the path.

    References
    ----------
    Park and Hastie (2008). Penalized logistic regression for detecting gene interactions.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.binomial(2, 0.3, size=(2000, 50))
    >>> y = rng.random(2000) < 0.2 + 0.5 * (X[:, 7] * X[:, 42] > 0)
    >>> sorted(step_plr(Dataset(X, y)).selected)
    ['X42', 'X7']
    """
    check_two_classes(data, "stepPLR")
    check_count("max_terms", max_terms, 1, 50)
    check_between("penalty", penalty, 1e-6, 1e6)
    models = _Models(data, penalty, paper, thread_count(threads))
    names = models.tests.names

    def rank(terms: Terms) -> tuple[float, list[tuple[str, ...]]]:
        return round(models.fit(terms).score, 5), sorted(map(names, terms))

    path: list[Terms] = [()]
    with progress_bar(progress, "Adding terms", max_terms) as advance:
        for _ in range(max_terms):
            if larger := {(*path[-1], term) for term in models.candidates(path[-1])}:
                path.append(min(larger, key=rank))
            advance(1)
    turn = len(path) - 1
    while terms := path[-1]:
        free = [term for term in terms if not any(set(term) < set(other) for other in terms)]
        path.append(min((tuple(t for t in terms if t != term) for term in free), key=rank))
    best = min(path[turn:], key=rank)

    def written(terms: Terms) -> tuple[str, ...]:
        return tuple(" x ".join(names(term)) for term in terms)

    loss = {
        v: models.fit(tuple(t for t in best if v not in t)).score - models.fit(best).score
        for v in _variables(best)
    }
    members = sorted(loss, key=lambda v: (-round(loss[v], 5), data.names[v]))
    selected = list(names(members))
    trace: Columns = {
        "action": ["start", *["add"] * turn, *["delete"] * turn],
        "terms": [written(terms) for terms in path],
    }
    trace |= {field: [getattr(models.fit(t), field) for t in path] for field in ModelScore._fields}
    summary = f"stepPLR selected {len(selected) or 'none'} of {data.n_variables:,} variables."
    if best:
        summary += f"\nThe model: {' + '.join(written(best))}."
    if len(best) == max_terms:
        summary += f"\nAll {max_terms} forward steps were kept: allow more terms to find more."
    return Selection(
        {
            "variable": selected,
            "score": [loss[v] for v in members],
            "terms": [written(tuple(t for t in best if v in t)) for v in members],
        },
        summary,
        provenance("step_plr", data, max_terms=max_terms, penalty=penalty, paper=paper),
        details={"trace": trace},
        selected=selected,
    )


def _variables(terms: Terms) -> Group:
    """In order of first use, so that models with the same first terms share their rows."""
    return tuple(dict.fromkeys(v for term in terms for v in term))


class _Models:
    """Fits models to the distinct rows of their variables, and proposes terms."""

    def __init__(self, data: Dataset, penalty: float, paper: bool, threads: int) -> None:
        self.data, self.penalty, self.threads = data, penalty, threads
        self.tests = ConditionalTests(data, paper=False)
        self.variable_costs = np.zeros(data.n_variables) if paper else self._variable_costs()
        self.fit, self._cells = cache(self._fit), lru_cache(16)(self._cells_of)
        self._promising = cache(self._screen)

    def _variable_costs(self) -> Floats:
        """What BIC's charge for each main effect lacks of Bonferroni's threshold.

        In a sparse table a deviance runs high, and the threshold rises with its null mean.
        """
        data, df = self.data, np.maximum(self.data.n_levels - 1, 1)
        log_p = math.log(LEVEL / data.n_variables)
        kinds, kind = np.unique(df, return_inverse=True)
        thresholds = np.array([chi2_at(log_p, each) for each in kinds.tolist()])[kind]
        _, null_mean = self.tests.screen((), self.threads, lambda _: None)
        thresholds *= np.maximum(null_mean / df, 1)
        return np.maximum(thresholds - df * math.log(data.n_samples), 0)

    def candidates(self, terms: Terms) -> Iterator[Group]:
        """For each term, and for none, its products with the variables that promise most."""
        members = _variables(terms)
        general = {*members, *self._promising(self.tests.by_name(members))}
        for term in ((), *terms):
            for v in general.union(self._promising(term)).difference(term):
                new = self.tests.by_name((*term, v))
                if new not in terms and self.data.n_levels[list(new)].prod() <= MAX_COLUMNS:
                    yield new

    def _screen(self, given: Group) -> list[int]:
        """The variables with the best BIC within the strata of `given`."""
        data = self.data
        g2, null_mean = self.tests.screen(given, self.threads, lambda _: None)
        cost = (math.log(data.n_samples) * null_mean - g2).round(6)
        cost[data.n_levels < 2] = cost[list(given)] = np.inf
        cut = np.partition(cost, min(SHORTLIST, len(cost)) - 1)[:SHORTLIST].max()
        best = np.flatnonzero((cost <= cut) & (cost < np.inf)).tolist()
        return sorted(best, key=lambda v: (cost[v], data.names[v]))[:SHORTLIST]

    def _cells_of(self, variables: Group) -> Cells:
        if not variables:
            return Cells.of(self.data.codes([]))
        newest = self.data.codes(variables[-1:])[0]
        return self._cells(variables[:-1]).split(newest, missing_level=True)

    def _fit(self, terms: Terms) -> ModelScore:
        data, variables = self.data, _variables(terms)
        cells = self._cells(variables)
        rows, codes = cells.of_sample, cells.levels
        counts = np.bincount(2 * rows + data.y, minlength=2 * len(codes)).reshape(-1, 2)
        coded = {v: indicators(codes[:, i], data.counts[v].sum(1)) for i, v in enumerate(variables)}
        blocks = [np.ones((len(codes), 1))]
        for term in terms:
            block = blocks[0]
            for v in term:
                block = (block[:, :, None] * coded[v][:, None]).reshape(len(codes), -1)
            blocks.append(block)
        deviance, df = _ridge_logistic(np.hstack(blocks), counts, self.penalty)
        cost = math.log(data.n_samples) * df + self.variable_costs[list(variables)].sum()
        return ModelScore(deviance + float(cost), deviance, df)


def _ridge_logistic(X: Floats, counts: NDArray[np.intp], penalty: float) -> tuple[float, float]:
    """Deviance and effective df. Column 0 is the free intercept."""
    cases, sizes = counts[:, 1], counts.sum(1)
    ridge = np.r_[0, np.full(X.shape[1] - 1, 2 * penalty)]

    def evaluate(beta: Floats) -> newton.Point:
        eta = X @ beta
        deviance = 2 * (sizes @ np.logaddexp(0, eta) - cases @ eta) + ridge @ beta**2
        risk = (1 + np.tanh(eta / 2)) / 2
        score = X.T @ (cases - sizes * risk) - ridge * beta
        return newton.Point(beta, float(deviance), score, risk)

    def information(point: newton.Point) -> Floats:
        return X.T * (sizes * point.fitted * (1 - point.fitted)) @ X + np.diag(ridge)

    start = np.zeros(X.shape[1])
    start[0] = math.log(cases.sum() / counts[:, 0].sum())
    best = newton.minimise(evaluate, information, evaluate(start), TOLERANCE)
    if not best.converged:
        raise InputError("A stepPLR model did not converge. Give it a larger penalty.")
    penalised = information(best)
    df = np.linalg.solve(penalised, penalised - np.diag(ridge)).trace()
    return best.deviance - float(ridge @ best.coefficients**2), float(df)
