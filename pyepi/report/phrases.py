"""Lists, numbers and intervals as the report writes them."""

import math
import statistics
from collections.abc import Sequence

Interval = tuple[float, float, float]  # an estimate, and its two ends

UNBOUNDED = 1e6  # an interval whose ends differ by this factor tells nothing
PLAIN_DECIMALS = range(-6, 8)  # beyond these, a number is written with an exponent


def listed(words: Sequence[str], last: str = "and") -> str:
    """
    >>> listed(["a"]), listed(["a", "b", "c"])
    ('a', 'a, b and c')
    """
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(count: int, noun: str) -> str:
    """
    >>> counted(0, "pair"), counted(1, "pair"), counted(1200, "pair")
    ('no pair', '1 pair', '1,200 pairs')
    """
    return f"{count:,} {noun}s" if count > 1 else f"{count or 'no'} {noun}"


def has_level(name: str, level: str) -> str:
    """
    >>> has_level("stage", "2"), has_level("age", "(54, 66]"), has_level("age", ">66")
    ('stage = 2', 'age in (54, 66]', 'age >66')
    """
    return name + {"<": " ", ">": " ", "(": " in "}.get(level[:1], " = ") + level


def number(value: float, spread: float) -> str:
    """To the decimal that gives `spread` three digits, whatever the units.

    >>> number(130.18, 13), number(-0.11075, 0.6), number(52341.7, 9000), number(3.2e-9, 1e-9)
    ('130.2', '−0.111', '52,342', '3.20e−09')
    """
    if not math.isfinite(value):
        return "–"
    decimals = 2 - math.floor(math.log10(spread if spread > 0 else abs(value) or 1))
    if decimals in PLAIN_DECIMALS:
        text = f"{value:z,.{max(decimals, 0)}f}"
    else:
        text = f"{value:.{max(decimals + math.floor(math.log10(abs(value) or 1)), 2)}e}"
    return text.replace("-", "−")


def ratio(value: float) -> str:
    """
    >>> [ratio(value) for value in (0.0031, 0.613, 41.26, 402.38, 27_312)]
    ['0.0031', '0.61', '41.3', '402', '27,300']
    """
    if 10 <= value < UNBOUNDED:
        return f"{float(f'{value:.3g}'):,.{int(value < 100)}f}"
    return f"{value:.2f}" if 0.1 <= value < 10 else f"{value:#.2g}"


def is_bounded(low: float, high: float, is_ratio: bool) -> bool:
    """Could the samples put ends to this interval?"""
    return math.isfinite(high - low) and (not is_ratio or high < UNBOUNDED * low)


def estimates(intervals: Sequence[Interval], is_ratio: bool, lead: str = "") -> list[str]:
    """Ratios or differences with their intervals, to one precision. `lead` names the first's.

    >>> estimates([(0.613, 0.508, 0.741), (0.001, 0, math.inf)], True)
    ['0.61 (0.51 to 0.74)', 'not estimable']
    >>> estimates([(-4.104, -5.97, -2.24), (1.01, 0.52, 1.5)], False, "95%: ")
    ['−4.1 (95%: −6.0 to −2.2)', '1.0 (0.5 to 1.5)']
    """
    margins = [(high - low) / 2 for _, low, high in intervals if is_bounded(low, high, is_ratio)]
    spread = 10 * statistics.median(margins or [0])  # two digits of a typical margin of error
    texts = []
    for interval in intervals:
        if is_bounded(*interval[1:], is_ratio):
            value, low, high = (ratio(x) if is_ratio else number(x, spread) for x in interval)
            texts.append(f"{value} ({lead}{low} to {high})")
            lead = ""
        else:
            texts.append("not estimable")
    return texts
