"""`Source`: a handle on genotype files.

A reader is a subclass with three methods, and a line in `formats.GENOTYPE_READERS`. A format that
can only be read from start to end subclasses `Streamed` or `SampleRows` instead.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyepi.data import planes
from pyepi.data.chromosomes import ChromosomeSet
from pyepi.data.planes import Bits
from pyepi.data.variables import Floats, Index, Variants
from pyepi.io.dosages import as_dosages, best_guess, imputation_quality
from pyepi.io.sheets.sheet import Sheet

SLICE_DOSAGES = 1 << 18  # held for all samples at a time, while only some are wanted


@dataclass(frozen=True)
class Sites:
    """The variants of a file, in its order."""

    ids: list[str]  # as written: they may be absent (".") or repeated
    variants: Variants
    notes: list[str] = field(default_factory=list)
    oddities: Counter[str] = field(default_factory=Counter)  # each ends "There are 3 ..."
    species: ChromosomeSet | None = None  # if the file declares it
    # If only some regions of the file were read: a mask of the sites that stand for all of it.
    spread: NDArray[np.bool_] | None = None


class Wanted(NamedTuple):
    """What will be asked of a source. One that is read in a pass need keep no more."""

    samples: Index | None = None  # by default all
    regions: tuple[str, ...] = ()
    species: ChromosomeSet | None = None  # by which the regions are named, if the user said so
    is_part: bool = False  # of the variants
    memory: float = math.inf


class Source(ABC):
    """Genotypes on disk. Nothing is read until it is asked for, and a pickle holds no data.

    `samples` is apart from `sites`, so that a mistake in the phenotypes shows before a long read.
    """

    is_cross = False  # see `Variables.from_cross`

    def __init__(self, path: Path) -> None:
        self.path, self.wanted = path, Wanted()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path.absolute(),), {"wanted": self.wanted}

    def expect(self, wanted: Wanted) -> None:
        """Call this before `sites`, or not at all."""
        self.wanted = wanted

    @cached_property
    def samples(self) -> Sheet:
        """A row for each sample, with its IID and whatever else the format holds."""
        return self._read_samples()

    @cached_property
    def sites(self) -> Sites:
        return self._read_sites()

    def read(self, variants: Index | None = None, samples: Index | None = None) -> Bits:
        """The packed calls.

        Parameters
        ----------
        variants, samples : array of int, optional
            Places in `sites` and in `samples`, in any order. By default all. A sample of -1 is
            missing.
        """
        variants = np.arange(len(self.sites.ids)) if variants is None else np.asarray(variants)
        if (np.diff(variants) <= 0).any():
            ascending, places = np.unique(variants, return_inverse=True)
            return Source.read(self, ascending, samples)[places]
        if samples is None or np.array_equal(samples, np.arange(len(self.samples))):
            return self._read_calls(variants)
        bits = planes.empty(len(variants), len(samples), 3)
        for block in planes.blocks_of(len(variants), (0, 2, -(-len(self.samples) // 64))):
            bits[block] = planes.take_samples(self._read_calls(variants[block]), samples)
        return bits

    @property
    def reads_by_block(self) -> bool:
        """Can threads `read` any variants quickly? The data then need not fit in memory."""
        return False

    @cached_property
    def has_dosages(self) -> bool:
        """Is the data imputed? `read` then gives the best guess at each genotype."""
        return False

    def dosages(self, variants: Index, samples: Index) -> Floats:
        """``dosages[variant, sample]``, NaN where missing. A call counts as its dosage.

        Parameters
        ----------
        variants, samples : array of int
            Places in `sites` and in `samples`, in any order.
        """
        ascending, places = np.unique(variants, return_inverse=True)
        dosages = np.empty((len(ascending), len(samples)))
        for block, values in self._dosage_blocks(ascending):
            dosages[block] = values[:, samples]
        return dosages[places]

    def quality(self, variants: Index) -> Floats:
        """The imputation quality of variants in ascending order; NaN where there is none."""
        quality = np.full(len(variants), np.nan)
        if self.has_dosages:
            for block, dosages in self._dosage_blocks(variants):
                quality[block] = imputation_quality(dosages)
        return quality

    def files(self) -> list[Path]:
        """Those that hold the genotypes."""
        return [self.path]

    def _dosage_blocks(self, variants: Index) -> Iterator[tuple[slice, Floats]]:
        """Like `_read_calls`, some variants at a time. A reader with dosages overrides it."""
        for block in self._slices(len(variants)):
            codes = planes.unpack(self._read_calls(variants[block]), len(self.samples))
            yield block, as_dosages(codes)

    def _best_guesses(self, variants: Index) -> Bits:
        """`_read_calls`, for a reader that has dosages."""
        bits = planes.empty(len(variants), len(self.samples), 3)
        for block, dosages in self._dosage_blocks(variants):
            bits[block] = planes.pack(best_guess(dosages), 3)
        return bits

    def _slices(self, count: int) -> list[slice]:
        step = 1 + SLICE_DOSAGES // len(self.samples)
        return [slice(start, start + step) for start in range(0, count, step)]

    @abstractmethod
    def _read_samples(self) -> Sheet: ...

    @abstractmethod
    def _read_sites(self) -> Sites: ...

    @abstractmethod
    def _read_calls(self, variants: Index) -> Bits:
        """The packed calls of all samples, at variants that are in ascending order."""


class Streamed(Source):
    """A format without an index: one pass gives all its sites and calls, which are then kept."""

    @abstractmethod
    def _stream(self) -> tuple[Sites, Bits]: ...

    @cached_property
    def _whole(self) -> tuple[Sites, Bits]:
        return self._stream()

    def _read_sites(self) -> Sites:
        return self._whole[0]

    def _read_calls(self, variants: Index) -> Bits:
        bits = self._whole[1]
        return bits if len(variants) == len(bits) else bits[variants]


class SampleRows(Streamed):
    """A format with a line for each sample, so that the samples too take the whole pass."""

    @abstractmethod
    def _parse(self) -> tuple[Sheet, Sites, Bits]: ...

    @cached_property
    def _parsed(self) -> tuple[Sheet, Sites, Bits]:
        return self._parse()

    def _read_samples(self) -> Sheet:
        return self._parsed[0]

    def _stream(self) -> tuple[Sites, Bits]:
        return self._parsed[1:]
