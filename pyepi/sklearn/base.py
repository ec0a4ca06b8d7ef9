"""What the estimators share: from scikit-learn's X and y to a data set."""

import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import _check_feature_names_in, check_consistent_length, validate_data

from pyepi.data.annotations import Annotations
from pyepi.data.bins import cut, equal_frequency
from pyepi.data.dataset import Dataset
from pyepi.data.encode import (
    MAX_CLASSES,
    MAX_LEVELS,
    MAX_UNBINNED,
    encode_outcome,
    encode_small,
    encode_table,
    encode_target,
    factorize,
)
from pyepi.data.labelling import label
from pyepi.data.outcomes import Classes, Measurements, Outcome
from pyepi.data.variables import Variables, all_different
from pyepi.errors import InputError, check_choice, check_count

Array = NDArray[Any]

OUTCOMES = ("auto", "classes", "measured")


class Estimator(BaseEstimator):
    bins: int
    outcome: str

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _validated(self, X: Any, *y: Any, **checks: Any) -> Any:
        if hasattr(X, "iloc") and not all(isinstance(t, np.dtype) for t in np.ravel(X.dtypes)):
            X = X.astype(object).where(X.notna(), np.nan)  # pandas' own types have their own NA
        return validate_data(self, X, *y, dtype=None, ensure_all_finite="allow-nan", **checks)

    def _with_outcome(self, X: Any, y: Any, **checks: Any) -> tuple[Array, Outcome]:
        check_choice("outcome", self.outcome, OUTCOMES)
        if not getattr(getattr(y, "dtype", None), "names", None):
            X, y = self._validated(X, y, **checks)
            return X, _outcome(y, self.outcome)
        if self.outcome != "auto":
            raise InputError(f"y has events and times, so outcome cannot be {self.outcome!r}.")
        X = self._validated(X, "no_validation", **checks)
        check_consistent_length(X, y)
        return X, _survival(y)

    def _dataset(self, X: Any, y: Any, **checks: Any) -> tuple[Dataset, Array]:
        """The data with measurements binned, and X as an array."""
        check_count("bins", self.bins, 2, MAX_LEVELS - 1)
        X, outcome = self._with_outcome(X, y, ensure_min_samples=2, **checks)
        self.edges_: dict[int, Array] = {}
        names, measured = list(map(str, _check_feature_names_in(self))), {}
        if not all_different(names):
            raise InputError("Two columns of X have the same name. Give each its own.")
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
        bits, labels, plain = encode_table(binned, names)
        variables = Variables(bits, len(X), names, labels, plain=plain, measured=measured)
        return Dataset.of(variables, outcome, Annotations()), X

    def _levels(self, X: Array, column: int) -> tuple[NDArray[np.intp], list[str]]:
        """Each sample's place among the labels of a column, or -1 if it is missing."""
        places, found = factorize(X[:, column])
        if column in self.edges_:
            return cut(np.array([*found, np.nan], float)[places], self.edges_[column].tolist(), "")
        return places, [label(value) for value in found]


def _outcome(y: Array, kind: str) -> Outcome:
    """Classes or a measurement, of the `kind` that is one of OUTCOMES."""
    if kind == "measured" and y.dtype == object and all(isinstance(v, numbers.Real) for v in y):
        y = y.astype(float)
    are_numbers = y.dtype.kind in "biuf"
    if kind == "measured" and not are_numbers:
        raise InputError("With outcome='measured', y must be numbers.")
    if kind == "measured" or (kind == "auto" and are_numbers and _is_measured(y)):
        return Measurements.of(y, "y")
    check_classification_targets(y)
    return Classes(*encode_target(y))


def _is_measured(y: Array) -> bool:
    return type_of_target(y) == "continuous" or len(np.unique(y)) > MAX_CLASSES


def _survival(y: Array) -> Outcome:
    """From two fields, as scikit-survival has them: whether the event was seen, and the time."""
    fields = [y[name] for name in y.dtype.names or ()]
    if len(fields) != 2 or y.ndim != 1:
        raise InputError("For survival, y must have two fields: the event, and then the time.")
    event, time = fields[::-1] if fields[1].dtype == bool else fields
    if not np.isin(event, (0, 1)).all() or not event.any():
        raise InputError(
            "The first field of y must be True for the event and False for the censored, with at "
            "least one event."
        )
    if (time != time).any():
        raise InputError("A time in y is missing. Leave those samples out.")
    return encode_outcome(event.astype(bool), time)
