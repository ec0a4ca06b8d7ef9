"""Finding the column that says which rows belong together: one patient's, or one matched set's."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyepi.data.annotations import Clusters
from pyepi.data.encode import MAX_UNBINNED, column_blocks, merge
from pyepi.data.planes import MISSING, Codes
from pyepi.errors import InputError
from pyepi.io.sheets import spelling
from pyepi.io.sheets.sheet import Sheet

FEWEST_NAMED = 5  # groups; with fewer, "patient" or "set" is a category
FEWEST_UNNAMED = 20  # groups; so many do not hold one case each by chance
LARGEST_SET = 11  # rows of a usual matched set: a case and ten controls
NEARLY_ALL = 0.9  # of the sets, as some lose their case or their controls

_SET = re.compile(
    r"(.*[\W_])?(match(ed|ing)?[\W_]?(set|pair|group|id|no|num(ber)?)|(pair|set)[\W_]?(id|no|num"
    r"(ber)?)|risk[\W_]?set|twin[\W_]?pair)([\W_]?id)?",
    re.IGNORECASE,
)
_PERHAPS_SET = re.compile(r"pair|set|match|subclass|strat(um|a)([\W_]?id)?", re.IGNORECASE)


class Grouping(NamedTuple):
    sheet: Sheet
    column: int
    kind: str  # in words

    @property
    def name(self) -> str:
        return self.sheet.names[self.column]

    def clusters(self) -> Clusters:
        places = _places(self.sheet, self.column)
        return Clusters.of(self.name, np.where(places < 0, np.nan, places))


def find(sheets: Sequence[Sheet], y: Codes | None, taken: Sequence[str]) -> list[Grouping]:
    """The columns that group the rows, but for those `taken`. The first holds all the others."""
    found = [each for sheet in sheets for each in _by_name(sheet) if each.name not in taken]
    if not found and y is not None and y[y != MISSING].max(initial=0) == 1:
        found = [each for sheet in sheets for each in _by_cases(sheet, y) if each.name not in taken]
        return sorted(found, key=lambda each: (each.sheet.blank(each.column).sum(), each.name))[:1]
    found.sort(key=lambda each: (each.clusters().codes.max(), each.name))
    for other in found[1:]:
        outer, inner = found[0].clusters().codes, other.clusters().codes
        if np.unique([outer, inner], axis=1).shape[1] > len(np.unique(inner)):
            raise InputError(
                f"Both {found[0].name!r} and {other.name!r} put rows together, in different ways. "
                "Name the one that does with --cluster, or add a column that joins them."
            )
    return found


def _places(sheet: Sheet, column: int) -> NDArray[np.intp]:
    """The group of each row, or -1. Letter case does not matter."""
    places, texts = sheet.distinct(column)
    absent = (spelling.DASHES | {"-9"}) if sheet.plink else spelling.DASHES
    keys = ["" if text in absent else text.casefold() for text in texts]
    return merge(places, keys, sorted(set(keys) - {""}))[0]


def _by_name(sheet: Sheet) -> Iterator[Grouping]:
    for column, name in enumerate(sheet.names):
        person, matched = spelling.is_person_id_name(name), _SET.fullmatch(name)
        if not (person or matched or _PERHAPS_SET.fullmatch(name)):
            continue
        sizes = np.bincount(_places(sheet, column) + 1)[1:]
        if len(sizes) < FEWEST_NAMED or sizes.max() == 1:
            continue
        if person:
            yield Grouping(sheet, column, "one person's rows")
        elif matched or (len(sizes) > MAX_UNBINNED and 2 <= np.median(sizes) <= LARGEST_SET):
            yield Grouping(sheet, column, "a matched set")


def _by_cases(sheet: Sheet, y: Codes) -> Iterator[Grouping]:
    """Columns with many small groups that each hold controls and the same number of cases."""
    known = np.flatnonzero(y != MISSING)
    # Rows that are enough for FEWEST_UNNAMED sets rule out a genotype or a grade at a glance.
    some = known[:: max(1, len(known) // (LARGEST_SET * FEWEST_UNNAMED))]
    for block in column_blocks(len(some), len(sheet.names)):
        cells = np.sort(sheet.cells[some, block], axis=0, kind="stable")
        varied = np.count_nonzero(cells[1:] != cells[:-1], axis=0) > MAX_UNBINNED
        for column in (block.start + np.flatnonzero(varied)).tolist():
            rows = known[~sheet.blank(column)[known]]
            _, groups = np.unique(sheet.cells[rows, column], return_inverse=True)
            if len(rows) >= NEARLY_ALL * len(known) and _is_matched(groups, y[rows]):
                yield Grouping(sheet, column, "a matched set")


def _is_matched(groups: NDArray[np.intp], y: Codes) -> bool:
    sizes, cases = np.bincount(groups), np.bincount(groups[y == 1], minlength=groups.max() + 1)
    usual = np.bincount(cases).argmax()
    alike = np.count_nonzero((cases == usual) & (sizes > cases))
    small = np.median(sizes) <= LARGEST_SET
    return bool(usual and small and alike >= max(FEWEST_UNNAMED, NEARLY_ALL * len(sizes)))
