"""The rules that the readers of genotype files share."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pyepi.data.labelling import GENOTYPES
from pyepi.data.regions import hemizygous, in_regions
from pyepi.data.variables import Variables, Variants, all_different, genome_sample
from pyepi.errors import InputError, suggestion
from pyepi.io.sheets.columns import listing
from pyepi.io.sheets.sheet import Sheet
from pyepi.io.source import Source
from pyepi.io.text import Row, fields_of, lines_of

FAM_COLUMNS = ("FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE")
BLOCK_BYTES = 1 << 20
NEARLY_ALL = 0.9  # this share of a file's variants shows ancestry as well as all of them do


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


def unique_names(ids: list[str], variants: Variants) -> tuple[list[str], list[str]]:
    """A name for each variant, and notes. An absent or repeated ID gets its place and alleles."""
    if all_different(ids) and "." not in ids:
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


def fetch_chosen(
    source: Source, columns: list[str], exclude: list[str], regions: list[str], notes: list[str]
) -> tuple[Variables, Variables | None]:
    """The chosen variants and, if they are only a part, a sample of all. Adds to `notes`."""
    genotypes = source.sites
    variants = genotypes.variants
    names, renamed = unique_names(genotypes.ids, variants)
    notes += [*genotypes.notes, *renamed]

    def listed(wanted: list[str]) -> NDArray[np.bool_]:
        asked = set(wanted)
        absent = sorted(asked - {*names, *genotypes.ids})
        if absent and len(absent) == len(asked):
            raise InputError(f"There is no variant {absent[0]!r}. {suggestion(absent[0], names)}")
        if absent:
            notes.append(f"Listed, but not in the file: {listing(absent)}.")
        pairs = zip(names, genotypes.ids, strict=True)
        return np.array([name in asked or original in asked for name, original in pairs])

    keep = np.ones(len(names), bool)
    if columns:
        keep &= listed(columns)
    if exclude:
        keep &= ~listed(exclude)
    if regions:
        keep &= in_regions(variants, regions)
    index = np.flatnonzero(keep)
    if not keep.all():
        notes.append(f"Selected {len(index):,} of {len(names):,} variants.")
    if sexed := np.count_nonzero(hemizygous(variants.take(index))):
        notes.append(
            f"{sexed:,} variants are on X, Y or MT, where a single copy counts as 0 or 2, so they "
            "stand in for sex. Adjust for it, or leave them out with --region autosomes or QC."
        )
    _check_memory(len(index), len(source.samples))

    def fetch(index: NDArray[np.intp]) -> Variables:
        whole, labels = len(index) == len(names), [GENOTYPES] * len(index)
        some = (names, variants) if whole else ([names[i] for i in index], variants.take(index))
        return Variables(source.read(index), len(source.samples), some[0], [*labels], some[1])

    if len(index) >= NEARLY_ALL * len(names):
        return fetch(index), None
    return fetch(index), fetch(genome_sample(len(names), len(source.samples)))


def _check_memory(n_variants: int, n_samples: int) -> None:
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if os.name == "posix" else 0
    if 0 < memory < (size := n_variants * n_samples / 4):
        raise InputError(
            f"{n_variants:,} variants of {n_samples:,} samples take {size / 1e9:,.0f} GB, and this "
            f"computer has {memory / 1e9:,.0f} GB. Read a part, with --region or --columns."
        )
