"""Judges sets by G², BOOST or the Bayes factor, and by Exhaustive-IGain's rule."""

cimport cython
from libc.math cimport INFINITY, NAN, fabs, rint
from libc.stdint cimport int32_t, int64_t, uint32_t

from pyepi._ext.sets.screen cimport ROUGH, Reference, set_prior, set_shares, visit
from pyepi._ext.sets.tile cimport Tile
from pyepi._ext.simd cimport LANES, at_least, lowest_bit, maximum, splat_float, vf
from pyepi._ext.tables.loglinear cimport fit, room_to_fit
from pyepi._ext.tables.scores cimport MAX_CLASSES, Scorer, Table

import math

include "pyepi/_ext/sets/sweep.pxi"


cdef enum:
    MOST_CREDIT = 64  # of the rough bound, in groups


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
    judge.igain, judge.threshold, judge.floors = True, threshold, floors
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
    cdef float[LANES] lane_bounds  # of the group at hand
    cdef void *room
    cdef int credit  # the rough bound is tried while it saves more than it costs
    # Of the first members:
    cdef float floor
    cdef int64_t q  # the product of their levels

    def __init__(self, Tile tile, Sweep sweep, Scorer scorer, bint bayes=False, bint boost=False):
        cdef Py_ssize_t i
        super().__init__(tile, sweep.counter, sweep.levels, max(sweep.levels))
        self.score_by(scorer, bayes)
        self.sets, self.boost, self.prior_row, self.least = &sweep.sets, boost, -1, -INFINITY
        if boost:
            self.room = self.arena.take(room_to_fit(2, math.prod(sweep.levels) * self.classes))
        self.lane_floors = <float *> self.arena.take(self.lanes.most_groups * sizeof(vf))
        for i in range(self.classes):
            self.everyone[i] = tile.data.group_sizes[i]
        for i in range(max(sweep.levels)):
            set_shares(self.screen.references + i, self.everyone, self.classes)
        self.screen.constant = self.screen.references.constant
        self.screen.greatest = self.screen.references.greatest

    cdef void meet_lanes(self) noexcept nogil:
        cdef Py_ssize_t lane
        ScoreJudge.meet_lanes(self)
        for lane in range(self.lanes.n_groups * LANES):
            self.lane_floors[lane] = self.floor_of(self.lanes.lane(lane), self.lanes.members)
        if self.second is not None:
            self.second.meet_lanes()

    cdef inline float floor_of(self, const Py_ssize_t *positions, int n) noexcept nogil:
        cdef float floor = -INFINITY
        cdef int i
        for i in range(n if self.igain else 0):
            floor = max(floor, self.floors[positions[i]])
        return floor

    cdef void meet_firsts(self, const Py_ssize_t *positions) noexcept nogil:
        cdef int axis
        self.floor, self.q = self.floor_of(positions, self.firsts), 1
        for axis in range(self.firsts):
            self.q *= self.data.observed_levels[positions[axis]]
        if self.boost:
            self.refer_to_main_effect()

    cdef int consider(self, Py_ssize_t *positions) except -1 nogil:
        cdef const vf *floors = <const vf *> (self.lane_floors + self.sets.first)
        cdef const vf *bounds = self.screen.bounds
        cdef Py_ssize_t groups = self.sets.groups, group
        cdef int64_t levels = self.levels_in(0, 0)
        cdef uint32_t left, passed
        cdef vf needed
        if self.sets.first == 0:
            self.meet_firsts(positions)
        self.credit = min(self.credit + groups, MOST_CREDIT)
        cdef bint rough = self.classes == 2 and not self.bayes and self.credit > 0
        if rough:
            visit(self.sets, &self.screen, 0, groups, 2, ROUGH)
        else:
            self.bound_with(levels, 0, groups)
        cdef vf least = splat_float(max(self.floor, self.cutoff()))
        for group in range(groups):
            needed = maximum(floors[group], least)
            passed, left = at_least(bounds[group], needed), 0
            if self.bayes:
                left = self.in_use(group) & ~self.having(group, levels)
            if not (passed | left):
                continue
            self.note_bounds(group, self.in_use(group))
            passed &= self.in_use(group) & ~left
            if rough:
                left, passed = passed, 0
                self.credit -= 3 if self.credit > 3 else MOST_CREDIT
            passed |= self.passing(group, left, needed)
            if passed:
                self.score_lanes(positions, group, passed)
                least = splat_float(max(self.floor, self.cutoff()))
        if self.second is not None:
            self.second.consider(positions)
        return 0

    cdef uint32_t passing(self, Py_ssize_t group, uint32_t lanes, vf needed) noexcept nogil:
        """Those of some lanes whose bound, each under its own prior, reaches what is needed."""
        cdef uint32_t passed = 0, alike
        cdef int64_t levels
        while lanes:
            levels = self.levels_in(group, lowest_bit(lanes))
            alike = lanes & self.having(group, levels)
            self.bound_with(levels, group, group + 1)
            passed |= alike & at_least(self.screen.bounds[group], needed)
            self.note_bounds(group, alike)
            lanes &= ~alike
        return passed

    cdef inline void note_bounds(self, Py_ssize_t group, uint32_t lanes) noexcept nogil:
        cdef int lane
        for lane in range(LANES):
            if lanes >> lane & 1:
                self.lane_bounds[lane] = (<const float *> (self.screen.bounds + group))[lane]

    cdef inline double cutoff(self) noexcept nogil:
        return max(self.cutoffs[self.which], self.least)

    cdef void bound_with(self, int64_t levels, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        """Bound a range of groups, under the prior of lanes that have these levels."""
        cdef Reference *reference = self.screen.references
        cdef Py_ssize_t row = 0
        if self.bayes and self.scorer.sizes.shape[0] > 1:
            row = self.scorer.row_of(self.q * levels)
        if self.bayes and row != self.prior_row:
            self.prior_row = row
            set_prior(reference, self.scorer, self.everyone, self.scorer.row_of(1), row)
            self.screen.constant, self.screen.per_cell = reference.constant, reference.per_cell
        self.bound(start, stop)

    cdef void refer_to_main_effect(self) noexcept nogil:
        """Give each level of a pair's first variable its own class shares."""
        cdef Reference *references = self.screen.references
        cdef int32_t[MAX_CLASSES] sizes, rest
        cdef int level, k
        self.class_sizes(self.sets.parent, rest)
        for level in range(1, self.sets.v_levels):
            self.class_sizes(self.sets.minor + (level - 1) * self.sets.step, sizes)
            for k in range(self.classes):
                rest[k] -= sizes[k]
            set_shares(references + level, sizes, self.classes)
        set_shares(references, rest, self.classes)
        self.screen.constant = self.screen.greatest = 0
        for level in range(self.sets.v_levels):
            self.screen.constant += references[level].constant
            self.screen.greatest = max(self.screen.greatest, references[level].greatest)

    cdef int score_lanes(
        self, Py_ssize_t *positions, Py_ssize_t group, uint32_t lanes
    ) except -1 nogil:
        cdef int axis, lane
        cdef double floor
        self.store_tables(group)
        if self.igain:
            self.store_margin(self.length_of(self.table.order - 1, positions))
        while lanes:
            lane, lanes = lowest_bit(lanes), lanes & (lanes - 1)
            self.set_last(positions, group, lane)
            for axis in range(self.table.order):
                self.table.shape[axis] = self.length_of(axis, positions)
                self.table.levels[axis] = self.data.observed_levels[positions[self.member_on(axis)]]
            floor = max(self.floor, self.lane_floors[self.sets.first + group * LANES + lane])
            floor -= 1e-6 * fabs(floor)  # it was rounded to a float
            if self.igain:
                floor = max(floor, self.last_alone(lane))
            if floor <= self.lane_bounds[lane]:
                self.keep(self.which, positions, self.score(self.load_table(lane), floor))
        return 0

    cdef void store_margin(self, int levels) noexcept nogil:
        """Sum the stored tables over all but their last member, which has these `levels`."""
        cdef Py_ssize_t cells = self.sets.contexts * self.sets.v_levels * self.sets.z_levels
        cdef Py_ssize_t size = levels * self.classes, i, other
        cdef const vf *tables = self.screen.tables
        cdef vf total
        for i in range(size):
            total = splat_float(0)
            for other in range(cells // levels):
                total += tables[other * size + i]
            self.screen.scratch[i] = total

    cdef double last_alone(self, int lane) noexcept nogil:
        """After `store_margin`: the last member's score on the set's rows, which it must beat."""
        cdef int last = self.table.order - 1
        cdef Table alone
        cdef Py_ssize_t i
        cdef int32_t n
        alone.counts, alone.order, alone.cells = self.counts, 1, self.table.shape[last]
        alone.levels[0] = self.table.levels[last]
        for i in range(alone.cells * self.classes):
            self.counts[i] = <int32_t> (<const float *> (self.screen.scratch + i))[lane]
        return self.scorer.gain(&alone, True, &n)

    cdef double score(self, int32_t *scratch, double least) noexcept nogil:
        """The exact score of `table`, or NaN if it is under the `least` or the cut-off."""
        cdef int32_t n
        cdef Py_ssize_t free
        cdef double score, floor = self.cutoff() - 1e-5
        if self.boost and self.scorer.beyond_main_effects(&self.table, scratch) < floor:
            return NAN
        score = self.scorer.gain(&self.table, self.bayes, &n)
        if self.boost:  # rounded to the fit's precision, so that equal tables tie
            score = rint(1e6 * fit(&self.table, self.classes, floor, self.room, &free)) / 1e6
        if n == 0 or score < max(self.cutoff(), least):
            return NAN
        if self.igain and not self.scorer.is_igain(&self.table, self.threshold, scratch):
            return NAN
        return score
