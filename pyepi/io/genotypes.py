"""The rules that the readers of genotype files share."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from pyepi.data.variables import Variants
from pyepi.io.sheets.sheet import Sheet
from pyepi.io.text import Row, fields_of, lines_of

FAM_COLUMNS = ("FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE")
BLOCK_BYTES = 1 << 20


def variants_of(
    chromosome: Sequence[str], position: Sequence[int], counted: Sequence[str], other: Sequence[str]
) -> Variants:
    return Variants(
        np.array(chromosome, object),
        np.array(position, np.int64),
        np.array(counted, object),
        np.array(other, object),
    )


def read_fam(path: Path) -> Sheet:
    """GEMMA keeps further phenotypes after the sixth column. They are named PHENOTYPE2, ..."""
    _, first = next(lines_of(path), (0, ""))
    width = max(len(first.split()), len(FAM_COLUMNS))
    further = [f"PHENOTYPE{i}" for i in range(2, width - len(FAM_COLUMNS) + 2)]
    return pedigree(path, fields_of(path, width), further)


def pedigree(source: object, rows: Iterable[Row], further: Sequence[str] = ()) -> Sheet:
    """The six columns of a .fam, and any `further` ones. Sex 0 is unknown."""
    known = (
        (line, [*cells[:4], "" if cells[4] in ("0", "-9") else cells[4], *cells[5:]])
        for line, cells in rows
    )
    return Sheet.build(str(source), [*FAM_COLUMNS, *further], known, target="PHENOTYPE")
