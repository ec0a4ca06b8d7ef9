# Lays the last members of many sets across the vector lanes, a batch at a time.
#
# A lane holds one variable, or else a pair, which acts as one variable with all their joint levels.
# Pairs keep the lanes full when few variables can follow the first members. A *group* of LANES
# lanes has a *slot* for each level but the commonest, and one for missing if any variable needs it.
# Each sample has a *row*, with a bit for each slot and lane: see rows.pxd.
#
# A *panel* is a few groups of one shape, whose tables fit the nearest cache together.

cimport cython
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memset

from pyepi._ext.arena cimport Arena
from pyepi._ext.rows cimport STEP, finish_rows, gather
from pyepi._ext.sets.screen cimport USUAL_SLOTS
from pyepi._ext.sets.tile cimport Arrays
from pyepi._ext.simd cimport LANES, vf, vu

import math

include "pyepi/_ext/sets/splits.pxi"


cdef enum:
    PANEL_BYTES = 40_000  # the most, if it has more than one group
    FEW_LINES = 6  # so few take panels of twice the usual size
    FILLED_WORDS = 64  # whose rows are written together, and so stay in the cache


cdef struct Group:
    Py_ssize_t slot  # its first
    int levels


cdef struct Panel:
    Py_ssize_t group, groups  # its first, and how many
    int slots  # of each group
    # A line of a table has the samples' total and then the slots, in `stride` vectors.
    Py_ssize_t stride
    Py_ssize_t offset  # the sum of the strides of the panels before it


@cython.final
cdef class Lanes:
    cdef Arrays data
    cdef Arena arena
    cdef int members  # of a lane
    cdef int[2] levels  # the most that each has
    cdef bint missing
    cdef Py_ssize_t[2] low, high, following
    cdef Py_ssize_t floor  # no first member is lower
    cdef Py_ssize_t most_lanes, most_groups, most_slots, panel_slots
    cdef Py_ssize_t most_width, most_stride, row_stride
    # The batch, from the highest positions down.
    cdef Py_ssize_t n, n_groups, n_panels, slots, width
    cdef Py_ssize_t *positions  # [lane, member]; spare lanes repeat the last
    cdef Py_ssize_t *reach  # [d]: the lanes whose first member is at most d below the highest
    cdef Group *groups
    cdef Panel *panels
    cdef vu *rows
    cdef uint64_t *masks

    def __init__(
        self, Arrays data, tuple box, Py_ssize_t lanes, Py_ssize_t slots, Py_ssize_t lines
    ):
        # A batch has at most these `lanes` and `slots`, or else one group. A table has `lines`.
        self.data, self.members, self.arena = data, len(box), Arena()
        self.levels[1] = 1
        for member, (low, high) in enumerate(box):
            self.low[member], self.high[member] = low, high
            self.levels[member] = data.most_levels(low, high)
            self.missing |= data.any_missing(low, high)
        cdef Py_ssize_t each = max(self.levels[0] * self.levels[1] - 1 + self.missing, 1)
        lanes = min(lanes, math.prod([high - low for low, high in box]))
        self.most_groups = min((lanes + LANES - 1) // LANES, max(slots, 1))
        self.most_lanes = min(lanes, self.most_groups * LANES)
        self.most_slots = max(min(slots, self.most_groups * each), each)
        self.panel_slots = min(
            USUAL_SLOTS * (2 if lines <= FEW_LINES else 1),
            max(PANEL_BYTES // (lines * <int> sizeof(vf)) // STEP, 1) * STEP,
        )
        self.most_stride = stride_of(max(self.panel_slots, each))
        self.most_width = 2 * self.most_slots + self.most_stride
        self.row_stride = 64 * data.bits.shape[2] + 1
        places = self.most_groups * LANES * sizeof(Py_ssize_t)
        self.positions = <Py_ssize_t *> self.arena.take(self.members * places)
        self.reach = <Py_ssize_t *> self.arena.take(places)
        self.groups = <Group *> self.arena.take((self.most_groups + 1) * sizeof(Group))
        self.panels = <Panel *> self.arena.take(self.most_groups * sizeof(Panel))
        self.masks = <uint64_t *> self.arena.take(8 * (LANES + 1) * FILLED_WORDS)
        self.rows = <vu *> self.arena.take(self.row_bytes())
        self.restart(0)

    cdef Py_ssize_t row_bytes(self) noexcept:
        return chunks_of(self.most_slots) * self.row_stride * sizeof(vu)

    cdef void restart(self, Py_ssize_t floor) noexcept nogil:
        """Go back to the first batch, and leave out the lanes that begin below `floor`."""
        self.floor = max(floor, self.low[0])
        self.following[0], self.following[1] = self.high[0] - 1, self.high[1] - 1

    cdef bint take_batch(self) noexcept nogil:
        """False when there are no more."""
        cdef int levels
        self.n = self.n_groups = self.n_panels = self.slots = self.width = 0
        while self.following[0] >= self.floor and self.n < self.most_lanes:
            levels = self.levels[0] * self.levels[1]
            if self.members == 1:
                levels = self.data.most_levels(
                    max(self.following[0] + 1 - LANES, self.floor), self.following[0] + 1
                )
            if not self.add_group(levels):
                break
            self.take_lanes()
        self.fill_rows()
        return self.n > 0

    cdef void take_lanes(self) noexcept nogil:
        cdef Py_ssize_t lane, member, members = self.members
        for lane in range(self.n, self.n + LANES):
            if self.following[0] < self.floor or lane >= self.most_lanes:
                for member in range(lane * members, (lane + 1) * members):
                    self.positions[member] = self.positions[member - members]
                continue
            for member in range(members):
                self.positions[lane * members + member] = self.following[member]
            self.n += 1
            self.reach[self.highest() - self.following[0]] = self.n
            self.following[members - 1] -= 1
            if members == 2 and self.following[1] < max(self.low[1], self.following[0] + 1):
                self.following[0], self.following[1] = self.following[0] - 1, self.high[1] - 1

    cdef bint add_group(self, int levels) noexcept nogil:
        """False if the batch has no room for it."""
        cdef int slots = levels - 1 + self.missing
        cdef Py_ssize_t stride = stride_of(max(self.panel_slots, slots))
        cdef Panel *panel = self.panels + self.n_panels - 1
        if self.slots + slots > self.most_slots:
            return False
        if not self.n_panels or panel.slots != slots or (panel.groups + 1) * slots >= panel.stride:
            if self.width + stride > self.most_width:
                return False
            panel, self.n_panels = panel + 1, self.n_panels + 1
            panel[0] = Panel(self.n_groups, 0, slots, stride, self.width)
            self.width += stride
        panel.groups += 1
        self.groups[self.n_groups].levels = levels
        self.n_groups, self.slots = self.n_groups + 1, self.slots + slots
        self.groups[self.n_groups].slot = self.slots
        return True

    cdef void fill_rows(self) noexcept nogil:
        cdef const uint32_t *sources[LANES]
        cdef Py_ssize_t words = self.data.bits.shape[2], chunk, block, start, stop, word, column
        cdef vu *rows
        cdef int bit, place
        for place in range(LANES):
            sources[place] = <const uint32_t *> (self.masks + place * FILLED_WORDS)
        for chunk in range(chunks_of(self.slots)):
            for block in range((words + FILLED_WORDS - 1) // FILLED_WORDS):
                start, stop = block * FILLED_WORDS, min((block + 1) * FILLED_WORDS, words)
                rows = self.rows + chunk * self.row_stride + 64 * start
                for bit in range(32):
                    column = 32 * LANES * chunk + 4 * LANES * (bit % 8) + bit // 8
                    if column >= LANES * self.slots:  # its counts are never used
                        continue
                    for place in range(LANES):
                        self.select(column + 4 * place, start, stop, <uint64_t *> sources[place])
                    for word in range(2 * (stop - start)):
                        rows[32 * word + bit] = gather(sources, word)
                finish_rows(rows, 0, 1, stop - start)

    cdef void select(
        self, Py_ssize_t column, Py_ssize_t start, Py_ssize_t stop, uint64_t *out
    ) noexcept nogil:
        """The samples of `column`, which is slot * LANES + lane, in a range of words."""
        cdef Py_ssize_t slot = column // LANES, group = 0, word
        cdef uint64_t *other = self.masks + LANES * FILLED_WORDS
        if slot >= self.slots:
            memset(out, 0, 8 * (stop - start))
            return
        while self.groups[group + 1].slot <= slot:
            group += 1
        cdef const Py_ssize_t *members = self.lane(group * LANES + column % LANES)
        cdef int level = slot - self.groups[group].slot + 1, width = self.levels[1]
        cdef bint is_missing = level == self.groups[group].levels
        select_code(
            self.data, members[0],
            255 if is_missing else self.data.codes[members[0], level // width], start, stop, out,
        )
        if self.members == 2:
            select_code(
                self.data, members[1],
                255 if is_missing else self.data.codes[members[1], level % width],
                start, stop, other,
            )
            for word in range(stop - start):
                out[word] = out[word] | other[word] if is_missing else out[word] & other[word]

    cdef inline const Py_ssize_t *lane(self, Py_ssize_t lane) noexcept nogil:
        """The positions of its members."""
        return self.positions + lane * self.members

    cdef inline Py_ssize_t highest(self) noexcept nogil:
        return self.positions[0]

    cdef inline Py_ssize_t lowest(self) noexcept nogil:
        return self.lane(self.n - 1)[0]

    cdef inline Py_ssize_t above(self, Py_ssize_t position) noexcept nogil:
        """How many lanes can follow a variable. They are the first ones."""
        if position < self.lowest():
            return self.n
        return self.reach[self.highest() - position - 1] if position < self.highest() else 0

    cdef inline Py_ssize_t slots_of(self, Py_ssize_t lanes) noexcept nogil:
        return self.groups[(lanes + LANES - 1) // LANES].slot

    cdef inline Py_ssize_t groups_of(self, Py_ssize_t panel, Py_ssize_t lanes) noexcept nogil:
        """How many of a panel's groups hold any of the first `lanes`. It may be under 1."""
        cdef const Panel *own = self.panels + panel
        return min(own.groups, (lanes + LANES - 1) // LANES - own.group)

    cdef inline Py_ssize_t panels_of(self, Py_ssize_t lanes) noexcept nogil:
        cdef Py_ssize_t panels = self.n_panels
        while panels and self.groups_of(panels - 1, lanes) <= 0:
            panels -= 1
        return panels


cdef inline Py_ssize_t chunks_of(Py_ssize_t slots) noexcept nogil:
    return (slots + 31) // 32


cdef inline Py_ssize_t stride_of(Py_ssize_t slots) noexcept nogil:
    return 1 + (slots + STEP - 1) // STEP * STEP
