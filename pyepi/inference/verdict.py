"""The one verdict on a set: first from its own table, and then against the background."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from pyepi.data.cells import count_tables
from pyepi.data.dataset import Dataset
from pyepi.inference import terms
from pyepi.inference.background import Background
from pyepi.inference.refit import Group, Refitter, SetModels, SetTest
from pyepi.inference.screening import screen_variables
from pyepi.inference.terms import Term
from pyepi.runtime import pool
from pyepi.runtime.progress import progress_bar
from pyepi.stats.likelihoods import Multinomial
from pyepi.stats.scores import Tables
from pyepi.stats.tails import log_chi2_tail
from pyepi.stats.tests import g2_of, interaction_test, joint_test

Answer = TypeVar("Answer")

LEVEL = 0.05  # the chance that a search gives a false verdict of one kind
EVIDENCE = ("interaction", "association", "none")  # strongest first
MANY_CELLS = 64  # a larger table that shows no sign of interaction is not refitted for one
NEARBY, NEARBY_SHORTLIST = 5, 20  # variants that a set is conditioned on, and tested exactly
NEARBY_LEVEL = 0.01
BATCH = 256  # sets whose dosages are read at once
ONE_LOCUS = "one locus"


@dataclass(frozen=True)
class Verdict:
    members: Group
    log_tests: float  # ln of what its p-values are multiplied by
    n: int
    joint: SetTest
    interaction: SetTest
    union: bool = False  # of two separate interactions
    one_locus: bool = False
    conditioned_on: tuple[str, ...] = ()  # nearby variants that the interaction test allows for
    explained_by: str = ""  # what took away the verdict of its own table

    def passes(self, log_p: float) -> bool:
        return log_p + self.log_tests <= math.log(LEVEL)

    @property
    def evidence(self) -> str:
        """In the sparse tables of three or more variables, the joint test must pass too."""
        predicts = self.passes(self.joint.log_p)
        interacts = self.passes(self.interaction.log_p) and not (self.union or self.one_locus)
        if interacts and (predicts or len(self.members) == 2):
            return "interaction"
        return "association" if predicts else "none"


def table_verdicts(
    data: Dataset, sets: Sequence[Sequence[int]], log_tests: Sequence[float], threads: int | None
) -> list[Verdict]:
    """From each set's own table, with nothing else in the null."""

    def judge(batch: tuple[list[int], Tables]) -> list[Verdict]:
        return verdicts_of_tables(batch[1], [(sets[place], log_tests[place]) for place in batch[0]])

    found: dict[int, Verdict] = {}
    for (places, _), batch in pool.run(judge, count_tables(data, sets), pool.thread_count(threads)):
        found |= dict(zip(places, batch, strict=True))
    return [found[place] for place in range(len(sets))]


def verdicts_of_tables(tables: Tables, sets: list[tuple[Sequence[int], float]]) -> list[Verdict]:
    """Of tables of one shape. `sets` has each one's members and `log_tests`."""

    def by_set(tests: tuple[np.ndarray, ...]) -> list[SetTest]:
        return [SetTest(*row) for row in zip(*(values.tolist() for values in tests), strict=True)]

    joint = by_set(joint_test(tables, g2_of(tables)))
    interaction = by_set(interaction_test(tables)) if tables.ndim > 3 else [SetTest()] * len(sets)
    sizes = tables.reshape(len(tables), -1).sum(axis=1).tolist()
    verdicts = []
    for row, (members, log_tests) in enumerate(sets):
        verdict = Verdict(tuple(members), log_tests, sizes[row], joint[row], interaction[row])
        if len(members) > 3 and verdict.passes(verdict.interaction.log_p):
            verdict = replace(verdict, union=_is_union(tables[row], log_tests))
        verdicts.append(verdict)
    return verdicts


def _is_union(table: Tables, log_tests: float) -> bool:
    """Is the set two separate interactions, which between them carry most of its information?

    Separate causes do not add on the logistic scale, so their union can fail that model too. A part
    is held to the set's own threshold, in proportion to its size.
    """
    size = table.ndim - 1

    def margin(subset: int) -> Tables:
        others = tuple(axis for axis in range(size) if not subset >> axis & 1)
        return table.sum(axis=others, dtype=np.int32)[None]

    def interacts(subset: int) -> bool:
        needed = math.log(LEVEL) - log_tests * subset.bit_count() / size
        return bool(interaction_test(margin(subset)).log_p[0] <= needed)

    whole = 2**size - 1
    return any(
        g2_of(margin(part))[0] + g2_of(margin(whole ^ part))[0] > g2_of(table[None])[0] / 2
        and interacts(part)
        and interacts(whole ^ part)
        for part in range(1, whole, 2)
        if 2 <= part.bit_count() <= size - 2
    )


class Referee:
    """Gives sets their verdicts against a background."""

    def __init__(self, background: Background) -> None:
        self.background, self.refitter = background, Refitter(background)

    def each(
        self, function: Callable[[Verdict], Answer], verdicts: Sequence[Verdict], title: str
    ) -> list[Answer]:
        """Run a function, such as `review`, on many sets abreast and under a progress bar."""
        background, found = self.background, {}
        background.inflation, background.linkage  # noqa: B018  made once, before the threads start
        with progress_bar(background.options.progress, title, len(verdicts)) as advance:
            for batch in pool.blocks(len(verdicts), BATCH):
                self.refitter.fetch_dosages(verdict.members for verdict in verdicts[batch])
                places = range(batch.start, batch.stop)
                for place, answer in pool.run(
                    lambda i: function(verdicts[i]), places, background.threads
                ):
                    found[place] = answer
                    advance(1)
        return [found[place] for place in range(len(verdicts))]

    def review(self, table: Verdict, models: tuple[SetModels, SetModels] | None = None) -> Verdict:
        """The verdict that stands, given that of the set's own table, and any `models` at hand."""
        for_joint, for_interaction = models or self.refitter.models(table.members)
        verdict = table
        if not self._is_plain(for_joint):
            verdict = replace(verdict, n=for_joint.refit.n, joint=for_joint.joint())
        hopeless = len(for_joint.cells) > MANY_CELLS and table.interaction.log_p > math.log(LEVEL)
        if not (self._is_plain(for_interaction) or hopeless):
            verdict = replace(verdict, interaction=for_interaction.interaction())
        if verdict.evidence == "interaction":
            verdict = self._given_haplotypes(verdict, for_interaction)
        if EVIDENCE.index(verdict.evidence) > EVIDENCE.index(table.evidence):
            lost = table.evidence == "interaction" and not verdict.passes(verdict.interaction.log_p)
            cause = self._cause(verdict, for_interaction if lost else for_joint, lost)
            verdict = replace(verdict, explained_by=cause)
        return verdict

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
        test = replace(models, own=(*models.own, *nearby)).interaction()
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
        if verdict.one_locus and not interaction:
            return ONE_LOCUS
        if math.isnan(test.log_p):
            return ""
        for allowance, log_p in reversed(test.before):
            if verdict.passes(log_p):
                return allowance
        return models.confounder(interaction, verdict.passes)
