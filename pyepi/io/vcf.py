"""VCF and BCF, through cyvcf2; or through `vcf_plain`, if the samples have only calls."""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from pyepi.data import planes
from pyepi.data.planes import MISSING, Bits, Codes
from pyepi.data.variables import Floats, Index
from pyepi.errors import InputError, import_extra
from pyepi.io import vcf_index, vcf_plain, vcf_text
from pyepi.io.dosages import (
    QUALITY_KEYS,
    as_dosages,
    best_guess,
    declared_quality,
    imputation_quality,
)
from pyepi.io.genotypes import BLOCK_BYTES, NOT_REF, SEVERAL_ALTS, sample_sheet, variants_of
from pyepi.io.isolation import in_child
from pyepi.io.sheets.joining import some
from pyepi.io.sheets.sheet import Sheet
from pyepi.io.source import Sites, Source
from pyepi.io.stores import check_room_for
from pyepi.io.text import batches
from pyepi.io.vcf_plain import FILTERED, HALF_CALLS, HAPLOID_CALLS, NotPlainError, Place

Result = TypeVar("Result")
_Blocks = Iterator[tuple[list[Place], Codes]]  # some sites, with the calls of all samples

NO_CALL, NO_ALLELE = -1, -2  # for ".", and for the end of a call of low ploidy
INTEGER_END = -(2**31) + 1  # htslib's mark for the end of a list; one less is "."
DOSAGE_SLACK = 0.01  # a sum of rounded dosages may pass 2 by this much
KEPT_GENOTYPES = 256_000_000  # of a file of which a part is wanted. More are read a second time
WITHOUT_GT = "sites with neither GT nor DS, which are missing"
# htslib takes an undeclared field for text. It ignores these lines if the header has its own.
NUMERIC_FIELDS = [
    '##FORMAT=<ID=DP,Number=1,Type=Float,Description="Depth">',
    '##FORMAT=<ID=DS,Number=A,Type=Float,Description="Dosage">',
]


class _Site(NamedTuple):
    place: Place
    codes: Codes
    dosages: Floats | None
    quality: float


class _Tally:
    """What is unusual in the sites that were read."""

    def __init__(self, n_samples: int) -> None:
        self.oddities: Counter[str] = Counter()
        self.polyploid = np.zeros(n_samples, np.int64)  # calls, by sample
        self.has_dosages = False
        self.quality: list[float] = []
        self.spread: list[bool] = []  # if it is read by its index: which stand for the genome


class _Pass(NamedTuple):
    sites: Sites
    bits: Bits | None  # of the wanted samples, unless they were too many to keep
    tally: _Tally


class Vcf(Source):
    @cached_property
    def _is_text(self) -> bool:
        return vcf_text.check_container(self.path)

    def _open(self, path: Path) -> Any:
        cyvcf2 = import_extra("cyvcf2", "vcf", f"Reading {self.path}")
        if self._is_text:
            vcf_text.check_header(path)
        cyvcf2.cyvcf2.set_htslib_log_level(0)  # its errors come back as exceptions
        try:
            return cyvcf2.VCF(str(path.absolute()), gts012=True, strict_gt=True)
        except Exception as error:  # cyvcf2 raises nothing more specific
            raise InputError(
                f"Cannot read {self.path}: it is truncated, or its header is malformed."
            ) from error

    def _read_samples(self) -> Sheet:
        with closing(self._open(self.path)) as vcf:
            try:
                names = list(vcf.samples)
            except UnicodeError as error:
                raise InputError(f"The sample IDs of {self.path} are not UTF-8 text.") from error
        if not names:
            raise InputError(f"{self.path} lists sites but no samples, so it has no genotypes.")
        return sample_sheet(self.path, names)

    def _records(self, path: Path) -> Iterator[Any]:
        """cyvcf2's records of this file, or of a copy of some of its lines."""
        if not self._is_text:
            with closing(self._open(path)) as vcf:
                yield from vcf
            return
        found = vcf_text.survey(path, len(self.samples))
        if path == self.path and not self.wanted.is_part:
            check_room_for(found.n_sites, len(self._kept), self.wanted.memory)
        with ExitStack() as stack:
            if not found.tidy:
                path = stack.enter_context(vcf_text.tidy_copy(path, range(found.n_sites)))
            vcf = stack.enter_context(closing(self._open(path)))
            _declare(vcf, found.contigs, self.path)
            for _ in range(found.n_sites):  # and not the blank lines after them
                yield next(vcf)

    @cached_property
    def _kept(self) -> Index:
        """The samples whose calls a pass keeps."""
        samples = self.wanted.samples
        return np.arange(len(self.samples)) if samples is None else samples

    def _read_sites(self) -> Sites:
        return self._passed.sites

    @property
    def _tally(self) -> _Tally:
        return self._passed.tally

    @cached_property
    def _is_indexed(self) -> bool:
        return bool(self.wanted.regions and vcf_index.index_of(self.path))

    @cached_property
    def _passed(self) -> _Pass:
        return self._apart(Vcf._pass) if self._is_indexed else self._pass()

    def _apart(self, method: Callable[..., Result], *arguments: Any) -> Result:
        """In another process, as a line that no survey has seen may crash cyvcf2."""
        crashed = f"{self.path} or its index is damaged. Read it without the index to see where."
        return in_child(method, self, *arguments, crashed=crashed)

    def _found(self) -> Iterator[tuple[Any, bool | None]]:
        """Each record that is read; and if those are not all, whether it stands for the genome."""
        if self._is_indexed:
            with closing(self._open(self.path)) as vcf:
                vcf.set_index(str(vcf_index.index_of(self.path.absolute())))
                _declare(vcf, [], self.path)
                species = self.wanted.species or vcf_text.chromosome_set(self.path)
                if queries := vcf_index.plan(vcf, [*self.wanted.regions], species):
                    for record, is_spread in vcf_index.records(vcf, queries):
                        if not record.FORMAT:  # cyvcf2 hides the parser's error
                            raise vcf_index.MalformedError(f"the site {record.CHROM}:{record.POS}")
                        yield record, is_spread
                    return
        yield from ((record, None) for record in self._records(self.path))

    def _pass(self) -> _Pass:
        if self._is_text and not self._is_indexed:
            with suppress(NotPlainError, InputError):  # the careful way finds and names any fault
                return self._gathered(self._plain_blocks)
        return self._gathered(self._parsed_blocks)

    def _plain_blocks(self, tally: _Tally) -> _Blocks:
        for places, codes in vcf_plain.blocks(self.path, len(self.samples), tally.oddities):
            tally.quality += [np.nan] * len(places)
            yield places, codes

    def _parsed_blocks(self, tally: _Tally) -> _Blocks:
        def calls() -> Iterator[tuple[Place, Codes]]:
            for record, is_spread in self._found():
                site = _site(record, tally)
                tally.quality.append(site.quality)
                if is_spread is not None:
                    tally.spread.append(is_spread)
                yield site.place, site.codes

        try:
            for block in batches(calls(), 1 + BLOCK_BYTES // len(self.samples)):
                yield [place for place, _ in block], np.array([codes for _, codes in block])
        except _BadValueError as error:
            raise InputError(f"{self.path}, {error}") from None
        except vcf_index.MalformedError as error:
            raise InputError(
                f"{self.path}: {error} is malformed. Read the file without a region to see why."
            ) from error
        except (InputError, MemoryError):
            raise
        except Exception as error:
            done = len(tally.quality)
            if self._is_text and not tally.spread:
                raise InputError(vcf_text.fault_at(self.path, done)) from error
            raise InputError(f"{self.path} is damaged at site {done + 1:,}.") from error

    def _gathered(self, blocks: Callable[[_Tally], _Blocks]) -> _Pass:
        tally, places, kept = _Tally(len(self.samples)), list[Place](), self._kept
        packed: list[Bits] | None = []
        is_everyone = np.array_equal(kept, np.arange(len(self.samples)))
        for more, codes in blocks(tally):
            places += more
            is_sieved = self.wanted.is_part and not tally.spread
            if is_sieved and len(places) * len(kept) > KEPT_GENOTYPES:
                packed = None
            if packed is not None:
                packed.append(planes.pack(codes if is_everyone else codes.take(kept, axis=1), 3))
                check_room_for(len(places), len(kept), self.wanted.memory)
        if not places:
            raise InputError(f"{self.path} has no variants.")
        if tally.oddities[WITHOUT_GT] == len(places):
            raise InputError(
                f"{self.path} has no GT field and no DS field, so it has no genotypes."
            )
        ids, *columns = zip(*places, strict=True)
        species = vcf_text.chromosome_set(self.path)
        notes, mask = [NOT_REF], np.array(tally.spread) if tally.spread else None
        if mask is not None:
            notes.append(
                f"Read by its index: the regions, and {mask.sum():,} sites that show ancestry."
            )
        sites = Sites(list(ids), variants_of(*columns), notes, tally.oddities, species, mask)
        return _Pass(sites, None if packed is None else np.concatenate(packed), tally)

    def _read_calls(self, variants: Index) -> Bits:
        return self.read(variants)

    def read(self, variants: Index | None = None, samples: Index | None = None) -> Bits:
        """A stray call of over two alleles is missing, but a polyploid sample is refused."""
        mostly = 2 * self._tally.polyploid > len(self.sites.ids)
        rows = np.arange(len(mostly)) if samples is None else samples
        if names := self.samples.take(rows=rows[mostly[rows]]).text(0):
            raise InputError(
                f"{self.path} has polyploid samples, whose calls hold over two alleles: "
                f"{some(names)}. Leave them out with --exclude-samples, or write each call's count "
                "of ALT alleles (0 to 4 for a tetraploid) into a table, with a column for each SNP."
            )
        bits, kept = self._passed.bits, self._kept
        variants = np.arange(len(self.sites.ids)) if variants is None else np.asarray(variants)
        if bits is None or not np.isin(rows, kept).all():
            ascending, places = np.unique(variants, return_inverse=True)
            return self._again(Vcf._calls_at, ascending, rows)[places]
        if not np.array_equal(variants, np.arange(len(bits))):
            bits = bits[variants]
        if np.array_equal(rows, kept):
            return bits
        order = np.argsort(kept)
        return planes.take_samples(bits, order[np.searchsorted(kept[order], rows)])

    @cached_property
    def has_dosages(self) -> bool:
        return self._tally.has_dosages

    def quality(self, variants: Index) -> Floats:
        return np.array(self._tally.quality, float)[variants]

    def _dosage_blocks(self, variants: Index) -> Iterator[tuple[slice, Floats]]:
        """In one block, as each takes a pass over the file."""
        yield slice(None), self._again(Vcf._dosages_at, variants)

    def _again(self, method: Callable[..., Result], *arguments: Any) -> Result:
        return self._apart(method, *arguments) if self._is_indexed else method(self, *arguments)

    def _calls_at(self, variants: Index, samples: Index) -> Bits:
        bits = planes.empty(len(variants), len(samples), 3)
        for row, site in enumerate(self._sites_at(variants)):
            bits[row] = planes.pack(site.codes[None, samples], 3)[0]
        return bits

    def _dosages_at(self, variants: Index) -> Floats:
        sites = self._sites_at(variants)
        return np.array([as_dosages(s.codes) if s.dosages is None else s.dosages for s in sites])

    def _sites_at(self, variants: Index) -> Iterator[_Site]:
        """A further pass, for some variants in ascending order."""
        wanted, tally = set(variants.tolist()), _Tally(len(self.samples))
        if not wanted:
            return
        if self._is_text and not self._is_indexed:
            with vcf_text.tidy_copy(self.path, wanted) as copy:
                yield from (_site(record, tally) for record in self._records(copy))
        else:
            records = enumerate(itertools.islice(self._found(), max(wanted) + 1))
            yield from (_site(record, tally) for i, (record, _) in records if i in wanted)


class _BadValueError(ValueError):
    """A value that htslib parses, but that cannot be."""


def _declare(vcf: Any, contigs: list[str], path: Path) -> None:
    """Complete the header, so that cyvcf2 reports each line that htslib cannot parse."""
    for line in NUMERIC_FIELDS:
        vcf.add_to_header(line)
    declared = re.findall(r"^##contig=<ID=([^,>]+)[,>]", vcf.raw_header, re.MULTILINE)
    for name in set(contigs).difference(declared):
        with suppress(Exception):  # the check below names it
            vcf.add_to_header(f"##contig=<ID={name}>")
    known = {name for name in (vcf.seqnames if contigs else []) if "\ufffd" not in name}
    for name in sorted(set(contigs) - known):
        raise InputError(f"{path} has a line that starts {name[:30]!r}, which is no chromosome.")


def _site(record: Any, tally: _Tally) -> _Site:
    fields, alts, oddities = record.FORMAT, record.ALT, tally.oddities
    oddities[SEVERAL_ALTS] += len(alts) > 1
    oddities[FILTERED] += record.FILTER is not None
    haploid = None
    if "GT" in fields and fields[0] != "GT":  # htslib ends the process if no sample gives it
        raise _BadValueError(f"at {record.CHROM}:{record.POS}: GT must come first in FORMAT.")
    if "GT" in fields:
        codes, haploid = _calls(_alleles(record), tally)
    else:
        oddities[WITHOUT_GT] += "DS" not in fields
        codes = np.full(len(tally.polyploid), MISSING, np.uint8)
    dosages, quality = None, _info_quality(record)
    if "DS" in fields:
        tally.has_dosages = True
        dosages = _dosages(record, codes, haploid)
        codes = np.where(codes == MISSING, best_guess(dosages), codes)
        if np.isnan(quality):
            quality = imputation_quality(dosages[None])[0]
    elif "DP" in fields and (depth := _numbers(record, "DP")) is not None:
        unread = (depth[:, 0] == 0) & (codes != MISSING)  # GATK writes 0/0 where it has no reads
        oddities["calls without a read (DP=0), which are missing"] += int(unread.sum())
        codes[unread] = MISSING
    place = record.ID or ".", record.CHROM, record.POS, ",".join(alts) or ".", record.REF
    return _Site(place, codes, dosages, quality)


def _alleles(record: Any) -> NDArray[np.int32]:
    """``alleles[sample, copy]``, many times faster than cyvcf2's `genotype.array` gives them.

    htslib holds each as (allele + 1) * 2 + phase, as in section 6.3.3 of the VCF specification.
    """
    return np.maximum((record.format("GT", int) >> 1) - 1, NO_ALLELE)


def _calls(alleles: Any, tally: _Tally) -> tuple[Codes, NDArray[np.bool_] | None]:
    """From ``alleles[sample, copy]``, the codes and which are haploid.

    cyvcf2's own gt_types would take 1/2 for one ALT allele.
    """
    first, second = alleles[:, 0].copy(), alleles[:, min(1, alleles.shape[1] - 1)].copy()
    haploid, oddities = None, tally.oddities
    if alleles.shape[1] != 2 or second.min() == NO_ALLELE:
        single = (second == NO_ALLELE) | (alleles.shape[1] == 1)
        haploid, polyploid = single & (first >= 0), (alleles[:, 2:] != NO_ALLELE).any(axis=1)
        oddities[HAPLOID_CALLS] += int(haploid.sum())
        oddities["calls of over two alleles, which are missing"] += int(polyploid.sum())
        tally.polyploid += polyploid
        second[single] = first[single]
        first[polyploid] = second[polyploid] = NO_CALL
    oddities[HALF_CALLS] += int(np.count_nonzero((first ^ second) < 0))
    codes = (first > 0).view(np.uint8) + (second > 0).view(np.uint8)
    codes[(first | second) < 0] = MISSING
    return codes, haploid


def _numbers(record: Any, field: str) -> Floats | None:
    """``values[sample, k]`` of a FORMAT field, NaN where missing; None if it is text."""
    values = record.format(field)
    if values is None or values.dtype.kind not in "if":
        return None
    absent = np.isnan(values) if values.dtype.kind == "f" else values <= INTEGER_END
    return np.where(absent, np.float32(np.nan), values).astype(float)


def _dosages(record: Any, codes: Codes, haploid: NDArray[np.bool_] | None) -> Floats:
    """Of all ALT alleles together. A sample without one gets its call."""
    where = f"at {record.CHROM}:{record.POS}"
    values = _numbers(record, "DS")
    if values is None:
        raise _BadValueError(f"{where}: DS must be declared in the header with Type=Float.")
    dosages = np.where(np.isnan(values[:, 0]), np.nan, np.nansum(values, axis=1))
    if haploid is not None and not (dosages[haploid] > 1 + DOSAGE_SLACK).any():
        dosages[haploid] *= 2  # as their calls are doubled
    if (odd := dosages[(dosages < -DOSAGE_SLACK) | (dosages > 2 + DOSAGE_SLACK)]).size:
        raise _BadValueError(f"{where}: the dosage {odd[0]:g} is not between 0 and 2.")
    return np.where(np.isnan(dosages), as_dosages(codes), dosages.clip(0, 2))


def _info_quality(record: Any) -> float:
    for key in QUALITY_KEYS:
        if (value := record.INFO.get(key)) is not None:
            return declared_quality(value)
    return np.nan
