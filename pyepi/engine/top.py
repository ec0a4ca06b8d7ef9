"""Bounded lists of the best sets."""

import numpy as np
from numpy.typing import NDArray

Found = tuple[NDArray[np.float64], NDArray[np.int64], NDArray[np.int64]]  # scores, sets, lists


class Top:
    """For each list, the `limit` best sets that reach its cut-off. Equal scores go by name.

    A set is a row of name ranks, rising, and padded with -1 to `width`. Most searches have one
    list; MDR has one for each fold, and a beam search one for each beam.
    """

    def __init__(self, limit: int, width: int, cutoffs: NDArray[np.float64]) -> None:
        self.limit, self.width, self.cutoffs = limit, width, cutoffs.copy()
        self._parts = [(np.empty(0), np.empty((0, width), np.int64), np.empty(0, np.int64))]
        self._unsorted = 0

    def add(
        self, scores: NDArray[np.float64], sets: NDArray[np.int64], lists: NDArray[np.int64]
    ) -> None:
        """Offer sets, with members in any order, and none offered before."""
        good = scores >= self.cutoffs[lists]
        if not good.any():
            return
        rows = np.full((good.sum(), self.width), -1)
        members = np.sort(sets[good].view(np.uint64), axis=1)  # unsigned, so that -1 comes last
        rows[:, : sets.shape[1]] = members.view(np.int64)
        self._parts.append((scores[good], rows, lists[good]))
        self._unsorted += len(rows)
        if self._unsorted > self.limit // 8:
            self.best()

    def best(self) -> Found:
        """The sets of each list in turn, best first."""
        if self._unsorted:
            scores, sets, lists = map(np.concatenate, zip(*self._parts, strict=True))
            order = np.lexsort([*sets.T[::-1], -scores, lists])
            place = np.arange(len(order)) - np.searchsorted(lists[order], lists[order])
            kept, last = order[place < self.limit], order[place == self.limit - 1]
            self._parts, self._unsorted = [(scores[kept], sets[kept], lists[kept])], 0
            self.cutoffs[lists[last]] = scores[last]
        return self._parts[0]
