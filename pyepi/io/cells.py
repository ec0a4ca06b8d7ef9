"""The text of the cells that pyepi writes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pyepi.data import planes
from pyepi.data.dataset import Dataset
from pyepi.data.labelling import Labels
from pyepi.data.planes import MISSING, Codes

BLOCK_CELLS = 1 << 18
PAD, ABSENT = b"\xff", b"\xfe"  # bytes that UTF-8 never uses
_FORMULA = re.compile(r"'*\s*[=+\-@]")
# A number, or signs alone such as +/-, which have nothing in them to run.
_HARMLESS = re.compile(r"[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|[+\-/]+")

Column = tuple[Labels, Codes]


def as_plain_text(value: str) -> str:
    """Put a quote before what a spreadsheet would run as a formula.

    >>> [as_plain_text(value) for value in ("=A1", "-ve", "+/-", "-1.5")]
    ["'=A1", "'-ve", '+/-', '-1.5']
    """
    return f"'{value}" if _FORMULA.match(value) and not _HARMLESS.fullmatch(value) else value


def from_plain_text(value: str) -> str:
    """The reverse of `as_plain_text`."""
    return value[1:] if value[:1] == "'" and _FORMULA.match(value) else value


@dataclass(frozen=True)
class CodedTable:
    """A row for each sample: the variables of a data set, between some further columns."""

    data: Dataset
    before: dict[str, Column]
    after: dict[str, Column]

    @property
    def header(self) -> list[str]:
        return [*self.before, *self.data.names, *self.after]

    def text(self, separator: str) -> Iterator[str]:
        """Many lines at a time, without a Python string for each cell."""
        before, after = list(self.before.values()), list(self.after.values())
        labels = [*(c[0] for c in before), *self.data.labels, *(c[0] for c in after)]
        kinds = {each: i for i, each in enumerate(dict.fromkeys(labels))}
        words = _words(list(kinds), separator)
        starts = np.array([kinds[each] for each in labels]) * (MISSING + 1)
        step = 1 + BLOCK_CELLS // (64 * len(labels))
        for word in range(0, self.data.bits.shape[2], step):
            rows = slice(64 * word, min(64 * (word + step), self.data.n_samples))
            own = planes.unpack(self.data.bits[:, :, word : word + step], rows.stop - rows.start)
            codes = np.vstack([*(c[1][rows] for c in before), own, *(c[1][rows] for c in after)])
            by_row = np.ascontiguousarray(codes.T)
            for part in np.array_split(by_row, min(len(by_row), 1 + by_row.size // BLOCK_CELLS)):
                lines = words.take(part + starts).view(np.uint8)
                lines[:, -1] = ord("\n")
                yield lines.tobytes().replace(PAD, b"").replace(ABSENT, b"NA").decode()


def _words(kinds: list[Labels], separator: str) -> np.ndarray:
    """For each kind of column and each code, its text and a separator, padded to one width."""
    words = []
    for labels in kinds:
        words += [_quoted(as_plain_text(label), separator).encode() for label in labels]
        words += [ABSENT] * (MISSING + 1 - len(labels))
    width = max(map(len, words))
    padded = b"".join(word.ljust(width, PAD) + separator.encode() for word in words)
    return np.frombuffer(padded, f"V{width + 1}")


def _quoted(text: str, separator: str) -> str:
    special = any(mark in text for mark in (separator, '"', "\n", "\r"))
    return '"' + text.replace('"', '""') + '"' if special else text
