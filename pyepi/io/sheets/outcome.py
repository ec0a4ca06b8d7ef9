"""From a column of a sheet to the class of each sample."""

import re
from collections.abc import Sequence

import numpy as np

from pyepi.data import encode, labelling
from pyepi.data.bins import Bins, cut
from pyepi.data.encode import MAX_CLASSES, MAX_UNBINNED, Levels
from pyepi.data.labelling import Labels
from pyepi.data.outcomes import Survival
from pyepi.data.planes import MISSING, Codes
from pyepi.errors import InputError, check_between, suggestion
from pyepi.io.sheets import spelling
from pyepi.io.sheets.columns import listing
from pyepi.io.sheets.sheet import Sheet

CASE_CONTROL = ("control", "case")
USUAL_NAMES = ("class", "phenotype", "pheno", "pheno1")
_FOLLOW_UP = re.compile(
    r"surviv|relaps|recur|death|died|vital|follow.?up|(\b|_)(os|dss|dfs|rfs|pfs)(\b|_)",
    re.IGNORECASE,
)

Outcome = tuple[Codes, Labels, list[str]]  # classes by sample, their names, and notes


def classes_of(
    sheet: Sheet, column: int, *, plink: bool, bins: Bins | None, case: Sequence[str]
) -> Outcome:
    """With `plink`, a column of 0, 1 and 2 is read by PLINK's rule: 0 is missing."""
    name, notes = sheet.names[column], []
    values = sheet.values(column)
    levels = encode.factorize(values)
    found = levels[1]
    if values.dtype == object:
        dash = {"-"} if "+" not in found else set()
        unknown = [
            v for v in found if v in dash or spelling.NO_OUTCOME.fullmatch(labelling.fold(v))
        ]
        levels = encode.merge(*levels, [value for value in found if value not in unknown])
        notes += [f"In {name}, {value!r} is taken as missing." for value in unknown]
    if bins is not None:
        if values.dtype == object:
            raise InputError(f"{sheet.source}: {name!r} is not numeric, so it has no bins.")
        levels = cut(values, bins, name)
    elif plink and found and set(found) <= {0, 1, 2}:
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
        _check_discrete(sheet, column, levels, numeric=values.dtype != object)
    if case:
        return *_against_the_rest(levels, case, f"{name!r} in {sheet.source}"), notes
    return *encode.as_classes(levels), notes


def _check_discrete(sheet: Sheet, column: int, levels: Levels, numeric: bool) -> None:
    places, found = levels
    name = sheet.names[column]
    start = f"{sheet.source}: the target {name!r} has {len(found):,} different values"
    if numeric and len(found) > MAX_UNBINNED:
        middle = np.median(np.array(found)[places[places >= 0]])
        raise InputError(
            f"{start}, so it looks continuous. Bin it: --bin '{name}=2' makes equal halves, and "
            f"--cut '{name}={middle:g}' cuts at a value (in Python, bins={{{name!r}: 2}} or "
            f"bins={{{name!r}: [{middle:g}]}}). If they are classes, name it in --categorical."
        )
    if len(found) > MAX_CLASSES:
        raise InputError(f"{start}; the limit is {MAX_CLASSES} classes. Choose one with --case.")
    sizes = np.bincount(places[places >= 0], minlength=1)
    if len(found) > 2 and sizes.min() == 1 and sizes.sum() >= 10 * len(found):
        row = int((places == sizes.argmin()).argmax())
        raise InputError(
            f"{sheet.place(row, column)}: no other sample has the class {sheet.text(column)[row]!r}"
            ". If it is a slip or a total, correct it, or declare it with --missing."
        )


def _against_the_rest(levels: Levels, case: Sequence[str], where: str) -> tuple[Codes, Labels]:
    codes, labels = levels[0], [labelling.label(value) for value in levels[1]]
    folded = [label.casefold() for label in labels]
    for value in case:
        if value.casefold() not in folded:
            raise InputError(f"{where} has no value {value!r}. {suggestion(value, labels)}")
    is_case = np.isin(folded, [value.casefold() for value in case])
    sides = [[label for label, c in zip(labels, is_case, strict=True) if c == k] for k in (0, 1)]
    names = tuple(" or ".join(side) if 0 < len(side) <= 3 else "other" for side in sides)
    names = CASE_CONTROL if names[0] == names[1] else names
    return np.append(is_case, MISSING).astype(np.uint8)[codes], names


def timed(
    event: Codes, classes: Labels, sheet: Sheet, column: int, within: float
) -> tuple[Survival, Outcome]:
    """The survival outcome, with the times in a column of a sheet; and its classes at `within`."""
    check_between("within", within, 0, np.inf)
    time = sheet.numbers(column)
    if time is None or (time < 0).any():
        raise InputError(f"{sheet.source}: {sheet.names[column]!r} must hold times of 0 or more.")
    if len(classes) != 2:
        raise InputError(f"Say with --case which value is the event: {listing(classes)}.")
    # A sample that was followed past the horizon is free of the event until then, at least.
    unknown = (event == MISSING) & (time > within)
    event = np.where(unknown, 0, np.where(np.isnan(time), MISSING, event)).astype(np.uint8)
    survival = Survival(event, classes, time, within)
    notes = [f"The event is {classes[1]!r}, timed by {sheet.names[column]}."]
    if censored := np.count_nonzero((event == 0) & (time < within)):
        notes.append(
            f"{censored:,} samples were censored before {within:g}. Searches count the others, and "
            "verdicts come from a Cox model of everyone."
        )
    labels = f"no event by {within:g}", f"event by {within:g}"
    return survival, (survival.by_horizon(), labels, notes)


def follow_up_notes(names: Sequence[str]) -> list[str]:
    """A warning about variables that, by their names, are outcomes themselves."""
    later = [name for name in names if _FOLLOW_UP.search(name)]
    return [f"If these are known only after follow-up, --exclude them: {listing(later)}."] * bool(
        later
    )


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
