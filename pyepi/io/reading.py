"""`pyepi.read`: from files to a Dataset."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from pyepi.data.annotations import Annotations
from pyepi.data.bins import DEFAULT_BINS, Bins
from pyepi.data.chosen import among_of
from pyepi.data.dataset import Dataset
from pyepi.data.description import ColumnDescription
from pyepi.errors import InputError
from pyepi.io import formats
from pyepi.io.choosing import DEFAULT_MIN_INFO, fetch_chosen
from pyepi.io.gathering import gather
from pyepi.io.request import Request, SampleList
from pyepi.io.roles import Covariates, read_clusters, read_target
from pyepi.io.sheets import clusters
from pyepi.io.sheets.columns import as_list, refuse_unclear
from pyepi.io.sheets.remarks import described_as_written
from pyepi.io.sheets.sheet import Sheet

if TYPE_CHECKING:
    import pandas as pd

    Table = str | Path | pd.DataFrame

Names = str | Iterable[str] | None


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
    cluster: str | Literal[False] | None = None,
    columns: Names = None,
    exclude: Names = None,
    regions: Names = None,
    samples: SampleList = None,
    exclude_samples: SampleList = None,
    chr_set: int | str | None = None,
    min_info: float = DEFAULT_MIN_INFO,
    bins: int | Mapping[str, Bins] = DEFAULT_BINS,
    categorical: Names = None,
    types: Mapping[str, str] | None = None,
    levels: Mapping[str, Iterable[Any]] | None = None,
    missing: Any = None,
    missing_level: bool = False,
    decimal: str | None = None,
    worksheet: str | None = None,
    encoding: str | None = None,
    require_outcome: bool = True,
    memory: str | int | None = None,
) -> Dataset:
    """Read genotypes or a table. Print the result to see what was matched, binned and set aside.

    `describe` shows how each column was understood.

    Parameters
    ----------
    path : path, DataFrame or list of paths
        Genotypes, such as .bed, .pgen, .bgen or .vcf; or a table: delimited text, a workbook,
        .arff, Parquet, SPSS, Stata or SAS, or one of pandas, polars or Arrow. A list holds genotype
        files with the same samples, such as one for each chromosome.
    target : str, optional
        The column with the outcome. By default the phenotype of the genotype file, the only
        column of `phenotypes`, or a column named Class or Phenotype. Over 12 different numbers are
        a measurement; anything else is classes.
    case : value or list of values, optional
        The values of the target that are cases. All others are controls.
    time : str, optional
        For survival: the column with the time of the event or of the last follow-up.
    within : float, optional
        For survival: end the follow-up at this horizon, in the unit of `time`.
    phenotypes : path or DataFrame, or a list of them, optional
        A table with the target, joined by sample ID.
    covariates : list of str, optional
        Columns to adjust for. They are kept unbinned, and not searched unless `columns` names
        them too. By default all of `covariate_file`.
    covariate_file : path or DataFrame, or a list of them, optional
        A table of covariates, joined by sample ID.
    id_column : str, optional
        The column of sample IDs, if its name does not say so.
    cluster : str or False, optional
        The column that is equal in rows that belong together, such as one patient's visits or a
        matched set. By default a column that plainly is one; with False, none.
    columns : list of str, optional
        The only columns or variants to search.
    exclude : list of str, optional
        Columns or variants to leave out.
    regions : list of str, optional
        The only parts of the genome to search, such as ``"6"``, ``"1-5,X"``,
        ``"chr6:25000000-35000000"`` or ``"autosomes"``.
    samples : list of IDs, or path, optional
        The only samples to read. An ID may be ``"FID IID"``. A file has one on each line.
    exclude_samples : list of IDs, or path, optional
        Samples to leave out, given in the same way.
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
        Columns whose values are names of categories. They are never binned, and never genotypes.
    types : dict, optional
        By column, "number", "category" or "genotype". In a "number", no value is taken for a code
        of a missing one. It also makes a target with few values, such as a score, a measurement.
    levels : dict, optional
        By column, its categories in their order.
    missing : value, list of values or dict, optional
        Further ways in which the tables write a missing value. A dict gives them by column; the
        key ``"*"`` stands for every column.
    missing_level : bool
        Make "missing" a level of each column of a table. This finds false associations if values
        are missing more often in one class.
    decimal : {".", ","}, optional
        The decimal mark, if the table does not show it.
    worksheet : str, optional
        The sheet of a workbook, if several have content.
    encoding : str, optional
        The encoding of a table that is not in UTF-8, UTF-16 or Windows-1252.
    require_outcome : bool
        If False, a file with no outcome of its own is read without an outcome. Such data can go
        through `qc` and be written, but not searched.
    memory : str or int, optional
        {shared}
        A .bed or .pgen that does not fit is read a block at a time.

    Examples
    --------
    >>> import pandas as pd
    >>> clinic = pd.DataFrame({"id": range(60), "age": [20.5 + i for i in range(60)]})
    >>> read(clinic.assign(died=["yes", "no"] * 30), target="died")
    60 samples (no: 30, yes: 30), 1 variables, 0.0% missing.
    Set aside, as like an ID: id.
    Binned: age (at 39.5, 59.5).
    """
    reading = read_all(Request.of(locals()))
    refuse_unclear(reading.descriptions)
    if reading.data is None:
        source = reading.sheets[-1].source
        raise InputError(" ".join([f"{source} has no column to search.", *reading.notes]))
    return reading.data


class Reading(NamedTuple):
    data: Dataset | None  # None if no column can be searched
    descriptions: tuple[ColumnDescription, ...]
    notes: tuple[str, ...]
    sheets: list[Sheet]


def read_all(request: Request) -> Reading:
    """As `read`, but a column that raises a question is only described as unclear."""
    source = formats.open_genotypes(request.path)
    request.check_kind(has_genotypes=source is not None)
    tables = gather(request, source.samples if source else None)
    target = read_target(tables, request)
    groups = read_clusters(tables, request, target)
    grouped = [each.name for each in groups]
    covariates = Covariates.choose(tables, request.covariates, target, grouped)
    notes = [*tables.notes, *target.notes, *clusters.notes(groups, target.followed)]
    notes += covariates.report.notes
    descriptions = [*target.descriptions, *covariates.descriptions]
    descriptions += [described_as_written(each.sheet, each.column, "cluster") for each in groups]
    annotations = Annotations(
        tables.identity.names if tables.identity else None,
        sheets=(*tables.sheets,),
        clusters=groups[0].clusters() if groups else None,
        case_chosen=bool(request.case),
    )

    data: Dataset | None
    if source:
        chosen = fetch_chosen(source, request.choice, tables.rows)
        notes += chosen.notes
        data = Dataset.of(chosen.variables, target.outcome, annotations, chosen.genome)
        if target.survival is not None:
            everyone = Dataset.of(chosen.variables, target.survival, annotations, chosen.genome)
            data = data.replace(everyone=everyone)
    else:
        from pyepi.io.searched import from_table

        adjusted = [] if request.columns else covariates.names
        taken = [*target.names, *as_list(request.id_column), *adjusted, *grouped]
        data, searched, more = from_table(tables.sheets, request, target, annotations, taken)
        descriptions += searched
        notes += more
    if data is not None:
        data = data.replace(notes=(*notes,)).annotated(descriptions=(*descriptions,))
        if data.everyone is not None:
            data = data.replace(everyone=data.everyone.annotated(descriptions=(*descriptions,)))
        if covariates.names and request.columns:
            data = data.adjusted_for(covariates.names)  # what is named in both has both roles
        elif covariates.names:
            data = data.with_covariates(covariates.names)
        if among := among_of(request.choice.columns):
            data = data.selected_from(among)
    return Reading(data, (*descriptions,), (*notes,), tables.sheets)
