"""A set's tests against the background, by the ratio of likelihoods."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from pyepi.data.cells import Cells
from pyepi.inference import terms
from pyepi.inference.background import Background
from pyepi.inference.relatedness import IDENTICAL, OF_KINSHIP
from pyepi.inference.term_model import TermModel
from pyepi.inference.terms import Role, Term
from pyepi.inference.verdict import SetTest
from pyepi.stats.design import Floats
from pyepi.stats.effects import Effects, own_effects
from pyepi.stats.likelihoods import Cox, Matched
from pyepi.stats.regression import Model, Refit
from pyepi.stats.tests import contrast_tail, in_far_tail, interaction_tail, joint_tail

Tail = Callable[[Floats, NDArray[np.int64], Floats], Floats]

CROWDING = 1.25  # a deviance runs high by this times the covariates for each uncertain sample
DIGITS = 7  # that are kept of a test. The rest depend on the order of sums
CONTROL = "genomic control"
CAUSES = dict.fromkeys(OF_KINSHIP, "relatives") | {IDENTICAL: IDENTICAL}


@dataclass(frozen=True, eq=False)
class SetModels:
    """The models of one set's cells, beside a background model and some terms of its own."""

    background: Background
    model: TermModel
    cells: Cells
    own: tuple[Term, ...] = ()
    dosages: Floats | None = None  # [member, sample]

    @cached_property
    def refit(self) -> Refit:
        columns = terms.stacked(self.own, self.background.data.n_samples)
        return Refit(self.model.regression, self.cells, columns, self.dosages)

    def joint(self) -> SetTest:
        """Of all the set's cells."""
        return self._test(self.refit.basis([]), joint_tail) if self.refit.is_testable else SetTest()

    def adds(self, member: int) -> SetTest:
        """Of all that the member at this place adds to the cells of the others."""
        refit = self.refit
        if not refit.is_testable:
            return SetTest()
        return self._test(refit.basis(refit.others(member)), interaction_tail)

    def interaction(self) -> SetTest:
        """Of the highest term, given all the lower ones."""
        if not self.refit.is_testable or self.cells.levels.shape[1] < 2:
            return SetTest()
        return self._test(self.refit.lower_terms, interaction_tail)

    def product(self, columns: Floats, terms: list[int] | None = None) -> SetTest:
        """Of a pair's product term, given both members' levels, or else only those of `terms`."""
        refit = self.refit
        if not refit.is_testable:
            return SetTest()
        test, effects = self.beyond(
            refit.lower_terms if terms is None else refit.basis(terms), columns
        )
        if effects.logs.size != 1:
            return test
        return test._replace(beta=effects.logs.item(), se=effects.errors.item())

    def beyond(self, basis: Floats, columns: Floats) -> tuple[SetTest, Effects]:
        """The test and the coefficients of further columns, given the cells within `basis`."""
        refit = self.refit
        columns = columns * refit.likelihood.present
        own = np.vstack([refit.design.own, columns])
        larger = Refit(self.model.regression, self.cells, own, self.dosages)
        null, full, tail = refit.fit(basis), larger.fit(basis), interaction_tail
        if len(columns) == 1:
            sizes, sums = refit.design.by_cell(np.vstack([refit.likelihood.present, columns]))
            tail = partial(contrast_tail, sums / sizes, basis)
        free = larger.rank(basis) - refit.rank(basis)
        test = self._ratio(null, full, free, tail, lambda: (self._given(basis), columns))
        logs, errors = own_effects(larger, full, basis, len(columns))
        return test, Effects(logs, errors * self.design_effect(basis, columns) ** 0.5)

    def _test(self, basis: Floats, tail: Tail) -> SetTest:
        refit = self.refit

        def split() -> tuple[Floats, Floats]:
            return self._given(basis), self._tested(basis)

        # The saddlepoint takes a cell's cases as binomial, which a Cox model's events are not.
        if not isinstance(refit.likelihood, Cox) and self.dosages is None:
            tail = partial(_far_tail, tail, basis)
        return self._ratio(refit.fit(basis), refit.full, refit.df(basis), tail, split)

    def _ratio(
        self,
        null: Model,
        full: Model,
        free: int,
        tail: Tail,
        split: Callable[[], tuple[Floats, Floats]],
    ) -> SetTest:
        """`full` has `free` more parameters in each equation. `split` gives both one's columns."""
        if not (null.converged and full.converged):
            return SetTest()
        deviance = max(null.fitted.deviance - full.fitted.deviance, 0.0)
        expected = self.refit.likelihood.expected(null.fitted, self.refit.design)
        df = free * max(int(np.count_nonzero(expected.sum(axis=0) > 0.5)) - 1, 0)
        crowding = self._crowding(null)

        def log_p(statistic: float) -> float:
            logs = tail(np.array([statistic / crowding]), np.array([df]), expected[None])
            return round(float(logs[0]), DIGITS)

        statistic, before = deviance, []
        if self.model.covariance is not None:
            first = next(iter(self.model.covariance.variances))
            before.append((CAUSES.get(first, f"the repeats of {first}"), log_p(statistic)))
            statistic = self._among_relatives(*split(), deviance)
        if (divisor := self.background.inflation.divisor) > 1:
            before += self._before_control(log_p(statistic))
        return SetTest(round(deviance, DIGITS), df, log_p(statistic / divisor), tuple(before))

    def _before_control(self, log_p: float) -> list[tuple[str, float]]:
        return [(CONTROL, log_p)] if self.background.inflation.divisor > 1 else []

    def _crowding(self, null: Model) -> float:
        """A deviance runs higher than χ² when there are many covariates for the samples."""
        means, fitted = null.fitted.means, self.refit.n_covariates
        if isinstance(self.refit.likelihood, Matched):  # no sparse-table correction reaches these
            fitted += len(self.refit.cells) - 1
        if len(means) == 1:  # expected events
            uncertain = 2 * means.sum()
        else:
            uncertain = np.minimum(1, 10 * (means.sum(axis=0) - means.max(axis=0))).sum()
        return 1 + CROWDING * fitted / max(float(uncertain), 1)

    @cached_property
    def _membership(self) -> Floats:
        return self.refit.design.membership * self.refit.likelihood.present

    def _given(self, basis: Floats) -> Floats:
        """``[column, sample]``: what the null has beyond the background."""
        refit = self.refit
        return np.vstack([refit.design.own * refit.likelihood.present, basis.T @ self._membership])

    def _tested(self, basis: Floats) -> Floats:
        """``[column, sample]``: what the cells add to that."""
        return np.linalg.svd(basis)[0][:, basis.shape[1] :].T @ self._membership

    def _among_relatives(self, given: Floats, tested: Floats, deviance: float) -> float:
        """The mixed model's score statistic, cut back as far as a plain one passes the deviance."""
        related, _ = self.model.scores.test(tested, given)
        plain, _ = self.model.plain_scores.test(tested, given)
        return related * min(1, deviance / plain) if plain > 0 else 0.0

    def design_effect(self, basis: Floats | None = None, columns: Floats | None = None) -> float:
        """How many times larger an estimate's variance is than a plain fit says.

        That is of a cell's, or else of those of some `columns` given the cells within `basis`.
        """
        effect = self.background.inflation.divisor
        if self.model.covariance is not None and len(self.refit.cells) > 1:
            plain = self.model.plain_scores
            if basis is None or columns is None:
                columns = self._tested(self.refit.basis([]))
            else:
                plain = plain.given(self._given(basis))
            columns = plain.projected(plain.weighted(columns, 0), 0)
            spread = np.vdot(columns.T, self.model.covariance.matrix @ columns.T)
            effect *= max(float(spread / max(np.vdot(columns, columns), 1e-300)), 1)
        return effect

    def confounder(self, interaction: bool, passes: Callable[[float], bool]) -> str:
        """What took a verdict away: the kind of outcome, or the term most like the pattern."""
        refit, likelihood = self.refit, self.refit.likelihood
        if isinstance(likelihood, Cox):
            bare = SetModels(self.background, TermModel.fit(self.model.likelihood, []), self.cells)
            if not passes((bare.interaction() if interaction else bare.joint()).log_p):
                return "matching" if isinstance(likelihood, Matched) else "censoring"
        basis = refit.lower_terms if interaction else refit.basis([])
        roots = np.sqrt(refit.design.by_cell(likelihood.present[None].astype(float))[0])
        lower = np.linalg.qr(basis * roots[:, None])[0]

        def pattern(values: Floats) -> Floats:
            by_cell = refit.design.by_cell(values * likelihood.present) / roots
            return by_cell - by_cell @ lower @ lower.T

        seen = pattern(likelihood.at(0 * refit.start.fitted.predictor).residuals)
        likeness: dict[str, float] = {}
        for term in self.model.terms:
            name = "ancestry" if term.role is Role.ANCESTRY else term.name
            share = float(np.vdot(seen, pattern(self.model.contribution(term))))
            likeness[name] = likeness.get(name, 0) + share
        for term in self.own:  # a binned member that is no main effect of the background
            likeness.setdefault(term.name, 0)
        otherwise = "the outcome's own values" if self.dosages is None else "the dosages"
        return max(likeness, key=likeness.__getitem__, default=otherwise)


def _far_tail(
    tail: Tail, basis: Floats, deviance: Floats, df: NDArray[np.int64], expected: Floats
) -> Floats:
    return in_far_tail(tail(deviance, df, expected), deviance, expected, basis)
