"""Verdicts against a background, and what took away those of the tables alone."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from pyepi.inference import terms
from pyepi.inference.background import Background
from pyepi.inference.rating import NEARLY, Rater
from pyepi.inference.refit import Refitter
from pyepi.inference.screening import screen_variables
from pyepi.inference.set_models import SetModels
from pyepi.inference.terms import Term
from pyepi.inference.verdict import EVIDENCE, LEVEL, Group, SetTest, Verdict
from pyepi.journal import Arrays, remembered
from pyepi.runtime import pool
from pyepi.runtime.progress import progress_bar
from pyepi.stats.likelihoods import Multinomial
from pyepi.stats.tails import log_chi2_tail

Answer = TypeVar("Answer")
Models = tuple[SetModels, SetModels]  # of the joint test, and of the interaction test

MANY_CELLS = 64  # a larger table that shows no sign of interaction is not refitted for one
NEARBY, NEARBY_SHORTLIST = 5, 20  # variants that a set is conditioned on, and tested exactly
NEARBY_LEVEL = 0.01
THREADED = 8000  # samples. With fewer, a refit is mostly Python, and threads only slow each other
REMEMBERED = 20_000  # tests that a background keeps
BATCH = 256  # sets whose dosages are read at once
ONE_LOCUS, SCALE = "one locus", "scale"


class Referee:
    """Gives sets their verdicts against a background."""

    def __init__(self, background: Background) -> None:
        self.background, self.refitter = background, Refitter(background)

    def each(
        self, function: Callable[[Verdict], Answer], verdicts: Sequence[Verdict], title: str
    ) -> list[Answer]:
        """Run a function, such as `review`, on many sets abreast and under a progress bar."""
        background, found = self.background, {}
        background.inflation, background.linkage, background.tested  # noqa: B018  before the threads
        is_dense = isinstance(getattr(background.model.covariance, "matrix", None), np.ndarray)
        threads = background.threads if is_dense or background.data.n_samples > THREADED else 1
        with progress_bar(background.options.progress, title, len(verdicts)) as advance:
            for batch in pool.blocks(len(verdicts), BATCH):
                self.refitter.fetch_dosages(verdict.members for verdict in verdicts[batch])
                places = range(batch.start, batch.stop)
                for place, answer in pool.run(lambda i: function(verdicts[i]), places, threads):
                    found[place] = answer
                    advance(1)
        return [found[place] for place in range(len(verdicts))]

    def promising(self, verdicts: Sequence[Verdict]) -> list[Verdict]:
        """Of sets of one size, those whose interaction a refit could pass; the best rated first."""
        background = self.background
        rater = Rater(background.data, background.model, None, background.inflation.divisor)
        ratings = rater.rate(np.array([v.members for v in verdicts]), background.threads)
        best = np.argsort(ratings.log_p, kind="stable").tolist()
        return [verdicts[i] for i in best if verdicts[i].passes(ratings.log_p[i] - NEARLY)]

    def review(self, table: Verdict, models: Models | None = None) -> Verdict:
        """The verdict that stands, given that of the set's own table, and any `models` at hand.

        The table's may be untested.
        """
        for_joint, for_interaction = models = models or self.refitter.models(table.members)
        verdict = table
        is_own = table.has_simple_joint or (table.product and len(table.members) == 1)
        if is_own or not (table.n and self._is_plain(for_joint)):
            test = partial(self.refitter.joint, table, for_joint)
            n, joint = self._once(table, "simple" if is_own else "joint", for_joint, test)
            verdict = replace(verdict, n=n, joint=joint)
        if is_own:  # the table has no such test, so nothing of it can be explained away
            table = replace(table, joint=verdict.joint)
        hopeless = len(for_joint.cells) > MANY_CELLS and table.interaction.log_p > math.log(LEVEL)
        if table.product or not ((table.n and self._is_plain(for_interaction)) or hopeless):
            verdict = replace(verdict, interaction=self.interaction(table, models))
        first = table if table.n and not table.product else verdict
        if verdict.rests_on_interaction:
            verdict = self._given_haplotypes(verdict, for_interaction)
        if verdict.depends_on_scale:
            return replace(verdict, explained_by=SCALE)
        if EVIDENCE.index(verdict.evidence) > EVIDENCE.index(first.evidence):
            lost = first.evidence == "interaction" and not verdict.passes(verdict.interaction.log_p)
            cause = self._cause(verdict, for_interaction if lost else for_joint, lost)
            verdict = replace(verdict, explained_by=cause)
        return verdict

    def interaction(self, verdict: Verdict, models: Models | None = None) -> SetTest:
        """A set's test of interaction, before any haplotype is allowed for."""
        own = (models or self.refitter.models(verdict.members))[1]
        test = partial(self.refitter.interaction, verdict.members, own, verdict.product)
        return self._once(verdict, "product" if verdict.product else "interaction", own, test)[1]

    def _once(
        self, verdict: Verdict, kind: str, models: SetModels, test: Callable[[], SetTest]
    ) -> tuple[int, SetTest]:
        """Searches of one data set, and their follow-up, list many of the same sets."""
        tested, key = self.background.tested, (verdict.members, kind)
        found = tested.get(key)
        if found is None:
            saved = remembered(lambda: _as_arrays(models.refit.n, test()), self.background, key)
            found = _from_arrays(saved)
        if len(tested) < REMEMBERED:
            tested[key] = found
        return found

    def _is_plain(self, models: SetModels) -> bool:
        """Would the refit only repeat the test of the set's own table?"""
        model = models.model
        if models.own or models.dosages is not None:
            return False
        if model.regression.used.any() or model.covariance is not None:
            return False
        whole = isinstance(model.likelihood, Multinomial) and model.likelihood.present.all()
        return bool(whole) and self.background.inflation.divisor == 1

    def _given_haplotypes(self, verdict: Verdict, models: SetModels) -> Verdict:
        """Two markers on the haplotype of one cause look like an interaction, even with r² = 0."""
        verdict = replace(
            verdict, one_locus=len(self.background.linkage.loci(verdict.members)) == 1
        )
        nearby = self._nearby_effects(verdict.members)
        if not nearby:
            return verdict
        names = tuple(term.name for term in nearby)
        larger = replace(models, own=(*models.own, *nearby))
        test = self.refitter.interaction(verdict.members, larger, verdict.product)
        before = (*test.before, (", ".join(names), verdict.interaction.log_p))
        return replace(verdict, interaction=test._replace(before=before), conditioned_on=names)

    def _nearby_effects(self, members: Group) -> list[Term]:
        """The variants near the members that add to the members' own effects, by forward steps."""
        data, scores = self.background.data, self.background.model.scores
        columns = self.background.linkage.nearby(members)
        if not len(columns):
            return []
        given = [terms.of_variable(data, member) for member in members]
        for _ in range(NEARBY):
            fixed = terms.stacked(given, data.n_samples)
            beyond = scores.given(fixed)
            rough = screen_variables(data, beyond, columns, 1).round(3)
            best = columns[np.lexsort((data.name_ranks[columns], rough))[:NEARBY_SHORTLIST]]
            offered = [terms.of_variable(data, column) for column in best.tolist()]
            log_p = np.round([log_chi2_tail(*beyond.test(t.columns)) for t in offered], 6)
            if log_p.min() > math.log(NEARBY_LEVEL):
                break
            given.append(offered[log_p.argmin()])
        return given[len(members) :]

    def _cause(self, verdict: Verdict, models: SetModels, interaction: bool) -> str:
        test = verdict.interaction if interaction else verdict.joint
        passes = verdict.passes if interaction else verdict.passes_jointly
        if verdict.one_locus and not interaction:
            return ONE_LOCUS
        if math.isnan(test.log_p):
            return ""
        for allowance, log_p in reversed(test.before):
            if passes(log_p):
                return allowance
        return models.confounder(interaction, passes)


def _as_arrays(n: int, test: SetTest) -> Arrays:
    return [np.array(json.dumps([n, test], default=np.generic.item))]


def _from_arrays(saved: Arrays) -> tuple[int, SetTest]:
    n, fields = json.loads(saved[0].item())
    test = SetTest(*fields)
    return n, test._replace(before=tuple((name, log_p) for name, log_p in test.before))
