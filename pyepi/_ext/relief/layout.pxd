"""What the Relief kernels share. neighbors.pyx describes the layout."""

from libc.math cimport rint
from libc.stdint cimport int64_t

cdef enum:
    WORDS = 16  # of a chunk
    CHUNK = 32 * WORDS

cdef enum:  # the layers of `masks` and `keys`
    ENTERED, LEFT, TIED, LAYERS


cdef inline int64_t key(double weight, bint tied, bint miss) noexcept nogil:
    return 4 * <int64_t> rint(weight) + 2 * tied + miss


cdef inline int64_t tied_key(
    double weight, Py_ssize_t wanted, Py_ssize_t tied, bint miss
) noexcept nogil:
    """The samples at the radius share the weight of the neighbours that are still wanted."""
    return key(weight * (<double> wanted / tied), True, miss)
