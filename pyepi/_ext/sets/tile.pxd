from libc.stdint cimport int64_t, uint8_t, uint64_t

from pyepi._ext.tables.scores cimport MAX_ORDER


cdef class Arrays:
    cdef const uint64_t[:, :, ::1] bits
    cdef const uint64_t[::1] present
    cdef const int64_t[::1] group_words, group_sizes, column, rank, observed_levels, levels, missing
    cdef const uint8_t[:, ::1] codes

    cdef int most_levels(self, Py_ssize_t low, Py_ssize_t high) noexcept nogil
    cdef bint any_missing(self, Py_ssize_t low, Py_ssize_t high) noexcept


cdef class Outbox:
    cdef object offer
    cdef bint single
    cdef double[::1] cutoffs, scores
    cdef int64_t[::1] lists
    cdef int64_t[:, ::1] sets
    cdef Py_ssize_t waiting

    cdef int keep(
        self, Py_ssize_t which, const Py_ssize_t *members, const int64_t *rank, double score
    ) except -1 nogil
    cpdef flush(self)


cdef class Tile:
    cdef Arrays data
    cdef int order
    cdef Py_ssize_t[MAX_ORDER] low, high
    cdef int lane_members
    cdef bint is_tall
    cdef Py_ssize_t row_bits, cached_bytes, table_bytes
    cdef Outbox outbox
    cdef const uint8_t[::1] stop
