"""PLINK's text files: .ped with .map, .tped with .tfam, .raw and .traw."""

import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyepi.data import planes
from pyepi.data.planes import MISSING, Bits, Codes
from pyepi.errors import InputError
from pyepi.io.genotypes import (
    BLOCK_BYTES,
    pedigree,
    position,
    read_fam,
    sample_sheet,
    variants_of,
)
from pyepi.io.sheets.blocks import Vocabulary
from pyepi.io.sheets.limits import not_too_wide, sample_rows
from pyepi.io.sheets.sheet import Sheet
from pyepi.io.source import SampleRows, Sites, Streamed
from pyepi.io.text import Row, batches, companion, count_words, fields_of, lines_of, ragged

NO_CALL = "0.N?"
DASH = ord("-")  # Illumina's missing allele, and in dbSNP a deletion
Site = tuple[str, str, int]  # ID, chromosome, position


def _split(
    path: Path, lines: Iterable[tuple[int, str]], lead: int, count: int, words: Vocabulary
) -> Iterator[tuple[Row, NDArray[Any]]]:
    """The `lead` first fields of each line, and its `count` further ones as places in `words`."""
    for number, line in lines:
        if line.startswith("#"):
            continue
        *first, rest = line.split(None, lead)
        rest = rest.rstrip()
        if len(first) == lead and len(rest) == 2 * count - 1 and rest.isascii():
            raw = np.frombuffer(rest.encode(), np.uint8)
            if (raw[1::2] <= ord(" ")).all() and (raw[::2] > ord(" ")).all():
                yield (number, first), raw[::2]
                continue
        cells = rest.split(None, count)
        if lead == 6 and 2 * len(cells) == count and all(len(cell) == 2 for cell in cells):
            cells = list("".join(cells))  # a .ped may write both alleles as one word
        if len(first) + len(cells) != lead + count:
            raise ragged(path, number, count_words(line), lead + count)
        yield (number, first), words.row(cells)


def _count(path: Path, alleles: NDArray[Any], seen: NDArray[Any], sites: list[Site]) -> Bits:
    """From ``alleles[variant, copy]``, the copies of each variant's second allele in `seen`.

    A call of two dashes is missing for now, and has a third plane to itself (see `_settle_dashes`).
    An allele that is new is written to ``seen[variant]``, where 0 marks a free place.
    """
    alleles = alleles.astype(np.promote_types(alleles.dtype, np.min_scalar_type(seen.max())))
    for mark in NO_CALL:
        alleles *= alleles != ord(mark)
    dash = alleles == DASH
    dashes = dash[:, ::2] & dash[:, 1::2] if dash.any() else None
    if dashes is not None:
        alleles *= ~dashes.repeat(2, axis=1)
    absent = alleles == 0
    for k in range(2):
        seen[:, k] = np.where(seen[:, k], seen[:, k], alleles.max(axis=1))
        found = (alleles == seen[:, k, None].astype(alleles.dtype)) & (alleles != 0)
        alleles *= ~found
    if alleles.any():
        raise InputError(
            f"{path}: {sites[alleles.any(axis=1).argmax()][0]} has over two alleles. Remove it, or "
            "convert the file with plink --make-bed, which keeps the commonest two."
        )
    codes = found[:, ::2].view(np.uint8) + found[:, 1::2]
    codes[absent[:, ::2] | absent[:, 1::2]] = MISSING
    bits = planes.pack(codes, 3)
    third = np.zeros_like(bits[:, :1])
    if dashes is not None:  # the padding of a plane is all ones, so this one is packed inverted
        third = ~planes.pack((~dashes).view(np.uint8), 1)
    return np.concatenate([bits, third], axis=1)


def _settle_dashes(bits: Bits, seen: NDArray[Any]) -> Bits:
    """Two dashes are a deletion on both copies where some call has one dash, and else no call."""
    calls, dashes = np.ascontiguousarray(bits[:, :2]), bits[:, 2]
    first, second = (np.flatnonzero(seen[:, k] == DASH) for k in range(2))
    calls[first] &= ~dashes[first, None]  # from missing, which is all ones, to 0
    calls[second, 0] &= ~dashes[second]  # to 2
    return calls


def _count_the_rarer(
    bits: Bits, seen: NDArray[Any], words: Vocabulary, sites: list[Site]
) -> tuple[Sites, Bits]:
    bits = _settle_dashes(bits, seen)
    other, counted = np.array(["0", *words.texts[1:]], object)[seen.T]
    for start in range(0, len(bits), 4096):
        block = slice(start, start + 4096)
        low, high = bits[block, 0], bits[block, 1]
        none, two = (np.bitwise_count(~low & plane).sum(axis=1) for plane in (~high, high))
        flip = (two > none) | ((two == none) & (counted[block] > other[block]))
        high[flip] ^= ~low[flip]
        swap = start + np.flatnonzero(flip)
        other[swap], counted[swap] = counted[swap], other[swap]
    ids, chromosomes, positions = zip(*sites, strict=True)
    variants = variants_of(chromosomes, positions, counted.tolist(), other.tolist())
    return Sites(list(ids), variants, ["Each genotype counts the rarer allele."]), bits


def _site(path: Path, line: int, cells: list[str]) -> Site:
    return cells[1], cells[0], position(path, line, cells[-1])


class Ped(SampleRows):
    def _parse(self) -> tuple[Sheet, Sites, Bits]:
        return _read_ped(self.path)


class Raw(SampleRows):
    def _parse(self) -> tuple[Sheet, Sites, Bits]:
        return _read_raw(self.path)


def _read_ped(path: Path) -> tuple[Sheet, Sites, Bits]:
    map_file = companion(path, ".map")
    first = next(lines_of(map_file), None)
    if first is None:
        raise InputError(f"{map_file} is empty.")
    width = 3 if count_words(first[1]) == 3 else 4
    sites = [_site(map_file, *row) for row in fields_of(map_file, width)]
    words, seen = Vocabulary(), np.zeros((len(sites), 2), np.uint32)
    people, packed = [], []
    for batch in batches(
        _split(path, sample_rows(path, lines_of(path)), 6, 2 * len(sites), words), 64
    ):
        people += [row for row, _ in batch]
        alleles = np.stack([calls.reshape(-1, 2) for _, calls in batch], axis=1)
        packed.append(_count(path, alleles.reshape(len(sites), -1), seen, sites))
    samples = pedigree(path, people)
    return samples, *_count_the_rarer(np.concatenate(packed, axis=2), seen, words, sites)


class Tped(Streamed):
    def _read_samples(self) -> Sheet:
        return read_fam(companion(self.path, ".tfam"))

    def _stream(self) -> tuple[Sites, Bits]:
        path, n_samples = self.path, len(self.samples)
        words, sites, seen, packed = Vocabulary(), [], [], []
        rows = _split(path, lines_of(path), 4, 2 * n_samples, words)
        for batch in batches(rows, 1 + BLOCK_BYTES // n_samples):
            sites += [_site(path, *row) for row, _ in batch]
            seen.append(np.zeros((len(batch), 2), np.uint32))
            alleles = np.stack([calls for _, calls in batch])
            packed.append(_count(path, alleles, seen[-1], sites[-len(batch) :]))
        if not sites:
            raise InputError(f"{path} is empty.")
        return _count_the_rarer(np.concatenate(packed), np.concatenate(seen), words, sites)


class Traw(Streamed):
    """From --recode A-transpose: a line for each variant, and a column for each FID_IID."""

    def _read_samples(self) -> Sheet:
        header = next(not_too_wide(self.path, lines_of(self.path)), (0, ""))[1].split()
        if header[:2] != ["CHR", "SNP"] or header[4:6] != ["COUNTED", "ALT"] or len(header) < 7:
            raise InputError(
                f"{self.path} is {'not from plink --recode A-transpose' if header else 'empty'}: "
                "its header must start CHR SNP (C)M POS COUNTED ALT."
            )
        return sample_sheet(self.path, header[6:])

    def _stream(self) -> tuple[Sites, Bits]:
        path, names = self.path, self.samples.text(0)
        lines = _shortened(itertools.islice(lines_of(path), 1, None), 6)
        words, places, packed = Vocabulary(), [], []
        rows = _split(path, lines, 6, len(names), words)
        for batch in batches(rows, 1 + BLOCK_BYTES // len(names)):
            places += [(*_site(path, line, cells[:4]), *cells[4:]) for (line, cells), _ in batch]
            packed.append(planes.pack(_copies(path, batch, words, names), 3))
        if not places:
            raise InputError(f"{path} has no variants.")
        ids, *columns = zip(*places, strict=True)
        notes = ["Each genotype counts the allele in the column COUNTED."]
        return Sites(list(ids), variants_of(*columns), notes), np.concatenate(packed)


def _shortened(lines: Iterable[tuple[int, str]], lead: int) -> Iterator[tuple[int, str]]:
    """With ? for NA after the `lead` first fields, so that each call is one character."""
    for number, line in lines:
        *first, rest = line.split(None, lead)
        yield number, " ".join([*first, rest.replace("NA", "?")])


def _copies(
    path: Path, rows: list[tuple[Row, NDArray[Any]]], words: Vocabulary, names: list[str]
) -> Codes:
    """``codes[row, column]`` of rows that hold 0, 1, 2 or ?. `names` are those of the columns."""
    cells = np.stack([calls for _, calls in rows])
    meaning, other = {"0": 0, "1": 1, "2": 2, "?": MISSING}, 3
    codes = np.array([meaning.get(word, other) for word in words.texts], np.uint8)[cells]
    for row, column in np.argwhere(codes == other)[:1]:
        (line, _), word = rows[row][0], words.texts[cells[row, column]]
        raise InputError(
            f"{path}, line {line}: {names[column]} is {word}, not 0, 1, 2 or NA. "
            "Export calls, not dosages, or give the .pgen, which holds both."
        )
    return codes


def _read_raw(path: Path) -> tuple[Sheet, Sites, Bits]:
    lines = sample_rows(path, not_too_wide(path, lines_of(path)))
    header = next(lines, (0, ""))[1].split()
    if header[1:2] != ["IID"] or header[5:6] != ["PHENOTYPE"] or len(header) < 7:
        raise InputError(
            f"{path} is {'not from plink --recode A' if header else 'empty'}: its header must "
            "start FID IID PAT MAT SEX PHENOTYPE."
        )
    columns = [i for i, name in enumerate(header[6:]) if not (i and name.endswith("_HET"))]
    additive, names = np.array(columns, np.intp), [header[6 + i] for i in columns]

    words, people, packed = Vocabulary(), [], []
    for batch in batches(_split(path, _shortened(lines, 6), 6, len(header) - 6, words), 64):
        people += [row for row, _ in batch]
        rows = [(row, calls[additive]) for row, calls in batch]
        codes = _copies(path, rows, words, names).T
        packed.append(planes.pack(codes, 3))
    samples = pedigree(path, people)
    ids, counted, other = zip(*map(_name_and_alleles, names), strict=True)
    variants = variants_of(["0"] * len(ids), [0] * len(ids), counted, other)
    notes = ["Each genotype counts the allele that ends its column's name."]
    return samples, Sites(list(ids), variants, notes), np.concatenate(packed, axis=2)


def _name_and_alleles(column: str) -> tuple[str, str, str]:
    """
    >>> _name_and_alleles("rs1_A"), _name_and_alleles("chr1_99_A(/G)")
    (('rs1', 'A', '0'), ('chr1_99', 'A', 'G'))
    """
    parts = re.fullmatch(r"(.+)_([^_(]+)(?:\(/(.+)\))?", column)
    return (parts[1], parts[2], parts[3] or "0") if parts else (column, "0", "0")
