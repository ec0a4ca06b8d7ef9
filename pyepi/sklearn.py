"""pyepi's selectors and searches as scikit-learn transformers, for classification.

The methods need discrete variables. A numeric column with more than 12 different values is cut into
`bins` of equal frequency, at edges learnt in `fit`. In any other column each value is a level.
"""

import dataclasses
import numbers
import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

import pyepi
from pyepi.data.bins import DEFAULT_BINS, cut, equal_frequency
from pyepi.data.dataset import Dataset
from pyepi.data.encode import MAX_LEVELS, MAX_UNBINNED, encode_small, factorize
from pyepi.data.labelling import label
from pyepi.data.matching import match_levels
from pyepi.data.planes import MISSING
from pyepi.errors import InputError, check_between, check_choice, check_count

try:
    from sklearn.base import BaseEstimator, TransformerMixin
    from sklearn.feature_selection import SelectorMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import _check_feature_names_in, check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        "pyepi.sklearn needs scikit-learn 1.6 or later. Install it with: "
        "pip install 'pyepi[sklearn]'"
    ) from error

__all__ = ["DassoMB", "EvaporativeCooling", "InteractionFeatures", "ReliefF"]

Array = NDArray[Any]

EVIDENCE = ("interaction", "association", "none")  # strongest first
FEW_UNKNOWN = 10  # samples; fewer with a new value may just be a rare level


class _Base(BaseEstimator):
    bins: int

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _validated(self, X: Any, *y: Any, **checks: Any) -> Any:
        if hasattr(X, "iloc") and not all(isinstance(t, np.dtype) for t in np.ravel(X.dtypes)):
            X = X.astype(object).where(X.notna(), np.nan)  # pandas' own types have their own NA
        return validate_data(self, X, *y, dtype=None, ensure_all_finite="allow-nan", **checks)

    def _dataset(self, X: Any, y: Any, **checks: Any) -> tuple[Dataset, Array]:
        """The data with measurements binned, and X as an array."""
        check_count("bins", self.bins, 2, MAX_LEVELS - 1)
        X, y = self._validated(X, y, ensure_min_samples=2, **checks)
        check_classification_targets(y)
        self.edges_: dict[int, Array] = {}
        names, measured = _check_feature_names_in(self), {}
        for column, small in enumerate(encode_small(X)[1]):
            if small is None or len(small) > MAX_UNBINNED:
                places, found = factorize(X[:, column])
                if len(found) > MAX_UNBINNED and all(isinstance(v, numbers.Real) for v in found):
                    values = measured[names[column]] = np.array([*found, np.nan], float)[places]
                    self.edges_[column] = equal_frequency(values, self.bins)
        binned = X.astype(np.result_type(X, np.float32)) if self.edges_ else X
        for column in self.edges_:
            places = self._levels(X, column)[0]
            binned[:, column] = np.where(places < 0, np.nan, places)
        data = Dataset(binned, y, names)
        return data.replace(variables=dataclasses.replace(data.variables, measured=measured)), X

    def _levels(self, X: Array, column: int) -> tuple[NDArray[np.intp], list[str]]:
        """Each sample's place among the labels of a column, or -1 if it is missing."""
        places, found = factorize(X[:, column])
        if column in self.edges_:
            return cut(np.array([*found, np.nan], float)[places], self.edges_[column].tolist(), "")
        return places, [label(value) for value in found]


class _Selector(SelectorMixin, _Base):
    _method: str

    def fit(self, X: Any, y: Any) -> Self:
        """Select among the columns of X, of shape (samples, variables), for the classes y."""
        data, _ = self._dataset(X, y)
        options = {name: value for name, value in self.get_params().items() if name != "bins"}
        self.result_ = getattr(pyepi, self._method)(data, progress=False, **options)
        self.support_ = np.isin(data.names, self.result_.selected)
        self.scores_ = np.full(data.n_variables, np.nan)
        self.scores_[data.index(self.result_.columns["variable"])] = self.result_.columns["score"]
        return self

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self)
        return self.support_


class ReliefF(_Selector):
    """Keep the `keep` columns that `pyepi.relieff` ranks best. The other options are its own.

    Attributes
    ----------
    scores_ : array of shape (variables,)
    result_ : Selection
    edges_ : dict
        The edges of each column that was binned, by its place. `transform` returns it unbinned.

    Examples
    --------
    >>> X = np.random.default_rng(0).integers(2, size=(200, 10))
    >>> ReliefF(keep=2).fit(X, X[:, 1] ^ X[:, 4]).get_feature_names_out().tolist()
    ['x1', 'x4']
    """

    _method = "relieff"

    def __init__(
        self,
        *,
        keep: int = 100,
        neighbors: float | None = None,
        anchors: int | None = None,
        bins: int = DEFAULT_BINS,
        paper: bool = False,
        seed: int = 0,
        threads: int | None = None,
    ) -> None:
        self.keep, self.neighbors, self.anchors = keep, neighbors, anchors
        self.bins, self.paper, self.seed, self.threads = bins, paper, seed, threads


class EvaporativeCooling(_Selector):
    """Keep the columns that `pyepi.evaporative_cooling` ends with. The options are its own.

    The attributes are those of `ReliefF`; `scores_` is NaN for a column that evaporated.

    Examples
    --------
    >>> X = np.random.default_rng(0).integers(2, size=(200, 10))
    >>> EvaporativeCooling(keep=2).fit(X, X[:, 1] ^ X[:, 4]).get_support(indices=True).tolist()
    [1, 4]
    """

    _method = "evaporative_cooling"

    def __init__(
        self,
        *,
        keep: int = 100,
        neighbors: float | None = None,
        batch: float | None = None,
        anchors: int | None = None,
        bins: int = DEFAULT_BINS,
        paper: bool = False,
        seed: int = 0,
        threads: int | None = None,
    ) -> None:
        self.keep, self.neighbors, self.batch, self.anchors = keep, neighbors, batch, anchors
        self.bins, self.paper, self.seed, self.threads = bins, paper, seed, threads


class DassoMB(_Selector):
    """Keep the columns that `pyepi.dasso_mb` selects, which may be none. The options are its own.

    The attributes are those of `ReliefF`; `scores_` is NaN for a column that was not selected.

    Examples
    --------
    >>> X = np.random.default_rng(0).integers(2, size=(200, 10))
    >>> DassoMB().fit_transform(X, X[:, 1] & X[:, 4]).shape
    (200, 2)
    """

    _method = "dasso_mb"

    def __init__(
        self,
        *,
        level: float | None = None,
        prune_level: float = 0.01,
        max_order: int = 1,
        max_subset: int | None = None,
        bins: int = DEFAULT_BINS,
        paper: bool = False,
        threads: int | None = None,
    ) -> None:
        self.level, self.prune_level = level, prune_level
        self.max_order, self.max_subset = max_order, max_subset
        self.bins, self.paper, self.threads = bins, paper, threads


class InteractionFeatures(TransformerMixin, _Base):
    """Search for interactions in `fit`, and give each of their cells a 0/1 column.

    A sample that lacks a member, or falls in a cell that `fit` never saw, gets the cells' shares of
    the training samples. Values are matched however they are spelt: 1 is True, and male is Male.
    If nothing is found, the output is one column of zeros, so that the next step can still fit.

    Parameters
    ----------
    method : {"exhaustive_igain", "mbs_igain"}
    evidence : {"interaction", "association", "none"}
        Use the sets with at least this verdict; with "none", every set that the search lists.
    keep : int
        At most this many of them, the best.
    max_unknown : float
        `transform` warns of values that `fit` never saw. It refuses them if they are over this
        share of a column's values, in ten samples or more: the column is then coded in another way.
    bins : int
        Into how many bins of equal frequency a measurement is cut.
    max_order, threshold, alpha, paper, threads
        As for the method.

    Attributes
    ----------
    interactions_ : list of tuples of names
    result_ : Result
    edges_ : dict

    Examples
    --------
    >>> X = np.random.default_rng(0).integers(2, size=(200, 10))
    >>> InteractionFeatures().fit(X, X[:, 1] ^ X[:, 4]).get_feature_names_out().tolist()
    ['x1=0 & x4=0', 'x1=0 & x4=1', 'x1=1 & x4=0', 'x1=1 & x4=1']
    """

    def __init__(
        self,
        *,
        method: str = "exhaustive_igain",
        max_order: int = 2,
        evidence: str = "interaction",
        keep: int = 10,
        max_unknown: float = 0.25,
        threshold: float = 0.2,
        alpha: float = 54,
        bins: int = DEFAULT_BINS,
        paper: bool = False,
        threads: int | None = None,
    ) -> None:
        self.method, self.max_order, self.evidence, self.keep = method, max_order, evidence, keep
        self.max_unknown, self.threshold, self.alpha = max_unknown, threshold, alpha
        self.bins, self.paper, self.threads = bins, paper, threads

    def fit(self, X: Any, y: Any) -> Self:
        """Search the columns of X, of shape (samples, variables), for the classes y."""
        check_choice("method", self.method, ("exhaustive_igain", "mbs_igain"))
        check_choice("evidence", self.evidence, EVIDENCE)
        check_count("keep", self.keep)
        check_between("max_unknown", self.max_unknown, 0, 1)
        data, X = self._dataset(X, y, ensure_min_features=2)
        names = ("max_order", "threshold", "alpha", "paper", "threads")
        options = {name: getattr(self, name) for name in names} | {"top": max(self.keep, 100)}
        self.result_ = getattr(pyepi, self.method)(data, progress=False, **options)
        rows = zip(self.result_.columns["variables"], self.result_.columns["evidence"], strict=True)
        enough = EVIDENCE[: EVIDENCE.index(self.evidence) + 1]
        self.interactions_ = [members for members, verdict in rows if verdict in enough][
            : self.keep
        ]
        members = data.index({name for members in self.interactions_ for name in members})
        self._known = {column: self._learn(X, data, column) for column in members.tolist()}
        self._cells, labels = [], self._labels(X)
        for columns in map(data.index, self.interactions_):
            cells = np.column_stack([labels[column] for column in columns])
            seen, sizes = np.unique(cells[(cells != "").all(axis=1)], axis=0, return_counts=True)
            self._cells.append((columns, seen, sizes / sizes.sum()))
        return self

    def transform(self, X: Any) -> NDArray[np.float64]:
        """An array of shape (samples, cells)."""
        check_is_fitted(self)
        X, blocks = self._validated(X, reset=False), []
        labels = self._labels(X)
        for columns, seen, shares in self._cells:
            cells = np.column_stack([labels[column] for column in columns])
            found, row = np.unique(cells, axis=0, return_inverse=True)
            inside = (found[:, None] == seen).all(axis=2)
            blocks.append(np.where(inside.any(axis=1, keepdims=True), inside, shares)[row.ravel()])
        return np.hstack(blocks or [np.zeros((len(X), 1))])

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Such as ``rs1=0 & rs2=2``."""
        check_is_fitted(self)
        names = _check_feature_names_in(self, input_features)
        cells = [
            " & ".join(map("{}={}".format, names[columns], cell))
            for columns, seen, _ in self._cells
            for cell in seen
        ]
        return np.array(cells or ["no interaction"], object)

    def _learn(self, X: Array, data: Dataset, column: int) -> dict[str, str]:
        """The level that the search gave to each value of a column, or "" if it was missing."""
        places, found = self._levels(X, column)
        if column in self.edges_:
            return {text: text for text in found}
        present, rows = np.unique(places, return_index=True)
        codes = data.codes([column])[0, rows].tolist()
        return {
            found[place]: "" if code == MISSING else data.labels[column][code]
            for place, code in zip(present.tolist(), codes, strict=True)
            if place >= 0
        }

    def _labels(self, X: Array) -> dict[int, Array]:
        """By column, the level of each sample; "" where it is missing, or unknown to `fit`."""
        labels = {}
        for column, known in self._known.items():
            places, found = self._levels(X, column)
            levels = match_levels(found, known)
            if unknown := [i for i, level in enumerate(levels) if level is None]:
                share = np.isin(places[places >= 0], unknown)
                self._report_unknown(column, [found[i] for i in unknown], share)
            labels[column] = np.array([*(level or "" for level in levels), ""])[places]
        return labels

    def _report_unknown(self, column: int, values: list[str], rows: NDArray[np.bool_]) -> None:
        message = (
            f"In {_check_feature_names_in(self)[column]}, {rows.sum():,} of {len(rows):,} samples "
            f"have a value that fit never saw ({', '.join(values[:5])}); it saw "
            f"{', '.join(list(self._known[column])[:12])}."
        )
        if rows.sum() >= FEW_UNKNOWN and rows.mean() > self.max_unknown:
            raise InputError(f"{message} Code the column as it was, or raise max_unknown.")
        warnings.warn(f"{message} They count as missing.", UserWarning, stacklevel=2)
