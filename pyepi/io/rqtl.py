"""An experimental cross in R/qtl's "csv" format.

The traits come first, then the markers. Under the header, a row gives each marker's chromosome and
another may give its position in centimorgans. Both are empty under the traits.
"""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pyepi.data import planes
from pyepi.data.chromosomes import MOST_AUTOSOMES, ChromosomeSet
from pyepi.data.planes import MISSING, Bits
from pyepi.errors import InputError
from pyepi.io.genotypes import variants_of
from pyepi.io.sheets import spelling
from pyepi.io.sheets.blocks import Vocabulary
from pyepi.io.sheets.limits import not_too_wide, sample_rows
from pyepi.io.sheets.sheet import Sheet
from pyepi.io.source import SampleRows, Sites
from pyepi.io.text import Row, lines_of, ragged

BASES_PER_CM = 1_000_000  # the usual rule of thumb
SHOWN_ROWS = 12  # that tell a cross from another table
SEPARATORS = ",;\t"
HETEROZYGOUS = "H"
_CHROMOSOME = re.compile(r"(chr|ch|lg|c)?[ _]?([0-9]{1,2}[a-z]?|[XYZW]|[IVX]+|un)", re.IGNORECASE)
_CALL = re.compile(r"[A-Z]{1,2}|[0-5]|NOT [A-Z]{1,2}|")
_PARTIAL = "calls such as 'not BB', which are missing"


@dataclass(frozen=True)
class _Layout:
    names: list[str]
    traits: int  # how many columns come before the markers
    chromosomes: list[str]
    centimorgans: list[float] | None

    @property
    def rows_above_samples(self) -> int:
        return 2 if self.centimorgans is None else 3


def _split(path: Path) -> Iterator[Row]:
    lines = sample_rows(path, not_too_wide(path, lines_of(path, encoding=None)))
    lines = (row for row in lines if row[1][0] != "#" and row[1].strip(SEPARATORS + " \n"))
    head = list(itertools.islice(lines, SHOWN_ROWS))
    separator = max(SEPARATORS, key="".join(line for _, line in head).count)
    for number, line in itertools.chain(head, lines):
        try:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        except csv.Error as error:
            raise InputError(f"{path}, line {number} cannot be read: {error}.") from error
        yield number, [cell.strip() for cell in cells]


def _rows(path: Path) -> Iterator[Row]:
    """From the header on, without the titles and empty columns that a spreadsheet may add."""
    rows = _split(path)
    top = itertools.islice(rows, SHOWN_ROWS)
    header = next((row for row in top if sum(map(bool, row[1])) > 2), (0, []))
    names = header[1]
    named = [i for i, name in enumerate(names) if name or not i]  # R's row names have no heading
    for number, cells in itertools.chain([header], rows):
        if len(cells) < len(names) or any(cells[len(names) :]):
            raise ragged(path, number, len(cells), len(names))
        yield number, [cells[i] for i in named]


def _call(text: str) -> str:
    """In capitals, and empty if it is missing."""
    return "" if text in ("-", "--") else spelling.tidy(text).upper()


def _layout(path: Path) -> _Layout | None:
    """None for any other table, such as one with a row of units or an empty first value."""
    source = _rows(path)
    head = [cells for _, cells in itertools.islice(source, 2)]
    if len(head) < 2 or head[1][:1] != [""]:
        return None
    head += [cells for _, cells in itertools.islice(source, SHOWN_ROWS)]
    traits = next(i for i, cell in enumerate([*head[1], "end"]) if cell)
    chromosomes = head[1][traits:]
    if len(head) < 4 or len(chromosomes) < 2 or not all(map(_CHROMOSOME.fullmatch, chromosomes)):
        return None
    numbers = [spelling.number(cell.replace(",", ".")) for cell in head[2][traits:]]
    placed = not any(head[2][:traits]) and bool(np.isfinite(numbers).all())
    layout = _Layout(head[0], traits, chromosomes, numbers if placed else None)
    calls = {_call(cell) for cells in head[layout.rows_above_samples :] for cell in cells[traits:]}
    if 2 * sum(bool(_CALL.fullmatch(call)) for call in calls) <= len(calls):
        return None
    lettered = any(map(str.isalpha, calls)) and calls.isdisjoint(chromosomes)
    digits = set("012345")
    mapped = placed and calls - {""} <= digits and not digits.issuperset(head[2][traits:])
    return layout if lettered or mapped else None


def is_cross(path: Path) -> bool:
    try:
        return _layout(path) is not None
    except InputError:  # the reader of tables will say what is wrong with it
        return False


class Cross(SampleRows):
    is_cross = True

    def _parse(self) -> tuple[Sheet, Sites, Bits]:
        layout = _layout(self.path)
        if layout is None:
            raise InputError(f"{self.path} changed while it was being read.")
        words, traits, rows = Vocabulary(), [], []
        for number, cells in itertools.islice(_rows(self.path), layout.rows_above_samples, None):
            traits.append((number, cells[: layout.traits]))
            rows.append(words.row(cells[layout.traits :]))
        places, calls = np.stack(rows).T, list(map(_call, words.texts))
        uses = np.bincount(places.ravel(), minlength=len(calls))
        copies, other, counted = _coding({calls[i] for i in np.flatnonzero(uses)}, self.path)
        codes = np.array([copies.get(call, MISSING) for call in calls], np.uint8)
        partial = int(uses[[bool(call) and call not in copies for call in calls]].sum())
        sites = _sites(layout, other, counted, partial)
        return _samples(self.path, layout, traits), sites, planes.pack(codes[places], 3)


def _samples(path: Path, layout: _Layout, rows: list[Row]) -> Sheet:
    """R/qtl takes a column named id for the IDs. Without one, the rows are named."""
    names = layout.names[: layout.traits]
    rows = [(line, ["" if cell == "-" else cell for cell in cells]) for line, cells in rows]
    own = [i for i, name in enumerate(names) if name.lower() in ("id", "iid")][:1]
    others = [i for i in range(len(names)) if i not in own]
    traits = [names[i] for i in others if names[i].lower() not in ("sex", "pgm")]
    named = (
        (line, [cells[own[0]] if own else f"row{row}", *(cells[i] for i in others)])
        for row, (line, cells) in enumerate(rows, 1)
    )
    target = traits[0] if len(traits) == 1 else None
    return Sheet.build(str(path), ["IID", *(names[i] for i in others)], named, target=target)


def _sites(layout: _Layout, other: str, counted: str, partial: int) -> Sites:
    count = len(layout.chromosomes)
    notes = [f"Read as an R/qtl cross. Each genotype counts the allele {counted}."]
    positions = [0] * count
    if layout.centimorgans:
        bases = np.rint(np.array(layout.centimorgans) * BASES_PER_CM)
        positions = bases.clip(1, 1e15).astype(int).tolist()  # 0 would be unplaced
        notes.append(f"A centimorgan is taken as {BASES_PER_CM:,} bases.")
    variants = variants_of(layout.chromosomes, positions, [counted] * count, [other] * count)
    ids = [name or "." for name in layout.names[layout.traits :]]
    return Sites(ids, variants, notes, Counter({_PARTIAL: partial}), ChromosomeSet(MOST_AUTOSOMES))


def _coding(found: Collection[str], path: Path) -> tuple[dict[str, int], str, str]:
    """The copies that each full call stands for, the other allele, and the counted one.

    >>> _coding({"A", "H", "B", "D", ""}, Path())
    ({'A': 0, 'B': 2, 'H': 1}, 'A', 'B')
    >>> _coding({"BB", "CB", "CC", "NOT CC"}, Path())
    ({'BB': 0, 'CB': 1, 'CC': 2}, 'B', 'C')
    """
    calls = sorted(call for call in found if call and not call.startswith("NOT "))
    if "0" in calls and set(calls) <= set("012"):
        return {"0": 0, "1": 1, "2": 2}, "A", "B"
    if set(calls) <= set("12345"):  # R/qtl's own numbers, of which 4 and 5 are partial
        return {"1": 0, "2": 1, "3": 2}, "A", "B"
    if {"A", "B"} <= set(calls):  # R/qtl's own letters, of which C and D are partial
        calls = [call for call in calls if call not in ("C", "D")]
    pairs = {call: call * 2 if len(call) == 1 else call for call in calls if call != HETEROZYGOUS}
    if len(set("".join(pairs.values()))) > 2:  # a male's X may be written AY
        pairs = {call: pair[0] * 2 if pair[1] == "Y" else pair for call, pair in pairs.items()}
    alleles = sorted(set("".join(pairs.values())))
    if not 0 < len(alleles) <= 2 or not all(len(p) == 2 and p.isalpha() for p in pairs.values()):
        raise InputError(
            f"{path} looks like an R/qtl cross, but its calls ({', '.join(calls[:12])}) are not "
            "those of two lines. Write them as A, H and B, or as AA, AB and BB, and - if missing."
        )
    other, counted = alleles if len(alleles) == 2 else (alleles[0], "A" if "B" in alleles else "B")
    copies = {call: pair.count(counted) for call, pair in pairs.items()}
    return copies | ({HETEROZYGOUS: 1} if HETEROZYGOUS in calls else {}), other, counted
