"""Cutting measurements into bins."""

import itertools
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from pyepi.data.encode import MAX_LEVELS, Levels
from pyepi.errors import InputError, check_count

DEFAULT_BINS = 3
Bins = int | Sequence[float]  # how many bins of equal frequency, or the edges between them


def cut(values: NDArray[np.float64], bins: Bins, name: str) -> Levels:
    """Bin numbers. A value equal to an edge goes in the bin below it.

    >>> places, labels = cut(np.array([1, 2, 3, 4, np.nan]), 2, "size")
    >>> places.tolist(), labels
    ([0, 0, 1, 1, -1], ['<=2', '>2'])
    """
    if not isinstance(bins, Iterable):
        check_count(f"The number of bins of {name}", bins, 2, MAX_LEVELS - 1)
        edges = equal_frequency(values, bins)
    else:
        edges = np.asarray(bins, float)
        if not 0 < edges.size < MAX_LEVELS - 1 or not (np.diff(edges, prepend=-np.inf) > 0).all():
            raise InputError(f"The edges of {name} must be 1 to 253 rising numbers, not {bins}.")
    short = [f"{edge:g}" for edge in edges]
    ends = short if len(set(short)) == len(short) else [repr(edge) for edge in edges.tolist()]
    inner = [f"({low}, {high}]" for low, high in itertools.pairwise(ends)]
    labels = [f"<={ends[0]}", *inner, f">{ends[-1]}"] if ends else ["all"]
    return np.where(np.isnan(values), -1, np.searchsorted(edges, values)), labels


def equal_frequency(values: NDArray[np.float64], bins: int) -> NDArray[np.float64]:
    """Each bin takes as nearly as ties allow an equal share of what is left."""
    found, counts = np.unique(values[values == values], return_counts=True)
    below = counts.cumsum()
    edges, start, done = [], 0, 0
    for left in range(bins, 1, -1):
        if start >= len(found) - 1:
            break
        start += int(np.abs(below[start:-1] - done - (below[-1] - done) / left).argmin()) + 1
        edges.append(found[start - 1])
        done = below[start - 1]
    return np.array(edges, float)


def ranks(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """From 1 up. Equal values share their mean rank.

    >>> ranks(np.array([5.0, 1, 5])).tolist()
    [2.5, 1.0, 2.5]
    """
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray(counts.cumsum() - (counts - 1) / 2, float)[places]
