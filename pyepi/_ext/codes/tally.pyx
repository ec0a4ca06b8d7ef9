"""Count the codes of many variables within groups of samples."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from pyepi._ext.arena cimport Arena
from pyepi._ext.rows cimport BATCH, add_rows, finish_rows, set_slots
from pyepi._ext.simd cimport LANES, bit_counts, lane_total, prefetch, splat, vf, vu

cdef enum:
    FEW_GROUPS = LANES // 2 + 1  # with no more, a mask for each is quicker than adding rows
    STRETCH = 16  # vectors, whose counts fit a byte of a lane and, over all lanes, 16 bits
    AHEAD = 4096  # bytes that are fetched early


def tally(
    const uint64_t[:, :, ::1] bits,
    const uint32_t[::1] samples,
    const int64_t[::1] starts,
    int32_t[:, :, :, ::1] out,
):
    """out[variable, stratum, code, class] = how many samples of that group have that code.

    Group g = stratum * classes + class is samples[starts[g]:starts[g + 1]].
    """
    if bits.shape[1] == 2 and 2 * bits.shape[2] >= LANES and starts.shape[0] - 1 <= FEW_GROUPS:
        by_masks(bits, samples, starts, out)
    else:
        by_rows(bits, samples, starts, out)


cdef inline uint32_t sum_of_lanes(vu numbers) noexcept nogil:
    cdef uint32_t total = 0
    cdef int lane
    for lane in range(LANES):
        total += (<uint32_t *> &numbers)[lane]
    return total


cdef inline void count_masked(
    const uint32_t *planes, Py_ssize_t size, const vu *mask, int32_t *counts
) noexcept nogil:
    """counts[code] = how many in the mask have code 1, code 2, or are missing, which is 3.

    A plane has `size` lanes. Its last vector ends where it does, and so may overlap the one before.
    """
    cdef Py_ssize_t first = 0, vectors = (size + LANES - 1) // LANES, i, at
    cdef vu low, high, ones, twos, threes
    cdef uint32_t both
    counts[1] = counts[2] = counts[3] = 0
    while first < vectors:
        ones = twos = threes = splat(0)
        for i in range(first, min(first + STRETCH, vectors)):
            at = min(i * LANES, size - LANES)
            low, high = (<const vu *> (planes + at))[0], (<const vu *> (planes + size + at))[0]
            ones += bit_counts(mask[i] & low & ~high)
            twos += bit_counts(mask[i] & ~low & high)
            threes += bit_counts(mask[i] & low & high)
        both = sum_of_lanes(lane_total(ones) | lane_total(twos) << 16)
        counts[1] += both & 0xffff
        counts[2] += both >> 16
        counts[3] += sum_of_lanes(lane_total(threes))
        first += STRETCH


cdef by_masks(
    const uint64_t[:, :, ::1] bits,
    const uint32_t[::1] samples,
    const int64_t[::1] starts,
    int32_t[:, :, :, ::1] out,
):
    cdef Py_ssize_t size = 2 * bits.shape[2], vectors = (size + LANES - 1) // LANES
    cdef Py_ssize_t variable, group, stratum, lane, i
    cdef int width = out.shape[2], classes = out.shape[3], code, c
    cdef Arena arena = Arena()
    cdef vu *masks = <vu *> arena.take((starts.shape[0] - 1) * vectors * sizeof(vu))
    cdef const uint32_t *planes
    cdef int32_t[4] counts
    with nogil:
        for group in range(starts.shape[0] - 1):
            for i in range(starts[group], starts[group + 1]):
                lane = samples[i] >> 5
                if lane >= (vectors - 1) * LANES:
                    lane += vectors * LANES - size
                (<uint32_t *> (masks + group * vectors))[lane] |= <uint32_t> 1 << (samples[i] & 31)
        for variable in range(bits.shape[0]):
            planes = <const uint32_t *> &bits[variable, 0, 0]
            for i in range(0, min(8 * size, AHEAD), 64):
                prefetch(<const char *> planes + AHEAD + i)
            for stratum in range(out.shape[1]):
                for c in range(classes):
                    group = stratum * classes + c
                    count_masked(planes, size, masks + group * vectors, counts)
                    counts[0] = starts[group + 1] - starts[group]
                    counts[0] -= counts[1] + counts[2] + counts[3]
                    for code in range(width):
                        out[variable, stratum, code, c] = counts[code] if code < 3 else 0


cdef by_rows(
    const uint64_t[:, :, ::1] bits,
    const uint32_t[::1] samples,
    const int64_t[::1] starts,
    int32_t[:, :, :, ::1] out,
):
    cdef Py_ssize_t count = bits.shape[0], words = bits.shape[2], stride = 64 * words + 1
    cdef int width = out.shape[2], classes = out.shape[3], code, lane
    cdef Py_ssize_t groups = max(1, 32 // width), step = groups * LANES
    cdef Arena arena = Arena()
    cdef vu *rows = <vu *> arena.take((groups * width + 31) // 32 * stride * sizeof(vu))
    cdef float *sums = <float *> arena.take(groups * width * sizeof(vf))
    cdef uint32_t *members = <uint32_t *> arena.take(4 * (stride + BATCH))
    cdef uint8_t *codes = <uint8_t *> arena.take(width * LANES)
    cdef const uint64_t *variables[LANES]
    cdef Py_ssize_t block, first, size, group, slots, cell, n, i
    cdef Py_ssize_t variable_bytes = bits.strides[0]
    cdef int32_t *target
    cdef const float *source
    for i in range(width * LANES):
        codes[i] = i // LANES
    with nogil:
        for block in range((count + step - 1) // step):
            first = block * step
            size = min(step, count - first)
            slots = (size + LANES - 1) // LANES * width
            for group in range(slots // width):
                for lane in range(LANES):
                    variables[lane] = &bits[min(first + group * LANES + lane, count - 1), 0, 0]
                for i in range(0, min(LANES * variable_bytes, 2 * AHEAD), 64):  # the next group's
                    prefetch(<const char *> variables[LANES - 1] + variable_bytes + i)
                set_slots(
                    rows, stride, group * width, width, variables, codes, bits.shape[1], words
                )
            finish_rows(rows, stride, slots, words)
            for cell in range(starts.shape[0] - 1):
                n = starts[cell + 1] - starts[cell]
                if n:
                    memcpy(members, &samples[starts[cell]], 4 * n)
                add_rows(rows, stride, members, n, <vf *> sums, slots)
                for i in range(size):
                    target = &out[first + i, cell // classes, 0, cell % classes]
                    source = sums + i // LANES * width * LANES + i % LANES
                    for code in range(width):
                        target[code * classes] = <int32_t> source[code * LANES]
