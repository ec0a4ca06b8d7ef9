"""The options that say what to read."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import pyepi
from pyepi.errors import InputError

if TYPE_CHECKING:
    from pyepi.data.dataset import Dataset

_PATH = click.Path(path_type=Path)


def _option(flag: str, metavar: str | None, text: str, **more: Any) -> click.Option:
    return click.Option(flag.split(), metavar=metavar, help=text, **more)


def _several(flag: str, metavar: str, text: str, **more: Any) -> click.Option:
    return _option(flag, metavar, text, multiple=True, **more)


def _one_or_more(context: click.Context, argument: click.Parameter, files: tuple[Path, ...]) -> Any:
    return files[0] if len(files) == 1 else files


def _limit(flag: str, metavar: str, removed: str, usual: object) -> click.Option:
    return _option(flag, metavar, f"Remove {removed}.  [in QC: {usual}]", type=float)


READ_OPTIONS: list[click.Parameter] = [
    click.Argument(["file"], type=_PATH, nargs=-1, required=True, callback=_one_or_more),
    _option("--target", "COLUMN", "The column that holds the outcome."),
    _several("--case", "VALUE", "The value of the target that is a case; all others are controls."),
    _option("--time", "COLUMN", "For survival: the time of the event or of the last follow-up."),
    _option("--within", "TIME", "For survival: the horizon, in the unit of --time.", type=float),
    _several("--phenotypes", "FILE", "A table with the target, joined by sample ID.", type=_PATH),
    _several("--covariates", "NAMES", "Columns to adjust for in a study. They are not searched."),
    _several("--covariate-file", "FILE", "A table of covariates, joined by sample ID.", type=_PATH),
    _option("--id-column", "COLUMN", "The column of sample IDs, if its name does not say so."),
    _option("--cluster", "COLUMN", "Equal in rows that belong together: visits, a matched set."),
    _option(
        "--no-cluster", None, "Take the rows as independent, whatever IDs repeat.", is_flag=True
    ),
    _several("--columns", "NAMES", "Search only these columns or SNPs: a,b,c or @FILE."),
    _several("--exclude", "NAMES", "Leave out these columns or SNPs: a,b,c or @FILE."),
    _several("--region regions", "REGION", "Only SNPs in 6, 1-5,X, 6:250000-350000 or autosomes."),
    _several("--samples", "IDS", "Read only these samples: a,b,c or a file of IDs."),
    _several("--exclude-samples", "IDS", "Leave out these samples: a,b,c or a file of IDs."),
    _option("--chr-set", "N", "The number of autosomes, or a species such as cow or mouse."),
    _option("--min-info", "R2", "The least imputation quality.  [default: 0.3]", type=float),
    _several("--bin", "[COLUMN=]N", "Cut numbers into N bins of equal frequency.  [default: 3]"),
    _several("--cut", "COLUMN=A,B", "Cut a numeric column, or the target, at these edges."),
    _several("--categorical", "NAMES", "Columns whose numbers are categories, never binned."),
    _several("--type types", "COLUMN=TYPE", "Read a column as number, category or genotype."),
    _several("--levels", "COLUMN=A,B", "The categories of a column, in their order."),
    _several("--missing-in", "COLUMN=A,B", "Ways in which one column writes a missing value."),
    _several("--missing", "TEXT", "Another way in which the table writes a missing value."),
    _option("--missing-level", None, "Make 'missing' a level of each column.", is_flag=True),
    _option("--decimal", "MARK", "The decimal mark, if the table does not show it."),
    _option("--worksheet", "NAME", "The sheet of a workbook."),
    _option("--encoding", "NAME", "Of a table that is not in UTF-8, UTF-16 or Windows-1252."),
]
QC_OPTIONS: list[click.Parameter] = [
    _limit("--sample-call-rate", "RATE", "samples with a lower share of calls", 0.9),
    _limit("--call-rate", "RATE", "SNPs with a lower share of calls", 0.95),
    _limit("--hwe", "P", "SNPs with a lower Hardy-Weinberg p in controls", 1e-6),
    _limit("--maf", "FREQUENCY", "SNPs with a rarer minor allele", 0.01),
    _limit("--missing-by-class", "P", "SNPs missing unequally by class, at this p", 1e-5),
    _limit("--ld", "R2", "SNPs until no neighbours have a higher r²", "off"),
    _option("--ld-window", "SNPS", "How many SNPs are neighbours.  [default: 50]", type=int),
    _option("--ld-step", "SNPS", "How far that window moves.  [default: 5]", type=int),
]
INPUT_OPTIONS = [
    *READ_OPTIONS,
    _option("--qc", None, "Run all of QC. Without it, only the limits given apply.", is_flag=True),
    *QC_OPTIONS,
]


def load(options: dict[str, Any]) -> Dataset:
    """Read the data, given the values of INPUT_OPTIONS by name."""
    data, limits = read_file(options), qc_limits(options)
    if not options.get("qc"):
        if not limits:
            return data
        off = ("autosomes", "sample_call_rate", "call_rate", "hwe", "maf", "missing_by_class")
        limits = dict.fromkeys(off, False) | limits
    return pyepi.qc(data, **limits).data


def qc_limits(options: dict[str, Any]) -> dict[str, Any]:
    """Those of QC_OPTIONS that were given, as arguments of `pyepi.qc`."""
    names = (str(option.name) for option in QC_OPTIONS)
    return {name: options[name] for name in names if options.get(name) is not None}


def read_file(options: dict[str, Any], require_outcome: bool = True) -> Dataset:
    """Read the data, given the values of READ_OPTIONS by name."""
    arguments = read_arguments(options)
    return pyepi.read(arguments.pop("file"), require_outcome=require_outcome, **arguments)


def read_arguments(options: dict[str, Any]) -> dict[str, Any]:
    """From the values of READ_OPTIONS by name, the file and the arguments of `pyepi.read`."""
    given: dict[str, Any] = {
        str(option.name): options.get(str(option.name)) for option in READ_OPTIONS
    }
    given["bins"] = _bins(given.pop("bin") or (), given.pop("cut") or ())
    types = _by_column("--type", given["types"], "age=number")
    given["types"] = {name: ",".join(kinds) for name, kinds in types.items()}
    given["levels"] = _by_column("--levels", given["levels"], "pain=none,mild,severe")
    own_missing = _by_column("--missing-in", given.pop("missing_in"), "age=999,-9")
    given["missing"] = {"*": given["missing"]} | own_missing
    if given.pop("no_cluster"):
        if given["cluster"]:
            raise InputError("Give --cluster or --no-cluster, not both.")
        given["cluster"] = False
    for key in ("covariates", "columns", "exclude", "categorical"):
        given[key] = listed_names(given[key]) if given[key] else None
    for key in ("samples", "exclude_samples"):
        given[key] = _sample_list(given[key]) if given[key] else None
    return {key: value for key, value in given.items() if value is not None}


def _by_column(flag: str, values: Iterable[str] | None, example: str) -> dict[str, list[str]]:
    """From COLUMN=A,B. The first = ends the name, as a value may be such as <=5."""
    found: dict[str, list[str]] = {}
    for value in values or ():
        name, _, listed = value.partition("=")
        if not name or not listed:
            raise InputError(f"Cannot read {value!r}. Write {flag} {example}.")
        found.setdefault(name, []).extend(listed_names([listed]))
    return found


def listed_names(values: Iterable[str]) -> list[str]:
    """Names between commas, or from @FILE, one to a line. Quotes protect a comma."""
    import csv

    from pyepi.io.text import lines_of

    names = []
    for value in [values] if isinstance(values, str) else values:
        if value.startswith("@"):
            names += [line for _, line in lines_of(Path(value[1:]), encoding=None)]
        else:
            names += next(csv.reader([value], skipinitialspace=True))
    return [name.strip() for name in names if name.strip()]


def _sample_list(values: Iterable[str]) -> list[str | Path]:
    """IDs between commas, and files of them. As with PLINK's --keep, a file needs no @."""
    listed: list[str | Path] = []
    for value in values:
        if value.startswith("@") or os.path.isfile(value):  # noqa: PTH113 (Path fails if too long)
            listed.append(Path(value.removeprefix("@")))
        else:
            listed += listed_names([value])
    return listed


def _bins(counts: Iterable[str], cuts: Iterable[str]) -> dict[str, Any]:
    bins: dict[str, Any] = {}
    try:
        for value in counts:
            name, _, count = value.rpartition("=")
            bins[name or "*"] = int(count)
        for value in cuts:
            name, edges = value.rsplit("=", 1)
            bins[name] = [float(edge) for edge in edges.split(",")]
    except ValueError as error:
        raise InputError(
            f"Cannot read {value!r}. Write --bin 4, --bin age=4 or --cut age=40,55,70."
        ) from error
    return bins
