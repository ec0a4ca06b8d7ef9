"""A regression on named terms, which can be added, replaced and left out."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pyepi.inference.terms import Term, stacked
from pyepi.stats.design import Floats
from pyepi.stats.likelihoods import Likelihood
from pyepi.stats.linear import LinearTests
from pyepi.stats.mixed import Covariance, Scores
from pyepi.stats.regression import Regression


@dataclass(frozen=True, eq=False)
class TermModel:
    terms: tuple[Term, ...]
    regression: Regression
    covariance: Covariance | None = None  # of related samples

    @classmethod
    def fit(cls, likelihood: Likelihood, terms: Sequence[Term]) -> TermModel:
        return cls(tuple(terms), Regression.fit(likelihood, stacked(terms, len(likelihood.y))))

    @property
    def likelihood(self) -> Likelihood:
        return self.regression.model.likelihood

    @property
    def deviance(self) -> float:
        return self.regression.model.fitted.deviance

    @cached_property
    def places(self) -> dict[Term, slice]:
        """Where each term's columns are."""
        ends = np.cumsum([len(term.columns) for term in self.terms], dtype=int).tolist()
        return {
            t: slice(end - len(t.columns), end) for t, end in zip(self.terms, ends, strict=True)
        }

    @cached_property
    def scores(self) -> Scores:
        """Allowing for relatives."""
        if self.covariance is None:
            return self.plain_scores
        return Scores(self.regression, self.covariance)

    @cached_property
    def plain_scores(self) -> Scores:
        return Scores(self.regression)

    def linear(self, robust: bool) -> LinearTests:
        """For a measured outcome."""
        if robust not in self._linear:
            self._linear[robust] = LinearTests(self.scores, robust)
        return self._linear[robust]

    @cached_property
    def _linear(self) -> dict[bool, LinearTests]:
        return {}

    def with_terms(self, terms: Sequence[Term]) -> TermModel:
        """Refitted with these terms, starting from the present fit."""
        present, starts = self.regression.model.coefficients, []
        for term in terms:
            start = np.zeros((len(present), len(term.columns)))
            for old, place in self.places.items():
                if old is term:
                    start = present[:, place]
                elif old.values is not None and old.values is term.values:  # a finer curve
                    start = present[:, place] @ old.columns @ term.columns.T / len(old.known)
            starts.append(start)
        columns = stacked(terms, len(self.likelihood.y))
        regression = Regression.fit(
            self.likelihood, columns, start=np.hstack([*starts, present[:, -1:]])
        )
        return TermModel(tuple(terms), regression, self.covariance)

    def without(self, terms: Collection[Term]) -> TermModel:
        """Refitted with these terms' coefficients at zero. No column is copied."""
        if not terms:
            return self
        dropped = np.zeros(len(self.regression.used), bool)
        for term in terms:
            dropped[self.places[term]] = True
        return replace(self, regression=self.regression.without(dropped))

    def contribution(self, term: Term) -> Floats:
        """``[equation, sample]``: the term's part of the linear predictor."""
        return self.regression.model.coefficients[:, self.places[term]] @ term.columns
