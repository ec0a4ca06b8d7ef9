"""What the text of a cell means: a missing value, a number or an ID."""

import math
import re
from collections.abc import Iterable

MISSING_WORDS = frozenset(
    ["", ".", "?", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "null", "#null!", "\\n"]
) | {"#div/0!", "#value!", "#ref!", "#num!", "[not available]", "[not applicable]"}

NO_OUTCOME = re.compile(r"unk(nown)?|missing|not (known|available|recorded|applicable)|n\.?d|[–—]")

_ID = re.compile(
    r"(.*[\W_])?(ids?|iid|fid|eid|identifier|mrn|barcode)|(sample|patient|subject|participant"
    r"|individual|person|record|study|case|row)[\W_]?(id|name|no\.?|nr\.?|number)"
    r"|sample|patient|subject|participant|individual|s|#|index|unnamed: 0",
    re.IGNORECASE,
)
_NUMBER = {
    mark: re.compile(
        rf"[+-]?((\d+|[1-9]\d{{0,2}}([{group} ']\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d+)?",
        re.IGNORECASE | re.ASCII,
    )
    for mark, group in (".,", ",.")
}


def tidy(text: str) -> str:
    """Without stray spaces, and empty if it is a usual way to write a missing value."""
    text = " ".join(text.split())
    return "" if text.casefold() in MISSING_WORDS else text


def number(text: str, decimal: str = ".") -> float:
    """The number that is written with this decimal mark, or NaN.

    >>> number("1,234.5"), number("1.234,5", ","), number("4ER+")
    (1234.5, 1234.5, nan)
    """
    text = text.replace("−", "-")
    if not _NUMBER[decimal].fullmatch(text):
        return math.nan
    for group in " '" + ",."[decimal == ","]:
        text = text.replace(group, "")
    return float(text.replace(",", "."))


def plain_number(text: str) -> float:
    """A quick `number` for digits with no comma or space: NaN if empty, infinite for other text."""
    if text[-1:].isdigit() and "_" not in text:
        try:
            return float(text)
        except ValueError:
            pass
    return math.inf if text else math.nan


def decimal_mark(texts: Iterable[str]) -> str | None:
    """The mark that more of the texts need in order to be numbers, if there is one."""
    votes = sum(
        bool(_NUMBER["."].fullmatch(text)) - bool(_NUMBER[","].fullmatch(text))
        for text in texts
        if "," in text or "." in text
    )
    return None if not votes else "." if votes > 0 else ","


def is_id_name(name: str) -> bool:
    return bool(_ID.fullmatch(name) or re.search(r"[a-z]I[dD]$", name))
