"""The text of the cells that pyepi writes."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from pyepi.data import planes
from pyepi.data.dataset import Dataset
from pyepi.data.labelling import GENOTYPES, Labels
from pyepi.data.planes import MISSING, Codes

ID_COLUMN = "sample_id"
BLOCK_CELLS = 1 << 18
PAD, ABSENT = b"\xff", b"\xfe"  # bytes that UTF-8 never uses
_FORMULA = re.compile(r"'*\s*[=+\-@]")
# A number, or signs alone such as +/-, which have nothing in them to run.
_HARMLESS = re.compile(r"[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|[+\-/]+")

Column = tuple[Labels, Codes]
Numbers = NDArray[np.float64]
Word = TypeVar("Word")


def as_plain_text(value: str) -> str:
    """Put a quote before what a spreadsheet would run as a formula.

    >>> [as_plain_text(value) for value in ("=A1", "-ve", "+/-", "-1.5")]
    ["'=A1", "'-ve", '+/-', '-1.5']
    """
    return f"'{value}" if _FORMULA.match(value) and not _HARMLESS.fullmatch(value) else value


def from_plain_text(value: str) -> str:
    """The reverse of `as_plain_text`."""
    return value[1:] if value[:1] == "'" and _FORMULA.match(value) else value


def exact_texts(values: Numbers) -> list[str]:
    """The shortest texts that read back as the same numbers.

    >>> exact_texts(np.array([3.0, 0.1 + 0.2, -1e-7]))
    ['3', '0.30000000000000004', '-1e-07']
    """
    return [repr(value).removesuffix(".0") for value in values.tolist()]


@dataclass(frozen=True)
class CodedTable:
    """A row for each sample: its ID, any `numbers`, and the variables between further columns."""

    data: Dataset
    before: dict[str, Column]
    after: dict[str, Column]
    ids: list[str] | None = None
    numbers: dict[str, Numbers] = field(default_factory=dict)

    @property
    def header(self) -> list[str]:
        ids = [ID_COLUMN] if self.ids else []
        return [*ids, *self.numbers, *self.before, *self.data.names, *self.after]

    def text(self, separator: str) -> Iterator[str]:
        """Many lines at a time, without a Python string for each cell."""
        words = _padded(self._words(lambda label: _field(label, separator), ABSENT), separator)
        texts = [self.ids] if self.ids else []
        texts += map(exact_texts, self.numbers.values())
        first = [_padded([_field(text, separator) for text in own], separator) for own in texts]
        for rows, places in self._blocks():
            lines = words.take(places).view(np.uint8)
            if first:
                lines = np.hstack([*(column[rows, None].view(np.uint8) for column in first), lines])
            lines[:, -1] = ord("\n")
            yield lines.tobytes().replace(PAD, b"").replace(ABSENT, b"NA").decode()

    def rows(self) -> Iterator[list[float | str]]:
        """For a workbook, in which a count of alleles should be a number."""
        words = np.array(self._words(_typed, _typed("NA")), object)
        first: list[list[Any]] = [self.ids] if self.ids else []
        first += [values.tolist() for values in self.numbers.values()]
        for rows, places in self._blocks():
            for row, cells in enumerate(words[places].tolist(), rows.start):
                yield [*(column[row] for column in first), *cells]

    @cached_property
    def _labels(self) -> list[Labels]:
        before, after = ([labels for labels, _ in side.values()] for side in self._sides)
        return [*before, *self.data.labels, *after]

    @property
    def _sides(self) -> tuple[dict[str, Column], dict[str, Column]]:
        return self.before, self.after

    def _words(self, spell: Callable[[str], Word], absent: Word) -> list[Word]:
        """For each different list of labels in turn, what stands for each code."""
        words: list[Word] = []
        for labels in dict.fromkeys(self._labels):
            words += [*map(spell, labels), *[absent] * (MISSING + 1 - len(labels))]
        return words

    def _blocks(self) -> Iterator[tuple[slice, NDArray[np.intp]]]:
        """Some rows, with the place of each of their cells among the `_words`."""
        kinds = {labels: i for i, labels in enumerate(dict.fromkeys(self._labels))}
        starts = np.array([kinds[labels] for labels in self._labels]) * (MISSING + 1)
        step = 1 + BLOCK_CELLS // len(starts)
        unpacked = 64 * -(-step // 64)  # whole words of the bit planes
        bits = np.asarray(self.data.bits)
        for first in range(0, self.data.n_samples, unpacked):
            last = min(first + unpacked, self.data.n_samples)
            own = planes.unpack(bits[:, :, first // 64 : -(-last // 64)], last - first)
            before, after = ([c[first:last] for _, c in side.values()] for side in self._sides)
            codes = np.ascontiguousarray(np.vstack([*before, own, *after]).T)
            for start in range(0, len(codes), step):
                part = codes[start : start + step]
                yield slice(first + start, first + start + len(part)), part + starts


def _typed(label: str) -> int | str:
    return int(label) if label in GENOTYPES else label


def _padded(words: list[bytes], separator: str) -> NDArray[Any]:
    """Each word with a separator after it, at one width."""
    width = max(map(len, words))
    padded = b"".join(word.ljust(width, PAD) + separator.encode() for word in words)
    return np.frombuffer(padded, f"V{width + 1}")


def _field(text: str, separator: str) -> bytes:
    text = as_plain_text(text)
    if any(mark in text for mark in (separator, '"', "\n", "\r")):
        text = '"' + text.replace('"', '""') + '"'
    return text.encode()
