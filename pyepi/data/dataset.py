"""The data that every method takes."""

from __future__ import annotations

import dataclasses
import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from pyepi.data import planes
from pyepi.data.annotations import Annotations, Clusters, RawColumns
from pyepi.data.arrays import as_table, check_rows
from pyepi.data.chosen import ChosenColumns, among_of
from pyepi.data.covariates import for_everyone, raw_column, table_from
from pyepi.data.encode import encode_outcome, encode_table
from pyepi.data.frames import as_pandas
from pyepi.data.labelling import GENOTYPES, Labels
from pyepi.data.outcomes import Classes, Measurements, NoOutcome, Outcome, Survival
from pyepi.data.planes import MISSING, Bits, Codes, read_only
from pyepi.data.variables import Index, Variables, Variants, all_different, genome_sample
from pyepi.data.views import Packed, View
from pyepi.errors import InputError
from pyepi.journal import digest, remembered
from pyepi.limits import in_words

if TYPE_CHECKING:
    import pandas as pd

MAX_SAMPLES = 16_000_000  # the kernels count in floats, which are exact to 2**24
VAST_GENOTYPES = 40_000_000_000  # 10 GB
HASHED_AHEAD = 2_000_000  # bytes; fewer take about a millisecond
PARTS = ("variables", "outcome", "annotations", "notes", "genome", "everyone", "among")


class Dataset:
    """Discrete variables and the outcome of each sample.

    A data set never changes: `take`, `with_target` and `with_covariates` give new ones.

    Parameters
    ----------
    X : array or DataFrame of shape (samples, variables)
        The variables. Each distinct value of a column is a level, and NaN and None are missing.
    y : array of shape (samples,)
        Two or more classes, or a measurement: over 12 different numbers, unless they are at most
        32 whole ones. Samples without an outcome are dropped.
    names : list of str, optional
        The names of the variables: by default the DataFrame's columns, or X0, X1, ...
    covariates : DataFrame, optional
        What to adjust for, with a row for each sample. They are never searched.
    clusters : array of shape (samples,), optional
        Equal for rows that belong together, such as one patient's visits or a matched set.
    time : array of shape (samples,), optional
        For survival: the time of the event, where `y` is 1, or else of the last follow-up.

    Attributes
    ----------
    n_samples, n_variables : int
        The size of the data.
    names : list of str
        The name of each variable.
    samples : list of str, or None
        The ID of each sample, if the data has any.
    y : array of shape (samples,)
        Each sample's measurement, or its place in `classes`, of which 1 is the cases.
    classes : tuple of str
        The name of each class.
    covariates : DataFrame or None
        A copy of the covariates, with a row for each sample.
    variants : Variants or None
        For genotype files: each SNP's chromosome, position, counted allele and other allele.

    Examples
    --------
    >>> data = Dataset([[0, "a"], [1, "b"], [None, "b"]], [0, 1, 1], names=["snp", "drug"])
    >>> data.n_samples, data.n_variables, data.names
    (3, 2, ['snp', 'drug'])
    """

    variables: Variables
    outcome: Outcome
    annotations: Annotations
    notes: tuple[str, ...] = ()  # what reading and QC did to the data, a sentence each
    # Where the variables are a selection: those that it came from, which show ancestry.
    genome: Variables | None = None
    # Where the classes only stand for another outcome: the same variables in every sample that has
    # it. Verdicts come from there. Those are the classes at a survival horizon, or of a residual.
    everyone: Dataset | None = None
    among: int = 0  # if the outcome chose the variables: how many it chose from

    def __init__(
        self,
        X: Any,
        y: Any,
        names: Sequence[str] | None = None,
        *,
        covariates: pd.DataFrame | None = None,
        clusters: Any = None,
        time: Any = None,
    ) -> None:
        (X, names), covariates = as_table(X, names), as_pandas(covariates)
        check_rows(X, y, covariates, time=time, clusters=clusters)
        outcome = encode_outcome(y, time)
        bits, labels, plain = encode_table(X, names)
        own = None if covariates is None else covariates.copy()
        if clusters is not None:
            clusters = Clusters.of(str(getattr(clusters, "name", None) or "clusters"), clusters)
        known = Annotations(covariates=own, clusters=clusters)
        packed = Dataset._packed(bits, outcome, names, labels, None, known)
        packed = packed.replace(variables=dataclasses.replace(packed.variables, plain=plain))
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
        known = Annotations(samples, covariates)
        return cls._packed(bits, Classes(y.copy(), classes), names, labels, variants, known)

    @classmethod
    def _packed(
        cls,
        bits: Bits,
        outcome: Outcome,
        names: list[str],
        labels: list[Labels] | None,
        variants: Variants | None,
        annotations: Annotations,
    ) -> Dataset:
        n, covariates = len(outcome), annotations.covariates
        if not all_different(names):
            name, times = Counter(names).most_common(1)[0]
            raise InputError(f"{times} variables are named {name!r}. Give each its own name.")
        if bits.shape[::2] != (len(names), -(-n // 64)):
            raise InputError(f"The bits do not hold {len(names):,} × {n:,} codes.")
        if covariates is not None and len(covariates) != n:
            raise InputError(f"There are {len(covariates):,} rows of covariates for {n:,}.")
        variables = Variables(bits, n, names, labels or [GENOTYPES] * len(names), variants)
        return cls.of(variables, outcome, annotations)

    @classmethod
    def of(
        cls,
        variables: Variables,
        outcome: Outcome,
        annotations: Annotations,
        genome: Variables | None = None,
    ) -> Dataset:
        """Samples whose class is MISSING are dropped, and so are classes without a sample."""
        if len(outcome) > MAX_SAMPLES:
            raise InputError(f"There are {len(outcome):,} samples; the limit is {MAX_SAMPLES:,}.")
        known = np.flatnonzero(outcome.codes != MISSING)
        data = cls._joined(
            variables=variables,
            outcome=outcome.take(known),
            annotations=annotations,
            genome=genome,
        )
        if len(known) == len(outcome):
            return data
        return data.replace(outcome=outcome)._take_rows(known)

    @classmethod
    def _joined(cls, **parts: Any) -> Dataset:
        if not len(parts["variables"]):
            raise InputError("No variables are left to search.")
        data = cls.__new__(cls)
        vars(data).update(parts)
        return data

    def replace(self, **parts: Any) -> Dataset:
        """With other PARTS, for the same samples. A new outcome drops `everyone`."""
        if "outcome" in parts:
            parts = {"everyone": None} | parts
        data = self._joined(**{name: getattr(self, name) for name in PARTS} | parts)
        if data.bits is self.bits and data.labels is self.labels and data.outcome is self.outcome:
            is_same = data.names is self.names and data.annotations is self.annotations
            known = ("counts", "checksum") if is_same else ("counts",)  # each takes a pass
            vars(data).update({name: vars(self)[name] for name in known if name in vars(self)})
        return data

    def annotated(self, **parts: Any) -> Dataset:
        """With other parts of its `annotations`."""
        return self.replace(annotations=dataclasses.replace(self.annotations, **parts))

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
    def bits(self) -> Packed:
        """The packed codes. For large data, index it by variable, or use `numpy.asarray`."""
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
    def n_tested(self) -> int:
        """How many variables a search of them all must allow for."""
        return max(self.n_variables, self.among)

    @property
    def n_samples(self) -> int:
        return self.variables.n_samples

    @property
    def y(self) -> NDArray[Any]:
        """Each sample's measurement, or its place in `classes`, of which 1 is the cases."""
        return self.required_outcome().y

    def required_outcome(self) -> Outcome:
        """The `outcome`, for what cannot do without one."""
        if isinstance(self.outcome, NoOutcome):
            raise InputError("The data was read without an outcome. Read it again with a target.")
        return self.outcome

    @property
    def classes(self) -> Labels:
        if isinstance(self.outcome, Measurements):
            raise InputError(f"{self.outcome.name} is a measurement, so it has no classes.")
        return self.required_outcome().labels

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @property
    def class_sizes(self) -> Index:
        return self.outcome.sizes[: self.n_classes]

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
        count = partial(self._by_class().count, self.bits, self.width)
        return read_only(remembered(lambda: [count()], "counts", self)[0][:, 0])

    def _by_class(self) -> planes.Strata:
        codes, n_classes = self.outcome.codes, len(self.outcome.labels)
        return planes.Strata(np.zeros(self.n_samples, int), 1, codes, n_classes)

    @property
    def is_unread(self) -> bool:
        """Are the codes in files, over which no pass has been made?"""
        is_on_disk = isinstance(self.bits, View) and self.bits.store.is_on_disk
        return is_on_disk and "counts" not in vars(self)

    def survey(self, advance: Callable[[float], None]) -> None:
        """Work out `counts` and `checksum` in one pass. `advance` is told of the variables done."""
        strata, counts = self._by_class(), []

        def count(bits: Bits) -> None:
            counts.append(strata.count(bits, self.width)[:, 0])
            advance(len(bits))

        vars(self)["checksum"] = self._hashed(count)
        vars(self)["counts"] = read_only(np.concatenate(counts))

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
        if ahead := self.memo.pop("checksum", None):
            return str(ahead.result())
        return self._hashed(lambda bits: None)

    def hash_ahead(self) -> None:
        """Start on the `checksum` on another thread, since no two threads can share a hash."""
        is_begun = "checksum" in vars(self) or "checksum" in self.memo
        if isinstance(self.bits, View) or self.bits.nbytes < HASHED_AHEAD or is_begun:
            return
        from concurrent.futures import ThreadPoolExecutor

        thread = ThreadPoolExecutor(1)
        self.memo["checksum"] = thread.submit(self._hashed, lambda bits: None)
        thread.shutdown(wait=False)

    def _hashed(self, each_block: Callable[[Bits], None]) -> str:
        hashed = hashlib.sha256("\0".join(self.names).encode())
        hashed.update(self.outcome.digest())
        for block in planes.blocks_of(self.n_variables, self.bits.shape):
            bits = self.bits[block]
            hashed.update(bits.data)
            each_block(bits)
        hashed.update(self.annotations.digest)
        return hashed.hexdigest()

    @cached_property
    def fingerprint(self) -> str:
        """Tells apart the data sets that come from one, without a pass over their codes."""
        bins = [self.labels[i] for i in self.index(sorted(self.variables.measured))]
        return digest("\0".join(self.names), bins, self.outcome.digest())

    @cached_property
    def memo(self) -> dict[str, Any]:
        """What was worked out from this data set at some cost, such as its background."""
        return {}

    def index(self, names: str | Iterable[str]) -> Index:
        """The columns of the named variables.

        Parameters
        ----------
        names : str or list of str
            The names of variables.
        """
        names = [names] if isinstance(names, str) else list(names)
        columns = self.variables.index(names)
        if among := among_of(names):
            columns = chosen = columns.view(ChosenColumns)
            chosen.among = among
        return columns

    def codes(self, columns: Sequence[int] | Index | slice = slice(None)) -> Codes:
        """``codes[variable, sample]`` of some columns, a byte each, MISSING where missing."""
        return self.variables.codes(columns)

    def with_genome(self) -> Dataset:
        """The same samples, with the variables that these were chosen from, if they were."""
        return self if self.genome is None else self.replace(variables=self.genome)

    def selected_from(self, count: int) -> Dataset:
        """The same data, whose searches allow for the outcome having chosen from `count`."""
        everyone = self.everyone and self.everyone.replace(among=count)
        return self.replace(among=count, everyone=everyone)

    def take(self, *, columns: Any = None, rows: Any = None, note: str | None = None) -> Dataset:
        """Some of the variables and samples, each given as indices or as a mask.

        Ancestry and relatedness still come from all the variables. Rows cannot name the samples
        that were censored before a survival horizon: choose samples of such data in `read`.

        Parameters
        ----------
        columns : array of indices, or a mask, optional
            The variables to keep, by default all. `index` gives the indices of names.
        rows : array of indices, or a mask, optional
            The samples to keep, by default all.
        note : str, optional
            A sentence to add to what the data set prints.
        """
        data = self.replace(notes=(*self.notes, note)) if note else self
        if columns is not None:
            data = data._take_columns(np.arange(self.n_variables)[columns], remember=True)
            if isinstance(columns, ChosenColumns):
                data = data.selected_from(max(columns.among, self.among))
        if rows is not None:
            rows, everyone = np.arange(self.n_samples)[rows], data.everyone
            if everyone is not None and everyone.n_samples > self.n_samples:
                raise InputError(
                    "Taking rows would lose the samples that were censored before the horizon, "
                    "and short follow-up would look deadly. Read the data without `within`, or "
                    "choose the samples as you read it."
                )
            data = data._take_rows(rows).replace(everyone=everyone and everyone._take_rows(rows))
        return data

    @property
    def is_vast(self) -> bool:
        """Is a pass over it too long for a question about a few variables? See `only`."""
        return self.n_variables * self.n_samples >= VAST_GENOTYPES

    def only(self, names: Iterable[str]) -> Dataset:
        """Those of these variables that it has, as if `columns` had chosen them in reading."""
        places = self.variables.places
        return self.take(columns=sorted({places[name] for name in names if name in places}) or [0])

    def without(self, *, columns: Any = (), rows: Any = ()) -> Dataset:
        """Without some variables and samples, given as indices. Nothing more is made of them."""
        data = self
        if len(columns):
            data = data._take_columns(np.delete(np.arange(self.n_variables), columns), False)
        if len(rows):
            everyone = data.everyone
            if everyone is not None and isinstance(everyone.outcome, Survival):
                classed = np.flatnonzero(everyone.outcome.by_horizon() != MISSING)
                everyone = everyone.without(rows=classed[rows])
            data = data._take_rows(np.delete(np.arange(self.n_samples), rows))
            data = data.replace(everyone=everyone)
        return data

    def _take_columns(self, columns: Index, remember: bool) -> Dataset:
        variables = self.variables.take_columns(columns)
        if not all_different(variables.names):
            raise InputError("A variable is taken twice. Take each one once.")
        genome = self.genome or (self.variables if remember else None)
        if genome is not None and self.is_vast:
            genome = genome.take_columns(genome_sample(len(genome), self.n_samples))
        data = self.replace(
            variables=variables,
            genome=genome,
            everyone=self.everyone and self.everyone._take_columns(columns, remember),
        )
        if "counts" in vars(self):
            vars(data)["counts"] = read_only(self.counts[columns, : variables.width])
        return data

    def _take_rows(self, rows: Index) -> Dataset:
        if not len(rows):
            raise InputError("No samples are left.")
        genome = self.genome
        if genome is not None:
            genome = genome.take_columns(genome_sample(len(genome), len(rows))).take_rows(rows)
        return self.replace(
            variables=self.variables.take_rows(rows),
            outcome=self.outcome.take(rows),
            annotations=self.annotations.take(rows, self.n_samples),
            genome=genome,
        )

    def with_survival(self, survival: Survival) -> Dataset:
        """With other events and times for `everyone`, and so with other samples in the classes."""
        if self.everyone is None:
            return self.replace(outcome=survival)
        everyone = self.everyone.replace(outcome=survival)
        classes = Classes(survival.by_horizon(), self.classes)
        data = Dataset.of(everyone.variables, classes, everyone.annotations, everyone.genome)
        return data.replace(everyone=everyone, among=self.among)

    def with_target(self, y: Any) -> Dataset:
        """The same variables, not copied, with another `y`: numbers, or places in `classes`.

        Parameters
        ----------
        y : array of shape (samples,)
            The new outcome.
        """
        y = np.asarray(y)
        if isinstance(self.outcome, Measurements):
            if y.shape != self.y.shape or y.dtype.kind not in "biuf" or np.isnan(y).any():
                raise InputError(f"y must have a number for each of {self.n_samples:,} samples.")
            return self.replace(outcome=Measurements.of(y, self.outcome.name))
        if y.shape != self.y.shape or not np.isin(y, range(self.n_classes)).all():
            raise InputError(
                f"y must have a class from 0 to {self.n_classes - 1} for each of the "
                f"{self.n_samples:,} samples."
            )
        return self.replace(outcome=Classes.of(y.astype(np.uint8), self.classes))

    def covariate_table(self, names: str | Iterable[str]) -> pd.DataFrame:
        """Columns by name, unbinned, a row for each sample: numbers as floats, else text.

        They are looked for in `covariates`, in the files that were read (phenotypes, covariates,
        the table itself, the SEX of a .fam), and among the variables.

        Parameters
        ----------
        names : str or list of str
            The columns to give.

        Examples
        --------
        >>> Dataset([[0], [2]], [0, 1], names=["snp"]).covariate_table("snp")["snp"].tolist()
        [0.0, 2.0]
        """
        import pandas as pd

        wanted = [names] if isinstance(names, str) else list(names)
        return pd.DataFrame(
            {name: raw_column(self, name) for name in wanted}, range(self.n_samples)
        )

    def with_covariates(self, covariates: str | Iterable[str] | pd.DataFrame) -> Dataset:
        """With these columns as its `covariates`, and no longer among its variables.

        A DataFrame is indexed by sample ID, or has its rows in the data's order.

        Parameters
        ----------
        covariates : str, list of str, or DataFrame
            The names of columns that were read, or a table of new ones.
        """
        data = self.adjusted_for(covariates)
        assert data.annotations.covariates is not None
        asked = {*data.annotations.covariates.columns}
        for sheet in self.sheets:
            asked |= {sheet.names[i] for name in asked if (i := sheet.find(name)) is not None}
        return data.without(columns=[i for i, name in enumerate(self.names) if name in asked])

    def adjusted_for(self, covariates: str | Iterable[str] | pd.DataFrame) -> Dataset:
        """As `with_covariates`, but every variable stays."""
        if hasattr(covariates, "columns"):
            covariates = as_pandas(covariates)
        table = table_from(self, covariates).rename(columns=str)
        data = self.annotated(covariates=table)
        if self.everyone is None:
            return data
        if hasattr(covariates, "columns"):
            covariates = for_everyone(self.everyone, covariates, table)
        else:
            covariates = table.columns.tolist()
        return data.replace(everyone=self.everyone.adjusted_for(covariates))

    def __repr__(self) -> str:
        if self.is_unread:
            calls = f"{in_words(self.bits.nbytes)} that are read as they are needed"
        else:
            calls = f"{self.n_missing.sum() / (self.n_samples * self.n_variables):.1%} missing"
        head = (
            f"{self.n_samples:,} samples ({self.outcome}), {self.n_variables:,} variables, {calls}."
        )
        return "\n".join([head, *self.notes])


def _unpickled(parts: dict[str, Any]) -> Dataset:
    parts["variables"].lock()
    read_only(parts["outcome"].codes)
    return Dataset._joined(**parts)
