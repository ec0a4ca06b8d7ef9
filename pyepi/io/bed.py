"""PLINK 1 binary files: .bed with .bim and .fam."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pyepi import _ext
from pyepi.data import planes
from pyepi.data.dataset import Dataset
from pyepi.data.planes import Bits
from pyepi.data.variables import Index, Variants
from pyepi.errors import InputError
from pyepi.io.genotypes import (
    BED_MAGIC,
    BLOCK_BYTES,
    position,
    read_fam,
    variants_of,
)
from pyepi.io.sheets.blocks import Spans, Vocabulary
from pyepi.io.sheets.sheet import Sheet
from pyepi.io.source import Sites, Source
from pyepi.io.text import companion, fields_of, lines_of, texts_of

BIM_COLUMNS = 6  # chromosome, ID, centimorgans, position, and the alleles 1 and 2
SKIPPED_BYTES = 8192  # a gap between wanted records that is read through, rather than sought past
PARENT_GENOTYPES = 20_000_000  # that are looked at to tell if a sample could be a parent


class Bed(Source):
    reads_by_block = True

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.fam, self.bim = companion(path, ".fam"), companion(path, ".bim")

    def _read_samples(self) -> Sheet:
        return read_fam(self.fam)

    def _read_sites(self) -> Sites:
        ids, variants = read_bim(self.bim)
        _check_size(self.path, len(self.samples), len(ids), self.fam, self.bim)
        notes = ["Each genotype counts allele 1, the fifth column of the .bim."]
        return Sites(ids, variants, notes)

    def _read_calls(self, variants: Index) -> Bits:
        return _read(self.path, len(self.samples), variants, self.fam)


def read_bim(path: Path) -> tuple[list[str], Variants]:
    if next(lines_of(path), None) is None:
        raise InputError(f"{path} is empty.")
    if found := _read_usual_bim(path):
        return found
    rows = ((*row, position(path, number, row[3])) for number, row in fields_of(path, BIM_COLUMNS))
    chromosomes, ids, _, _, counted, other, positions = zip(*rows, strict=True)
    return list(ids), variants_of(chromosomes, positions, counted, other)


def _read_usual_bim(path: Path) -> tuple[list[str], Variants] | None:
    """Many lines at a time. None if one is unusual, or its position is not in plain digits."""
    words, ids, positions, places = Vocabulary(), [], [], []
    for text in texts_of(path):
        spans = Spans.of(text, len(text) // (2 * BIM_COLUMNS) + 1, BIM_COLUMNS, " ", quotes=False)
        if spans is None or (numbers := spans.whole_numbers(3)) is None:
            return None
        ids += spans.column(1)
        positions.append(numbers)
        places.append([words.within(spans.text, spans.bounds[:, column]) for column in (0, 4, 5)])
    chromosomes, counted, other = np.array(words.texts, object).take(np.hstack(places))
    return ids, Variants(chromosomes, np.concatenate(positions), counted, other)


def _check_size(path: Path, n_samples: int, n_variants: int, fam: Path, bim: Path) -> None:
    with path.open("rb") as file:
        magic = file.read(3)
    if magic == BED_MAGIC[:2] + b"\0":
        raise InputError(f"{path} is in the old sample-major layout. Run plink --make-bed on it.")
    if magic != BED_MAGIC:
        raise InputError(f"{path} is {'not a PLINK .bed file' if magic else 'empty'}.")
    size, expected = path.stat().st_size, 3 + n_variants * -(-n_samples // 4)
    if size != expected:
        cause = "is truncated, or " if size < expected else ""
        raise InputError(
            f"{path} has {size:,} bytes, but the {n_samples:,} samples of {fam.name} and the "
            f"{n_variants:,} variants of {bim.name} need {expected:,}. The .bed {cause}does not "
            "belong with this .bim and .fam."
        )


def _read(path: Path, n_samples: int, index: NDArray[np.intp], fam: Path) -> Bits:
    size = -(-n_samples // 4)
    bits = planes.empty(len(index), n_samples, 3)
    buffer = np.empty((max(1, BLOCK_BYTES // size), size), np.uint8)
    tails = np.zeros(256, bool)  # the last bytes of records that occur
    done, pack = 0, _ext.packing.pack_bed
    gaps = np.flatnonzero((np.diff(index) - 1) * size > SKIPPED_BYTES)
    with path.open("rb") as file:
        for end in [*(gaps + 1).tolist(), len(index)]:  # of each run of near neighbours
            while done < end:
                first = int(index[done])
                wanted = (
                    index[done : min(end, int(index.searchsorted(first + len(buffer))))] - first
                )
                records = buffer[: wanted[-1] + 1]
                file.seek(3 + first * size)
                if file.readinto(records.data) != records.size:
                    raise InputError(f"{path} changed while it was being read.")
                records = records if len(wanted) == len(records) else records[wanted]
                tails[records[:, -1]] = True
                pack(records, n_samples, bits[done : done + len(wanted)])
                done += len(wanted)
    _check_padding(path, fam, n_samples, np.flatnonzero(tails), bits)
    return bits


def _check_padding(path: Path, fam: Path, n: int, tails: NDArray[np.intp], bits: Bits) -> None:
    """A byte holds four samples, so the size misses a .fam that is a line too short or too long.

    `tails` are the values that the last byte of a record takes. Its spare bits should be zero,
    which also reads as two copies of allele 1.
    """
    if n % 4 and len(set((tails >> 2 * (n % 4)).tolist())) > 1:
        raise InputError(
            f"{path} holds genotypes for more than the {n:,} samples of {fam.name}: the .fam has "
            "lost a line, or belongs to another .bed."
        )
    last_is_zero = not (tails >> 2 * ((n - 1) % 4)).any()
    if last_is_zero and len(bits) >= 100 and not _could_be_a_parent(bits, n):
        raise InputError(
            f"{path} holds no genotypes for the last of the {n:,} samples of {fam.name}: the .fam "
            "has a line too many, or belongs to another .bed."
        )


def _could_be_a_parent(bits: Bits, n: int) -> bool:
    """Could a real last sample have two copies of allele 1 throughout?

    It could be a parent of a cross, or the reference strain of a panel. It cannot if allele 1 is
    the rarer one nearly everywhere, as PLINK has it for a population.
    """
    codes = planes.unpack(bits[:: 1 + len(bits) * n // PARENT_GENOTYPES], n)[:, :-1]
    none, one, two = ((codes == copies).sum(axis=1) for copies in range(3))
    backcross = two.sum() < 0.02 * one.sum() and 3 * one.sum() > 2 * none.sum()
    return bool(backcross or np.mean(two >= none) > 0.1)


def write_bed(data: Dataset, path: str | Path) -> None:
    """Write genotypes coded 0, 1 and 2 as .bed, .bim and .fam, with any parents and sexes.

    Parameters
    ----------
    data : Dataset
        With two classes, a measurement, survival, or no outcome. Survival goes in
        NAME.survival.tsv. Without positions, the variants are numbered along chromosome 1, and
        count A against B.
    path : path
        The .bed, or the prefix of the three files.
    """
    from pyepi.io.bed_writer import write_files  # kept out of the start-up time of a read

    write_files(data, Path(path))
