"""Which sets a search covers."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pyepi.data.chosen import among_of
from pyepi.data.dataset import Dataset
from pyepi.engine.boxes import Box, count_sets, tighten
from pyepi.errors import InputError
from pyepi.runtime.progress import amount
from pyepi.stats.priors import MAX_CELLS

Names = str | Iterable[str] | None

MAX_ORDER = 8


@dataclass(frozen=True)
class Space:
    """The sets of some sizes with one member from a first list and another from a second.

    `parts` holds the columns in the first list alone, in both, and in the second alone.
    """

    parts: list[NDArray[np.intp]]
    orders: range
    among: int = 0  # if the outcome chose a list: how many variables it chose from
    fixed: int = 0  # the length of the other list, if the outcome did not choose that one

    @classmethod
    def of(
        cls, data: Dataset, orders: range, variables: Names = None, against: Names = None
    ) -> "Space":
        """By default, all variables against themselves. Sizes that cannot be had are left out."""
        first = _chosen(data, variables)
        second = first if against is None else _chosen(data, against)
        if not first.any() or not second.any():
            raise InputError("The list of variables to search is empty.")
        count = int((first | second).sum())
        if count < orders[0]:
            raise InputError(f"Sets of {orders[0]} need as many variables, and there are {count}.")
        orders = range(orders[0], min(orders[-1], count) + 1)
        check_table_size(data, np.flatnonzero(first | second), orders[-1])
        parts = (first & ~second, first & second, second & ~first)
        among = max(data.among, among_of(variables), among_of(against))
        fixed = 0
        if among and against is not None and not data.among:
            lists = ((variables, first), (against, second))
            fixed = sum(int(chosen.sum()) for names, chosen in lists if not among_of(names))
        return cls([np.flatnonzero(part) for part in parts], orders, among, fixed)

    @property
    def n_variables(self) -> int:
        return sum(map(len, self.parts))

    def box(self, order: int) -> Box:
        first_only, both, _ = map(len, self.parts)
        ranges = [(0, self.n_variables)] * order
        ranges[0] = (0, first_only + both)
        if order > 1:
            ranges[-1] = (first_only, self.n_variables)
        return tuple(ranges)

    def boxes(self) -> list[Box]:
        return [box for order in self.orders if (box := tighten(self.box(order)))]

    @property
    def n_sets(self) -> int:
        return sum(map(count_sets, self.boxes()))

    def __str__(self) -> str:
        low, high = self.orders[0], self.orders[-1]
        scope = f"{self.n_variables:,} variables"
        if self.among:
            scope += f" (selected from {self.among:,}, which all count as tested)"
        if high == 1:
            return scope
        sizes = low if low == high else f"{low} to {high}"
        return f"{amount(self.n_sets)} sets of {sizes} among {scope}"

    def log_tests(self, order: int) -> float:
        """ln of what a p-value is multiplied by. Each size of set gets an equal share of error."""
        sets = count_sets(self.box(order))
        if self.among:
            without_fixed = math.comb(max(self.among - self.fixed, 0), order) if self.fixed else 0
            sets = max(sets, math.comb(self.among, order) - without_fixed)
        return math.log(len(self.orders) * max(sets, 1))


def _chosen(data: Dataset, names: Names) -> NDArray[np.bool_]:
    chosen = np.full(data.n_variables, names is None)
    if names is not None:
        listed = [names] if isinstance(names, str) else list(names)
        left = [name for name in listed if name not in data.variables.removed]
        chosen[data.index(left or listed)] = True  # if QC removed them all, this says so
    return chosen


def check_table_size(data: Dataset, columns: NDArray[np.intp], order: int, folds: int = 1) -> None:
    """Refuse if `order` of these variables can make too large a table, over all its `folds`."""
    largest = columns[np.argsort(-data.n_levels[columns], kind="stable")[:order]]
    cells = math.prod(data.n_levels[largest].tolist()) * max(len(data.outcome.labels), 2) * folds
    if cells > MAX_CELLS:
        members = ", ".join(f"{data.names[i]} ({data.n_levels[i]} levels)" for i in largest)
        raise InputError(
            f"{members} make a table of {cells:,} cells; the limit is {MAX_CELLS:,}. "
            "Lower the order, or merge or exclude variables with many levels."
        )
