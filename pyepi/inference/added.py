"""Pairs that interact, and that a published score would leave off its list.

Exhaustive-IGain's rule drops some, and confounded pairs can fill a BOOST list above them. So those
searches also keep every pair whose BOOST statistic is near to passing. The ones that then pass take
the place of the list's last rows.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyepi.data.dataset import Dataset
from pyepi.engine.reducers import Found, TopAndPast
from pyepi.engine.space import Space
from pyepi.inference.verdict import LEVEL
from pyepi.result import Members
from pyepi.stats.tails import chi2_at

HOPEFUL = 2000  # a pair whose own table misses by this factor may pass against the background
MOST_HOPEFUL = 5000
FEW = 1000  # tests. In so small a search, every pair is hopeful


class Offer(NamedTuple):
    """A pair that is not on the list."""

    members: Members
    evidence: str
    log10_p: float  # of its interaction


def reducer(data: Dataset, space: Space, top: int) -> TopAndPast:
    """It keeps `top` sets, and the hopeful pairs."""
    levels = max(int(np.sort(data.n_levels)[data.n_variables // 2]), 2)
    log_p = math.log(LEVEL * HOPEFUL) - space.log_tests(2)
    df, is_small = (levels - 1) ** 2 * (data.n_classes - 1), space.log_tests(2) < math.log(FEW)
    past = 0 if is_small else chi2_at(log_p, df)
    return TopAndPast(top + MOST_HOPEFUL, best=top, past=past)


def split(found: Found, top: int, pairs: int) -> tuple[Found, Found]:
    """The `top` of the first list, and the others on the list of `pairs`."""
    listed = np.flatnonzero(found.lists == 0)[:top]
    return found.take(listed), found.take(
        np.setdiff1d(np.flatnonzero(found.lists == pairs), listed)
    )


def choose(
    evidence: Sequence[str], offers: Sequence[Offer], top: int
) -> tuple[list[int], list[int]]:
    """The rows of a list that stay, and the places of the surest interactions that then fit."""
    passing = [i for i, offer in enumerate(offers) if offer.evidence == "interaction"]
    passing.sort(key=lambda i: (round(offers[i].log10_p, 6), offers[i].members))
    kept, count = make_room(evidence, len(passing), top)
    return kept, passing[:count]


def make_room(evidence: Sequence[str], wanted: int, top: int) -> tuple[list[int], int]:
    """The rows of a list that stay, and how many of the `wanted` then fit after them.

    No interaction goes, and no row of the first half.
    """
    spare = [row for row in range(-(-top // 2), len(evidence)) if evidence[row] != "interaction"]
    count = min(wanted, top - len(evidence) + len(spare))
    gone = set(spare[len(spare) - max(len(evidence) + count - top, 0) :])
    return [row for row in range(len(evidence)) if row not in gone], count
