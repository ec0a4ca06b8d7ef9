"""Scratch memory for kernels."""

import numpy as np


cdef class Arena:
    """Hands out zeroed memory, aligned to a cache line, that lives as long as the arena does."""

    def __cinit__(self):
        self.blocks = []

    cdef void *take(self, Py_ssize_t size) except NULL:
        cdef unsigned char[::1] block = np.zeros(size + 64, np.uint8)
        self.blocks.append(block)
        return <void *> ((<size_t> &block[0] + 63) & ~<size_t> 63)
