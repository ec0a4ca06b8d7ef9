"""Whether a column of text holds genotypes.

Spelling alone does not tell: 3/4 is also a Gleason score, and CA and GA are states. So a column
holds genotypes if its name says so, if its values leave no doubt, or if other columns of its table
are written in the same way.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from pyepi.data import labelling
from pyepi.data.patterns import Pattern

MOST_SPELLINGS = 255
ALIKE_COLUMNS = 3  # so many columns in one notation are no coincidence
_COMMON = ("letters", "one letter", "allele numbers", "other digits")  # others need a certain one

# What genotyping software and people write for a failed call, folded. A full stop folds to "".
FAILED = Pattern(
    r"[-–—]*|0|-[19]|9|n|nc|nd|u|x|\?+|no[ _-]?(call|amp|result|data)|undet(ermined)?|und|invalid"
    r"|fail(ed|ure)?|unk(nown)?|missing|uncalled|not[ _](called|typed|done)|bad|-/-|\?/\?"
)
# Those of them that nothing but genotyping uses.
NO_CALL = Pattern(r"no[ _-]?(call|amp)|undet(ermined)?|uncalled|--|00|nn")
_ANSWERS = ("NY", "FT", "FM", "LR", "HL")  # yes and no, left and right, and so on
_ZYGOSITY = Pattern(r"homoz|heteroz|allele|wild.?type", re.IGNORECASE)
_ONE_LETTER_CALLS = frozenset("ACGTRYSWKMHB")  # IUPAC's codes, and those of crosses
_MARKER = Pattern(
    r"(.*[\W_])?(rs\d+|snp[\W_]?\d*|geno(type)?\d*|apoe)([\W_].*)?|(chr)?(\d+|[xy])[:_]\d{3,}.*",
    re.IGNORECASE,
)
_NO_MARKER = Pattern(
    r"(.*[\W_])?(race|ethnic\w*|ancestry|pop(ulation)?|state|province|country|region|site"
    r"|cent(er|re)|group|arm|sequence|gleason|grade|stage|score|blood|abo|sex)\d*([\W_].*)?",
    re.IGNORECASE,
)


class Spelled(NamedTuple):
    """A column that can be read as genotypes."""

    calls: list[str]  # one spelling for each genotype, and "" for a failed call
    notation: str
    certain: bool  # nothing but genotypes is written so


class Notations:
    """The ways in which the columns of a table write genotypes. It reads as few as it must."""

    def __init__(self, columns: Iterable[tuple[str, Sequence[str]]]) -> None:
        self._unread = iter(columns)  # the name and the different texts of each
        self._weights = Counter[str]()

    def __contains__(self, notation: str) -> bool:
        while self._weights[notation] < ALIKE_COLUMNS:
            if (column := next(self._unread, None)) is None:
                return False
            name, texts = column
            found = spelled(texts)
            if found is not None and (is_marker_name(name) or not _NO_MARKER.fullmatch(name)):
                alike = 1 if found.notation in _COMMON else 0
                self._weights[found.notation] += ALIKE_COLUMNS if found.certain else alike
        return True


def is_marker_name(name: str) -> bool:
    """
    >>> [is_marker_name(name) for name in ("rs123_A", "APOE genotype", "chr1:5000", "years")]
    [True, True, True, False]
    """
    return bool(_MARKER.fullmatch(name))


def read_calls(name: str, texts: Sequence[str], table: Notations) -> list[str] | None:
    """One spelling for each genotype and "" for a failed call; None if they are no genotypes.

    >>> read_calls("x", ["AA", "GA", "GG", "NoCall"], Notations([]))
    ['AA', 'AG', 'GG', '']
    >>> read_calls("x", ["3/3", "3/4", "4/3"], Notations([])) is None
    True
    """
    found = spelled(texts)
    if found is None:
        return None
    if found.notation == "one letter" and not found.certain and "one letter" not in table:
        found = spelled([text.upper() for text in texts])  # AA and aa differ only by a slip
        if found is None:
            return None
    if is_marker_name(name):
        return found.calls
    if _NO_MARKER.fullmatch(name):
        return None
    if found.certain:
        return found.calls
    return found.calls if _could_be_a_snp(found) and found.notation in table else None


def _could_be_a_snp(found: Spelled) -> bool:
    """CA and GA cannot: three alleles, and no homozygote."""
    calls = set(found.calls) - {""}
    return any(call[0] == call[-1] for call in calls) or len(calls) <= 1


def spelled(texts: Sequence[str]) -> Spelled | None:
    """None unless each text is a genotype or a failed call."""
    return _spelled(tuple(texts)) if len(texts) <= MOST_SPELLINGS else None


@lru_cache(maxsize=4096)  # the columns of a wide table are much alike
def _spelled(texts: tuple[str, ...]) -> Spelled | None:
    if any(len(text) > 3 and not is_failed(text) for text in texts):
        return None
    called = [text for text in texts if not is_failed(text)]
    if not called:
        return None
    if _homozygotes_by_case(called):
        by_text = {text: text[0] * 2 for text in called}
        return Spelled([by_text.get(text, "") for text in texts], "one letter", False)
    calls = labelling.genotypes(called)
    if calls is None:
        return _other_letters(texts, called)
    by_text = dict(zip(called, calls, strict=True))
    if any("-" in call for call in calls):  # a deletion, which can be homozygous
        by_text |= {"--": "--", "-/-": "--"}
    calls = [by_text.get(text, "") for text in texts]
    notation, certain = _notation(set(calls) - {""}, called)
    certain = certain or any(NO_CALL.fullmatch(t.lower()) for t in texts if not by_text.get(t))
    return Spelled(calls, notation, certain)


def _other_letters(texts: Sequence[str], called: Sequence[str]) -> Spelled | None:
    """LL and LS, which are genotypes only if another column has SS too."""
    alleles = "".join(sorted(set("".join(called))))
    if len(alleles) != 2 or not alleles.isalpha() or {*map(len, called)} != {2}:
        return None
    calls = ["".join(sorted(text)) if text in called else "" for text in texts]
    return Spelled(calls, alleles, False)


def failed_among(name: str, texts: Sequence[str]) -> list[str]:
    """The failed calls of a marker in a notation of its own; none in any other column.

    >>> failed_among("m1", ["A", "H", "B", "-"]), failed_among("rs1", ["wt", "mut", "Failed"])
    (['-'], ['Failed'])
    >>> failed_among("rs1", ["+", "-"]), failed_among("outcome", ["cured", "better", "Failed"])
    ([], [])
    """
    called = {text for text in texts if not is_failed(text)}
    is_marker = is_marker_name(name) or called == {*"AHB"} or any(map(_ZYGOSITY.search, called))
    if not is_marker or any("+" in text for text in called):
        return []
    failed = [text for text in texts if text not in called]
    if called <= _ONE_LETTER_CALLS:
        return failed
    # Beside other words, a single letter or digit can be a level; beside just one, so can a dash.
    return [text for text in failed if len(text) > 1 or (len(called) > 1 and not text.isalnum())]


def is_failed(text: str) -> bool:
    return bool(FAILED.fullmatch(labelling.fold(text)))


def _homozygotes_by_case(texts: Sequence[str]) -> bool:
    """BB and bb, as in inbred lines."""
    doubled = all(re.fullmatch(r"([A-Za-z])[/|]?\1", text) for text in texts)
    letters = {text[0] for text in texts}
    return doubled and len(letters) == 2 and len({letter.lower() for letter in letters}) == 1


def _notation(calls: set[str], texts: Sequence[str]) -> tuple[str, bool]:
    """The name of the notation, and whether only genotypes are written so."""
    alleles = {allele for call in calls for allele in (call[0], call[-1])}
    homozygous = {call[0] for call in calls if call[0] == call[-1]}
    if any(allele.isdigit() for allele in alleles):
        if "0" in alleles or alleles <= {"1", "2"}:
            return "allele numbers", bool(homozygous)
        return "other digits", False
    if len(alleles) == 2 and len({allele.lower() for allele in alleles}) == 1:
        return "one letter", True
    all_three = any(call[0] != call[-1] and {*call} <= homozygous for call in calls)
    divided = any(len(text) == 3 for text in texts)
    both_orders = any(text[0] != text[-1] and text[::-1] in texts for text in texts)
    if not any(alleles - {"-"} <= set(kind) for kind in labelling.ALLELES):
        letters = "".join(sorted(alleles))
        return letters, all_three and not both_orders and letters.upper() not in _ANSWERS
    return "letters", all_three or (bool(homozygous) and (divided or both_orders))
