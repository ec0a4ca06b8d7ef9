from pyepi._ext.tables.scores cimport Table


cdef struct Entry:
    double observed
    double fitted
    double start, last  # where this sweep began, and where the one before ended
    Py_ssize_t place  # in the table


cdef Py_ssize_t room_to_fit(int order, Py_ssize_t size) noexcept nogil
cdef double fit(
    const Table *table, int classes, double floor, void *room, Py_ssize_t *free
) noexcept nogil
