"""pyepi's selectors and searches as scikit-learn transformers, for classification.

The methods need discrete variables. A numeric column with more than 12 different values is cut into
`bins` of equal frequency, at edges learnt in `fit`. In any other column each value is a level.
"""

import numbers
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

import pyepi
from pyepi.data.bins import DEFAULT_BINS, cut, equal_frequency
from pyepi.data.dataset import Dataset
from pyepi.data.encode import MAX_LEVELS, MAX_UNBINNED, encode_small, factorize
from pyepi.data.labelling import label
from pyepi.errors import check_choice, check_count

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
        for column, small in enumerate(encode_small(X)[1]):
            if small is None or len(small) > MAX_UNBINNED:
                places, found = factorize(X[:, column])
                if len(found) > MAX_UNBINNED and all(isinstance(v, numbers.Real) for v in found):
                    values = np.array([*found, np.nan])[places]
                    self.edges_[column] = equal_frequency(values, self.bins)
        binned = X.astype(np.result_type(X, np.float32)) if self.edges_ else X
        for column in self.edges_:
            places = self._levels(X, column)[0]
            binned[:, column] = np.where(places < 0, np.nan, places)
        return Dataset(binned, y, _check_feature_names_in(self)), X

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
    the training samples. If nothing is found, the output is one column of zeros, so that the next
    step can still fit.

    Parameters
    ----------
    method : {"exhaustive_igain", "mbs_igain"}
    evidence : {"interaction", "association", "none"}
        Use the sets with at least this verdict; with "none", every set that the search lists.
    keep : int
        At most this many of them, the best.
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
        threshold: float = 0.2,
        alpha: float = 54,
        bins: int = DEFAULT_BINS,
        paper: bool = False,
        threads: int | None = None,
    ) -> None:
        self.method, self.max_order, self.evidence, self.keep = method, max_order, evidence, keep
        self.threshold, self.alpha = threshold, alpha
        self.bins, self.paper, self.threads = bins, paper, threads

    def fit(self, X: Any, y: Any) -> Self:
        """Search the columns of X, of shape (samples, variables), for the classes y."""
        check_choice("method", self.method, ("exhaustive_igain", "mbs_igain"))
        check_choice("evidence", self.evidence, EVIDENCE)
        check_count("keep", self.keep)
        data, X = self._dataset(X, y, ensure_min_features=2)
        names = ("max_order", "threshold", "alpha", "paper", "threads")
        options = {name: getattr(self, name) for name in names} | {"top": max(self.keep, 100)}
        self.result_ = getattr(pyepi, self.method)(data, progress=False, **options)
        rows = zip(self.result_.columns["variables"], self.result_.columns["evidence"], strict=True)
        enough = EVIDENCE[: EVIDENCE.index(self.evidence) + 1]
        self.interactions_ = [members for members, verdict in rows if verdict in enough][
            : self.keep
        ]
        self._cells = []
        for columns in map(data.index, self.interactions_):
            cells, complete = self._labels(X, columns)
            seen, sizes = np.unique(cells[complete], axis=0, return_counts=True)
            self._cells.append((columns, seen, sizes / sizes.sum()))
        return self

    def transform(self, X: Any) -> NDArray[np.float64]:
        """An array of shape (samples, cells)."""
        check_is_fitted(self)
        X, blocks = self._validated(X, reset=False), []
        for columns, seen, shares in self._cells:
            found, row = np.unique(self._labels(X, columns)[0], axis=0, return_inverse=True)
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

    def _labels(self, X: Array, columns: NDArray[np.intp]) -> tuple[Array, NDArray[np.bool_]]:
        """``labels[sample, member]``, "" where missing; and the samples that have every member."""
        levels = (self._levels(X, column) for column in columns)
        labels = np.column_stack([np.array([*found, ""])[places] for places, found in levels])
        return labels, (labels != "").all(axis=1)
