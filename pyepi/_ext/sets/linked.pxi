# Counts the first members of pairs in tall data, a *round* of them at a time.
#
# A round takes the samples a stretch at a time, so that their rows stay in the cache. And it takes
# the variables in the data's own order, where neighbours are in LD. A variable's tables are then
# those of an earlier one, its *guide*, corrected at the samples where the two differ, as in TEAM
# (Zhang and others, 2010). That is exact whichever guide is chosen.

cimport cython
from libc.stdint cimport uint64_t
from libc.string cimport memset

from pyepi._ext.arena cimport Arena
from pyepi._ext.simd cimport LANES, popcount, vf


cdef enum:
    LONGEST_ROUND = 40  # a guide is at most a round's length back
    RING_BYTES = 8_000_000  # of the tables of two rounds
    # Guides are chosen by a sketch: a few words of samples, for each counted level.
    SKETCH_WORDS = 8
    SKETCH_LEVELS = 3
    GUIDE_COST = 8  # in samples of a sketch: a guide has twice as many lists
    # A stretch gives each variable about so many rows to add, unless it would be longer than this.
    STRETCH_ROWS = 1100
    LONGEST_STRETCH = 1024  # words


cdef struct Counted:
    Py_ssize_t position, lanes
    const Counted *guide
    vf *block
    uint64_t sketch[SKETCH_LEVELS * SKETCH_WORDS]


@cython.final
cdef class Rounds:
    cdef Counter counter
    cdef Arrays data
    cdef Arena arena
    cdef Py_ssize_t length
    cdef Counted *ring  # this round and the one before
    cdef vf *blocks
    cdef Py_ssize_t lines  # the most that a block has
    cdef Py_ssize_t start, stop  # of this round, in variables since `restart`
    cdef Py_ssize_t listed  # samples of their sketches
    cdef Split stretch
    cdef uint64_t *plus
    cdef uint64_t *minus

    def __init__(self, Counter counter, int levels):
        self.counter, self.data, self.arena = counter, counter.data, Arena()
        self.lines = levels * counter.classes
        size = self.lines * counter.lanes.most_slots * sizeof(vf)
        self.length = min(max(RING_BYTES // (2 * size), 1), LONGEST_ROUND)
        self.ring = <Counted *> self.arena.take(2 * self.length * sizeof(Counted))
        self.blocks = <vf *> self.arena.take(
            2 * self.length * self.lines * counter.lanes.most_width * sizeof(vf)
        )
        self.stretch = new_split(self.arena, self.data, 1)
        self.plus = <uint64_t *> self.arena.take(8 * self.data.bits.shape[2])
        self.minus = <uint64_t *> self.arena.take(8 * self.data.bits.shape[2])

    cdef void restart(self) noexcept nogil:
        """For a new batch of lanes."""
        cdef Py_ssize_t i
        self.start = self.stop = self.listed = 0
        for i in range(2 * self.length):
            self.ring[i].block = self.blocks + i * self.lines * self.counter.lanes.width

    cdef inline Counted *at(self, Py_ssize_t i) noexcept nogil:
        return self.ring + i % (2 * self.length)

    cdef inline bint is_full(self) noexcept nogil:
        return self.stop - self.start == self.length

    cdef inline void end_round(self) noexcept nogil:
        self.start, self.listed = self.stop, 0

    cdef void add(self, Py_ssize_t position) noexcept nogil:
        """Put a variable in this round, and choose its guide."""
        cdef Counted *own = self.at(self.stop)
        cdef const Counted *other
        cdef Py_ssize_t words = self.data.bits.shape[2], least = 0, distance, word, i
        cdef int counted = minors(self.data, position)
        own.position, own.guide, own.lanes = position, NULL, self.lanes_of(position)
        memset(own.sketch, 0, sizeof(own.sketch))
        for i in range(min(counted, SKETCH_LEVELS) * SKETCH_WORDS):
            word = i % SKETCH_WORDS * words // SKETCH_WORDS
            select_level(self.data, position, 1 + i // SKETCH_WORDS, word, word + 1, own.sketch + i)
            own.sketch[i] &= self.data.present[word]
            least += popcount(own.sketch[i])
        for i in range(max(self.stop - self.length, 0), self.stop):
            other = self.at(i)
            if counted > SKETCH_LEVELS or not self.can_guide(other, own):
                continue
            distance = GUIDE_COST
            for word in range(SKETCH_LEVELS * SKETCH_WORDS):
                distance += popcount(own.sketch[word] ^ other.sketch[word])
            if distance < least:
                least, own.guide = distance, other
        self.stop, self.listed = self.stop + 1, self.listed + least

    cdef inline Py_ssize_t lanes_of(self, Py_ssize_t position) noexcept nogil:
        """Those that can follow it, and the rest of their chunk, so that it can guide more."""
        cdef Py_ssize_t lanes = self.counter.lanes.above(position)
        cdef Py_ssize_t slots = 32 * chunks_of(self.counter.lanes.slots_of(lanes))
        cdef Py_ssize_t group = (lanes + LANES - 1) // LANES
        cdef const Group *groups = self.counter.lanes.groups
        while group < self.counter.lanes.n_groups and groups[group + 1].slot <= slots:
            group += 1
        return min(group * LANES, self.counter.lanes.n)

    cdef inline bint can_guide(self, const Counted *guide, const Counted *own) noexcept nogil:
        cdef bint alike = self.data.levels[guide.position] == self.data.levels[own.position]
        return alike and guide.lanes >= own.lanes

    cdef void count(self) noexcept nogil:
        """Fill the blocks of this round."""
        cdef Py_ssize_t words = self.data.bits.shape[2], start = 0, stop, i
        cdef Py_ssize_t rows = STRETCH_ROWS * (self.stop - self.start)
        cdef Py_ssize_t length = min(rows * SKETCH_WORDS // (self.listed + 1) + 1, LONGEST_STRETCH)
        cdef Py_ssize_t stretches = (words + length - 1) // length
        while start < words:
            stop = min(start + (words + stretches - 1) // stretches, words)
            one_cell(self.data, start, stop, &self.stretch)
            for i in range(self.start, self.stop):
                self.list_stretch(self.at(i), start, stop)
                self.counter.store(
                    self.counter.lanes.rows, self.at(i).lanes, self.at(i).block, start > 0
                )
            start = stop

    cdef void list_stretch(
        self, const Counted *own, Py_ssize_t start, Py_ssize_t stop
    ) noexcept nogil:
        cdef uint64_t *plus = self.plus
        cdef uint64_t *minus = self.minus
        cdef int level, counted = minors(self.data, own.position)
        cdef Py_ssize_t word
        cdef uint64_t both
        self.counter.begin(counted)
        for level in range(counted):
            select_level(self.data, own.position, level + 1, start, stop, plus + start)
            if own.guide:
                select_level(self.data, own.guide.position, level + 1, start, stop, minus + start)
                for word in range(start, stop):
                    both = plus[word] & minus[word]
                    plus[word], minus[word] = plus[word] ^ both, minus[word] ^ both
            self.counter.list_cells(&self.stretch, plus, minus if own.guide else NULL, level)

    cdef vf *finish(self, const Counted *own, const Panel *panel) noexcept nogil:
        """A panel of a variable's tables. Call it once, after the same call for its guide."""
        cdef int classes = self.counter.classes, counted = minors(self.data, own.position), guided
        cdef vf *tables = own.block + counted * classes * panel.offset
        cdef const vf *base
        cdef Py_ssize_t i
        if own.guide:
            guided = minors(self.data, own.guide.position)
            base = own.guide.block + guided * classes * panel.offset
            for i in range(min(counted, guided) * classes * panel.stride):
                tables[i] += base[i]
        return tables
