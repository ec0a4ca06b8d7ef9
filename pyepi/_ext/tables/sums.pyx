"""The passes over the samples that a refit repeats most."""

from libc.math cimport log
from libc.stdint cimport int64_t


def by_group(
    const double[:, ::1] columns,
    const double[::1] weights,
    const int64_t[::1] group,
    double[:, ::1] out,
):
    """Add weights[row] * columns[column, row] to out[group[row], column]."""
    cdef Py_ssize_t count = columns.shape[0], block, first, row, column
    with nogil:
        for block in range((count + 7) // 8):  # a few columns at once hide each other's latency
            first = 8 * block
            for row in range(columns.shape[1]):
                for column in range(first, min(first + 8, count)):
                    out[group[row], column] += weights[row] * columns[column, row]


def normalise(
    const double[:, ::1] logs,
    const double[:, ::1] counts,
    const double[::1] sizes,
    double[:, ::1] odds,
):
    """Turn odds[class, row] into the risks times each row's size. Gives the deviance.

    The odds are the exponentials of `logs`, and the greatest in each row is 1.
    """
    cdef Py_ssize_t row, k
    cdef double total, scale, product = 1, deviance = 0
    with nogil:
        for row in range(odds.shape[1]):
            total = 0
            for k in range(odds.shape[0]):
                total += odds[k, row]
                deviance -= counts[k, row] * logs[k, row]
            scale = sizes[row] / total
            for k in range(odds.shape[0]):
                odds[k, row] *= scale
            if sizes[row] == 1:  # one logarithm serves hundreds of rows
                product *= total
            elif sizes[row]:
                deviance += sizes[row] * log(total)
            if product > 1e200:
                deviance, product = deviance + log(product), 1
    return 2 * (deviance + log(product))
