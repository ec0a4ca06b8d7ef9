"""Judges sets by G², BOOST or the Bayes factor, and by Exhaustive-IGain's rule."""

cimport cython
from libc.math cimport INFINITY, NAN, rint
from libc.stdint cimport int32_t, int64_t, uint32_t

from pyepi._ext.sets.screen cimport (
    Sets, rough_bound, set_prior, set_shares, store_tables, upper_bound,
)
from pyepi._ext.sets.tile cimport Tile
from pyepi._ext.simd cimport LANES, at_least, lowest_bit, maximum, splat_float, vf
from pyepi._ext.tables.loglinear cimport fit, room_to_fit
from pyepi._ext.tables.scores cimport MAX_CLASSES, Scorer

import math

include "pyepi/_ext/sets/sweep.pxi"


def by_g2(Scorer scorer not None, Tile tile not None):
    cdef Sweep sweep = Sweep(tile)
    sweep.show(SetJudge(tile, sweep, scorer))


def by_boost(Scorer scorer not None, Tile tile not None):
    """For pairs."""
    cdef Sweep sweep = Sweep(tile)
    sweep.show(SetJudge(tile, sweep, scorer, boost=True))


def by_bayes_factor(Scorer scorer not None, Tile tile not None):
    cdef Sweep sweep = Sweep(tile)
    sweep.show(SetJudge(tile, sweep, scorer, bayes=True))


def by_igain(
    Scorer scorer not None,
    double threshold,
    const float[::1] floors not None,
    double least_boost,
    Tile tile not None,
):
    """The Bayes factor, of the sets that pass the rule at this `threshold`.

    No set with the variable at some position passes with a score below ``floors[position]``.
    The pairs whose BOOST statistic reaches `least_boost` go to a second list, by that statistic.
    """
    cdef Sweep sweep = Sweep(tile)
    cdef SetJudge judge = SetJudge(tile, sweep, scorer, bayes=True)
    judge.require_igain(threshold, floors)
    if tile.order == 2 and least_boost < INFINITY:
        judge.second = SetJudge(tile, sweep, scorer, boost=True)
        judge.second.which, judge.second.least = 1, least_boost
    sweep.show(judge)


@cython.final
cdef class SetJudge(ScoreJudge):
    cdef bint boost, igain
    cdef double threshold
    cdef int which  # of the lists is its own
    cdef double least  # score that it offers
    cdef SetJudge second  # judges the same counts, for another list
    cdef int32_t[MAX_CLASSES] everyone
    cdef Py_ssize_t prior_row
    cdef const float[::1] floors
    cdef float *lane_floors
    cdef void *room
    cdef float greatest  # of the references' chords
    cdef int credit  # the rough bound is tried while it saves more than it costs

    def __init__(self, Tile tile, Sweep sweep, Scorer scorer, bint bayes=False, bint boost=False):
        cdef Py_ssize_t i
        super().__init__(tile, sweep.counter, sweep.levels, max(sweep.levels))
        self.scorer, self.bayes, self.boost, self.prior_row = scorer, bayes, boost, -1
        self.observed_levels, self.least = tile.data.observed_levels, -INFINITY
        if boost:
            self.room = self.arena.take(room_to_fit(2, math.prod(sweep.levels) * self.classes))
        self.lane_floors = <float *> self.arena.take(self.counter.n_groups * sizeof(vf))
        for i in range(self.counter.n_groups * LANES):
            self.lane_floors[i] = -INFINITY
        for i in range(self.classes):
            self.everyone[i] = tile.data.group_sizes[i]
        for i in range(max(sweep.levels)):
            set_shares(self.references + i, self.everyone, self.classes)
        self.sets.constant, self.greatest = self.references.constant, self.references.greatest

    cdef require_igain(self, double threshold, const float[::1] floors):
        cdef Py_ssize_t i
        self.igain, self.threshold, self.floors = True, threshold, floors
        for i in range(self.counter.n_groups * LANES):
            self.lane_floors[i] = floors[self.counter.last(0, i)]

    cdef int consider(self, Py_ssize_t *positions, Py_ssize_t lanes) except -1 nogil:
        cdef float floor = -INFINITY
        cdef int64_t q = 1, levels
        cdef uint32_t left, alike, passed
        cdef vf needed, bound
        cdef Py_ssize_t g
        cdef int axis
        for axis in range(self.table.order - 1):
            if self.igain:
                floor = max(floor, self.floors[positions[axis]])
            q *= self.observed_levels[positions[axis]]
        if self.boost:
            self.refer_to_main_effect()
        for g in range((lanes + LANES - 1) // LANES):
            needed = maximum((<vf *> self.lane_floors)[g], splat_float(max(floor, self.cutoff())))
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
        if self.second is not None:
            self.second.look_at(&self.sets)
            self.second.consider(positions, lanes)
        return 0

    cdef inline double cutoff(self) noexcept nogil:
        return max(self.cutoffs[self.which], self.least)

    cdef inline void look_at(self, const Sets *sets) noexcept nogil:
        """Take the counts that the sweep gave to another judge."""
        self.sets.parent, self.sets.minor = sets.parent, sets.minor
        self.sets.contexts, self.sets.stride, self.sets.step = sets.contexts, sets.stride, sets.step
        self.sets.v_levels, self.sets.v_missing = sets.v_levels, sets.v_missing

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
            for axis in range(order):
                place = self.member_on(axis)
                self.table.shape[axis] = self.counter.levels[positions[place]]
                self.table.levels[axis] = self.observed_levels[positions[place]]
            self.table.shape[order - 1] = self.sets.z_levels
            self.keep(self.which, positions, self.score(self.load_table(lane)))
        return 0

    cdef double score(self, int32_t *scratch) noexcept nogil:
        """The exact score of `table`, or NaN if it cannot enter the list."""
        cdef int32_t n
        cdef Py_ssize_t free
        cdef double score, floor = self.cutoff() - 1e-5
        if self.boost and self.scorer.beyond_main_effects(&self.table, scratch) < floor:
            return NAN
        score = self.scorer.gain(&self.table, self.bayes, &n)
        if self.boost:  # rounded to the fit's precision, so that equal tables tie
            score = rint(1e6 * fit(&self.table, self.classes, floor, self.room, &free)) / 1e6
        if n == 0 or score < self.cutoff():
            return NAN
        if self.igain and not self.scorer.is_igain(&self.table, self.threshold, scratch):
            return NAN
        return score
