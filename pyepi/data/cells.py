"""The joint levels, or *cells*, of several variables, and their count tables."""

from __future__ import annotations

import functools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from pyepi._ext.codes import joint
from pyepi.data.dataset import Dataset
from pyepi.data.planes import MISSING, Codes

BATCH_VALUES, BATCH_CELLS = 1 << 19, 1 << 13  # batches fit the cache, and keep threads busy


class SampleGroups(Protocol):
    """What the samples of a cell are counted by: their classes, or MDR's folds and classes."""

    @property
    def codes(self) -> Codes:
        """The group of each sample."""

    @property
    def sizes(self) -> NDArray[np.intp]: ...


@dataclass(frozen=True, eq=False)
class Cells:
    """The cells that occur, in the order of their codes.

    >>> cells = Cells.of(np.array([[0, 2, 2, MISSING], [1, 0, 0, 1]], np.uint8))
    >>> cells.of_sample.tolist(), cells.levels.tolist()
    ([0, 1, 1, -1], [[0, 1], [2, 0]])
    """

    of_sample: NDArray[np.int32]  # -1 if the sample lacks a member
    levels: Codes  # [cell, member]

    @classmethod
    def of(cls, codes: Codes) -> Cells:
        """From ``codes[member, sample]``. Without members, there is one cell."""
        whole = cls(np.zeros(codes.shape[1], np.int32), np.empty((1, 0), np.uint8))
        return functools.reduce(cls.split, codes, whole)

    def __len__(self) -> int:
        return len(self.levels)

    def among(self, samples: NDArray[np.bool_]) -> Cells:
        """The cells that these samples fill. The other samples get -1."""
        if samples.all():
            return self
        kept = self._occupied(np.where(samples, self.of_sample, -1), 1)
        return Cells(kept.of_sample, kept.levels[:, :-1])

    def _occupied(self, cells: NDArray[np.int32], width: int) -> Cells:
        """From cells that split each of these into `width`, those that have a sample."""
        occurs = np.zeros(len(self) * width + 1, bool)  # the last place stands for -1
        occurs[cells] = True
        found = np.flatnonzero(occurs[:-1])
        numbers = np.full(len(occurs), -1, np.int32)
        numbers[found] = np.arange(len(found))
        newest = (found % width).astype(np.uint8)
        return Cells(numbers[cells], np.column_stack([self.levels[found // width], newest]))

    def split(self, codes: Codes, missing_level: bool = False) -> Cells:
        """With one more member. With `missing_level`, MISSING is a level like any other."""
        width = MISSING + 1
        if not missing_level:
            width = max(int((codes + np.uint8(1)).max(initial=0)), 1)  # MISSING wraps to 0
        cells = self.of_sample.copy()
        joint.extend(cells, np.ascontiguousarray(codes), width)
        return self._occupied(cells, width)


def tabulate(
    members: Sequence[Codes], shape: Sequence[int], groups: SampleGroups
) -> NDArray[np.int32]:
    """``tables[set, code of the first member, ..., of the last, group]`` of the complete rows.

    Each of `members` is ``codes[set, sample]``, below its length in `shape`.
    """
    n_sets, n_groups = len(members[0]), len(groups.sizes)
    cells = np.repeat(np.arange(n_sets, dtype=np.int32), len(groups.codes))
    for codes, width in zip(members, shape, strict=True):
        joint.extend(cells, codes.reshape(-1), width)
    tables = np.zeros((n_sets, *shape, n_groups), np.int32)
    joint.count(cells.reshape(n_sets, -1), groups.codes, tables.reshape(-1, n_groups))
    return tables


def count_tables(
    data: Dataset, sets: Sequence[Sequence[int]], groups: SampleGroups | None = None
) -> Iterator[tuple[list[int], NDArray[np.int32]]]:
    """Batches of tables of one shape, each with its sets' places in `sets`.

    A batch is ``tables[set, level of the first member, ..., of the last, group]``, over observed
    levels and complete rows. The `groups` are the data's classes by default.
    """
    groups = groups or data.outcome
    by_shape = defaultdict(list)
    for place, members in enumerate(sets):
        by_shape[tuple(map(data.n_levels.item, members))].append(place)
    for shape, places in by_shape.items():
        size = math.prod(shape) * len(groups.sizes)
        for batch in _batches(places, BATCH_CELLS // size):
            tables = []
            for some in _batches(batch, BATCH_VALUES // data.n_samples):
                by_member = np.array([sets[place] for place in some]).T
                levels = [_observed_levels(data, columns) for columns in by_member]
                tables.append(tabulate(levels, shape, groups))
            yield batch, np.concatenate(tables)


def _batches(places: list[int], size: int) -> list[list[int]]:
    step = max(size, 1)
    return [places[start : start + step] for start in range(0, len(places), step)]


def _observed_levels(data: Dataset, columns: NDArray[np.intp]) -> Codes:
    """The codes of these variables, renumbered without those that do not occur."""
    codes, occurs = data.codes(columns), data.counts[columns].sum(axis=2) > 0
    for row in np.flatnonzero(~occurs.all(axis=1)):
        renumbered = np.full(MISSING + 1, MISSING, np.uint8)
        renumbered[np.flatnonzero(occurs[row])] = np.arange(occurs[row].sum())
        codes[row] = renumbered[codes[row]]
    return codes
