"""Logistic models of a set of variables with covariates; multinomial for three or more classes.

Every model here gives each occupied cell of the set its own log odds, within the span of a
*basis*, and adds the covariates. Cells are summed over rather than expanded into indicator columns,
so the cost per sample does not grow with the order of the set.

Under separation some coefficients have no finite estimate, but the likelihood has a finite limit,
and Newton's method converges to it. So the tests compare likelihoods, never standard errors.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyepi._ext.tables import loglinear
from pyepi.data.cells import Cells
from pyepi.data.planes import MISSING, Codes
from pyepi.stats import newton
from pyepi.stats.newton import Point, solve
from pyepi.stats.tails import log_chi2_tail

Floats = NDArray[np.float64]

MAX_PARAMETERS = 1500
BLOCK_ROWS = 4096  # so that a block of covariates stays in the cache


class LikelihoodRatio(NamedTuple):
    statistic: float
    df: int
    log_p: float


UNTESTED = LikelihoodRatio(np.nan, 0, np.nan)


@dataclass(frozen=True)
class Design:
    """Rows in the order of their cells. A row is a sample or, without covariates, a whole cell."""

    levels: Codes  # [cell, member]
    cell: NDArray[np.intp]  # of each row
    counts: Floats  # [class, row]
    covariates: Floats  # [covariate, row]

    @classmethod
    def of(cls, codes: Codes, y: Codes, n_classes: int, covariates: Floats) -> "Design":
        """From ``codes[member, sample]`` and ``covariates[column, sample]``, on complete rows."""
        rows = np.flatnonzero((codes != MISSING).all(0) & ~np.isnan(covariates).any(0))
        cells = Cells.of(codes[:, rows])
        order = np.argsort(cells.of_sample, kind="stable")
        rows, levels, cell = rows[order], cells.levels, cells.of_sample[order].astype(np.intp)
        counts = (y[rows] == np.arange(n_classes)[:, None]).astype(float)
        design = cls(levels, cell, counts, covariates.take(rows, axis=1))
        if len(covariates) or not len(rows):
            return design
        return cls(levels, np.arange(len(levels)), design.table, np.empty((0, len(levels))))

    @cached_property
    def sizes(self) -> Floats:
        return self.counts.sum(0)

    @cached_property
    def _starts(self) -> NDArray[np.intp]:
        return np.searchsorted(self.cell, np.arange(len(self.levels)))

    def by_cell(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self._starts, axis=-1)

    @cached_property
    def table(self) -> Floats:
        """``[class, cell]``"""
        return self.by_cell(self.counts)

    @property
    def is_testable(self) -> bool:
        size = (len(self.levels) + len(self.covariates)) * (len(self.counts) - 1)
        return len(self.levels) > 0 and size <= MAX_PARAMETERS

    def basis(self, *terms: list[int]) -> Floats:
        """``[cell, column]``: spans every function of each term's members."""
        same = [(self.levels[:, None, term] == self.levels[:, term]).all(2) for term in terms]
        values, vectors = np.linalg.eigh(np.sum(same, axis=0))
        return vectors[:, values > 1e-9]

    def without(self, member: int) -> list[int]:
        return [other for other in range(self.levels.shape[1]) if other != member]

    @cached_property
    def lower_terms(self) -> Floats:
        """The basis with every term but the highest."""
        return self.basis(*map(self.without, range(self.levels.shape[1])))

    @cached_property
    def all_terms(self) -> Floats:
        return np.eye(len(self.levels))

    @cached_property
    def full(self) -> Point:
        return self.fit(self.all_terms)

    def gram(self, basis: Floats, weights: Floats) -> Floats:
        count = len(self.covariates)
        mixed, own = np.zeros((count, len(basis))), np.zeros((count, count))
        for start in range(0, len(weights) if count else 0, BLOCK_ROWS):
            rows = slice(start, start + BLOCK_ROWS)
            weighted, cell = self.covariates[:, rows] * weights[rows], self.cell[rows]
            here = np.arange(cell[0], cell[-1] + 1)
            mixed[:, here] += np.add.reduceat(weighted, cell.searchsorted(here), axis=1)
            own += weighted @ self.covariates[:, rows].T
        cells, mixed = (basis.T * self.by_cell(weights)) @ basis, mixed @ basis
        return np.vstack([np.hstack([cells, mixed.T]), np.hstack([mixed, own])])

    def derivatives(self, basis: Floats, risks: Floats) -> tuple[Floats, Floats]:
        """The score and the information, with the coefficients of each class in turn."""
        residuals, others = (self.counts - self.sizes * risks)[1:], range(1, len(risks))
        score = np.hstack([self.by_cell(residuals) @ basis, residuals @ self.covariates.T])
        parts = {
            (j, k): self.gram(basis, self.sizes * risks[j] * ((j == k) - risks[k]))
            for j in others
            for k in range(1, j + 1)
        }
        rows = [[parts[max(j, k), min(j, k)] for k in others] for j in others]
        return score.ravel(), np.block(rows)

    def _at(self, basis: Floats, coefficients: Floats) -> Point:
        cells, rest = np.split(coefficients.reshape(len(self.counts) - 1, -1), [basis.shape[1]], 1)
        logs = np.zeros(self.counts.shape)
        logs[1:] = (cells @ basis.T)[:, self.cell] + rest @ self.covariates
        logs -= logs.max(0)
        risks = np.exp(logs)
        totals = risks.sum(0)
        deviance = 2 * (self.sizes @ np.log(totals) - np.vdot(self.counts, logs))
        return Point(coefficients, float(deviance), risks / totals)

    def fit(self, basis: Floats) -> Point:
        """Maximum likelihood. What is fitted is ``risks[class, row]``."""
        size = (basis.shape[1] + len(self.covariates)) * (len(self.counts) - 1)
        return newton.minimise(
            partial(self._at, basis),
            lambda point: self.derivatives(basis, point.fitted),
            np.zeros(size),
        )

    def _rank(self, basis: Floats) -> int:
        values = np.linalg.eigvalsh(self.gram(basis, self.sizes))
        return int(np.count_nonzero(values > 1e-6))

    def test(self, basis: Floats) -> LikelihoodRatio:
        """The likelihood ratio of the full model against the one with this basis.

        A deviance runs higher than χ² in sparse cells, and when the null has many parameters for
        the samples. It is divided by its inflation from each; the second is set by simulation.
        """
        null, free = self.fit(basis), int(np.count_nonzero(self.table.any(1))) - 1
        if not (null.converged and self.full.converged):
            return UNTESTED
        statistic = max(null.deviance - self.full.deviance, 0.0)
        df = (self._rank(self.all_terms) - self._rank(basis)) * free
        sparse = self._inflation(basis, self.by_cell(self.sizes * null.fitted), max(free, 1))
        uncertain = self.sizes @ np.minimum(1, 10 * (1 - null.fitted.max(0)))
        crowded = 1 + (2 * len(self.covariates) + basis.shape[1] / 2) / max(uncertain, 1)
        return LikelihoodRatio(
            statistic, df, float(log_chi2_tail(statistic / (sparse * crowded), df))
        )

    def _inflation(self, basis: Floats, expected: Floats, free: int) -> float:
        """How far the mean deviance exceeds its degrees of freedom, as a factor of at least 1.

        Each cell's exact excess counts in the full model, and times its squared leverage in the
        null: the leading term of Bartlett's correction. The plain mean over cells is a floor.
        """
        means = np.empty(len(self.levels))
        loglinear.mean_deviances(expected.T.copy(), means)
        sizes, unsettled = expected.sum(0), means > 1e-3
        weighted = basis.T * np.sqrt(np.maximum(sizes - (expected**2).sum(0) / sizes, 0))
        leverage = (weighted * solve(weighted @ weighted.T, weighted)).sum(0)[unsettled]
        excess = means[unsettled] / free - 1
        bartlett = float(excess @ (1 - leverage**2) / max((1 - leverage).sum(), 0.5))
        return 1 + max(0, bartlett, float(excess.sum()) / max(len(excess), 1))

    @cached_property
    def joint(self) -> LikelihoodRatio:
        return self.test(self.basis([])) if self.is_testable else UNTESTED

    @cached_property
    def interaction(self) -> LikelihoodRatio:
        is_set = self.is_testable and self.levels.shape[1] > 1
        return self.test(self.lower_terms) if is_set else UNTESTED

    def log_odds_ratios(self) -> tuple[Floats, Floats]:
        """Estimates and standard errors, ``[class after the first, cell]``.

        They are relative to the largest cell that has every class. A cell that lacks one gets half
        a sample of each, at the cell's mean covariates, as Haldane did for a 2 × 2 table.
        """
        complete, sizes = self.table.all(0), self.table.sum(0)
        reference = np.lexsort((-sizes, ~complete))[0]
        thin = np.flatnonzero(~complete)
        at, means = self._starts[thin], self.by_cell(self.covariates * self.sizes) / sizes
        padded = Design(
            self.levels,
            np.insert(self.cell, at, thin),
            np.insert(self.counts, at, 0.5, axis=1),
            np.insert(self.covariates, at, means[:, thin], axis=1),
        )
        basis = self.all_terms.copy()
        basis[:, reference] = 1
        fit = padded.fit(basis)
        information = padded.derivatives(basis, fit.fitted)[1]
        variances = solve(information, np.eye(len(information))).diagonal()
        logs = fit.coefficients.reshape(len(self.counts) - 1, -1)[:, : len(basis)].copy()
        errors = np.sqrt(abs(variances)).reshape(len(logs), -1)[:, : len(basis)]
        logs[:, reference], errors[:, reference] = 0, np.nan
        return logs, errors
