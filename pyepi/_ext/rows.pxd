"""Counting by adding rows of bits.

A *row* is one vector that describes one sample. Lane i belongs to the i-th variable of a group of
LANES variables, and each of the lane's 32 bits is a *slot*: "this variable has that code". Adding
the rows of some samples counts all 32 x LANES slots at once, and no sum ever crosses a lane. More
slots take more *chunks*: `stride` rows each, one per sample and then a row of zeros.
"""

from libc.stdint cimport uint8_t, uint32_t, uint64_t

from pyepi._ext.simd cimport LANES, blend, carry_save, splat, to_float, vf, vu, widen

cdef enum:
    MAX_DEPTH = 8  # bit planes of a variable
    BATCH = 8  # add_rows takes its samples this many at a time
    RUN = 248  # the most batches whose counts fit a byte
    STEP = 4  # weigh_counts takes its slots this many at a time


cdef struct Run:
    # Some samples of one stratum. Their list is padded to whole batches with the row of zeros.
    const uint32_t *offsets  # of their rows, in bytes
    Py_ssize_t n
    const float *values  # what each of them adds to each sum


cdef inline void swap_bits(vu *block, int size, int shift, uint32_t mask) noexcept nogil:
    """One round of a bit-matrix transposition."""
    cdef int i, j
    cdef vu low, high
    for j in range(size // 2):
        i = j // shift * 2 * shift + j % shift
        low, high = block[i], block[i + shift]
        block[i] = blend(splat(mask), low, high << shift)
        block[i + shift] = blend(splat(mask), low >> shift, high)


cdef inline void transpose_bytes(vu *block) noexcept nogil:
    """Within every byte, bit j of block[i] becomes bit i of block[j], for 8 vectors."""
    swap_bits(block, 8, 4, 0x0f0f0f0f)
    swap_bits(block, 8, 2, 0x33333333)
    swap_bits(block, 8, 1, 0x55555555)


cdef inline void transpose(vu *block) noexcept nogil:
    """Within every lane, bit j of block[i] becomes bit i of block[j], for 32 vectors."""
    cdef int i
    swap_bits(block, 32, 16, 0x0000ffff)
    swap_bits(block, 32, 8, 0x00ff00ff)
    for i in range(0, 32, 8):
        transpose_bytes(block + i)


cdef inline vu gather(const uint32_t **sources, Py_ssize_t at) noexcept nogil:
    cdef uint32_t[LANES] words
    cdef int lane
    for lane in range(LANES):
        words[lane] = sources[lane][at]
    return (<vu *> words)[0]


cdef inline void set_slots(
    vu *rows, Py_ssize_t stride, Py_ssize_t first_slot, int slots,
    const uint64_t **variables, const uint8_t *codes, int depth, Py_ssize_t words,
) noexcept nogil:
    """Write a group's slots, which `finish_rows` then turns into rows.

    variables[lane] points to a variable's bit planes, and codes[slot * LANES + lane] is the code
    that the slot stands for in that lane.
    """
    cdef vu[MAX_DEPTH] planes
    cdef uint32_t[LANES] lanes
    cdef vu code, differs
    cdef vu *out
    cdef Py_ssize_t word, start, stop
    cdef int plane, slot, lane
    for start in range(0, 2 * words, 32):  # 32 words of LANES variables stay in the cache
        stop = min(start + 32, 2 * words)
        for word in range(start, stop):
            for plane in range(depth):
                planes[plane] = gather(<const uint32_t **> variables, 2 * words * plane + word)
            for slot in range(slots):
                for lane in range(LANES):
                    lanes[lane] = codes[slot * LANES + lane]
                code = (<vu *> lanes)[0]
                differs = splat(0)
                for plane in range(depth):
                    differs |= planes[plane] ^ (splat(0) - ((code >> plane) & 1))
                out = rows + (first_slot + slot) // 32 * stride + (first_slot + slot) % 32
                out[32 * word] = ~differs


cdef inline void finish_rows(
    vu *rows, Py_ssize_t stride, Py_ssize_t slots, Py_ssize_t words
) noexcept nogil:
    cdef Py_ssize_t chunk, word
    for chunk in range((slots + 31) // 32):
        for word in range(2 * words):
            transpose(rows + chunk * stride + 32 * word)


cdef inline vu row_at(const vu *rows, size_t place, size_t unit) noexcept nogil:
    """Lists give a row's place in a `unit` of so many bytes. Bytes themselves are the fastest."""
    return (<const vu *> (<const char *> rows + place * unit))[0]


cdef inline vu add_eight(
    vu *planes, const vu *rows, const uint32_t *samples, size_t unit
) noexcept nogil:
    """Add eight rows to the planes of ones, twos and fours, and return the carries of eight.

    The rows are added to each other first, so that few steps wait for the planes.
    """
    cdef vu[8] row
    cdef int i
    for i in range(8):
        row[i] = row_at(rows, samples[i], unit)
    cdef vu twos = carry_save(row, row[1], row[2])
    cdef vu second = carry_save(row + 3, row[4], row[5])
    cdef vu third = carry_save(row, row[3], row[6])
    cdef vu fourth = carry_save(planes, row[0], row[7])
    cdef vu fours = carry_save(&twos, second, third)
    cdef vu others = carry_save(planes + 1, twos, fourth)
    return carry_save(planes + 2, fours, others)


cdef inline void ripple(vu *planes, int start, vu carry) noexcept nogil:
    """Add carries to one plane, and theirs to those above it."""
    cdef vu higher
    cdef int plane
    for plane in range(start, 8):
        higher = planes[plane] & carry
        planes[plane] ^= carry
        carry = higher


cdef inline void count_run(
    const vu *rows, const uint32_t *samples, size_t unit, Py_ssize_t n, vu *planes
) noexcept nogil:
    """Count one chunk's slots over at most RUN rows, in eight planes of carry-save adders.

    Byte b of planes[p] ends as the count of slot 8 b + p.
    """
    cdef vu first, second
    cdef Py_ssize_t done = 8
    cdef int plane
    for plane in range(8):
        planes[plane] = splat(0)
    planes[3] = add_eight(planes, rows, samples, unit)
    while done + 8 < n:
        first = add_eight(planes, rows, samples + done, unit)
        second = add_eight(planes, rows, samples + done + 8, unit)
        ripple(planes, 4, carry_save(planes + 3, first, second))
        done += 16
    if done < n:
        ripple(planes, 3, add_eight(planes, rows, samples + done, unit))
    transpose_bytes(planes)


cdef inline void add_run(
    const vu *rows, const uint32_t *samples, Py_ssize_t n, vf *out, Py_ssize_t slots, bint first
) noexcept nogil:
    cdef vu[8] planes
    cdef vf count
    cdef Py_ssize_t i
    cdef int plane, byte
    count_run(rows, samples, sizeof(vu), n, planes)
    for byte in range(4):
        for plane in range(8):
            i = 8 * byte + plane
            if i < slots:
                count = to_float((planes[plane] >> (8 * byte)) & 255)
                out[i] = count if first else out[i] + count


cdef inline void add_rows(
    const vu *rows, Py_ssize_t stride, uint32_t *samples, Py_ssize_t n, vf *out, Py_ssize_t slots
) noexcept nogil:
    """out[slot] = how many of the n samples have that slot. `samples` needs BATCH to spare."""
    cdef Py_ssize_t i
    for i in range(BATCH):
        samples[n + i] = stride - 1
    while slots > 0:
        add_run(rows, samples, min(n, RUN), out, slots, True)
        for i in range(1, (n + RUN - 1) // RUN):
            add_run(rows, samples + i * RUN, min(n - i * RUN, RUN), out, slots, False)
        rows += stride
        out += 32
        slots -= 32


cdef inline void keep_counts(const vu *rows, const Run *run, vu *counts) noexcept nogil:
    """Count a run in one chunk, into eight vectors."""
    cdef vu[8] planes
    cdef int plane
    count_run(rows, run.offsets, 1, run.n, planes)
    for plane in range(8):
        counts[plane] = planes[plane]


cdef inline void weigh_counts(
    const Run *runs, Py_ssize_t n_runs, int first_sum, int sums,
    const uint8_t *counts, Py_ssize_t apart, Py_ssize_t slots, vf *out, Py_ssize_t stride, bint add,
) noexcept nogil:
    """Write or `add` to out[sum * stride + slot] the values of the samples that have that slot.

    It takes one or two `sums`, and one run or more. counts[run * apart + slot * LANES + lane] is a
    byte that `keep_counts` gave.
    """
    cdef vf[2 * STEP] totals
    cdef vf[STEP] count
    cdef float[2] values
    cdef Py_ssize_t _, run
    cdef int slot, k
    for k in range(sums):
        values[k] = runs.values[first_sum + k]
    for _ in range((slots + STEP - 1) // STEP):
        for slot in range(STEP):
            count[slot] = widen(counts + slot * LANES)
        for k in range(sums):
            for slot in range(STEP):
                totals[k * STEP + slot] = count[slot] * values[k]
                if add:
                    totals[k * STEP + slot] += out[k * stride + slot]
        for run in range(1, n_runs):
            for slot in range(STEP):
                count[slot] = widen(counts + run * apart + slot * LANES)
            for k in range(sums):
                for slot in range(STEP):
                    totals[k * STEP + slot] += count[slot] * runs[run].values[first_sum + k]
        for k in range(sums):
            for slot in range(STEP):
                out[k * stride + slot] = totals[k * STEP + slot]
        counts, out = counts + STEP * LANES, out + STEP
