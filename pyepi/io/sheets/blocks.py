"""Lines of text in blocks, whose cells are found all at once and stay in the text."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyepi._ext.text import cells, words
from pyepi.io.sheets import spelling
from pyepi.io.text import Lines, Row, batches

BLOCK_CELLS = 1 << 16  # rows are taken together until they have this many cells


class Spans(NamedTuple):
    """Where the cells of some lines lie in their text."""

    text: bytes
    bounds: NDArray[np.int64]  # bounds[line, column] has the start and the end

    @classmethod
    def of(cls, text: str, lines: int, width: int, separator: str, quotes: bool) -> Spans | None:
        """Of at most so many `lines`. None if one is unusual, or has not `width` cells.

        A separator of " " is any white space.

        >>> Spans.of('a,"b,c"\\n1,', 2, 2, ",", quotes=True).column(1)
        ['b,c', '']
        """
        encoded = (text if text.endswith("\n") else text + "\n").encode(errors="surrogatepass")
        bounds = np.empty((lines, width, 2), np.int64)
        count = cells.split(encoded, separator, quotes, bounds)
        return None if count < 0 else cls(encoded, bounds[:count])

    def column(self, column: int) -> list[str]:
        return cells.strings(self.text, self.bounds[:, column])

    def whole_numbers(self, column: int) -> NDArray[np.int64] | None:
        """None unless all are written in digits."""
        numbers = np.empty(len(self.bounds), np.int64)
        return numbers if cells.whole_numbers(self.text, self.bounds[:, column], numbers) else None


class Block(NamedTuple):
    """Many rows, each with the same number of cells."""

    lines: NDArray[np.intp]
    spans: Spans

    @property
    def width(self) -> int:
        return self.spans.bounds.shape[1]

    def rows(self) -> Iterator[Row]:
        for line, bounds in zip(self.lines.tolist(), self.spans.bounds, strict=True):
            yield line, cells.strings(self.spans.text, bounds)


def in_blocks(
    lines: Lines,
    width: int,
    separator: str,
    quotes: bool,
    split: Callable[[int, str, Lines], list[str]],
) -> Iterator[Row | Block]:
    """The lines in blocks; and one at a time where a block would have an unusual line.

    `split` gives the cells of a numbered line. It may take further lines, to close a quote.
    """
    for batch in batches(lines, max(1, BLOCK_CELLS // width)):
        text = "".join([line for _, line in batch])
        if spans := Spans.of(text, len(batch), width, separator, quotes):
            yield Block(np.array([number for number, _ in batch]), spans)
        else:
            singly = iter(batch)  # shared with `rest`, so a line that `split` takes is skipped
            rest = itertools.chain(singly, lines)
            yield from ((number, split(number, line, rest)) for number, line in singly)


class Vocabulary(words.Words):
    """Numbers each text on first sight. The empty text is 0, and an ASCII character its code."""

    def row(self, texts: list[str]) -> NDArray[Any]:
        places = np.empty(len(texts), np.uint32)
        self.number_strings(texts, places)
        return self._narrowed(places)

    def within(self, text: bytes, bounds: NDArray[np.int64]) -> NDArray[Any]:
        """The same for the cells of `Spans`, or some of them."""
        places = np.empty(bounds.shape[:-1], np.uint32)
        self.number(text, bounds.reshape(-1, 2), places.ravel())
        return self._narrowed(places)

    def of_rows(
        self, rows: Iterable[Row | Block], width: int
    ) -> Iterator[tuple[NDArray[np.intp], NDArray[Any]]]:
        """For some rows at a time: their lines, and ``places[row, column]``."""
        runs: Iterator[tuple[type, Iterator[Any]]] = itertools.groupby(rows, type)
        for kind, run in runs:
            if kind is Block:
                yield from ((block.lines, self.within(*block.spans)) for block in run)
                continue
            for batch in batches(run, max(1, BLOCK_CELLS // width)):
                places = self.row([cell for _, row in batch for cell in row])
                yield np.array([line for line, _ in batch]), places.reshape(len(batch), -1)

    def tidied(self) -> list[str]:
        """Each of the `texts`, after `spelling.tidy`."""
        return cells.unless_bare(spelling.tidy, self.texts)

    def _narrowed(self, places: NDArray[np.uint32]) -> NDArray[Any]:
        return places.astype(np.min_scalar_type(len(self.texts)), copy=False)
