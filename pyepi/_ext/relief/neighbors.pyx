"""The hit and miss search of the Relief methods.

`rows[chunk, place, plane, word]` holds each sample's codes, 32 variables to a word and 512 to a
chunk. A sample's *place* puts it with its class, and each class starts at a multiple of 64, so a
set of neighbours is a bit mask whose every word lies in one class. An *anchor* is a sample whose
neighbours are sought. Distances and weights are whole numbers, held in floats and doubles, so no
sum depends on the order of its terms.
"""

from libc.math cimport INFINITY, ceil, sqrt
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from pyepi._ext.arena cimport Arena
from pyepi._ext.relief.layout cimport CHUNK, ENTERED, LEFT, TIED, WORDS, key, tied_key
from pyepi._ext.rows cimport transpose
from pyepi._ext.simd cimport (
    LANES, at_least, bit_counts, lane_total, popcount, prefetch, splat, splat_float, to_float, vf,
    vu,
)

cdef enum:
    ACROSS = 4  # vectors of samples that are compared with an anchor at once
    PANEL = ACROSS * LANES


def by_sample(
    const uint64_t[:, :, ::1] bits,
    const int64_t[::1] columns,
    const int32_t[::1] places,
    uint32_t[:, :, :, ::1] rows,
):
    """Write some variables into rows. Those that fill up the last word are missing."""
    cdef Py_ssize_t n = places.shape[0], halves = 2 * bits.shape[2], word, plane, start, size, i
    cdef Py_ssize_t step = rows.shape[2] * WORDS
    cdef vu[32] block
    cdef const uint32_t *source
    cdef uint32_t *target
    with nogil:
        for word in range((columns.shape[0] + 31) // 32):
            for plane in range(bits.shape[1]):
                target = &rows[word // WORDS, 0, plane, word % WORDS]
                start = 0
                while start < halves:
                    size = min(LANES, halves - start)
                    for i in range(32):
                        block[i] = ~splat(0)
                        if 32 * word + i < columns.shape[0]:
                            source = <const uint32_t *> &bits[columns[32 * word + i], plane, 0]
                            memcpy(block + i, source + start, 4 * size)
                    transpose(block)
                    for i in range(min(32 * size, n - 32 * start)):
                        target[places[32 * start + i] * step] = (
                            (<uint32_t *> (block + (i & 31)))[i >> 5]
                        )
                    start += LANES


cdef inline void compare_panel(
    const uint32_t *anchor, const vu *panel, int words, int depth, bint gaps,
    float sign, vf *differing, vf *compared,
) noexcept nogil:
    """Count one chunk for one anchor. panel[word, plane, ACROSS] has a sample in each lane."""
    cdef vu[ACROSS] unlike, unknown
    cdef vu differs, absent
    cdef uint32_t own_absent
    cdef int word, plane, i
    for i in range(ACROSS):
        unlike[i] = unknown[i] = splat(0)
    for word in range(words):
        own_absent = anchor[word]
        for plane in range(1, depth):
            own_absent &= anchor[plane * WORDS + word]
        for i in range(ACROSS):
            differs = splat(0)
            for plane in range(depth):
                differs |= panel[plane * ACROSS + i] ^ splat(anchor[plane * WORDS + word])
            if gaps:
                absent = panel[depth * ACROSS + i] | splat(own_absent)
                unknown[i] += bit_counts(absent)
                differs &= ~absent
            unlike[i] += bit_counts(differs)
        panel += (depth + 1) * ACROSS
    for i in range(ACROSS):
        differing[i] += to_float(lane_total(unlike[i])) * sign
        if gaps:
            compared[i] += to_float(splat(32 * words) - lane_total(unknown[i])) * sign


def compare(
    const uint32_t[:, :, :, ::1] rows,
    Py_ssize_t n_variables,
    const int32_t[::1] anchors,
    Py_ssize_t start,
    Py_ssize_t stop,
    float sign,
    float[:, :, ::1] counts,
):
    """Add `sign` times a count of variables to counts[anchor, kind, place], from start to stop.

    Kind 0 counts those that differ. Kind 1, for data with missing values, those known in both.
    """
    cdef int depth = rows.shape[2], words, word, plane, i
    cdef bint gaps = counts.shape[1] == 2
    cdef Arena arena = Arena()
    cdef vu *panel = <vu *> arena.take(WORDS * (depth + 1) * ACROSS * sizeof(vu))
    cdef vu *planes
    cdef const uint32_t *row
    cdef vf *out
    cdef vf *both
    cdef Py_ssize_t chunk, group, first, a, ahead
    with nogil:
        for chunk in range((n_variables + CHUNK - 1) // CHUNK):
            words = min(WORDS, (n_variables + 31) // 32 - WORDS * chunk)
            for group in range(start // PANEL, stop // PANEL):
                first = group * PANEL
                for word in range(words):
                    planes = panel + word * (depth + 1) * ACROSS
                    for i in range(ACROSS):
                        planes[depth * ACROSS + i] = ~splat(0)
                    for plane in range(depth):
                        row = &rows[chunk, first, plane, word]
                        for i in range(PANEL):
                            (<uint32_t *> (planes + plane * ACROSS))[i] = row[i * depth * WORDS]
                        for i in range(ACROSS):
                            planes[depth * ACROSS + i] &= planes[plane * ACROSS + i]
                for a in range(anchors.shape[0]):
                    ahead = min(a + 8, anchors.shape[0] - 1)  # too far apart for the hardware
                    for i in range(0, PANEL, 16):
                        prefetch(&counts[ahead, 0, first + i])
                        prefetch(&counts[ahead, <int> gaps, first + i])
                    row = &rows[chunk, anchors[a], 0, 0]
                    out, both = <vf *> &counts[a, 0, first], <vf *> &counts[a, <int> gaps, first]
                    if depth == 2 and gaps:
                        compare_panel(row, panel, words, 2, True, sign, out, both)
                    elif depth == 2:
                        compare_panel(row, panel, words, 2, False, sign, out, both)
                    else:
                        compare_panel(row, panel, words, depth, gaps, sign, out, both)


cdef inline void forget(
    float *counts, Py_ssize_t n, bint gaps, const uint32_t *codes, uint32_t own, uint32_t missing
) noexcept nogil:
    """Take one variable out of an anchor's counts."""
    cdef Py_ssize_t i
    if own == missing:
        return
    if gaps:
        for i in range(n):
            counts[i] -= (codes[i] != own) & (codes[i] != missing)
            counts[n + i] -= codes[i] != missing
    else:
        for i in range(n):
            counts[i] -= codes[i] != own


cdef inline void rescale(
    const float *counts, Py_ssize_t n, double variables, double rate, float *out
) noexcept nogil:
    """The distance that would be as many standard deviations from the mean with nothing missing.

    `rate` has 24 bits, so its products are exact, and fused multiply-adds change nothing.
    """
    cdef Py_ssize_t word, i
    cdef double excess, root = sqrt(variables)
    for word in range(n // 64):
        for i in range(8):  # the next anchor's counts arrive while the roots are taken
            prefetch(counts + 2 * n + 128 * word + 16 * i)
        for i in range(64 * word, 64 * word + 64):
            excess = (counts[i] - rate * counts[n + i]) * root
            excess /= sqrt(counts[n + i] + (counts[n + i] == 0))
            out[i] = <int32_t> (excess + (rate * variables + 0.5))


cdef inline Py_ssize_t within(
    const float *distances, Py_ssize_t words, float radius, uint64_t *mask
) noexcept nogil:
    """Mark the distances of at most `radius`, and count them."""
    cdef Py_ssize_t word, count = 0
    cdef const vf *vectors = <const vf *> distances
    cdef uint64_t found
    cdef int i
    for word in range(words):
        found = 0
        for i in range(64 // LANES):
            found |= <uint64_t> at_least(splat_float(radius), vectors[i]) << (i * LANES)
        vectors += 64 // LANES
        mask[word] = found
        count += popcount(found)
    return count


cdef struct Ball:
    int32_t radius
    Py_ssize_t count
    uint64_t *mask


cdef inline void bracket(
    const float *distances, Py_ssize_t words, Py_ssize_t k, int32_t guess, Ball *balls
) noexcept nogil:
    """balls[1] becomes the smallest that holds k samples, and balls[0] the next smaller.

    The search strides out from the guess and then bisects. balls[2] is spare.
    """
    cdef int32_t stride = 1
    cdef int enough, seen = 0
    while True:
        balls[2].radius, balls[2].count = guess, within(distances, words, guess, balls[2].mask)
        enough = balls[2].count >= k
        balls[enough], balls[2] = balls[2], balls[enough]
        seen |= 1 << enough
        if seen < 3:
            guess += stride - 2 * stride * enough
            stride *= 2
        elif balls[1].radius - balls[0].radius > 1:
            guess = (balls[0].radius + balls[1].radius) >> 1
        else:
            return


cdef inline float dead_band(
    const float *distances, Py_ssize_t n, Py_ssize_t others
) noexcept nogil:
    """The greatest distance that is more than half a standard deviation below the mean."""
    cdef uint64_t total = 0, squares = 0, d, centre
    cdef Py_ssize_t i
    for i in range(n):
        d = <uint32_t> <int32_t> (distances[i] if distances[i] < INFINITY else 0)
        total += d
        squares += d * d
    centre = total // others  # about which the sums are small, whatever wrapped around above
    squares += centre * (centre * others - 2 * total)
    cdef double rest = total % others
    return centre + ceil((rest - sqrt(<double> squares * others - rest * rest) / 2) / others) - 1


def search(
    float[:, :, ::1] counts,
    const uint32_t[:, :, :, ::1] rows,
    Py_ssize_t dropped,
    Py_ssize_t n_variables,
    float rate,
    const int32_t[::1] anchors,
    const int64_t[::1] starts,
    const int64_t[::1] sizes,
    const int64_t[::1] neighbors,
    const double[:, ::1] shares,
    int32_t[:, ::1] radii,
    uint64_t[:, ::1] inside,
    uint64_t[:, :, ::1] masks,
    int64_t[:, :, ::1] keys,
):
    """Find each anchor's neighbors[class] nearest, or if that is None its MultiSURF neighbours.

    `dropped`, unless -1, is a variable of `rows` to take out of `counts` first. Class c has the
    words from starts[c], and those of an anchor's neighbours share shares[its class, c].
    `radii` (the k-th distances) and `inside` (who is nearer than that) are brought up to date.
    masks[anchor, layer] marks who entered `inside`, who left it, and who is tied at the radius.
    keys[anchor, layer, class] has their weight, for `add_pairs`, or is 0.
    """
    cdef Py_ssize_t n = counts.shape[2], classes = sizes.shape[0], own = 0, a, c, i, k, first, words
    cdef bint gaps = counts.shape[1] == 2, drop = dropped >= 0, fixed = neighbors is not None
    cdef Arena arena = Arena()
    cdef float *distances = <float *> arena.take(8 * n)
    cdef uint32_t *codes = <uint32_t *> (distances + n)
    cdef int depth = rows.shape[2], plane
    cdef Py_ssize_t *near = <Py_ssize_t *> arena.take(classes * sizeof(Py_ssize_t))
    cdef Py_ssize_t others = 0 if fixed else sum(sizes) - 1, misses
    cdef Ball[3] balls
    cdef uint64_t entered, left, before, now
    cdef int32_t guess
    cdef float radius
    cdef double weight
    balls[0].mask = <uint64_t *> arena.take(3 * n // 8)
    balls[1].mask, balls[2].mask = balls[0].mask + n // 64, balls[0].mask + n // 32
    with nogil:
        for plane in range(depth * drop):
            for i in range(n):
                codes[i] |= (
                    rows[dropped // CHUNK, i, plane, dropped // 32 % WORDS] >> dropped % 32 & 1
                ) << plane
        for a in range(anchors.shape[0]):
            if drop:
                forget(&counts[a, 0, 0], n, gaps, codes, codes[anchors[a]], (1 << depth) - 1)
            if gaps:
                rescale(&counts[a, 0, 0], n, n_variables, rate, distances)
            else:
                distances = &counts[a, 0, 0]
            distances[anchors[a]] = INFINITY
            for c in range(classes):
                if gaps or not drop:  # else they are still infinite
                    for i in range(64 * starts[c] + sizes[c], 64 * starts[c + 1]):
                        distances[i] = INFINITY
                if anchors[a] >= 64 * starts[c]:
                    own = c
            memset(&keys[a, 0, 0], 0, 3 * classes * 8)

            if not fixed:
                radius, misses = dead_band(distances, n, others), 0
                for c in range(classes):
                    first, words = starts[c], starts[c + 1] - starts[c]
                    near[c] = within(distances + 64 * first, words, radius, &masks[a, TIED, first])
                    misses += near[c] * (c != own)
                for c in range(classes):
                    if near[c]:
                        weight = shares[own, own] / (near[c] if c == own else misses)
                        keys[a, TIED, c] = key(weight, True, c != own)
                continue

            for c in range(classes):
                first, words = starts[c], starts[c + 1] - starts[c]
                k = min(neighbors[c], sizes[c] - (c == own))
                if k == 0:
                    continue
                guess = radii[a, c] if drop or a == 0 else radii[a - 1, c]
                bracket(distances + 64 * first, words, k, guess - 1, balls)
                radii[a, c], entered, left = balls[1].radius, 0, 0
                for i in range(words):
                    before, now = inside[a, first + i], balls[0].mask[i]
                    inside[a, first + i] = now
                    masks[a, ENTERED, first + i] = now & ~before
                    masks[a, LEFT, first + i] = before & ~now
                    masks[a, TIED, first + i] = balls[1].mask[i] & ~now
                    entered |= now & ~before
                    left |= before & ~now
                weight = shares[own, c] / k
                keys[a, ENTERED, c] = key(weight, False, c != own) * (entered != 0)
                keys[a, LEFT, c] = key(-weight, False, c != own) * (left != 0)
                keys[a, TIED, c] = tied_key(
                    weight, k - balls[0].count, balls[1].count - balls[0].count, c != own
                )
