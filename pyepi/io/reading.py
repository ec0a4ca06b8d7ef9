"""`pyepi.read`: from files to a Dataset."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pyepi.data.annotations import Annotations
from pyepi.data.bins import DEFAULT_BINS, Bins
from pyepi.data.dataset import Dataset
from pyepi.data.outcomes import Classes
from pyepi.data.planes import MISSING
from pyepi.errors import InputError, check_choice, check_count
from pyepi.io import formats
from pyepi.io.genotypes import fetch_chosen
from pyepi.io.sheets import joining, outcome
from pyepi.io.sheets.columns import Encoder, as_list, listing
from pyepi.io.sheets.sheet import Sheet, locate

if TYPE_CHECKING:
    import pandas as pd

    Table = str | Path | pd.DataFrame

Names = str | Iterable[str] | None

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

    source = formats.open_genotypes(path)
    if source and missing_level:
        raise InputError("--missing-level is for tables. A missing genotype is never a level.")
    if as_list(regions) and not source:
        raise InputError("A table has no positions, so it has no regions. Choose columns by name.")
    main = source.samples if source else formats.read_sheet(path, worksheet)
    seconds = [table for table in (phenotypes, covariate_file) if table is not None]
    ignored = set() if source else _places([main], exclude, strict=False)
    identity = joining.identify(main, id_column, ignored, needed=bool(seconds))
    notes, sheets = list(main.notes), [adjust(main)]
    for second in seconds:
        assert identity is not None
        sheet = formats.read_sheet(second, worksheet, frozenset(identity.individual))
        matched, note = joining.join(identity, sheet, id_column)
        sheets.insert(0, adjust(matched))  # the later file hides a column of the same name
        notes += [*sheet.notes, note]
    for name in [*as_list(categorical), *own_bins]:
        locate(sheets, name)

    first = sheets[-1] if phenotypes is None else sheets[-2]
    holder, column = _find_target(first, sheets, target, phenotypes is not None, bool(source))
    y, classes, more = outcome.classes_of(
        holder,
        column,
        plink=bool(source) or first.find("IID") is not None,
        bins=next((b for name, b in own_bins.items() if holder.find(name) == column), None),
        case=as_list(case),
    )
    notes += more
    survival = None
    if time is not None and within is not None:
        survival, (y, classes, more) = outcome.timed(y, classes, *locate(sheets, time), within)
        notes += more
    outcome.check_classes(y, classes, holder, column)
    known = np.flatnonzero(y != MISSING)
    followed = known if survival is None else np.flatnonzero(survival.codes != MISSING)
    if len(followed) < len(y):
        notes.append(f"Dropped {len(y) - len(followed):,} samples with no outcome.")

    everything = covariates is None and covariate_file is not None
    wanted = _covariates(sheets, None if everything else as_list(covariates), holder.text(column))
    if wanted:
        notes.append(f"Kept as covariates, and not searched: {listing(wanted)}.")
    annotations = Annotations(identity.names if identity else None, None, (*sheets,))
    everyone = None
    if source:
        chosen = as_list(columns), as_list(exclude), as_list(regions)
        variables, genome = fetch_chosen(source, *chosen, notes)
        data = Dataset.of(variables, Classes(y, classes), annotations, genome)
        if survival is not None:
            everyone = Dataset.of(variables, survival, annotations, genome)
    else:  # bins, and what is constant, depend only on the samples that are searched
        taken = [holder.names[column], *as_list(time), *as_list(id_column), *wanted]
        table, searched = _choose(sheets, columns, exclude, taken)
        own = {i: b for name, b in own_bins.items() if (i := table.find(name)) is not None}
        classed = table if len(known) == len(y) else table.take(rows=known)
        encoder = Encoder(classed, usual_bins, own, columns is not None, missing_level)
        variables = encoder.encode(searched)
        if not len(variables):
            raise InputError(" ".join([f"{main.source} has no column to search.", *encoder.notes]))
        notes += encoder.notes + (outcome.follow_up_notes(variables.names) if time else [])
        if len(main.names) > MAX_RAW_COLUMNS:
            same = set(encoder.kept) - encoder.measured.keys()
            sheets[-1] = sheets[-1].take(columns=sorted(set(range(len(main.names))) - same))
            annotations = replace(annotations, sheets=(*sheets,))
        own_rows = annotations if len(known) == len(y) else annotations.take(known)
        data = Dataset.of(variables, Classes(y[known], classes), own_rows)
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


def _covariates(sheets: Sequence[Sheet], names: list[str] | None, target: list[str]) -> list[str]:
    """The covariates, by default the columns of the first sheet; never a copy of the target."""

    def is_target(name: str) -> bool:
        sheet, column = locate(sheets, name)
        return sheet.text(column) == target

    if names is None:
        return [name for name in sheets[0].names if not is_target(name)]
    for name in filter(is_target, names):
        raise InputError(f"{name!r} is the target, so it cannot be a covariate.")
    return names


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
