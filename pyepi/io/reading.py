"""`pyepi.read`: from files to a Dataset."""

from __future__ import annotations

import importlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pyepi.data import outcome
from pyepi.data.clinical import DEFAULT_BINS, Bins, Encoder, as_list, listing
from pyepi.data.dataset import Dataset
from pyepi.data.planes import MISSING, Codes
from pyepi.data.regions import hemizygous, in_regions
from pyepi.data.sheet import Sheet, locate
from pyepi.errors import InputError, check_between, check_choice, check_count, suggestion
from pyepi.io import joining
from pyepi.io.delimited import read_delimited
from pyepi.io.genotypes import Genotypes, Source, pedigree, unique_names
from pyepi.io.text import companion, fields_of, kind_of

if TYPE_CHECKING:
    import pandas as pd

    Table = str | Path | pd.DataFrame

Names = str | Iterable[str] | None

GENOTYPE_READERS = {
    ".bed": ("bed", "open_bed"),
    ".pgen": ("pgen", "open_pgen"),
    ".vcf": ("vcf", "open_vcf"),
    ".bcf": ("vcf", "open_vcf"),
    ".ped": ("plink_text", "open_ped"),
    ".tped": ("plink_text", "open_tped"),
    ".raw": ("plink_text", "open_raw"),
}
MAIN_FILES = {".bim": ".bed", ".fam": ".bed", ".pvar": ".pgen", ".psam": ".pgen"}
MAIN_FILES |= {".map": ".ped", ".tfam": ".tped"}
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
UNREAD = (".bgen", ".gen", ".zip", ".zst", ".parquet", ".sav", ".dta", ".sas7bdat", ".rds", ".json")
MAX_RAW_COLUMNS = 2000  # a wider table does not keep a second, raw copy of its genotypes


def read(
    path: Table,
    *,
    target: str | None = None,
    case: Any = None,
    time: str | None = None,
    within: float | None = None,
    phenotypes: Table | None = None,
    covariates: Names = None,
    covariate_file: Table | None = None,
    id_column: str | None = None,
    columns: Names = None,
    exclude: Names = None,
    regions: Names = None,
    bins: int | Mapping[str, Bins] = DEFAULT_BINS,
    categorical: Names = None,
    missing: Any = None,
    missing_level: bool = False,
    decimal: str | None = None,
    worksheet: str | None = None,
) -> Dataset:
    """Read genotypes or a table. Print the result to see what was matched, binned and set aside.

    Parameters
    ----------
    path : path or DataFrame
        .bed, .pgen, .vcf, .bcf, .ped, .tped or .raw; a workbook; .arff; or delimited text.
    target : str, optional
        The column with the outcome. By default the phenotype of the genotype file, the only
        column of `phenotypes`, or a column named Class or Phenotype.
    case : value or list of values, optional
        The values of the target that are cases. All others are controls.
    time, within : str and float, optional
        For survival: the column with the time of the event or of the last follow-up, and the
        horizon in the same unit. Samples censored before it are left out.
    phenotypes, covariate_file : path or DataFrame, optional
        Further tables, joined by sample ID.
    covariates : list of str, optional
        Columns to keep unbinned in ``.covariates``, and out of the search. By default all of
        `covariate_file`.
    id_column : str, optional
        The column of sample IDs, if its name does not say so.
    columns, exclude : list of str, optional
        The only columns or variants to search, and those to leave out.
    regions : list of str, optional
        Such as ``"6"``, ``"chr6:25000000-35000000"`` or ``"autosomes"``.
    bins : int or dict
        A column with over 12 different numbers is cut into this many bins of equal frequency. A
        dict gives some columns, or the target, their own number or list of edges; the key ``"*"``
        stands for the rest.
    categorical : list of str, optional
        Columns whose numbers are names of categories, and are never binned.
    missing : value or list of values, optional
        Further ways in which the tables write a missing value.
    missing_level : bool
        Make "missing" a level of each column of a table. This finds false associations if values
        are missing more often in one class.
    decimal : {".", ","}, optional
        The decimal mark, if the table does not show it.
    worksheet : str, optional
        The sheet of a workbook, if several have content.

    Examples
    --------
    >>> import pandas as pd
    >>> clinic = pd.DataFrame({"id": range(60), "age": np.linspace(20, 79, 60) + 0.5})
    >>> read(clinic.assign(died=["yes", "no"] * 30), target="died")
    60 samples (no: 30, yes: 30), 1 variables, 0.0% missing.
    Set aside, as like an ID: id.
    Binned: age (at 39.5, 59.5).
    """
    own_bins = dict(bins) if isinstance(bins, Mapping) else {"*": bins}
    usual_bins: Any = own_bins.pop("*", DEFAULT_BINS)
    check_count("bins", usual_bins, 2, 254)
    if decimal is not None:
        check_choice("decimal", decimal, (".", ","))
    if (time is None) != (within is None):
        raise InputError("A survival outcome needs both --time COLUMN and --within HORIZON.")

    def adjust(sheet: Sheet) -> Sheet:
        named = {
            sheet.names[i] for name in as_list(categorical) if (i := sheet.find(name)) is not None
        }
        sheet = replace(sheet, categorical=sheet.categorical | named, decimal=decimal)
        return sheet.with_missing(as_list(missing))

    path = path if hasattr(path, "columns") else _main_file(path)
    source = _open_genotypes(path)
    main = adjust(source.samples if source else _read_sheet(path, worksheet))
    excluded = set() if source else _places(main, exclude)
    seconds = [table for table in (phenotypes, covariate_file) if table is not None]
    identity = joining.identify(main, id_column, excluded, needed=bool(seconds))
    notes, joined = list(main.notes), []
    for table in seconds:
        assert identity is not None
        sheet = _read_sheet(table, worksheet, frozenset(identity.individual))
        matched, note = joining.join(identity, sheet, id_column)
        joined.append(adjust(matched))
        notes += [*sheet.notes, note]
    sheets = [*joined, main]
    for name in [*as_list(categorical), *own_bins]:
        locate(sheets, name)

    holder, column = _find_target(sheets, target, phenotypes is not None, source is not None)
    plink = source is not None or holder.find("IID") is not None
    target_bins = next((b for name, b in own_bins.items() if holder.find(name) == column), None)
    y, classes, more = outcome.classes_of(
        holder, column, plink=plink, bins=target_bins, case=as_list(case)
    )
    notes += more
    if time is not None and within is not None:
        y, classes, more = _survival(y, classes, *locate(sheets, time), within)
        notes += more
    _check_classes(y, classes, holder, column)
    if lacking := np.count_nonzero(y == MISSING):
        notes.append(f"Dropped {lacking:,} samples with no outcome.")

    wanted = as_list(covariates)
    if covariates is None and covariate_file is not None:
        wanted = [name for name in joined[-1].names if name != holder.names[column]]
    for name in wanted:
        if locate(sheets, name) == (holder, column):
            raise InputError(f"{name!r} is the target, so it cannot be a covariate.")
    samples = identity and identity.names
    if source:
        if missing_level:
            raise InputError("--missing-level is for tables. A missing genotype is never a level.")
        parts = _variants(source.genotypes(), columns, exclude, regions, notes)
    else:
        if as_list(regions):
            in_regions(None, [])
        taken = [holder.names[column], time, id_column, *wanted]
        barred = excluded | {main.find(name) for name in taken if name is not None}
        chosen = _places(main, columns) if columns is not None else range(len(main.names))
        known = np.flatnonzero(y != MISSING)
        if lacking:  # bins, and what is constant, depend only on the samples that are searched
            sheets = [sheet.take(rows=known) for sheet in sheets]
            y, samples = y[known], samples and [samples[i] for i in known]
        own = {i: b for name, b in own_bins.items() if (i := main.find(name)) is not None}
        encoder = Encoder(sheets[-1], usual_bins, own, columns is not None, missing_level)
        bits, labels = encoder.encode(sorted(set(chosen) - barred))
        notes += encoder.notes
        if not labels:
            raise InputError(" ".join([f"{main.source} has no column to search.", *encoder.notes]))
        parts = {"bits": bits, "labels": labels, "names": [main.names[i] for i in encoder.kept]}
        if len(main.names) > MAX_RAW_COLUMNS:
            plain = {i for i, each in zip(encoder.kept, labels, strict=True) if "≤" not in each[0]}
            sheets[-1] = sheets[-1].take(columns=sorted(set(range(len(main.names))) - plain))
    data = Dataset.from_bits(
        y=y, classes=classes, samples=samples, sheets=tuple(sheets), notes=tuple(notes), **parts
    )
    return data.with_covariates(wanted) if wanted else data


def _existing(path: Any) -> Path:
    if not isinstance(path, str | Path):
        raise InputError(f"Give a path or a DataFrame, not {type(path).__name__}.")
    path = Path(path).expanduser()
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file.")
    if not path.exists():
        beside = [file.name for file in path.parent.glob("*")]
        raise InputError(f"There is no file {path}. {suggestion(path.name, beside) * bool(beside)}")
    return path


def _main_file(path: Any) -> Path:
    """The file to open, given any file of a set, or their prefix as PLINK takes it."""
    if isinstance(path, str | Path) and not Path(path).is_file():
        sets = (Path(f"{path}{suffix}") for suffix in GENOTYPE_READERS)
        path = next((file for file in sets if file.is_file()), path)
    path = _existing(path)
    return companion(path, MAIN_FILES[kind_of(path)]) if kind_of(path) in MAIN_FILES else path


def _open_genotypes(path: Table) -> Source | None:
    if not isinstance(path, Path) or kind_of(path) not in GENOTYPE_READERS:
        return None
    module, function = GENOTYPE_READERS[kind_of(path)]
    return getattr(importlib.import_module(f"pyepi.io.{module}"), function)(path)


def _read_sheet(table: Any, worksheet: str | None, known_ids: Collection[str] = ()) -> Sheet:
    from pyepi.io import tables

    if hasattr(table, "columns"):
        return tables.from_frame(table)
    path = _existing(table)
    kind = kind_of(path)
    if kind in UNREAD:
        raise InputError(
            f"{path}: {kind} files are not read. Unpack it, or export a .bed or a CSV."
        )
    if kind in WORKBOOKS:
        return tables.read_workbook(path, worksheet, known_ids)
    if kind in (".fam", ".tfam"):
        return pedigree(path, fields_of(path, 6))
    return tables.read_arff(path) if kind == ".arff" else read_delimited(path, known_ids)


def _places(sheet: Sheet, names: Names) -> set[int]:
    return {locate([sheet], name)[1] for name in as_list(names)}


def _find_target(
    sheets: Sequence[Sheet], target: str | None, separate: bool, genotypes: bool
) -> tuple[Sheet, int]:
    if target is not None:
        return locate(sheets, target)
    sheet = sheets[0] if separate else sheets[-1]
    only = sheet.names if separate and len(sheet.names) == 1 else []
    for name in [sheet.target, *only, *outcome.USUAL_NAMES]:
        if name is not None and (column := sheet.find(name)) is not None:
            return sheet, column
    if genotypes and not separate:
        raise InputError(
            f"{sheet.source} has no phenotype. Give a file of them with --phenotypes, and its "
            "column with --target."
        )
    raise InputError(
        f"Name the outcome with --target. The columns of {sheet.source}: {listing(sheet.names)}."
    )


def _survival(
    event: Codes, classes: Sequence[str], sheet: Sheet, column: int, within: float
) -> outcome.Outcome:
    check_between("within", within, 0, np.inf)
    time = sheet.numbers(column)
    if time is None or (time < 0).any():
        raise InputError(f"{sheet.source}: {sheet.names[column]!r} must hold times of 0 or more.")
    if len(classes) != 2:
        raise InputError(f"Say with --case which value is the event: {listing(classes)}.")
    y, names, notes = outcome.survival(event, time, within)
    return y, names, [f"The event is {classes[1]!r}, timed by {sheet.names[column]}.", *notes]


def _check_classes(y: Codes, classes: Sequence[str], sheet: Sheet, column: int) -> None:
    present = [classes[code] for code in np.unique(y) if code != MISSING]
    where = f"{sheet.source}: {sheet.names[column]}"
    if not present:
        raise InputError(
            f"{where} is missing for every sample, so there is no phenotype. Give a file of them "
            "with --phenotypes, or another column with --target."
        )
    if len(present) == 1:
        other = [name for name in outcome.CASE_CONTROL if name != present[0]]
        absent = f" and no {other[0]}s" if len(other) == 1 else ""
        raise InputError(
            f"{where} has only the class {present[0]!r}{absent}. Two or more classes are needed."
        )


def _variants(
    genotypes: Genotypes, columns: Names, exclude: Names, regions: Names, notes: list[str]
) -> dict[str, Any]:
    """Fetch the chosen variants, as arguments of `Dataset.from_bits`."""
    variants = genotypes.variants
    names, renamed = unique_names(genotypes.ids, variants)
    notes += [*genotypes.notes, *renamed]

    def listed(wanted: Names) -> NDArray[np.bool_]:
        asked = set(as_list(wanted))
        absent = sorted(asked - {*names, *genotypes.ids})
        if absent and len(absent) == len(asked):
            raise InputError(f"There is no variant {absent[0]!r}. {suggestion(absent[0], names)}")
        if absent:
            notes.append(f"Listed, but not in the file: {listing(absent)}.")
        pairs = zip(names, genotypes.ids, strict=True)
        return np.array([name in asked or original in asked for name, original in pairs])

    keep = np.ones(len(names), bool)
    if columns is not None:
        keep &= listed(columns)
    if as_list(exclude):
        keep &= ~listed(exclude)
    if as_list(regions):
        keep &= in_regions(variants, as_list(regions))
    index = np.flatnonzero(keep)
    if not keep.all():
        notes.append(f"Selected {len(index):,} of {len(names):,} variants.")
        names, variants = [names[i] for i in index], variants.take(index)
    if sexed := np.count_nonzero(hemizygous(variants)):
        notes.append(
            f"{sexed:,} variants are on X, Y or MT, where a single copy counts as 0 or 2, so they "
            "stand in for sex. Adjust for it, or leave them out with --region autosomes or QC."
        )
    return {"bits": genotypes.fetch(index), "names": names, "variants": variants}
