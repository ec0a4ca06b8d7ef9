"""What every reading asks of columns: their names, whether they are IDs, and open questions."""

from collections.abc import Iterable

import numpy as np

from pyepi.data import labelling
from pyepi.data.chosen import ChosenName
from pyepi.data.description import ColumnDescription
from pyepi.data.encode import MAX_UNBINNED
from pyepi.errors import InputError
from pyepi.io.sheets import spelling
from pyepi.io.sheets.sheet import Sheet


def refuse_unclear(descriptions: Iterable[ColumnDescription]) -> None:
    """Ask the first question, and say if there are more."""
    unclear = [each for each in descriptions if each.role == "unclear"]
    if len(unclear) > 1:
        others = ", ".join(each.name for each in unclear[1:6])
        raise InputError(
            f"{unclear[0].remarks} Other columns are unclear too, such as {others}: "
            "`pyepi describe` shows them all."
        )
    if unclear:
        raise InputError(unclear[0].remarks)


def is_named_id(sheet: Sheet, column: int) -> bool:
    name = sheet.names[column]
    if not spelling.is_id_name(name) and name != "(column 1)":
        return False
    places, found = sheet.distinct(column)
    return len(found) == int(np.count_nonzero(places >= 0)) > 1 or len(found) > MAX_UNBINNED


def as_list(names: str | Iterable[object] | None) -> list[str]:
    """One name or several, as a list."""
    if names is None:
        return []
    several = isinstance(names, Iterable) and not isinstance(names, str)
    listed = names if several else [names]
    return [name if isinstance(name, ChosenName) else labelling.label(name) for name in listed]
