"""Exact scores of count tables: the log likelihood, the log marginal likelihood, and their rules.

Both are a sum over cells of t_k(count of class k) less t(count of all classes), where t is x ln x
or a log-gamma difference. Terms are rounded to a grid on which every sum is exact, so a score does
not depend on the order of cells, and equal tables tie.
"""

from libc.math cimport INFINITY, NAN, ceil, fabs, ldexp, lgamma, log, log2, rint
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

import numpy as np

cdef Py_ssize_t LOOKUP_SIZE = 1 << 18  # terms beyond the look-up table are computed when needed


cdef class Scorer:
    """Scores tables of up to `n_samples` samples under a `pyepi.stats.priors.Prior`."""

    def __init__(self, prior, Py_ssize_t n_samples):
        cdef Py_ssize_t row, count, rows = len(prior.sizes) + 1  # the last row is x ln x
        cdef int k
        self.prior, self.sizes, self.classes = prior, prior.sizes, prior.pseudo.shape[1]
        self.pseudo = np.column_stack([prior.pseudo, prior.pseudo.sum(axis=1)])
        largest = (n_samples + 2) * (log(n_samples + 2) + np.abs(np.log(self.pseudo)).max())
        self.grid = ldexp(1, <int> ceil(log2(largest)) - 51)
        self.tolerance = 1024 * self.grid
        count = min(n_samples + 1, LOOKUP_SIZE // (rows * (self.classes + 1)))
        self.terms = np.empty((rows, self.classes + 1, count))
        for row in range(rows):
            for k in range(self.classes + 1):
                for count in range(self.terms.shape[2]):
                    self.terms[row, k, count] = self.term(row, k, count)

    cdef Py_ssize_t row_of(self, int64_t q) noexcept nogil:
        """The row of the prior for a table of q cells."""
        cdef Py_ssize_t low = 0, high = self.sizes.shape[0] - 1, middle
        while low < high:
            middle = (low + high) // 2
            if self.sizes[middle] < q:
                low = middle + 1
            else:
                high = middle
        return low

    cdef double term(self, Py_ssize_t row, int k, int32_t count) noexcept nogil:
        cdef double value
        if row == self.sizes.shape[0]:
            value = count * log(count) if count else 0
        else:
            value = lgamma(self.pseudo[row, k] + count) - lgamma(self.pseudo[row, k])
        return rint(value / self.grid) * self.grid

    cdef double total(self, const int32_t *counts, Py_ssize_t cells, Py_ssize_t row) noexcept nogil:
        if self.classes == 2:
            return total_of(self, counts, cells, row, 2)
        return total_of(self, counts, cells, row, self.classes)

    cdef double gain(self, const Table *table, bint bayes, int32_t *n) noexcept nogil:
        """The log Bayes factor, or else G², against no effect on the same `n` rows."""
        cdef int32_t[MAX_CLASSES] sizes
        cdef Py_ssize_t plain = self.sizes.shape[0]
        cdef double g2
        if self.classes == 2:
            n[0] = class_sizes(table, 2, sizes)
        else:
            n[0] = class_sizes(table, self.classes, sizes)
        if bayes:
            return (
                self.total(table.counts, table.cells, self.row_of(size_of(table, -1)))
                - self.total(sizes, 1, self.row_of(1))
            )
        g2 = 2 * (self.total(table.counts, table.cells, plain) - self.total(sizes, 1, plain))
        return g2 if g2 > self.tolerance else 0

    cdef bint walk(
        self, const Table *table, int subset, int axis, int32_t *scratch, double ceiling,
        double *marginal, double *likelihood,
    ) noexcept nogil:
        """Score `table`, the margin of the variables in the bit mask `subset`, and its margins.

        Only variables from `axis` on are summed out. Gives up, returning False, at a non-empty
        proper subset whose marginal likelihood reaches `ceiling`.
        """
        cdef Table margin
        cdef int dropped
        cdef Py_ssize_t row = self.row_of(size_of(table, subset))
        marginal[subset] = self.total(table.counts, table.cells, row)
        if axis and subset and marginal[subset] >= ceiling:
            return False
        for dropped in range(axis, table.order):
            sum_out(table, dropped, self.classes, scratch, &margin)
            if not self.walk(
                &margin, subset ^ (1 << dropped), dropped + 1,
                scratch + margin.cells * self.classes, ceiling, marginal, likelihood,
            ):
                return False
        likelihood[subset] = self.total(table.counts, table.cells, self.sizes.shape[0])
        return True

    cdef double power(self, const double *likelihood, int order, double slack) noexcept nogil:
        """Interaction power, with `slack` taken off its numerator. NaN if nothing is gained."""
        cdef int whole = (1 << order) - 1, part
        cdef double gain = likelihood[whole] - likelihood[0], least = INFINITY, strength
        if order < 2 or 2 * gain <= self.tolerance:
            return NAN
        for part in range(1, whole, 2):
            strength = gain - (likelihood[part] - likelihood[0])
            least = min(least, strength - (likelihood[whole ^ part] - likelihood[0]))
        return (least - slack) / gain if fabs(least) > self.tolerance else 0

    cdef bint is_igain(self, const Table *table, double threshold, int32_t *scratch) noexcept nogil:
        """Exhaustive-IGain's rule: it outscores its subsets, and its power passes `threshold`."""
        cdef double[1 << MAX_ORDER] marginal, likelihood
        cdef double own = self.total(table.counts, table.cells, self.row_of(size_of(table, -1)))
        return (
            self.walk(
                table, (1 << table.order) - 1, 0, scratch, own - self.tolerance,
                marginal, likelihood,
            )
            and self.power(likelihood, table.order, self.tolerance) > threshold
        )

    cdef double beyond_main_effects(self, const Table *table, int32_t *scratch) noexcept nogil:
        """G² less the largest G² of a margin: an upper bound on the test of interaction."""
        cdef Py_ssize_t plain = self.sizes.shape[0]
        cdef double best = -INFINITY
        cdef Table margin
        cdef int axis
        for axis in range(table.order):
            sum_out(table, axis, self.classes, scratch, &margin)
            best = max(best, self.total(margin.counts, margin.cells, plain))
        return 2 * (self.total(table.counts, table.cells, plain) - best)

    def subsets(
        self, const int32_t[:, ::1] counts, shape, const int64_t[:, :] levels,
        double[:, ::1] marginal, double[:, ::1] likelihood, double[::1] power,
    ):
        """Score each row of `counts`, a table of this `shape`, and all its margins.

        marginal[table, subset] and likelihood[table, subset] are indexed by a bit mask of the
        variables kept.
        """
        cdef Table table
        cdef Py_ssize_t i
        cdef int axis
        cdef int32_t[::1] scratch = np.empty(len(shape) * counts.shape[1] + 1, np.int32)
        table.order, table.cells = len(shape), counts.shape[1] // self.classes
        for axis in range(table.order):
            table.shape[axis] = shape[axis]
        with nogil:
            for i in range(counts.shape[0]):
                table.counts = &counts[i, 0]
                for axis in range(table.order):
                    table.levels[axis] = levels[i, axis]
                self.walk(
                    &table, (1 << table.order) - 1, 0, &scratch[0], INFINITY,
                    &marginal[i, 0], &likelihood[i, 0],
                )
                power[i] = self.power(&likelihood[i, 0], table.order, 0)


cdef inline double total_of(
    Scorer scorer, const int32_t *counts, Py_ssize_t cells, Py_ssize_t row, int classes
) noexcept nogil:
    cdef Py_ssize_t width = scorer.terms.shape[2], cell
    cdef const double *terms = &scorer.terms[row, 0, 0]
    cdef double score = 0, part
    cdef int32_t n
    cdef int k
    for cell in range(cells):
        n = 0
        for k in range(classes):
            n += counts[cell * classes + k]
        if n < width:
            part = -terms[classes * width + n]
            for k in range(classes):
                part += terms[k * width + counts[cell * classes + k]]
        else:
            part = -scorer.term(row, classes, n)
            for k in range(classes):
                part += scorer.term(row, k, counts[cell * classes + k])
        score += part
    return score


cdef inline int32_t class_sizes(const Table *table, int classes, int32_t *sizes) noexcept nogil:
    """Gives their sum."""
    cdef const int32_t *counts = table.counts
    cdef int32_t n = 0, size
    cdef Py_ssize_t cell
    cdef int k
    for k in range(classes):
        size = 0
        for cell in range(table.cells):
            size += counts[cell * classes + k]
        sizes[k], n = size, n + size
    return n


cdef inline int64_t size_of(const Table *table, int subset) noexcept nogil:
    cdef int64_t q = 1
    cdef int axis
    for axis in range(table.order):
        if subset >> axis & 1:
            q *= table.levels[axis]
    return q


cdef void sum_out(
    const Table *table, int axis, int classes, int32_t *out, Table *margin
) noexcept nogil:
    """The margin of `table` over `axis`, which stays as an axis of length one."""
    cdef Py_ssize_t outer = 1, inner = classes, before, i
    cdef int level, length = table.shape[axis]
    cdef const int32_t *counts = table.counts
    for level in range(table.order):
        if level < axis:
            outer *= table.shape[level]
        elif level > axis:
            inner *= table.shape[level]
    memcpy(margin, table, sizeof(Table))
    margin.counts, margin.shape[axis], margin.cells = out, 1, table.cells // length
    memset(out, 0, outer * inner * sizeof(int32_t))
    for before in range(outer):
        for level in range(length):
            for i in range(inner):
                out[before * inner + i] += counts[(before * length + level) * inner + i]
