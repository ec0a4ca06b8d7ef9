"""A data set with all that its refits adjust for."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pyepi.data.dataset import Dataset
from pyepi.data.planes import Codes
from pyepi.errors import InputError
from pyepi.genetics.ancestry import principal_components
from pyepi.stats.design import cell_indicators, standardised
from pyepi.stats.logistic import Design, Floats

if TYPE_CHECKING:
    import pandas as pd

    Covariates = str | Iterable[str] | pd.DataFrame | None

MAX_CATEGORIES = 200


class Background:
    """`covariates[column, sample]` has the user's, standardised, and then principal components."""

    def __init__(self, data: Dataset, covariates: Covariates, pcs: int | None, **how: Any) -> None:
        table = data.covariates if covariates is None else data.covariates_from(covariates)
        table = data.covariate_table([]) if table is None else table
        self.data, self.names = data, [str(name) for name in table]
        columns = [_numbers(values, str(name)) for name, values in table.items()]
        given = np.vstack([np.empty((0, data.n_samples)), *columns])
        self.complete = ~np.isnan(given).any(0)
        if len(set(data.y[self.complete])) < 2:
            worst = table.isna().sum().idxmax()
            raise InputError(
                f"Too few samples have every covariate to compare classes. Leave out {worst!r}."
            )
        self.components = principal_components(data, pcs, **how)
        self.covariates = np.vstack([*map(standardised, given), self.components.T])

    def design(self, codes: Codes, given: Iterable[Sequence[int]] = ()) -> Design:
        """The design of these members, also adjusted for the cells of each `given` set."""
        more = [cell_indicators(self.data.codes(columns)) for columns in given]
        covariates = np.vstack([self.covariates, *more]) if more else self.covariates
        return Design.of(codes, self.data.y, self.data.n_classes, covariates)

    @property
    def description(self) -> str:
        """Follows "Refitted" in a sentence."""
        count, lacking = self.components.shape[1], np.count_nonzero(~self.complete)
        pcs = [f"{count} principal component{'s' * (count > 1)}"] if count else []
        text = f"with {', '.join(self.names + pcs)}" if self.names or pcs else "without covariates"
        return text + f", leaving out {lacking:,} samples that lack a covariate" * bool(lacking)


def _numbers(values: pd.Series, name: str) -> Floats:
    """``[column, sample]``: numbers as they are, and a column for each category but the first."""
    if values.dtype.kind == "O" and values.dtype.name != "category":
        values = values.convert_dtypes()
    if values.dtype.kind in "biuf":
        numbers = values.to_numpy(float, na_value=np.nan)
        if np.isinf(numbers).any():
            raise InputError(f"The covariate {name!r} has an infinite value.")
        return numbers[None]
    codes, levels = values.factorize()
    if len(levels) > min(MAX_CATEGORIES, max(2, len(values) / 4)):
        raise InputError(
            f"The covariate {name!r} has {len(levels):,} categories, such as {levels[0]!r}, which "
            "is too many to adjust for. Group them, or give it as numbers."
        )
    return np.where(codes < 0, np.nan, codes == np.arange(1, len(levels))[:, None])
