"""Number the joint levels of several variables, and count the samples in each."""

from libc.stdint cimport int32_t, uint8_t


def extend(int32_t[::1] cells, const uint8_t[::1] codes, int32_t width):
    """Split each cell by one more variable. A cell of -1, or a code past `width`, gives -1."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(cells.shape[0]):
            cells[i] = -1 if (cells[i] < 0) | (codes[i] >= width) else cells[i] * width + codes[i]


def count(const int32_t[:, ::1] cells, const uint8_t[::1] classes, int32_t[:, ::1] counts):
    """Add one to counts[cell, class] for each cells[row, sample] that is not -1."""
    cdef Py_ssize_t row, sample
    with nogil:
        for row in range(cells.shape[0]):
            for sample in range(cells.shape[1]):
                if cells[row, sample] >= 0:
                    counts[cells[row, sample], classes[sample]] += 1
