"""A bounded list of the best sets."""

import math

import numpy as np
from numpy.typing import NDArray


class Top:
    """The `limit` best sets that reach `cutoff`. Equal scores are ordered by name.

    A set is a row of name ranks, rising, and padded with -1 to `width`.
    """

    def __init__(self, limit: int, width: int, cutoff: float = -math.inf) -> None:
        self.limit, self.width, self.cutoff = limit, width, cutoff
        self._scores = [np.empty(0)]
        self._sets = [np.empty((0, width), np.int64)]
        self._unsorted = 0

    def add(self, scores: NDArray[np.float64], sets: NDArray[np.int64]) -> None:
        """Offer sets, with members in any order, and none offered before."""
        good = scores >= self.cutoff
        if not good.any():
            return
        rows = np.full((good.sum(), self.width), -1)
        members = np.sort(sets[good].view(np.uint64), axis=1)  # unsigned, so that -1 comes last
        rows[:, : sets.shape[1]] = members.view(np.int64)
        self._scores.append(scores[good])
        self._sets.append(rows)
        self._unsorted += len(rows)
        if self._unsorted > self.limit // 8:
            self.best()

    def best(self) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        """The scores and the sets, best first."""
        if self._unsorted:
            scores, sets = np.concatenate(self._scores), np.concatenate(self._sets)
            order = np.lexsort([*sets.T[::-1], -scores])[: self.limit]
            self._scores, self._sets, self._unsorted = [scores[order]], [sets[order]], 0
            if len(order) == self.limit:
                self.cutoff = float(scores[order[-1]])
        return self._scores[0], self._sets[0]
