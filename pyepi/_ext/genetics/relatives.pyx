"""The kinship of pairs of samples, from genotypes held sample by sample.

`rows[chunk, sample, plane, word]` is as `neighbors.by_sample` writes it, read as 64-bit words.
"""

from libc.stdint cimport int64_t, uint64_t

from pyepi._ext.simd cimport popcount

cdef enum:
    WORDS = 8  # of a chunk


cdef inline double estimate(
    const uint64_t *x, const uint64_t *y, Py_ssize_t chunks, Py_ssize_t stride, double variance,
    const double *floors,
) noexcept nogil:
    """The kinship, or -1 as soon as that of the first chunks is below their floor."""
    cdef int64_t squares = 0, called = 0
    cdef uint64_t both, one_apart
    cdef Py_ssize_t chunk, w
    for chunk in range(chunks):
        for w in range(WORDS):
            both = ~(x[w] & x[WORDS + w] | y[w] & y[WORDS + w])
            one_apart = (x[w] ^ y[w]) & both
            called += popcount(both)
            squares += popcount(one_apart)
            squares += 4 * popcount((x[WORDS + w] ^ y[WORDS + w]) & both & ~one_apart)
        if squares > (0.5 - floors[chunk]) * 4 * variance * called:
            return -1
        x, y = x + stride, y + stride
    return 0.5 - squares / (4 * variance * called) if called >= 64 else -1


def close_pairs(
    const uint64_t[:, :, :, ::1] rows,
    const double[::1] variances,
    const double[::1] floors,
    const int64_t[:, ::1] spans,
    int64_t[:, ::1] pairs,
    double[::1] kinships,
):
    """For each (sample, start, stop) in `spans`, compare the sample with those from start to stop.

    Writes the pairs whose kinship reaches the last floor, and gives their number. It is KING's
    robust kinship (Manichaikul and others, 2010), with each sample's heterozygosity in `variances`.
    """
    cdef Py_ssize_t span, i, j, count = 0
    cdef double kinship
    with nogil:
        for span in range(spans.shape[0]):
            i = spans[span, 0]
            for j in range(spans[span, 1], spans[span, 2]):
                kinship = estimate(
                    &rows[0, i, 0, 0], &rows[0, j, 0, 0], rows.shape[0], 2 * WORDS * rows.shape[1],
                    min(variances[i], variances[j]), &floors[0],
                )
                if kinship > 0:
                    pairs[count, 0], pairs[count, 1], kinships[count] = i, j, kinship
                    count += 1
    return count
