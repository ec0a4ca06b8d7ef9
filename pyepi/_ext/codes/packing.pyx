"""Into and out of bit planes: `bits[variable, plane, word]`, 64 samples to a word.

A sample's code is its bits in the variable's planes. All ones means missing, and so do the places
after the last sample.
"""

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from pyepi._ext.arena cimport Arena
from pyepi._ext.rows cimport gather, transpose
from pyepi._ext.simd cimport LANES, splat, vu

cdef uint64_t EACH_BYTE = 0x0101010101010101


def pack(const uint8_t[:, ::1] codes, uint64_t[:, :, ::1] bits):
    """Pack codes[variable, sample], where 255 is missing."""
    cdef Py_ssize_t n = codes.shape[1], variable, word, plane, i
    cdef uint64_t[8] eights
    cdef uint64_t packed
    with nogil:
        for variable in range(codes.shape[0]):
            for word in range(bits.shape[2]):
                if 64 * word + 64 <= n:
                    memcpy(eights, &codes[variable, 64 * word], 64)
                else:
                    memset(eights, 255, 64)
                    memcpy(eights, &codes[variable, 64 * word], n - 64 * word)
                for plane in range(bits.shape[1]):
                    packed = 0
                    for i in range(8):  # the product collects a bit of each byte in the top byte
                        packed |= (
                            ((eights[i] >> plane) & EACH_BYTE) * <uint64_t> 0x0102040810204080 >> 56
                        ) << (8 * i)
                    bits[variable, plane, word] = packed


def unpack(const uint64_t[:, :, ::1] bits, uint8_t[:, ::1] codes):
    """The reverse of `pack`."""
    cdef Py_ssize_t n = codes.shape[1], variable, word, plane, i
    cdef uint64_t[8] eights
    cdef uint64_t spread, missing
    with nogil:
        for variable in range(codes.shape[0]):
            for word in range(bits.shape[2]):
                for i in range(8):
                    eights[i], missing = 0, EACH_BYTE
                    for plane in range(bits.shape[1]):
                        spread = ((bits[variable, plane, word] >> (8 * i)) & 255) * EACH_BYTE
                        spread = (spread & <uint64_t> 0x8040201008040201) + 127 * EACH_BYTE
                        spread = (spread >> 7) & EACH_BYTE
                        eights[i] |= spread << plane
                        missing &= spread
                    eights[i] |= missing * 255
                memcpy(&codes[variable, 64 * word], eights, min(64, n - 64 * word))


cdef inline uint32_t even_bits(uint64_t x) noexcept nogil:
    x &= <uint64_t> 0x5555555555555555
    x = (x | x >> 1) & <uint64_t> 0x3333333333333333
    x = (x | x >> 2) & <uint64_t> 0x0f0f0f0f0f0f0f0f
    x = (x | x >> 4) & <uint64_t> 0x00ff00ff00ff00ff
    x = (x | x >> 8) & <uint64_t> 0x0000ffff0000ffff
    return <uint32_t> (x | x >> 16)


def pack_bed(const uint8_t[:, ::1] records, Py_ssize_t n_samples, uint64_t[:, :, ::1] bits):
    """Pack the records of a PLINK .bed. The code is the number of copies of allele 1."""
    cdef Py_ssize_t words = bits.shape[2], variable, half
    cdef Arena arena = Arena()
    cdef uint64_t *record = <uint64_t *> arena.take(16 * words)
    cdef uint64_t padding = ~<uint64_t> 0 << (n_samples % 64) if n_samples % 64 else 0
    cdef uint32_t *low
    cdef uint32_t *high
    with nogil:
        for variable in range(records.shape[0]):
            memcpy(record, &records[variable, 0], (n_samples + 3) // 4)
            low, high = <uint32_t *> &bits[variable, 0, 0], <uint32_t *> &bits[variable, 1, 0]
            for half in range(2 * words):  # 00, 10, 11, 01 in the file are 2, 1, 0, missing
                low[half] = even_bits(record[half] ^ record[half] >> 1)
                high[half] = even_bits(~record[half] >> 1)
            bits[variable, 0, words - 1] |= padding
            bits[variable, 1, words - 1] |= padding


def take_samples(
    const uint64_t[:, ::1] planes, const int64_t[::1] samples, uint64_t[:, ::1] out
):
    """Bit i of out[plane] becomes bit samples[i] of planes[plane], or 1 where that is -1.

    `samples` has one entry for each bit of a row of `out`.
    """
    cdef Py_ssize_t count = planes.shape[0], halves = 2 * planes.shape[1], start, half, plane
    cdef Arena arena = Arena()
    cdef vu *rows = <vu *> arena.take((32 * halves + 1) * sizeof(vu)) + 1
    cdef vu *taken = <vu *> arena.take(32 * 16 * sizeof(vu))
    cdef const uint32_t *sources[LANES]
    cdef uint32_t *target
    cdef Py_ssize_t block, first, width, slot, lane
    (rows - 1)[0] = ~splat(0)  # the row of sample -1
    with nogil:
        for block in range((count + 32 * LANES - 1) // (32 * LANES)):
            start = block * 32 * LANES
            for slot in range(min(32, (count - start + LANES - 1) // LANES)):
                for lane in range(LANES):
                    plane = min(start + slot * LANES + lane, count - 1)
                    sources[lane] = <const uint32_t *> &planes[plane, 0]
                for half in range(halves):
                    rows[32 * half + slot] = gather(sources, half)
            for half in range(halves):
                transpose(rows + 32 * half)
            for first in range(0, 2 * out.shape[1], 16):  # a cache line of each plane at a time
                width = min(16, 2 * out.shape[1] - first)
                for half in range(width):
                    for slot in range(32):
                        taken[32 * half + slot] = rows[samples[32 * (first + half) + slot]]
                    transpose(taken + 32 * half)
                for plane in range(min(32 * LANES, count - start)):
                    target = <uint32_t *> &out[start + plane, 0] + first
                    for half in range(width):
                        target[half] = (<uint32_t *> (taken + 32 * half))[plane]
