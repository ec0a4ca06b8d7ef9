"""A data set as PLINK 1 binary files."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from pyepi.data import planes
from pyepi.data.chromosomes import ChromosomeSet
from pyepi.data.dataset import Dataset
from pyepi.data.labelling import GENOTYPES
from pyepi.data.outcomes import NoOutcome
from pyepi.errors import InputError
from pyepi.io.genotypes import BED_MAGIC, BLOCK_BYTES, variants_of
from pyepi.io.output import atomic, check_writable

SUFFIXES = (".bed", ".bim", ".fam")


def write_files(data: Dataset, path: Path) -> None:
    """See `pyepi.io.bed.write_bed`."""
    stem = path.with_suffix("") if path.suffix == ".bed" else path
    bed, bim, fam = (stem.with_name(stem.name + suffix) for suffix in SUFFIXES)
    for file in (bed, bim, fam):
        check_writable(file)
    genotypes = all(labels == GENOTYPES[: len(labels)] for labels in set(data.labels))
    if not genotypes or len(data.outcome.labels) > 2:
        raise InputError("A .bed holds genotypes coded 0, 1 and 2, and two classes. Write a table.")
    with atomic(bed, "wb") as bed_file, atomic(bim) as bim_file, atomic(fam) as fam_file:
        bim_file.writelines(_lines(_bim_columns(data), "\t"))
        fam_file.writelines(_lines(_fam_columns(data), " "))
        bed_file.write(BED_MAGIC)
        bed_file.writelines(_records(data))


def _lines(columns: list[list[str]], separator: str) -> Iterator[str]:
    for column in columns:
        if re.search(r"\s", "".join(column)) or not all(column):
            odd = next(word for word in column if word.split() != [word])
            raise InputError(
                f"PLINK files cannot hold a name that is empty or has a space in it, like {odd!r}. "
                "Write a table."
            )
    return (separator.join(row) + "\n" for row in zip(*columns, strict=True))


def _bim_columns(data: Dataset) -> list[list[str]]:
    count = data.n_variables
    variants = data.variants or variants_of(
        ["1"] * count, range(1, count + 1), ["A"] * count, ["B"] * count
    )
    chromosomes = list(map(str, variants.chromosome.tolist()))
    if variants.species != ChromosomeSet() and not variants.species.roman:
        # A .bim cannot say what the species is, so X is written by name, not as 30.
        plain = {name: variants.species.name(name) for name in set(chromosomes)}
        chromosomes = [plain[name] if name.isdigit() else name for name in chromosomes]
    alleles = [
        [_allele(allele) for allele in side.tolist()] for side in (variants.counted, variants.other)
    ]
    positions = list(map(str, variants.position.tolist()))
    return [chromosomes, data.names, ["0"] * count, positions, *alleles]


def _allele(allele: str) -> str:
    """PLINK refuses a comma, so several ALT alleles become G+T. An absent allele is 0."""
    return "0" if allele == "." else allele.replace(",", "+")


def _fam_columns(data: Dataset) -> list[list[str]]:
    def column(name: str, unknown: str) -> list[str] | None:
        values = data.annotations.pedigree_column(name)
        return None if values is None else [value or unknown for value in values]

    zeros = ["0"] * data.n_samples
    individual = column("IID", "") or data.samples or [f"S{i + 1}" for i in range(data.n_samples)]
    family = column("FID", "0")
    if family is None and all(name.count(" ") == 1 for name in individual):  # each is "FID IID"
        family, individual = map(list, zip(*map(str.split, individual), strict=True))
    if isinstance(data.outcome, NoOutcome):
        phenotype = column("PHENOTYPE", "-9") or ["-9"] * data.n_samples
    else:
        phenotype = [str(code + 1) for code in data.y.tolist()]
    sex = [str(code) for code in data.annotations.sex or zeros]
    parents = [column(name, "0") or zeros for name in ("PAT", "MAT")]
    further: list[list[str]] = []
    while more := column(f"PHENOTYPE{len(further) + 2}", "NA"):
        further.append(more)
    return [family or individual, individual, *parents, sex, phenotype, *further]


def _records(data: Dataset) -> Iterator[memoryview]:
    n = data.n_samples
    in_file = np.zeros(256, np.uint8)
    in_file[[0, 1, 2, planes.MISSING]] = 3, 2, 0, 1
    step = max(1, BLOCK_BYTES // n)
    for start in range(0, data.n_variables, step):
        codes = data.codes(slice(start, start + step))
        calls = np.zeros((len(codes), -(-n // 4) * 4), np.uint8)
        calls[:, :n] = in_file.take(codes)
        fours = calls.view("<u4")
        yield (fours | fours >> 6 | fours >> 12 | fours >> 18).astype(np.uint8).data
