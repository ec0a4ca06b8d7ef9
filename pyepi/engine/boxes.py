"""The geometry of a search. It knows nothing of data or processors.

A *box* gives a range of positions for each member of a set. It stands for every rising tuple that
fits it. A whole search is one box for each size of set.
"""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise

Box = tuple[tuple[int, int], ...]


def tighten(box: Box) -> Box | None:
    """Without the positions that no rising tuple uses; None if there is no such tuple."""
    lows, highs = [low for low, _ in box], [high for _, high in box]
    for axis in range(1, len(box)):
        lows[axis] = max(lows[axis], lows[axis - 1] + 1)
        highs[-axis - 1] = min(highs[-axis - 1], highs[-axis] - 1)
    tight = tuple(zip(lows, highs, strict=True))
    return tight if all(low < high for low, high in tight) else None


def count_sets(box: Box) -> int:
    """
    >>> count_sets(((0, 40),) * 5), count_sets(((0, 2), (1, 4)))
    (658008, 5)
    """
    ways = [1] + [0] * len(box)  # of placing the first members before the current stretch
    for start, stop in pairwise(sorted({end for ends in box for end in ends})):
        for placed in range(len(box), 0, -1):
            for here in range(1, placed + 1):
                low, high = box[placed - here]
                if start < low or high < stop:
                    break
                ways[placed] += ways[placed - here] * math.comb(stop - start, here)
    return ways[-1]


def leaves(stack: list[Box], cut: Callable[[Box], list[Box]]) -> Iterator[Box]:
    """Take boxes off the `stack`, cut as far as `cut` goes. The rest stay there meanwhile.

    Upper halves come first: common variables raise the cut-off soonest.
    """
    while stack:
        box = stack.pop()
        if halves := cut(box):
            stack += halves
        else:
            yield box


def halves(box: Box, axis: int, unit: int = 1) -> list[Box]:
    """Cut one range, so that its upper part is a multiple of `unit`.

    >>> halves(((0, 4), (1, 9)), axis=1)
    [((0, 4), (1, 5)), ((0, 4), (5, 9))]
    """
    low, high = box[axis]
    middle = high - unit * (-(-(high - low) // unit) // 2)
    parts = [(*box[:axis], part, *box[axis + 1 :]) for part in ((low, middle), (middle, high))]
    return [tight for part in parts if (tight := tighten(part))]


def halves_of_widest(box: Box, unit: int) -> list[Box]:
    """This makes squares, which have the most sets for their variables. One set has no halves."""
    widths = [high - low for low, high in box]
    widest = max(widths)
    return halves(box, widths.index(widest), unit if widest > unit else 1) if widest > 1 else []


def spans(box: Box) -> list[tuple[int, int]]:
    """The positions that a box uses, as ranges that do not overlap.

    >>> spans(((0, 4), (2, 6), (8, 9)))
    [(0, 6), (8, 9)]
    """
    found: list[tuple[int, int]] = []
    for low, high in sorted(box):
        if found and low <= found[-1][1]:
            found[-1] = found[-1][0], max(found[-1][1], high)
        else:
            found.append((low, high))
    return found
