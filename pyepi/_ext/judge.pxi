# Takes counted sets through the screen and the exact score to the top list.

cimport cython
from libc.math cimport INFINITY, rint
from libc.stdint cimport int32_t, int64_t, uint32_t

from pyepi._ext.arena cimport Arena
from pyepi._ext.loglinear cimport fit, room_to_fit
from pyepi._ext.scores cimport MAX_CLASSES, Scorer, Table
from pyepi._ext.simd cimport LANES, at_least, lowest_bit, maximum, splat_float, vf

import numpy as np


@cython.final
cdef class Judge:
    cdef Arena arena
    cdef Counter counter
    cdef Scorer scorer
    cdef const int64_t[::1] observed_levels, rank
    cdef const float[::1] floors
    cdef int order, classes
    cdef bint bayes, boost, igain
    cdef double threshold, n_samples
    cdef double[MAX_CLASSES] class_sizes
    cdef Sets sets
    cdef Reference *references
    cdef Py_ssize_t prior_row
    cdef float *lane_floors
    cdef Table table
    cdef int32_t *counts
    cdef void *room
    # Candidates wait here until `flush` hands them to the top list.
    cdef object top
    cdef double cutoff
    cdef double[::1] scores
    cdef int64_t[:, ::1] found
    cdef Py_ssize_t waiting, survivors

    def __init__(self, layout, criterion, Scorer scorer, Counter counter, levels, top):
        cdef Py_ssize_t i, size = int(np.prod(levels)) * scorer.classes
        self.counter, self.scorer, self.top, self.cutoff = counter, scorer, top, top.cutoff
        self.observed_levels, self.rank = layout.observed_levels, layout.rank
        self.order, self.classes, self.floors = len(levels), scorer.classes, criterion.floors
        self.bayes, self.boost = criterion.statistic == "bdeu", criterion.statistic == "boost"
        self.igain = criterion.threshold is not None
        self.threshold = criterion.threshold if self.igain else 0
        self.scores = np.empty(min(top.limit, 4096))
        self.found = np.empty((self.scores.shape[0], self.order), np.int64)

        self.arena = Arena()
        self.references = <Reference *> self.arena.take(max(levels) * sizeof(Reference))
        self.sets.references = self.references
        self.sets.scratch = <vf *> self.arena.take(max(levels) * self.classes * sizeof(vf))
        self.sets.tables = <vf *> self.arena.take(size * sizeof(vf))
        self.counts = <int32_t *> self.arena.take((self.order + 1) * size * sizeof(int32_t))
        self.room = self.arena.take(room_to_fit(self.order, size) if self.boost else 0)
        self.table.counts, self.table.order, self.prior_row = self.counts, self.order, -1
        self.lane_floors = <float *> self.arena.take(counter.n_groups * sizeof(vf))
        for i in range(counter.n_groups * LANES):
            self.lane_floors[i] = self.floors[counter.last(0, i)]
        for i in range(self.classes):
            self.class_sizes[i] = layout.class_sizes[i]
        self.n_samples = layout.class_sizes.sum()
        for i in range(max(levels)):
            set_reference(self.references + i, self.class_sizes, self.classes, self.n_samples)

    cdef int consider(
        self, Py_ssize_t *positions, const vf *parent, const vf *minor, Py_ssize_t step
    ) except -1 nogil:
        """Judge each set made of the first variables in `positions` and a later last one."""
        cdef Py_ssize_t v = positions[min(1, self.order - 2)], before = positions[self.order - 2]
        cdef Py_ssize_t g, q = 1, lanes = self.counter.top - max(before + 1, self.counter.bottom)
        cdef Sets *sets = &self.sets
        cdef float floor = -INFINITY
        cdef uint32_t passed
        cdef int axis
        for axis in range(self.order - 1):
            floor = max(floor, self.floors[positions[axis]])
            q *= self.observed_levels[positions[axis]]
        sets.parent, sets.minor, sets.step, sets.stride = parent, minor, step, self.counter.stride
        sets.contexts = self.counter.cells
        if self.order > 2:
            sets.contexts *= self.counter.levels[positions[0]]
        sets.v_levels, sets.v_missing = self.counter.levels[v], self.counter.missing[v]
        if self.boost:
            self.refer_to_main_effect()
        for g in range((lanes + LANES - 1) // LANES):
            sets.slot, sets.z_levels = self.counter.groups[g].slot, self.counter.groups[g].levels
            sets.z_missing = self.counter.groups[g].missing
            passed = self.screen(g, min(LANES, lanes - g * LANES), q, max(floor, self.cutoff))
            if passed:
                self.score_lanes(positions, g, passed)
        return 0

    cdef inline uint32_t screen(
        self, Py_ssize_t g, int lanes, Py_ssize_t q, float cutoff
    ) noexcept nogil:
        """The lanes whose sets may reach the cut-off. Without the last, they have q cells."""
        cdef vf needed = maximum((<vf *> self.lane_floors)[g], splat_float(cutoff))
        cdef uint32_t left = (<uint32_t> 1 << lanes) - 1, alike = left, passed = 0
        cdef int64_t levels = 1
        cdef int lane
        while left:
            if self.bayes and self.scorer.sizes.shape[0] > 1:  # BDeu's prior depends on the levels
                levels, alike = self.observed_levels[self.counter.last(g, lowest_bit(left))], 0
                for lane in range(lanes):
                    alike |= (self.observed_levels[self.counter.last(g, lane)] == levels) << lane
                self.refer_to_prior(self.scorer.row_of(q * levels))
            elif self.bayes and self.prior_row < 0:
                self.refer_to_prior(0)
            passed |= alike & at_least(upper_bound(&self.sets, self.classes, self.bayes), needed)
            left &= ~alike
        return passed

    cdef void refer_to_prior(self, Py_ssize_t row) noexcept nogil:
        cdef Py_ssize_t empty = self.scorer.row_of(1)
        cdef double[MAX_CLASSES] sizes
        cdef int32_t[MAX_CLASSES] counts
        cdef int k
        if row == self.prior_row:
            return
        self.prior_row = row
        for k in range(self.classes):
            counts[k] = <int32_t> self.class_sizes[k]
            sizes[k] = self.class_sizes[k] + self.scorer.pseudo[empty, k]
        set_reference(self.references, sizes, self.classes, self.n_samples)
        set_prior(
            self.references, &self.scorer.pseudo[row, 0], self.class_sizes, self.classes,
            self.scorer.total(counts, 1, empty),
        )

    cdef void refer_to_main_effect(self) noexcept nogil:
        """Give each level of a pair's first variable its own class shares."""
        cdef double[MAX_CLASSES] sizes, rest
        cdef const vf *counted
        cdef double margin = 0
        cdef int level, k
        for k in range(self.classes):
            rest[k] = self.class_sizes[k] + 0.5
        for level in range(1, self.sets.v_levels):
            counted = self.sets.minor + (level - 1) * self.sets.step
            for k in range(self.classes):
                sizes[k] = 0.5 + (<const float *> (counted + k * self.sets.stride))[0]
                rest[k] -= sizes[k] - 0.5
            set_reference(self.references + level, sizes, self.classes, self.n_samples)
            margin = max(margin, self.references[level].constant)
        set_reference(self.references, rest, self.classes, self.n_samples)
        self.references.constant = max(margin, self.references.constant)

    cdef int score_lanes(self, Py_ssize_t *positions, Py_ssize_t g, uint32_t lanes) except -1 nogil:
        cdef int order = self.order, axis, lane, place
        cdef Py_ssize_t i, size
        cdef const float *source
        cdef int32_t *counts = self.counts
        cdef double score
        store_tables(&self.sets, self.classes)
        self.table.cells = self.sets.contexts * self.sets.v_levels * self.sets.z_levels
        size = self.table.cells * self.classes
        while lanes:
            lane, lanes = lowest_bit(lanes), lanes & (lanes - 1)
            positions[order - 1] = self.counter.last(g, lane)
            for axis in range(order):  # the table's axes are u, the context, v, z
                place = axis
                if order > 2 and 0 < axis < order - 1:
                    place = axis + 1 if axis < order - 2 else 1
                self.table.shape[axis] = self.counter.levels[positions[place]]
                self.table.levels[axis] = self.observed_levels[positions[place]]
            self.table.shape[order - 1] = self.sets.z_levels
            source = <const float *> self.sets.tables + lane
            for i in range(size):
                counts[i] = <int32_t> source[i * LANES]
            self.survivors += 1
            score = self.score(counts + size)
            if score > -INFINITY:
                self.keep(positions, score)
        return 0

    cdef double score(self, int32_t *scratch) noexcept nogil:
        """The exact score of `table`, or minus infinity if it cannot enter the list."""
        cdef int32_t n
        cdef Py_ssize_t free
        cdef double score, floor = self.cutoff - 1e-5
        if self.boost and self.scorer.beyond_main_effects(&self.table, scratch) < floor:
            return -INFINITY
        score = self.scorer.gain(&self.table, self.bayes, &n)
        if self.boost:  # rounded to the fit's precision, so that equal tables tie
            score = rint(1e6 * fit(&self.table, self.classes, floor, self.room, &free)) / 1e6
        if n == 0 or score < self.cutoff:
            return -INFINITY
        if self.igain and not self.scorer.is_igain(&self.table, self.threshold, scratch):
            return -INFINITY
        return score

    cdef int keep(self, const Py_ssize_t *positions, double score) except -1 nogil:
        cdef int axis
        self.scores[self.waiting] = score
        for axis in range(self.order):
            self.found[self.waiting, axis] = self.rank[positions[axis]]
        self.waiting += 1
        if self.waiting == self.scores.shape[0]:
            with gil:
                self.flush()
        return 0

    cdef flush(self):
        self.top.add(np.array(self.scores[:self.waiting]), np.array(self.found[:self.waiting]))
        self.cutoff, self.waiting = self.top.cutoff, 0
