"""Which variables lie at one locus, and so may carry one signal between them."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pyepi.data import planes
from pyepi.data.dataset import Dataset
from pyepi.data.planes import MISSING
from pyepi.genetics import snps
from pyepi.stats.newton import Floats, solve

LINKED_R2 = 0.1
CHANCE = 15  # the greatest n·r² that is put down to chance: p is about 1e-4
GAP = 10  # this many SNPs in a row without LD show that no haplotype spans them
UNPLACED = ("0", "", ".")


def r_squared(first: NDArray[np.uint8], second: NDArray[np.uint8]) -> float:
    """Of allele counts, over the samples that have both, as PLINK's --r2 gives it."""
    both = (first != MISSING) & (second != MISSING)
    return _correlation(first[both].astype(float), second[both].astype(float)) ** 2


def _correlation(a: Floats, b: Floats) -> float:
    a, b = a - a.sum() / max(len(a), 1), b - b.sum() / max(len(b), 1)
    return float(a @ b / max(math.sqrt((a @ a) * (b @ b)), 1e-9))


class Linkage:
    """LD and distance between the SNPs of a cohort. Other variables are linked to nothing."""

    def __init__(self, data: Dataset, components: Floats, window: int) -> None:
        self.data, self.components, self.window = data, components, window
        self._columns, self._bits = snps.snps_of(self.data)
        self._linked: dict[tuple[int, int], bool] = {}

    def _copies(self, columns: Sequence[int] | NDArray[np.intp]) -> NDArray[np.uint8]:
        bits = self._bits[np.searchsorted(self._columns, columns)]
        return planes.unpack(bits, self.data.n_samples)

    def is_snp(self, column: int) -> bool:
        return bool(
            np.searchsorted(self._columns, column, "right") - np.searchsorted(self._columns, column)
        )

    def r2(self, a: int, b: int) -> float:
        return r_squared(*self._copies([a, b])) if self.is_snp(a) and self.is_snp(b) else math.nan

    def distance(self, a: int, b: int) -> float:
        """In base pairs; infinite between chromosomes, and NaN if unknown."""
        v = self.data.variants
        if v is None or any(v.chromosome[i] in UNPLACED or v.position[i] <= 0 for i in (a, b)):
            return math.nan
        same = v.chromosome[a] == v.chromosome[b]
        return float(abs(v.position[a] - v.position[b])) if same else math.inf

    def around(self, column: int, reach: int) -> NDArray[np.intp]:
        """The variants within `reach` of this one, along the chromosome."""
        v = self.data.variants
        if v is None or math.isnan(self.distance(column, column)):
            return np.empty(0, np.intp)
        near = np.flatnonzero(abs(v.position - v.position[column]) <= reach)
        near = near[v.chromosome[near] == v.chromosome[column]]
        return near[np.lexsort((self.data.name_ranks[near], v.position[near]))]

    def linked(self, a: int, b: int) -> bool:
        """Could one haplotype carry both? Even SNPs with r² = 0 can tag a variant together."""
        key = (min(a, b), max(a, b))
        if key not in self._linked:
            distance = self.distance(a, b)
            possible = (
                self.window > 0 and self.is_snp(a) and self.is_snp(b) and distance != math.inf
            )
            near = possible and distance <= self.window and self._spanned(a, b, int(distance))
            self._linked[key] = a == b or near or (possible and self._in_ld(a, b))
        return self._linked[key]

    def _spanned(self, a: int, b: int, distance: int) -> bool:
        """False if the SNPs between show no LD with their neighbours, as in simulated data."""
        near = self.around(a, distance)
        start, end = np.flatnonzero((near == a) | (near == b))[[0, -1]]
        if end - start <= GAP:
            return True
        steps = np.unique(np.linspace(start, end - 1, 5 * GAP).astype(int))
        r2 = [self.r2(*near[i : i + 2].tolist()) for i in steps]
        return bool(np.mean(np.multiply(r2, self.data.n_samples) > CHANCE) > 0.05)

    def _in_ld(self, a: int, b: int) -> bool:
        """Correlated alike in every class, and beyond ancestry: an interaction alone is not."""
        copies, correlations = self._copies([a, b]), []
        both = (copies != MISSING).all(0)
        if r_squared(*copies) < LINKED_R2 / 2:
            return False
        for rows in (both & (self.data.y == k) for k in range(self.data.n_classes)):
            if rows.sum() >= 30:
                x = np.column_stack([np.ones(rows.sum()), self.components[rows]])
                counts = copies[:, rows].T.astype(float)
                correlations.append(_correlation(*(counts - x @ solve(x.T @ x, x.T @ counts)).T))
        least = max(min(correlations, default=0), -max(correlations, default=0), 0)
        return bool(least**2 >= max(LINKED_R2, CHANCE / both.sum()))

    def loci(self, members: Sequence[int]) -> list[set[int]]:
        """The members, in groups that are linked directly or through each other."""
        groups: list[set[int]] = []
        for member in members:
            joined = [g for g in groups if any(self.linked(member, other) for other in g)]
            groups = [g for g in groups if g not in joined] + [{member}.union(*joined)]
        return groups

    def closest(self, members: Sequence[int]) -> tuple[float, float]:
        """The greatest r² and the least distance between any two members."""
        pairs = list(itertools.combinations(members, 2))
        r2 = np.fmax.reduce([math.nan, *itertools.starmap(self.r2, pairs)])
        distance = np.fmin.reduce([math.nan, *itertools.starmap(self.distance, pairs)])
        return float(r2), float(distance) if distance < math.inf else math.nan

    def shared(self, members: Sequence[int], others: Sequence[int]) -> int:
        """How many of `members` are linked to one of `others`."""
        return sum(any(self.linked(a, b) for b in others) for a in members)

    def suspects(self, locus: set[int], members: Sequence[int], count: int) -> list[int]:
        """The other variants at a locus that are most associated with the outcome."""
        from scipy.special import xlogy

        placed = self.data.variants is not None
        near = [self.around(column, self.window) if placed else self._columns for column in locus]
        others = np.setdiff1d(np.concatenate(near), members)
        table = self.data.counts[others].astype(float)
        margins = table.sum(2, keepdims=True) * table.sum(1, keepdims=True)
        g2 = xlogy(table, table * table.sum((1, 2), keepdims=True) / np.maximum(margins, 1))
        best = np.lexsort((self.data.name_ranks[others], -g2.sum((1, 2)).round(6)))
        return others[best[:count]].tolist()
