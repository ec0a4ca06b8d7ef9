"""Cross-validated naive Bayes: `sums[class, sample]`, with a term for each variable."""

from libc.stdint cimport int32_t, int64_t, uint8_t

from pyepi._ext.arena cimport Arena

cdef enum:
    MISSING = 255


cdef class Terms:
    """Each variable's log likelihood ratio to class 0, learnt outside the sample's fold.

    codes[variable, sample] was counted into counts[variable, fold, code, class]. logs[i] is ln i
    in fixed point. Each level that the variable shows gets one more count; a missing value adds 0.
    """

    cdef const uint8_t[:, ::1] codes
    cdef const int32_t[:, :, :, ::1] counts
    cdef const uint8_t[::1] folds
    cdef const int64_t[::1] logs
    cdef Arena arena
    cdef int64_t *everyone  # [class, code]
    cdef int64_t *terms  # [fold, code] of the class at hand; then the same of class 0

    def __init__(self, codes, counts, folds, logs):
        self.codes, self.counts, self.folds, self.logs = codes, counts, folds, logs
        self.arena = Arena()
        self.everyone = <int64_t *> self.arena.take(8 * counts.shape[2] * counts.shape[3])
        self.terms = <int64_t *> self.arena.take(8 * 2 * counts.shape[1] * (MISSING + 1))

    cdef void add_one(self, Py_ssize_t variable, int sign, int64_t *sums) noexcept nogil:
        cdef Py_ssize_t n = self.codes.shape[1], n_folds = self.counts.shape[1]
        cdef Py_ssize_t width = self.counts.shape[2], classes = self.counts.shape[3]
        cdef Py_ssize_t fold, code, c, i, size, levels = 0
        cdef int64_t *everyone = self.everyone
        cdef int64_t *terms = self.terms
        cdef int64_t *base = terms + n_folds * (MISSING + 1)
        cdef const uint8_t *row = &self.codes[variable, 0]
        cdef const uint8_t *fold_of = &self.folds[0]
        cdef int64_t term
        for code in range(width):
            size = 0
            for c in range(classes):
                everyone[c * width + code] = 0
                for fold in range(n_folds):
                    everyone[c * width + code] += self.counts[variable, fold, code, c]
                size += everyone[c * width + code]
            levels += size > 0
        for c in range(classes):
            for fold in range(n_folds):
                size = levels
                for code in range(width):
                    size += everyone[c * width + code] - self.counts[variable, fold, code, c]
                for code in range(width):
                    i = everyone[c * width + code] - self.counts[variable, fold, code, c]
                    term = self.logs[i + 1] - self.logs[size]
                    if c == 0:
                        base[fold << 8 | code] = term
                    terms[fold << 8 | code] = sign * (term - base[fold << 8 | code])
            for i in range(n if c else 0):
                sums[c * n + i] += terms[fold_of[i] << 8 | row[i]]

    def add(self, int64_t[:, ::1] sums):
        """Add those of all the variables."""
        cdef Py_ssize_t variable
        with nogil:
            for variable in range(self.codes.shape[0]):
                self.add_one(variable, 1, &sums[0, 0])

    def subtract_in_turn(self, int64_t[:, ::1] sums, const uint8_t[::1] y, int64_t[:, ::1] correct):
        """correct[variable] = what `count_correct` gives once that variable has left too."""
        cdef Py_ssize_t variable
        with nogil:
            for variable in range(self.codes.shape[0]):
                self.add_one(variable, -1, &sums[0, 0])
                tally(sums, y, &correct[variable, 0])


cdef void tally(const int64_t[:, ::1] sums, const uint8_t[::1] y, int64_t *correct) noexcept nogil:
    cdef Py_ssize_t i, c, best
    for i in range(sums.shape[1]):
        best = 0
        for c in range(1, sums.shape[0]):
            best += (c - best) * (sums[c, i] > sums[best, i])
        correct[y[i]] += best == y[i]


def count_correct(const int64_t[:, ::1] sums, const uint8_t[::1] y, int64_t[::1] correct):
    """Count, by class, the samples whose own class has the greatest sum, or the first such."""
    with nogil:
        tally(sums, y, &correct[0])
