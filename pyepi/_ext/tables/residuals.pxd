from pyepi._ext.tables.scores cimport MAX_ORDER


cdef struct Shape:
    int order
    int levels[MAX_ORDER]
    Py_ssize_t cells


cdef struct CellSums:
    # One equation of one set. Its cells are in C order.
    const double *weights
    const double *residuals
    const double *product  # each cell's product of level scores; NULL to test every pattern
    double *direction  # is given the tested contrast
    double *scratch


cdef struct Curve:
    const double *ratios
    Py_ssize_t steps


cdef int free_cells(const Shape *shape, const double *weights) noexcept nogil
cdef double plain_statistic(const Shape *shape, const CellSums *sums, double floor) noexcept nogil
cdef double tail_statistic(const Shape *shape, const CellSums *sums, Curve curve) noexcept nogil
