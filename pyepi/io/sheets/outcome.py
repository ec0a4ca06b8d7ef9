"""From a column of a sheet to the outcome of each sample."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pyepi.data import encode, labelling
from pyepi.data.bins import Bins, cut
from pyepi.data.encode import MAX_CLASSES, MAX_UNBINNED, Levels
from pyepi.data.labelling import Labels, fold, label
from pyepi.data.outcomes import Measurements, Survival
from pyepi.data.patterns import Pattern
from pyepi.data.planes import MISSING, Codes
from pyepi.errors import InputError, check_between, suggestion
from pyepi.io.sheets import codes, quantities, spelling
from pyepi.io.sheets.codes import PLINK_MISSING
from pyepi.io.sheets.meaning import Declared, Meaning
from pyepi.io.sheets.remarks import listing, remarks_on
from pyepi.io.sheets.sheet import Sheet

CASE_CONTROL = ("control", "case")
USUAL_NAMES = ("class", "phenotype", "pheno", "pheno1")
_FOLLOW_UP = Pattern(
    r"surviv|relaps|recur|death|died|vital|follow.?up|(\b|_)(os|dss|dfs|rfs|pfs)(\b|_)",
    re.IGNORECASE,
)
_NO_OUTCOME = Pattern(rf"{spelling.NO_VALUE.pattern}|n\.?d")
_NO_EVENT = Pattern(r"(is[\W_]?)?(censored|cnsr|alive|living|survived)", re.IGNORECASE)

Classed = tuple[Codes, Labels, list[str]]  # classes by sample, their names, and notes


class Column(NamedTuple):
    sheet: Sheet
    column: int
    meaning: Meaning

    @property
    def name(self) -> str:
        return self.sheet.names[self.column]


def meaning_of(sheet: Sheet, column: int, *, binned: bool, case: Sequence[str]) -> Meaning:
    """What the column holds, without the words that say that the outcome is not known."""
    meaning = sheet.meaning(column, as_number=binned)
    declared = sheet.declared.get(sheet.names[column], Declared())
    if meaning.type == "number":
        return meaning
    signs = "+" in meaning.levels or "+" in meaning.spellings
    spared = {fold(text) for text in (*case, *declared.order)}
    unknown = [
        level
        for level in meaning.levels
        if fold(level) not in spared
        and (_NO_OUTCOME.fullmatch(fold(level)) or (level == "-" and not signs))
    ]
    if len(meaning.levels) - len(unknown) < 2:  # such as accepted against refused
        unknown = [level for level in unknown if fold(level) not in ("refused", "declined")]
    return meaning.without(unknown)


def is_measurement(target: Column) -> bool:
    """Many different numbers are one. So are a few, if the user gave their type as number."""
    declared = target.sheet.declared.get(target.name, Declared())
    most_classes = 2 if declared.type == "number" else MAX_UNBINNED
    return target.meaning.type == "number" and len(target.meaning.levels) > most_classes


def measurements_of(target: Column) -> tuple[Measurements, list[str]]:
    """The outcome, and notes."""
    notes = [f"{target.name} is a measurement.", *_notes_on(target)]
    return Measurements.of(target.meaning.values, target.name), notes


def _notes_on(target: Column) -> list[str]:
    meaning = target.meaning
    if target.sheet.plink:  # there, -9 needs no remark
        meaning = replace(meaning, missing=tuple(c for c in meaning.missing if c != PLINK_MISSING))
    return [f"{remark}: {target.name}." for remark in remarks_on(meaning)]


def classes_of(target: Column, *, plink: bool, bins: Bins | None, case: Sequence[str]) -> Classed:
    """With `plink`, a column of 0, 1 and 2 is read by PLINK's rule: 0 is missing."""
    (sheet, column, meaning), name = target, target.name
    numeric = meaning.type == "number"
    found = meaning.levels.tolist() if numeric else meaning.levels
    levels = meaning.places, found
    notes = _notes_on(target)
    if bins is not None:
        if not numeric:
            raise InputError(f"{sheet.source}: {name!r} is not numeric, so it has no bins.")
        levels = cut(meaning.values, bins, name)
    elif plink and numeric and found and set(found) <= {0, 1, 2}:
        coding = [0, 1] if found == [0, 1] else [1, 2]
        if coding == [0, 1]:
            notes.append(f"{name} has no 2, so 0 is a control and 1 a case.")
        elif 0 in found:
            notes.append(
                f"In {name}, 1 is a control, 2 a case and 0 missing, as in PLINK. "
                "If they are three classes, name the column in --categorical."
            )
        places, _ = encode.merge(*levels, coding)
        levels = places, list(coding if case else CASE_CONTROL)
    elif not case:
        _check_discrete(sheet, column, levels)
    if case:
        cases = _cases([label(value) for value in levels[1]], case, target)
        if numeric and bins is None and name not in sheet.declared:
            _check_controls(sheet, column, levels, cases)
        return *_against_the_rest(levels, cases), notes
    y, classes = encode.as_classes(levels)
    if len(classes) == 2 and not labelling.tells_case(*classes):
        order = "its order" if meaning.ordered else "the alphabet"
        notes.append(
            f"The cases are {classes[1]!r}, only because it follows {classes[0]!r} in {order}. "
            "Choose them with --case."
        )
    return y, classes, notes


def _check_discrete(sheet: Sheet, column: int, levels: Levels) -> None:
    places, found = levels
    name = sheet.names[column]
    start = f"{sheet.source}: the target {name!r} has {len(found):,} different values"
    if len(found) > MAX_CLASSES:
        raise InputError(f"{start}; the limit is {MAX_CLASSES} classes. Choose one with --case.")
    sizes = np.bincount(places[places >= 0], minlength=1)
    if len(found) > 2 and sizes.min() == 1 and sizes.sum() >= 10 * len(found):
        row = int((places == sizes.argmin()).argmax())
        raise InputError(
            f"{sheet.place(row, column)}: no other sample has the class {sheet.text(column)[row]!r}"
            ". If it is a slip or a total, correct it, or declare it with --missing."
        )


def _cases(labels: list[str], case: Sequence[str], target: Column) -> list[bool]:
    """Which levels the user means, by any of their spellings."""
    spelled = {text.casefold(): level for text, level in target.meaning.spellings.items()}
    chosen = set()
    for value in case:
        written = {value.casefold(), label(spelling.number(value))}
        own = [each for each in labels if each.casefold() in written]
        own += [each for each in labels if labelling.is_short_for(value, each)]
        if not own and value.casefold() in spelled:
            own = [spelled[value.casefold()]]
        words = labelling.synonyms([value, *labels])
        if not own and words and not value.isdigit():
            own = [each for each, word in zip(labels, words[1:], strict=True) if word == words[0]]
        if not set(own) & set(labels):
            raise InputError(
                f"{target.name!r} in {target.sheet.source} has no value {value!r}. "
                f"{suggestion(value, labels)}"
            )
        chosen.update(own)
    return [each in chosen for each in labels]


def _check_controls(sheet: Sheet, column: int, levels: Levels, cases: list[bool]) -> None:
    """All that is not a case becomes a control, so no code for "no answer" may be left."""
    controls = [value for value, is_case in zip(levels[1], cases, strict=True) if not is_case]
    unsure = [label(value) for value in codes.possible(levels[1]) if value in controls]
    if 0 < len(unsure) < len(controls):
        name, written = sheet.names[column], ",".join(unsure)
        raise InputError(
            f"{sheet.source}: in {name!r}, {' and '.join(unsure)} may mean a control, or no "
            f"answer. Say which: --type '{name}=number', or --missing-in '{name}={written}'."
        )


def _against_the_rest(levels: Levels, is_case: list[bool]) -> tuple[Codes, Labels]:
    places, labels = levels[0], [label(value) for value in levels[1]]
    sides = [[each for each, c in zip(labels, is_case, strict=True) if c == k] for k in (0, 1)]
    names = tuple(" or ".join(side) if 0 < len(side) <= 3 else "other" for side in sides)
    names = CASE_CONTROL if names[0] == names[1] else names
    return np.append(is_case, MISSING).astype(np.uint8)[places], names


def timed(
    event: Codes, classes: Labels, times: Column, within: float | None
) -> tuple[Survival, list[str]]:
    """The survival outcome, and notes."""
    horizon, time = np.inf if within is None else within, times.meaning.values
    if within is not None:
        check_between("within", within, 0, np.inf)
    if len(classes) != 2:
        raise InputError(f"Say with --case which value is the event: {listing(classes)}.")
    # A sample that was followed past the horizon is free of the event until then, at least.
    unknown = (event == MISSING) & (time > horizon)
    event = np.where(unknown, 0, np.where(np.isnan(time), MISSING, event)).astype(np.uint8)
    notes = [f"The event is {classes[1]!r}, timed by {times.name}."]
    notes += [f"{remark}: {times.name}." for remark in remarks_on(times.meaning)]
    if within is not None and (censored := np.count_nonzero((event == 0) & (time < within))):
        notes.append(
            f"{censored:,} samples were censored before {within:g}. Count-based searches take the "
            "others, and verdicts come from a Cox model of everyone."
        )
    return Survival(event, classes, time, horizon), notes


def times(sheet: Sheet, column: int) -> Column:
    where = f"{sheet.source}: {sheet.names[column]!r}"
    if any(map(quantities.is_date, sheet.distinct(column)[1])):
        raise InputError(f"{where} holds dates. Give the time from entry to each, such as in days.")
    meaning = sheet.meaning(column, as_number=True)
    if meaning.type != "number" or (meaning.levels < 0).any():
        raise InputError(f"{where} must hold times of 0 or more.")
    if meaning.converted:
        raise InputError(f"{where} has times in several units. Write them all in one.")
    return Column(sheet, column, meaning)


def check_event(name: str, classes: Labels) -> None:
    """Where the user has not named the event, the column must do so."""
    if len(classes) == 2 and (not labelling.tells_case(*classes) or _NO_EVENT.fullmatch(name)):
        raise InputError(
            f"Say with --case which value of {name!r} is the event: {listing(classes)}."
        )


def follow_up_notes(names: Sequence[str]) -> list[str]:
    """A warning about variables that, by their names, are outcomes themselves."""
    later = [name for name in names if _FOLLOW_UP.search(name)]
    if not later:
        return []
    return [f"If these are known only after follow-up, --exclude them: {listing(later)}."]


def check_classes(y: Codes, classes: Sequence[str], sheet: Sheet, column: int) -> None:
    present = [classes[code] for code in set(y.tolist()) if code != MISSING]
    where = f"{sheet.source}: {sheet.names[column]}"
    if not present:
        raise InputError(
            f"{where} is missing for every sample, so there is no phenotype. Give a file of them "
            "with --phenotypes, or another column with --target."
        )
    if len(present) == 1:
        other = [name for name in CASE_CONTROL if name != present[0]]
        absent = f" and no {other[0]}s" if len(other) == 1 else ""
        raise InputError(
            f"{where} has only the class {present[0]!r}{absent}. Two or more classes are needed."
        )
