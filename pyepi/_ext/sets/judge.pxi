# Takes counted sets through the screen and the exact score to the outbox. Each kernel has its own
# judge; this is what they share.

from libc.stdint cimport int32_t, int64_t, uint32_t

from pyepi._ext.arena cimport Arena
from pyepi._ext.sets.screen cimport BAYES, DIVERGENCE, STORE, Reference, Screen, Sets, visit
from pyepi._ext.sets.tile cimport Outbox, Tile
from pyepi._ext.simd cimport LANES, at_least, splat_float, vf
from pyepi._ext.tables.scores cimport Scorer, Table

import math

include "pyepi/_ext/sets/counter.pxi"


cdef inline void enter_panel(Sets *sets, Lanes lanes, Py_ssize_t i, Py_ssize_t used) noexcept nogil:
    """Describe the i-th panel of a batch, whose first lanes are `used`."""
    cdef const Panel *panel = lanes.panels + i
    sets.stride, sets.first = panel.stride, panel.group * LANES
    sets.groups, sets.lanes = lanes.groups_of(i, used), used - sets.first
    sets.z_levels, sets.z_missing = lanes.groups[panel.group].levels, lanes.missing


cdef class Judge:
    cdef Arena arena
    cdef Arrays data
    cdef Lanes lanes
    cdef Outbox outbox
    cdef const double *cutoffs  # the outbox's
    cdef int classes
    cdef int firsts  # the members that are not in a lane
    cdef const Sets *sets  # those at hand
    cdef Screen screen
    cdef Table table
    cdef int32_t *counts

    def __init__(self, Tile tile, Counter counter, list levels, Py_ssize_t references):
        # No table has more `levels` than these.
        self.data, self.lanes, self.classes = tile.data, counter.lanes, counter.classes
        self.outbox, self.cutoffs = tile.outbox, &tile.outbox.cutoffs[0]
        self.firsts = len(levels) - self.lanes.members
        size = math.prod(levels) * self.classes
        self.arena = Arena()
        self.screen.references = <Reference *> self.arena.take(references * sizeof(Reference))
        self.screen.scratch = <vf *> self.arena.take(max(levels) * self.classes * sizeof(vf))
        self.screen.tables = <vf *> self.arena.take(size * sizeof(vf))
        self.screen.bounds = <vf *> self.arena.take(self.lanes.most_groups * sizeof(vf))
        self.counts = <int32_t *> self.arena.take((len(levels) + 1) * size * sizeof(int32_t))
        self.table.counts, self.table.order = self.counts, len(levels)

    cdef void meet_lanes(self) noexcept nogil:
        """Prepare for a new batch."""

    cdef int consider(self, Py_ssize_t *positions) except -1 nogil:
        """Judge `sets`, whose first members are in `positions`. A batch's panels come in order."""
        return 0

    cdef inline uint32_t in_use(self, Py_ssize_t group) noexcept nogil:
        """A mask of the lanes in a group of the panel."""
        return (<uint32_t> 1 << min(LANES, self.sets.lanes - group * LANES)) - 1

    cdef inline void set_last(
        self, Py_ssize_t *positions, Py_ssize_t group, int lane
    ) noexcept nogil:
        """Complete a set with the members of a lane."""
        cdef const Py_ssize_t *members = self.lanes.lane(self.sets.first + group * LANES + lane)
        cdef int i
        for i in range(self.lanes.members):
            positions[self.firsts + i] = members[i]

    cdef inline int member_on(self, int axis) noexcept nogil:
        """The place in a set of a stored table's axis. The axes are u, the context, v, z."""
        if axis == 0 or axis >= self.firsts:
            return axis
        return axis + 1 if axis < self.firsts - 1 else 1

    cdef inline int length_of(self, int axis, const Py_ssize_t *positions) noexcept nogil:
        """Of a stored table's axis."""
        if axis < self.firsts:
            return self.data.levels[positions[self.member_on(axis)]]
        if self.lanes.members == 1:
            return self.sets.z_levels
        return self.lanes.levels[axis - self.firsts]

    cdef void store_tables(self, Py_ssize_t group) noexcept nogil:
        visit(self.sets, &self.screen, group, group + 1, self.classes, STORE)

    cdef inline int32_t class_sizes(self, const vf *line, int32_t *sizes) noexcept nogil:
        """Read the sizes of the classes in a block's cell, and give their sum."""
        cdef int32_t n = 0
        cdef int k
        for k in range(self.classes):
            sizes[k] = <int32_t> (<const float *> (line + k * self.sets.stride))[0]
            n += sizes[k]
        return n

    cdef int32_t *load_table(self, int lane) noexcept nogil:
        """Copy one of the stored tables to `table`. Gives the scratch that follows it."""
        cdef const float *source = <const float *> self.screen.tables + lane
        cdef int32_t *counts = self.counts
        cdef Py_ssize_t i, cells = self.sets.contexts * self.sets.v_levels * self.sets.z_levels
        for i in range(cells * self.classes):
            counts[i] = <int32_t> source[i * LANES]
        self.table.cells = cells
        return counts + cells * self.classes

    cdef inline int keep(
        self, Py_ssize_t which, const Py_ssize_t *members, double score
    ) except -1 nogil:
        """Offer a set to one of the lists."""
        return self.outbox.keep(which, members, &self.data.rank[0], score)


cdef class ScoreJudge(Judge):
    """A judge whose exact score is a `Scorer`'s: the marginal likelihood if `bayes` is set."""

    cdef Scorer scorer
    cdef bint bayes
    cdef float *lane_levels  # BDeu's prior depends on them; 1 for any other score

    cdef score_by(self, Scorer scorer, bint bayes):
        self.scorer, self.bayes = scorer, bayes
        self.lane_levels = <float *> self.arena.take(self.lanes.most_groups * sizeof(vf))

    cdef void meet_lanes(self) noexcept nogil:
        cdef bint matter = self.bayes and self.scorer.sizes.shape[0] > 1
        cdef Py_ssize_t lane
        cdef int i
        for lane in range(self.lanes.n_groups * LANES):
            self.lane_levels[lane] = 1
            for i in range(self.lanes.members if matter else 0):
                self.lane_levels[lane] *= self.data.observed_levels[self.lanes.lane(lane)[i]]

    cdef inline int64_t levels_in(self, Py_ssize_t group, int lane) noexcept nogil:
        return <int64_t> self.lane_levels[self.sets.first + group * LANES + lane]

    cdef inline uint32_t having(self, Py_ssize_t group, int64_t levels) noexcept nogil:
        """The lanes of a group that have these levels, and so share a prior."""
        cdef vf own = (<const vf *> (self.lane_levels + self.sets.first))[group]
        return at_least(own, splat_float(levels)) & at_least(splat_float(levels), own)

    cdef void bound(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        """Bound a range of the panel's groups."""
        if self.bayes:
            visit(self.sets, &self.screen, start, stop, self.classes, BAYES)
        else:
            visit(self.sets, &self.screen, start, stop, self.classes, DIVERGENCE)
