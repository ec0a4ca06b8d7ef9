"""What the user says about the cells of the tables, over what would be inferred."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from pyepi.errors import InputError, check_choice
from pyepi.io.sheets import spelling
from pyepi.io.sheets.columns import as_list
from pyepi.io.sheets.meaning import TYPES, Declared
from pyepi.io.sheets.sheet import Sheet

EVERY_COLUMN = "*"


class CellOptions(NamedTuple):
    """Each mapping is by the name of a column, in any letter case."""

    types: Mapping[str, str]
    levels: Mapping[str, Sequence[str]]
    missing: Mapping[str, Sequence[str]]
    decimal: str | None

    @classmethod
    def of(
        cls,
        types: Mapping[str, str] | None,
        categorical: str | Iterable[str] | None,
        levels: Mapping[str, Iterable[Any]] | None,
        missing: Any,
        decimal: str | None,
    ) -> CellOptions:
        """From the arguments of `pyepi.read`."""
        for option, given in (("types", types), ("levels", levels)):
            if not isinstance(given, Mapping | None):
                raise InputError(f"{option} must be a dict, by the name of the column.")
        stated = {str(name): kind for name, kind in (types or {}).items()}
        for name in as_list(categorical):
            if stated.setdefault(name, "category") != "category":
                raise InputError(f"{name!r} cannot be both categorical and a {stated[name]}.")
        for name, kind in stated.items():
            check_choice(f"The type of {name}", kind, TYPES)
        if decimal is not None:
            check_choice("decimal", decimal, (".", ","))
        by_column = missing if isinstance(missing, Mapping) else {EVERY_COLUMN: missing}
        return cls(stated, _lists(levels or {}), _lists(by_column), decimal)

    @property
    def names(self) -> list[str]:
        """The columns that they speak of."""
        return [*self.types, *self.levels, *(n for n in self.missing if n != EVERY_COLUMN)]

    def apply(self, sheet: Sheet) -> Sheet:
        declared = dict(sheet.declared)

        def declare(name: str, **what: Any) -> None:
            if (column := sheet.find(name)) is not None:
                own = sheet.names[column]
                declared[own] = replace(declared.get(own, Declared()), **what)

        for name, kind in self.types.items():
            declare(name, type=kind)
        for name, levels in self.levels.items():
            declare(name, order=tuple(map(spelling.tidy, levels)))
        own = {
            i: words for name, words in self.missing.items() if (i := sheet.find(name)) is not None
        }
        sheet = replace(sheet, declared=declared, decimal=self.decimal or sheet.decimal)
        return sheet.with_missing(self.missing.get(EVERY_COLUMN, ())).with_missing_in(own)


def _lists(given: Mapping[Any, Any]) -> dict[str, list[str]]:
    return {str(name): as_list(values) for name, values in given.items()}
