"""A table as it was written, before any column is given a meaning."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyepi.data import labelling
from pyepi.data.calls import Notations
from pyepi.data.encode import Levels, column_blocks, encode_small, merge
from pyepi.data.labelling import Labels
from pyepi.data.planes import MISSING, Codes
from pyepi.errors import InputError, suggestion
from pyepi.io.cells import from_plain_text
from pyepi.io.sheets import codes, spelling
from pyepi.io.sheets.blocks import Block, Vocabulary
from pyepi.io.sheets.meaning import Declared, Meaning, interpret
from pyepi.io.text import Row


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
    declared: Mapping[str, Declared] = field(default_factory=dict)  # by the name of the column
    plink: bool = False  # -9 is always missing; so it is in every sheet that has PLINK's IID

    def __post_init__(self) -> None:
        if any(name in self.names for name in ("IID", "#IID", "iid")):
            object.__setattr__(self, "plink", True)

    @classmethod
    def build(
        cls, source: str, names: Sequence[str], rows: Iterable[Row | Block], **more: Any
    ) -> Sheet:
        """From numbered rows of the right length, alone or in blocks."""
        names = headings(source, names)
        vocabulary = Vocabulary()
        parts = list(vocabulary.of_rows(rows, len(names)))
        if not parts:
            raise InputError(f"{source} has no rows of data.")
        lines, cells = zip(*parts, strict=True)
        texts = vocabulary.tidied()
        return cls(source, names, np.concatenate(cells), texts, np.concatenate(lines), **more)

    def __len__(self) -> int:
        return len(self.cells)

    def with_missing(self, words: Iterable[str]) -> Sheet:
        """With further ways to write a missing value."""
        written = _Written(words)
        if not written.words:
            return self
        declared = {name: each.without(written) for name, each in self.declared.items()}
        texts = ["" if text in written else text for text in self.texts]
        return replace(self, texts=texts, declared=declared)

    def with_missing_in(self, words: Mapping[int, Iterable[str]]) -> Sheet:
        """With further ways to write a missing value in single columns."""
        if not words:
            return self
        cells, declared = self.cells.copy(), dict(self.declared)
        for column, own in words.items():
            written, name = _Written(own), self.names[column]
            absent = [i for i in np.unique(cells[:, column]) if self.texts[i] in written]
            cells[np.isin(cells[:, column], absent), column] = 0
            if name in declared:
                declared[name] = declared[name].without(written)
        return replace(self, cells=cells, declared=declared)

    def take(self, *, rows: Any = None, columns: Sequence[int] | None = None) -> Sheet:
        """Some rows and columns. Row -1 is all missing."""
        cells, names, lines = self.cells, self.names, self.lines
        if columns is not None:
            cells, names = cells[:, list(columns)], [names[i] for i in columns]
        if rows is not None:
            cells, lines = cells[rows], lines[rows]
            cells[rows < 0] = 0
        return replace(self, cells=cells, names=names, lines=lines)

    def only(self, rows: NDArray[np.intp]) -> Sheet:
        """Some of the rows, in their order. Nothing is copied if that is all of them."""
        return self if len(rows) == len(self) else self.take(rows=rows)

    def beside(self, other: Sheet) -> Sheet:
        """With the columns of another sheet that has the same rows."""
        if other.plink:
            other = other.with_missing([codes.PLINK_MISSING])
        cells = np.hstack([self.cells, other.cells.astype(np.uint32) + len(self.texts)])
        names, texts = self.names + other.names, self.texts + other.texts
        categorical = self.categorical | other.categorical
        declared = {**other.declared, **self.declared}
        return replace(
            self, names=names, cells=cells, texts=texts, categorical=categorical, declared=declared
        )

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

    def find_all(self, names: Iterable[str]) -> set[int]:
        """The columns of those names that it has."""
        return {column for name in names if (column := self.find(name)) is not None}

    def place(self, row: int, column: int) -> str:
        return f"{self.source}, line {self.lines[row]}, column {self.names[column]!r}"

    def blank(self, column: int) -> NDArray[np.bool_]:
        return np.isnan(self.plain(column))

    def plain(self, column: int) -> NDArray[np.float64]:
        """The `plain_numbers` of a column."""
        return self.plain_numbers[self.cells[:, column]]

    def has_fractions(self, column: int) -> bool:
        numbers = self.plain(column)
        return bool((numbers > np.floor(numbers)).any())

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
        numbers = spelling.plain_numbers(self.texts)
        if (self.decimal or self.usual_mark) == ",":
            numbers[["." in text for text in self.texts]] = np.inf
        return numbers

    def small_numbers(self, columns: Sequence[int]) -> tuple[Codes, list[Labels | None]]:
        """`encode.encode_small` of some columns: the quick way for genotypes and grades."""
        return encode_small(self._whole_numbers[self.cells.take(columns, axis=1)])

    @cached_property
    def _whole_numbers(self) -> NDArray[np.float32]:
        """In half the bytes. No other number may be rounded to a whole one."""
        numbers = self.plain_numbers
        other = (np.abs(numbers) > MISSING) | (numbers > np.floor(numbers))
        return np.where(other, np.inf, numbers).astype(np.float32)

    @cached_property
    def usual_mark(self) -> str | None:
        has_commas = "".join(self.texts).count(",") > self.texts.count(",")
        return spelling.decimal_mark(self.texts) if has_commas else "."

    @cached_property
    def notations(self) -> Notations:
        """How the columns write genotypes in letters, if they do."""
        texts = (i for i in range(len(self.names)) if np.isinf(self.plain(i)).any())
        return Notations((self.names[i], self.distinct(i)[1]) for i in texts)

    @cached_property
    def failed_calls(self) -> codes.Found:
        """The numbers that stand for a failed call in the columns of 0, 1 and 2."""
        labels = []
        for block in column_blocks(*self.cells.shape):
            labels += self.small_numbers(range(len(self.names))[block])[1]
        return codes.failed_calls(labels)

    def __getstate__(self) -> dict[str, Any]:
        """Without what is cached, some of which cannot be pickled."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def meaning(self, column: int, as_number: bool = False) -> Meaning:
        """What a column holds. With `as_number`, even a few values such as "5 mg" are numbers."""
        return interpret(self, column, as_number)

    def unbinned(self, column: int) -> Meaning:
        """As a covariate: dates are a measurement, unless they are few enough to be batches."""
        meaning = self.meaning(column)
        if meaning.type == "date" and meaning.has_many_levels:
            return self.meaning(column, as_number=True)
        return meaning

    def categories(self, column: int) -> list[str]:
        """The levels of a column in their order; none if it is one of numbers."""
        meaning = self.unbinned(column)
        return [] if meaning.type == "number" else meaning.levels

    def values(self, column: int) -> NDArray[Any]:
        """A column as floats with NaN, or else as text with None."""
        return self.unbinned(column).values


class _Written:
    """Some values, in any letter case and however a number is written."""

    def __init__(self, words: Iterable[str]) -> None:
        self.words = {spelling.tidy(word).casefold() for word in words}
        self.numbers = {number for number in map(spelling.number, self.words) if number == number}

    def __contains__(self, text: Any) -> bool:
        return text.casefold() in self.words or spelling.number(text) in self.numbers


def headings(source: str, cells: Sequence[str]) -> list[str]:
    """Tidy names of columns. One without a name gets its number."""
    tidy = (from_plain_text(" ".join(cell.split())) for cell in cells)
    names = [name or f"(column {i})" for i, name in enumerate(tidy, 1)]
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
