"""The labels of levels and classes: how they are written, ordered and recognised."""

import re
import unicodedata
from collections.abc import Sequence

Labels = tuple[str, ...]

GENOTYPES = ("0", "1", "2")

_CASE = re.compile(
    r"y|yes|t|true|cases?|aff|affected|pos|positive|\+|diseased?|sick|ill|patients?|dead|died"
    r"|deaths?|deceased|events?|present|abnormal|malignant|tumou?r|cancer"
)
_CONTROL = re.compile(
    r"n|no|f|false|controls?|ctrl|ctl|con|unaff|unaffected|neg|negative|-|healthy|well|alive|living"
    r"|survived|censored|absent|none|normal|benign|(no|not|without)\b.+|non.+"
)
_LETTERS = re.compile(r"([ACGTBDI0N.?-])[/|_: ]?([ACGTBDI0N.?-])")
_DIGITS = re.compile(r"([0-9.])[/|]([0-9.])")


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


def case_first(first: str, second: str) -> bool:
    """Do these two classes come in the order case, control?

    >>> case_first("affected", "unaffected"), case_first("0:LIVING", "1:DECEASED")
    (True, False)
    """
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
    letters = set("".join(texts))
    if len(letters) == 2 and len(set("".join(letters).lower())) == 1:
        heterozygous = any(len(set(text)) == 2 for text in texts)
        if heterozygous and all(len(text) == 2 for text in texts):
            return ["".join(sorted(text)) for text in texts]
    if not all(_LETTERS.fullmatch(text.upper()) for text in texts):
        return None
    pairs = ["".join(sorted(text[0].upper() + text[-1].upper())) for text in texts]
    deletion = any(pair[0] == "-" != pair[1] for pair in pairs)  # "-" is then an allele
    failed = set("0N.?" if deletion else "0N.?-")
    calls = ["" if failed & set(pair) else pair for pair in pairs]
    alleles = set("".join(calls)) - {"-"}
    return calls if alleles and any(alleles <= set(kind) for kind in ("ACGT", "AB", "DI")) else None
