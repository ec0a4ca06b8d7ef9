"""HapMap text, as TASSEL and GAPIT write it: a line for each marker."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from pyepi.data import planes
from pyepi.data.planes import MISSING, Bits, Codes
from pyepi.errors import InputError
from pyepi.io.genotypes import (
    BLOCK_BYTES,
    SEVERAL_ALTS,
    position,
    sample_sheet,
    variants_of,
)
from pyepi.io.sheets.limits import not_too_wide
from pyepi.io.sheets.sheet import Sheet
from pyepi.io.source import Sites, Streamed
from pyepi.io.text import batches, lines_of, ragged

FIXED_COLUMNS = 11  # rs#, alleles, chrom, pos, and seven that say nothing of the genotypes
# IUPAC's letters for two bases, and TASSEL's for an insertion beside a deletion.
HETEROZYGOTES = {"R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT", "M": "AC", "0": "+-"}
ALLELES = frozenset("ACGT+-")
NO_CALLS = ("", "NA", "00", ".", "..", "?", "??")


def is_header(line: str) -> bool:
    words = re.split(r"[\s,;]+", line[:40].lower().replace('"', "").strip())
    return words[:2] in (["rs#", "alleles"], ["rs", "alleles"], ["rs.", "alleles"])


class HapMap(Streamed):
    def _lines(self) -> Iterator[tuple[int, str]]:
        """Without comments above the header, and the empty rows that a spreadsheet leaves."""
        lines = not_too_wide(self.path, lines_of(self.path, encoding=None))
        return (row for row in lines if row[1][0] != "#" and row[1].strip(";, \t\n"))

    @cached_property
    def _header(self) -> tuple[str | None, list[str]]:
        """The separator, and the names of the columns."""
        _, line = next(self._lines(), (0, ""))
        separator = next((mark for mark in "\t;," if mark in line), None)
        names = _cells(line.rstrip().rstrip(";,"), separator)
        if not is_header(line) or len(names) <= FIXED_COLUMNS:
            raise InputError(
                f"{self.path} is not HapMap text: its header must start with rs# and alleles, and "
                f"name the samples after {FIXED_COLUMNS} columns."
            )
        return separator, names

    def _read_samples(self) -> Sheet:
        return sample_sheet(self.path, self._header[1][FIXED_COLUMNS:])

    def _stream(self) -> tuple[Sites, Bits]:
        lines, places, packed = self._lines(), [], []
        next(lines)
        for batch in batches(lines, 1 + BLOCK_BYTES // len(self.samples)):
            sites = [self._site(*row) for row in batch]
            places += [place for place, _ in sites]
            packed.append(planes.pack(np.array([codes for _, codes in sites]), 3))
        if not places:
            raise InputError(f"{self.path} has no variants.")
        ids, *columns = zip(*places, strict=True)
        several = Counter({SEVERAL_ALTS: sum("," in alts for alts in columns[2])})
        notes = ["Each genotype counts the alleles other than the first that is listed."]
        return Sites(list(ids), variants_of(*columns), notes, several), np.concatenate(packed)

    def _site(self, number: int, line: str) -> tuple[tuple[str, str, int, str, str], Codes]:
        separator, names = self._header
        cells = _cells(line, separator)
        if len(cells) < len(names) or any(map(str.strip, cells[len(names) :])):
            raise ragged(self.path, number, len(cells), len(names))
        name, listed, chromosome, place = (cell.strip() for cell in cells[:4])
        calls, alleles = cells[FIXED_COLUMNS : len(names)], listed.upper().split("/")
        pairs = {call: _pair(call, deletion="-" in alleles) for call in dict.fromkeys(calls)}
        for call, pair in pairs.items():
            if pair and (len(pair) != 2 or not ALLELES.issuperset(pair)):
                raise InputError(
                    f"{self.path}, line {number}: {call[:20]!r} is not a call such as AG, R or NN."
                )
        seen = set("".join(pairs.values()))
        if not seen <= set(alleles):  # the list is absent, or of the other strand
            alleles = sorted(seen)
        first, *others = alleles
        meaning = {call: 2 - pair.count(first) if pair else MISSING for call, pair in pairs.items()}
        codes = np.frombuffer(bytes(map(meaning.__getitem__, calls)), np.uint8)
        where = chromosome, position(self.path, number, place)
        return (name or ".", *where, ",".join(others) or ".", first), codes


def _cells(line: str, separator: str | None) -> list[str]:
    return line.rstrip("\n").replace('"', "").split(separator)


def _pair(call: str, deletion: bool) -> str:
    """The two alleles, or nothing. A dash is an allele only where the marker lists it.

    >>> [_pair(call, False) for call in ("AG", "R", "a", "A/G", "NN", "AN", "--")]
    ['AG', 'AG', 'AA', 'AG', '', '', '']
    """
    call = call.strip().upper().replace("/", "")
    pair = HETEROZYGOTES.get(call, call * 2 if len(call) == 1 else call)
    unknown = call in NO_CALLS or "N" in pair or ("-" in pair and not deletion)
    return "" if unknown and len(pair) <= 2 else pair
