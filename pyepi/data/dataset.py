"""The data that every method takes."""

from __future__ import annotations

import dataclasses
import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from pyepi.data import planes
from pyepi.data.annotations import Annotations, RawColumns
from pyepi.data.encode import encode_table, encode_target
from pyepi.data.labelling import GENOTYPES, Labels
from pyepi.data.outcomes import Classes
from pyepi.data.planes import MISSING, Bits, Codes, read_only
from pyepi.data.variables import Index, Variables, Variants, all_different
from pyepi.errors import InputError, suggestion

if TYPE_CHECKING:
    import pandas as pd

MAX_SAMPLES = 16_000_000  # the kernels count in floats, which are exact to 2**24
SUGGESTED = 5000  # variables whose names are offered for a misspelt column
PARTS = ("variables", "outcome", "annotations", "notes")


class Dataset:
    """Discrete variables and the class of each sample.

    A data set never changes: `take`, `with_target` and `with_covariates` give new ones.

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

    variables: Variables
    outcome: Classes
    annotations: Annotations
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
        own = None if covariates is None else covariates.copy()
        packed = Dataset.from_bits(bits, target, classes, names, labels, covariates=own)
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
    ) -> Dataset:
        """A data set from packed codes, genotypes unless `labels` says otherwise."""
        if not all_different(names):
            name, times = Counter(names).most_common(1)[0]
            raise InputError(f"{times} variables are named {name!r}. Give each its own name.")
        if covariates is not None and len(covariates) != len(y):
            raise InputError(f"There are {len(covariates):,} rows of covariates for {len(y):,}.")
        variables = Variables(bits, len(y), names, labels or [GENOTYPES] * len(names), variants)
        return cls.of(variables, y, classes, Annotations(samples, covariates))

    @classmethod
    def of(
        cls,
        variables: Variables,
        y: Codes,
        classes: Labels,
        annotations: Annotations,
        notes: tuple[str, ...] = (),
    ) -> Dataset:
        """Samples whose `y` is MISSING are dropped, and so are classes without a sample."""
        if len(y) > MAX_SAMPLES:
            raise InputError(f"There are {len(y):,} samples; the limit is {MAX_SAMPLES:,}.")
        known = np.flatnonzero(y != MISSING)
        outcome = Classes.of(y[known], classes)
        if len(known) < len(y):
            variables, annotations = variables.take_rows(known), annotations.take(known)
        return cls._joined(
            variables=variables, outcome=outcome, annotations=annotations, notes=notes
        )

    @classmethod
    def _joined(cls, **parts: Any) -> Dataset:
        if not len(parts["variables"]):
            raise InputError("No variables are left to search.")
        data = cls.__new__(cls)
        vars(data).update(parts)
        return data

    def replace(self, **parts: Any) -> Dataset:
        """With other `variables`, `outcome`, `annotations` or `notes`, for the same samples."""
        return self._joined(**{name: getattr(self, name) for name in PARTS} | parts)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise dataclasses.FrozenInstanceError(
            f"A Dataset cannot be changed, so {name!r} cannot be set. Make a new one with "
            "with_target, with_covariates or take."
        )

    def __delattr__(self, name: str) -> NoReturn:
        self.__setattr__(name, None)

    def __reduce__(self) -> tuple[Any, ...]:
        """Unpickled arrays are writeable, so they are locked again."""
        return _unpickled, ({name: getattr(self, name) for name in PARTS},)

    @property
    def bits(self) -> Bits:
        return self.variables.bits

    @property
    def names(self) -> list[str]:
        return self.variables.names

    @property
    def labels(self) -> list[Labels]:
        """``labels[variable][code]``. A code need not occur."""
        return self.variables.labels

    @property
    def variants(self) -> Variants | None:
        return self.variables.variants

    @property
    def width(self) -> int:
        return self.variables.width

    @property
    def name_ranks(self) -> Index:
        return self.variables.name_ranks

    @property
    def n_variables(self) -> int:
        return len(self.variables)

    @property
    def n_samples(self) -> int:
        return self.variables.n_samples

    @property
    def y(self) -> Codes:
        """Each sample's place in `classes`. Of two classes, 1 is the cases."""
        return self.outcome.codes

    @property
    def classes(self) -> Labels:
        return self.outcome.labels

    @property
    def n_classes(self) -> int:
        return len(self.outcome.labels)

    @property
    def class_sizes(self) -> Index:
        return self.outcome.sizes

    @property
    def samples(self) -> list[str] | None:
        """The ID of each sample, if the data has any."""
        return self.annotations.ids

    @property
    def covariates(self) -> pd.DataFrame | None:
        """A copy, with a row for each sample."""
        table = self.annotations.covariates
        return None if table is None else table.copy()

    @property
    def sheets(self) -> tuple[RawColumns, ...]:
        return self.annotations.sheets

    @cached_property
    def counts(self) -> NDArray[np.int32]:
        """``counts[variable, code, class]``, without the missing values."""
        everyone = planes.Strata(np.zeros(self.n_samples, int), 1, self.y, self.n_classes)
        return read_only(everyone.count(self.bits, self.width)[:, 0])

    @cached_property
    def n_levels(self) -> Index:
        """How many levels each variable shows; 1 if it is always missing."""
        return read_only(np.maximum(np.count_nonzero(np.einsum("vck->vc", self.counts), axis=1), 1))

    @cached_property
    def n_missing(self) -> Index:
        return read_only(self.n_samples - np.einsum("vck->v", self.counts).astype(np.intp))

    @cached_property
    def checksum(self) -> str:
        """SHA-256 of the names, the outcome, the codes and the covariates."""
        digest = hashlib.sha256("\0".join(self.names).encode())
        digest.update(self.outcome.digest())
        digest.update(self.bits.data)
        digest.update(self.annotations.digest)
        return digest.hexdigest()

    def index(self, names: str | Iterable[str]) -> Index:
        """The columns of the named variables."""
        return self.variables.index(names)

    def codes(self, columns: Sequence[int] | Index | slice = slice(None)) -> Codes:
        """``codes[variable, sample]`` of some columns, a byte each, MISSING where missing."""
        return self.variables.codes(columns)

    def take(self, *, columns: Any = None, rows: Any = None, note: str | None = None) -> Dataset:
        """Some of the variables and samples, each given as indices or as a mask."""
        variables, outcome, annotations = self.variables, self.outcome, self.annotations
        if columns is not None:
            variables = variables.take_columns(np.arange(self.n_variables)[columns])
            if not all_different(variables.names):
                raise InputError("A variable is taken twice. Take each one once.")
        if rows is not None:
            rows = np.arange(self.n_samples)[rows]
            if not len(rows):
                raise InputError("No samples are left.")
            variables, outcome = variables.take_rows(rows), outcome.take(rows)
            annotations = annotations.take(rows)
        notes = (*self.notes, note) if note else self.notes
        return self.replace(
            variables=variables, outcome=outcome, annotations=annotations, notes=notes
        )

    def with_target(self, y: Any) -> Dataset:
        """The same variables, not copied, with each sample's new place in `classes`."""
        codes = np.array(y, np.uint8)
        if codes.shape != self.y.shape or (codes != y).any() or codes.max() >= self.n_classes:
            raise InputError(
                f"y must have a class from 0 to {self.n_classes - 1} for each of the "
                f"{self.n_samples:,} samples."
            )
        return self.replace(outcome=Classes.of(codes, self.classes))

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
        table = self.annotations.covariates
        given = [] if table is None else list(table.columns)
        if table is not None and name in given:
            return table[name].array
        for sheet in self.sheets:
            if (column := sheet.find(name)) is not None:
                return sheet.values(column)
        if name not in self.variables.places:
            others = [*map(str, given), *(n for sheet in self.sheets for n in sheet.names)]
            advice = suggestion(name, others + self.names[:SUGGESTED])
            raise InputError(f"There is no column {name!r}. {advice}")
        [column] = self.index(name)
        labels = self.labels[column]
        try:
            values = np.array([*labels, np.nan], float)
        except ValueError:
            values = np.array([*labels, None])
        return values[np.minimum(self.codes([column])[0], len(labels))]

    def with_covariates(self, covariates: str | Iterable[str] | pd.DataFrame) -> Dataset:
        """With these columns as its `covariates`, and no longer among its variables.

        A DataFrame is indexed by sample ID, or has its rows in the data's order.
        """
        table = self.covariates_from(covariates).rename(columns=str)
        asked = {*table.columns}
        for sheet in self.sheets:
            asked |= {sheet.names[i] for n in table.columns if (i := sheet.find(n)) is not None}
        searched = np.array([name not in asked for name in self.names])
        other = self if searched.all() else self.take(columns=searched)
        return other.replace(annotations=dataclasses.replace(self.annotations, covariates=table))

    def covariates_from(self, covariates: Any) -> pd.DataFrame:
        """From names or a DataFrame, a table with a row for each sample, in the data's order."""
        if not hasattr(covariates, "columns"):
            if np.ndim(covariates) > 1:
                raise InputError("Give covariates as a list of names, or as a DataFrame.")
            return self.covariate_table(covariates)
        table: pd.DataFrame = covariates
        if self.samples and table.index.is_unique:
            if set(self.samples) <= set(table.index):
                return table.loc[self.samples]
            if not table.index.equals(table.reset_index(drop=True).index):
                raise InputError(
                    "The index of the covariates must hold every sample's ID, or count the rows "
                    "from 0."
                )
        if len(table) != self.n_samples:
            raise InputError(f"There are {len(table):,} rows of covariates for {self.n_samples:,}.")
        return table

    def __repr__(self) -> str:
        missing = self.n_missing.sum() / (self.n_samples * self.n_variables)
        head = (
            f"{self.n_samples:,} samples ({self.outcome}), {self.n_variables:,} variables, "
            f"{missing:.1%} missing."
        )
        return "\n".join([head, *self.notes])


def _unpickled(parts: dict[str, Any]) -> Dataset:
    read_only(parts["variables"].bits)
    read_only(parts["outcome"].codes)
    return Dataset._joined(**parts)


def _reordered(first: pd.Index, second: pd.Index) -> bool:
    return not first.equals(second) and set(first) == set(second)
