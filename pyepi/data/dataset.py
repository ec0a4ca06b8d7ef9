"""The data that every method takes."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pyepi.data import planes, spelling
from pyepi.data.encode import Labels, encode_table, encode_target
from pyepi.data.planes import MISSING, Bits, Codes
from pyepi.data.sheet import Sheet, locate
from pyepi.errors import InputError, suggestion

if TYPE_CHECKING:
    import pandas as pd

MAX_SAMPLES = 16_000_000  # the kernels count in floats, which are exact to 2**24
GENOTYPES = ("0", "1", "2")


@dataclass(frozen=True)
class Variants:
    """Where each SNP lies. Its code is the number of copies of its `counted` allele."""

    chromosome: NDArray[Any]
    position: NDArray[np.int64]
    counted: NDArray[Any]
    other: NDArray[Any]

    def take(self, index: NDArray[np.intp]) -> Variants:
        return Variants(**{field: values[index] for field, values in vars(self).items()})


class Dataset:
    """Discrete variables and the class of each sample.

    Parameters
    ----------
    X : array or DataFrame of shape (samples, variables)
        Each distinct value of a column is a level. NaN and None are missing.
    y : array of shape (samples,)
        Two or more classes. Samples without one are dropped.
    names : list of str, optional
        By default the DataFrame's columns, or X0, X1, ...
    covariates : DataFrame, optional
        One row per sample. They are never searched.

    Examples
    --------
    >>> data = Dataset([[0, "a"], [1, "b"], [None, "b"]], [0, 1, 1], names=["snp", "drug"])
    >>> data.n_samples, data.n_variables, data.names
    (3, 2, ['snp', 'drug'])
    """

    bits: Bits  # see pyepi.data.planes
    y: Codes  # each sample's place in `classes`; of two classes, 1 is the cases
    classes: Labels
    names: list[str]
    labels: list[Labels]  # labels[variable][code]; a code need not occur
    samples: list[str] | None
    variants: Variants | None
    covariates: pd.DataFrame | None
    sheets: tuple[Sheet, ...]  # the raw columns of the files, a row for each sample
    notes: tuple[str, ...]  # what reading and QC did to the data, a sentence each

    def __init__(
        self,
        X: Any,
        y: Any,
        names: Sequence[str] | None = None,
        *,
        covariates: pd.DataFrame | None = None,
    ) -> None:
        if hasattr(X, "toarray"):
            X = X.toarray()
        if not hasattr(X, "ndim"):
            X = np.array(X, dtype=object)
        if X.ndim != 2 or 0 in X.shape:
            raise InputError(f"X must have samples in rows and variables in columns: {X.shape}.")
        if np.ndim(y) != 1 or len(y) != len(X):
            raise InputError(f"y must have one value for each of the {len(X):,} rows of X.")
        if hasattr(X, "iloc") and hasattr(y, "iloc") and _reordered(X.index, y.index):
            raise InputError("X and y index the same samples in different orders. Use y[X.index].")
        if names is None:
            names = getattr(X, "columns", [f"X{i}" for i in range(X.shape[1])])
        names = [str(name) for name in names]
        if len(names) != X.shape[1]:
            raise InputError(f"There are {len(names):,} names for {X.shape[1]:,} columns.")
        target, classes = encode_target(y)
        bits, labels = encode_table(X, names)
        packed = Dataset.from_bits(bits, target, classes, names, labels, covariates=covariates)
        vars(self).update(vars(packed))

    @classmethod
    def from_bits(
        cls,
        bits: Bits,
        y: Codes,
        classes: Labels,
        names: list[str],
        labels: list[Labels] | None = None,
        *,
        samples: list[str] | None = None,
        variants: Variants | None = None,
        covariates: pd.DataFrame | None = None,
        sheets: tuple[Sheet, ...] = (),
        notes: tuple[str, ...] = (),
        names_differ: bool = False,
    ) -> Dataset:
        """A data set from packed codes, genotypes unless `labels` says otherwise.

        Samples whose `y` is MISSING are dropped, and so are classes without a sample.
        With `names_differ`, the caller has made sure that no name is repeated.
        """
        _check_shape(len(y), names, covariates)
        if not names_differ and not all_different(names):
            name, times = Counter(names).most_common(1)[0]
            raise InputError(f"{times} variables are named {name!r}. Give each its own name.")
        known = np.flatnonzero(y != MISSING)
        present, y_known = np.unique(y[known], return_inverse=True)
        if len(present) < 2:
            found = f"only the class {classes[present[0]]!r}" if len(present) else "no values"
            raise InputError(f"The target has {found}. Two or more classes are needed.")
        self = cls.__new__(cls)
        self.bits, self.samples, self.covariates, self.sheets = bits, samples, covariates, sheets
        if len(known) < len(y):
            self.bits, self.samples, self.covariates, self.sheets = self._rows(known)
        self.y, self.classes = y_known.astype(np.uint8), tuple(classes[k] for k in present)
        self.names, self.labels = names, labels or [GENOTYPES] * len(names)
        self.variants, self.notes = variants, notes
        return self

    @property
    def n_samples(self) -> int:
        return len(self.y)

    @property
    def n_variables(self) -> int:
        return len(self.names)

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @cached_property
    def class_sizes(self) -> NDArray[np.intp]:
        return np.bincount(self.y)

    @cached_property
    def width(self) -> int:
        """Every code is below this."""
        return max(1, max(map(len, self.labels)))

    @cached_property
    def counts(self) -> NDArray[np.int32]:
        """``counts[variable, code, class]``, without the missing values."""
        everyone = planes.Strata(np.zeros(self.n_samples, int), 1, self.y, self.n_classes)
        return everyone.count(self.bits, self.width)[:, 0]

    @cached_property
    def n_levels(self) -> NDArray[np.intp]:
        """How many levels each variable shows; 1 if it is always missing."""
        return np.maximum(np.count_nonzero(np.einsum("vck->vc", self.counts), axis=1), 1)

    @cached_property
    def n_missing(self) -> NDArray[np.intp]:
        return self.n_samples - np.einsum("vck->v", self.counts).astype(np.intp)

    @cached_property
    def name_ranks(self) -> NDArray[np.intp]:
        """Each variable's place in the order of names, which breaks every tie."""
        ranks = np.empty(self.n_variables, np.intp)
        ranks[sorted(range(self.n_variables), key=self.names.__getitem__)] = range(len(ranks))
        return ranks

    @cached_property
    def checksum(self) -> str:
        """SHA-256 of the names, the codes and the classes."""
        digest = hashlib.sha256("\0".join(self.names).encode())
        digest.update(self.y.data)
        digest.update(self.bits.data)
        return digest.hexdigest()

    @cached_property
    def _places(self) -> dict[str, int]:
        return dict(zip(self.names, range(self.n_variables), strict=True))

    def index(self, names: str | Iterable[str]) -> NDArray[np.intp]:
        """The columns of the named variables."""
        wanted = [names] if isinstance(names, str) else [str(name) for name in names]
        for name in wanted:
            if name not in self._places:
                raise InputError(f"There is no variable {name!r}. {suggestion(name, self.names)}")
        return np.array([self._places[name] for name in wanted], np.intp)

    def codes(self, columns: Sequence[int] | NDArray[np.intp] | slice = slice(None)) -> Codes:
        """``codes[variable, sample]`` of some columns, a byte each, MISSING where missing."""
        index = columns if isinstance(columns, slice) else np.asarray(columns, np.intp)
        return planes.unpack(self.bits[index], self.n_samples)

    def take(self, *, columns: Any = None, rows: Any = None, note: str | None = None) -> Dataset:
        """Some of the variables and samples, each given as indices or as a mask."""
        bits, samples, covariates, sheets = self.bits, self.samples, self.covariates, self.sheets
        y, names, labels, variants = self.y, self.names, self.labels, self.variants
        if rows is not None:
            rows = np.arange(self.n_samples)[rows]
            if not len(rows):
                raise InputError("No samples are left.")
            y, (bits, samples, covariates, sheets) = y[rows], self._rows(rows)
        if columns is not None:
            columns = np.arange(self.n_variables)[columns]
            bits, variants = bits[columns], variants and variants.take(columns)
            names, labels = [names[i] for i in columns], [labels[i] for i in columns]
        return Dataset.from_bits(
            bits,
            y,
            self.classes,
            names,
            labels,
            samples=samples,
            variants=variants,
            covariates=covariates,
            sheets=sheets,
            notes=(*self.notes, note) if note else self.notes,
        )

    def with_target(self, y: Codes) -> Dataset:
        """The same variables, not copied, with other class codes: for permutations."""
        other = Dataset.__new__(Dataset)
        stale = ("class_sizes", "counts", "checksum")
        vars(other).update({key: value for key, value in vars(self).items() if key not in stale})
        other.y = y
        return other

    def covariate_table(self, names: str | Iterable[str]) -> pd.DataFrame:
        """Columns by name, unbinned, a row for each sample: numbers as floats, else text.

        They are looked for in `covariates`, in the files that were read (phenotypes, covariates,
        the table itself, the SEX of a .fam), and among the variables.

        >>> Dataset([[0], [2]], [0, 1], names=["snp"]).covariate_table("snp")["snp"].tolist()
        [0.0, 2.0]
        """
        import pandas as pd

        wanted = [names] if isinstance(names, str) else list(names)
        return pd.DataFrame({name: self._raw(name) for name in wanted}, range(self.n_samples))

    def _raw(self, name: str) -> Any:
        given = [] if self.covariates is None else list(self.covariates.columns)
        if self.covariates is not None and name in given:
            return self.covariates[name].array
        if any(sheet.find(name) is not None for sheet in self.sheets):
            sheet, column = locate(self.sheets, name)
            return sheet.values(column)
        if name not in self._places:
            others = [*map(str, given), *(n for sheet in self.sheets for n in sheet.names)]
            raise InputError(
                f"There is no column {name!r}. {suggestion(name, others + self.names[:5000])}"
            )
        labels, codes = self.labels[self._places[name]], self.codes(self.index(name))[0]
        numbers = np.array([*map(spelling.number, labels), np.nan])
        values = np.array([*labels, None]) if np.isnan(numbers[:-1]).any() else numbers
        return values[np.minimum(codes, len(labels))]

    def with_covariates(self, names: str | Iterable[str]) -> Dataset:
        """With these columns as its `covariates`, and no longer among its variables."""
        table = self.covariate_table(names)
        asked = {*table.columns}
        for sheet in self.sheets:
            asked |= {sheet.names[i] for n in table.columns if (i := sheet.find(n)) is not None}
        searched = np.array([name not in asked for name in self.names])
        other = self.take(columns=None if searched.all() else searched)
        other.covariates = table
        return other

    def _rows(
        self, rows: NDArray[np.intp]
    ) -> tuple[Bits, list[str] | None, pd.DataFrame | None, tuple[Sheet, ...]]:
        return (
            planes.take_samples(self.bits, rows),
            None if self.samples is None else [self.samples[i] for i in rows],
            None if self.covariates is None else self.covariates.iloc[rows],
            tuple(sheet.take(rows=rows) for sheet in self.sheets),
        )

    def __repr__(self) -> str:
        sizes = zip(self.classes, self.class_sizes, strict=True)
        missing = self.n_missing.sum() / (self.n_samples * self.n_variables)
        head = (
            f"{self.n_samples:,} samples ({', '.join(f'{name}: {n:,}' for name, n in sizes)}), "
            f"{self.n_variables:,} variables, {missing:.1%} missing."
        )
        return "\n".join([head, *self.notes])


def _reordered(first: pd.Index, second: pd.Index) -> bool:
    return not first.equals(second) and set(first) == set(second)


def all_different(names: list[str]) -> bool:
    """Sorting the hashes takes a third of the time of building a set of half a million names."""
    hashes = np.sort(np.fromiter(map(hash, names), np.int64, len(names)))
    return bool((hashes[1:] != hashes[:-1]).all()) or len(set(names)) == len(names)


def _check_shape(n_samples: int, names: list[str], covariates: pd.DataFrame | None) -> None:
    if not names:
        raise InputError("No variables are left to search.")
    if n_samples > MAX_SAMPLES:
        raise InputError(f"There are {n_samples:,} samples; the limit is {MAX_SAMPLES:,}.")
    if covariates is not None and len(covariates) != n_samples:
        raise InputError(f"There are {len(covariates):,} rows of covariates for {n_samples:,}.")
