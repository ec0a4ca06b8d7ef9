"""The selectors. For a measurement or survival, they count two classes of its residual."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

import pyepi
from pyepi.data.bins import DEFAULT_BINS
from pyepi.sklearn.base import Estimator


class _Selector(SelectorMixin, Estimator):
    _method: str

    def fit(self, X: Any, y: Any) -> Self:
        """Select among the columns of X, and return the fitted selector.

        Parameters
        ----------
        X : array or DataFrame of shape (samples, variables)
            The columns to select from.
        y : array of shape (samples,)
            The target: classes, a measurement, or a structured array of event and time.
        """
        data, _ = self._dataset(X, y)
        options = self.get_params()
        del options["bins"], options["outcome"]
        self.result_ = getattr(pyepi, self._method)(data, progress=False, **options)
        self.support_ = np.isin(data.names, self.result_.selected)
        self.scores_ = np.full(data.n_variables, np.nan)
        self.scores_[data.index(self.result_.columns["variable"])] = self.result_.columns["score"]
        return self

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self)
        return self.support_


class ReliefF(_Selector):
    """Keep the `keep` columns that `pyepi.relieff` ranks best.

    Parameters
    ----------
    keep, neighbors
        {shared}
    anchors : int, optional
        {shared}
        By default, those of all.
    bins, outcome, paper, seed, threads
        {shared}

    Attributes
    ----------
    scores_ : array of shape (variables,)
        The weight of each column.
    result_ : Selection
        The method's whole result.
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
        outcome: str = "auto",
        paper: bool = False,
        seed: int = 0,
        threads: int | None = None,
    ) -> None:
        self.keep, self.neighbors, self.anchors = keep, neighbors, anchors
        self.bins, self.outcome = bins, outcome
        self.paper, self.seed, self.threads = paper, seed, threads


class EvaporativeCooling(_Selector):
    """Keep the columns that `pyepi.evaporative_cooling` ends with.

    Parameters
    ----------
    keep, neighbors, batch
        {shared}
    anchors : int, optional
        {shared}
        By default, those of at most 5,000.
    bins, outcome, paper, seed, threads
        {shared}

    Attributes
    ----------
    scores_ : array of shape (variables,)
        The score of each column, or NaN if it evaporated.
    result_ : Selection
        The method's whole result.
    edges_ : dict
        The edges of each column that was binned, by its place. `transform` returns it unbinned.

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
        outcome: str = "auto",
        paper: bool = False,
        seed: int = 0,
        threads: int | None = None,
    ) -> None:
        self.keep, self.neighbors, self.batch, self.anchors = keep, neighbors, batch, anchors
        self.bins, self.outcome = bins, outcome
        self.paper, self.seed, self.threads = paper, seed, threads


class DassoMB(_Selector):
    """Keep the columns that `pyepi.dasso_mb` selects, which may be none.

    Parameters
    ----------
    level, prune_level
        {shared}
    max_order : {1, 2}
        With 2, pairs are candidates too, which finds those without main effects.
    max_subset, bins, outcome, paper, threads
        {shared}

    Attributes
    ----------
    scores_ : array of shape (variables,)
        The score of each column, or NaN if it was not selected.
    result_ : Selection
        The method's whole result.
    edges_ : dict
        The edges of each column that was binned, by its place. `transform` returns it unbinned.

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
        outcome: str = "auto",
        paper: bool = False,
        threads: int | None = None,
    ) -> None:
        self.level, self.prune_level = level, prune_level
        self.max_order, self.max_subset = max_order, max_subset
        self.bins, self.outcome, self.paper, self.threads = bins, outcome, paper, threads
