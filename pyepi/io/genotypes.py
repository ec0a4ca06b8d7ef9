"""What the readers of genotype files return, and the rules that they share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyepi.data.dataset import Variants
from pyepi.data.planes import Bits
from pyepi.data.sheet import Sheet
from pyepi.io.text import Row

FAM_COLUMNS = ("FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE")
BLOCK_BYTES = 1 << 20


@dataclass
class Genotypes:
    ids: list[str]
    variants: Variants
    fetch: Callable[[NDArray[np.intp]], Bits]  # the packed calls of some variants, in file order
    notes: list[str] = field(default_factory=list)


class Source(NamedTuple):
    """The samples come first, so that a mistake in the phenotypes is found before a long read."""

    samples: Sheet
    genotypes: Callable[[], Genotypes]


def in_memory(bits: Bits) -> Callable[[NDArray[np.intp]], Bits]:
    return lambda index: bits if len(index) == len(bits) else bits[index]


def variants_of(
    chromosome: Sequence[str], position: Sequence[int], counted: Sequence[str], other: Sequence[str]
) -> Variants:
    return Variants(
        np.array(chromosome, object),
        np.array(position, np.int64),
        np.array(counted, object),
        np.array(other, object),
    )


def pedigree(source: object, rows: Iterable[Row]) -> Sheet:
    """The six columns of a .fam. Sex 0 is unknown."""
    known = (
        (line, [*cells[:4], "" if cells[4] in ("0", "-9") else cells[4], cells[5]])
        for line, cells in rows
    )
    return Sheet.build(str(source), FAM_COLUMNS, known, target="PHENOTYPE")


def unique_names(ids: list[str], variants: Variants) -> tuple[list[str], list[str]]:
    """A name for each variant, and notes. An absent or repeated ID gets its place and alleles."""
    distinct = set(ids)
    if len(distinct) == len(ids) and "." not in distinct:
        return ids, []
    uses, names = Counter(ids), list(ids)
    renamed = [i for i, name in enumerate(ids) if name == "." or uses[name] > 1]
    for i in renamed:
        alleles = f"{variants.other[i]}:{variants.counted[i]}".replace(",", "+")
        site = f"{variants.chromosome[i]}:{variants.position[i]}:{alleles}"
        name = site if ids[i] == "." else f"{ids[i]}@{site}"
        uses[name] += 1
        names[i] = name if uses[name] == 1 else f"{name}#{uses[name]}"
    note = f"Named {len(renamed):,} variants with no ID, or a repeated one, by their place"
    return names, [f"{note}, such as {names[renamed[0]]}."]
