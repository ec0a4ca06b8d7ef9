"""The variables that are searched, without any outcome."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from pyepi.data import planes
from pyepi.data.chromosomes import ChromosomeSet
from pyepi.data.labelling import Labels
from pyepi.data.planes import Codes, read_only
from pyepi.data.views import Packed, View
from pyepi.errors import InputError, suggestion

Index = NDArray[np.intp]
Floats = NDArray[np.float64]

UNPLACED = ("0", "", ".")  # as the name of a chromosome
MANY_NAMES = 100_000  # a dict of more takes too much memory
GENOME_GENOTYPES = 1_000_000_000  # 250 MB
GENOME_VARIANTS = (5_000, 100_000)  # the fewest and the most, whatever that takes


@dataclass(frozen=True)
class Variants:
    """Where each SNP lies. Its code is the number of copies of its `counted` allele."""

    chromosome: NDArray[Any]
    position: NDArray[np.int64]
    counted: NDArray[Any]
    other: NDArray[Any]
    species: ChromosomeSet = field(default_factory=ChromosomeSet)

    @cached_property
    def runs(self) -> tuple[list[Any], Index]:
        """Each stretch of variants on one chromosome: its name, and where it starts."""
        first = np.ones(len(self.chromosome), bool)
        first[1:] = self.chromosome[1:] != self.chromosome[:-1]
        return self.chromosome[first].tolist(), np.flatnonzero(first)

    def take(self, index: Index) -> Variants:
        arrays = (self.chromosome, self.position, self.counted, self.other)
        chromosome, position, counted, other = (values[index] for values in arrays)
        return Variants(chromosome, position, counted, other, self.species)


class DosageReader(Protocol):
    def dosages(self, variants: Index, samples: Index) -> Floats: ...


class Origin(NamedTuple):
    """Where imputed variables and their samples lie in the files that they were read from."""

    files: DosageReader
    variants: Index  # -1 for an exposure
    samples: Index


class _Places(Mapping[str, int]):
    """The place of each name, in a quarter of the memory of a dict."""

    def __init__(self, names: list[str]) -> None:
        hashes = _hashes(names)
        self._names, self._order = names, np.argsort(hashes)
        self._sorted = hashes[self._order]

    def __getitem__(self, name: str) -> int:
        at = int(self._sorted.searchsorted(hash(name)))
        while at < len(self) and self._sorted[at] == hash(name):
            if self._names[self._order[at]] == name:
                return int(self._order[at])
            at += 1
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process hashes in another way."""
        return _Places, (self._names,)


@dataclass(frozen=True, eq=False, repr=False)
class Variables:
    """Packed codes with their names, labels and positions."""

    bits: Packed  # see pyepi.data.planes and pyepi.data.views
    n_samples: int
    names: list[str]
    labels: list[Labels]  # labels[variable][code]; a code need not occur
    variants: Variants | None = None
    # The names of those that are no genotypes, though their labels (AA, AC) could be.
    plain: frozenset[str] = field(default=frozenset(), kw_only=True)
    # By name, the values of each variable that was cut into bins; NaN where missing.
    measured: Mapping[str, NDArray[np.float64]] = field(default_factory=dict)
    from_cross: bool = False  # markers of a cross, which are often typed in only some animals
    removed: frozenset[str] = frozenset()  # the names of those that failed QC
    beside: frozenset[str] = frozenset()  # exposures that were added after reading
    origin: Origin | None = None  # if the files have dosages, of which `bits` are the best guesses

    def __post_init__(self) -> None:
        self.lock()

    def lock(self) -> None:
        if not isinstance(self.bits, View):
            read_only(self.bits)

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def width(self) -> int:
        """Every code is below this."""
        return max(1, max(map(len, self.labels)))

    @cached_property
    def name_ranks(self) -> Index:
        """Each variable's place in the order of names, which breaks every tie."""
        ranks = np.empty(len(self), np.intp)
        ranks[sorted(range(len(self)), key=self.names.__getitem__)] = np.arange(len(self))
        return read_only(ranks)

    @cached_property
    def places(self) -> Mapping[str, int]:
        """The column of each name."""
        if len(self) > MANY_NAMES:
            return _Places(self.names)
        return dict(zip(self.names, range(len(self)), strict=True))

    def index(self, names: str | Iterable[str]) -> Index:
        wanted = [names] if isinstance(names, str) else [str(name) for name in names]
        columns = list(map(self.places.get, wanted))
        for name, column in zip(wanted, columns, strict=True):
            if name in self.removed:
                raise InputError(f"QC removed {name!r}. Relax the limit that it failed.")
            if column is None:
                raise InputError(f"There is no variable {name!r}. {suggestion(name, self.names)}")
        return np.array(columns, np.intp)

    def codes(self, columns: Sequence[int] | Index | slice = slice(None)) -> Codes:
        index = columns if isinstance(columns, slice) else np.asarray(columns, np.intp)
        return planes.unpack(self.bits[index], self.n_samples)

    def dosages(self, columns: Sequence[int] | Index) -> Floats | None:
        """``dosages[column, sample]``, or None if the data has only calls.

        A dosage is the expected number of copies of the counted allele, or NaN. They are read from
        the files, which for a VCF takes a pass over it, so ask for all that you need at once.

        Parameters
        ----------
        columns : array of int
            A few variables.
        """
        if self.origin is None:
            return None
        index = np.asarray(columns, np.intp)
        variants = self.origin.variants[index]
        dosages = self.origin.files.dosages(np.maximum(variants, 0), self.origin.samples)
        exposures = self.codes(index[variants < 0])
        dosages[variants < 0] = np.where(exposures == planes.MISSING, np.nan, exposures)
        return dosages

    def level_names(self, column: int) -> Sequence[str]:
        """What each code stands for. A SNP's levels are its genotypes, such as A/G."""
        if self.variants is None or self.names[column] in self.beside:
            return self.labels[column]
        other, counted = self.variants.other[column], self.variants.counted[column]
        return [f"{other}/{other}", "/".join(sorted([other, counted])), f"{counted}/{counted}"]

    def take_columns(self, columns: Index) -> Variables:
        names = [self.names[i] for i in columns]
        return replace(
            self,
            bits=View.of(self.bits).of_variables(columns).settled(),
            names=names,
            labels=[self.labels[i] for i in columns],
            variants=self.variants and self.variants.take(columns),
            measured={name: self.measured[name] for name in self.measured.keys() & names},
            origin=self.origin and self.origin._replace(variants=self.origin.variants[columns]),
        )

    def take_rows(self, rows: Index) -> Variables:
        return replace(
            self,
            bits=View.of(self.bits).of_samples(rows).settled(),
            n_samples=len(rows),
            measured={name: values[rows] for name, values in self.measured.items()},
            origin=self.origin and self.origin._replace(samples=self.origin.samples[rows]),
        )


def genome_sample(n_variants: int, n_samples: int) -> Index:
    """Enough variants, evenly spread, to show the samples' ancestry and relatedness."""
    count = min(n_variants, int(np.clip(GENOME_GENOTYPES // n_samples, *GENOME_VARIANTS)))
    return np.arange(count) * n_variants // count


def all_different(names: list[str]) -> bool:
    """Sorting the hashes takes a third of the time of building a set of half a million names."""
    hashes = np.sort(_hashes(names))
    return bool((hashes[1:] != hashes[:-1]).all()) or len(set(names)) == len(names)


def _hashes(names: list[str]) -> NDArray[np.int64]:
    return np.fromiter(map(hash, names), np.int64, len(names))
