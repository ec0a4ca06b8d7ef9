"""Quality control of genotypes held as two bit planes: exact tests, missing calls, LD pruning."""

from libc.stdint cimport int64_t, uint8_t, uint64_t

from pyepi._ext.simd cimport lowest_bit, popcount

cdef double TIE = 1e-9  # numbers this close, in proportion, are equal


cdef inline bint add_terms(
    double a, double b, double c, double d, bint alleles, bint up, double *sums
) noexcept nogil:
    """Walk one way from the observed table, whose probability counts as 1.

    sums[0] gathers the tables that are no likelier, and sums[1] the others. False on overflow.
    """
    cdef double term = 1
    while True:
        if not alleles:
            term *= b * c / ((a + 1) * (d + 1))
            a, b, c, d = a + 1, b - 1, c - 1, d + 1
        elif up:  # a homozygote of each kind becomes two heterozygotes
            term *= 4 * a * c / ((b + 1) * (b + 2))
            a, b, c = a - 1, b + 2, c - 1
        else:
            term *= b * (b - 1) / (4 * (a + 1) * (c + 1))
            a, b, c = a + 1, b - 2, c + 1
        if term < 1e-17 or term > 1e290:
            return term < 1
        sums[term > 1 + TIE] += term


cdef inline double exact(double a, double b, double c, double d, bint alleles) noexcept nogil:
    cdef double[2] sums = [1, 0]
    if not add_terms(a, b, c, d, alleles, True, sums):
        return 0
    if not alleles:
        a, b, c, d = b, a, d, c
    return sums[0] / (sums[0] + sums[1]) if add_terms(a, b, c, d, alleles, False, sums) else 0


def exact_tests(const int64_t[:, ::1] counts, double[::1] p):
    """Two-sided p-values: Hardy-Weinberg for rows of three genotype counts, Fisher's for four."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(counts.shape[0]):
            if counts.shape[1] == 3:
                p[i] = exact(counts[i, 0], counts[i, 1], counts[i, 2], 0, True)
            else:
                p[i] = exact(counts[i, 0], counts[i, 1], counts[i, 2], counts[i, 3], False)


def add_missing(const uint64_t[:, :, ::1] bits, const int64_t[::1] snps, int64_t[::1] missing):
    """Add each sample's missing calls among the SNPs. `missing` has 64 places for each word."""
    cdef Py_ssize_t i, word
    cdef uint64_t absent
    with nogil:
        for i in range(snps.shape[0]):
            for word in range(bits.shape[2]):
                absent = bits[snps[i], 0, word] & bits[snps[i], 1, word]
                while absent:
                    missing[64 * word + lowest_bit(absent)] += 1
                    absent &= absent - 1


cdef inline bint linked(
    const uint64_t *x, const uint64_t *y, Py_ssize_t words, double r2
) noexcept nogil:
    """Is the squared correlation, over the samples called at both SNPs, above r2?"""
    cdef int64_t n = 0, x1 = 0, x2 = 0, y1 = 0, y2 = 0, xy = 0
    cdef uint64_t both, a1, a2, b1, b2
    cdef Py_ssize_t i
    for i in range(words):
        both = ~(x[i] & x[words + i] | y[i] & y[words + i])
        a1, a2, b1, b2 = x[i] & both, x[words + i] & both, y[i] & both, y[words + i] & both
        n += popcount(both)
        x1 += popcount(a1)
        x2 += popcount(a2)
        y1 += popcount(b1)
        y2 += popcount(b2)
        xy += popcount(a1 & b1) + 2 * popcount(a1 & b2 | a2 & b1) + 4 * popcount(a2 & b2)
    cdef int64_t sum_x = x1 + 2 * x2, sum_y = y1 + 2 * y2
    cdef double covariance = n * xy - sum_x * sum_y
    cdef double spread_x = n * (x1 + 4 * x2) - sum_x * sum_x
    cdef double spread_y = n * (y1 + 4 * y2) - sum_y * sum_y
    return covariance * covariance > r2 * (1 + 1e-13) * spread_x * spread_y


def prune(
    const uint64_t[:, :, ::1] bits,
    const int64_t[::1] snps,
    const double[::1] maf,
    const int64_t[:, ::1] windows,
    double r2,
    int64_t[::1] rival,
    uint8_t[::1] kept,
):
    """In each window (start, stop) of `snps`, clear `kept` until no two kept SNPs are linked.

    In a round, each kept SNP meets the next one that is linked to it, and the rarer goes.
    rival[i] is the first SNP that i has yet to be compared with, so no pair is compared twice.
    """
    cdef Py_ssize_t words = bits.shape[2], window, stop, i, j
    cdef const uint64_t *first
    cdef bint again
    with nogil:
        for window in range(windows.shape[0]):
            stop, again = windows[window, 1], True
            while again:
                again = False
                for i in range(windows[window, 0], stop):
                    first = &bits[snps[i], 0, 0]
                    while kept[i] and rival[i] < stop:
                        j = rival[i]
                        rival[i] += 1
                        if kept[j] and linked(first, &bits[snps[j], 0, 0], words, r2):
                            kept[i if maf[i] < (1 - 1e-13) * maf[j] else j] = False
                            again = True
                            break
