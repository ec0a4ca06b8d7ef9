"""What is known of the samples, besides the variables and the outcome."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from pyepi.data.description import ColumnDescription
from pyepi.data.encode import factorize

if TYPE_CHECKING:
    import pandas as pd

MALE, FEMALE = 1, 2
MOST_SETS = 0.9  # of matched sets are whole, as some lose their case or their controls
SEXES = {"1": MALE, "m": MALE, "male": MALE, "2": FEMALE, "f": FEMALE, "female": FEMALE}


class RawColumns(Protocol):
    """The columns of a file as they were written, with a row for each sample."""

    @property
    def names(self) -> list[str]: ...

    def __len__(self) -> int: ...

    def find(self, name: str) -> int | None:
        """The column of this name, in any letter case."""

    def values(self, column: int) -> NDArray[Any]:
        """A column as floats with NaN, or else as text with None."""

    def categories(self, column: int) -> list[str]:
        """The levels of a column in their order; none if it is one of numbers."""

    def text(self, column: int) -> list[str]: ...

    def take(self, *, rows: Any = None) -> Self: ...


@dataclass(frozen=True, eq=False)
class Clusters:
    """Rows that belong together: the visits of one patient, or a matched set."""

    name: str
    codes: NDArray[np.intp]  # equal for the rows of one cluster

    @classmethod
    def of(cls, name: str, values: Any) -> Clusters:
        """From a value for each row. A row without one is a cluster by itself."""
        codes, found = factorize(values)
        codes = codes.copy()
        codes[codes < 0] = len(found) + np.arange(np.count_nonzero(codes < 0))
        return cls(name, codes)


def count_matched_sets(sizes: NDArray[np.intp], cases: NDArray[np.intp]) -> int:
    """How many clusters are sets of cases and their matched controls; 0 unless nearly all are.

    Such sets hold the same number of cases, and a control too. Rows that stand alone say nothing.

    Parameters
    ----------
    sizes, cases : array of int
        The rows of each cluster, and how many of them are cases.
    """
    mixed = cases[(cases > 0) & (cases < sizes)]
    alike = int(np.bincount(mixed, minlength=1).max())
    return alike if alike >= MOST_SETS * np.count_nonzero(sizes > 1) else 0


@dataclass(frozen=True, eq=False, repr=False)
class Annotations:
    """Each part has a row for each sample."""

    ids: list[str] | None = None
    covariates: pd.DataFrame | None = None
    sheets: tuple[RawColumns, ...] = ()
    clusters: Clusters | None = None
    # These two say how the files were read, and have no rows.
    descriptions: tuple[ColumnDescription, ...] = ()
    case_chosen: bool = False  # the user said which class the cases are
    # Once samples were dropped: the row that each was read from, and how many rows there were.
    read_from: tuple[NDArray[np.intp], int] | None = None

    def take(self, rows: NDArray[np.intp], n_rows: int | None = None) -> Annotations:
        """Some of the `n_rows`, which are by default those of the sheets."""
        read_from = None
        if self.read_from is not None:
            read_from = self.read_from[0][rows], self.read_from[1]
        elif n_rows is not None or self.sheets:
            read_from = rows, n_rows or len(self.sheets[0])
        return replace(
            self,
            read_from=read_from,
            ids=None if self.ids is None else [self.ids[i] for i in rows],
            covariates=None if self.covariates is None else self.covariates.iloc[rows],
            sheets=tuple(sheet.take(rows=rows) for sheet in self.sheets),
            clusters=self.clusters and Clusters(self.clusters.name, self.clusters.codes[rows]),
        )

    def pedigree_column(self, name: str) -> list[str] | None:
        """A column such as SEX or PAT, if the main file has it. An unknown value is empty."""
        column = self.sheets[-1].find(name) if self.sheets else None
        return None if column is None else self.sheets[-1].text(column)

    @property
    def sex(self) -> list[int] | None:
        """As PLINK codes it: 1 for male, 2 for female and 0 if unknown."""
        written = self.pedigree_column("SEX")
        if written is None or ("0" in written and "2" not in written):  # 1 could be either
            return None
        return [SEXES.get(word.lower(), 0) for word in written]

    @cached_property
    def digest(self) -> bytes:
        """Of the covariates' names and values. Empty without any."""
        if self.covariates is None or self.covariates.empty:
            return b""
        digest = hashlib.sha256()
        for name, column in self.covariates.items():
            if column.dtype.kind in "biuf":
                values, levels = column.to_numpy(float, na_value=np.nan), []
                values = np.where(np.isnan(values), np.nan, values)  # NaN has many bit patterns
            else:
                codes, found = column.factorize()
                values, levels = codes.astype(float), list(found)
            digest.update("\0".join(map(str, [name, *levels, ""])).encode())
            digest.update(values.tobytes())
        return digest.digest()
