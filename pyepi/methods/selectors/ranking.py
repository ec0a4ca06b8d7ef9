"""What the rankers share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyepi.data.dataset import Dataset
from pyepi.result import Selection
from pyepi.stats.scores import Floats

ALONE = "Each variable was scored alone, so a pure interaction is not seen."


def row_totals(terms: Floats) -> Floats:
    """Sums of rows that do not depend, even in the last bit, on how the levels are coded."""
    return np.einsum("vc->v", np.sort(terms, axis=1))


def ranking(
    data: Dataset,
    values: dict[str, Any],
    keep: int,
    summary: str,
    record: dict[str, Any],
    columns: NDArray[np.intp] | None = None,
) -> Selection:
    """The variables in `columns`, by default all, in order of ``values["score"]``."""
    columns = np.arange(data.n_variables) if columns is None else columns
    order = np.lexsort((data.name_ranks[columns], -values["score"]))
    names = list(map(data.names.__getitem__, columns[order].tolist()))
    table = {"variable": names} | {name: value[order] for name, value in values.items()}
    printed = tuple(name for name in table if not name.startswith("log10_"))
    return Selection(table, summary, record, printed, selected=names[:keep])
