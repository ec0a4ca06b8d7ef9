"""What the text of a cell means: a missing value, a number or an ID."""

import math
import re
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from pyepi._ext.text import cells
from pyepi.data.patterns import Pattern
from pyepi.io.cells import from_plain_text

MISSING_WORDS = frozenset(
    ["", ".", "?", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "null", "#null!", "\\n"]
) | {"#div/0!", "#value!", "#ref!", "#num!", "[not available]", "[not applicable]"}

DASHES = frozenset("-–—")

# Each is matched against folded text. These are never a value, whatever the column holds:
NO_ANSWER = Pattern(
    r"do(es)? ?n.?t know( ?/ ?(not sure|refused))?|no (answer|response)|no[ _-]?call"
    r"|(prefer(red|s)? not|refused?|declined?) to (answer|say|state|respond)|not (answered|asked)"
)
# These may be a category of their own, but they are no number and no outcome:
NO_VALUE = Pattern(
    rf"{NO_ANSWER.pattern}|unk(nown)?|missing|refused|refusal|declined|not sure|unsure|dk|[–—]"
    r"|not[ _](known|available|recorded|applicable|done|measured|tested|stated|reported|assessed"
    r"|ascertained|evaluated)|undetermined|\[(unknown|not evaluated|discrepancy)\]"
)

_PERSON = (
    r"patient|pat|pt|u?subj(ect)?|sub|participant|part|individual|ind(iv)?|person|resp(ondent)?"
    r"|donor|animal|mouse|child"
)
_NUMBERED = r"[\W_]?(id|identifier|name|no\.?|nr\.?|num(ber)?)"
_PERSON_ID = Pattern(
    rf"(.*[\W_])?({_PERSON}){_NUMBERED}|patient|subj(ect)?|participant|individual|person"
    r"|id|iid|pid|rid|eid|mrn|seqn|(record|sample)[\W_]?id",
    re.IGNORECASE,
)
_ID = Pattern(
    rf"{_PERSON_ID.pattern}|(.*[\W_])?(ids?|iid|fid|eid|identifier|mrn|barcode|uuid)"
    rf"|(samp(le)?|specimen|record|study|case|row|serial|nhs|chart){_NUMBERED}"
    r"|sample|s|sid|uid|taxa|<trait>|accession|#|index",
    re.IGNORECASE,
)
_SET = Pattern(
    r"(.*[\W_])?(match(ed|ing)?[\W_]?(set|pair|group|id|no|num(ber)?)|(pair|set)[\W_]?(id|no|num"
    r"(ber)?)|risk[\W_]?set|twin[\W_]?pair)([\W_]?id)?",
    re.IGNORECASE,
)
_NUMBER = {
    mark: Pattern(
        rf"[+-]?((\d+|[1-9]\d{{0,2}}([{group} ']\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d+)?",
        re.IGNORECASE | re.ASCII,
    )
    for mark, group in (".,", ",.")
}


def tidy(text: str) -> str:
    """Without stray spaces, and empty if it is a usual way to write a missing value."""
    if not text.isalnum():  # most IDs are, and need nothing
        text = " ".join(text.strip("\0").split())  # fixed-width exports pad with NUL
        text = from_plain_text(text)
    return "" if text.casefold() in MISSING_WORDS else text


def number(text: str, decimal: str = ".") -> float:
    """The number that is written with this decimal mark, or NaN.

    >>> number("1,234.5"), number("1.234,5", ","), number("4ER+")
    (1234.5, 1234.5, nan)
    """
    text = text.replace("−", "-")
    if not _NUMBER[decimal].fullmatch(text):
        return math.nan
    for group in (" ", "'", "." if decimal == "," else ","):
        text = text.replace(group, "")
    value = float(text.replace(",", "."))
    return value if math.isfinite(value) else math.nan


def plain_number(text: str) -> float:
    """A quick `number` for digits with no comma or space: NaN if empty, infinite for other text."""
    if text[-1:].isdigit() and not text[0].isalpha() and "_" not in text:
        try:
            return float(text)
        except ValueError:
            pass
    return math.inf if text else math.nan


def plain_numbers(texts: list[str]) -> NDArray[np.float64]:
    """The `plain_number` of each."""
    numbers = np.empty(len(texts))
    cells.numbers(texts, plain_number, numbers)
    return numbers


def decimal_mark(texts: Iterable[str]) -> str | None:
    """The mark that more of the texts need in order to be numbers, if there is one."""
    votes = sum(
        bool(_NUMBER["."].fullmatch(text)) - bool(_NUMBER[","].fullmatch(text))
        for text in texts
        if "," in text or "." in text
    )
    return None if not votes else "." if votes > 0 else ","


def is_id_name(name: str) -> bool:
    """
    >>> [is_id_name(name) for name in ("SUBJID", "seqn", "siteID", "lipid")]
    [True, True, True, False]
    """
    if name[-1:].isdigit():
        return name.lower() == "unnamed: 0"  # the index of pandas
    return bool(_ID.fullmatch(name) or re.search(r"[a-z]I[dD]$", name))


def is_set_name(name: str) -> bool:
    """Of the column that numbers the matched sets."""
    return bool(_SET.fullmatch(name))


def is_person_id_name(name: str) -> bool:
    """Of a person or of their sample, unlike that of a visit or a hospital."""
    return bool(_PERSON_ID.fullmatch(name))
