"""The labels of levels and classes: how they are written, ordered and recognised."""

import re
import unicodedata
from collections.abc import Sequence

from pyepi.data.patterns import Pattern

Labels = tuple[str, ...]

GENOTYPES = ("0", "1", "2")
ALLELES = ("ACGT", "AB", "DI")  # bases, an array's two probes, and deletion and insertion

_CASE = Pattern(
    r"y|yes|t|true|cases?|aff|affected|pos|positive|\+|diseased?|sick|ill|patients?|dead|died"
    r"|deaths?|deceased|events?|present|abnormal|malignant|tumou?r|cancer"
)
_CONTROL = Pattern(
    r"n|no|f|false|controls?|ctrl|ctl|con|unaff|unaffected|neg|negative|-|healthy|well|alive|living"
    r"|survived|censored|absent|none|normal|benign|(no|not|without)\b.+|non.+"
)
_NEGATION = Pattern(r"(un|non?|not)[ _-]?")
# The two values of a column, each in its several spellings.
_SYNONYMS = [
    ("no n false 0", "yes y true 1"),
    ("false f 0", "true t 1"),
    ("negative neg -ve 0", "positive pos +ve 1"),
    ("negative neg -ve -", "positive pos +ve +"),
    ("control controls ctrl ctl 0", "case cases 1"),
    ("unaffected unaff", "affected aff"),
    ("alive living 0", "dead died death deceased 1"),
    ("female females f woman women", "male males m man men"),
]
_LETTERS = Pattern(r"([ACGTBDI0N.?-])[/|_: ]?([ACGTBDI0N.?-])")
_DIGITS = Pattern(r"([0-9.])[/|]([0-9.])")


def fold(text: str) -> str:
    """What the spellings of one word have in common.

    >>> fold("Post.") == fold("POST")
    True
    """
    return unicodedata.normalize("NFKC", text).casefold().rstrip(".")


def label(value: object) -> str:
    """
    >>> label(2.0), label(0.1), label("x")
    ('2', '0.1', 'x')
    """
    return f"{value + 0:.15g}" if isinstance(value, float) else str(value)


def natural(text: str) -> tuple[list[tuple[int, float, str]], str]:
    """A sort key that puts 9 before 10."""
    parts = re.split(r"((?:^-)?[0-9]+(?:\.[0-9]+)?)", text.casefold())
    return [(0, float(p), "") if i % 2 else (1, 0, p) for i, p in enumerate(parts) if p], text


def side(text: str) -> int:
    """1 for a word that means a case, -1 for a control, and 0 for any other."""
    return bool(_CASE.fullmatch(fold(text))) - bool(_CONTROL.fullmatch(fold(text)))


def synonyms(texts: Sequence[str]) -> list[str] | None:
    """One word for each text, if all are ways to write the two values of one pair.

    >>> synonyms(["Y", "Yes", "n"]), synonyms(["M", "f"]), synonyms(["Y", "X"])
    (['yes', 'yes', 'no'], ['male', 'female'], None)
    """
    written = set(map(fold, texts))
    others = written - {"0", "1"}
    # Alone, N or a dash more likely stands for a missing value.
    if ("-" in written and "+" not in written) or (others in ({"n"}, {"f"}) and others != written):
        return None
    for pair in _SYNONYMS:
        usual = {word: words.split()[0] for words in pair for word in words.split()}
        if written <= usual.keys():
            return [usual[fold(text)] for text in texts]
    return None


def is_short_for(first: str, second: str) -> bool:
    """Are these one word, whatever else their column holds?

    >>> is_short_for("Y", "yes"), is_short_for("died", "Dead"), is_short_for("N", "false")
    (True, True, False)
    """
    words = synonyms([first, second])
    return words is not None and words[0] == words[1] and fold(first)[0] == fold(second)[0]


def _negates(text: str, other: str) -> bool:
    text, other = fold(text), fold(other)
    return text.endswith(other) and bool(_NEGATION.fullmatch(text.removesuffix(other)))


def tells_case(first: str, second: str) -> bool:
    """Do the names of two classes say which is the case? Of two numbers, it is the larger.

    >>> tells_case("Checked", "Unchecked"), tells_case("1", "2"), tells_case("left", "right")
    (True, True, False)
    """
    numbered = all(re.match(r"[<>=(-]*[0-9]", text) for text in (first, second))
    return numbered or case_first(first, second) or case_first(second, first)


def case_first(first: str, second: str) -> bool:
    """Do these two classes come in the order case, control?

    >>> case_first("affected", "unaffected"), case_first("0:LIVING", "1:DECEASED")
    (True, False)
    """
    if side(first) == side(second):
        return _negates(second, first)
    return side(first) > side(second)


def genotypes(texts: Sequence[str]) -> list[str] | None:
    """One spelling for each genotype, empty for a failed or half call; None for other text.

    >>> genotypes(["AG", "GA", "a/g", "00", "A0"]), genotypes(["0|1", "1/0", "./1"])
    (['AG', 'AG', 'AG', '', ''], ['0/1', '0/1', ''])
    >>> genotypes(["AA", "aA", "Aa", "aa"]), genotypes(["IA", "IB", "II"])
    (['AA', 'Aa', 'Aa', 'aa'], None)
    """
    if all(map(_DIGITS.fullmatch, texts)):
        return ["" if "." in text else "/".join(sorted(text[::2])) for text in texts]
    if not all(2 <= len(text) <= 3 for text in texts):
        return None
    if calls := _two_alleles(texts):
        return calls
    if not all(_LETTERS.fullmatch(text.upper()) for text in texts):
        return None
    pairs = ["".join(sorted(text[0].upper() + text[-1].upper())) for text in texts]
    deletion = any(pair[0] == "-" != pair[1] for pair in pairs)  # "-" is then an allele
    failed = set("0N.?" if deletion else "0N.?-")
    calls = ["" if failed & set(pair) else pair for pair in pairs]
    alleles = set("".join(calls)) - {"-"}
    return calls if alleles and any(alleles <= set(kind) for kind in ALLELES) else None


def _two_alleles(texts: Sequence[str]) -> list[str] | None:
    """B and b with a heterozygote, or all three genotypes of letters that are not bases."""
    if not all(re.fullmatch(r"[A-Za-z][/|]?[A-Za-z]", text) for text in texts):
        return None
    calls = ["".join(sorted(text[0] + text[-1])) for text in texts]
    alleles = "".join(set("".join(calls)))
    if len(alleles) != 2:
        return None
    if alleles[0] == alleles[1].swapcase():
        return calls if any(call[0] != call[1] for call in calls) else None
    known = any(set(alleles.upper()) <= set(f"{kind}N") for kind in ALLELES)
    return calls if len(set(calls)) == 3 and not known else None
