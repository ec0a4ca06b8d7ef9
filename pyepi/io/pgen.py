"""PLINK 2 binary files, through pgenlib: .pgen with .pvar and .psam."""

import itertools
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from pyepi.data import planes
from pyepi.data.chromosomes import ChromosomeSet
from pyepi.data.planes import MISSING, Bits
from pyepi.data.variables import Floats, Index
from pyepi.errors import InputError, import_extra
from pyepi.io.dosages import QUALITY_KEYS, declared_quality
from pyepi.io.genotypes import BLOCK_BYTES, NOT_REF, SEVERAL_ALTS, read_fam, variants_of
from pyepi.io.isolation import in_child
from pyepi.io.sheets.limits import sample_rows
from pyepi.io.sheets.sheet import Sheet
from pyepi.io.source import Sites, Source
from pyepi.io.text import companion, fields_of, lines_of

Result = TypeVar("Result")

HEADER_BYTES, VARIANTS_PER_BLOCK = 12, 1 << 16
CALLS_ONLY, VARIABLE_WIDTH = (0x01, 0x02), 0x10  # storage modes, in the third byte
DOSAGE_BITS = 0x60  # of a record's type
QUALITY_LINES = tuple(f"##INFO=<ID={key}," for key in QUALITY_KEYS)
_QUALITY = re.compile(rf"[\s;]({'|'.join(QUALITY_KEYS)})=([^;\s]+)")


class Pgen(Source):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.library = import_extra("pgenlib", "pgen", f"Reading {path}")
        self.psam, compressed = companion(path, ".psam"), path.with_suffix(".pvar.zst")
        plain = path.with_suffix(".pvar").exists() or not compressed.exists()
        self.pvar = companion(path, ".pvar") if plain else compressed

    def _read_samples(self) -> Sheet:
        return _read_psam(self.psam)

    @cached_property
    def _pvar(self) -> Any:
        try:
            return self.library.PvarReader(bytes(self.pvar))
        except RuntimeError as error:
            reason = _reason(error) or "a line is blank or malformed. Correct or remove it."
            raise InputError(f"Cannot read {self.pvar}: {reason}") from error

    @cached_property
    def _pvar_header(self) -> list[str]:
        """Empty for a .pvar.zst, which only pgenlib can unpack, and whose header it drops."""
        if self.pvar.suffix == ".zst":
            return []
        lines = (line for _, line in lines_of(self.pvar, "latin-1"))
        return list(itertools.takewhile(lambda line: line.startswith("#"), lines))

    def _read_sites(self) -> Sites:
        pvar = self._pvar

        def describe(i: int) -> tuple[str, str, int, str, str]:
            ref, *alts = (pvar.get_allele_code(i, k) for k in range(pvar.get_allele_ct(i)))
            place = pvar.get_variant_chrom(i).decode(), pvar.get_variant_pos(i)
            return pvar.get_variant_id(i).decode(), *place, b",".join(alts).decode(), ref.decode()

        try:
            places = list(map(describe, range(pvar.get_variant_ct())))
        except UnicodeError as error:
            raise InputError(f"{self.pvar} is not UTF-8 text.") from error
        if not places:
            raise InputError(f"{self.pvar} has no variants.")
        ids, *columns = zip(*places, strict=True)
        several = Counter({SEVERAL_ALTS: sum("," in alts for alts in columns[2])})
        species = ChromosomeSet.declared("".join(self._pvar_header))
        return Sites(list(ids), variants_of(*columns), [NOT_REF], several, species)

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        n, pvar = len(self.samples), self._pvar
        try:
            with self.library.PgenReader(bytes(self.path), n, pvar=pvar) as reader:
                yield reader
        except RuntimeError as error:
            raise InputError(
                f"{self.path} is truncated, or does not belong with the {n:,} samples of "
                f"{self.psam.name} and the {pvar.get_variant_ct():,} variants of {self.pvar.name}: "
                f"{_reason(error)}"
            ) from error

    def read(self, variants: Index | None = None, samples: Index | None = None) -> Bits:
        if not self.has_dosages:
            return super().read(variants, samples)
        variants = np.arange(len(self.sites.ids)) if variants is None else variants
        return self._apart(Source.read, variants, samples)

    def _apart(self, method: Callable[..., Result], *arguments: Any) -> Result:
        """In another process, as pgenlib writes past its buffers where dosages are damaged."""
        crashed = f"{self.path} is damaged: pgenlib cannot read its dosages. Copy it again."
        return in_child(method, self, *arguments, crashed=crashed)

    def _read_calls(self, variants: Index) -> Bits:
        if self.has_dosages:  # PLINK leaves a call missing unless its dosage is nearly whole
            return self._best_guesses(variants)
        n = len(self.samples)
        bits, step = planes.empty(len(variants), n, 3), 1 + BLOCK_BYTES // n
        with self._opened() as reader:
            for start in range(0, len(variants), step):
                wanted = variants[start : start + step].astype(np.uint32)
                refs = np.empty((len(wanted), n), np.int8)
                reader.read_list(wanted, refs, allele_idx=0)
                codes = np.where(refs < 0, np.uint8(MISSING), 2 - refs.view(np.uint8))
                bits[start : start + step] = planes.pack(codes, 3)
        return bits

    @property
    def reads_by_block(self) -> bool:
        return not self.has_dosages

    @cached_property
    def has_dosages(self) -> bool:
        with self._opened() as reader:  # which has checked the header
            return _has_dosages(self.path, reader.get_variant_ct())

    def _dosage_blocks(self, variants: Index) -> Iterator[tuple[slice, Floats]]:
        with self._opened() as reader:
            for block in self._slices(len(variants)):
                wanted = variants[block].astype(np.uint32)
                refs = np.empty((len(wanted), len(self.samples)))
                reader.read_dosages_list(wanted, refs, allele_idx=0)
                yield block, np.where(refs < 0, np.nan, 2 - refs)

    @cached_property
    def _declared_quality(self) -> Floats:
        """From the INFO column of the .pvar, where PLINK keeps that of an imputed VCF."""
        quality, header = np.full(len(self.sites.ids), np.nan), self._pvar_header
        if not any(line.startswith(QUALITY_LINES) for line in header):
            return quality
        lines = itertools.islice(lines_of(self.pvar, "latin-1"), len(header), None)
        for i, (_, line) in zip(range(len(quality)), lines, strict=False):
            found = dict(_QUALITY.findall(line))
            quality[i] = declared_quality(next((found[k] for k in QUALITY_KEYS if k in found), ""))
        return quality

    def quality(self, variants: Index) -> Floats:
        quality = self._declared_quality[variants]
        unknown = np.isnan(quality)
        if self.has_dosages and unknown.any():
            quality[unknown] = self._apart(Source.quality, variants[unknown])
        return quality


def _has_dosages(path: Path, n_variants: int) -> bool:
    """From the types of the records, which pgenlib does not show. See PLINK's pgen_spec."""
    with path.open("rb") as file:
        header = file.read(HEADER_BYTES)
        if header[2] != VARIABLE_WIDTH:
            return header[2] not in CALLS_ONLY
        control = header[11]
        if control & 0b1100 != 0b0100:  # a type of under eight bits has no room for dosages
            return False
        file.seek(HEADER_BYTES + 8 * -(-n_variants // VARIANTS_PER_BLOCK))  # the blocks' offsets
        for start in range(0, n_variants, VARIANTS_PER_BLOCK):
            count = min(VARIANTS_PER_BLOCK, n_variants - start)
            if (np.frombuffer(file.read(count), np.uint8) & DOSAGE_BITS).any():
                return True
            lengths, allele_counts = 1 + (control & 0b11), control >> 4 & 0b11  # bytes for each
            flags = -(-count // 8) if control >> 6 == 0b11 else 0
            file.seek(count * (lengths + allele_counts) + flags, os.SEEK_CUR)
    return False


def _reason(error: RuntimeError) -> str:
    reason = error.args[0]
    return " ".join((reason.decode() if isinstance(reason, bytes) else str(reason)).split())


def _read_psam(path: Path) -> Sheet:
    comments = list(itertools.takewhile(lambda row: row[1].startswith("#"), lines_of(path)))
    if not comments:
        return read_fam(path)
    names = comments[-1][1][1:].split()
    if "IID" not in names[:2]:
        raise InputError(f"{path}, line {comments[-1][0]}: the header must start #FID or #IID.")
    sex = names.index("SEX") if "SEX" in names else None
    rows = (
        (line, ["" if i == sex and cell == "0" else cell for i, cell in enumerate(cells)])
        for line, cells in sample_rows(path, fields_of(path, len(names), skip=len(comments)))
    )
    others = [name for name in names if name not in ("FID", "IID", "SID", "PAT", "MAT", "SEX")]
    sheet = Sheet.build(str(path), names, rows, target=others[0] if len(others) == 1 else None)
    return sheet.with_missing(["NONE"])  # PLINK 2's missing category
