"""The sets that a study's searches found, and the choice of those that deserve a refit."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from pyepi.data.dataset import Dataset
from pyepi.data.variables import Index
from pyepi.inference.background import Background
from pyepi.inference.rating import NEARLY, Rater
from pyepi.inference.verdict import SetTest, Verdict, table_verdicts
from pyepi.study.plan import Plan

REFITS = 200  # of the interactions, and as many of the associations
RUNNERS_UP = {1: 5, 2: 15, 3: 3}  # refitted although they do not pass: the refit may change that


class Candidate(NamedTuple):
    members: tuple[int, ...]  # columns, in the order of their names
    evidence: str
    joint: float  # log10 of the p-values, adjusted for the whole study but not capped at 1
    interaction: float
    search: str
    product: bool = False  # the interaction test is of the product term


class Candidates:
    """Tests sets by their own tables or, if the plan is adjusted, against the background."""

    def __init__(self, data: Dataset, plan: Plan, background: Background) -> None:
        self.data, self.plan, self.background = data, plan, background
        self.found: dict[tuple[int, ...], Candidate] = {}
        self.crowded = False  # did anything that passes go without a refit?
        if plan.adjusted:
            divisor = background.inflation.divisor
            self._any_pattern = Rater(background.data, background.model, None, divisor)
            self._joint = Rater(
                background.data, background.before_effects, None, divisor, joint=True
            )

    def test(self, sets: Iterable[Sequence[int]], search: str) -> None:
        """Add those of these sets that are new."""
        new = [tuple(members) for members in sets if tuple(members) not in self.found]
        if self.plan.adjusted:
            for size in set(map(len, new)):
                self.rate(np.array([s for s in new if len(s) == size]), search, self._any_pattern)
        elif new:
            log_tests = [self.plan.log_tests(len(members)) for members in new]
            for verdict in table_verdicts(self.data, new, log_tests, 1):
                self.add(verdict, search)

    def rate(self, sets: Index, search: str, rater: Rater, wanted: int | None = None) -> None:
        """Add ``sets[set, member]``, or only the best `wanted` and any others that could pass."""
        if not len(sets):
            return
        product, threads = rater.level_scores is not None, self.background.threads
        blank = self.plan.untested((*sets[0],), product)  # all have its size
        interaction = np.full(len(sets), np.nan)
        if sets.shape[1] > 1:
            interaction = rater.rate(sets, threads).log_p
        if wanted is not None:
            best = np.argsort(interaction, kind="stable")
            best = best[: max(wanted, np.count_nonzero(blank.passes(interaction - NEARLY)))]
            sets, interaction = sets[best], interaction[best]
        joint = self._joint.rate(sets, threads).log_p
        for members, own, highest in zip(sets.tolist(), joint, interaction, strict=True):
            rated = replace(blank, joint=SetTest(log_p=own), interaction=SetTest(log_p=highest))
            self.add(replace(rated, members=(*members,)), search, NEARLY)

    def add(self, verdict: Verdict, search: str, leniency: float = 0) -> None:
        """Of a pair's two interaction tests, the better one stays."""
        joint, interaction = (
            round(float(test.log_p + verdict.log_tests) / math.log(10), 6)
            for test in (verdict.joint, verdict.interaction)
        )
        earlier = self.found.get(verdict.members)
        if earlier is None or interaction < earlier.interaction:
            evidence = replace(verdict, log_tests=verdict.log_tests - leniency).evidence
            self.found[verdict.members] = Candidate(
                verdict.members, evidence, joint, interaction, search, verdict.product
            )

    def shortlist(self, selected: Iterable[int], block: Index) -> list[Candidate]:
        """With the `selected` single variables. `block` has each column's block of LD."""

        def by(test: str, rows: Iterable[Candidate]) -> list[Candidate]:
            ranks = self.data.name_ranks
            return sorted(rows, key=lambda c: (getattr(c, test), ranks[list(c.members)].tolist()))

        found = self.found.values()
        passing = [c for c in found if c.evidence != "none"]
        interactions = by("interaction", (c for c in found if c.evidence == "interaction"))
        singles = by("joint", (c for c in passing if len(c.members) == 1))
        sets = by("joint", (c for c in passing if c.evidence == "association" and c.members[1:]))
        self.crowded = len(interactions) > REFITS
        chosen = [self.found[column,] for column in selected]
        chosen += _varied(interactions, block)[:REFITS] + _varied(singles, block)[:REFITS]
        chosen += _varied(_adding(sets, passing), block)[: REFITS // 4]
        for order, count in RUNNERS_UP.items():
            rest = (c for c in found if len(c.members) == order and _could_change(c))
            chosen += by("joint" if order == 1 else "interaction", rest)[:count]
        return list({c.members: c for c in chosen}.values())


def _could_change(c: Candidate) -> bool:
    """A refit may give a set a verdict, or tip an associated pair into an interaction."""
    near = len(c.members) == 2 and c.interaction <= 0
    return c.evidence == "none" or (c.evidence == "association" and near)


def _varied(ranked: list[Candidate], block: Index) -> list[Candidate]:
    """Sets of a new combination of blocks come first; among those, the ones with a new block."""
    combinations_seen, blocks_seen, turns = Counter[tuple[int, ...]](), Counter[int](), {}
    for candidate in ranked:
        blocks = tuple(sorted(block[list(candidate.members)].tolist()))
        turns[candidate] = combinations_seen[blocks], min(map(blocks_seen.__getitem__, blocks))
        if not combinations_seen[blocks]:
            blocks_seen.update(blocks)
        combinations_seen[blocks] += 1
    return sorted(ranked, key=turns.__getitem__)


def _adding(sets: list[Candidate], passing: list[Candidate]) -> list[Candidate]:
    """The associations that beat each of their parts, and have a member in no smaller one."""
    smallest: dict[int, int] = {}
    for candidate in sorted(passing, key=lambda c: -len(c.members)):
        smallest |= dict.fromkeys(candidate.members, len(candidate.members))
    joint = {frozenset(c.members): c.joint for c in passing}

    def adds(c: Candidate) -> bool:
        parts = (p for size in range(1, len(c.members)) for p in combinations(c.members, size))
        new = any(smallest[member] == len(c.members) for member in c.members)
        return new and all(c.joint < joint.get(frozenset(part), 0) for part in parts)

    return list(filter(adds, sets))
