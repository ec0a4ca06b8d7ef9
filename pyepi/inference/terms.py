"""How a covariate or a variable enters a model: as categories, a line or a spline."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from pyepi.data.cells import Cells
from pyepi.data.dataset import Dataset
from pyepi.data.encode import MAX_UNBINNED
from pyepi.errors import InputError
from pyepi.stats import coding
from pyepi.stats.design import Floats

if TYPE_CHECKING:
    import pandas as pd

MAX_CATEGORIES = 200
SPLINE_DF = 4  # of the simplest spline. A finer one has twice as many
MAX_SPLINE_DF = 16


class Role(StrEnum):
    COVARIATE = "covariate"
    ANCESTRY = "ancestry"
    MODIFIER = "modifier of an exposure"
    EFFECT = "main effect"


@dataclass(frozen=True, eq=False)
class Term:
    name: str
    role: Role
    columns: Floats  # [column, sample], centred, and 0 where the value is missing
    known: NDArray[np.bool_]  # the samples that have a value
    values: Floats | None = None  # of a measurement, standardised
    df: int = 0  # that its curve was given
    members: tuple[int, ...] = ()  # the variables that it is made of
    remark: str = ""

    @property
    def form(self) -> str:
        """How it enters, in words."""
        count = len(self.columns)
        if not count:
            return "constant"
        if self.role is Role.MODIFIER:
            return "a product"
        if self.values is None:
            return f"{count + 1} categories"
        return "a straight line" if count == 1 else f"a spline with {count} df"

    def finer(self) -> Term | None:
        """The same measurement with a curve that can bend more, if there is one."""
        df = max(2 * self.df, SPLINE_DF)
        if self.values is None or df > MAX_SPLINE_DF:
            return None
        return replace(self, columns=coding.spline(self.values, df), df=df)


def of_categories(name: str, role: Role, category: NDArray[np.integer]) -> Term:
    """`category` is -1 where it is missing."""
    return Term(name, role, coding.contrasts(category), category >= 0)


def of_columns(columns: Floats, name: str = "", role: Role = Role.EFFECT) -> Term:
    """From ``columns[column, sample]``, which every sample has."""
    return Term(
        name, role, columns - columns.mean(axis=1, keepdims=True), np.ones(columns.shape[1], bool)
    )


def of_measurement(name: str, role: Role, values: Floats, df: int = 1) -> Term:
    scaled, outliers = coding.standardised(values)
    remark = ""
    if len(outliers):
        farthest = outliers[abs(outliers).argmax()]
        which = f"a value of {farthest:.15g},"
        if len(outliers) > 1:
            which = f"{len(outliers):,} values, such as {farthest:.15g},"
        remark = (
            f"{name} has {which} far from all the others, which the model takes as the most "
            "extreme ordinary value. If it is a code for missing, declare it with --missing."
        )
    return Term(name, role, coding.spline(scaled, df), ~np.isnan(values), scaled, df, (), remark)


def of_variable(data: Dataset, column: int) -> Term:
    """Its levels or, if it was cut into bins, a spline of its own values."""
    name = data.names[column]
    if name not in data.variables.measured:
        return of_cells(data, [column])
    term = of_measurement(name, Role.EFFECT, data.variables.measured[name], SPLINE_DF)
    return replace(term, members=(column,))


def of_cells(data: Dataset, members: Sequence[int]) -> Term:
    """Every joint level of some variables."""
    name = " × ".join(data.names[column] for column in members)
    term = of_categories(name, Role.EFFECT, Cells.of(data.codes(members)).of_sample)
    return replace(term, members=tuple(members))


def of_covariate(name: str, values: pd.Series) -> Term:
    """Text, and a few small whole numbers such as centres 1, 2 and 3, are categories."""
    if values.dtype.kind == "O" and values.dtype.name != "category":
        values = values.convert_dtypes()
    if values.dtype.kind in "biuf":
        numbers = values.to_numpy(float, na_value=np.nan)
        if np.isinf(numbers).any():
            raise InputError(f"The covariate {name!r} has an infinite value.")
        known = numbers[~np.isnan(numbers)]
        if (known != np.rint(known)).any() or len(np.unique(known)) > MAX_UNBINNED:
            return of_measurement(name, Role.COVARIATE, numbers)
    category, levels = values.factorize()
    if len(levels) > min(MAX_CATEGORIES, max(MAX_UNBINNED, len(values) / 4)):
        raise InputError(
            f"The covariate {name!r} has {len(levels):,} categories, such as {levels[0]!r}, which "
            "is too many to adjust for. Group them or give numbers; or, if they mark patients or "
            "matched sets, name the column with --cluster."
        )
    return of_categories(name, Role.COVARIATE, category)


def stacked(terms: Sequence[Term], n_samples: int) -> Floats:
    return np.vstack([np.empty((0, n_samples)), *(term.columns for term in terms)])
