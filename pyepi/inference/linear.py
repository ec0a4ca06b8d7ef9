"""The refit of a measured outcome: least squares, on the normalised scale and on the raw one."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pyepi.inference.set_models import DIGITS, SetModels, Tail
from pyepi.inference.verdict import SetTest
from pyepi.stats.design import Floats
from pyepi.stats.effects import Effects
from pyepi.stats.linear import Estimate, Question
from pyepi.stats.tails import log_chi2_tail
from pyepi.stats.tests import joint_tail

UNEVEN = "unequal variances or outliers"


@dataclass(frozen=True, eq=False)
class LinearModels(SetModels):
    """A sample that lacks a member still informs the covariates, under an intercept of its own."""

    def estimates(self, basis: Floats, columns: Floats, scales: int = 2) -> list[Estimate]:
        """Of further columns, given the cells within `basis`: normalised, and then raw."""
        refit = self.refit
        rows = refit.likelihood.present
        levels = refit.cells.levels[refit.design.cell[rows]].T.astype(np.intp, order="C")
        question = Question(self._given(basis), columns * rows, rows, list(levels))
        return self.model.linear(robust=not self.background.options.bare).estimates(
            question, scales
        )

    def beyond(self, basis: Floats, columns: Floats) -> tuple[SetTest, Effects]:
        estimates = self.estimates(basis, columns)
        raw = estimates[-1]
        errors = raw.errors * self.background.inflation.divisor**0.5
        return self._of(estimates), Effects(raw.coefficients[None], errors[None])

    def _test(self, basis: Floats, tail: Tail) -> SetTest:
        """Whether variables matter at all does not depend on the scale."""
        return self._of(self.estimates(basis, self._tested(basis), 1 if tail is joint_tail else 2))

    def _of(self, estimates: list[Estimate]) -> SetTest:
        own, raw, divisor = estimates[0], estimates[-1], self.background.inflation.divisor
        statistics = [own.plain, own.chi2, own.chi2 / divisor, raw.chi2 / divisor]
        plain, robust, log_p, raw_log_p = log_chi2_tail(statistics, own.df).round(DIGITS).tolist()
        before = ((UNEVEN, plain), *self._before_control(robust))
        test = SetTest(round(own.deviance, DIGITS), own.df, log_p, before)
        return test if raw is own else test._replace(raw_log_p=raw_log_p)
