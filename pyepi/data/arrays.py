"""Checks on the arrays and frames that a user makes a data set from."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from pyepi.data.frames import as_pandas
from pyepi.errors import InputError


def as_table(X: Any, names: Sequence[str] | None) -> tuple[Any, list[str]]:
    """A DataFrame or a 2-D array, and a name for each of its columns."""
    X = as_pandas(X)
    if hasattr(X, "toarray"):
        X = X.toarray()
    if not hasattr(X, "ndim"):
        X = np.array(X, dtype=object)
    if X.ndim != 2 or 0 in X.shape:
        raise InputError(f"X must have samples in rows and variables in columns: {X.shape}.")
    if names is None:
        names = getattr(X, "columns", [f"X{i}" for i in range(X.shape[1])])
    written = [str(name) for name in names]
    if len(written) != X.shape[1]:
        raise InputError(f"There are {len(written):,} names for {X.shape[1]:,} columns.")
    return X, written


def check_rows(X: Any, y: Any, covariates: Any, **optional: Any) -> None:
    """Rows are paired by position, so each array has X's, and no pandas index says otherwise."""
    columns = {"y": y} | {name: values for name, values in optional.items() if values is not None}
    for name, values in columns.items():
        if np.ndim(values) != 1 or len(values) != len(X):
            raise InputError(f"{name} must have one value for each of the {len(X):,} rows of X.")
    given = {"X": X, **columns, "covariates": covariates}
    indexes = [(name, values.index) for name, values in given.items() if hasattr(values, "iloc")]
    for name, index in indexes[1:]:
        first, usual = indexes[0]
        if not index.equals(usual) and set(index) == set(usual):
            raise InputError(
                f"{first} and {name} index the same samples in different orders. "
                f"Use {name}.loc[{first}.index]."
            )
