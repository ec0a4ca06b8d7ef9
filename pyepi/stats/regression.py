"""A regression on some columns, and its refits with the cells of a set of variables.

Under separation some coefficients have no finite estimate, but the likelihood has a finite limit.
So the tests compare likelihoods, never standard errors.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from pyepi.data.cells import Cells
from pyepi.data.planes import read_only
from pyepi.stats import newton
from pyepi.stats.design import Design, Floats, UncertainDesign
from pyepi.stats.likelihoods import Fitted, Likelihood, Mask

MAX_PARAMETERS = 1500
COSTLY = 2e7  # rows × columns², past which a refit starts from the regression's own information
SLIGHT = 1e-4  # deviance for each row: log odds then move by about 0.02
TOLERANCE_PER_ROW = 5e-9  # of the deviance, where that is more than the solver's own


@dataclass(frozen=True, eq=False)
class Model:
    """A likelihood on a design, fitted."""

    likelihood: Likelihood
    design: Design
    coefficients: Floats  # [equation, column]
    fitted: Fitted
    converged: bool = False
    shared_score: Floats | None = None  # that of the design's shared columns, if it is known

    @classmethod
    def at(cls, likelihood: Likelihood, design: Design, coefficients: Floats) -> Model:
        return cls(likelihood, design, coefficients, likelihood.at(design.predictor(coefficients)))

    @cached_property
    def score(self) -> Floats:
        return self.design.totals(self.fitted.residuals, self.shared_score)

    @cached_property
    def information(self) -> Floats:
        return self.likelihood.information(self.fitted, self.design)

    def best(self, span: Floats, information: Floats | None = None) -> Model:
        """The best fit that a move along ``span[column, direction]`` reaches from here."""

        def point(move: Floats, model: Model) -> newton.Point:
            return newton.Point(move, model.fitted.deviance, (model.score @ span).ravel(), model)

        def evaluate(move: Floats) -> newton.Point:
            coefficients = self.coefficients + move.reshape(len(self.coefficients), -1) @ span.T
            return point(move, Model.at(self.likelihood, self.design, coefficients))

        found = newton.minimise(
            evaluate,
            lambda point: along(span, point.fitted.information),
            point(np.zeros(len(self.coefficients) * span.shape[1]), self),
            max(newton.TOLERANCE, TOLERANCE_PER_ROW * len(self.design.cell)),
            None if information is None else along(span, information),
        )
        fitted = found.fitted.fitted._replace(deviance=found.deviance)
        return replace(found.fitted, fitted=fitted, converged=found.converged)


def along(span: Floats, information: Floats) -> Floats:
    """The information on the directions of `span`, in each equation in turn."""
    equations, size = information.shape[:2]
    half = (information @ span).reshape(equations, size, -1)
    return (span.T @ half).reshape(equations * span.shape[1], -1)


@dataclass(frozen=True, eq=False)
class Regression:
    """An intercept and the `used` ones of some columns, fitted."""

    model: Model
    used: Mask

    @classmethod
    def fit(
        cls,
        likelihood: Likelihood,
        columns: Floats,
        used: Mask | None = None,
        start: Floats | None = None,
    ) -> Regression:
        """``columns[column, row]``. `start` is ``[equation, column]``, with the intercept last."""
        used = np.ones(len(columns), bool) if used is None else used
        free = np.append(used, True)
        start = np.zeros((likelihood.equations, len(free))) if start is None else start * free
        model = Model.at(likelihood, Design.of(columns), start)
        return cls(model.best(np.eye(len(free))[:, free]), used)

    def without(self, columns: Mask) -> Regression:
        model = self.model
        return self.fit(
            model.likelihood, model.design.shared, self.used & ~columns, model.coefficients
        )

    @property
    def columns(self) -> Floats:
        shared = self.model.design.shared
        return shared if self.used.all() else shared[self.used]


class Refit:
    """Models that add a set's cells, and some columns of its own, to a regression.

    Each gives the occupied cells their own log odds, within the span of a *basis*. Rows that lack a
    member are left out. With ``dosages[member, row]``, a row is shared among the nearest cells.
    """

    def __init__(
        self, base: Regression, cells: Cells, own: Floats, dosages: Floats | None = None
    ) -> None:
        self.base, shared = base, base.model.design.shared
        self.likelihood = base.model.likelihood.among(cells.of_sample >= 0)
        self.cells = cells.among(self.likelihood.present)
        cell = np.maximum(self.cells.of_sample, 0).astype(np.intp)
        self.design = Design(shared, own, cell, len(self.cells))
        if dosages is not None and self.is_testable:
            shares = _shares(self.cells, dosages)
            self.design = UncertainDesign(shared, own, cell, len(self.cells), shares)

    @property
    def n(self) -> int:
        return int(np.count_nonzero(self.likelihood.present))

    @property
    def n_covariates(self) -> int:
        return int(self.base.used.sum()) + len(self.design.own)

    @property
    def is_testable(self) -> bool:
        size = (len(self.cells) + self.n_covariates) * self.likelihood.equations
        return len(self.cells) > 0 and size <= MAX_PARAMETERS

    @cached_property
    def all_terms(self) -> Floats:
        return np.eye(len(self.cells))

    @cached_property
    def lower_terms(self) -> Floats:
        """The basis with every term but the highest."""
        return self.basis(*map(self.others, range(self.cells.levels.shape[1])))

    def others(self, member: int) -> list[int]:
        return [other for other in range(self.cells.levels.shape[1]) if other != member]

    def basis(self, *terms: list[int]) -> Floats:
        """``[cell, column]``: spans every function of each term's members."""
        levels = self.cells.levels
        return _basis(levels.tobytes(), len(levels), tuple(map(tuple, terms)))

    def span(self, basis: Floats) -> Floats:
        """``[column of the design, direction]`` of the model with this basis."""
        free = np.flatnonzero(np.append(self.base.used, np.ones(len(self.design.own), bool)))
        span = np.zeros((self.design.size, len(free) + basis.shape[1]))
        span[free, np.arange(len(free))] = 1
        span[self.design.size - len(basis) :, len(free) :] = basis
        return span

    @cached_property
    def start(self) -> Model:
        """The regression itself, on this set's rows."""
        base = self.base.model
        own = np.zeros((self.likelihood.equations, len(self.design.own)))
        cells = np.repeat(base.coefficients[:, -1:], len(self.cells), axis=1)
        coefficients = np.hstack([base.coefficients[:, :-1], own, cells])
        if self.likelihood is base.likelihood:
            score = base.score[:, :-1]
            return Model(self.likelihood, self.design, coefficients, base.fitted, False, score)
        fitted = self.likelihood.at(base.fitted.predictor)
        return Model(self.likelihood, self.design, coefficients, fitted)

    @cached_property
    def _information(self) -> Floats:
        """At the start. The regression's own block is exact, or too large by the rows left out."""
        count = len(self.design.shared)
        if not self._is_costly:
            return self.start.information
        matrix = self.likelihood.information(self.start.fitted, self.design, shared_block=False)
        matrix[:, :count, :, :count] = self.base.model.information[:, :count, :, :count]
        return matrix

    @property
    def _is_costly(self) -> bool:
        return self.design.shared.size * len(self.design.shared) > COSTLY

    def information_at(self, model: Model) -> Floats:
        """That of one of its fits. In a large cohort, a slight change of fit keeps the start's."""
        change = self.start.fitted.deviance - model.fitted.deviance
        return (
            self._information if self._is_costly and change < SLIGHT * self.n else model.information
        )

    def fit(self, basis: Floats) -> Model:
        return self.start.best(self.span(basis), self._information)

    @cached_property
    def full(self) -> Model:
        return self.fit(self.all_terms)

    def df(self, basis: Floats) -> int:
        """How many more parameters the full model has, in each equation."""
        return self._full_rank - self.rank(basis)

    @cached_property
    def _full_rank(self) -> int:
        return self.rank(self.all_terms)

    def rank(self, basis: Floats) -> int:
        """How many parameters the model with this basis has, in each equation."""
        first, span = self._information[:1, :, :1], self.span(basis)
        return len(newton.whitener(along(span, first), first[0, :, 0].diagonal() @ span**2))


@lru_cache(maxsize=64)
def _basis(levels: bytes, n_cells: int, terms: tuple[tuple[int, ...], ...]) -> Floats:
    """Most sets fill the same cells."""
    cells = np.frombuffer(levels, np.uint8).reshape(n_cells, -1)
    same = [(cells[:, None, list(term)] == cells[:, list(term)]).all(2) for term in terms]
    values, vectors = np.linalg.eigh(np.sum(same, axis=0))
    return read_only(vectors[:, values > 1e-9])


def _shares(cells: Cells, dosages: Floats) -> Floats:
    """``[cell, row]``. A dosage is split between the two genotypes on either side of it."""
    shares = np.ones((len(cells), dosages.shape[1]))
    for copies, dosage in zip(cells.levels.T, np.nan_to_num(dosages), strict=True):
        shares *= np.maximum(1 - abs(dosage - copies[:, None]), 0)
    shares[np.maximum(cells.of_sample, 0), np.arange(shares.shape[1])] += 1e-9  # never all zero
    return shares / shares.sum(axis=0)
