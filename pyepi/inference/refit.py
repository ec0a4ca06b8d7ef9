"""The one refit: which models each test of a set needs."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from pyepi.data.cells import Cells
from pyepi.genetics.linkage import CHANCE
from pyepi.inference import products, terms
from pyepi.inference.background import Background
from pyepi.inference.linear import LinearModels
from pyepi.inference.set_models import SetModels
from pyepi.inference.term_model import TermModel
from pyepi.inference.terms import Term
from pyepi.inference.verdict import Group, SetTest, Verdict
from pyepi.stats.design import Floats
from pyepi.stats.likelihoods import Gaussian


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
        return self.of_cells(members, cells, given, dosages)

    def of_cells(
        self,
        members: Group,
        cells: Cells,
        given: Sequence[Term] = (),
        dosages: Floats | None = None,
    ) -> tuple[SetModels, SetModels]:
        """As `models`, from the members' cells."""
        model = self.background.model
        kind = LinearModels if isinstance(model.likelihood, Gaussian) else SetModels
        plain = kind(self.background, model, cells, tuple(given), dosages)
        every, earlier = len(self.background.effects), self._effects_before(members)
        curves = self._curves_of(members, every) if len(members) > 1 else ()
        joint = plain if earlier == every else replace(plain, model=self._model_of(earlier))
        return joint, replace(plain, own=(*plain.own, *curves)) if curves else plain

    def interaction(self, members: Group, models: SetModels, product: bool) -> SetTest:
        """Of a set's highest term: all of it, or only the `product` of a pair."""
        if not product or len(members) == 1:
            return models.interaction()
        first, second = self._factors(members, models)
        columns = products.product_of(first, second)
        if not self._has_lines(first, second, models):
            return models.product(columns)
        own = [term for term in models.model.terms if term.members in (members[:1], members[1:])]
        lines = terms.of_columns(np.vstack([first, second]))
        return replace(models, model=models.model.without(own), own=(lines,)).product(columns, [])

    def joint(self, verdict: Verdict, models: SetModels) -> SetTest:
        """Of whether a set matters at all, by the test that its verdict asks for."""
        if verdict.product and len(verdict.members) == 1:
            return self.trend(verdict.members[0], models)
        if verdict.has_simple_joint:
            return self._simple(verdict.members, models, []) or models.joint()
        return models.joint()

    def trend(self, member: int, models: SetModels) -> SetTest:
        """Of one variable as a number: for a SNP, the effect of each copy of an allele."""
        [columns] = self._factors((member,), models)
        test = models.product(columns - columns.mean(axis=1, keepdims=True), [])
        return test._replace(raw_log_p=math.nan)  # that a variable matters holds on any scale

    def _simple(self, pair: Group, models: SetModels, given: list[int]) -> SetTest | None:
        """Of two effects and their product, beyond the levels of the member at any `given` place.

        The better of the additive and the dominant coding counts. None if a member has no order.
        """
        additive = self._factors(pair, models)
        if sum(map(len, additive)) != 2:
            return None
        dominant = list(map(partial(products.as_dominant, self.data), pair, additive))
        tests = []
        for factors in [additive] if np.array_equal(additive, dominant) else [additive, dominant]:
            own = [each - each.mean() for place, each in enumerate(factors) if place not in given]
            tests.append(models.product(np.vstack([*own, products.product_of(*factors)]), given))
        best = min(tests, key=lambda test: np.nan_to_num(test.log_p))
        log_p = float(np.minimum(best.log_p + math.log(len(tests)), 0))
        return SetTest(best.deviance, best.df, log_p, best.before)

    def _factors(self, members: Group, models: SetModels) -> list[Floats]:
        dosages = [None] * len(members) if models.dosages is None else list(models.dosages)
        return list(map(partial(products.factor, self.data), members, dosages))

    def _has_lines(self, first: Floats, second: Floats, models: SetModels) -> bool:
        """Do a product's two factors enter as straight lines, as in PLINK?

        If they are correlated, the product would then stand in for a curve of either.
        """
        if self.background.options.bare:
            return True
        if not self.background.is_plain or models.own or len(first) + len(second) > 2:
            return False
        a, b = first[0] - first.mean(), second[0] - second.mean()
        return bool(len(a) * (a @ b) ** 2 < CHANCE * (a @ a) * (b @ b))

    def adds(self, verdict: Verdict, place: int) -> SetTest:
        """Of what one member adds to the others, whose raw values count too."""
        members = verdict.members
        earlier = self._effects_before(members[place : place + 1])
        curves = self._curves_of(members[:place] + members[place + 1 :], earlier)
        models = replace(self.models(members)[0], model=self._model_of(earlier), own=curves)
        simple = self._simple(members, models, [1 - place]) if verdict.has_simple_joint else None
        return simple or models.adds(place)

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
