"""From an array of small whole numbers to codes, without a Python loop over its columns."""

from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint64_t

ctypedef fused number:
    int8_t
    int16_t
    int32_t
    int64_t
    float
    double

cdef enum:
    LOWEST = -16
    HIGHEST = 46
    OTHER = 47  # stands for every number that is not whole, or not in that range
    ABSENT = 255


cdef inline uint8_t slot_of(number value) noexcept nogil:
    cdef int whole
    if number is float or number is double:
        whole = <int> (value if LOWEST <= value <= HIGHEST else OTHER)
        return ABSENT if value != value else (whole & 63 if whole == value else OTHER)
    else:
        return value & 63 if LOWEST <= value <= HIGHEST else OTHER


def narrow(const number[:, :] values, uint8_t[:, ::1] codes, uint64_t[::1] seen):
    """codes[variable, sample] = values[sample, variable] modulo 64, or 255 for NaN.

    Bit c of seen[variable] is set if code c occurs.
    """
    cdef Py_ssize_t n = values.shape[0], count = values.shape[1], tile, variable, sample, size
    cdef Py_ssize_t stride = values.strides[0]
    cdef const char *source
    cdef uint8_t *target
    cdef uint8_t slot
    cdef uint64_t found
    cdef uint64_t[256] bit
    for sample in range(256):
        bit[sample] = <uint64_t> 1 << sample if sample < 64 else 0
    seen[:] = 0
    with nogil:
        for tile in range((n + 31) // 32):  # few enough rows to stay in the cache
            size = min(32, n - 32 * tile)
            for variable in range(count):
                source = <const char *> &values[32 * tile, variable]
                target, found = &codes[variable, 32 * tile], 0
                for sample in range(size):
                    slot = slot_of((<number *> (source + sample * stride))[0])
                    target[sample] = slot
                    found |= bit[slot]
                seen[variable] |= found
