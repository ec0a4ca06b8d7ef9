"""Packed codes that are too large to copy, and so are fetched a block at a time.

A `View` stands in for an array of `planes.Bits`. Indexing it by variable gives a real array. What
it looks at is files, or a larger array of which it shows a part.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyepi import limits
from pyepi.data import planes
from pyepi.data.planes import Bits

Index = NDArray[np.intp]

COPIED_BYTES = 64_000_000  # a selection up to this size is copied; a larger one is a view


class Store(ABC):
    """Where the codes of a view lie."""

    depth: int  # planes
    is_on_disk: bool
    cap = math.inf  # the memory that the user allowed when the data was read

    @abstractmethod
    def read(self, variables: Index, samples: Index | None) -> Bits:
        """Of these samples, by default all. A sample of -1 is missing."""


class Held(Store):
    is_on_disk = False

    def __init__(self, bits: Bits) -> None:
        self.bits, self.depth = bits, bits.shape[1]

    def read(self, variables: Index, samples: Index | None) -> Bits:
        bits = self.bits[variables]
        return bits if samples is None else planes.take_samples(bits, samples)


@dataclass(frozen=True, eq=False)
class View:
    store: Store
    variables: Index  # places in the store; or else ~i, for row i of `own`
    samples: Index | None  # places in the store, unless they are all of them in order
    words: int
    own: Bits = field(default_factory=lambda: np.empty((0, 0, 0), np.uint64))  # such as exposures

    @classmethod
    def of(cls, bits: Packed) -> View:
        if isinstance(bits, View):
            return bits
        return cls(Held(bits), np.arange(len(bits)), None, bits.shape[2])

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self), max(self.store.depth, self.own.shape[1]), self.words

    @property
    def nbytes(self) -> int:
        return 8 * len(self) * self.shape[1] * self.words

    def __len__(self) -> int:
        return len(self.variables)

    def __getitem__(self, index: slice | Index | list[int]) -> Bits:
        variables = self.variables[index]
        blocks = planes.blocks_of(len(variables), self.shape)
        if len(blocks) == 1:
            return self._read(variables)
        bits = np.empty((len(variables), *self.shape[1:]), np.uint64)
        for block in blocks:
            bits[block] = self._read(variables[block])
        return bits

    def _read(self, variables: Index) -> Bits:
        if not len(self.own):
            return self.store.read(variables, self.samples)
        bits, is_own = np.empty((len(variables), *self.shape[1:]), np.uint64), variables < 0
        bits[is_own] = self.own[~variables[is_own]]
        if not is_own.all():
            stored = self.store.read(variables[~is_own], self.samples)
            bits[~is_own] = planes.deepened(stored, self.shape[1])
        return bits

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Bits:
        """All of it, if there is room."""
        what = f"Holding all {len(self):,} variables at once"
        limits.check_room(
            self.nbytes, what, "Choose fewer with --region or --columns", self.store.cap
        )
        return self[:]

    def of_variables(self, columns: Index) -> View:
        return replace(self, variables=self.variables[columns])

    def of_samples(self, rows: Index) -> View:
        """A row of -1 is missing."""
        samples = rows if self.samples is None else planes.through(self.samples, rows)
        own = planes.take_samples(self.own, rows) if len(self.own) else self.own
        return replace(self, samples=samples, words=-(-len(rows) // 64), own=own)

    def with_rows(self, columns: Index, rows: Bits) -> View:
        """With `rows` in the place of these columns, or after the last if they lie beyond it."""
        variables = np.resize(self.variables, max(len(self), int(columns.max()) + 1))
        variables[columns] = ~(len(self.own) + np.arange(len(rows)))
        rows = planes.deepened(rows, self.store.depth)
        own = planes.joined([self.own, rows]) if len(self.own) else rows
        return replace(self, variables=variables, own=own)

    def settled(self) -> Packed:
        """A copy, if that is small."""
        return self[:] if self.nbytes <= COPIED_BYTES else self


Packed = Bits | View


def at_hand(bits: Packed, rows: Index) -> tuple[Bits, Index]:
    """An array that has these rows, and where. One that is in memory is not copied."""
    return (bits[rows], np.arange(len(rows))) if isinstance(bits, View) else (bits, rows)
