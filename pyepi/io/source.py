"""`Source`: a handle on genotype files.

A reader is a subclass with three methods, and a line in `formats.GENOTYPE_READERS`. A format that
can only be read from start to end subclasses `Streamed` instead.
"""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from pyepi.data import planes
from pyepi.data.chromosomes import ChromosomeSet
from pyepi.data.planes import MISSING, Bits, Codes
from pyepi.data.variables import Floats, Index, Variants
from pyepi.errors import InputError
from pyepi.io.sheets.sheet import Sheet

SLICE_GENOTYPES = 1 << 26  # held for all samples at a time (16 MB), while only some are wanted
SLICE_DOSAGES = 1 << 21  # likewise, as floats
REMEMBERED_DOSAGES = 1 << 24  # 128 MB


@dataclass(frozen=True)
class Sites:
    """The variants of a file, in its order."""

    ids: list[str]  # as written: they may be absent (".") or repeated
    variants: Variants
    notes: list[str] = field(default_factory=list)
    oddities: Counter[str] = field(default_factory=Counter)  # each ends "There are 3 ..."
    species: ChromosomeSet | None = None  # if the file declares it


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

    @cached_property
    def has_dosages(self) -> bool:
        """Is the data imputed? `read` then gives the genotype that is nearest to each dosage."""
        return False

    def dosages(self, variants: Index, samples: Index) -> Floats:
        """``dosages[variant, sample]``, NaN where missing. A call counts as its dosage.

        Parameters
        ----------
        variants, samples : array of int
            Places in `sites` and in `samples`, in any order.
        """
        ascending, places = np.unique(variants, return_inverse=True)
        return self._read_dosages(ascending)[np.ix_(places, samples)]

    def quality(self, variants: Index) -> Floats:
        """The imputation quality of variants in ascending order; NaN where there is none."""
        quality = np.full(len(variants), np.nan)
        step = 1 + SLICE_DOSAGES // len(self.samples)
        for start in range(0, len(variants) if self.has_dosages else 0, step):
            block = slice(start, start + step)
            quality[block] = imputation_quality(self._read_dosages(variants[block]))
        return quality

    def files(self) -> list[Path]:
        """Those that hold the genotypes."""
        return [self.path]

    def _read_dosages(self, variants: Index) -> Floats:
        """Like `_read_calls`. A reader that sets `has_dosages` overrides it."""
        codes = planes.unpack(self._read_calls(variants), len(self.samples))
        return np.where(codes == MISSING, np.nan, codes)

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


class DosageFiles:
    """What a data set keeps of a source, to fetch dosages later: no calls, and no open file."""

    def __init__(self, source: Source) -> None:
        self._source = copy.deepcopy(source)  # through __reduce__, so without what it has read
        self._stamps = self._stamped()
        self._fetched: dict[int, Floats] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_fetched": {}}

    def _stamped(self) -> list[tuple[int, int] | None]:
        stats = (file.stat() if file.exists() else None for file in self._source.files())
        return [(stat.st_size, stat.st_mtime_ns) if stat else None for stat in stats]

    def dosages(self, variants: Index, samples: Index) -> Floats:
        """As `Source.dosages`. The latest are remembered, as fetching may take a whole pass."""
        wanted, fetched = variants.tolist(), self._fetched
        if new := sorted(set(wanted) - fetched.keys()):
            if self._stamped() != self._stamps:
                raise InputError(
                    f"{self._source.path} has changed or gone since it was read, so its dosages "
                    "cannot be fetched. Read it again."
                )
            n_samples = len(self._source.samples)
            rows = self._source.dosages(np.array(new), np.arange(n_samples))
            if (len(fetched) + len(new)) * n_samples > REMEMBERED_DOSAGES:
                fetched = {i: fetched[i].copy() for i in fetched.keys() & wanted}
            self._fetched = fetched = fetched | dict(zip(new, rows, strict=True))
        return np.array([fetched[i][samples] for i in wanted]).reshape(len(wanted), len(samples))


def best_guess(dosages: Floats) -> Codes:
    """The nearest genotype. A tie goes to the homozygote, whichever allele is counted."""
    return np.where(np.isnan(dosages), MISSING, np.rint(dosages)).astype(np.uint8)


def imputation_quality(dosages: Floats) -> Floats:
    """MaCH's r² of each row: its variance over 2pq. NaN for a row that holds only whole calls.

    >>> imputation_quality(np.array([[0.9, 1.1], [0.5, 1.5], [1, 1]])).round(2).tolist()
    [0.02, 0.5, nan]
    """
    known = ~np.isnan(dosages)
    values, count = np.where(known, dosages, 0), np.maximum(known.sum(axis=1), 1)
    mean = values.sum(axis=1) / count
    variance = np.einsum("vs,vs->v", values, values) / count - mean**2
    imputed = (values != np.rint(values)).any(axis=1)
    return np.where(imputed, variance / np.maximum(mean * (1 - mean / 2), 1e-12), np.nan)
