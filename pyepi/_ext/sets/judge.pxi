# Takes counted sets through the screen and the exact score to the outbox. Each kernel has its own
# judge; this is what they share.

from libc.stdint cimport int32_t, int64_t, uint32_t

from pyepi._ext.arena cimport Arena
from pyepi._ext.sets.screen cimport Reference, Sets
from pyepi._ext.sets.tile cimport Outbox, Tile
from pyepi._ext.simd cimport LANES, lowest_bit, vf
from pyepi._ext.tables.scores cimport Scorer, Table

import math

include "pyepi/_ext/sets/counter.pxi"


cdef class Judge:
    cdef Arena arena
    cdef Counter counter
    cdef Outbox outbox
    cdef const double *cutoffs  # the outbox's
    cdef const int64_t[::1] rank
    cdef int classes
    cdef Sets sets
    cdef Reference *references
    cdef Table table
    cdef int32_t *counts

    def __init__(self, Tile tile, Counter counter, list levels, Py_ssize_t references):
        # No table has more `levels` than these.
        self.counter, self.classes, self.rank = counter, counter.classes, tile.data.rank
        self.outbox, self.cutoffs = tile.outbox, &tile.outbox.cutoffs[0]
        size = math.prod(levels) * self.classes
        self.arena = Arena()
        self.references = <Reference *> self.arena.take(references * sizeof(Reference))
        self.sets.references = self.references
        self.sets.scratch = <vf *> self.arena.take(max(levels) * self.classes * sizeof(vf))
        self.sets.tables = <vf *> self.arena.take(size * sizeof(vf))
        self.counts = <int32_t *> self.arena.take((len(levels) + 1) * size * sizeof(int32_t))
        self.table.counts, self.table.order = self.counts, len(levels)

    cdef int consider(self, Py_ssize_t *positions, Py_ssize_t lanes) except -1 nogil:
        """Judge the sets made of the first variables in `positions` and each of the top `lanes`."""
        return 0

    cdef inline uint32_t enter_group(self, Py_ssize_t g, Py_ssize_t lanes) noexcept nogil:
        """Point `sets` at a group, and give a mask of those of its lanes that are in use."""
        cdef const Group *group = self.counter.groups + g
        self.sets.slot, self.sets.z_levels = group.slot, group.levels
        self.sets.z_missing = group.missing
        return (<uint32_t> 1 << min(LANES, lanes - g * LANES)) - 1

    cdef inline int member_on(self, int axis) noexcept nogil:
        """The place in a set of a stored table's axis. The axes are u, the context, v, z."""
        cdef int order = self.table.order
        if order == 2 or axis == 0 or axis == order - 1:
            return axis
        return axis + 1 if axis < order - 2 else 1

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
        cdef const float *source = <const float *> self.sets.tables + lane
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
        return self.outbox.keep(which, members, &self.rank[0], score)


cdef class ScoreJudge(Judge):
    """A judge whose exact score is a `Scorer`'s: the marginal likelihood if `bayes` is set."""

    cdef Scorer scorer
    cdef bint bayes
    cdef const int64_t[::1] observed_levels

    cdef inline uint32_t same_prior(
        self, Py_ssize_t g, uint32_t lanes, int64_t *levels
    ) noexcept nogil:
        """Those of the lanes whose prior is the first one's. BDeu's depends on their `levels`."""
        cdef uint32_t alike = 0
        cdef int lane
        levels[0] = 1
        if not self.bayes or self.scorer.sizes.shape[0] == 1:
            return lanes
        levels[0] = self.observed_levels[self.counter.last(g, lowest_bit(lanes))]
        for lane in range(LANES):
            alike |= (self.observed_levels[self.counter.last(g, lane)] == levels[0]) << lane
        return alike & lanes
