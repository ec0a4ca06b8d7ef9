"""Numbers that stand for a missing value: -9, 999, a survey's 7 and 9, a failed call's -1.

A number is a code if it is one that people use as such, and the rest of its column shows that it
is not a value. Where the rest shows neither, it is doubtful, and the user is asked.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyepi.data.encode import MAX_UNBINNED
from pyepi.data.labelling import GENOTYPES, Labels, label
from pyepi.data.patterns import Pattern

Floats = NDArray[np.float64]

PLINK_MISSING = "-9"
# "Do not know", "prefer not to answer" and the like, in the UK Biobank and in household surveys.
SURVEY_NEGATIVES = frozenset([-1, -2, -3, -7, -8, -9, -10, -121, -818])
SURVEY_DIGITS = frozenset([7, 8, 9])  # refused, not applicable and unknown, as in NHANES and SEER
LONGEST_SCALE = 4  # the highest answer beside which those digits are surely codes
_NINES = Pattern(r"-9|-?9{2,7}(\.9+)?")
_BESIDE_NINES = Pattern(r"-?(7{2,7}|8{2,7}|9{1,6}[678])")  # 77, 888, 998

NEIGHBOURS = 10  # the values next to a number, which show what is usual there
WIDE_GAP = 3  # times the widest step among the neighbours
FAR = 1.5  # times the most extreme other value
OFTEN = 3  # rows: too many to share an outlying value by chance
SPIKE = 5  # times as frequent as any neighbour
THIN_TAIL = 0.05  # of the rows: a count that is this rare at 3 or 4 can also reach 9


class Tally(NamedTuple):
    """The different numbers of a column, rising, and how many rows have each."""

    values: Floats
    counts: NDArray[np.intp]

    def without(self, codes: Sequence[float]) -> "Tally":
        kept = ~np.isin(self.values, codes)
        return Tally(self.values[kept], self.counts[kept])


class Found(NamedTuple):
    certain: Sequence[float] = ()
    doubtful: Sequence[float] = ()


def find(tally: Tally, scale: bool) -> Found:
    """The codes of a column. With `scale`, its small numbers may be a survey's answers."""
    rules: list[Callable[[Tally], Found]] = [_only_negatives, _far_above, _far_below, _negatives]
    rules += [_digits, _spike] if scale else [_spike]
    certain: list[float] = []
    for rule in rules:
        if not len(tally.values):
            break
        found = rule(tally)
        if found.doubtful:
            return Found(certain, found.doubtful)
        if found.certain:
            certain += found.certain
            tally = tally.without(found.certain)
    return Found(sorted(certain))


def nines(tally: Tally) -> list[float]:
    """Only the plainest of the codes: -9 and 999, and not a survey's -1 or 7."""
    return [code for code in find(tally, scale=False).certain if _is_long_code(code)]


def possible(values: Sequence[float]) -> list[float]:
    """Of a few rising numbers, those that may be codes, although `find` lets them stand.

    >>> possible([-1, 0, 1]), possible([1, 2, 3, 4, 5, 9]), possible([7, 8, 9])
    ([-1], [9], [])
    """
    negative = [value for value in values if value < 0]
    low = negative if set(negative) <= SURVEY_NEGATIVES and -2 not in negative else []
    top = [value for value in values if value in SURVEY_DIGITS or _is_long_code(value)]
    rest = [value for value in values if value not in top]
    return low + (top if top and rest and top[0] - rest[-1] > 1 else [])


def failed_calls(columns: Sequence[Labels | None]) -> Found:
    """What a failed call is among 0, 1 and 2, given each column's small whole numbers, if any.

    >>> failed_calls([("-1", "0", "1", "2"), ("0", "1"), None])
    Found(certain=[-9, -1], doubtful=[])
    >>> failed_calls([("-1", "0", "1", "2"), None, None])
    Found(certain=[-9], doubtful=[-1])
    >>> failed_calls([("-1", "0", "1", "2"), ("-2", "-1", "0", "1")])  # copy numbers
    Found(certain=[-9], doubtful=[])
    """
    kinds = [set(levels or ()) for levels in columns]
    signed = any({"-2", "-1"} <= levels <= {"-2", "-1", *GENOTYPES} for levels in kinds)
    certain, doubtful = [-9], []
    for code in [9] if signed else [9, -1]:
        allowed = {str(code), *GENOTYPES}
        if allowed not in kinds:
            continue
        alike = sum("2" in levels and levels <= allowed for levels in kinds)
        unlike = sum(not levels or not levels <= allowed for levels in kinds)
        if alike >= unlike or alike > MAX_UNBINNED:
            certain.append(code)
        elif code == -1:  # a lone 9 is settled as a survey's is
            doubtful.append(code)
    return Found(certain, doubtful)


def _is_nines(value: float) -> bool:
    return bool(_NINES.fullmatch(label(float(value))))


def _is_long_code(value: float) -> bool:
    return _is_nines(value) or bool(_BESIDE_NINES.fullmatch(label(float(value))))


def _has_fractions(values: Floats) -> bool:
    """Then a whole number is unlikely to be a value by chance."""
    return len(values) > MAX_UNBINNED and 2 * int(np.count_nonzero(values % 1)) > len(values)


def _counts_up(values: Floats) -> bool:
    """Are these 0, 1, 2, ... or 1, 2, 3, ...?"""
    return len(values) > 1 and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def _only_negatives(tally: Tally) -> Found:
    """-9 and -99, in a column with no other negative number."""
    negative = tally.values[tally.values < 0]
    if all(map(_is_long_code, negative)) and any(map(_is_nines, negative)):
        return Found(negative.tolist())
    return Found()


def _far_above(tally: Tally) -> Found:
    return _far(tally, 1)


def _far_below(tally: Tally) -> Found:
    return _far(Tally(-tally.values[::-1], tally.counts[::-1]), -1)


def _far(tally: Tally, sign: int) -> Found:
    """999 among ages. The tally holds each number times `sign`, so the codes come last."""
    values, counts = tally
    first = len(values)
    while first > 2 and _is_long_code(sign * values[first - 1]):
        first -= 1
    doubtful: list[float] = []
    for start in range(first, len(values)):
        rest, codes = values[:start], (sign * values[start:]).tolist()
        gap, span, rows = values[start] - rest[-1], rest[-1] - rest[0], counts[start:].sum()
        if values[start] < 0 or gap <= WIDE_GAP * np.diff(rest[-NEIGHBOURS:]).max():
            continue
        telling = rows > 1 or _has_fractions(rest)
        if not any(map(_is_nines, codes)):
            if telling and gap > WIDE_GAP * span and values[start] > FAR * rest[-1]:
                return Found(codes)
        elif values[start] > FAR * rest[-1] and (telling or gap > span):
            return Found(codes)
        elif rows >= OFTEN and not doubtful:
            doubtful = codes
    return Found(doubtful=doubtful)


def _negatives(tally: Tally) -> Found:
    """A survey's -1 and -3 among answers of 0 or more, unlike the steps of a signed scale."""
    below = tally.values < 0
    rest = tally.values[~below]
    if not 0 < below.sum() <= len(SURVEY_NEGATIVES) or len(rest) < 2:
        return Found()
    codes = tally.values[below].tolist()
    symmetric = sorted(-code for code in codes) == rest[rest > 0].tolist()
    if symmetric or not set(codes) <= SURVEY_NEGATIVES:
        return Found()
    if _has_fractions(rest):
        return Found(codes)
    if codes[-1] == -1 and rest[0] == 0:  # the scale may simply go on below zero
        if codes[0] == -len(codes):
            return Found()
        if rest.tolist() == [0, 1]:
            return Found(codes)
        return Found(doubtful=codes) if tally.counts[below].sum() >= OFTEN else Found()
    steps = np.diff(rest[:NEIGHBOURS])
    apart = rest[0] - codes[-1] > WIDE_GAP * steps.max()
    skips = steps[0] == 1 and tally.counts[below].sum() >= OFTEN
    return Found(codes) if apart or skips or _counts_up(rest) else Found()


def _digits(tally: Tally) -> Found:
    """7, 8 and 9 after the answers 1, 2 and 3, unlike the long tail of a count."""
    if len(tally.values) > MAX_UNBINNED:
        return Found()
    codes = [value for value in tally.values.tolist() if value in SURVEY_DIGITS]
    rest, counts = tally.without(codes)
    if not codes or not _counts_up(rest) or rest[-1] > LONGEST_SCALE:
        return Found()
    if rest.tolist() == [1, 2]:  # yes and no
        return Found(codes)
    coded = tally.counts.sum() - counts.sum()
    tail = rest[-1] > 2 and coded <= counts[-1] < THIN_TAIL * counts.sum()
    return Found(codes) if 9 in codes and not tail else Found()


def _spike(tally: Tally) -> Found:
    """-9 or 999 amid a measurement's range, in far more rows than any value near it."""
    values, counts = tally
    if len(values) <= MAX_UNBINNED:
        return Found()
    for i in np.flatnonzero(np.isin(values, [-9999, -999, -99, -9, 99, 999, 9999])).tolist():
        near = np.r_[counts[max(0, i - NEIGHBOURS) : i], counts[i + 1 : i + 1 + NEIGHBOURS]]
        no_ties = near.max() == 1 and _has_fractions(values)
        if counts[i] > SPIKE * near.max() or (no_ties and counts[i] >= OFTEN):
            return Found(doubtful=[float(values[i])])
    return Found()
