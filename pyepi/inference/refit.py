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
from pyepi.inference.verdict import Group, SetTest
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
        dosages = [None, None] if models.dosages is None else list(models.dosages)
        first, second = map(partial(products.factor, self.data), members, dosages)
        columns = products.product_of(first, second)
        if not self._has_lines(first, second, models):
            return models.product(columns)
        own = [term for term in models.model.terms if term.members in (members[:1], members[1:])]
        lines = terms.of_columns(np.vstack([first, second]))
        return replace(models, model=models.model.without(own), own=(lines,)).product(columns, [])

    def trend(self, member: int, models: SetModels) -> SetTest:
        """Of one variable as a number: for a SNP, the effect of each copy of an allele."""
        dosage = None if models.dosages is None else models.dosages[0]
        columns = products.factor(self.data, member, dosage)
        test = models.product(columns - columns.mean(axis=1, keepdims=True), [])
        return test._replace(raw_log_p=math.nan)  # that a variable matters holds on any scale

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
