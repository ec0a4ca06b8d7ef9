"""PLINK's text files: .ped with .map, .tped with .tfam, and .raw."""

import itertools
import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from pyepi.data import planes
from pyepi.data.planes import MISSING, Bits, Codes
from pyepi.errors import InputError
from pyepi.io.bed import position
from pyepi.io.genotypes import (
    BLOCK_BYTES,
    pedigree,
    read_fam,
    variants_of,
)
from pyepi.io.sheets.sheet import Sheet, Vocabulary
from pyepi.io.source import Sites, Streamed
from pyepi.io.text import Row, companion, fields_of, lines_of, ragged

NO_CALL = "0.N?"
Site = tuple[str, str, int]  # ID, chromosome, position
Item = TypeVar("Item")


def _batches(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    items = iter(items)
    while batch := list(itertools.islice(items, size)):
        yield batch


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
        cells = rest.split()
        if lead == 6 and 2 * len(cells) == count and all(len(cell) == 2 for cell in cells):
            cells = list("".join(cells))  # a .ped may write both alleles as one word
        if len(first) + len(cells) != lead + count:
            raise ragged(path, number, len(first) + len(cells), lead + count)
        yield (number, first), words.row(cells)


def _count(path: Path, alleles: NDArray[Any], seen: NDArray[Any], sites: list[Site]) -> Codes:
    """From ``alleles[variant, copy]``, the copies of each variant's second allele in `seen`.

    An allele that is new is written to ``seen[variant]``, where 0 marks a free place.
    """
    alleles = alleles.astype(np.promote_types(alleles.dtype, np.min_scalar_type(seen.max())))
    for mark in NO_CALL:
        alleles *= alleles != ord(mark)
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
    return codes


def _count_the_rarer(
    bits: Bits, seen: NDArray[Any], words: Vocabulary, sites: list[Site]
) -> tuple[Sites, Bits]:
    other, counted = np.array(["0", *list(words)[1:]], object)[seen.T]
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


class _SampleRows(Streamed):
    """A line for each sample, so the samples are known only after the whole pass."""

    @abstractmethod
    def _parse(self) -> tuple[Sheet, Sites, Bits]: ...

    @cached_property
    def _parsed(self) -> tuple[Sheet, Sites, Bits]:
        return self._parse()

    def _read_samples(self) -> Sheet:
        return self._parsed[0]

    def _stream(self) -> tuple[Sites, Bits]:
        return self._parsed[1:]


class Ped(_SampleRows):
    def _parse(self) -> tuple[Sheet, Sites, Bits]:
        return _read_ped(self.path)


class Raw(_SampleRows):
    def _parse(self) -> tuple[Sheet, Sites, Bits]:
        return _read_raw(self.path)


def _read_ped(path: Path) -> tuple[Sheet, Sites, Bits]:
    map_file = companion(path, ".map")
    first = next(lines_of(map_file), None)
    if first is None:
        raise InputError(f"{map_file} is empty.")
    width = 3 if len(first[1].split()) == 3 else 4
    sites = [_site(map_file, *row) for row in fields_of(map_file, width)]
    words, seen = Vocabulary(), np.zeros((len(sites), 2), np.uint32)
    people, packed = [], []
    for batch in _batches(_split(path, lines_of(path), 6, 2 * len(sites), words), 64):
        people += [row for row, _ in batch]
        alleles = np.stack([calls.reshape(-1, 2) for _, calls in batch], axis=1)
        packed.append(planes.pack(_count(path, alleles.reshape(len(sites), -1), seen, sites), 3))
    samples = pedigree(path, people)
    return samples, *_count_the_rarer(np.concatenate(packed, axis=2), seen, words, sites)


class Tped(Streamed):
    def _read_samples(self) -> Sheet:
        return read_fam(companion(self.path, ".tfam"))

    def _stream(self) -> tuple[Sites, Bits]:
        path, n_samples = self.path, len(self.samples)
        words, sites, seen, packed = Vocabulary(), [], [], []
        rows = _split(path, lines_of(path), 4, 2 * n_samples, words)
        for batch in _batches(rows, 1 + BLOCK_BYTES // n_samples):
            sites += [_site(path, *row) for row, _ in batch]
            seen.append(np.zeros((len(batch), 2), np.uint32))
            alleles = np.stack([calls for _, calls in batch])
            packed.append(planes.pack(_count(path, alleles, seen[-1], sites[-len(batch) :]), 3))
        if not sites:
            raise InputError(f"{path} is empty.")
        return _count_the_rarer(np.concatenate(packed), np.concatenate(seen), words, sites)


def _read_raw(path: Path) -> tuple[Sheet, Sites, Bits]:
    lines = lines_of(path)
    header = next(lines, (0, ""))[1].split()
    if header[1:2] != ["IID"] or header[5:6] != ["PHENOTYPE"] or len(header) < 7:
        raise InputError(
            f"{path} is {'not from plink --recode A' if header else 'empty'}: its header must "
            "start FID IID PAT MAT SEX PHENOTYPE."
        )
    columns = [i for i, name in enumerate(header[6:]) if not name.endswith("_HET")]
    additive = np.array(columns)

    def shortened() -> Iterator[tuple[int, str]]:
        for number, line in lines:
            *first, rest = line.split(None, 6)
            yield number, " ".join([*first, rest.replace("NA", "?")])

    words, people, packed = Vocabulary(), [], []
    for batch in _batches(_split(path, shortened(), 6, len(header) - 6, words), 64):
        people += [row for row, _ in batch]
        cells = np.stack([calls[additive] for _, calls in batch], axis=1)
        meaning = {"0": 0, "1": 1, "2": 2, "?": MISSING}
        codes = np.array([meaning.get(word, 3) for word in words], np.uint8)[cells]
        if (codes == 3).any():
            column, row = np.argwhere(codes == 3)[0]
            raise InputError(
                f"{path}, line {batch[row][0][0]}: {header[6 + columns[column]]} is "
                f"{list(words)[cells[column, row]]}, not 0, 1, 2 or NA. Export calls, not dosages."
            )
        packed.append(planes.pack(codes, 3))
    samples = pedigree(path, people)
    ids, counted, other = zip(*(_name_and_alleles(header[6 + i]) for i in columns), strict=True)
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
