"""The one rule for a set's verdict, and the tests of its own table. `referee` refits them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from pyepi.data.cells import count_tables
from pyepi.data.dataset import Dataset
from pyepi.data.outcomes import Classes
from pyepi.runtime import pool
from pyepi.stats.scores import Tables
from pyepi.stats.tests import g2_of, interaction_test, joint_test

Group = tuple[int, ...]  # columns, in the order of their names

LEVEL = 0.05  # the chance that a search gives a false verdict of one kind
OTHER_SCALE = 0.001  # the level that an interaction must meet on the raw scale too
EVIDENCE = ("interaction", "association", "none")  # strongest first


class SetTest(NamedTuple):
    deviance: float = math.nan
    df: int = 0
    log_p: float = math.nan  # NaN if the test could not be made
    before: tuple[tuple[str, float], ...] = ()  # each later allowance, with ln p before it
    raw_log_p: float = math.nan  # on the raw scale, if the test is of a normalised measurement
    beta: float = math.nan  # of a product term, in the outcome's own units
    se: float = math.nan

    @property
    def best_log_p(self) -> float:
        """On either scale."""
        return float(np.fmin(self.log_p, self.raw_log_p))


UNTESTED = SetTest()


@dataclass(frozen=True)
class Verdict:
    members: Group
    log_tests: float  # ln of what its p-values are multiplied by
    n: int = 0  # until it is tested
    joint: SetTest = UNTESTED
    interaction: SetTest = UNTESTED
    product: bool = False  # a pair is tested by its product term alone, or a variable by its trend
    own_joint_tests: float | None = None  # if the joint test has other `log_tests`. It may be inf
    union: bool = False  # of two separate interactions
    one_locus: bool = False
    conditioned_on: tuple[str, ...] = ()  # nearby variants that the interaction test allows for
    explained_by: str = ""  # what took away the verdict of its own table

    def passes(self, log_p: Any) -> Any:
        """Of one ln p, or of an array of them."""
        return log_p + self.log_tests <= math.log(LEVEL)

    @property
    def joint_tests(self) -> float:
        return self.log_tests if self.own_joint_tests is None else self.own_joint_tests

    @property
    def has_simple_joint(self) -> bool:
        """A study gives a pair's joint test a small share, and spends it on the simple patterns."""
        return len(self.members) == 2 and self.own_joint_tests not in (None, math.inf)

    def passes_jointly(self, log_p: float) -> bool:
        """As `passes`, of a joint test."""
        return log_p + self.joint_tests <= math.log(LEVEL)

    @property
    def depends_on_scale(self) -> bool:
        """Does the interaction pass on one scale, and fail even a lenient test on the other?"""
        own, raw = self.interaction.log_p, self.interaction.raw_log_p
        if math.isnan(raw):
            return False
        weaker = max(own, raw)
        return (
            self.passes(min(own, raw))
            and weaker > math.log(OTHER_SCALE)
            and not self.passes(weaker)
        )

    @property
    def rests_on_interaction(self) -> bool:
        return self.evidence == "interaction" or self.depends_on_scale

    @property
    def evidence(self) -> str:
        """In the sparse tables of three or more variables, the joint test must pass too."""
        if self.depends_on_scale:
            return "association"
        predicts = self.passes_jointly(self.joint.log_p)
        interacts = self.passes(self.interaction.log_p) and not (self.union or self.one_locus)
        if interacts and (predicts or len(self.members) == 2):
            return "interaction"
        return "association" if predicts else "none"


def table_verdicts(
    data: Dataset, sets: Sequence[Sequence[int]], log_tests: Sequence[float], threads: int | None
) -> list[Verdict]:
    """From each set's own table, with nothing else in the null. Without classes, untested."""

    if not isinstance(data.outcome, Classes):
        return [Verdict(tuple(own), tests) for own, tests in zip(sets, log_tests, strict=True)]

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
