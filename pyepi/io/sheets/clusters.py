"""Finding the column that says which rows belong together: one patient's, or one matched set's."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyepi.data.annotations import MOST_SETS, Clusters, count_matched_sets
from pyepi.data.encode import MAX_UNBINNED, column_blocks, merge
from pyepi.data.patterns import Pattern
from pyepi.data.planes import MISSING, Codes
from pyepi.data.variables import Index
from pyepi.errors import InputError
from pyepi.io.sheets import spelling
from pyepi.io.sheets.joining import identity_of
from pyepi.io.sheets.meaning import MAX_CATEGORIES
from pyepi.io.sheets.sheet import Sheet

FEWEST_NAMED = 5  # groups; with fewer, even a column named like an ID is a category
FEWEST_UNNAMED = 20  # groups; so many do not hold one case each by chance
LARGEST_SET = 11  # rows of a usual matched set: a case and ten controls
NEARLY_ALL = 0.9  # of the rows have a group

PERSON, MATCHED = "one person", "one matched set"

_LONG_ID = Pattern(r".{3,}id", re.IGNORECASE)
_NO_PERSON = Pattern(
    r"site|cent(er|re)|hosp|clinic|ward|region|countr|batch|plate|visit|^(fid|s|index|#)$",
    re.IGNORECASE,
)
_MEASURED = Pattern(r"(\b|_)(age|bmi|weight|height|year|dose|score)s?(\b|_)", re.IGNORECASE)
_PERHAPS_SET = Pattern(r"pair|set|match|subclass|strat(um|a)([\W_]?id)?", re.IGNORECASE)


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


def person_column(sheet: Sheet, id_column: str | None, spoken: Collection[int]) -> int | None:
    """The column of IDs that repeat, if there is one.

    Where no name says whose they are, it is the most varied column of IDs, unless that is one of
    places or batches, or the user has `spoken` of it as a variable.
    """
    for each in by_name(sheet, id_column):
        if each.kind == PERSON:
            return each.column
    ids = [i for i, name in enumerate(sheet.names) if spelling.is_id_name(name)]
    if not all(_repeats(sheet.cells[:, i]) for i in ids):
        return None
    sizes = {i: _sizes(sheet, i) for i in ids if not spelling.is_set_name(sheet.names[i])}
    best = max(sizes, key=lambda i: len(sizes[i]), default=None)
    if best is None or id_column or best in spoken or _NO_PERSON.search(sheet.names[best]):
        return None
    repeated = len(sizes[best]) > MAX_UNBINNED and not _within_families(sheet, best)
    return best if repeated else None


def nested(found: list[Grouping]) -> list[Grouping]:
    """With the one first whose groups hold those of all the others."""
    found = sorted(found, key=lambda each: (each.clusters().codes.max(), each.name))
    for other in found[1:]:
        outer, inner = found[0].clusters().codes, other.clusters().codes
        if np.unique([outer, inner], axis=1).shape[1] > len(np.unique(inner)):
            raise InputError(
                f"Both {found[0].name!r} and {other.name!r} put rows together, in different ways. "
                "Name the one that does with --cluster, or add a column that joins them."
            )
    return found


def notes(found: Sequence[Grouping], rows: Index) -> list[str]:
    """How the columns were taken, counting only these rows."""
    if not found:
        return []
    sizes = np.unique(found[0].clusters().codes[rows], return_counts=True)[1]
    span = (
        f"{sizes.min():,}" if sizes.min() == sizes.max() else f"{sizes.min():,} to {sizes.max():,}"
    )
    said = [
        f"Rows with the same {found[0].name} are taken as {found[0].kind}: {len(sizes):,} clusters "
        f"of {span} rows. The column is not searched, and is no covariate."
    ]
    if found[1:]:
        said.append(
            f"Set aside, as further groups of rows: {', '.join(g.name for g in found[1:])}."
        )
    return said


def _places(sheet: Sheet, column: int) -> NDArray[np.intp]:
    """The group of each row, or -1. Letter case does not matter."""
    places, texts = sheet.distinct(column)
    absent = (spelling.DASHES | {"-9"}) if sheet.plink else spelling.DASHES
    keys = ["" if text in absent else text.casefold() for text in texts]
    return merge(places, keys, sorted(set(keys) - {""}))[0]


def _repeats(cells: NDArray[np.integer]) -> bool:
    """A quick look, which spares a column of unique IDs the comparing of its texts."""
    ordered = np.sort(cells)
    return bool((ordered[1:] == ordered[:-1]).any())


def _sizes(sheet: Sheet, column: int) -> NDArray[np.intp]:
    return np.bincount(_places(sheet, column) + 1)[1:]


def by_name(sheet: Sheet, id_column: str | None) -> Iterator[Grouping]:
    """The columns whose values repeat, and whose names say that they are people or sets."""
    ids = sheet.find(id_column) if id_column else None
    for column, name in enumerate(sheet.names):
        if name[-1].isdigit() and column != ids:  # as most names of a wide table do
            continue
        person = column == ids or spelling.is_person_id_name(name)
        matched = spelling.is_set_name(name)
        if not (person or matched or _PERHAPS_SET.fullmatch(name)):
            continue
        if not _repeats(sheet.cells[:, column]):
            continue
        sizes = _sizes(sheet, column)
        # A short name such as "pid" or "set" may also be that of a category.
        plain = column == ids or matched or _LONG_ID.fullmatch(name)
        if len(sizes) < (FEWEST_NAMED if plain else MAX_UNBINNED + 1) or sizes.max() == 1:
            continue
        if person and not _within_families(sheet, column):
            yield Grouping(sheet, column, PERSON)
        elif matched or (not person and 2 <= np.median(sizes) <= LARGEST_SET):
            yield Grouping(sheet, column, MATCHED)


def _within_families(sheet: Sheet, column: int) -> bool:
    """Do the IDs repeat only because each family numbers its members anew?"""
    pairs = [pair for pair in identity_of(sheet, column).pairs if pair]
    return len(set(pairs)) == len(pairs)


def by_cases(sheet: Sheet, y: Codes, spoken: Collection[int]) -> Iterator[Grouping]:
    """Columns with many groups that each hold as many cases, or that each hold one outcome."""
    known = np.flatnonzero(y != MISSING)
    # Rows that are enough for FEWEST_UNNAMED sets rule out a genotype or a grade at a glance.
    some = known[:: max(1, len(known) // (LARGEST_SET * FEWEST_UNNAMED))]
    for block in column_blocks(len(some), len(sheet.names)):
        cells = np.sort(sheet.cells[some, block], axis=0, kind="stable")
        varied = np.count_nonzero(cells[1:] != cells[:-1], axis=0) > MAX_UNBINNED
        for column in (block.start + np.flatnonzero(varied)).tolist():
            if column in spoken or not _repeats(sheet.cells[:, column]):
                continue
            if _is_measurement(sheet, column):
                continue
            rows = known[~sheet.blank(column)[known]]
            _, groups = np.unique(sheet.cells[rows, column], return_inverse=True)
            if len(rows) < NEARLY_ALL * len(known):
                continue
            sizes, cases = np.bincount(groups), np.bincount(groups, y[rows]).astype(np.intp)
            if _are_plainly_sets(sizes, cases):
                yield Grouping(sheet, column, MATCHED)
            elif _are_people(sizes, cases) and _are_names(sheet, column):
                yield Grouping(sheet, column, PERSON)


def _is_measurement(sheet: Sheet, column: int) -> bool:
    """Matching on age puts a case beside each control of that age, and it is still a variable."""
    return bool(_MEASURED.search(sheet.names[column])) or sheet.has_fractions(column)


def _are_names(sheet: Sheet, column: int) -> bool:
    """Unlike a measurement, such as a person's age, which repeats with their outcome too."""
    return all(text[0].isalpha() for text in sheet.distinct(column)[1])


def _are_people(sizes: NDArray[np.intp], cases: NDArray[np.intp]) -> bool:
    """More groups than a category has levels, none of which mixes cases with controls."""
    if len(sizes) <= MAX_CATEGORIES or ((cases > 0) & (cases < sizes)).any():
        return False
    several = cases[sizes > 1] > 0
    return min(several.sum(), (~several).sum()) >= FEWEST_UNNAMED / 2


def _are_plainly_sets(sizes: NDArray[np.intp], cases: NDArray[np.intp]) -> bool:
    """Without a name to say so, matched sets must be many and small, and fill the column."""
    enough = count_matched_sets(sizes, cases) >= max(FEWEST_UNNAMED, MOST_SETS * len(sizes))
    return enough and bool(np.median(sizes) <= LARGEST_SET)
