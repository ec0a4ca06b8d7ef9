"""Measurements that are written with more than digits: 45%, 5 mg, <5, 90+, 1:30 and dates."""

import datetime
import math
from collections.abc import Sequence
from typing import NamedTuple

from pyepi.data import labelling
from pyepi.data.patterns import Pattern
from pyepi.io.sheets import spelling

YEAR = 365.25  # days
_PERIODS = {
    "seconds": ("s sec secs second", 1 / 86400),
    "minutes": ("min mins minute", 1 / 1440),
    "hours": ("h hr hrs hour", 1 / 24),
    "days": ("d day", 1),
    "weeks": ("w wk wks week", 7),
    "months": ("mo mos mth mths month", YEAR / 12),
    "years": ("y yr yrs year yo y/o", YEAR),
}
DAYS_IN = {unit: days for unit, (_, days) in _PERIODS.items()}
_PERIOD_OF = {word: unit for unit, (words, _) in _PERIODS.items() for word in words.split()}

# What may follow a number without a space. Any other letters make it a name, such as ward 12B.
_UNIT = Pattern(
    r"[%‰$€£¥]|°[cf]?|([kcdmμunpf]?(g|l|m|mol|u|iu|eq|gy|pa)|mmhg|bpm|lbs?|oz|in|ft|k?cal|cc|ms)"
    r"[23]?(/\S+)?"
)
_QUANTITY = Pattern(
    r"(?P<bound>[<>]=?|[≤≥])? ?(?P<money>[$€£¥])? ?"
    r"(?P<number>[-+−]?[0-9.,]([0-9.,']| (?=[0-9]{3}))*([eE][-+]?[0-9]+)?)"
    r"(?P<plus> ?\+)?(?P<space> ?)(?P<unit>([^\W\d]|[%‰°$€£¥/])\S{0,15})?"
)
_SIXTIETHS = r"([0-5][0-9](?:\.[0-9]+)?)"
_CLOCK = Pattern(rf"(?:([0-9]{{1,6}}) days?,? )?([0-9]{{1,6}}):{_SIXTIETHS}(?::{_SIXTIETHS})?")

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_TIME_OF_DAY = r"(?:[ t:][0-9]{1,2}:[0-9]{2}.*)?"
_YEAR_FIRST = Pattern(rf"([0-9]{{4}})[-/.]([0-9]{{1,2}})[-/.]([0-9]{{1,2}}){_TIME_OF_DAY}")
_YEAR_LAST = Pattern(
    rf"([0-9]{{1,2}})[-/.]([0-9]{{1,2}})[-/.]([0-9]{{4}}|[0-9]{{2}}){_TIME_OF_DAY}"
)
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_DAY, _YEAR = r"(?P<day>[0-9]{1,2})", rf"(?P<year>[0-9]{{4}}|[0-9]{{2}}){_TIME_OF_DAY}"
_NAMED_MONTH = [
    Pattern(rf"{_DAY}[-/. ]*{_MONTH}[-/, ]*{_YEAR}"),
    Pattern(rf"{_MONTH} {_DAY},? {_YEAR}"),
]


class Quantity(NamedTuple):
    value: float  # NaN if the text is none
    unit: str = ""
    bound: int = 0  # -1 if the true value is this or less, and 1 if it is this or more


def quantity(text: str, decimal: str) -> Quantity:
    """
    >>> quantity("<5 mg/L", "."), quantity("90+", ".").bound, quantity("1:30", ".").value
    (Quantity(value=5.0, unit='mg/l', bound=-1), 1, 1.5)
    >>> quantity("12B", ".").value
    nan
    """
    if clock := _CLOCK.fullmatch(text):
        days, hours, minutes, seconds = (spelling.number(part or "0") for part in clock.groups())
        hours += minutes / 60 + seconds / 3600
        return Quantity(days + hours / 24, "days") if clock[1] else Quantity(hours, "hours")
    found = _QUANTITY.fullmatch(text)
    if found is None:
        return Quantity(math.nan)
    unit = labelling.fold(found["unit"] or found["money"] or "")
    unit = _PERIOD_OF.get(unit, unit)
    if unit and not (found["space"] or unit in DAYS_IN or _UNIT.fullmatch(unit)):
        return Quantity(math.nan)
    value = spelling.number(found["number"], decimal)
    if found["bound"] == ">":  # so that it falls above a bin's edge at this number
        value = math.nextafter(value, math.inf)
    if found["bound"] in ("<", "<=", "≤"):
        return Quantity(value, unit, -1)
    return Quantity(value, unit, 1 if found["bound"] or found["plus"] else 0)


def digits_of(text: str) -> str:
    """Without its bound and unit."""
    found = _QUANTITY.fullmatch(text)
    return found["number"] if found else text


def is_date(text: str) -> bool:
    """By its shape alone."""
    return _parts(text, day_first=True) is not None


def as_years(texts: Sequence[str]) -> list[float] | None:
    """Dates as years with a fraction. None unless they can be read in just one way.

    >>> as_years(["2020-01-01", "2 Jul 2020", "31/12/2019"])[:2], as_years(["01/02/2020"])
    ([2020.0, 2020.5], None)
    """
    readings = []
    for day_first in (True, False):
        years = [_year(text, day_first) for text in texts]
        if not any(map(math.isnan, years)) and years not in readings:
            readings.append(years)
    return readings[0] if len(readings) == 1 else None


def _parts(text: str, day_first: bool) -> tuple[str, int, int] | None:
    """The year as it is written, the month and the day."""
    text = text.lower()
    if found := _YEAR_FIRST.fullmatch(text):
        return found[1], int(found[2]), int(found[3])
    if found := _YEAR_LAST.fullmatch(text):
        day, month = (found[1], found[2]) if day_first else (found[2], found[1])
        return found[3], int(month), int(day)
    for pattern in _NAMED_MONTH:
        if found := pattern.fullmatch(text):
            return found["year"], _MONTHS.index(found["month"]) + 1, int(found["day"])
    return None


def _year(text: str, day_first: bool) -> float:
    parts = _parts(text, day_first)
    if parts is None or len(parts[0]) < 4:  # two digits do not give the century
        return math.nan
    try:
        date = datetime.date(int(parts[0]), *parts[1:])
    except ValueError:
        return math.nan
    days = date.replace(month=12, day=31).timetuple().tm_yday
    return date.year + (date.timetuple().tm_yday - 1) / days
