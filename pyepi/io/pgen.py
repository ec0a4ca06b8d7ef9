"""PLINK 2 binary files, through pgenlib: .pgen with .pvar and .psam."""

import itertools
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pyepi.data import planes
from pyepi.data.planes import MISSING, Bits
from pyepi.errors import InputError, import_extra
from pyepi.io.genotypes import BLOCK_BYTES, Genotypes, Source, read_fam, variants_of
from pyepi.io.sheets.sheet import Sheet
from pyepi.io.text import companion, fields_of, lines_of


def open_pgen(path: Path) -> Source:
    pgenlib = import_extra("pgenlib", "pgen", f"Reading {path}")
    psam, compressed = companion(path, ".psam"), path.with_suffix(".pvar.zst")
    plain = path.with_suffix(".pvar").exists() or not compressed.exists()
    pvar = companion(path, ".pvar") if plain else compressed
    samples = _read_psam(psam)

    def genotypes() -> Genotypes:
        try:
            sites = pgenlib.PvarReader(bytes(pvar))
        except RuntimeError as error:
            raise InputError(f"Cannot read {pvar}: {_reason(error)}") from error

        def describe(i: int) -> tuple[str, str, int, str, str]:
            ref, *alts = (sites.get_allele_code(i, k) for k in range(sites.get_allele_ct(i)))
            place = sites.get_variant_chrom(i).decode(), sites.get_variant_pos(i)
            return sites.get_variant_id(i).decode(), *place, b",".join(alts).decode(), ref.decode()

        def fetch(index: NDArray[np.intp]) -> Bits:
            bits = planes.empty(len(index), len(samples), 3)
            step = 1 + BLOCK_BYTES // len(samples)
            try:
                with pgenlib.PgenReader(bytes(path), len(samples), pvar=sites) as reader:
                    for start in range(0, len(index), step):
                        wanted = index[start : start + step].astype(np.uint32)
                        refs = np.empty((len(wanted), len(samples)), np.int8)
                        reader.read_list(wanted, refs, allele_idx=0)
                        codes = np.where(refs < 0, np.uint8(MISSING), 2 - refs.view(np.uint8))
                        bits[start : start + step] = planes.pack(codes, 3)
            except RuntimeError as error:
                raise InputError(
                    f"{path} is truncated, or does not belong with the {len(samples):,} samples of "
                    f"{psam.name} and the {len(ids):,} variants of {pvar.name}: {_reason(error)}"
                ) from error
            return bits

        ids, *places = zip(*map(describe, range(sites.get_variant_ct())), strict=True)
        notes = ["Each genotype counts the alleles that are not REF."]
        if several := sum("," in alts for alts in places[2]):
            notes.append(
                f"There are {several:,} sites with several ALT alleles, which count as one."
            )
        return Genotypes(list(ids), variants_of(*places), fetch, notes)

    return Source(samples, genotypes)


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
