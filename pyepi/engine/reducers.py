"""What is kept of a search's scores."""

import itertools
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyepi.data.dataset import Dataset
from pyepi.data.variables import UNPLACED
from pyepi.errors import InputError, check_count

Cutoffs = NDArray[np.float64]  # for each list, the least score that can enter it
EVERY = 1 << 40  # a limit that no list reaches


class Found(NamedTuple):
    """Scored sets. A set is a row of name ranks, rising, and padded with -1.

    Each is on a list. Most searches have one; MDR has one for each fold and size of set, and a
    beam search one for each beam.
    """

    scores: NDArray[np.float64]
    sets: NDArray[np.int64]
    lists: NDArray[np.int64]

    def take(self, rows: NDArray[np.intp]) -> "Found":
        return Found(self.scores[rows], self.sets[rows], self.lists[rows])


@dataclass(frozen=True, eq=False)
class Apart:
    """Turns away the sets that have two members less than `distance` base pairs apart."""

    chromosome: NDArray[np.intp]  # by name rank; -1 without a position
    position: NDArray[np.int64]
    distance: int

    @classmethod
    def of(cls, data: Dataset, distance: int | None) -> "Apart | None":
        if not distance:
            return None
        check_count("min_distance", distance, 0)
        variants, by_name = data.variants, np.argsort(data.name_ranks)
        if variants is None or not (variants.position > 0).any():
            raise InputError(
                "min_distance needs the positions of the variants, and there are none."
            )
        names, chromosome = np.unique(variants.chromosome.astype(str), return_inverse=True)
        chromosome[np.isin(names, UNPLACED)[chromosome] | (variants.position <= 0)] = -1
        return cls(chromosome[by_name], variants.position[by_name], distance)

    def admits(self, sets: NDArray[np.int64]) -> NDArray[np.bool_]:
        admitted = np.ones(len(sets), bool)
        for a, b in itertools.combinations(sets.T, 2):
            together = (self.chromosome[a] == self.chromosome[b]) & (self.chromosome[a] >= 0)
            admitted &= ~together | (abs(self.position[a] - self.position[b]) >= self.distance)
        return admitted


@dataclass(frozen=True)
class Reducer(ABC):
    """A rule for what each list keeps.

    It is applied within each tile, and again to the tiles' candidates in any order and any batches.
    That must give what applying it once to every set would.
    """

    limit: int  # the most sets that a list holds
    cutoff: float = -np.inf  # no list takes a lower score
    apart: Apart | None = None

    @property
    def usual(self) -> int:
        """How long a list usually is. So many new sets are worth a sorting."""
        return self.limit

    @abstractmethod
    def reduce(self, ranked: Found, cutoffs: Cutoffs) -> Found:
        """Those to keep, of sets sorted by list and then best first. It may raise the `cutoffs`."""


class Top(Reducer):
    """The `limit` best of each list."""

    def reduce(self, ranked: Found, cutoffs: Cutoffs) -> Found:
        place = np.arange(len(ranked.lists)) - np.searchsorted(ranked.lists, ranked.lists)
        last = place == self.limit - 1
        cutoffs[ranked.lists[last]] = ranked.scores[last]
        return ranked.take(np.flatnonzero(place < self.limit))


@dataclass(frozen=True, eq=False)
class TopAndPast(Top):
    """The `best` of each list, and up to its `limit` all that reach `past`."""

    best: int = field(kw_only=True)
    past: float = field(kw_only=True)

    def reduce(self, ranked: Found, cutoffs: Cutoffs) -> Found:
        place = np.arange(len(ranked.lists)) - np.searchsorted(ranked.lists, ranked.lists)
        last = place == self.best - 1
        lists = ranked.lists[last]
        cutoffs[lists] = np.maximum(cutoffs[lists], np.minimum(ranked.scores[last], self.past))
        kept = (place < self.best) | (ranked.scores >= self.past)
        return super().reduce(ranked.take(np.flatnonzero(kept)), cutoffs)

    @property
    def usual(self) -> int:
        return self.best


@dataclass(frozen=True, eq=False)
class TopOfBlocks(Top):
    """As `Top`, but sets whose members lie in the same blocks of LD share `each` places."""

    block: NDArray[np.intp] = field(kw_only=True)  # by name rank
    each: int = field(kw_only=True)

    def reduce(self, ranked: Found, cutoffs: Cutoffs) -> Found:
        keys = np.column_stack([ranked.lists, np.sort(self.block[ranked.sets], axis=1)])
        order = np.lexsort(keys.T)  # it is stable, so the best of a key come first
        is_late = np.zeros(len(order), bool)
        is_late[order[self.each :]] = (keys[order[self.each :]] == keys[order[: -self.each]]).all(1)
        return super().reduce(ranked.take(np.flatnonzero(~is_late)), cutoffs)


class Kept:
    """What a reducer has kept so far, of sets of up to `width` members. Equal scores go by name."""

    def __init__(self, reducer: Reducer, width: int, cutoffs: Cutoffs) -> None:
        self.reducer, self.width = reducer, width
        self.cutoffs = np.maximum(cutoffs, reducer.cutoff)
        self._parts = [Found(np.empty(0), np.empty((0, width), np.int64), np.empty(0, np.int64))]
        self._unsorted = 0

    @classmethod
    def empty(cls, reducer: Reducer, width: int, n_lists: int = 1) -> "Kept":
        return cls(reducer, width, np.full(n_lists, -np.inf))

    def add(
        self, scores: NDArray[np.float64], sets: NDArray[np.int64], lists: NDArray[np.int64]
    ) -> Cutoffs:
        """Offer sets, with members in any order, and none offered before. Gives the cut-offs."""
        good = scores >= self.cutoffs[lists]
        if self.reducer.apart is not None and len(sets):
            good &= self.reducer.apart.admits(sets)
        if good.any():
            rows = np.full((good.sum(), self.width), -1)
            members = np.sort(sets[good].view(np.uint64), axis=1)  # unsigned, so that -1 comes last
            rows[:, : sets.shape[1]] = members.view(np.int64)
            self._parts.append(Found(scores[good], rows, lists[good]))
            self._unsorted += len(rows)
        if self._unsorted > self.reducer.usual // 8:
            self.found()
        return self.cutoffs

    def found(self) -> Found:
        """The sets of each list in turn, best first."""
        if self._unsorted:
            every = Found(*map(np.concatenate, zip(*self._parts, strict=True)))
            ranked = every.take(np.lexsort([*every.sets.T[::-1], -every.scores, every.lists]))
            self._parts, self._unsorted = [self.reducer.reduce(ranked, self.cutoffs)], 0
        return self._parts[0]
