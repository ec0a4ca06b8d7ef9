"""Oxford's BGEN, through the bgen library."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from pyepi.data.planes import Bits
from pyepi.data.variables import Floats, Index
from pyepi.errors import InputError, import_extra
from pyepi.io.genotypes import SEVERAL_ALTS, sample_sheet, variants_of
from pyepi.io.oxford import read_sample
from pyepi.io.sheets import joining
from pyepi.io.sheets.sheet import Sheet
from pyepi.io.source import Sites, Source


class Bgen(Source):
    has_dosages = True

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        try:
            yield self._reader
        except InputError:
            raise
        except Exception as error:  # C++ exceptions come as several types
            raise InputError(f"{self.path} is truncated, damaged or no BGEN: {error}") from error

    @cached_property
    def _reader(self) -> Any:
        """Kept open, as it finds each variant only by a walk through the whole file."""
        library = import_extra("bgen", "bgen", f"Reading {self.path}")
        return library.BgenReader(str(self.path.absolute()), delay_parsing=True)

    def _read_samples(self) -> Sheet:
        with self._opened() as reader:
            count = reader.header.nsamples
            own = list(reader.samples) if reader.header.has_sample_ids else []
        beside = self.path.with_suffix(".sample")
        if beside.exists():
            return _in_order_of(own, read_sample(beside), count, self.path)
        if not own:
            raise InputError(
                f"{self.path} holds no sample IDs. Put its .sample file beside it, or a link to "
                f"it, under the name {beside.name}."
            )
        return sample_sheet(self.path, own)

    def _read_sites(self) -> Sites:
        with self._opened() as reader:
            if len(reader) != reader.header.nvariants:
                raise InputError(f"{self.path}.bgi is the index of another file. Remove it.")
            places = [_place(reader[i]) for i in range(len(reader))]
        if not places:
            raise InputError(f"{self.path} has no variants.")
        ids, *columns = zip(*places, strict=True)
        several = Counter({SEVERAL_ALTS: sum("," in alts for alts in columns[2])})
        notes = ["Each genotype counts the alleles other than the first."]
        return Sites(list(ids), variants_of(*columns), notes, several)

    def _read_calls(self, variants: Index) -> Bits:
        return self._best_guesses(variants)

    def _dosage_blocks(self, variants: Index) -> Iterator[tuple[slice, Floats]]:
        for block in self._slices(len(variants)):
            with self._opened() as reader:
                rows = [_dosages(reader[i], self.path) for i in variants[block].tolist()]
            yield block, np.array(rows, float).clip(0, 2)


def _in_order_of(own: list[str], sheet: Sheet, count: int, path: Path) -> Sheet:
    """A .sample file lists the samples in order, unless the IDs in the BGEN say otherwise."""
    rows = np.arange(len(sheet))
    if own:
        found = joining.match(joining.Identity(own, None), joining.identity_of(sheet))
        rows = found.rows if found.n_matched else rows  # a biobank's own IDs are placeholders
    if len(sheet) != count or not np.array_equal(np.sort(rows), np.arange(count)):
        raise InputError(
            f"The {len(sheet):,} samples of {sheet.source} are not the {count:,} samples of {path}."
        )
    return sheet.take(rows=rows)


def _place(variant: Any) -> tuple[str, str, int, str, str]:
    first, *others = variant.alleles
    name = next((name for name in (variant.rsid, variant.varid) if name not in ("", ".")), ".")
    return name, variant.chrom or "0", variant.pos, ",".join(others) or ".", first


def _dosages(variant: Any, path: Path) -> Any:
    """The expected copies of the alleles after the first. A single copy counts twice."""
    ploidy, n_alleles = variant.ploidy, len(variant.alleles)
    if ploidy.max() > 2:
        raise InputError(f"{path} is polyploid at {_place(variant)[0]}, which pyepi cannot read.")
    if n_alleles == 2 and ploidy.min() == 2 and not variant.is_phased:
        return variant.alt_dosage
    chances = variant.probabilities
    if ploidy.max() < 2:
        first_copies = 2 * chances[:, 0]
    elif variant.is_phased:  # each allele on one haplotype, then each on the other
        first_copies = chances[:, 0] + chances[:, n_alleles]
    else:  # the genotypes are in the order 00, 01, 11, 02, 12, 22, ...
        heterozygous = [k * (k + 1) // 2 for k in range(1, n_alleles)]
        first_copies = 2 * chances[:, 0] + chances[:, heterozygous].sum(axis=1)
    return 2 - np.select([ploidy == 2, ploidy == 1], [first_copies, 2 * chances[:, 0]], np.nan)
