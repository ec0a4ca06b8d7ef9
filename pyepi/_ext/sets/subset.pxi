# The samples in which a set's first member differs from its commonest level, moved together and
# sorted by cell. Each second member then lists a few full words, and adds rows that are near.

cimport cython
from libc.stdint cimport uint32_t, uint64_t

from pyepi._ext.arena cimport Arena
from pyepi._ext.rows cimport row_at, transpose
from pyepi._ext.simd cimport LANES, popcount, vu


@cython.final
cdef class Subset:
    cdef Counter counter
    cdef Lanes seconds  # the second members. Their rows are moved too, and turned back into words
    cdef Arena arena
    cdef Split split, scattered
    cdef Py_ssize_t words
    cdef uint32_t *members
    cdef vu *rows
    cdef vu *marks

    def __init__(self, Counter counter, Lanes seconds, Py_ssize_t cells):
        self.counter, self.seconds, self.arena = counter, seconds, Arena()
        self.split = new_split(self.arena, counter.data, cells)
        self.scattered = new_split(self.arena, counter.data, cells)
        self.members = <uint32_t *> self.arena.take(4 * (seconds.row_stride + SCRIBBLED))
        self.rows = <vu *> self.arena.take(counter.lanes.row_bytes())
        self.marks = <vu *> self.arena.take(seconds.row_bytes())

    cdef Py_ssize_t find(self, Py_ssize_t position) noexcept nogil:
        """Those of the context, with a cell for each counted level. Gives how many there are."""
        cdef Py_ssize_t n = 0, i
        cdef const Piece *piece
        refine(
            self.counter.data, &self.counter.context, position, 1,
            minors(self.counter.data, position) + 1, self.counter.selected, &self.scattered,
        )
        for i in range(self.scattered.n_parts):
            piece = self.scattered.parts[i].start
            while piece < self.scattered.parts[i].stop:
                n, piece = n + popcount(piece.mask), piece + 1
        return n

    cdef void move(self, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t lanes) noexcept nogil:
        """Those that were found in a range of words, for the first `lanes`."""
        cdef Py_ssize_t stride = self.seconds.row_stride, chunk, word, i
        cdef const uint32_t *members = self.members
        cdef const vu *source
        cdef vu[32] block
        cdef vu *out
        cdef Py_ssize_t n = self.line_up(start, stop)
        for chunk in range(chunks_of(self.counter.lanes.slots_of(lanes))):
            source, out = self.counter.lanes.rows + chunk * stride, self.rows + chunk * stride
            for i in range(n):
                out[i] = row_at(source, members[i], 1)
        for chunk in range(chunks_of(self.seconds.slots)):
            source, out = self.seconds.rows + chunk * stride, self.marks + chunk * stride
            for word in range(2 * self.words):
                for i in range(32):
                    block[i] = row_at(source, members[32 * word + i], 1)
                transpose(block)
                for i in range(32):
                    out[2 * self.words * i + word] = block[i]

    cdef Py_ssize_t line_up(self, Py_ssize_t first_word, Py_ssize_t stop_word) noexcept nogil:
        """List the scattered samples, and describe their new places in `split`. Gives how many."""
        cdef Piece *first = self.split.pieces
        cdef Piece *piece = first
        cdef const uint64_t *everyone = &self.counter.data.present[0]
        cdef bint many = has_many(&self.scattered, everyone)
        cdef Part part
        cdef Py_ssize_t n = 0, stop, i, length
        self.split.cells, self.split.n_parts = self.scattered.cells, 0
        for i in range(self.scattered.n_parts):
            part = self.scattered.parts[i]
            while part.start < part.stop and part.start.word < first_word:
                part.start += 1
            while part.start < part.stop and (part.stop - 1).word >= stop_word:
                part.stop -= 1
            stop = n + list_part(&part, everyone, many, self.members + n)
            while n < stop:
                length = min(stop - n, 64 - n % 64)
                piece[0] = Piece(~(<uint64_t> 0) >> (64 - length) << (n % 64), n // 64)
                piece, n = piece + 1, n + length
            first = end_part(&self.split, part.cell, part.stratum, first, piece)
        self.words = (n + 63) // 64
        for i in range(n, 64 * self.words):
            self.members[i] = 0
        return n

    cdef void list_levels(self, Py_ssize_t position) noexcept nogil:
        """List the subset's cells for each counted level of a second member."""
        cdef Py_ssize_t lane = self.seconds.highest() - position, slot
        cdef const Group *group = self.seconds.groups + lane // LANES
        cdef int level, counted = minors(self.counter.data, position)
        self.counter.begin(counted * self.split.cells)
        for level in range(counted):
            slot = group.slot + level
            if level + 1 == self.counter.data.levels[position]:
                slot = group.slot + group.levels - 1
            self.select(slot * LANES + lane % LANES, self.counter.selected)
            self.counter.list_cells(
                &self.split, self.counter.selected, NULL, level * self.split.cells
            )

    cdef inline void select(self, size_t column, uint64_t *out) noexcept nogil:
        """This undoes `Lanes.fill_rows`."""
        cdef size_t chunk = column // (32 * LANES), byte = column % (4 * LANES)
        cdef size_t bit = 8 * (byte % 4) + column // (4 * LANES) % 8
        cdef Py_ssize_t words = self.words, word
        cdef const uint32_t *halves = <const uint32_t *> (
            self.marks + chunk * self.seconds.row_stride + 2 * words * bit
        ) + byte // 4
        for word in range(words):
            out[word] = halves[2 * word * LANES] | <uint64_t> halves[(2 * word + 1) * LANES] << 32
