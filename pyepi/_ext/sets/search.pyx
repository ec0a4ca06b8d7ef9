"""Searches one tile: counts its sets, screens them, and scores the survivors exactly.

A set is a rising tuple of positions (u, v, context..., z), rarest first; a pair has no u. Only the
samples in which u and v both differ from their commonest level are visited. The other cells follow
from the tables without u and without v.
"""

cimport cython
from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from pyepi._ext.arena cimport Arena
from pyepi._ext.tables.scores cimport MAX_ORDER
from pyepi._ext.simd cimport vf

import numpy as np

include "pyepi/_ext/sets/counter.pxi"
include "pyepi/_ext/sets/screen.pxi"
include "pyepi/_ext/sets/judge.pxi"
include "pyepi/_ext/sets/judge_sets.pxi"
include "pyepi/_ext/sets/judge_folds.pxi"
include "pyepi/_ext/sets/judge_beams.pxi"


def search(job, box, top):
    """Offer `top` every set in `box` that can enter it. Returns early once job.stop[0] is set.

    Gives the number of sets that passed the screen.
    """
    cdef Tile tile = Tile(job, box, top)
    with nogil:
        tile.run(2)
    tile.judge.flush()
    return tile.judge.survivors


def extend(job, Py_ssize_t[:, ::1] beams, box, top):
    """For each beam in box[0], offer its list in `top` the variables in box[1] that would help it.

    A row of `beams` holds the positions of a beam's members.
    """
    cdef Py_ssize_t first = box[0][0], last = box[0][1], lanes = box[1][1] - box[1][0]
    cells = job.layout.levels[np.asarray(beams[first:last])].prod(axis=1).max()
    cdef Counter counter = Counter(job.layout, *box[1], cells)
    cdef BeamJudge judge = BeamJudge(job, counter, [cells, job.layout.most_levels(*box[1])], top)
    cdef Py_ssize_t slots = counter.slots_above(-1)
    cdef vf *block = <vf *> judge.arena.take(cells * counter.classes * (slots + 1) * sizeof(vf))
    cdef const uint8_t[::1] stop = job.stop
    judge.size, judge.sets.parent, judge.sets.stride = beams.shape[1], block, slots + 1
    with nogil:
        for judge.beam in range(first, last):
            if stop[0]:
                break
            counter.set_context(&beams[judge.beam, 0], judge.size, slots)
            counter.count(&counter.context, counter.context.samples, slots, block)
            judge.sets.contexts = counter.context.cells
            judge.consider(&beams[judge.beam, 0], lanes)
    judge.flush()
    return judge.survivors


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

    def __init__(self, job, box, top):
        cdef int axis, order = len(box)
        self.order, self.stop, self.arena = order, job.stop, Arena()
        for axis in range(order):
            self.low[axis], self.high[axis] = box[axis]
        levels = [job.layout.most_levels(low, high) for low, high in box]
        cells = int(np.prod(levels[2:order - 1]))
        self.counter = Counter(job.layout, *box[order - 1], cells * levels[0])
        kind = FoldJudge if job.statistic == "mdr" else SetJudge
        self.judge = kind(job, self.counter, levels, top)
        block = cells * self.counter.classes * (self.counter.slots_above(-1) + 1) * sizeof(vf)
        self.whole = <vf *> self.arena.take(block)
        self.by_u = <vf *> self.arena.take(block * (levels[0] + 1))
        if order > 2:
            self.v_minors = levels[1] - 1 + job.layout.missing[self.low[1]:self.high[1]].max()
            self.by_v = <vf *> self.arena.take(block * self.v_minors * (self.high[1] - self.low[1]))
            self.by_both = <vf *> self.arena.take(block * self.v_minors * (levels[0] + 1))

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
        self.counter.set_context(NULL, 0, slots)
        self.counter.count(context, context.samples, slots, self.whole)
        for v in range(self.low[0], self.high[0]):
            if self.stop[0]:
                break
            self.positions[0], slots = v, self.counter.slots_above(v)
            self.counter.count_levels(context, v, slots, self.by_u, self.counter.block)
            self.hand_over(v, 1, self.whole, self.by_u, self.counter.block)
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
