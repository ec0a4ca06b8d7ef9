"""`Source`: a handle on genotype files.

A reader is a subclass with three methods, and a line in `formats.GENOTYPE_READERS`. A format that
can only be read from start to end subclasses `Streamed` instead.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from pyepi.data import planes
from pyepi.data.planes import Bits
from pyepi.data.variables import Index, Variants
from pyepi.io.sheets.sheet import Sheet

SLICE_GENOTYPES = 1 << 26  # held for all samples at a time (16 MB), while only some are wanted


@dataclass(frozen=True)
class Sites:
    """The variants of a file, in its order."""

    ids: list[str]  # as written: they may be absent (".") or repeated
    variants: Variants
    notes: list[str] = field(default_factory=list)


class Source(ABC):
    """Genotypes on disk. Nothing is read until it is asked for, and a pickle holds only the path.

    `samples` is apart from `sites`, so that a mistake in the phenotypes shows before a long read.
    """

    def __init__(self, path: Path) -> None:
        self.path = path

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path.absolute(),)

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
            Places in `sites` and in `samples`, in any order. By default all.
        """
        variants = np.arange(len(self.sites.ids)) if variants is None else np.asarray(variants)
        if (np.diff(variants) <= 0).any():
            ascending, places = np.unique(variants, return_inverse=True)
            return self.read(ascending, samples)[places]
        if samples is None or np.array_equal(samples, np.arange(len(self.samples))):
            return self._read_calls(variants)
        bits = planes.empty(len(variants), len(samples), 3)
        step = 1 + SLICE_GENOTYPES // len(self.samples)
        for start in range(0, len(variants), step):
            everyone = self._read_calls(variants[start : start + step])
            bits[start : start + step] = planes.take_samples(everyone, samples)
        return bits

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
