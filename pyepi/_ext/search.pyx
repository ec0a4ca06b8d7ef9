"""Searches one tile: counts its sets, screens them, and scores the survivors exactly.

A set is a rising tuple of positions (u, v, context..., z), rarest first; a pair has no u. Only the
samples in which u and v both differ from their commonest level are visited. The other cells follow
from the tables without u and without v.
"""

cimport cython
from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcpy

from pyepi._ext.arena cimport Arena
from pyepi._ext.scores cimport MAX_ORDER, Scorer
from pyepi._ext.simd cimport vf

import numpy as np

include "pyepi/_ext/counter.pxi"
include "pyepi/_ext/screen.pxi"
include "pyepi/_ext/judge.pxi"


def search(layout, criterion, Scorer scorer, box, top, const uint8_t[::1] stop):
    """Offer `top` every set in `box` that can enter it. Returns early once stop[0] is set.

    Gives the number of sets that passed the screen.
    """
    cdef Tile tile = Tile(layout, criterion, scorer, box, top, stop)
    with nogil:
        tile.run(2)
    tile.judge.flush()
    return tile.judge.survivors


@cython.final
cdef class Tile:
    cdef Counter counter
    cdef Judge judge
    cdef Arena arena
    cdef const uint8_t[::1] stop
    cdef int order
    cdef Py_ssize_t[MAX_ORDER] low, high, positions
    cdef Py_ssize_t v_minors
    cdef vf *whole  # the block of the context alone
    cdef vf *by_v  # by_v[v, counted level of v]
    cdef vf *by_u  # by_u[level of u]
    cdef vf *by_both  # by_both[counted level of v, level of u]
    cdef uint64_t *u_samples

    def __init__(self, layout, criterion, Scorer scorer, box, top, stop):
        cdef int axis, order = len(box)
        self.order, self.stop, self.arena = order, stop, Arena()
        for axis in range(order):
            self.low[axis], self.high[axis] = box[axis]
        self.counter = Counter(layout, self.low[order - 1], self.high[order - 1])
        levels = [int(layout.levels[low:high].max()) for low, high in box]
        self.judge = Judge(layout, criterion, scorer, self.counter, levels, top)
        slots = self.counter.slots_above(-1)
        block = int(np.prod(levels[2:order - 1])) * scorer.classes * (slots + 1) * sizeof(vf)
        self.whole = <vf *> self.arena.take(block)
        self.by_u = <vf *> self.arena.take(block * (levels[0] + 1))
        if order > 2:
            self.v_minors = levels[1] - 1 + layout.missing[self.low[1]:self.high[1]].max()
            self.by_v = <vf *> self.arena.take(block * self.v_minors * (self.high[1] - self.low[1]))
            self.by_both = <vf *> self.arena.take(block * self.v_minors * (levels[0] + 1))
            self.u_samples = <uint64_t *> self.arena.take(8 * self.counter.words * levels[0])

    cdef int run(self, int axis) except -1 nogil:
        """Choose the context's variables from `axis` on, and search within each context."""
        cdef Py_ssize_t start = self.low[axis]
        if self.order == 2:
            return self.pairs()
        if axis == self.order - 1:
            return self.within_context()
        if axis > 2:
            start = max(start, self.positions[axis - 1] + 1)
        for self.positions[axis] in range(start, self.high[axis]):
            self.run(axis + 1)
        return 0

    cdef int pairs(self) except -1 nogil:
        cdef Py_ssize_t slots = self.counter.slots_above(self.low[0]), v
        self.counter.set_context(NULL, 0, slots)
        self.counter.count(self.counter.complete, slots, self.whole)
        cdef Py_ssize_t block = self.counter.block
        for v in range(self.low[0], self.high[0]):
            if self.stop[0]:
                break
            self.positions[0], slots = v, self.counter.slots_above(v)
            self.counter.count_levels(self.counter.complete, v, slots, self.by_u, block)
            self.judge.consider(self.positions, self.whole, self.by_u, block)
        return 0

    cdef int within_context(self) except -1 nogil:
        cdef int n_context = self.order - 3, level, u_minors
        cdef Py_ssize_t v_stop = min(self.high[1], self.positions[2]) if n_context else self.high[1]
        cdef Py_ssize_t u, v, slots, block, step, words = self.counter.words
        if self.stop[0]:
            return 0
        slots = self.slots_after(self.low[1])
        self.counter.set_context(self.positions + 2, n_context, slots)
        self.counter.count(self.counter.complete, slots, self.whole)
        block = self.counter.block
        for v in range(self.low[1], v_stop):
            self.counter.count_levels(
                self.counter.complete, v, self.slots_after(v), self.cached(v), block
            )
        for u in range(self.low[0], min(self.high[0], v_stop - 1)):
            u_minors, slots = self.counter.minors(u), self.slots_after(max(u + 1, self.low[1]))
            if u >= self.low[1]:
                memcpy(self.by_u + block, self.cached(u), u_minors * block * sizeof(vf))
            else:
                self.counter.count_levels(self.counter.complete, u, slots, self.by_u + block, block)
            self.counter.subtract(self.whole, u_minors, slots, self.by_u)
            for level in range(u_minors):
                self.counter.select(
                    self.counter.complete, u, level + 1, self.u_samples + level * words
                )
            step = (u_minors + 1) * block
            for v in range(max(u + 1, self.low[1]), v_stop):
                if self.stop[0]:
                    return 0
                self.positions[0], self.positions[1], slots = u, v, self.slots_after(v)
                for level in range(u_minors):
                    self.counter.count_levels(
                        self.u_samples + level * words, v, slots,
                        self.by_both + (level + 1) * block, step,
                    )
                for level in range(self.counter.minors(v)):
                    self.counter.subtract(
                        self.cached(v) + level * block, u_minors, slots, self.by_both + level * step
                    )
                self.judge.consider(self.positions, self.by_u, self.by_both, step)
        return 0

    cdef inline Py_ssize_t slots_after(self, Py_ssize_t v) noexcept nogil:
        """The slots of the last variables that can follow v and the context."""
        return self.counter.slots_above(v if self.order == 3 else self.positions[self.order - 2])

    cdef inline vf *cached(self, Py_ssize_t v) noexcept nogil:
        return self.by_v + (v - self.low[1]) * self.v_minors * self.counter.block
