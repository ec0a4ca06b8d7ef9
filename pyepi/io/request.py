"""The arguments of `pyepi.read`, checked before any file is opened."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pyepi import limits
from pyepi.data.bins import DEFAULT_BINS, Bins
from pyepi.data.encode import MAX_LEVELS
from pyepi.errors import InputError, check_count
from pyepi.io.choosing import Choice
from pyepi.io.sheets.columns import as_list
from pyepi.io.sheets.options import EVERY_COLUMN, CellOptions
from pyepi.io.text import check_encoding

SampleList = str | Path | Iterable[object] | None


class Request(NamedTuple):
    """See `pyepi.read`. A list is None where leaving it out differs from an empty one."""

    path: Any
    phenotypes: list[Any]
    covariate_files: list[Any]
    worksheet: str | None
    encoding: str | None

    id_column: str | None
    samples: SampleList
    exclude_samples: SampleList
    cluster: str | Literal[False] | None

    target: str | None
    case: list[str]
    time: str | None
    within: float | None
    require_outcome: bool

    covariates: list[str] | None
    columns: list[str] | None
    exclude: list[str]
    choice: Choice  # of variants
    cells: CellOptions
    bins: int
    own_bins: dict[str, Bins]
    missing_level: bool

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Request:
        """From every argument of `pyepi.read`, by name."""
        bins = (
            given["bins"] if isinstance(given["bins"], Mapping) else {EVERY_COLUMN: given["bins"]}
        )
        columns, exclude = _names(given["columns"]), as_list(given["exclude"])
        regions, paths = as_list(given["regions"]), _several(given["path"])
        as_given = (
            *("worksheet", "encoding", "id_column", "samples", "exclude_samples", "cluster"),
            *("target", "time", "within", "require_outcome", "missing_level"),
        )
        request = cls(
            path=paths[0] if len(paths) == 1 else given["path"],
            phenotypes=_several(given["phenotypes"]),
            covariate_files=_several(given["covariate_file"]),
            case=as_list(given["case"]),
            covariates=_names(given["covariates"]),
            columns=columns,
            exclude=exclude,
            choice=Choice(
                columns or [],
                exclude,
                regions,
                given["chr_set"],
                given["min_info"],
                limits.in_bytes(given["memory"]),
            ),
            cells=CellOptions.of(
                given["types"],
                given["categorical"],
                given["levels"],
                given["missing"],
                given["decimal"],
            ),
            bins=bins.get(EVERY_COLUMN, DEFAULT_BINS),
            own_bins={name: own for name, own in bins.items() if name != EVERY_COLUMN},
            **{name: given[name] for name in as_given},
        )
        request._check()
        return request

    def _check(self) -> None:
        self.choice.check()
        check_count("bins", self.bins, 2, MAX_LEVELS - 1)
        if self.encoding is not None:
            check_encoding(self.encoding)
        if self.columns == []:
            raise InputError("The list of columns to search is empty.")
        if self.time is None and self.within is not None:
            raise InputError("--within is the horizon of a survival outcome. Give --time too.")
        if self.cluster is not False and not isinstance(self.cluster, str | None):
            raise InputError("cluster must be the name of a column, or False for none.")

    @property
    def variables(self) -> list[str]:
        """The columns that the user has spoken of as variables."""
        stated = [name for name, kind in self.cells.types.items() if kind != "category"]
        return [*(self.columns or ()), *self.own_bins, *stated]

    def check_kind(self, has_genotypes: bool) -> None:
        """Refuse the options that are for the other kind of file."""
        if has_genotypes and self.missing_level:
            raise InputError("--missing-level is for tables. A missing genotype is never a level.")
        if not has_genotypes and self.choice.regions:
            raise InputError(
                "A table has no positions, so it has no regions. Choose columns by name."
            )
        if not has_genotypes and self.choice.chr_set is not None:
            raise InputError("A table has no chromosomes, so --chr-set does not apply.")


def _names(given: Any) -> list[str] | None:
    return None if given is None else as_list(given)


def _several(given: Any) -> list[Any]:
    if given is None:
        return []
    return list(given) if isinstance(given, list | tuple) else [given]
