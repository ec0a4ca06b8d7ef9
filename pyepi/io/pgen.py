"""PLINK 2 binary files, through pgenlib: .pgen with .pvar and .psam."""

import itertools
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from pyepi.data import planes
from pyepi.data.planes import MISSING, Bits
from pyepi.data.variables import Index
from pyepi.errors import InputError, import_extra
from pyepi.io.genotypes import BLOCK_BYTES, read_fam, variants_of
from pyepi.io.sheets.sheet import Sheet
from pyepi.io.source import Sites, Source
from pyepi.io.text import companion, fields_of, lines_of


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
            raise InputError(f"Cannot read {self.pvar}: {_reason(error)}") from error

    def _read_sites(self) -> Sites:
        pvar = self._pvar

        def describe(i: int) -> tuple[str, str, int, str, str]:
            ref, *alts = (pvar.get_allele_code(i, k) for k in range(pvar.get_allele_ct(i)))
            place = pvar.get_variant_chrom(i).decode(), pvar.get_variant_pos(i)
            return pvar.get_variant_id(i).decode(), *place, b",".join(alts).decode(), ref.decode()

        ids, *places = zip(*map(describe, range(pvar.get_variant_ct())), strict=True)
        notes = ["Each genotype counts the alleles that are not REF."]
        if several := sum("," in alts for alts in places[2]):
            notes.append(
                f"There are {several:,} sites with several ALT alleles, which count as one."
            )
        return Sites(list(ids), variants_of(*places), notes)

    def _read_calls(self, variants: Index) -> Bits:
        n = len(self.samples)
        bits, step = planes.empty(len(variants), n, 3), 1 + BLOCK_BYTES // n
        try:
            with self.library.PgenReader(bytes(self.path), n, pvar=self._pvar) as reader:
                for start in range(0, len(variants), step):
                    wanted = variants[start : start + step].astype(np.uint32)
                    refs = np.empty((len(wanted), n), np.int8)
                    reader.read_list(wanted, refs, allele_idx=0)
                    codes = np.where(refs < 0, np.uint8(MISSING), 2 - refs.view(np.uint8))
                    bits[start : start + step] = planes.pack(codes, 3)
        except RuntimeError as error:
            raise InputError(
                f"{self.path} is truncated, or does not belong with the {n:,} samples of "
                f"{self.psam.name} and the {len(self.sites.ids):,} variants of {self.pvar.name}: "
                f"{_reason(error)}"
            ) from error
        return bits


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
        for line, cells in fields_of(path, len(names), skip=len(comments))
    )
    others = [name for name in names if name not in ("FID", "IID", "SID", "PAT", "MAT", "SEX")]
    sheet = Sheet.build(str(path), names, rows, target=others[0] if len(others) == 1 else None)
    return sheet.with_missing(["NONE"])  # PLINK 2's missing category
