"""The rules that the readers of genotype files share."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from pyepi.data.variables import Variants
from pyepi.errors import InputError
from pyepi.io.sheets.blocks import Block, in_blocks
from pyepi.io.sheets.limits import sample_rows
from pyepi.io.sheets.sheet import Sheet
from pyepi.io.text import Row, fields, lines_of

FAM_COLUMNS = ("FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE")
MOST_FAM_COLUMNS = 100_000
BED_MAGIC = b"\x6c\x1b\x01"
BLOCK_BYTES = 1 << 20
NOT_REF = "Each genotype counts the alleles that are not REF."
SEVERAL_ALTS = "sites with several ALT alleles, which count as one"


def position(path: Path, line: int, text: str) -> int:
    """A base-pair position, which R may have written as 1e+05."""
    written = re.fullmatch(r"-?[0-9]{1,15}(\.[0-9]*)?([eE]\+?0?[0-9])?", text)
    if not written or float(text) % 1 or abs(float(text)) > 1e15:
        raise InputError(f"{path}, line {line}: the position {text!r} is not a whole number.")
    return int(float(text))


def variants_of(
    chromosome: Sequence[str], position: Sequence[int], counted: Sequence[str], other: Sequence[str]
) -> Variants:
    return Variants(
        np.array(chromosome, object),
        np.array(position, np.int64),
        np.array(counted, object),
        np.array(other, object),
    )


def sample_sheet(path: Path, ids: Sequence[str]) -> Sheet:
    """For a format that gives only the IDs of its samples."""
    return Sheet.build(str(path), ["IID"], ((number, [name]) for number, name in enumerate(ids, 1)))


def read_fam(path: Path) -> Sheet:
    """GEMMA keeps further phenotypes after the sixth column. They are named PHENOTYPE2, ...

    A header, which some people add and PLINK 1.9 would take for a sample, is skipped.
    """
    _, first = next(lines_of(path), (0, ""))
    cells = first.split(maxsplit=MOST_FAM_COLUMNS)
    width = max(len(cells), len(FAM_COLUMNS))
    header_lines = 1 if "IID" in map(str.upper, cells[1:2]) else 0
    further = [f"PHENOTYPE{i}" for i in range(2, width - len(FAM_COLUMNS) + 2)]
    lines = sample_rows(path, itertools.islice(lines_of(path), header_lines, None))
    rows = in_blocks(lines, width, " ", False, lambda n, line, _: fields(path, n, line, width))
    return pedigree(path, rows, further)


def is_fam(sheet: Sheet) -> bool:
    """Does it come from a .fam or a .ped, in which the format names the columns?"""
    return sheet.target is not None and sheet.names == list(FAM_COLUMNS)


def pedigree(source: object, rows: Iterable[Row | Block], further: Sequence[str] = ()) -> Sheet:
    """The six columns of a .fam, and any `further` ones. Sex 0 is unknown."""
    sheet = Sheet.build(str(source), [*FAM_COLUMNS, *further], rows, target="PHENOTYPE")
    return sheet.with_missing_in({FAM_COLUMNS.index("SEX"): ["0", "-9"]})
