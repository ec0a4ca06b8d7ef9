"""Finding covariates by name, and lining a table of them up with the samples."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from pyepi.data.outcomes import Survival
from pyepi.data.planes import MISSING
from pyepi.errors import InputError, suggestion

if TYPE_CHECKING:
    import pandas as pd

    from pyepi.data.dataset import Dataset

SUGGESTED = 5000  # variables whose names are offered for a misspelt column


def raw_column(data: Dataset, name: str) -> Any:
    """See `Dataset.covariate_table`."""
    table = data.annotations.covariates
    given = [] if table is None else list(table.columns)
    if table is not None and name in given:
        return table[name].array
    for sheet in data.sheets:
        if (column := sheet.find(name)) is not None:
            return sheet.values(column)
    if name not in data.variables.places:
        others = [*map(str, given), *(n for sheet in data.sheets for n in sheet.names)]
        advice = suggestion(name, others + data.names[:SUGGESTED])
        raise InputError(f"There is no column {name!r}. {advice}")
    [column] = data.index(name)
    labels = data.labels[column]
    try:
        values = np.array([*labels, np.nan], float)
    except ValueError:
        values = np.array([*labels, None])
    return values[np.minimum(data.codes([column])[0], len(labels))]


def table_from(data: Dataset, covariates: Any) -> pd.DataFrame:
    """From names or a DataFrame, a table with a row for each sample, in the data's order."""
    if not hasattr(covariates, "columns"):
        if np.ndim(covariates) > 1:
            raise InputError("Give covariates as a list of names, or as a DataFrame.")
        return data.covariate_table(covariates)
    table: pd.DataFrame = covariates
    if data.samples and table.index.is_unique:
        if set(data.samples) <= set(table.index):
            return table.loc[data.samples]
        if not table.index.equals(table.reset_index(drop=True).index):
            raise InputError(
                "The index of the covariates must hold every sample's ID, or count the rows from 0."
            )
    if len(table) != data.n_samples:
        raise InputError(f"There are {len(table):,} rows of covariates for {data.n_samples:,}.")
    return table


def for_everyone(everyone: Dataset, given: Any, own: pd.DataFrame) -> pd.DataFrame:
    """Covariates with a row for the censored too, which is empty unless `given` has it."""
    assert isinstance(everyone.outcome, Survival)
    if everyone.samples and given.index.is_unique and own.index.isin(everyone.samples).all():
        return given.reindex(everyone.samples)
    classed = np.flatnonzero(everyone.outcome.by_horizon() != MISSING)
    return own.set_axis(classed).reindex(range(everyone.n_samples))
