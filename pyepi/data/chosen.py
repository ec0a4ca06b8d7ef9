"""Names and columns that remember how many variables the outcome chose them from.

A search of a shortlist that was picked by looking at the outcome has, in effect, tested all the
variables. The memory is in each name, so it lasts through slicing, sorting and joining lists.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np


class ChosenName(str):
    among: int

    @classmethod
    def of(cls, name: str, among: int) -> ChosenName:
        chosen = cls(name)
        chosen.among = among
        return chosen


class ChosenColumns(np.ndarray):
    """The columns of chosen names, on their way to `Dataset.take`."""

    among: int

    def __array_finalize__(self, source: Any) -> None:
        self.among = getattr(source, "among", 0)


def as_name(name: object) -> str:
    return name if isinstance(name, ChosenName) else str(name)


def among_of(names: str | Iterable[object] | None) -> int:
    """How many variables any of these names were chosen from; 0 if none was chosen."""
    listed = [names] if isinstance(names, str) or names is None else names
    return max((name.among for name in listed if isinstance(name, ChosenName)), default=0)
