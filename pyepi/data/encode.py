"""From columns of values to codes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pyepi.data.planes import MISSING, Codes
from pyepi.errors import InputError

MAX_LEVELS = 255
MAX_CLASSES = 32

Labels = tuple[str, ...]


def encode_column(values: Any, name: str, limit: int = MAX_LEVELS) -> tuple[Codes, Labels]:
    """The codes of one column, and the label of each code."""
    import pandas as pd

    codes, levels = pd.factorize(pd.Series(values), sort=True)
    if len(levels) > limit:
        raise InputError(
            f"{name} has {len(levels):,} different values; the limit is {limit}. Bin it first."
        )
    labels = tuple(f"{level:g}" if isinstance(level, float) else str(level) for level in levels)
    return np.where(codes < 0, MISSING, codes).astype(np.uint8), labels


def encode_target(values: Any) -> tuple[Codes, Labels]:
    """The class of each sample, MISSING where unknown. Of two classes, 1 is the cases."""
    return encode_column(values, "The target", MAX_CLASSES)


def encode_table(table: Any, names: Sequence[str]) -> tuple[Codes, list[Labels]]:
    """``codes[variable, sample]`` and the labels of a DataFrame or a 2-D array."""
    columns = [column for _, column in table.items()] if hasattr(table, "items") else table.T
    encoded = [encode_column(column, name) for column, name in zip(columns, names, strict=True)]
    return np.array([codes for codes, _ in encoded]), [labels for _, labels in encoded]
