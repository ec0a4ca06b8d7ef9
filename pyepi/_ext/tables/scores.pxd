from libc.stdint cimport int32_t, int64_t

cdef enum:
    MAX_CLASSES = 32
    MAX_ORDER = 12


cdef struct Table:
    # counts[level of variable 0, ..., level of the last variable, class], in C order
    const int32_t *counts
    int order
    int shape[MAX_ORDER]
    int levels[MAX_ORDER]  # in the whole data set: BDeu's q is their product
    Py_ssize_t cells


cdef class Scorer:
    cdef readonly int classes
    cdef readonly double tolerance
    cdef readonly object prior
    cdef double grid
    cdef const int64_t[::1] sizes
    cdef const double[:, ::1] pseudo
    cdef double[:, :, ::1] terms

    cdef Py_ssize_t row_of(self, int64_t q) noexcept nogil
    cdef double term(self, Py_ssize_t row, int k, int32_t count) noexcept nogil
    cdef double total(self, const int32_t *counts, Py_ssize_t cells, Py_ssize_t row) noexcept nogil
    cdef double gain(self, const Table *table, bint bayes, int32_t *n) noexcept nogil
    cdef bint walk(
        self, const Table *table, int subset, int axis, int32_t *scratch, double ceiling,
        double *marginal, double *likelihood,
    ) noexcept nogil
    cdef double power(self, const double *likelihood, int order, double slack) noexcept nogil
    cdef bint is_igain(self, const Table *table, double threshold, int32_t *scratch) noexcept nogil
    cdef double beyond_main_effects(self, const Table *table, int32_t *scratch) noexcept nogil
