from libc.stdint cimport uint8_t, uint32_t, uint64_t


cdef extern from "simd.h" nogil:
    enum:
        LANES
    const double RECIPROCAL_ERROR
    # Declared as scalars so that Cython writes C's operators, which act on every lane.
    ctypedef unsigned int vu
    ctypedef float vf

    vu splat(uint32_t a)
    vf splat_float(float a)
    vf to_float(vu a)
    vf widen(const uint8_t *bytes)
    vu float_bits(vf a)
    vf bits_float(vu a)
    vf maximum(vf a, vf b)
    vf reciprocal(vf a)
    uint32_t at_least(vf a, vf b)
    void prefetch(const void *address)
    vu bit_counts(vu a)
    vu lane_total(vu a)
    vu carry_save(vu *total, vu a, vu b)
    vu blend(vu mask, vu a, vu b)
    int popcount(uint64_t a)
    int lowest_bit(uint64_t a)
    int list_bits(uint64_t word, uint32_t base, uint32_t *out)
    int list_scaled(uint64_t word, uint32_t base, uint32_t scale, bint many, uint32_t *out)
