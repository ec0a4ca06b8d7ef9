# Judges sets by G², the Bayes factor or BOOST, and by Exhaustive-IGain's rule.

cimport cython
from libc.math cimport INFINITY, NAN, rint
from libc.stdint cimport int32_t, int64_t, uint32_t

from pyepi._ext.tables.loglinear cimport fit, room_to_fit
from pyepi._ext.tables.scores cimport MAX_CLASSES
from pyepi._ext.simd cimport LANES, at_least, lowest_bit, maximum, splat_float, vf

import numpy as np


@cython.final
cdef class SetJudge(Judge):
    cdef bint boost, igain
    cdef double threshold
    cdef int32_t[MAX_CLASSES] everyone
    cdef Py_ssize_t prior_row
    cdef const float[::1] floors
    cdef float *lane_floors
    cdef void *room
    cdef float greatest  # of the references' chords
    cdef int credit  # the rough bound is tried while it saves more than it costs

    def __init__(self, job, Counter counter, levels, top):
        cdef Py_ssize_t i
        super().__init__(job, counter, levels, top, max(levels))
        self.boost, self.igain = job.statistic == "boost", job.threshold is not None
        self.threshold, self.floors, self.prior_row = job.threshold or 0, job.floors, -1
        if self.boost:
            self.room = self.arena.take(room_to_fit(2, np.prod(levels) * self.classes))
        self.lane_floors = <float *> self.arena.take(counter.n_groups * sizeof(vf))
        for i in range(counter.n_groups * LANES):
            self.lane_floors[i] = self.floors[counter.last(0, i)]
        for i in range(self.classes):
            self.everyone[i] = job.layout.class_sizes[i]
        for i in range(max(levels)):
            set_shares(self.references + i, self.everyone, self.classes)
        self.sets.constant, self.greatest = self.references.constant, self.references.greatest

    cdef int consider(self, Py_ssize_t *positions, Py_ssize_t lanes) except -1 nogil:
        cdef float floor = -INFINITY
        cdef int64_t q = 1, levels
        cdef uint32_t left, alike, passed
        cdef vf needed, bound
        cdef Py_ssize_t g
        cdef int axis
        for axis in range(self.table.order - 1):
            floor = max(floor, self.floors[positions[axis]])
            q *= self.observed_levels[positions[axis]]
        if self.boost:
            self.refer_to_main_effect()
        for g in range((lanes + LANES - 1) // LANES):
            needed = maximum((<vf *> self.lane_floors)[g], splat_float(max(floor, self.cutoffs[0])))
            left, passed = self.enter_group(g, lanes), 0
            if self.classes == 2 and not self.bayes:
                self.credit = min(self.credit + 1, 64)
                if self.credit > 0:
                    left &= at_least(rough_bound(&self.sets, self.greatest), needed)
                    self.credit -= 0 if not left else 4 if self.credit > 4 else 64
            while left:
                alike = self.same_prior(g, left, &levels)
                if self.bayes:
                    self.refer_to_prior(q * levels)
                bound = upper_bound(&self.sets, self.classes, self.bayes)
                passed |= alike & at_least(bound, needed)
                left &= ~alike
            if passed:
                self.score_lanes(positions, g, passed)
        return 0

    cdef inline void refer_to_prior(self, int64_t q) noexcept nogil:
        cdef Py_ssize_t row = self.scorer.row_of(q) if self.scorer.sizes.shape[0] > 1 else 0
        if row != self.prior_row:
            self.prior_row = row
            set_prior(self.references, self.scorer, self.everyone, self.scorer.row_of(1), row)
            self.sets.constant = self.references.constant
            self.sets.per_cell = self.references.per_cell

    cdef void refer_to_main_effect(self) noexcept nogil:
        """Give each level of a pair's first variable its own class shares."""
        cdef int32_t[MAX_CLASSES] sizes, rest
        cdef int level, k
        self.class_sizes(self.sets.parent, rest)
        for level in range(1, self.sets.v_levels):
            self.class_sizes(self.sets.minor + (level - 1) * self.sets.step, sizes)
            for k in range(self.classes):
                rest[k] -= sizes[k]
            set_shares(self.references + level, sizes, self.classes)
        set_shares(self.references, rest, self.classes)
        self.sets.constant = self.greatest = 0
        for level in range(self.sets.v_levels):
            self.sets.constant += self.references[level].constant
            self.greatest = max(self.greatest, self.references[level].greatest)

    cdef int score_lanes(self, Py_ssize_t *positions, Py_ssize_t g, uint32_t lanes) except -1 nogil:
        cdef int order = self.table.order, axis, lane, place
        store_tables(&self.sets, self.classes)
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
            self.keep(0, positions, self.score(self.load_table(lane)))
        return 0

    cdef double score(self, int32_t *scratch) noexcept nogil:
        """The exact score of `table`, or NaN if it cannot enter the list."""
        cdef int32_t n
        cdef Py_ssize_t free
        cdef double score, floor = self.cutoffs[0] - 1e-5
        if self.boost and self.scorer.beyond_main_effects(&self.table, scratch) < floor:
            return NAN
        score = self.scorer.gain(&self.table, self.bayes, &n)
        if self.boost:  # rounded to the fit's precision, so that equal tables tie
            score = rint(1e6 * fit(&self.table, self.classes, floor, self.room, &free)) / 1e6
        if n == 0 or score < self.cutoffs[0]:
            return NAN
        if self.igain and not self.scorer.is_igain(&self.table, self.threshold, scratch):
            return NAN
        return score
