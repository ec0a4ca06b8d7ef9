"""Judges what each variable would add to a beam, with a list for each beam.

A row of `beams` holds the positions of a beam's members. A tile's box is a range of those rows, and
a range of the positions that could join them.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint32_t

from pyepi._ext.sets.screen cimport Reference, set_prior, set_shares, store_tables, upper_bound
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
    cdef Counter counter = Counter(tile.data, low, high, cells)
    cdef BeamJudge judge = BeamJudge(
        tile, counter, [cells, tile.data.most_levels(low, high)], scorer, bayes
    )
    cdef Py_ssize_t slots = counter.slots_above(-1)
    cdef vf *block = <vf *> judge.arena.take(cells * counter.classes * (slots + 1) * sizeof(vf))
    judge.size, judge.sets.parent, judge.sets.stride = beams.shape[1], block, slots + 1
    with nogil:
        for judge.beam in range(first, last):
            if tile.stop[0]:
                break
            counter.set_context(&beams[judge.beam, 0], judge.size, slots)
            counter.count(&counter.context, counter.context.samples, slots, block)
            judge.sets.contexts = counter.context.cells
            judge.consider(&beams[judge.beam, 0], high - low)


@cython.final
cdef class BeamJudge(ScoreJudge):
    cdef Py_ssize_t beam, size

    def __init__(self, Tile tile, Counter counter, list levels, Scorer scorer, bint bayes):
        super().__init__(tile, counter, levels, levels[0])
        self.scorer, self.bayes, self.observed_levels = scorer, bayes, tile.data.observed_levels
        self.sets.v_levels, self.sets.by_context = 1, True

    cdef int consider(self, Py_ssize_t *positions, Py_ssize_t lanes) except -1 nogil:
        cdef int64_t q = 1, levels, referred = 0
        cdef uint32_t left, alike, passed
        cdef Py_ssize_t g, i
        cdef vf bound
        for i in range(self.size):
            q *= self.observed_levels[positions[i]]
        self.table.shape[0], self.table.levels[0] = self.sets.contexts, q
        for g in range((lanes + LANES - 1) // LANES):
            left, passed = self.enter_group(g, lanes), 0
            while left:
                alike = self.same_prior(g, left, &levels)
                if referred != 256 * levels + self.sets.z_levels:
                    referred = 256 * levels + self.sets.z_levels
                    self.refer_to_cells(q, levels)
                bound = upper_bound(&self.sets, self.classes, self.bayes)
                passed |= alike & at_least(bound, splat_float(self.cutoffs[self.beam]))
                left &= ~alike
            if passed:
                self.score_lanes(positions, g, passed)
        return 0

    cdef void refer_to_cells(self, int64_t q, int64_t levels) noexcept nogil:
        """Give each cell of the beam its own class shares."""
        cdef Py_ssize_t coarse = self.scorer.row_of(q), fine = self.scorer.row_of(q * levels), cell
        cdef int32_t[MAX_CLASSES] sizes
        cdef Reference *ref
        self.sets.constant = 0
        for cell in range(self.sets.contexts):
            if self.class_sizes(self.sets.parent + cell * self.classes * self.sets.stride, sizes):
                ref = self.references + cell
                if self.bayes:
                    set_prior(ref, self.scorer, sizes, coarse, fine)
                else:
                    set_shares(ref, sizes, self.classes)
                self.sets.constant += ref.constant + self.sets.z_levels * ref.per_cell

    cdef int score_lanes(self, Py_ssize_t *members, Py_ssize_t g, uint32_t lanes) except -1 nogil:
        cdef double[4] marginal, likelihood
        cdef Py_ssize_t z, i
        cdef double score
        cdef int lane
        store_tables(&self.sets, self.classes)
        while lanes:
            lane, lanes = lowest_bit(lanes), lanes & (lanes - 1)
            z = self.counter.last(g, lane)
            self.table.shape[1], self.table.levels[1] = self.sets.z_levels, self.observed_levels[z]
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
