"""From a column of events and one of times to a survival outcome."""

import re
from collections.abc import Sequence

import numpy as np

from pyepi.data import labelling
from pyepi.data.encode import with_censored
from pyepi.data.labelling import Labels
from pyepi.data.outcomes import Survival
from pyepi.data.patterns import Pattern
from pyepi.data.planes import MISSING, Codes
from pyepi.errors import InputError, check_between
from pyepi.io.sheets import quantities
from pyepi.io.sheets.outcome import Column
from pyepi.io.sheets.remarks import listing, remarks_on
from pyepi.io.sheets.sheet import Sheet

_FOLLOW_UP = Pattern(
    r"surviv|relaps|recur|death|died|vital|follow.?up|(\b|_)(os|dss|dfs|rfs|pfs)(\b|_)",
    re.IGNORECASE,
)
_NO_EVENT = Pattern(r"(is[\W_]?)?(censored|cnsr|alive|living|survived)", re.IGNORECASE)


def timed(
    event: Codes, classes: Labels, times: Column, within: float | None
) -> tuple[Survival, list[str]]:
    """The survival outcome, and notes."""
    horizon, time = np.inf if within is None else within, times.meaning.values
    if within is not None:
        check_between("within", within, 0, np.inf)
    event, classes = with_censored(event, classes)
    if len(classes) == 1:
        raise InputError(
            f"Every sample has {classes[0]!r}. If that is the event, name it in --case."
        )
    if len(classes) != 2:
        raise InputError(f"Say with --case which value is the event: {listing(classes)}.")
    # A sample that was followed past the horizon is free of the event until then, at least.
    unknown = (event == MISSING) & (time > horizon)
    event = np.where(unknown, 0, np.where(np.isnan(time), MISSING, event)).astype(np.uint8)
    if not (event == 1).any():
        raise InputError(
            f"No sample has both the event {classes[1]!r} and a time in {times.name!r}."
        )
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
    if not len(meaning.levels):
        raise InputError(f"{where} is missing for every sample.")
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
