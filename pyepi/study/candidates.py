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
from pyepi.inference.referee import Referee
from pyepi.inference.verdict import LEVEL, SetTest, Verdict, table_verdicts
from pyepi.study.plan import Plan

REFITS = 200  # of the interactions, and as many of the associations
RUNNERS_UP = {1: 5, 2: 15, 3: 3}  # refitted although they do not pass: the refit may change that
JOINT_HOPES = 5  # pairs that are refitted for their joint test, though it does not pass
SIMPLE_GAIN = 3  # log10 of how much smaller a simple pattern's p may be
NEAR = 1  # log10 of how far from the threshold a rating leaves it open which test will pass


class Candidate(NamedTuple):
    members: tuple[int, ...]  # columns, in the order of their names
    evidence: str
    joint: float  # log10 of the p-values, adjusted for the whole study but not capped at 1
    interaction: float
    search: str
    product: bool = False  # as in `Verdict`

    @property
    def strength(self) -> float:
        """Of the test that `product` chooses."""
        return self.interaction if self.members[1:] else self.joint


class Candidates:
    """Tests sets by their own tables or, if the plan is adjusted, against the background."""

    def __init__(self, data: Dataset, plan: Plan, background: Background) -> None:
        self.data, self.plan, self.background = data, plan, background
        self.found: dict[tuple[int, ...], Candidate] = {}
        self.crowded = False  # did anything that passes go without a refit?
        self.shares = plan.shares  # until the single variables have given it anchors
        divisor = background.inflation.divisor
        self._any_pattern = Rater(background.data, background.model, None, divisor)
        self._joint = Rater(background.data, background.before_effects, None, divisor, joint=True)

    def test(self, sets: Iterable[Sequence[int]], search: str) -> None:
        """Add those of these sets that are new."""
        new = [tuple(members) for members in sets if tuple(members) not in self.found]
        if self.plan.adjusted:
            for size in set(map(len, new)):
                self.rate(np.array([s for s in new if len(s) == size]), search, self._any_pattern)
        elif new:
            blanks = [self.shares.untested(members, False) for members in new]
            verdicts = table_verdicts(self.data, new, [blank.log_tests for blank in blanks], 1)
            for verdict, blank in zip(verdicts, blanks, strict=True):
                self.add(replace(verdict, own_joint_tests=blank.own_joint_tests), search)

    def rate(self, sets: Index, search: str, rater: Rater, wanted: int | None = None) -> None:
        """Add ``sets[set, member]``, or only the best `wanted` and any others that could pass."""
        if not len(sets):
            return
        product, threads = rater.level_scores is not None, self.background.threads
        interaction = np.full(len(sets), np.nan)
        if sets.shape[1] > 1:
            interaction = rater.rate(sets, threads).log_p
        if wanted is not None:
            adjusted = interaction + self.shares.log_tests(sets, product)
            hopeful = np.count_nonzero(adjusted - NEARLY <= math.log(LEVEL))
            best = np.argsort(adjusted, kind="stable")[: max(wanted, hopeful)]
            sets, interaction = sets[best], interaction[best]
        joint = self._joint.rate(sets, threads).log_p
        for members, own, highest in zip(sets.tolist(), joint, interaction, strict=True):
            blank = self.shares.untested((*members,), product)
            rated = replace(blank, joint=SetTest(log_p=own), interaction=SetTest(log_p=highest))
            self.add(rated, search, NEARLY)

    def add(self, verdict: Verdict, search: str, leniency: float = 0) -> None:
        """Of a set's two tests, the better one stays."""
        joint = round(float(verdict.joint.log_p + verdict.joint_tests) / math.log(10), 6)
        interaction = round(float(verdict.interaction.log_p + verdict.log_tests) / math.log(10), 6)
        lenient = replace(
            verdict,
            log_tests=verdict.log_tests - leniency,
            own_joint_tests=verdict.joint_tests - leniency,
        )
        new = Candidate(
            verdict.members, lenient.evidence, joint, interaction, search, verdict.product
        )
        earlier = self.found.get(verdict.members)
        if earlier is None or new.strength < earlier.strength:
            self.found[verdict.members] = new

    def untested(self, candidate: Candidate, referee: Referee) -> Verdict:
        """For the refit. Near the threshold, refits choose between a pair's two tests."""
        members, is_near = candidate.members, abs(candidate.strength - math.log10(LEVEL)) < NEAR
        if len(members) != 2 or not is_near:
            return self.shares.untested(members, candidate.product)
        return min(
            (self.shares.untested(members, product) for product in self.plan.products),
            key=lambda blank: np.nan_to_num(referee.interaction(blank).log_p) + blank.log_tests,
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
        return list({c.members: c for c in [*chosen, *self._joint_hopes()]}.values())

    def _joint_hopes(self) -> list[Candidate]:
        """The pairs whose cells add most to their members. A simple pattern may yet pass."""
        ranks, most = self.data.name_ranks, math.log10(LEVEL) + SIMPLE_GAIN

        def added(pair: Candidate) -> float:
            """log10 of its joint p over that of its stronger member."""
            alone = [self.found[i,].joint for i in pair.members if (i,) in self.found]
            return round(pair.joint - min([0, *alone]), 6)

        pairs = [c for c in self.found.values() if len(c.members) == 2 and added(c) < most]
        pairs.sort(key=lambda pair: (added(pair), ranks[list(pair.members)].tolist()))
        return pairs[:JOINT_HOPES]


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
