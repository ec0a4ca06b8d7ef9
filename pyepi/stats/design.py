"""The columns of a regression, with a set's cells kept as numbers rather than as indicators."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pyepi._ext.tables import sums

Floats = NDArray[np.float64]
Index = NDArray[np.integer]

BLOCK_ROWS = 2048  # so that a block of columns stays in the cache


@dataclass(frozen=True, eq=False)
class Design:
    """The `shared` columns, then a set's `own`, then an indicator for each of its cells.

    The cost for each sample does not grow with the number of cells, and the shared columns, which
    are the background's, are never copied.
    """

    shared: Floats  # [column, row]
    own: Floats
    cell: Index  # of each row
    n_cells: int

    @classmethod
    def of(cls, columns: Floats) -> Design:
        """These columns, and one cell that stands for the intercept."""
        return cls(columns, columns[:0], np.zeros(columns.shape[1], np.intp), 1)

    @property
    def size(self) -> int:
        return len(self.shared) + len(self.own) + self.n_cells

    def predictor(self, coefficients: Floats) -> Floats:
        """From ``coefficients[equation, column]``, each equation's value in each row."""
        first, last = len(self.shared), len(self.shared) + len(self.own)
        shared, own = coefficients[:, :first], coefficients[:, first:last]
        values = coefficients[:, last:].take(self.cell, axis=1)
        for part, columns in ((shared, self.shared), (own, self.own)):
            if len(columns):
                values += part @ columns
        return values

    def totals(self, values: Floats, shared: Floats | None = None) -> Floats:
        """Each column's product with ``values[equation, row]``, given any known `shared` ones."""
        shared = values @ self.shared.T if shared is None else shared
        return np.hstack([shared, values @ self.own.T, self.by_cell(values)])

    def by_cell(self, values: Floats) -> Floats:
        return np.array([np.bincount(self.cell, row, self.n_cells) for row in values])

    @property
    def membership(self) -> Floats:
        """``[cell, row]``: the cells' own columns."""
        return np.eye(self.n_cells)[:, self.cell]

    def group_totals(self, weights: Floats, group: Index, count: int) -> Floats:
        """As `by_group`, for every column."""
        parts = [by_group(columns, weights, group, count) for columns in (self.shared, self.own)]
        cells = np.bincount(self.cell * count + group, weights, self.n_cells * count)
        return np.vstack([*parts, cells.reshape(self.n_cells, count)])

    def gram(self, weights: Floats, shared_block: bool = True) -> Floats:
        """The weighted products of all columns. The costly `shared_block` can be left at zero."""
        first, last = len(self.shared), len(self.shared) + len(self.own)
        gram = np.zeros((self.size, self.size))
        gram[:last, last:] = np.vstack(
            [by_group(part, weights, self.cell, self.n_cells) for part in (self.shared, self.own)]
        )
        weighted = self.own * weights
        gram[:first, first:last] = self.shared @ weighted.T
        gram += gram.T
        gram[first:last, first:last] = weighted @ self.own.T
        gram[last:, last:] = np.diag(self.by_cell(weights[None])[0])
        if shared_block:
            gram[:first, :first] = weighted_gram(self.shared, weights)
        return gram


@dataclass(frozen=True, eq=False)
class UncertainDesign(Design):
    """Each row is shared among the cells, as imputed genotypes are."""

    shares: Floats  # [cell, row]

    @cached_property
    def _dense(self) -> Design:
        """The shares as columns, and then one cell that is never used."""
        return Design(self.shared, np.vstack([self.own, self.shares]), 0 * self.cell, 1)

    @property
    def membership(self) -> Floats:
        return self.shares

    def predictor(self, coefficients: Floats) -> Floats:
        return self._dense.predictor(np.pad(coefficients, [(0, 0), (0, 1)]))

    def by_cell(self, values: Floats) -> Floats:
        return values @ self.shares.T

    def group_totals(self, weights: Floats, group: Index, count: int) -> Floats:
        return self._dense.group_totals(weights, group, count)[:-1]

    def gram(self, weights: Floats, shared_block: bool = True) -> Floats:
        return self._dense.gram(weights, shared_block)[:-1, :-1]


def weighted_gram(columns: Floats, weights: Floats) -> Floats:
    gram = np.zeros((len(columns), len(columns)))
    for start in range(0, len(weights), BLOCK_ROWS):
        block = columns[:, start : start + BLOCK_ROWS]
        gram += (block * weights[start : start + BLOCK_ROWS]) @ block.T
    return gram


def by_group(columns: Floats, weights: Floats, group: Index, count: int) -> Floats:
    """``[column, group]``: the weighted sum of each column within groups of rows."""
    totals = np.zeros((count, len(columns)))
    rows = np.asarray(group, np.int64)
    sums.by_group(np.ascontiguousarray(columns, float), np.ascontiguousarray(weights), rows, totals)
    return totals.T
