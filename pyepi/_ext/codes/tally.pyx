"""Count the codes of many variables within groups of samples."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from pyepi._ext.arena cimport Arena
from pyepi._ext.rows cimport BATCH, add_rows, finish_rows, set_slots
from pyepi._ext.simd cimport LANES, vf, vu


def tally(
    const uint64_t[:, :, ::1] bits,
    const uint32_t[::1] samples,
    const int64_t[::1] starts,
    int32_t[:, :, :, ::1] out,
):
    """out[variable, stratum, code, class] = how many samples of that group have that code.

    Group g = stratum * classes + class is samples[starts[g]:starts[g + 1]].
    """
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
