"""The likelihood of each kind of outcome, as a function of its linear predictors.

A model has one *equation*, or with three or more classes one for each class after the first. A row
that is left out keeps its place with no weight, so that no column has to be copied.
"""

from __future__ import annotations

import functools
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pyepi._ext.tables import sums
from pyepi.stats.design import Design, Floats, Index, by_group

Mask = NDArray[np.bool_]

STEADYING = 1e-9  # of a column's size, added to a Cox model's information where it has none


class Fitted(NamedTuple):
    deviance: float
    residuals: Floats  # [equation, row]: the derivative of the log likelihood
    means: Floats  # [class, row]: each class's chance; or one row, of expected events or weights
    predictor: Floats  # [equation, row]


@dataclass(frozen=True, eq=False)
class Likelihood(ABC):
    y: NDArray[Any]  # each row's class, its measurement, or 1 for an event
    present: Mask  # the rows that count

    @property
    def equations(self) -> int:
        return 1

    @property
    def informative(self) -> int:
        """How many rows limit the number of parameters: those outside the largest class."""
        sizes = np.bincount(self.y[self.present], minlength=1)
        return int(sizes.sum() - sizes.max())

    def among(self, rows: Mask) -> Self:
        return self if rows.all() else replace(self, present=self.present & rows)

    @abstractmethod
    def at(self, predictor: Floats) -> Fitted: ...

    @abstractmethod
    def information(self, fitted: Fitted, design: Design, shared_block: bool = True) -> Floats:
        """``[equation, column, equation, column]``. See `Design.gram` for `shared_block`."""

    @abstractmethod
    def working(self, fitted: Fitted) -> tuple[Floats, Floats]:
        """Residuals and their variances, ``[equation, row]``, uncorrelated between equations."""

    def within(self, columns: Floats, weights: Floats) -> Floats:
        """The part of ``columns[column, row]`` that this likelihood can learn from."""
        return columns

    @abstractmethod
    def expected(self, fitted: Fitted, design: Design) -> Floats:
        """``[cell, class]``: how many samples of each class a cell should have."""


@dataclass(frozen=True, eq=False)
class Multinomial(Likelihood):
    """Log odds against the first class. With two classes, this is logistic regression."""

    n_classes: int
    weight: Floats | None = None  # of each row, if not 1

    @property
    def equations(self) -> int:
        return self.n_classes - 1

    @cached_property
    def _sizes(self) -> Floats:
        return self.present.astype(float) if self.weight is None else self.present * self.weight

    @cached_property
    def counts(self) -> Floats:
        return (self.y == np.arange(self.n_classes)[:, None]) * self._sizes

    def at(self, predictor: Floats) -> Fitted:
        logs = np.empty(self.counts.shape)
        logs[0] = -functools.reduce(np.maximum, predictor, 0)
        np.add(predictor, logs[0], out=logs[1:])
        risks = np.exp(logs)
        deviance = sums.normalise(logs, self.counts, self._sizes, risks)
        return Fitted(deviance, self.counts[1:] - risks[1:], risks, predictor)

    def information(self, fitted: Fitted, design: Design, shared_block: bool = True) -> Floats:
        risks = fitted.means if self.weight is None else fitted.means / np.sqrt(self.weight)
        matrix = np.empty((self.equations, design.size) * 2)
        for j in range(self.equations):
            others = sum(risks[k] for k in range(len(risks)) if k != j + 1)  # 1 - risk would round
            matrix[j, :, j] = design.gram(risks[j + 1] * others, shared_block)
            for k in range(j):
                both = design.gram(-risks[j + 1] * risks[k + 1], shared_block)
                matrix[j, :, k] = matrix[k, :, j] = both
        return matrix

    def working(self, fitted: Fitted) -> tuple[Floats, Floats]:
        """Each class against those before it, among the samples that are in one of them."""
        risks = fitted.means
        so_far = risks.cumsum(axis=0)
        share = risks[1:] / np.maximum(so_far[1:], np.finfo(float).tiny)
        return self.counts[1:] - self.counts.cumsum(axis=0)[1:] * share, share * so_far[:-1]

    def expected(self, fitted: Fitted, design: Design) -> Floats:
        return design.by_cell(fitted.means).T


@dataclass(frozen=True, eq=False)
class Gaussian(Likelihood):
    """Least squares, with the variance at its best value for each fit."""

    raw: Floats | None = None  # the measurements in their own units, if `y` is a transform of them

    @property
    def informative(self) -> int:
        return int(np.count_nonzero(self.present))

    @cached_property
    def _least_variance(self) -> float:
        return 1e-14 * float(self.y.var())

    def at(self, predictor: Floats) -> Fitted:
        residuals, n = (self.y - predictor) * self.present, self.informative
        variance = max(float(np.vdot(residuals, residuals)) / n, self._least_variance)
        weights = self.present[None] / variance
        return Fitted(n * float(np.log(variance)), residuals / variance, weights, predictor)

    def information(self, fitted: Fitted, design: Design, shared_block: bool = True) -> Floats:
        return design.gram(fitted.means[0], shared_block)[None, :, None]

    def working(self, fitted: Fitted) -> tuple[Floats, Floats]:
        return fitted.residuals, fitted.means

    def expected(self, fitted: Fitted, design: Design) -> Floats:
        return design.by_cell(self.present[None].astype(float)).T


class _RiskSets(NamedTuple):
    """Rows are grouped by the last time of an event at which they were at risk."""

    group: Index  # of each row. The last group holds those that are never at risk
    n_groups: int
    events: Index  # the rows that have one, in the order of their groups
    shares: Floats  # for each, how much of its tied events Efron's rule takes out of the risk set


@dataclass(frozen=True, eq=False)
class Cox(Likelihood):
    """Proportional hazards, with Efron's rule for ties."""

    time: Floats

    @property
    def informative(self) -> int:
        return int(np.count_nonzero(self.y[self.present]))

    def _groups(self, events: Mask) -> tuple[Index, int]:
        times = np.unique(self.time[events])
        return np.searchsorted(times, self.time, "right") - 1, len(times)

    def _at_risk(self, totals: NDArray[Any]) -> Floats:
        """From totals by group, on the last axis, those of each group's whole risk set."""
        return totals[..., ::-1].cumsum(axis=-1)[..., ::-1]

    def _accrued(self, totals: NDArray[Any]) -> Floats:
        """From a hazard for each risk set, the sum over those that hold each group."""
        return totals.cumsum()

    @cached_property
    def _sets(self) -> _RiskSets:
        happened = (self.y == 1) & self.present
        group, count = self._groups(happened)
        group = np.where(self.present & (group >= 0), group, count)
        events = np.flatnonzero(happened)
        events = events[np.argsort(group[events], kind="stable")]
        own = group[events]
        turn = np.arange(len(events)) - np.searchsorted(own, own)
        return _RiskSets(group, count, events, turn / np.bincount(own)[own])

    def _denominators(self, predictor: Floats) -> tuple[Floats, Floats]:
        """Each row's relative hazard, and for each event the total of those at risk."""
        group, count, events, shares = self._sets
        logs = predictor[0] - np.median(predictor[0, events]) if len(events) else predictor[0]
        hazards = np.exp(logs.clip(-300, 300))
        at_risk = self._at_risk(np.bincount(group, hazards, count + 1)[:-1])
        tied = np.bincount(group[events], hazards[events], count)
        return hazards, at_risk[group[events]] - shares * tied[group[events]]

    def at(self, predictor: Floats) -> Fitted:
        group, count, events, shares = self._sets
        hazards, totals = self._denominators(predictor)
        own = group[events]
        cumulative = np.append(self._accrued(np.bincount(own, 1 / totals, count)), 0)[group]
        cumulative[events] -= np.bincount(own, shares / totals, count)[own]
        means = hazards * cumulative
        deviance = 2 * np.log(totals / hazards[events]).sum()
        return Fitted(
            float(deviance), (self.y * self.present - means)[None], means[None], predictor
        )

    def information(self, fitted: Fitted, design: Design, shared_block: bool = True) -> Floats:
        group, count, events, shares = self._sets
        hazards, totals = self._denominators(fitted.predictor)
        at_risk = self._at_risk(design.group_totals(hazards, group, count + 1)[:, :-1])
        own = group[events]
        averages = at_risk[:, own]
        if shares.any():
            tied = design.group_totals(hazards * self.y, group, count + 1)
            averages -= shares * tied[:, own]
        averages /= totals
        gram = design.gram(fitted.means[0], shared_block)
        matrix = gram - averages @ averages.T + np.diag(STEADYING * gram.diagonal())
        return matrix[None, :, None]

    def working(self, fitted: Fitted) -> tuple[Floats, Floats]:
        """Martingale residuals. The hazard and the event each estimate their variance."""
        return fitted.residuals, fitted.means + fitted.residuals / 2

    def expected(self, fitted: Fitted, design: Design) -> Floats:
        sizes, events = design.by_cell(np.vstack([self.present, fitted.means]))
        return np.column_stack([np.maximum(sizes - events, 0), events])


@dataclass(frozen=True, eq=False)
class Matched(Cox):
    """Conditional logistic regression: each matched set is one risk set, and `time` numbers it."""

    def _groups(self, events: Mask) -> tuple[Index, int]:
        return self.time.astype(np.intp), int(self.time.max()) + 1

    def _at_risk(self, totals: NDArray[Any]) -> Floats:
        return totals

    def _accrued(self, totals: NDArray[Any]) -> Floats:
        return totals

    def working(self, fitted: Fitted) -> tuple[Floats, Floats]:
        return fitted.residuals, fitted.means

    def within(self, columns: Floats, weights: Floats) -> Floats:
        group, count = self._groups(self.present)
        sizes = np.maximum(np.bincount(group, weights, count), np.finfo(float).tiny)
        return columns - (by_group(columns, weights, group, count) / sizes)[:, group]
