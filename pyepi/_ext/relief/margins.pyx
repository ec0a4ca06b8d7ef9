"""ReliefF's neighbours, followed as single variables leave data with no missing value.

A pair's *margin* is its distance less the radius of that anchor and class. It is negative inside
the radius and zero for a tie. `margins[anchor, plane, word]` holds it in two's complement, a bit in
each plane, with 64 places to a word as in the masks of neighbors.pyx.

When a variable leaves, a distance falls by one or stays, and so does a radius. Each margin then
moves by at most one, which takes a few logical operations on each plane, and no search.

A step is then too short to hand out from Python. So each thread keeps a `Share` of the anchors, and
waits in `serve` for the next variable.
"""

import numpy as np

from cpython.pythread cimport (
    NOWAIT_LOCK, WAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_free_lock,
    PyThread_release_lock, PyThread_type_lock,
)
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memset

from pyepi._ext.arena cimport Arena
from pyepi._ext.relief cimport pairs
from pyepi._ext.relief.layout cimport CHUNK, ENTERED, LAYERS, LEFT, TIED, WORDS, key, tied_key
from pyepi._ext.rows cimport transpose
from pyepi._ext.simd cimport LANES, popcount, splat, vu

cdef enum:
    TILE_PAIRS = 1 << 20  # of anchor and place, that are moved and added up at a time
    MOST_SPINS = 10_000  # tries at a lock, for longer than the caller takes between two steps
    FEWEST_SPINS = 1000


cdef void wait_for(PyThread_type_lock lock, int *spins) noexcept nogil:
    """Waking a thread can take as long as a step, so it first tries the lock for a while.

    On a busy machine that only takes time from the other threads, and the tries become fewer.
    """
    cdef int _spin
    for _spin in range(spins[0]):
        if PyThread_acquire_lock(lock, NOWAIT_LOCK):
            spins[0] = MOST_SPINS
            return
    spins[0] = max(spins[0] // 2, FEWEST_SPINS)
    PyThread_acquire_lock(lock, WAIT_LOCK)


cdef inline void slice_bits(
    const int32_t *numbers, int planes, Py_ssize_t vectors, vu *out
) noexcept nogil:
    """out[plane, vector] has that bit of each number."""
    cdef vu[32] block
    cdef Py_ssize_t vector
    cdef int plane, lane, i
    for vector in range(vectors):
        for lane in range(LANES):
            for i in range(32):
                (<int32_t *> (block + i))[lane] = numbers[32 * (vector * LANES + lane) + i]
        transpose(block)
        for plane in range(planes):
            out[plane * vectors + vector] = block[plane]


cdef inline void mark_differences(
    const vu *bits, int depth, Py_ssize_t vectors, Py_ssize_t place, vu *differs
) noexcept nogil:
    """The places whose code is not that of this place. bits[plane, vector] is of one variable."""
    cdef Py_ssize_t i
    cdef uint32_t own
    cdef int plane
    cdef vu found
    for i in range(vectors):
        found = splat(0)
        for plane in range(depth):
            own = (<const uint32_t *> (bits + plane * vectors))[place >> 5] >> (place & 31) & 1
            found |= bits[plane * vectors + i] ^ splat(-own)
        differs[i] = found


cdef inline void move(
    vu *margins, int planes, Py_ssize_t vectors, const vu *differs, const vu *shrinks, vu *masks
) noexcept nogil:
    """Subtract one where a pair differed, and add one where its radius shrinks."""
    cdef Py_ssize_t i
    cdef int plane
    cdef vu carry, before, after, nonzero
    for i in range(vectors):
        carry, before, after, nonzero = differs[i] ^ shrinks[i], splat(0), splat(0), splat(0)
        for plane in range(planes):
            before = margins[plane * vectors + i]
            after = before ^ carry
            margins[plane * vectors + i] = after
            carry &= ~(before ^ shrinks[i])
            nonzero |= after
        masks[ENTERED * vectors + i] = after & ~before  # the last plane is the sign
        masks[LEFT * vectors + i] = before & ~after
        masks[TIED * vectors + i] = ~nonzero


cdef struct Quota:  # of neighbours from one class, for the anchors of another
    Py_ssize_t first, last  # words
    Py_ssize_t wanted
    double weight
    int64_t entered, left  # keys


cdef class Share:
    """The margins of some anchors, from the arguments of `search` and what it left in them.

    No distance is as great as `beyond`, which the anchor itself and the padding get.
    """

    cdef Arena arena
    cdef const int32_t[::1] anchors
    cdef const int64_t[::1] starts
    cdef Py_ssize_t classes, words, vectors, tile
    cdef int planes
    cdef Quota *quotas  # [the anchor's class, class]
    cdef vu *margins  # [anchor, plane, vector]
    cdef vu *masks  # [anchor, layer, vector]
    cdef int64_t *keys  # [anchor, layer, class]
    cdef uint64_t *scratch
    cdef pairs.Pairs listed

    # The step at hand.
    cdef PyThread_type_lock asked, answered
    cdef const uint32_t[:, :, :, ::1] rows
    cdef Py_ssize_t dropped
    cdef bint is_closed
    cdef int spins
    cdef double[:, :, :, ::1] sums

    def __cinit__(self):
        self.asked, self.answered = PyThread_allocate_lock(), PyThread_allocate_lock()
        if self.asked == NULL or self.answered == NULL:
            raise MemoryError
        PyThread_acquire_lock(self.asked, WAIT_LOCK)
        PyThread_acquire_lock(self.answered, WAIT_LOCK)

    def __dealloc__(self):
        PyThread_free_lock(self.asked)
        PyThread_free_lock(self.answered)

    def __init__(self, counts, radii, beyond, anchors, starts, sizes, neighbors, shares):
        cdef Py_ssize_t n = len(anchors), places = counts.shape[2], own, c, k
        cdef Arena arena = Arena()
        self.arena, self.anchors, self.starts, self.classes = arena, anchors, starts, len(sizes)
        self.words, self.planes = (places + 511) // 512 * 8, beyond.bit_length() + 1
        self.vectors, self.tile = 2 * self.words // LANES, min(n, 1 + TILE_PAIRS // places)
        self.margins = <vu *> arena.take(8 * n * self.planes * self.words)
        self.masks = <vu *> arena.take(8 * n * LAYERS * self.words)
        self.keys = <int64_t *> arena.take(8 * n * LAYERS * self.classes)
        self.scratch = <uint64_t *> arena.take(4 * 64 * self.words)
        pairs.make_room(&self.listed, arena, self.tile, self.classes, 2 * self.tile * places)
        self.quotas = <Quota *> arena.take(self.classes * self.classes * sizeof(Quota))
        for own in range(self.classes):
            for c in range(self.classes):
                k = min(neighbors[c], sizes[c] - (c == own))
                weight = shares[own, c] / max(k, 1)
                self.quotas[own * self.classes + c] = Quota(
                    starts[c], starts[c + 1], k, weight,
                    key(weight, False, c != own), key(-weight, False, c != own),
                )
        self.spins, self.sums = MOST_SPINS, np.empty((2, 2, 1, 1))
        self.set_margins(counts, radii, beyond)

    cdef set_margins(
        self, const float[:, :, ::1] counts, const int32_t[:, ::1] radii, float beyond
    ):
        cdef int32_t *whole = <int32_t *> self.scratch
        cdef Py_ssize_t vectors = self.vectors, a, c, i
        cdef const float *distances
        cdef int32_t radius
        cdef vu *margins
        for a in range(self.anchors.shape[0]):
            distances, margins = &counts[a, 0, 0], self.margins + a * self.planes * vectors
            for c in range(self.classes):
                radius = radii[a, c]
                for i in range(64 * self.starts[c], 64 * self.starts[c + 1]):
                    whole[i] = <int32_t> min(distances[i], beyond) - radius
            slice_bits(whole, self.planes, vectors, margins)
            memset(whole, 0, 8 * self.words)  # a move by nothing marks the ties
            move(
                margins, self.planes, vectors, <vu *> whole, <vu *> whole,
                self.masks + a * LAYERS * vectors,
            )

    def ask(self, rows, dropped, Py_ssize_t n_variables):
        """Have `answer`, or the thread in `serve`, take out a variable of `rows`."""
        if self.sums.shape[3] != n_variables:
            self.sums = np.empty((2, 2, 1, n_variables))
        self.rows, self.dropped = rows, dropped
        PyThread_release_lock(self.asked)

    def answer(self, double[:, :, :, ::1] sums):
        """Do what was asked; or wait for the thread in `serve`, if that has begun to.

        As in `add_pairs`, `sums` gains the pairs that entered or left, and all those that tie.
        """
        cdef Py_ssize_t tied, miss, i
        with nogil:
            if PyThread_acquire_lock(self.asked, NOWAIT_LOCK):
                self.step()
            else:
                wait_for(self.answered, &self.spins)
            for tied in range(2):
                for miss in range(2):
                    for i in range(sums.shape[3]):
                        sums[tied, miss, 0, i] += self.sums[tied, miss, 0, i]
            pairs.add_known(&self.listed, sums)

    def serve(self):
        """Do what is asked, until `close`."""
        cdef int spins = MOST_SPINS
        with nogil:
            wait_for(self.asked, &spins)
            while not self.is_closed:
                self.step()
                PyThread_release_lock(self.answered)
                wait_for(self.asked, &spins)

    def close(self):
        self.is_closed = True
        # After Ctrl-C an `ask` may be unanswered, and Python 3.15 aborts on a second release.
        PyThread_acquire_lock(self.asked, NOWAIT_LOCK)
        PyThread_release_lock(self.asked)

    cdef void step(self) noexcept nogil:
        cdef Py_ssize_t words = self.words, places = self.rows.shape[1], first = 0, last, i
        cdef Py_ssize_t dropped = self.dropped
        cdef int depth = self.rows.shape[2], plane
        cdef const uint32_t *codes = &self.rows[dropped // CHUNK, 0, 0, dropped // 32 % WORDS]
        cdef uint64_t *bits = self.scratch + 2 * words
        cdef uint64_t word, bit
        for plane in range(depth):
            for first in range(places // 64):
                word = 0
                for i in range(64):
                    bit = codes[((64 * first + i) * depth + plane) * WORDS] >> (dropped & 31) & 1
                    word |= bit << i
                bits[plane * words + first] = word
        memset(&self.sums[0, 0, 0, 0], 0, 4 * self.sums.shape[3] * sizeof(double))
        first = 0
        while first < self.anchors.shape[0]:
            last = min(first + self.tile, self.anchors.shape[0])
            self.move_anchors(first, last, <vu *> bits, depth)
            pairs.add_pairs(
                &self.listed,
                pairs.Marked(
                    &self.anchors[first], <uint64_t *> self.masks + first * LAYERS * words,
                    self.keys + first * LAYERS * self.classes, &self.starts[0],
                    last - first, self.classes, words,
                ),
                self.rows, 0, places, False, self.sums,
            )
            first = last

    cdef void move_anchors(
        self, Py_ssize_t first, Py_ssize_t last, const vu *bits, int depth
    ) noexcept nogil:
        cdef Py_ssize_t words = self.words, vectors = self.vectors, classes = self.classes
        cdef Py_ssize_t own = 0, a, c, i, nearer, ties
        cdef int planes = self.planes
        cdef uint64_t *differs = self.scratch
        cdef uint64_t *shrinks = differs + words
        cdef const uint64_t *inside
        cdef const uint64_t *tied
        cdef vu *margins
        cdef vu *masks
        cdef int64_t *keys
        cdef Quota quota
        cdef int64_t shrinking
        for a in range(first, last):
            while self.anchors[a] >= 64 * self.starts[own + 1]:
                own += 1
            margins, masks = self.margins + a * planes * vectors, self.masks + a * LAYERS * vectors
            inside = <uint64_t *> (margins + (planes - 1) * vectors)
            tied, keys = <uint64_t *> (masks + TIED * vectors), self.keys + a * LAYERS * classes
            mark_differences(bits, depth, vectors, self.anchors[a], <vu *> differs)
            for c in range(classes):
                quota, nearer = self.quotas[own * classes + c], 0
                for i in range(quota.first, quota.last):
                    nearer += popcount(inside[i] | tied[i] & differs[i])
                shrinking = -<int64_t> ((0 < quota.wanted) & (quota.wanted <= nearer))
                for i in range(quota.first, quota.last):
                    shrinks[i] = shrinking
                keys[ENTERED * classes + c] = quota.entered & ~shrinking
                keys[LEFT * classes + c] = quota.left & shrinking
            move(margins, planes, vectors, <vu *> differs, <vu *> shrinks, masks)
            for c in range(classes):
                quota, nearer, ties = self.quotas[own * classes + c], 0, 0
                for i in range(quota.first, quota.last):
                    nearer += popcount(inside[i])
                    ties += popcount(tied[i])
                if quota.wanted:
                    keys[TIED * classes + c] = tied_key(
                        quota.weight, quota.wanted - nearer, ties, c != own
                    )
