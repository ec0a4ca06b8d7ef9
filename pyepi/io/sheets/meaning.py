"""What a column holds: its type, its levels and its missing codes.

What the user or the format declares comes first. The rest is inferred from the column and from its
table, never from the outcome. Where a wrong guess would change the values, it raises a question.
"""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pyepi.data import calls, labelling
from pyepi.data.encode import MAX_UNBINNED, merge
from pyepi.data.labelling import GENOTYPES, fold, label
from pyepi.errors import InputError
from pyepi.io.sheets import codes, quantities, spelling

if TYPE_CHECKING:
    from pyepi.io.sheets.measurements import Texts
    from pyepi.io.sheets.sheet import Sheet

TYPES = ("number", "category", "genotype")  # that a user can state
MAX_CATEGORIES = 64  # text with more is not searched, unless it was asked for


@dataclass(frozen=True)
class Declared:
    """What the user or the format says of a column."""

    type: str | None = None  # one of TYPES, as the user stated it
    order: tuple[str, ...] = ()  # of its levels
    # What each code stands for, as in SPSS and Stata. The label of a missing code is empty.
    labels: Mapping[str, str] = field(default_factory=dict)

    def without(self, missing: Container[str]) -> Declared:
        labels = {code: "" if text in missing else text for code, text in self.labels.items()}
        return replace(self, labels=labels)


@dataclass(frozen=True, eq=False)
class Meaning:
    type: str  # one of TYPES, or "date"
    places: NDArray[np.intp]  # of each row among the levels, or -1
    levels: Any  # an array of rising numbers, or a list of labels
    missing: tuple[str, ...] = ()  # what was taken for a missing value, besides NA and the like
    spellings: Mapping[str, str] = field(default_factory=dict)  # other ways to write a level
    ordered: bool = False  # the order of the labels was declared
    unit: str = ""
    bounds: tuple[str, ...] = ()  # such as <5, taken at their limit
    converted: bool = False  # to `unit`, from dates or from several units

    @cached_property
    def values(self) -> NDArray[Any]:
        """Floats with NaN, or text with None."""
        if self.type == "number":
            return np.append(self.levels, np.nan)[self.places]
        return np.array([*self.levels, None], object)[self.places]

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        return np.bincount(self.places + 1, minlength=len(self.levels) + 1)[1:]

    @property
    def is_scattered(self) -> bool:
        """Do most rows have a level of their own?"""
        return len(self.levels) > max(MAX_UNBINNED, self.counts.sum() / 2)

    @property
    def has_many_levels(self) -> bool:
        return self.is_scattered or len(self.levels) > MAX_CATEGORIES

    def without(self, absent: Sequence[Any]) -> Meaning:
        """With some of its levels taken for missing."""
        if not len(absent):
            return self
        kept = ~np.isin(np.array(self.levels, object), list(absent))
        places = np.append(np.where(kept, kept.cumsum() - 1, -1), -1)[self.places]
        if self.type == "number":
            levels = self.levels[kept]
        else:
            levels = [level for level, keep in zip(self.levels, kept, strict=True) if keep]
        missing = (*self.missing, *map(label, absent))
        return replace(self, places=places, levels=levels, missing=missing)


def interpret(sheet: Sheet, column: int, as_number: bool) -> Meaning:
    """See `Sheet.meaning`."""
    name = sheet.names[column]
    declared = sheet.declared.get(name, Declared())
    stated = declared.type == "number"
    named = declared.type == "category" or bool(declared.order) or name in sheet.categorical
    numeric = as_number or stated or not named
    if numeric and not declared.labels and not np.isinf(plain := sheet.plain(column)).any():
        return _without_codes(sheet, column, _numbers(plain), as_number)

    texts, absent = _texts(sheet, column, declared)
    meaning = None
    all_labelled = bool(texts.texts) and all(text in declared.labels for text in texts.texts)
    if all_labelled and not (as_number or stated):
        meaning = _labelled(texts, declared)
    elif numeric:
        meaning = _measurement(texts, as_number or stated, stated)
        if meaning is not None:
            meaning = _without_codes(sheet, column, meaning, as_number)
            if declared.labels and not (as_number or stated):
                meaning = _with_labels(meaning, texts, declared)
    if meaning is None:
        meaning = _genotypes(texts, declared) or _categories(texts, declared)
    if declared.order and meaning.type != "number":
        meaning = _in_order(meaning, declared.order, f"{sheet.source}: {name!r}")
    return replace(meaning, missing=(*absent, *meaning.missing))


def _texts(sheet: Sheet, column: int, declared: Declared) -> tuple[Texts, list[str]]:
    """The texts of a column without those that its format declares as missing; and those."""
    from pyepi.io.sheets.measurements import Texts  # plain numbers, as in a .fam, never get here

    places, texts = sheet.distinct(column)
    absent = []
    if sheet.plink:
        absent += [text for text in texts if text[0] == "-" and spelling.number(text) == -9]
    for code in filter(declared.labels.__contains__, texts):
        text = declared.labels[code]
        if not text or (declared.type is None and spelling.NO_VALUE.fullmatch(fold(text))):
            absent.append(code)
    if absent:
        places, texts = merge(places, texts, [text for text in texts if text not in absent])
    return Texts(sheet, column, places, texts), list(dict.fromkeys(absent))


def _numbers(values: NDArray[np.float64]) -> Meaning:
    known = values == values
    places = np.full(len(values), -1, np.intp)
    levels, places[known] = np.unique(values[known], return_inverse=True)
    return Meaning("number", places, levels)


def _measurement(column: Texts, wanted: bool, stated: bool) -> Meaning | None:
    from pyepi.io.sheets.measurements import read_numbers

    if not stated and not any(map(_may_be_a_number, column.texts)) and column.texts:
        return None
    if wanted and _are_dates(column.texts):
        return _years(column)
    found = read_numbers(column, wanted, stated)
    if found is None:
        return None
    absent = tuple(column.texts[i] for i in np.flatnonzero(np.isnan(found.values)))
    return replace(
        _numbers(np.append(found.values, np.nan)[column.places]),
        missing=absent,
        unit=found.unit,
        bounds=found.bounds,
        converted=found.converted,
    )


def _may_be_a_number(text: str) -> bool:
    return text in spelling.DASHES or any(map(str.isdigit, text))


def _is_no_value(text: str) -> bool:
    return text in spelling.DASHES or bool(spelling.NO_VALUE.fullmatch(fold(text)))


def _are_dates(texts: Sequence[str]) -> bool:
    only = all(quantities.is_date(text) or _is_no_value(text) for text in texts)
    return only and any(map(quantities.is_date, texts))


def _years(column: Texts) -> Meaning:
    dated = np.array([quantities.is_date(text) for text in column.texts])
    years = quantities.as_years([column.texts[i] for i in np.flatnonzero(dated)])
    if years is None:
        raise column.question(
            dated,
            "dates such as {} do not show which is the day, the month and the century, or some "
            "do not exist. Write them as 2024-01-31, or name the column in --exclude.",
        )
    values = np.full(len(dated) + 1, np.nan)
    values[:-1][dated] = years
    absent = tuple(column.texts[i] for i in np.flatnonzero(~dated))
    meaning = _numbers(values[column.places])
    return replace(meaning, missing=absent, unit="calendar years", converted=True)


def _without_codes(sheet: Sheet, column: int, meaning: Meaning, as_number: bool) -> Meaning:
    """Numbers, without those that stand for a missing value."""
    name = sheet.names[column]
    stated = sheet.declared.get(name, Declared()).type
    if sheet.plink and -9 in meaning.levels:
        meaning = meaning.without([-9.0])
    if stated == "number":
        return meaning
    if stated == "genotype" or not as_number:
        meaning = meaning.without(_failed_calls(sheet, name, meaning, stated == "genotype"))
    found = codes.find(codes.Tally(meaning.levels, meaning.counts), scale=not as_number)
    if np.array_equal(meaning.levels, [-1, 0, 1, 2]) and not as_number:
        found = codes.Found(doubtful=sheet.failed_calls.doubtful)
    if found.doubtful:
        rows = np.isin(meaning.values, found.doubtful)
        written = list(map(label, found.doubtful))
        raise InputError(
            f"{sheet.place(int(rows.argmax()), column)}: {rows.sum():,} rows have "
            f"{' or '.join(written)}, which may be a value or stand for a missing one. Say which: "
            f"--missing-in '{name}={','.join(written)}' (or --missing, for every column), or "
            f"--type '{name}=number'."
        )
    return meaning.without(found.certain)


def _failed_calls(sheet: Sheet, name: str, meaning: Meaning, stated: bool) -> list[float]:
    """-1 or 9 among 0, 1 and 2, if the column or its table is one of genotypes."""
    if len(meaning.levels) > len(GENOTYPES) + 1 and not stated:
        return []
    others = [value for value in meaning.levels.tolist() if value not in (0, 1, 2)]
    if stated:
        return others
    if others not in ([-1], [9]) or meaning.levels.tolist() == [-1, 1]:
        return []
    by_name = calls.is_marker_name(name) and (others == [9] or 2 in meaning.levels)
    return others if by_name or others[0] in sheet.failed_calls.certain else []


def _with_labels(numbers: Meaning, column: Texts, declared: Declared) -> Meaning:
    """The labels, if the only numbers without one were codes for a missing value."""
    texts = [label(level) for level in numbers.levels.tolist()]
    if not texts or not all(text in declared.labels for text in texts):
        return numbers
    labelled = _labelled(replace(column, places=numbers.places, texts=texts), declared)
    return replace(labelled, missing=(*numbers.missing, *labelled.missing))


def _labelled(column: Texts, declared: Declared) -> Meaning:
    """Codes that all have a label. The labels are the levels, in the order of the codes."""
    labels = [declared.labels[code] for code in column.texts]
    if typed := _genotypes(replace(column, texts=labels), declared):
        return typed
    order = dict.fromkeys(declared.labels[c] for c in sorted(column.texts, key=labelling.natural))
    spellings = dict(zip(column.texts, labels, strict=True))
    places, levels = merge(column.places, labels, list(order))
    return Meaning("category", places, levels, spellings=spellings, ordered=True)


def _genotypes(column: Texts, declared: Declared) -> Meaning | None:
    if declared.type == "category" or not column.texts:
        return None
    if declared.type == "genotype":
        spelled = calls.spelled(column.texts)
        if spelled is None:
            raise InputError(
                f"{column.sheet.source}: {column.name!r} has values that are no genotypes, among "
                f"{', '.join(column.texts[:MAX_UNBINNED])}. Declare them with --missing."
            )
        found: list[str] | None = spelled.calls
    else:
        found = calls.read_calls(column.name, column.texts, column.sheet.notations)
    if found is None:
        return None
    failed = tuple(text for text, call in zip(column.texts, found, strict=True) if not call)
    pairs = zip(column.texts, found, strict=True)
    spellings = {text: call for text, call in pairs if call and call != text}
    return Meaning("genotype", *merge(column.places, found), failed, spellings)


def _categories(column: Texts, declared: Declared) -> Meaning:
    """Text, with one level for all spellings of a word: the commonest."""
    texts = column.texts
    absent = [] if declared.type == "category" else _no_answers(column.name, texts)
    words = [text for text in texts if text not in absent]
    keys = list(map(fold, words))
    if len(words) <= MAX_UNBINNED:
        told = [text for text in words if not _is_no_value(text) or "+" in words]
        same = dict(zip(told, labelling.synonyms(told) or (), strict=False))
        keys = [same.get(text, key) for text, key in zip(words, keys, strict=True)]
    if len({text.casefold() for text in words}) == 1 and all(len(text) == 1 for text in words):
        keys = words  # the alleles A and a
    uses = dict(zip(texts, column.counts.tolist(), strict=True))
    ranked = sorted(zip(words, keys, strict=True), key=lambda pair: (uses[pair[0]], pair[0]))
    usual = {key: word for word, key in ranked}
    level_of = {word: usual[key] for word, key in ranked}
    spellings = {word: level for word, level in level_of.items() if word != level}
    places, levels = merge(column.places, [level_of.get(text, "") for text in texts])
    kind = "date" if declared.type is None and _are_dates(levels) else "category"
    return Meaning(kind, places, levels, tuple(absent), spellings)


def _no_answers(name: str, texts: Sequence[str]) -> list[str]:
    """The texts that say that no answer was given, or that a call failed."""
    absent = [text for text in texts if spelling.NO_ANSWER.fullmatch(fold(text))]
    if len(texts) > MAX_UNBINNED:
        return absent
    others = [text for text in texts if text not in absent]
    # "Refused" is an answer where the question is which treatment was given.
    answers = [text for text in others if fold(text) not in ("refused", "declined")]
    if absent or (len(answers) > 1 and labelling.synonyms(answers)):
        absent += [text for text in others if text not in answers]
    # A marker in a notation of its own, such as A, H and B, or "wild type" and "mutant".
    return absent + calls.failed_among(name, answers)


def _in_order(meaning: Meaning, order: Sequence[str], where: str) -> Meaning:
    """The order may list levels that do not occur, and name a level by any of its spellings."""
    known = {**meaning.spellings, **{level: level for level in meaning.levels}}
    known = {fold(text): level for text, level in known.items()} | known
    listed = (known.get(text, known.get(fold(text))) for text in order)
    levels = [level for level in dict.fromkeys(listed) if level is not None]
    if unlisted := [level for level in meaning.levels if level not in set(levels)]:
        raise InputError(f"{where} has the level {unlisted[0]!r}. Give it a place in --levels.")
    places, _ = merge(meaning.places, meaning.levels, levels)
    return replace(meaning, places=places, levels=levels, ordered=True)
