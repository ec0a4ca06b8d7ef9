"""`pyepi.read`: from files to a Dataset."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from pyepi.data.annotations import Annotations
from pyepi.data.bins import DEFAULT_BINS, Bins
from pyepi.data.dataset import Dataset
from pyepi.data.outcomes import Classes, NoOutcome, Survival
from pyepi.data.planes import MISSING
from pyepi.errors import InputError, check_choice, check_count
from pyepi.io import formats
from pyepi.io.choosing import DEFAULT_MIN_INFO, Choice, fetch_chosen
from pyepi.io.sheets import joining, outcome
from pyepi.io.sheets.columns import Encoder, as_list, listing
from pyepi.io.sheets.sample_lists import SampleList, chosen_rows
from pyepi.io.sheets.sheet import Sheet, locate

if TYPE_CHECKING:
    import pandas as pd

    Table = str | Path | pd.DataFrame

Names = str | Iterable[str] | None

MAX_RAW_COLUMNS = 2000  # a wider table does not keep a second, raw copy of its genotypes


def read(
    path: Table | Sequence[str | Path],
    *,
    target: str | None = None,
    case: Any = None,
    time: str | None = None,
    within: float | None = None,
    phenotypes: Table | Sequence[Table] | None = None,
    covariates: Names = None,
    covariate_file: Table | Sequence[Table] | None = None,
    id_column: str | None = None,
    columns: Names = None,
    exclude: Names = None,
    regions: Names = None,
    samples: SampleList = None,
    exclude_samples: SampleList = None,
    chr_set: int | str | None = None,
    min_info: float = DEFAULT_MIN_INFO,
    bins: int | Mapping[str, Bins] = DEFAULT_BINS,
    categorical: Names = None,
    missing: Any = None,
    missing_level: bool = False,
    decimal: str | None = None,
    worksheet: str | None = None,
    require_outcome: bool = True,
) -> Dataset:
    """Read genotypes or a table. Print the result to see what was matched, binned and set aside.

    Parameters
    ----------
    path : path, DataFrame or list of paths
        Genotypes, such as .bed, .pgen, .bgen or .vcf; a workbook; .arff; or delimited text. A list
        holds genotype files with the same samples, such as one for each chromosome.
    target : str, optional
        The column with the outcome. By default the phenotype of the genotype file, the only
        column of `phenotypes`, or a column named Class or Phenotype.
    case : value or list of values, optional
        The values of the target that are cases. All others are controls.
    time, within : str and float, optional
        For survival: the column with the time of the event or of the last follow-up, and the
        horizon in the same unit. Samples censored before it are left out.
    phenotypes, covariate_file : path or DataFrame, or a list of them, optional
        Further tables, joined by sample ID.
    covariates : list of str, optional
        Columns to keep unbinned in ``.covariates``, and out of the search. By default all of
        `covariate_file`.
    id_column : str, optional
        The column of sample IDs, if its name does not say so.
    columns, exclude : list of str, optional
        The only columns or variants to search, and those to leave out.
    regions : list of str, optional
        Such as ``"6"``, ``"1-5,X"``, ``"chr6:25000000-35000000"`` or ``"autosomes"``.
    samples, exclude_samples : list of IDs, or path, optional
        The only samples to read, and those to leave out. An ID may be ``"FID IID"``. A file has
        one on each line.
    chr_set : int or str, optional
        The number of autosomes, negative for a haploid, or a species such as ``"cow"``. It tells
        which numbers stand for X, Y and MT.
    min_info : float
        Imputed variants of a lower quality are left out.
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
    require_outcome : bool
        If False, a file with no classes of its own is read without an outcome. Such data can go
        through `qc` and be written, but not searched.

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
    columns, exclude, categorical, covariates, regions = (
        None if names is None else as_list(names)
        for names in (columns, exclude, categorical, covariates, regions)
    )
    if columns == []:
        raise InputError("The list of columns to search is empty.")
    if (time is None) != (within is None):
        raise InputError("A survival outcome needs both --time COLUMN and --within HORIZON.")

    def adjust(sheet: Sheet) -> Sheet:
        found = (sheet.find(name) for name in as_list(categorical))
        named = sheet.categorical | {sheet.names[i] for i in found if i is not None}
        return replace(sheet, categorical=named, decimal=decimal).with_missing(as_list(missing))

    choice = Choice(as_list(columns), as_list(exclude), as_list(regions), chr_set, min_info)
    if isinstance(path, list | tuple) and len(path) == 1:
        [path] = path
    source = formats.open_genotypes(path)
    if source and missing_level:
        raise InputError("--missing-level is for tables. A missing genotype is never a level.")
    if as_list(regions) and not source:
        raise InputError("A table has no positions, so it has no regions. Choose columns by name.")
    if chr_set is not None and not source:
        raise InputError("A table has no chromosomes, so --chr-set does not apply.")
    main = source.samples if source else formats.read_sheet(path, worksheet)
    phenotype_tables, covariate_tables = _tables(phenotypes), _tables(covariate_file)
    listed = samples is not None or exclude_samples is not None
    ignored = set() if source else _places([main], exclude, strict=False)
    needed = bool(phenotype_tables or covariate_tables or listed)
    identity = joining.identify(main, id_column, ignored, needed)
    notes, rows = list(main.notes), np.arange(len(main))
    if identity and listed:
        rows, more = chosen_rows(identity, samples, exclude_samples)
        notes += more

    def joined(tables: list[Table]) -> list[Sheet]:
        """Joined to all the samples, so that leaving some out cannot change how IDs are matched."""
        found = []
        for table in tables:
            assert identity is not None
            sheet = formats.read_sheet(table, worksheet, identity.known)
            matched, note = joining.join(identity, sheet, id_column)
            found.append(adjust(matched.take(rows=rows)))
            notes.extend([*sheet.notes, note])
        joining.refuse_clashes(found)
        return found

    phenotype_sheets, covariate_sheets = joined(phenotype_tables), joined(covariate_tables)
    if identity and listed:
        main, identity = main.take(rows=rows), identity.take(rows)
    sheets = [*covariate_sheets, *phenotype_sheets, adjust(main)]  # the first hides the others
    for name in [*as_list(categorical), *own_bins]:
        locate(sheets, name)

    def read_outcome() -> tuple[Classes, Survival | None, tuple[Sheet, int]]:
        first = _expected_target(phenotype_sheets, target) if phenotype_sheets else sheets[-1]
        holder, column = _find_target(first, sheets, target, bool(phenotype_sheets), bool(source))
        y, classes, told = outcome.classes_of(
            holder,
            column,
            plink=bool(source) or first.find("IID") is not None,
            bins=next((b for name, b in own_bins.items() if holder.find(name) == column), None),
            case=as_list(case),
        )
        survival = None
        if time is not None and within is not None:
            survival, (y, classes, more) = outcome.timed(y, classes, *locate(sheets, time), within)
            told += more
        outcome.check_classes(y, classes, holder, column)
        notes.extend(told)
        return Classes(y, classes), survival, (holder, column)

    try:
        classed, survival, (holder, column) = read_outcome()
        target_name, target_text = [holder.names[column]], holder.text(column)
    except InputError as error:
        if require_outcome or target or as_list(case) or time or own_bins:
            raise
        notes.append(f"Read without an outcome. {str(error).split('. ')[0].rstrip('.')}.")
        classed, survival = NoOutcome.for_samples(len(main)), None
        target_name, target_text = [], []
    y = classed.codes
    known = np.flatnonzero(y != MISSING)
    followed = known if survival is None else np.flatnonzero(survival.codes != MISSING)
    if len(followed) < len(y):
        notes.append(f"Dropped {len(y) - len(followed):,} samples with no outcome.")

    named = None if covariates is None and covariate_sheets else as_list(covariates)
    wanted = _covariates(sheets, covariate_sheets, named, target_text)
    if wanted:
        notes.append(f"Kept as covariates, and not searched: {listing(wanted)}.")
    annotations = Annotations(identity.names if identity else None, None, (*sheets,))
    everyone = None
    if source:
        chosen = fetch_chosen(source, choice, rows)
        notes += chosen.notes
        data = Dataset.of(chosen.variables, classed, annotations, chosen.genome)
        if survival is not None:
            everyone = Dataset.of(chosen.variables, survival, annotations, chosen.genome)
    else:  # bins, and what is constant, depend only on the samples that are searched
        taken = [*target_name, *as_list(time), *as_list(id_column), *wanted]
        table, searched = _choose(sheets, columns, exclude, taken)
        own = {i: b for name, b in own_bins.items() if (i := table.find(name)) is not None}
        own_table = table if len(known) == len(y) else table.take(rows=known)
        encoder = Encoder(own_table, usual_bins, own, columns is not None, missing_level)
        variables = encoder.encode(searched)
        if not len(variables):
            raise InputError(" ".join([f"{main.source} has no column to search.", *encoder.notes]))
        notes += encoder.notes + (outcome.follow_up_notes(variables.names) if time else [])
        if len(main.names) > MAX_RAW_COLUMNS:
            same = set(encoder.kept) - encoder.measured.keys()
            sheets[-1] = sheets[-1].take(columns=sorted(set(range(len(main.names))) - same))
            annotations = replace(annotations, sheets=(*sheets,))
        own_rows = annotations if len(known) == len(y) else annotations.take(known)
        data = Dataset.of(variables, classed.take(known), own_rows)
        if survival is not None:
            variables = encoder.encode_like(table.take(rows=followed))
            everyone = Dataset.of(variables, survival.take(followed), annotations.take(followed))
    data = data.replace(notes=(*notes,), everyone=everyone)
    return data.with_covariates(wanted) if wanted else data


def _places(sheets: Sequence[Sheet], names: Names, strict: bool = True) -> set[int]:
    """The columns of the last sheet with these names. If `strict`, some sheet must have each."""
    for name in as_list(names) if strict else ():
        locate(sheets, name)
    return {i for name in as_list(names) if (i := sheets[-1].find(name)) is not None}


def _choose(
    sheets: Sequence[Sheet], columns: Names, exclude: Names, taken: list[str]
) -> tuple[Sheet, list[int]]:
    """The main table, with any `columns` that only a second file has, and which to search."""
    table = sheets[-1]
    for name in as_list(columns):
        if table.find(name) is None:
            sheet, column = locate(sheets, name)
            table = table.beside(sheet.take(columns=[column]))
    chosen = set(range(len(table.names))) if columns is None else _places([table], columns)
    barred = _places([*sheets, table], exclude) | _places([table], taken, strict=False)
    return table, sorted(chosen - barred)


def _tables(given: Table | Sequence[Table] | None) -> list[Table]:
    if given is None:
        return []
    return list(given) if isinstance(given, list | tuple) else [cast("Table", given)]


def _covariates(
    sheets: Sequence[Sheet], files: Sequence[Sheet], names: list[str] | None, target: list[str]
) -> list[str]:
    """The covariates, by default the columns of the covariate `files`; never the target."""

    def is_target(name: str) -> bool:
        sheet, column = locate(sheets, name)
        return sheet.text(column) == target

    if names is None:
        every = dict.fromkeys(name for sheet in files for name in sheet.names)
        return [name for name in every if not is_target(name)]
    for name in filter(is_target, names):
        raise InputError(f"{name!r} is the target, so it cannot be a covariate.")
    return names


def _expected_target(phenotypes: Sequence[Sheet], target: str | None) -> Sheet:
    """Which of the phenotype files should hold the target."""
    if target is None and len(phenotypes) > 1:
        names = listing([name for sheet in phenotypes for name in sheet.names])
        raise InputError(f"Name the outcome with --target. The phenotypes: {names}.")
    holders = (sheet for sheet in phenotypes if target and sheet.find(target) is not None)
    return next(holders, phenotypes[0])


def _find_target(
    sheet: Sheet, sheets: Sequence[Sheet], target: str | None, separate: bool, genotypes: bool
) -> tuple[Sheet, int]:
    """`sheet` is where the target is expected: the phenotypes if `separate`, else the main file."""
    if target is not None:
        return locate(list(dict.fromkeys([sheet, *sheets])), target)
    only = sheet.names if separate and len(sheet.names) == 1 else []
    for name in [sheet.target, *only, *outcome.USUAL_NAMES]:
        if name is not None and (column := sheet.find(name)) is not None:
            return sheet, column
    if genotypes and not separate:
        raise InputError(
            f"{sheet.source} has no phenotype. Give a file of them with --phenotypes, and its "
            f"column with --target. Its columns: {listing(sheet.names)}."
        )
    raise InputError(
        f"Name the outcome with --target. The columns of {sheet.source}: {listing(sheet.names)}."
    )
