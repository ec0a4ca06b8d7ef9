from pyepi._ext.scores cimport Table


cdef struct Entry:
    double observed
    double fitted
    Py_ssize_t place  # in the table


cdef Py_ssize_t room_to_fit(int order, Py_ssize_t size) noexcept nogil
cdef double fit(
    const Table *table, int classes, double floor, void *room, Py_ssize_t *free
) noexcept nogil
