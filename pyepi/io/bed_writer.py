"""A data set as PLINK 1 binary files."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from pyepi.data import planes
from pyepi.data.chromosomes import ChromosomeSet
from pyepi.data.dataset import Dataset
from pyepi.data.labelling import GENOTYPES
from pyepi.data.outcomes import Classes, Measurements, NoOutcome, Survival
from pyepi.errors import InputError
from pyepi.io import outcome_columns
from pyepi.io.cells import exact_texts
from pyepi.io.genotypes import BED_MAGIC, BLOCK_BYTES, variants_of
from pyepi.io.output import atomic, check_writable, save_table
from pyepi.io.sheets.codes import PLINK_MISSING

SUFFIXES = (".bed", ".bim", ".fam")
SURVIVAL_SUFFIX = ".survival.tsv"  # a .fam has no place for a time


def files_of(path: Path, *, survival: bool) -> list[Path]:
    """The .bed, .bim and .fam of a path or a prefix, and for survival the table beside them."""
    stem = path.with_suffix("") if path.suffix == ".bed" else path
    suffixes = (*SUFFIXES, SURVIVAL_SUFFIX) if survival else SUFFIXES
    return [stem.with_name(stem.name + suffix) for suffix in suffixes]


def has_survival(data: Dataset) -> bool:
    return isinstance(outcome_columns.written_samples(data).outcome, Survival)


def read_options(data: Dataset, path: Path) -> dict[str, Any]:
    """The arguments with which `read` gives a measured or survival outcome again."""
    if has_survival(data):
        table = files_of(path, survival=True)[-1]
        return {"phenotypes": table, **outcome_columns.read_options(data)}
    options = outcome_columns.read_options(data, "PHENOTYPE")
    return {"types": options["types"]} if "types" in options else {}


def check_holds(data: Dataset) -> None:
    """Refuse what PLINK's files cannot hold, or what they would give back as something else."""
    outcome = data.outcome
    genotypes = all(labels == GENOTYPES[: len(labels)] for labels in set(data.labels))
    if not genotypes or len(outcome.labels) > 2:
        raise InputError(
            "A .bed holds genotypes coded 0, 1 and 2, and at most two classes. Write a table."
        )
    if not isinstance(outcome, Measurements):
        return
    if lost := np.count_nonzero(outcome.values == float(PLINK_MISSING)):
        raise InputError(
            f"{outcome.name} is {PLINK_MISSING} in {lost:,} of the samples, and in PLINK's files "
            "that means missing. Write a table, or add a constant to the measurement."
        )
    if np.isin(outcome.values, (0, 1, 2)).all():
        raise InputError(
            f"{outcome.name} is always 0, 1 or 2, and in PLINK's files those mean missing, "
            "control and case. Write a table, or add a constant to the measurement."
        )


def write_files(data: Dataset, path: Path) -> None:
    """See `pyepi.io.bed.write_bed`."""
    data = outcome_columns.written_samples(data)
    files = files_of(path, survival=has_survival(data))
    for file in files:
        check_writable(file)
    check_holds(data)
    (bed, bim, fam), people = files[:3], _fam_columns(data)
    with atomic(bed, "wb") as bed_file, atomic(bim) as bim_file, atomic(fam) as fam_file:
        bim_file.writelines(_lines(_bim_columns(data), "\t"))
        fam_file.writelines(_lines(people, " "))
        bed_file.write(BED_MAGIC)
        bed_file.writelines(_records(data))
        if has_survival(data):
            numbers = outcome_columns.outcome_numbers(data)
            texts = {name: exact_texts(values) for name, values in numbers.items()}
            save_table({"FID": people[0], "IID": people[1], **texts}, files[-1])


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
    # Survival leaves it missing: events without their times would pass for cases and controls.
    phenotype = [PLINK_MISSING] * data.n_samples
    if isinstance(data.outcome, NoOutcome):
        phenotype = column("PHENOTYPE", PLINK_MISSING) or phenotype
    elif isinstance(data.outcome, Measurements):
        phenotype = exact_texts(data.outcome.values)
    elif isinstance(data.outcome, Classes):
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
