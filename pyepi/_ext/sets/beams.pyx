"""Judges what each variable would add to a beam, with a list for each beam.

A row of `beams` holds the positions of a beam's members. A tile's box is a range of those rows, and
a range of the positions that could join them.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint32_t

from pyepi._ext.sets.screen cimport Reference, Sets, set_prior, set_shares
from pyepi._ext.sets.tile cimport Tile
from pyepi._ext.simd cimport LANES, at_least, lowest_bit, splat_float, vf
from pyepi._ext.tables.scores cimport MAX_CLASSES, Scorer

import numpy as np

include "pyepi/_ext/sets/judge.pxi"


def by_strength(Scorer scorer not None, Py_ssize_t[:, ::1] beams not None, Tile tile not None):
    """The interaction strength times the number of rows, in units of G²."""
    extend(scorer, False, beams, tile)


def by_marginal(Scorer scorer not None, Py_ssize_t[:, ::1] beams not None, Tile tile not None):
    """The rise in the log marginal likelihood."""
    extend(scorer, True, beams, tile)


cdef extend(Scorer scorer, bint bayes, Py_ssize_t[:, ::1] beams, Tile tile):
    cdef Py_ssize_t first = tile.low[0], last = tile.high[0], low = tile.low[1], high = tile.high[1]
    cells = int(np.asarray(tile.data.levels)[np.asarray(beams[first:last])].prod(axis=1).max())
    slots = tile.row_bits // LANES
    cdef Lanes lanes = Lanes(
        tile.data, ((low, high),), high - low, slots, cells * tile.data.group_sizes.shape[0]
    )
    cdef Counter counter = Counter(lanes, cells, cells)
    cdef BeamJudge judge = BeamJudge(tile, counter, [cells, lanes.levels[0]], scorer, bayes)
    cdef vf *tables = <vf *> judge.arena.take(
        cells * counter.classes * lanes.most_stride * sizeof(vf)
    )
    cdef Py_ssize_t i
    judge.size, judge.own.parent = beams.shape[1], tables
    with nogil:
        while lanes.take_batch():
            judge.meet_lanes()
            for judge.beam in range(first, last):
                if tile.stop[0]:
                    break
                counter.set_context(&beams[judge.beam, 0], judge.size)
                counter.list_context()
                counter.count(lanes.rows, lanes.n)
                judge.own.contexts = counter.context.cells
                for i in range(lanes.n_panels):
                    enter_panel(&judge.own, lanes, i, lanes.n)
                    counter.weigh(lanes.panels + i, judge.own.groups, tables, False)
                    judge.consider(&beams[judge.beam, 0])


@cython.final
cdef class BeamJudge(ScoreJudge):
    cdef Sets own  # it has no sweep
    cdef Py_ssize_t beam, size
    cdef int64_t referred  # stands for the levels that the references are for

    def __init__(self, Tile tile, Counter counter, list levels, Scorer scorer, bint bayes):
        super().__init__(tile, counter, levels, levels[0])
        self.score_by(scorer, bayes)
        self.sets, self.own.v_levels, self.screen.by_context = &self.own, 1, True

    cdef int consider(self, Py_ssize_t *positions) except -1 nogil:
        cdef int64_t q = 1, levels
        cdef uint32_t left, alike, passed
        cdef Py_ssize_t group, i
        cdef vf needed
        for i in range(self.size):
            q *= self.data.observed_levels[positions[i]]
        self.table.shape[0], self.table.levels[0] = self.sets.contexts, q
        if self.sets.first == 0:
            self.referred = 0
        for group in range(self.sets.groups):
            left, passed, needed = self.in_use(group), 0, splat_float(self.cutoffs[self.beam])
            while left:
                levels = self.levels_in(group, lowest_bit(left))
                alike = left & self.having(group, levels)
                if self.referred != 256 * levels + self.sets.z_levels:
                    self.referred = 256 * levels + self.sets.z_levels
                    self.refer_to_cells(q, levels)
                self.bound(group, group + 1)
                passed |= alike & at_least(self.screen.bounds[group], needed)
                left &= ~alike
            if passed:
                self.score_lanes(positions, group, passed)
        return 0

    cdef void refer_to_cells(self, int64_t q, int64_t levels) noexcept nogil:
        """Give each cell of the beam its own class shares."""
        cdef Py_ssize_t coarse = self.scorer.row_of(q), fine = self.scorer.row_of(q * levels), cell
        cdef int32_t[MAX_CLASSES] sizes
        cdef Reference *ref
        self.screen.constant = 0
        for cell in range(self.sets.contexts):
            if self.class_sizes(self.sets.parent + cell * self.classes * self.sets.stride, sizes):
                ref = self.screen.references + cell
                if self.bayes:
                    set_prior(ref, self.scorer, sizes, coarse, fine)
                else:
                    set_shares(ref, sizes, self.classes)
                self.screen.constant += ref.constant + self.sets.z_levels * ref.per_cell

    cdef int score_lanes(
        self, Py_ssize_t *members, Py_ssize_t group, uint32_t lanes
    ) except -1 nogil:
        cdef double[4] marginal, likelihood
        cdef Py_ssize_t z, i
        cdef double score
        cdef int lane
        self.store_tables(group)
        while lanes:
            lane, lanes = lowest_bit(lanes), lanes & (lanes - 1)
            z = self.lanes.lane(self.sets.first + group * LANES + lane)[0]
            self.table.shape[1] = self.sets.z_levels
            self.table.levels[1] = self.data.observed_levels[z]
            self.scorer.walk(
                &self.table, 3, 0, self.load_table(lane), INFINITY, marginal, likelihood
            )
            score = 2 * (likelihood[3] - likelihood[2] - (likelihood[1] - likelihood[0]))
            if self.bayes:
                score = marginal[3] - marginal[1]
            for i in range(self.size):
                if members[i] == z:
                    score = 0
            if score > self.scorer.tolerance:
                self.keep(self.beam, &z, score)
        return 0
