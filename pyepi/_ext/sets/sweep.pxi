# Visits every set of a tile's box, and hands their counts to a judge.
#
# A set is a rising tuple of positions (u, v, context..., z), rarest first; a pair has no u. Only
# the samples in which u and v both differ from their commonest level are visited. The other cells
# follow from the tables without u and without v.

cimport cython
from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from pyepi._ext.arena cimport Arena
from pyepi._ext.sets.screen cimport Sets
from pyepi._ext.sets.tile cimport Tile
from pyepi._ext.simd cimport vf
from pyepi._ext.tables.scores cimport MAX_ORDER

import math

import numpy as np

include "pyepi/_ext/sets/judge.pxi"

CACHED_WORDS = 12  # of samples, whose rows stay in the nearest cache however they are counted
EACH_CLASS = np.eye(2, dtype=np.float32)  # values whose sums are the counts of two classes


@cython.final
cdef class Sweep:
    cdef Counter counter
    cdef list levels  # the most that each member has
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

    def __init__(self, Tile tile, values=None):
        # With `values`, the cells hold sums: see counter.pxi.
        cdef int axis, order = tile.order
        cdef Py_ssize_t v
        cdef bint v_missing = False
        is_long = tile.data.bits.shape[2] > CACHED_WORDS
        if values is None and order == 2 and tile.data.group_sizes.shape[0] == 2 and is_long:
            values = EACH_CLASS  # summing takes several first members at once, and so is faster
        self.order, self.stop, self.arena = order, tile.stop, Arena()
        self.low, self.high = tile.low, tile.high
        levels = [tile.data.most_levels(tile.low[axis], tile.high[axis]) for axis in range(order)]
        self.levels, cells = levels, math.prod(levels[2:order - 1])
        self.counter = Counter(
            tile.data, tile.low[order - 1], tile.high[order - 1], cells * levels[0], values
        )
        block = cells * self.counter.classes * (self.counter.slots_above(-1) + 1) * sizeof(vf)
        self.whole = <vf *> self.arena.take(block)
        ahead = AHEAD_LEVELS if order == 2 and self.counter.summing else 0
        self.by_u = <vf *> self.arena.take(block * max(levels[0] + 1, ahead))
        if order > 2:
            for v in range(self.low[1], self.high[1]):
                v_missing |= tile.data.missing[v]
            self.v_minors = levels[1] - 1 + v_missing
            self.by_v = <vf *> self.arena.take(block * self.v_minors * (self.high[1] - self.low[1]))
            self.by_both = <vf *> self.arena.take(block * self.v_minors * (levels[0] + 1))

    cdef show(self, Judge judge):
        """Show the judge every set."""
        self.judge = judge
        with nogil:
            self.run(2)

    cdef int run(self, int axis) except -1 nogil:
        """Choose the context's variables from `axis` on, and search within each context."""
        cdef Py_ssize_t start = self.low[axis]
        if self.order == 2:
            return self.pairs()
        if axis == self.order - 1:
            return 0 if self.stop[0] else self.within_context()
        if axis > 2:
            start = max(start, self.positions[axis - 1] + 1)
        for self.positions[axis] in range(start, self.high[axis]):
            self.run(axis + 1)
        return 0

    cdef int pairs(self) except -1 nogil:
        cdef Split *context = &self.counter.context
        cdef Py_ssize_t slots = self.counter.slots_above(self.low[0]), v
        cdef Py_ssize_t counted = self.low[0]
        cdef const vf *minor = NULL
        self.counter.set_context(NULL, 0, slots)
        self.counter.count(context, context.samples, slots, self.whole)
        for v in range(self.low[0], self.high[0]):
            if self.stop[0]:
                break
            if v == counted:
                slots, minor = self.counter.slots_above(v), self.by_u
                counted = self.counter.count_ahead(v, self.high[0], slots, self.by_u)
            self.positions[0] = v
            self.hand_over(v, 1, self.whole, minor, self.counter.block)
            minor += self.counter.minors(v) * self.counter.block
        return 0

    cdef int within_context(self) except -1 nogil:
        cdef Split *context = &self.counter.context
        cdef int n_context = self.order - 3, level, u_minors
        cdef Py_ssize_t v_stop = min(self.high[1], self.positions[2]) if n_context else self.high[1]
        cdef Py_ssize_t u, v, block, step, slots = self.slots_after(self.low[1])
        self.counter.set_context(self.positions + 2, n_context, slots)
        self.counter.count(context, context.samples, slots, self.whole)
        block = self.counter.block
        for v in range(self.low[1], v_stop):
            self.counter.count_levels(context, v, self.slots_after(v), self.cached(v), block)
        for u in range(self.low[0], min(self.high[0], v_stop - 1)):
            u_minors, slots = self.counter.minors(u), self.slots_after(max(u + 1, self.low[1]))
            self.counter.refine(u)
            if u >= self.low[1]:
                memcpy(self.by_u + block, self.cached(u), u_minors * block * sizeof(vf))
            else:
                self.counter.count(
                    &self.counter.finer, self.counter.finer.samples, slots, self.by_u + block
                )
            self.counter.subtract(self.whole, u_minors, slots, self.by_u)
            step = (u_minors + 1) * block
            for v in range(max(u + 1, self.low[1]), v_stop):
                if self.stop[0]:
                    return 0
                self.positions[0], self.positions[1], slots = u, v, self.slots_after(v)
                self.counter.count_levels(&self.counter.finer, v, slots, self.by_both + block, step)
                for level in range(self.counter.minors(v)):
                    self.counter.subtract(
                        self.cached(v) + level * block, u_minors, slots, self.by_both + level * step
                    )
                self.hand_over(
                    v, context.cells * self.counter.levels[u], self.by_u, self.by_both, step
                )
        return 0

    cdef inline int hand_over(
        self, Py_ssize_t v, Py_ssize_t contexts, const vf *parent, const vf *minor, Py_ssize_t step
    ) except -1 nogil:
        """Give the judge the sets of the present first members and every later last one."""
        cdef Sets *sets = &self.judge.sets
        cdef Py_ssize_t lowest = max(self.positions[self.order - 2] + 1, self.counter.bottom)
        sets.parent, sets.minor, sets.contexts = parent, minor, contexts
        sets.stride, sets.step = self.counter.stride, step
        sets.v_levels, sets.v_missing = self.counter.levels[v], self.counter.missing[v]
        return self.judge.consider(self.positions, self.counter.top - lowest)

    cdef inline Py_ssize_t slots_after(self, Py_ssize_t v) noexcept nogil:
        """The slots of the last variables that can follow v and the context."""
        return self.counter.slots_above(v if self.order == 3 else self.positions[self.order - 2])

    cdef inline vf *cached(self, Py_ssize_t v) noexcept nogil:
        return self.by_v + (v - self.low[1]) * self.v_minors * self.counter.block
