"""From columns of values to codes."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyepi._ext.codes import recoding
from pyepi.data import labelling, planes
from pyepi.data.calls import Notations, read_calls
from pyepi.data.labelling import Labels
from pyepi.data.outcomes import Classes, Measurements, Outcome, Survival
from pyepi.data.planes import MISSING, Bits, Codes
from pyepi.errors import InputError

MAX_LEVELS = 255
MAX_CLASSES = 32
MAX_UNBINNED = 12  # a column with more different numbers than this is a measurement
BLOCK_CELLS = 1 << 20

Levels = tuple[NDArray[np.intp], list[Any]]  # each sample's place in a list of values, or -1


def factorize(values: Any) -> Levels:
    """The distinct values of a column in order, and each sample's place among them."""
    if hasattr(values, "isna"):  # pandas, whose categories have an order of their own
        import pandas as pd

        places, found = pd.factorize(values, sort=values.dtype != object)
        if values.dtype != object:
            return places, found.tolist()
        return _sorted(places, found.tolist())
    if not isinstance(values, np.ndarray):
        values = np.array(values, dtype=object)
    known = ~np.ma.getmaskarray(values) if hasattr(values, "mask") else np.ones(len(values), bool)
    values = np.asarray(values)
    places = np.full(len(values), -1, np.intp)
    if values.dtype != object:
        known &= values == values
        found, places[known] = np.unique(values[known], return_inverse=True)
        return places, found.tolist()
    known &= [isinstance(v, str) or str(v) not in ("None", "nan", "<NA>", "NaT") for v in values]
    seen: dict[Any, int] = {}
    places[known] = [seen.setdefault(value, len(seen)) for value in values[known]]
    return _sorted(places, list(seen))


def are_numbers(found: Iterable[Any]) -> bool:
    """A database's decimals count too, though they are not `numbers.Real`."""
    return all(isinstance(v, numbers.Number) and not isinstance(v, complex) for v in found)


def is_categorical(values: Any) -> bool:
    return hasattr(getattr(values, "dtype", None), "categories")


def _sorted(places: NDArray[np.intp], found: list[Any]) -> Levels:
    if are_numbers(found):
        return merge(places, found, sorted(found))
    return merge(places, [labelling.label(value) for value in found])


def merge(places: NDArray[np.intp], values: Sequence[Any], order: Any = None) -> Levels:
    """Make one level of equal values. Those not in `order`, and "", become missing."""
    order = sorted(set(values) - {""}, key=labelling.natural) if order is None else order
    rank = {value: i for i, value in enumerate(order)}
    return np.array([*(rank.get(value, -1) for value in values), -1], np.intp)[places], list(order)


def as_codes(levels: Levels) -> tuple[Codes, Labels]:
    places, found = levels
    return places.astype(np.uint8), tuple(map(labelling.label, found))  # -1 wraps to MISSING


def _looks_continuous(found: list[Any]) -> bool:
    """Many fractions, or very many whole numbers that cannot be codes counted from 0 or 1."""
    if len(found) <= MAX_UNBINNED or not are_numbers(found):
        return False
    return any(value % 1 for value in found) or (len(found) > MAX_CLASSES and min(found) >= 10)


def encode_column(values: Any, name: str, table: Notations) -> tuple[Codes, Labels, bool]:
    """The codes of one column, the label of each code, and whether they are typed genotypes."""
    places, found = factorize(values)
    if len(found) > MAX_LEVELS or (_looks_continuous(found) and not is_categorical(values)):
        raise InputError(
            f"{name} has {len(found):,} different values: it looks continuous, or like an ID. "
            f"A variable has at most {MAX_LEVELS} levels. Bin it or leave it out, or let "
            "pyepi.read(frame, target=...) do both."
        )
    calls = read_calls(name, found, table) if _is_text(found) else None
    if calls:
        places, found = merge(places, calls)
    return *as_codes((places, found)), bool(calls)


def _is_text(found: list[Any]) -> bool:
    return all(isinstance(value, str) for value in found)


def encode_target(values: Any) -> tuple[Codes, Labels]:
    """The class of each sample, MISSING where unknown. Of two classes, 1 is the cases."""
    return as_classes(factorize(values))


def encode_outcome(y: Any, time: Any = None) -> Outcome:
    """Classes, a measurement or, with each sample's `time`, survival."""
    places, found = factorize(y)
    if time is not None:
        return _survival(as_classes((places, found)), time)
    many_numbers = are_numbers(found) and len(found) > MAX_CLASSES
    if _looks_continuous(found) or (many_numbers and not is_categorical(y)):
        values = np.array([*found, np.nan], float)[places]
        return Measurements.of(values, str(getattr(y, "name", None) or "y"))
    return Classes(*as_classes((places, found)))


def with_censored(codes: Codes, labels: Labels) -> tuple[Codes, Labels]:
    """Where all had the event, such as 1 or "dead", add the class of the censored."""
    if len(labels) == 1 and (labels[0] == "1" or labelling.side(labels[0]) > 0):
        return np.where(codes == MISSING, codes, 1), ("censored", *labels)
    return codes, labels


def _survival(events: tuple[Codes, Labels], time: Any) -> Survival:
    codes, labels = with_censored(*events)
    if len(labels) != 2 or not labelling.tells_case(*labels):
        raise InputError("With a time, y must be 1 for the event and 0 for the censored.")
    places, found = factorize(time)
    if not are_numbers(found):
        raise InputError(f"time must hold numbers, such as of days, and not {found[0]!r}.")
    if not found or found[0] < 0 or found[-1] == np.inf:
        raise InputError("Times must be finite, and 0 or more.")
    codes = np.where(places < 0, MISSING, codes).astype(np.uint8)
    if not (codes == 1).any():
        raise InputError("No sample has both the event and a time.")
    return Survival(codes, labels, np.array([*found, np.nan], float)[places])


def as_classes(levels: Levels) -> tuple[Codes, Labels]:
    if len(levels[1]) > MAX_CLASSES or _looks_continuous(levels[1]):
        raise InputError(
            f"The target has {len(levels[1]):,} different values; the limit is {MAX_CLASSES} "
            "classes. Give a measurement as numbers."
        )
    codes, classes = as_codes(levels)
    if len(classes) == 2 and labelling.case_first(*classes):
        return np.where(codes == MISSING, codes, codes ^ 1), classes[::-1]
    return codes, classes


@lru_cache(maxsize=4096)
def _small_levels(seen: int) -> tuple[Labels | None, Codes | None]:
    """The labels of a column in which `recoding.narrow` saw these slots, and how to recode it."""
    if seen >> 47 & 1:
        return None, None
    if seen < 8 or not seen & (seen + 1):  # 0, 1 and 2 are their own codes, even with gaps
        return tuple(map(str, range(seen.bit_length()))), None
    found = [value for value in range(-16, 47) if seen >> (value & 63) & 1]
    table = np.full(256, MISSING, np.uint8)
    table[np.array(found) & 63] = range(len(found))
    return tuple(map(str, found)), table


def encode_small(values: NDArray[Any]) -> tuple[Codes, list[Labels | None]]:
    """``codes[variable, sample]`` of the columns of small whole numbers. Others get no labels."""
    codes = np.empty(values.shape[::-1], np.uint8)
    seen = np.zeros(len(codes), np.uint64)
    if values.dtype.kind not in "iuf" or hasattr(values, "mask"):
        return codes, [None] * len(codes)
    if values.dtype not in (np.int8, np.int16, np.int32, np.int64, np.float32, np.float64):
        values = values.astype(np.int16 if values.itemsize == 1 else np.float64)
    recoding.narrow(values, codes, seen)
    levels = [_small_levels(slots) for slots in seen.tolist()]
    for variable, (_, table) in enumerate(levels):
        if table is not None:
            codes[variable] = table.take(codes[variable])
    return codes, [labels for labels, _ in levels]


def column_blocks(n_samples: int, n_variables: int) -> list[slice]:
    step = max(64, BLOCK_CELLS // max(n_samples, 1))
    return [slice(start, start + step) for start in range(0, n_variables, step)]


def pack_blocks(blocks: Iterable[tuple[Codes, list[Labels]]]) -> tuple[Bits, list[Labels]]:
    """Pack each block of variables as it comes, and join them."""
    packed, labels = [], []
    for codes, more in blocks:
        packed.append(planes.pack(codes, max([1, *map(len, more)])))
        labels += more
    return planes.joined(packed), labels


def encode_table(table: Any, names: Sequence[str]) -> tuple[Bits, list[Labels], frozenset[str]]:
    """The packed codes and labels of a DataFrame or a 2-D array, and its `Variables.plain`."""

    def text_columns() -> Iterator[tuple[str, list[str]]]:
        for i, name in enumerate(names):
            column = table.iloc[:, i] if frame else table[:, i]
            if column.dtype.kind not in "biuf" and _is_text(found := factorize(column)[1]):
                yield name, found

    def encode(block: slice) -> tuple[Codes, list[Labels]]:
        part = table.iloc[:, block] if frame else table[:, block]
        if not frame:
            codes, small = encode_small(part)
        elif all(isinstance(kind, np.dtype) and kind.kind in "iuf" for kind in set(part.dtypes)):
            codes, small = encode_small(part.to_numpy())
        else:
            codes, small = np.empty(part.shape[::-1], np.uint8), [None] * part.shape[1]
        labels = []
        for i, found in enumerate(small):
            if found is None:
                column = part.iloc[:, i] if frame else part[:, i]
                name = names[block.start + i]
                codes[i], found, typed = encode_column(column, name, notations)
                if not typed and labelling.genotypes(found):
                    plain.add(name)
            labels.append(found)
        return codes, labels

    frame = hasattr(table, "iloc")
    notations, plain = Notations(text_columns()), set[str]()
    return *pack_blocks(map(encode, column_blocks(*table.shape))), frozenset(plain)
