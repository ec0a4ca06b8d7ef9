"""Which variables lie at one locus, and so may carry one signal between them."""

import itertools
import math
import re
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from pyepi.data import planes
from pyepi.data.dataset import Dataset
from pyepi.data.planes import MISSING
from pyepi.data.variables import UNPLACED
from pyepi.data.views import View
from pyepi.genetics import snps
from pyepi.stats.newton import Floats, solve

WINDOW = 1_000_000  # base pairs within which SNPs are one locus, by default
REACH = 10  # windows, within which the LD of a SNP is sought
LINKED_R2 = 0.1
NEIGHBOR_R2 = 0.05
BRIDGES = 3  # SNPs that are checked for being linked to both of a pair
FEWEST_UNNAMED = 20  # columns of 0, 1 and 2 that can be told from clinical grades
HARDY_WEINBERG = 0.2  # how far the typical such column's inbreeding coefficient may be from 0 or 1
CHANCE = 15  # the greatest n·r² that is put down to chance: p is about 1e-4
GAP = 10  # this many SNPs in a row without LD show that no haplotype spans them
SNP_NAME = re.compile(r"(rs|snp|chr)[\W_]?\d", re.IGNORECASE)


def _correlation(a: Floats, b: Floats) -> float:
    a, b = a - a.sum() / max(len(a), 1), b - b.sum() / max(len(b), 1)
    return float(a @ b / max(math.sqrt((a @ a) * (b @ b)), 1e-9))


class Linkage:
    """LD and distance between the SNPs of a cohort. Other variables are linked to nothing."""

    def __init__(self, data: Dataset, components: Callable[[], Floats], window: int) -> None:
        self.data, self.components, self.window = data, components, window
        self._columns, self._bits = snps.snps_of(data)
        if not _are_genotypes(data, self._columns):
            self._columns = self._columns[:0]
        self._is_snp = np.zeros(data.n_variables, bool)
        self._is_snp[self._columns] = True
        self._linked: dict[tuple[int, int], bool] = {}
        self._neighbors: dict[int, dict[int, float]] = {}

    def _bits_of(self, columns: Sequence[int] | NDArray[np.intp]) -> planes.Bits:
        return self._bits[np.searchsorted(self._columns, columns)]

    def _copies(self, columns: Sequence[int] | NDArray[np.intp]) -> NDArray[np.uint8]:
        return planes.unpack(self._bits_of(columns), self.data.n_samples)

    def is_snp(self, column: int) -> bool:
        return bool(self._is_snp[column])

    def r2(self, a: int, b: int) -> float:
        if not (self.is_snp(a) and self.is_snp(b)):
            return math.nan
        return float(snps.r_squared(self._bits_of([a]), self._bits_of([b]))[0])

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
            possible = self.could_be_near(a, b)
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
        r2 = snps.r_squared(self._bits_of(near[steps]), self._bits_of(near[steps + 1]))
        return bool(np.mean(r2 * self.data.n_samples > CHANCE) > 0.05)

    def _in_ld(self, a: int, b: int) -> bool:
        """Correlated alike in every class, and beyond ancestry: an interaction alone is not."""
        if self.r2(a, b) < LINKED_R2 / 2:
            return False
        copies, correlations = self._copies([a, b]), []
        both = (copies != MISSING).all(0)
        outcome = self.data.outcome
        for rows in (both & (outcome.codes == k) for k in range(len(outcome.labels))):
            if rows.sum() >= 30:
                x = np.column_stack([np.ones(rows.sum()), self.components()[rows]])
                counts = copies[:, rows].T.astype(float)
                correlations.append(_correlation(*(counts - x @ solve(x.T @ x, x.T @ counts)).T))
        least = max(min(correlations, default=0), -max(correlations, default=0), 0)
        return bool(least**2 >= max(LINKED_R2, CHANCE / both.sum()))

    def neighbors(self, column: int) -> dict[int, float]:
        """The other SNPs that are in LD with this one, with their r²."""
        if column not in self._neighbors:
            near = self.around(column, REACH * self.window)
            near = near if len(near) else self._columns  # without a position, any may be near
            own = self._copies([column])[0].view(np.int8)  # MISSING is then negative
            strata = planes.Strata(own, 3, np.zeros(len(own), np.uint8), 1)
            bits = self._bits
            if len(near) < len(bits):
                bits = View.of(bits).of_variables(np.searchsorted(self._columns, near))
            else:
                near = self._columns
            r2 = snps.r_squared_of_tables(strata.count(bits, 3)[..., 0])
            kept = (r2 >= max(NEIGHBOR_R2, CHANCE / len(own))) & (near != column)
            self._neighbors[column] = dict(zip(near[kept].tolist(), r2[kept].tolist(), strict=True))
        return self._neighbors[column]

    def could_be_near(self, a: int, b: int) -> bool:
        """Are they SNPs that are not known to be on different chromosomes?"""
        both = self.is_snp(a) and self.is_snp(b)
        return self.window > 0 and both and self.distance(a, b) != math.inf

    def _bridged(self, a: int, b: int) -> bool:
        """Is some third SNP in LD with both? One haplotype then spans all three."""
        if not self.could_be_near(a, b):
            return False
        first, second = self.neighbors(a), self.neighbors(b)
        weaker = {c: min(first[c], second[c]) for c in first.keys() & second.keys()}
        best = sorted(weaker, key=lambda c: (-weaker[c], self.data.names[c]))[:BRIDGES]
        return any(self._in_ld(a, c) and self._in_ld(b, c) for c in best)

    def loci(self, members: Sequence[int], bridges: bool = True) -> list[set[int]]:
        """The members, in groups that are linked directly or, with `bridges`, by other SNPs."""

        def together(a: int, b: int) -> bool:
            return self.linked(a, b) or (bridges and self._bridged(a, b))

        groups: list[set[int]] = []
        for a in members:
            joined = [group for group in groups if any(together(a, b) for b in group)]
            groups = [g for g in groups if g not in joined] + [{a}.union(*joined)]
        return groups

    def nearby(self, members: Sequence[int]) -> NDArray[np.intp]:
        """The SNPs in LD with those members that may share a chromosome with another."""
        found: set[int] = set()
        for a, b in itertools.permutations(members, 2):
            if self.could_be_near(a, b):
                found |= self.neighbors(a).keys()
        return np.array(sorted(found - set(members)), np.intp)

    def closest(self, members: Sequence[int]) -> tuple[float, float]:
        """The greatest r² and the least distance between any two members."""
        pairs = list(itertools.combinations(members, 2))
        r2 = np.fmax.reduce([math.nan, *itertools.starmap(self.r2, pairs)])
        distance = np.fmin.reduce([math.nan, *itertools.starmap(self.distance, pairs)])
        return float(r2), float(distance) if distance < math.inf else math.nan

    def shared(self, members: Sequence[int], others: Sequence[int]) -> int:
        """How many of `members` are linked to one of `others`."""
        return sum(any(self.linked(a, b) for b in others) for a in members)


def _are_genotypes(data: Dataset, columns: NDArray[np.intp]) -> bool:
    """A table's columns of 0, 1 and 2 may be clinical grades, which no haplotype links.

    They are taken for SNPs if they are named so, or are many and have the shares of genotypes.
    """
    if data.variants is not None or not len(columns) or data.labels[columns[0]][0] != "0":
        return True
    if all(SNP_NAME.match(data.names[column]) for column in columns.tolist()):
        return True
    counts = data.counts[columns].sum(axis=2)[:, :3]
    if len(columns) < FEWEST_UNNAMED or counts.shape[1] < 3:
        return False
    maf = snps.minor_allele_frequency(counts)
    expected = (2 * maf * (1 - maf) * counts.sum(axis=1))[maf > 0]
    inbreeding = abs(1 - counts[maf > 0, 1] / expected)
    return len(expected) > 0 and not HARDY_WEINBERG < np.median(inbreeding) < 1 - HARDY_WEINBERG
