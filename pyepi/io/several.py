"""One study in several files, such as a file for each chromosome."""

from __future__ import annotations

import filecmp
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyepi.data import planes
from pyepi.data.planes import Bits
from pyepi.data.variables import Floats, Index, Variants
from pyepi.errors import InputError
from pyepi.io.sheets import joining
from pyepi.io.sheets.sheet import Sheet
from pyepi.io.source import Sites, Source, Wanted

SAMPLE_FILES = {".bed": ".fam", ".pgen": ".psam"}


class Several(Source):
    """The variants of each file in turn, for the samples of the first, matched by ID."""

    def __init__(self, parts: Sequence[Source]) -> None:
        super().__init__(parts[0].path)
        self.parts = list(parts)
        files = [part.path.resolve() for part in parts]
        for part, file in zip(parts, files, strict=True):
            if files.count(file) > 1:
                raise InputError(f"{part.path} is given twice. Give each file once.")

    def __reduce__(self) -> tuple[Any, ...]:
        return Several, (self.parts,)

    def expect(self, wanted: Wanted) -> None:
        for part, rows in zip(self.parts, self._rows, strict=True):
            own = None if wanted.samples is None else rows[wanted.samples]
            part.expect(wanted._replace(samples=own))

    def _read_samples(self) -> Sheet:
        return self.parts[0].samples.take(rows=self._rows[0])  # a mismatch shows early

    @cached_property
    def _rows(self) -> list[Index]:
        """For each file, where it has each sample of the first."""
        first = self.parts[0]
        ours, places = joining.identity_of(first.samples), [np.arange(len(first.samples))]
        for part in self.parts[1:]:
            if _list_the_same_samples(first, part):  # a copy for each would fill the memory
                part.samples = first.samples
                places.append(places[0])
                continue
            theirs = joining.identity_of(part.samples)
            rows = joining.match(ours, theirs).rows
            odd = [ours.names[i] for i in np.flatnonzero(rows < 0)]
            odd += [theirs.names[i] for i in np.setdiff1d(np.arange(len(part.samples)), rows)]
            if odd:
                raise InputError(
                    f"{first.path} and {part.path} must have the same samples, but only one of "
                    f"them has {joining.some(odd)}. Files of different samples must be merged "
                    "first, with PLINK or bcftools."
                )
            places.append(rows)
        return places

    def _read_sites(self) -> Sites:
        each = [part.sites for part in self.parts]
        self._refuse_overlap(each)
        declared = {sites.species for sites in each} - {None}
        if len(declared) > 1:
            raise InputError(f"{self.path} and the files after it differ in their ##chrSet lines.")
        fields = ("chromosome", "position", "counted", "other")
        columns = [np.concatenate([getattr(s.variants, name) for s in each]) for name in fields]
        notes = dict.fromkeys(note for sites in each for note in sites.notes)
        return Sites(
            [name for sites in each for name in sites.ids],
            Variants(columns[0], columns[1], columns[2], columns[3]),
            [f"Read {len(each):,} files as one.", *notes],
            sum((sites.oddities for sites in each), Counter()),
            next(iter(declared), None),
            None if all(s.spread is None for s in each) else np.concatenate([*map(_spread, each)]),
        )

    def _refuse_overlap(self, each: list[Sites]) -> None:
        """The same SNP twice would be searched against itself, and counted twice."""
        files: dict[str, list[int]] = {}  # by chromosome
        for i, sites in enumerate(each):
            for chromosome in set(sites.variants.chromosome.tolist()):
                files.setdefault(chromosome, []).append(i)
        seen: dict[tuple[Any, ...], int] = {}
        for i in sorted({i for shared in files.values() if len(shared) > 1 for i in shared}):
            v = each[i].variants
            for site in zip(each[i].ids, v.chromosome, v.position, v.counted, v.other, strict=True):
                key = (*site[:3], frozenset(site[3:]))
                if (earlier := seen.setdefault(key, i)) != i:
                    raise InputError(
                        f"{self.parts[earlier].path} and {self.parts[i].path} both hold "
                        f"{site[0]} at {site[1]}:{site[2]}. Give files with different variants."
                    )

    def _shares(self, variants: Index) -> Iterator[tuple[Source, Index, Index, Index]]:
        """Each file with its share: places in `variants`, in its own sites, and its rows."""
        start = 0
        for part, rows in zip(self.parts, self._rows, strict=True):
            end = start + len(part.sites.ids)
            places = np.flatnonzero((variants >= start) & (variants < end))
            if len(places):
                yield part, places, variants[places] - start, rows
            start = end

    def read(self, variants: Index | None = None, samples: Index | None = None) -> Bits:
        if self._is_in_step:  # the samples are then chosen once, not in each file
            return super().read(variants, samples)
        variants = np.arange(len(self.sites.ids)) if variants is None else variants
        samples = np.arange(len(self.samples)) if samples is None else samples
        bits = planes.empty(len(variants), len(samples), 3)
        for part, places, own, rows in self._shares(variants):
            bits[places] = part.read(own, planes.through(rows, samples))
        return bits

    def _read_calls(self, variants: Index) -> Bits:
        bits = planes.empty(len(variants), len(self.samples), 3)
        for part, places, own, rows in self._shares(variants):
            bits[places] = part.read(own, None if self._is_in_step else rows)
        return bits

    @cached_property
    def _is_in_step(self) -> bool:
        """Are the files read by block, and do all have the samples in one order?"""
        same = all(np.array_equal(rows, self._rows[0]) for rows in self._rows)
        return same and self.reads_by_block

    @property
    def reads_by_block(self) -> bool:
        return all(part.reads_by_block for part in self.parts)

    @cached_property
    def has_dosages(self) -> bool:
        return any(part.has_dosages for part in self.parts)

    def dosages(self, variants: Index, samples: Index) -> Floats:
        dosages = np.empty((len(variants), len(samples)))
        for part, places, own, rows in self._shares(variants):
            dosages[places] = part.dosages(own, rows[samples])
        return dosages

    def quality(self, variants: Index) -> Floats:
        quality = np.empty(len(variants))
        for part, places, own, _ in self._shares(variants):
            quality[places] = part.quality(own)
        return quality

    def files(self) -> list[Path]:
        return [file for part in self.parts for file in part.files()]


def _list_the_same_samples(first: Source, second: Source) -> bool:
    """Are their files of samples the same, byte for byte?"""
    suffix = SAMPLE_FILES.get(first.path.suffix)
    if suffix is None or second.path.suffix != first.path.suffix:
        return False
    ours, theirs = first.path.with_suffix(suffix), second.path.with_suffix(suffix)
    return ours.is_file() and theirs.is_file() and filecmp.cmp(ours, theirs, shallow=False)


def _spread(sites: Sites) -> NDArray[np.bool_]:
    return np.ones(len(sites.ids), bool) if sites.spread is None else sites.spread
