# Visits every set of a tile's box, and hands their counts to a judge.
#
# A set is a rising tuple of positions (u, v, context..., z), rarest first. A pair has no u, and z
# is a lane: one variable or two. Only the samples in which u and v both differ from their commonest
# level are visited. The other cells follow from the tables without u and without v.

cimport cython
from libc.stdint cimport int64_t, uint8_t

from pyepi._ext.arena cimport Arena
from pyepi._ext.sets.screen cimport Sets
from pyepi._ext.sets.tile cimport Tile
from pyepi._ext.simd cimport LANES, vf, vu
from pyepi._ext.tables.scores cimport MAX_ORDER

import math

import numpy as np

include "pyepi/_ext/sets/judge.pxi"
include "pyepi/_ext/sets/subset.pxi"
include "pyepi/_ext/sets/linked.pxi"


cdef enum:
    MOST_SECONDS = 512  # levels of the second members in one batch
    SUBSET_BYTES = 700_000  # in tall data, more rows than this are taken a stretch at a time


@cython.final
cdef class Sweep:
    cdef Arrays data
    cdef Lanes lanes
    cdef Counter counter
    cdef Subset subset  # for three members or more
    cdef Rounds rounds  # for pairs in tall data
    cdef const int64_t[::1] by_column  # their first members, in the data's own order
    cdef list levels  # the most that each member has
    cdef Judge judge
    cdef Sets sets
    cdef Arena arena
    cdef const uint8_t[::1] stop
    cdef int firsts  # the members that are not in a lane
    cdef Py_ssize_t[MAX_ORDER] low, high, positions
    cdef Py_ssize_t v_minors
    cdef vf *whole  # the block of the context alone
    cdef vf *by_v  # a block for each v, by its counted levels
    cdef vf *by_u  # by the levels of u
    cdef vf *by_both  # one panel, by the counted levels of v and of u
    cdef vf *summed  # in tall data: a block like that for each v
    cdef Py_ssize_t both_lines  # the most that those have

    def __init__(self, Tile tile, values=None):
        # With `values`, the cells hold sums: see counter.pxi.
        cdef Arrays data = tile.data
        cdef int firsts = tile.order - tile.lane_members
        box = tuple([(tile.low[axis], tile.high[axis]) for axis in range(tile.order)])
        self.data, self.firsts, self.stop, self.arena = data, firsts, tile.stop, Arena()
        self.low, self.high = tile.low, tile.high
        self.levels = levels = [data.most_levels(low, high) for low, high in box]
        lengths = [data.most_levels(low, high) + data.any_missing(low, high) for low, high in box]
        self.v_minors = max(lengths[min(firsts - 1, 1)] - 1, 1)
        contexts = math.prod(levels[2:firsts])
        u_cells = contexts * (lengths[0] if firsts > 1 else 1)
        classes = data.group_sizes.shape[0] if values is None else values.shape[1]
        lines = self.v_minors * max(u_cells - contexts, 1) * classes
        slots = min(tile.row_bits // LANES, tile.table_bytes // (u_cells * classes * sizeof(vf)))
        self.lanes = Lanes(data, box[firsts:], slots * LANES + LANES, slots, lines)
        self.counter = Counter(self.lanes, contexts, self.v_minors * u_cells, values)
        line = classes * self.lanes.most_width * sizeof(vf)
        self.whole = <vf *> self.arena.take(contexts * line)
        self.by_both = <vf *> self.arena.take(lines * self.lanes.most_stride * sizeof(vf))
        if firsts > 1:
            kept = self.v_minors * (u_cells if tile.is_tall else contexts) * classes
            each = kept * self.lanes.most_slots * sizeof(vf)
            count = max(min(tile.cached_bytes // each, MOST_SECONDS // self.v_minors), 1)
            seconds = Lanes(data, box[1:2], count, 256 * count, 1)
            self.subset = Subset(self.counter, seconds, u_cells)
            self.by_u = <vf *> self.arena.take(u_cells * line)
            count, self.both_lines = self.subset.seconds.most_lanes, lines
            self.by_v = <vf *> self.arena.take(count * self.v_minors * contexts * line)
            if tile.is_tall:
                self.summed = <vf *> self.arena.take(count * lines // classes * line)
        elif tile.is_tall:
            self.rounds = Rounds(self.counter, self.v_minors)
            self.by_column = np.argsort(data.column[self.low[0]:self.high[0]]) + self.low[0]

    cdef show(self, Judge judge):
        """Show the judge every set."""
        self.judge = judge
        with nogil:
            if self.firsts == 1:
                self.each_batch(self.low[0] + 1)
            while self.firsts > 1 and not self.stop[0] and self.subset.seconds.take_batch():
                self.low[1] = self.subset.seconds.lowest()
                self.high[1] = self.subset.seconds.highest() + 1
                self.each_batch(self.low[1] + self.firsts - 1)

    cdef int each_batch(self, Py_ssize_t floor) except -1 nogil:
        self.lanes.restart(floor)
        while not self.stop[0] and self.lanes.take_batch():
            self.judge.meet_lanes()
            if self.firsts > 1:
                self.each_context(2, self.low[1] + 1)
                continue
            self.count_context(self.lanes.n)
            if self.rounds is None:
                self.pairs()
            else:
                self.pairs_is_tall()
        return 0

    cdef int each_context(self, int axis, Py_ssize_t start) except -1 nogil:
        """Choose the context's variables from `axis` on, and search within each context."""
        if axis == self.firsts:
            return 0 if self.stop[0] else self.within_context()
        cdef Py_ssize_t stop = min(self.high[axis], self.lanes.highest() + axis + 1 - self.firsts)
        for self.positions[axis] in range(max(start, self.low[axis]), stop):
            self.each_context(axis + 1, self.positions[axis] + 1)
        return 0

    cdef void count_context(self, Py_ssize_t lanes) noexcept nogil:
        self.counter.set_context(self.positions + 2, self.firsts - 2)
        self.counter.list_context()
        self.counter.store(self.lanes.rows, lanes, self.whole, False)

    cdef int pairs(self) except -1 nogil:
        cdef Py_ssize_t v, lanes, i
        cdef const Panel *panel
        for v in range(self.low[0], min(self.high[0], self.lanes.highest())):
            if self.stop[0]:
                break
            self.positions[0], lanes = v, self.lanes.above(v)
            self.counter.list_levels(v, 0)
            self.counter.count(self.lanes.rows, lanes)
            for i in range(self.lanes.panels_of(lanes)):
                panel = self.lanes.panels + i
                self.counter.weigh(panel, self.lanes.groups_of(i, lanes), self.by_both, False)
                self.hand_over_pairs(i, lanes, self.by_both)
        return 0

    cdef int pairs_is_tall(self) except -1 nogil:
        cdef Py_ssize_t i
        self.rounds.restart()
        for i in range(self.by_column.shape[0]):
            if self.stop[0]:
                return 0
            if self.by_column[i] < self.lanes.highest():
                self.rounds.add(self.by_column[i])
            if self.rounds.is_full():
                self.judge_round()
        return self.judge_round()

    cdef int judge_round(self) except -1 nogil:
        cdef const Counted *own
        cdef const vf *minor
        cdef Py_ssize_t turn, lanes, i
        self.rounds.count()
        for turn in range(self.rounds.start, self.rounds.stop):
            own = self.rounds.at(turn)
            self.positions[0], lanes = own.position, self.lanes.above(own.position)
            for i in range(self.lanes.panels_of(own.lanes)):
                minor = self.rounds.finish(own, self.lanes.panels + i)
                if self.lanes.groups_of(i, lanes) > 0:
                    self.hand_over_pairs(i, lanes, minor)
        self.rounds.end_round()
        return 0

    cdef inline int hand_over_pairs(
        self, Py_ssize_t i, Py_ssize_t lanes, const vf *minor
    ) except -1 nogil:
        cdef const Panel *panel = self.lanes.panels + i
        cdef Sets *sets = &self.sets
        sets.parent, sets.minor = self.whole + self.counter.classes * panel.offset, minor
        sets.contexts, sets.step = 1, self.counter.classes * panel.stride
        return self.hand_over(self.positions[0], i, lanes)

    cdef int within_context(self) except -1 nogil:
        cdef Py_ssize_t end = self.positions[2] if self.firsts > 2 else self.lanes.highest()
        cdef Py_ssize_t v_stop = min(self.high[1], end), v
        if v_stop <= self.low[1]:
            return 0
        self.count_context(self.lanes_after(self.low[1]))
        for v in range(self.low[1], v_stop):
            self.counter.list_levels(v, 0)
            self.counter.store(self.lanes.rows, self.lanes_after(v), self.cached(v), False)
        for self.positions[0] in range(self.low[0], min(self.high[0], v_stop - 1)):
            self.with_first(max(self.positions[0] + 1, self.low[1]), v_stop)
        return 0

    cdef int with_first(self, Py_ssize_t v_start, Py_ssize_t v_stop) except -1 nogil:
        """Count and judge the sets that begin with u, and with each v in a range."""
        cdef Py_ssize_t lanes = self.lanes_after(v_start), words = self.data.bits.shape[2], v, turn
        if self.stop[0]:
            return 0
        self.count_first(lanes)
        cdef Py_ssize_t rows = self.subset.find(self.positions[0])
        rows *= chunks_of(self.lanes.slots_of(lanes))
        cdef Py_ssize_t turns = 1 + rows * sizeof(vu) // SUBSET_BYTES if self.summed else 1
        for turn in range(turns):
            self.subset.move(turn * words // turns, (turn + 1) * words // turns, lanes)
            for v in range(v_start, v_stop):
                if self.stop[0]:
                    return 0
                self.subset.list_levels(v)
                if turns == 1:
                    self.counter.count(self.subset.rows, self.lanes_after(v))
                    self.with_second(v, NULL)
                    continue
                self.counter.store(self.subset.rows, self.lanes_after(v), self.sum_of(v), turn > 0)
                if turn == turns - 1:
                    self.with_second(v, self.sum_of(v))
        return 0

    cdef void count_first(self, Py_ssize_t lanes) noexcept nogil:
        """Fill `by_u`."""
        cdef Py_ssize_t lines = self.counter.context.cells * self.counter.classes, i
        cdef int u_minors = minors(self.data, self.positions[0])
        cdef const Panel *panel
        self.counter.list_levels(self.positions[0], 1)
        self.counter.store(self.lanes.rows, lanes, self.by_u, False)
        for i in range(self.lanes.panels_of(lanes)):
            panel = self.lanes.panels + i
            subtract(
                self.whole + lines * panel.offset, u_minors, lines * panel.stride,
                self.by_u + (u_minors + 1) * lines * panel.offset,
            )

    cdef int with_second(self, Py_ssize_t v, const vf *block) except -1 nogil:
        """Judge the sets that begin with u and v. Their counts are in a `block`, or the counter."""
        cdef Py_ssize_t cells = self.counter.context.cells, lines = cells * self.counter.classes
        cdef int u_minors = minors(self.data, self.positions[0]), v_minors = minors(self.data, v)
        cdef Py_ssize_t lanes = self.lanes_after(v), i
        cdef Sets *sets = &self.sets
        cdef const Panel *panel
        self.positions[1] = v
        sets.contexts, sets.minor = cells * self.data.levels[self.positions[0]], self.by_both
        sets.left_out, sets.u_minors = cells, u_minors
        for i in range(self.lanes.panels_of(lanes)):
            panel = self.lanes.panels + i
            if block:
                sets.minor = block + v_minors * u_minors * lines * panel.offset
            else:
                self.counter.weigh(panel, self.lanes.groups_of(i, lanes), self.by_both, False)
            sets.parent = self.by_u + (u_minors + 1) * lines * panel.offset
            sets.without_u = self.cached(v) + v_minors * lines * panel.offset
            sets.step = u_minors * lines * panel.stride
            self.hand_over(v, i, lanes)
        return 0

    cdef inline int hand_over(self, Py_ssize_t v, Py_ssize_t i, Py_ssize_t lanes) except -1 nogil:
        """Give the judge the sets of the present first members, and of the i-th panel."""
        self.sets.v_levels, self.sets.v_missing = self.data.levels[v], self.data.missing[v]
        enter_panel(&self.sets, self.lanes, i, lanes)
        return self.judge.consider(self.positions)

    cdef inline Py_ssize_t lanes_after(self, Py_ssize_t v) noexcept nogil:
        """How many can follow v and the context."""
        return self.lanes.above(v if self.firsts == 2 else self.positions[self.firsts - 1])

    cdef inline vf *cached(self, Py_ssize_t v) noexcept nogil:
        cdef Py_ssize_t lines = self.v_minors * self.counter.context.cells * self.counter.classes
        return self.by_v + (v - self.low[1]) * lines * self.lanes.width

    cdef inline vf *sum_of(self, Py_ssize_t v) noexcept nogil:
        return self.summed + (v - self.low[1]) * self.both_lines * self.lanes.width
