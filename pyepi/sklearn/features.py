"""A transformer that turns the interactions it finds into columns."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import TransformerMixin
from sklearn.utils.validation import _check_feature_names_in, check_is_fitted

import pyepi
from pyepi.data.bins import DEFAULT_BINS
from pyepi.data.dataset import Dataset
from pyepi.data.matching import match_levels
from pyepi.data.outcomes import Classes
from pyepi.data.planes import MISSING
from pyepi.errors import InputError, check_between, check_choice, check_count
from pyepi.inference.verdict import EVIDENCE
from pyepi.result import SetResult
from pyepi.sklearn.base import Array, Estimator
from pyepi.sklearn.scans import STATISTICS, adjusted_scans

COUNTING = ("exhaustive_igain", "mbs_igain")
FEW_UNKNOWN = 10  # samples; fewer with a new value may just be a rare level


class InteractionFeatures(TransformerMixin, Estimator):
    """Search for interactions in `fit`, and give each of their cells a 0/1 column.

    A sample that lacks a member, or falls in a cell that `fit` never saw, gets the cells' shares of
    the training samples. Values are matched however they are spelt: 1 is True, and male is Male.
    If nothing is found, the output is one column of zeros, so that the next step can still fit.

    Parameters
    ----------
    method : {"auto", "exhaustive_igain", "mbs_igain", "additive", "genotypic"}
        The last two are the adjusted statistics of `pyepi.scan`. "auto" runs `exhaustive_igain` for
        classes, and both of those for a measurement or survival.
    max_order : int
        The largest set. "additive" tests only pairs.
    evidence : {"interaction", "association", "none"}
        Use the sets with at least this verdict; with "none", every set that the search lists.
    keep : int
        At most this many of them, the best.
    max_unknown : float
        `transform` warns of values that `fit` never saw. It refuses them if they are over this
        share of a column's values, in ten samples or more: the column is then coded in another way.
    threshold : float
        {shared}
        The scans do not use it.
    alpha : float
        {shared}
        The scans do not use it.
    bins, outcome
        {shared}
    paper : bool
        {shared}
        The scans do not use it.
    threads
        {shared}

    Attributes
    ----------
    interactions_ : list of tuples of names
        The sets that have columns.
    result_ : Result
        The search's whole result.
    edges_ : dict
        The edges of each column that was binned, by its place.

    Examples
    --------
    >>> X = np.random.default_rng(0).integers(2, size=(200, 10))
    >>> InteractionFeatures().fit(X, X[:, 1] ^ X[:, 4]).get_feature_names_out().tolist()
    ['x1=0 & x4=0', 'x1=0 & x4=1', 'x1=1 & x4=0', 'x1=1 & x4=1']
    """

    def __init__(
        self,
        *,
        method: str = "auto",
        max_order: int = 2,
        evidence: str = "interaction",
        keep: int = 10,
        max_unknown: float = 0.25,
        threshold: float = 0.2,
        alpha: float = 54,
        bins: int = DEFAULT_BINS,
        outcome: str = "auto",
        paper: bool = False,
        threads: int | None = None,
    ) -> None:
        self.method, self.max_order, self.evidence, self.keep = method, max_order, evidence, keep
        self.max_unknown, self.threshold, self.alpha = max_unknown, threshold, alpha
        self.bins, self.outcome, self.paper, self.threads = bins, outcome, paper, threads

    def fit(self, X: Any, y: Any) -> Self:
        """Search the columns of X for interactions, and return the fitted transformer.

        Parameters
        ----------
        X : array or DataFrame of shape (samples, variables)
            The columns to search.
        y : array of shape (samples,)
            The target: classes, a measurement, or a structured array of event and time.
        """
        check_choice("method", self.method, ("auto", *COUNTING, *STATISTICS))
        check_choice("evidence", self.evidence, EVIDENCE)
        check_count("keep", self.keep)
        check_between("max_unknown", self.max_unknown, 0, 1)
        data, X = self._dataset(X, y, ensure_min_features=2)
        self.result_ = self._search(data)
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
        """Give an array of shape (samples, cells).

        Parameters
        ----------
        X : array or DataFrame of shape (samples, variables)
            The same columns as in `fit`.
        """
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
        """Give the name of each column of the output, such as ``rs1=0 & rs2=2``.

        Parameters
        ----------
        input_features : list of str, optional
            The names of the columns of X. By default, those that `fit` saw.
        """
        check_is_fitted(self)
        names = _check_feature_names_in(self, input_features)
        cells = [
            " & ".join(map("{}={}".format, names[columns], cell))
            for columns, seen, _ in self._cells
            for cell in seen
        ]
        return np.array(cells or ["no interaction"], object)

    def _search(self, data: Dataset) -> SetResult:
        method = self.method
        if method == "auto" and isinstance(data.outcome, Classes):
            method = "exhaustive_igain"
        if method not in COUNTING:
            statistics = STATISTICS if method == "auto" else (method,)
            return adjusted_scans(data, statistics, self.max_order, self.keep, self.threads)
        names = ("max_order", "threshold", "alpha", "paper", "threads")
        options = {name: getattr(self, name) for name in names} | {"top": max(self.keep, 100)}
        return getattr(pyepi, method)(data, progress=False, **options)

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
