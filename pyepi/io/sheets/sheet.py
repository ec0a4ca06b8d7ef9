"""A table as it was written, before any column is given a meaning."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyepi.data import labelling
from pyepi.data.encode import MAX_UNBINNED, Levels, merge
from pyepi.errors import InputError, suggestion
from pyepi.io.sheets import spelling

SENTINELS = (-9, -99, -999, -9999)  # missing, in a column with no other negative number


class Vocabulary(dict[str, int]):
    """Numbers each text on first sight. The empty text is 0, and an ASCII character its code."""

    def __init__(self) -> None:
        super().__init__({chr(code) if code else "": code for code in range(128)})

    def __missing__(self, text: str) -> int:
        return self.setdefault(text, len(self))

    def row(self, cells: Sequence[str]) -> NDArray[Any]:
        ids = np.fromiter(map(self.__getitem__, cells), np.uint32, len(cells))
        return ids.astype(np.min_scalar_type(len(self)))


@dataclass(frozen=True, repr=False, eq=False)
class Sheet:
    """Named columns of text. Each distinct text is held, and interpreted, once."""

    source: str  # the file, for messages
    names: list[str]
    cells: NDArray[Any]  # cells[row, column] is a place in `texts`
    texts: list[str]  # tidied; empty where the value is missing
    lines: NDArray[np.intp]  # where each row stands in the source
    categorical: frozenset[str] = frozenset()  # columns whose numbers are only names
    decimal: str | None = None  # the decimal mark, if the user gave it
    target: str | None = None  # the column that the format declares as the outcome
    notes: tuple[str, ...] = ()

    @classmethod
    def build(
        cls,
        source: str,
        names: Sequence[str],
        rows: Iterable[tuple[int, Sequence[str] | NDArray[np.uint8]]],
        **fields: Any,
    ) -> Sheet:
        """From numbered rows of the right length: lists of text, or arrays of ASCII codes."""
        vocabulary, lines, cells = Vocabulary(), [], []
        for line, row in rows:
            lines.append(line)
            cells.append(row if isinstance(row, np.ndarray) else vocabulary.row(row))
        if not cells:
            raise InputError(f"{source} has no rows of data.")
        texts = list(map(spelling.tidy, vocabulary))
        return cls(
            source, headings(source, names), np.stack(cells), texts, np.array(lines), **fields
        )

    def __len__(self) -> int:
        return len(self.cells)

    def with_missing(self, words: Iterable[str]) -> Sheet:
        """With further ways to write a missing value."""
        folded = {spelling.tidy(word).casefold() for word in words}
        if not folded:
            return self
        numbers = {number for number in map(spelling.number, folded) if number == number}
        blank = [t.casefold() in folded or spelling.number(t) in numbers for t in self.texts]
        return replace(self, texts=["" if b else t for t, b in zip(self.texts, blank, strict=True)])

    def take(self, *, rows: Any = None, columns: Sequence[int] | None = None) -> Sheet:
        """Some rows and columns. Row -1 is all missing."""
        cells, names, lines = self.cells, self.names, self.lines
        if columns is not None:
            cells, names = cells[:, list(columns)], [names[i] for i in columns]
        if rows is not None:
            cells, lines = cells[rows], lines[rows]
            cells[rows < 0] = 0
        return replace(self, cells=cells, names=names, lines=lines)

    def beside(self, other: Sheet) -> Sheet:
        """With the columns of another sheet that has the same rows."""
        cells = np.hstack([self.cells, other.cells.astype(np.uint32) + len(self.texts)])
        names, texts = self.names + other.names, self.texts + other.texts
        categorical = self.categorical | other.categorical
        return replace(self, names=names, cells=cells, texts=texts, categorical=categorical)

    @cached_property
    def _places(self) -> dict[str, int]:
        keys = list(map(labelling.fold, self.names))
        uses = Counter(keys)
        loose = {key: i for i, key in enumerate(keys) if uses[key] == 1}
        return loose | {name: i for i, name in enumerate(self.names)}

    def find(self, name: str) -> int | None:
        """The column of this name, in any letter case."""
        name = " ".join(str(name).split())
        return self._places.get(name, self._places.get(labelling.fold(name)))

    def place(self, row: int, column: int) -> str:
        return f"{self.source}, line {self.lines[row]}, column {self.names[column]!r}"

    def blank(self, column: int) -> NDArray[np.bool_]:
        return np.isnan(self.plain_numbers[self.cells[:, column]])

    def text(self, column: int) -> list[str]:
        return [self.texts[cell] for cell in self.cells[:, column].tolist()]

    def distinct(self, column: int) -> Levels:
        """The different texts of a column, in no fixed order."""
        cells = self.cells[:, column].astype(np.intp)
        if len(self.texts) < 10 * len(cells):
            present = np.bincount(cells) > 0
            ids, places = np.flatnonzero(present), (present.cumsum() - 1)[cells]
        else:
            ids, places = np.unique(cells, return_inverse=True)
        texts = [self.texts[i] for i in ids.tolist()]
        return merge(places, texts, [text for text in dict.fromkeys(texts) if text])

    @cached_property
    def plain_numbers(self) -> NDArray[np.float64]:
        """`spelling.plain_number` of each text, but for a point where commas may be the mark."""
        numbers = np.fromiter(map(spelling.plain_number, self.texts), float, len(self.texts))
        if (self.decimal or self._usual_mark) == ",":
            numbers[["." in text for text in self.texts]] = np.inf
        return numbers

    @cached_property
    def _usual_mark(self) -> str | None:
        return (
            spelling.decimal_mark(self.texts) if any("," in t != "," for t in self.texts) else "."
        )

    def numbers(self, column: int) -> NDArray[np.float64] | None:
        """A numeric column, NaN where missing, or None for a column of categories."""
        values: Any = self.plain_numbers[self.cells[:, column]]
        if np.isinf(values).any() and (values := self._parse(column)) is None:
            return None
        negative = values[values < 0]
        if len(negative) and negative[0] in SENTINELS and (negative == negative[0]).all():
            values[values < 0] = np.nan
        return values

    def _parse(self, column: int) -> NDArray[np.float64] | None:
        places, texts = self.distinct(column)
        mark = self.decimal or spelling.decimal_mark(texts)
        if mark is None and any("," in text or "." in text for text in texts):
            mark = self._usual_mark
        values = np.array([*(spelling.number(text, mark or ".") for text in texts), np.nan])
        stray = np.isnan(values) & np.array([*(text not in "-–—" for text in texts), False])
        if stray.any():
            many = np.count_nonzero(values == values) > MAX_UNBINNED
            if not many or 2 * stray[places].sum() > (places >= 0).sum():
                return None
            row = int(stray[places].argmax())
            raise InputError(
                f"{self.place(row, column)}: {texts[places[row]]!r} is not a number, though most "
                "of the column is. Correct it, declare it with --missing, or name the column in "
                "--categorical or --exclude."
            )
        if mark is None and (unclear := [text for text in texts if "," in text]):
            row = int((places == texts.index(unclear[0])).argmax())
            raise InputError(
                f"{self.place(row, column)}: the comma in {unclear[0]!r} may mark decimals or "
                "thousands. Give the decimal mark: --decimal , or --decimal ."
            )
        return values[places]

    def categories(self, column: int) -> Levels:
        """A column as text, with one level for all spellings of a word or a genotype."""
        places, texts = self.distinct(column)
        if calls := labelling.genotypes(texts):
            return merge(places, calls)
        if len({text.casefold() for text in texts}) == 1 and all(len(t) == 1 for t in texts):
            return merge(places, texts)  # the alleles A and a
        uses = np.bincount(places[places >= 0], minlength=len(texts)).tolist()
        usual = {labelling.fold(text): text for _, text in sorted(zip(uses, texts, strict=True))}
        places, texts = merge(places, [usual[labelling.fold(text)] for text in texts])
        return merge(places, labelling.genotypes(texts) or texts)

    def values(self, column: int) -> NDArray[Any]:
        """A column as floats with NaN, or else as text with None."""
        if self.names[column] not in self.categorical:
            numbers = self.numbers(column)
            if numbers is not None:
                return numbers
        places, texts = self.categories(column)
        return np.array([*texts, None], object)[places]


def headings(source: str, cells: Sequence[str]) -> list[str]:
    """Tidy names of columns. One without a name gets its number."""
    names = [" ".join(cell.split()) or f"(column {i})" for i, cell in enumerate(cells, 1)]
    if len(set(names)) < len(names):
        name, times = Counter(names).most_common(1)[0]
        raise InputError(f"{source} has {times} columns named {name!r}. Give each its own name.")
    return names


def locate(sheets: Sequence[Sheet], name: str) -> tuple[Sheet, int]:
    """The first of the sheets that has this column, and its place there."""
    for sheet in sheets:
        if (column := sheet.find(name)) is not None:
            return sheet, column
    sources = " or ".join(dict.fromkeys(sheet.source for sheet in sheets)) or "the data"
    choices = [name for sheet in sheets for name in sheet.names]
    raise InputError(f"There is no column {name!r} in {sources}. {suggestion(str(name), choices)}")
