"""How a study divides its chance of a false finding among its tests.

Each kind of test has a share, and divides it among all its sets, visited or not. Three things then
make a threshold more lenient than Bonferroni's, at no cost in error: a set's two tests overlap,
SNPs in LD repeat each other's tests, and the few pairs with a main effect take part of the share.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pyepi.data.dataset import Dataset
from pyepi.data.variables import Index
from pyepi.genetics.blocks import closest_correlations
from pyepi.inference.verdict import LEVEL, Group, Verdict
from pyepi.result import Columns
from pyepi.stats.design import Floats
from pyepi.stats.overlap import share_of_nested, share_of_new_sets

ADDITIVE, GENOTYPIC, JOINT = "additive", "genotypic", "joint"


class Kind(NamedTuple):
    size: int
    test: str


# A larger set's two tests have one share, since no verdict is given unless the joint test passes.
SHARES = {
    Kind(1, ADDITIVE): 0.22,
    Kind(1, GENOTYPIC): 0.03,
    Kind(2, ADDITIVE): 0.33,
    Kind(2, GENOTYPIC): 0.33,
    Kind(2, JOINT): 0.05,
    Kind(3, GENOTYPIC): 0.03,
    Kind(4, GENOTYPIC): 0.007,
    Kind(5, GENOTYPIC): 0.003,
}
EXPOSURE_SHARES = {
    Kind(1, ADDITIVE): 0.08,
    Kind(1, GENOTYPIC): 0.02,
    Kind(2, ADDITIVE): 0.675,
    Kind(2, GENOTYPIC): 0.225,
}
LARGEST = max(kind.size for kind in SHARES)
ANCHORED_VARIABLES = 30  # of the strongest variables, whose pairs can have a share of their own
ANCHORED = 0.25  # of the pairs' share, at most
DECAY = 1.5  # an anchor's part falls with this power of its rank
LIKE_NOISE = 4  # the adjusted p of the best of noise, roughly. Past it, the part shrinks in step


@dataclass(frozen=True, eq=False)
class Shares:
    shares: dict[Kind, float]  # they sum to 1
    tests: dict[Kind, float]  # how many independent tests each kind is worth
    count: int  # of the variables that could be in a pair; 0 with exposures, which take no anchors
    anchors: Floats  # by column: the part of the pairs' share that is for its pairs alone

    @classmethod
    def of(
        cls,
        data: Dataset,
        counts: dict[int, int],
        exposures: int,
        equations: int,
        products: tuple[bool, ...],
    ) -> Shares:
        """`counts` has, for each size of set, the number of variables that could be in one.

        `products` is as in a plan. A test that is made alone has the shares of both.
        """
        given = dict(EXPOSURE_SHARES if exposures else SHARES)
        if len(products) == 1:
            made, other = (ADDITIVE, GENOTYPIC) if products[0] else (GENOTYPIC, ADDITIVE)
            for size in (1, 2):
                given[Kind(size, made)] += given.pop(Kind(size, other))
        total = sum(share for kind, share in given.items() if kind.size in counts)
        shares = {kind: share / total for kind, share in given.items() if kind.size in counts}
        tests = {kind: float(math.comb(counts[kind.size], kind.size)) for kind in shares}
        if exposures:
            for kind in tests:
                if kind.size == 2:  # the pairs without an exposure are never tested
                    tests[kind] -= math.comb(counts[2] - exposures, 2)
        elif not data.among:
            _allow_for_ld(tests, shares, closest_correlations(data))
        if len(products) > 1 and not data.variables.measured:  # its product is not of the cells
            _allow_for_overlap(tests, shares, int(data.n_levels.max()), equations)
        return cls(shares, tests, 0 if exposures else counts.get(2, 0), np.zeros(data.n_variables))

    def anchored(self, columns: Index, log_adjusted: Floats) -> Shares:
        """With a part for the pairs of these variables, which come strongest first.

        `log_adjusted` is ln of each one's p-value, adjusted for the study but not capped. A main
        effect says nothing of the interaction tests if there is no interaction, so the level holds.
        """
        if not self.count:
            return self
        parts = np.arange(1, min(len(columns), ANCHORED_VARIABLES) + 1) ** -DECAY
        standing_out = np.exp(-np.maximum(log_adjusted[: len(parts)] - math.log(LIKE_NOISE), 0))
        anchors = np.zeros(len(self.anchors))
        anchors[columns[: len(parts)]] = (ANCHORED * parts / parts.sum() * standing_out).round(5)
        return replace(self, anchors=anchors)

    def kind_of(self, size: int, product: bool) -> Kind:
        """The kind that was asked for or, if sets of this size have just one test, that one."""
        kind = Kind(size, ADDITIVE if product else GENOTYPIC)
        return kind if kind in self.shares else Kind(size, GENOTYPIC if product else ADDITIVE)

    def usual(self, kind: Kind) -> float:
        """ln of what a p-value is multiplied by, unless its set has an anchor."""
        if kind not in self.shares:
            return math.inf
        left = 1 - self.anchors.sum() if _takes_anchors(kind) else 1
        return math.log(self.tests[kind] / (self.shares[kind] * left))

    def log_tests(self, sets: Index, product: bool) -> Floats:
        """The same for each of ``sets[set, member]``."""
        kind = self.kind_of(sets.shape[1], product)
        level = np.full(len(sets), math.exp(-self.usual(kind)))
        if _takes_anchors(kind) and self.count:
            level += self.shares[kind] * self.anchors[sets].sum(axis=1) / (self.count - 1)
        return -np.log(level)

    def untested(self, members: Group, product: bool) -> Verdict:
        """A set with its thresholds."""
        log_tests = self.log_tests(np.array([members]), product).item()
        joint = self.usual(Kind(2, JOINT)) if len(members) == 2 else None
        return Verdict(members, log_tests, product=product, own_joint_tests=joint)

    def log10_threshold(self, kind: Kind) -> float:
        """For a set without an anchor."""
        return (math.log(LEVEL) - self.usual(kind)) / math.log(10)

    def columns(self) -> Columns:
        """A row for each kind of test. `anchored` is the part of its share that anchors have."""
        kinds = list(self.shares)
        return {
            "size": [kind.size for kind in kinds],
            "test": [kind.test for kind in kinds],
            "share": [self.shares[kind] for kind in kinds],
            "tests": [self.tests[kind] for kind in kinds],
            "anchored": [self.anchors.sum() if _takes_anchors(kind) else 0.0 for kind in kinds],
            "log10_threshold": [self.log10_threshold(kind) for kind in kinds],
        }


def _takes_anchors(kind: Kind) -> bool:
    """A joint test takes in the main effects, and so cannot be weighted by them."""
    return kind.size == 2 and kind.test != JOINT


def _allow_for_ld(tests: dict[Kind, float], shares: dict[Kind, float], closest: Floats) -> None:
    """Where two SNPs' copies have the correlation r, their dominance terms have r²."""
    for kind, count in tests.items():
        if kind.size <= 2:
            correlations = closest if kind.test == ADDITIVE else closest**2
            log_p = math.log(LEVEL * shares[kind] / count)
            tests[kind] = max(count * share_of_new_sets(correlations, kind.size, log_p), 1)


def _allow_for_overlap(
    tests: dict[Kind, float], shares: dict[Kind, float], levels: int, equations: int
) -> None:
    """The additive test is part of the genotypic one."""
    for size in {1, 2} & {kind.size for kind in tests}:
        kinds = Kind(size, ADDITIVE), Kind(size, GENOTYPIC)
        inner, outer = (math.log(LEVEL * shares[kind] / tests[kind]) for kind in kinds)
        needed = share_of_nested(inner, equations, outer, equations * (levels - 1) ** size)
        for kind in kinds:
            tests[kind] *= needed
