"""The one refit: a set's two tests against the background."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np
from numpy.typing import NDArray

from pyepi.data.cells import Cells
from pyepi.inference import terms
from pyepi.inference.background import Background
from pyepi.inference.model import TermModel
from pyepi.inference.relatedness import IDENTICAL, OF_KINSHIP
from pyepi.inference.terms import Role, Term
from pyepi.inference.verdict import Group, SetTest
from pyepi.stats.design import Floats
from pyepi.stats.likelihoods import Cox, Matched
from pyepi.stats.regression import Model, Refit
from pyepi.stats.tests import interaction_tail, joint_tail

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

    def _test(self, basis: Floats, tail: Tail) -> SetTest:
        refit = self.refit
        null = refit.fit(basis)
        if not (null.converged and refit.full.converged):
            return SetTest()
        deviance = max(null.fitted.deviance - refit.full.fitted.deviance, 0.0)
        expected = refit.likelihood.expected(null.fitted, refit.design)
        df = refit.df(basis) * max(int(np.count_nonzero(expected.sum(axis=0) > 0.5)) - 1, 0)

        def log_p(statistic: float) -> float:
            crowded = statistic / self._crowding(null)
            return round(
                float(tail(np.array([crowded]), np.array([df]), expected[None])[0]), DIGITS
            )

        statistic, before = deviance, []
        if self.model.covariance is not None:
            first = next(iter(self.model.covariance.variances))
            before.append((CAUSES.get(first, f"the repeats of {first}"), log_p(statistic)))
            statistic = self._among_relatives(basis, deviance)
        if (divisor := self.background.inflation.divisor) > 1:
            before.append((CONTROL, log_p(statistic)))
            statistic /= divisor
        return SetTest(round(deviance, DIGITS), df, log_p(statistic), tuple(before))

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

    def _split(self, basis: Floats) -> tuple[Floats, Floats]:
        """``[column, sample]``: what the null has beyond the background, and what is tested."""
        refit = self.refit
        present = refit.likelihood.present
        cells, tested = (
            refit.design.membership * present,
            np.linalg.svd(basis)[0][:, basis.shape[1] :],
        )
        return np.vstack([refit.design.own, present, basis.T @ cells]), tested.T @ cells

    def _among_relatives(self, basis: Floats, deviance: float) -> float:
        """The mixed model's score statistic, cut back as far as a plain one passes the deviance."""
        given, tested = self._split(basis)
        related, _ = self.model.scores.given(given).test(tested)
        plain, _ = self.model.plain_scores.given(given).test(tested)
        return related * min(1, deviance / plain) if plain > 0 else 0.0

    def design_effect(self) -> float:
        """How many times larger the variance of a cell's estimate is than a plain fit says."""
        effect = self.background.inflation.divisor
        if self.model.covariance is not None and len(self.refit.cells) > 1:
            plain = self.model.plain_scores
            columns = plain.projected(plain.weighted(self._split(self.refit.basis([]))[1], 0), 0)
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
        return max(likeness, key=likeness.__getitem__, default="the dosages")


class Refitter:
    """Chooses the models that each test of a set needs."""

    def __init__(self, background: Background) -> None:
        self.background, self.data = background, background.data
        self._before: dict[int, TermModel] = {len(background.effects): background.model}
        self._curve = cache(partial(terms.of_variable, self.data))
        self._dosages: dict[int, Floats] = {}

    def fetch_dosages(self, sets: Iterable[Group]) -> None:
        """Of imputed data, read these members' dosages in one pass, in place of the last ones."""
        columns = sorted({member for members in sets for member in members})
        dosages = self.data.variables.dosages(columns) if columns else None
        self._dosages = {} if dosages is None else dict(zip(columns, dosages, strict=True))

    def models(self, members: Group, given: Sequence[Term] = ()) -> tuple[SetModels, SetModels]:
        """Those of the joint test, and those of the interaction test. Often they are the same.

        Samples that lack a `given` term are left out.
        """
        cells, dosages = Cells.of(self.data.codes(members)), None
        for term in given:
            cells = cells.among(term.known)
        if all(member in self._dosages for member in members):
            dosages = np.array([self._dosages[member] for member in members])
        else:
            dosages = self.data.variables.dosages(members)
        return self.of_cells(
            members, SetModels(self.background, self.background.model, cells, tuple(given), dosages)
        )

    def of_cells(self, members: Group, plain: SetModels) -> tuple[SetModels, SetModels]:
        """As `models`, from the members' cells beside the whole background."""
        every, earlier = len(self.background.effects), self._effects_before(members)
        curves = self._curves_of(members, every) if len(members) > 1 else ()
        joint = plain if earlier == every else replace(plain, model=self._model_of(earlier))
        return joint, replace(plain, own=(*plain.own, *curves)) if curves else plain

    def adds(self, members: Group, place: int) -> SetTest:
        """Of all that one member adds to the others, whose raw values count too."""
        earlier = self._effects_before(members[place : place + 1])
        curves = self._curves_of(members[:place] + members[place + 1 :], earlier)
        models = self.models(members)[0]
        return replace(models, model=self._model_of(earlier), own=curves).adds(place)

    def _effects_before(self, members: Group) -> int:
        """How many main effects were selected before a member, or a SNP linked to one.

        A test of whether variables matter at all allows for those alone, or else the variables
        would explain themselves away.
        """
        effects, linkage = self.background.effects, self.background.linkage
        own = (i for i, term in enumerate(effects) if linkage.shared(term.members, members))
        return next(own, len(effects))

    def _model_of(self, count: int) -> TermModel:
        if count not in self._before:
            self._before[count] = self.background.model.without(self.background.effects[count:])
        return self._before[count]

    def _curves_of(self, members: Group, count: int) -> tuple[Term, ...]:
        """The raw values of each binned member, unless the first `count` effects have them."""
        selected = {term.members for term in self.background.effects[:count]}
        binned = (m for m in members if self.data.names[m] in self.data.variables.measured)
        return tuple(self._curve(member) for member in binned if (member,) not in selected)
