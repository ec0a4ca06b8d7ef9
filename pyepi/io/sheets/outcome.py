"""From a column of a sheet to the outcome of each sample."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pyepi.data import encode, labelling
from pyepi.data.bins import Bins, cut
from pyepi.data.encode import MAX_CLASSES, MAX_UNBINNED, Levels
from pyepi.data.labelling import Labels, fold, label
from pyepi.data.outcomes import Measurements
from pyepi.data.patterns import Pattern
from pyepi.data.planes import MISSING, Codes
from pyepi.data.variables import Floats
from pyepi.errors import InputError, suggestion
from pyepi.io.sheets import codes, spelling
from pyepi.io.sheets.codes import PLINK_MISSING
from pyepi.io.sheets.columns import is_named_id
from pyepi.io.sheets.meaning import Declared, Meaning
from pyepi.io.sheets.remarks import remarks_on
from pyepi.io.sheets.sheet import Sheet

CASE_CONTROL = ("control", "case")
USUAL_NAMES = ("class", "phenotype", "pheno", "pheno1")
SUMMARIES = ("total", "totals", "grand total", "sum", "mean", "average", "median", "sd", "stdev")
MOST_SUMMARIES = 10  # rows at the foot of a table
LABEL_COLUMNS = 3  # from the left, in which such a row is named
_NO_OUTCOME = Pattern(rf"{spelling.NO_VALUE.pattern}|n\.?d")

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
        if declared.type == "number" and len(meaning.levels) <= MAX_UNBINNED and not case:
            # The type is then how a score is made a measurement, and says nothing of its 999.
            return meaning.without(codes.nines(codes.Tally(meaning.levels, meaning.counts)))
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


def refuse_ids(given: Column, id_column: str | None, role: str) -> None:
    """Numbered samples would pass for a measurement. `role` is what the column was given as."""
    (sheet, column, meaning), name = given, given.name
    most = MAX_UNBINNED if meaning.type == "number" else MAX_CLASSES
    if len(meaning.levels) <= most or sheet.declared.get(name, Declared()).type is not None:
        return
    chosen = id_column is not None and sheet.find(id_column) == column
    if chosen or (is_named_id(sheet, column) and not sheet.has_fractions(column)):
        raise InputError(
            f"{sheet.source}: {name!r} holds IDs, so it cannot be the {role}. If it is a "
            f"measurement after all, give --type '{name}=number'."
        )


def is_measurement(target: Column) -> bool:
    """Many different numbers are one. So are a few, if the user gave their type as number."""
    declared = target.sheet.declared.get(target.name, Declared())
    most_classes = 2 if declared.type == "number" else MAX_UNBINNED
    return target.meaning.type == "number" and len(target.meaning.levels) > most_classes


def measurements_of(target: Column) -> tuple[Measurements, list[str]]:
    """The outcome, and notes."""
    notes = [f"{target.name} is a measurement.", *_notes_on(target)]
    values = target.meaning.values.copy()
    for row in _summary_rows(target.sheet, values):
        values[row] = np.nan
        notes.append(f"Line {target.sheet.lines[row]} sums up the others, and is no sample.")
    return Measurements.of(values, target.name), notes


def _summary_rows(sheet: Sheet, values: Floats) -> list[int]:
    """The totals and means under a spreadsheet: named so, or the sum of many positive numbers."""
    last = np.flatnonzero(~np.isnan(values))[-MOST_SUMMARIES:].tolist()
    rows = set[int]()
    for column in range(min(len(sheet.names), LABEL_COLUMNS)):
        cells = sheet.cells[:, column]
        named = (row for row in last if fold(sheet.texts[cells[row]]).rstrip(":") in SUMMARIES)
        rows.update(row for row in named if np.count_nonzero(cells == cells[row]) == 1)
    above = values[: last[-1]]
    is_sum = np.isclose(np.nansum(above), values[last[-1]], rtol=1e-9, atol=0)
    if is_sum and np.count_nonzero(above > 0) > MAX_UNBINNED and not (above < 0).any():
        rows.add(last[-1])
    return sorted(rows)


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
        words = [text for text in map(label, found) if np.isnan(spelling.number(text))]
        remedy = "Choose one with --case."
        if 0 < len(words) < len(found) - MAX_UNBINNED:
            remedy += f" If it is a measurement: {words[0]!r} is not a number."
        raise InputError(f"{start}; the limit is {MAX_CLASSES} classes. {remedy}")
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
