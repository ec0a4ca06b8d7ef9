"""Cross-validated naive Bayes: `sums[class, sample]`, with a term for each variable."""

from libc.stdint cimport int32_t, int64_t, uint8_t

from pyepi._ext.arena cimport Arena

cdef enum:
    MISSING = 255


def add_terms(
    const uint8_t[:, ::1] codes,
    const int32_t[:, :, :, ::1] counts,
    const uint8_t[::1] folds,
    const int64_t[::1] logs,
    int64_t[:, ::1] sums,
):
    """Add each variable's log likelihood ratio to class 0, learnt outside the sample's fold.

    codes[variable, sample] was counted into counts[variable, fold, code, class]. logs[i] is ln i
    in fixed point. Each level that the variable shows gets one more count; a missing value adds 0.
    """
    cdef Py_ssize_t n = codes.shape[1], n_folds = counts.shape[1], width = counts.shape[2]
    cdef Py_ssize_t classes = counts.shape[3], variable, fold, code, c, i, levels, size
    cdef Arena arena = Arena()
    cdef int64_t *everyone = <int64_t *> arena.take(8 * width * classes)
    cdef int64_t *terms = <int64_t *> arena.take(8 * 2 * n_folds * (MISSING + 1))
    cdef int64_t *base = terms + n_folds * (MISSING + 1)
    cdef int64_t term
    cdef const uint8_t *row
    cdef const uint8_t *fold_of = &folds[0]
    cdef int64_t *out
    with nogil:
        for variable in range(codes.shape[0]):
            levels = 0
            for code in range(width):
                size = 0
                for c in range(classes):
                    everyone[c * width + code] = 0
                    for fold in range(n_folds):
                        everyone[c * width + code] += counts[variable, fold, code, c]
                    size += everyone[c * width + code]
                levels += size > 0
            for c in range(classes):
                for fold in range(n_folds):
                    size = levels
                    for code in range(width):
                        size += everyone[c * width + code] - counts[variable, fold, code, c]
                    for code in range(width):
                        i = everyone[c * width + code] - counts[variable, fold, code, c]
                        term = logs[i + 1] - logs[size]
                        if c == 0:
                            base[fold << 8 | code] = term
                        terms[fold << 8 | code] = term - base[fold << 8 | code]
                row, out = &codes[variable, 0], &sums[c, 0]
                for i in range(n if c else 0):
                    out[i] += terms[fold_of[i] << 8 | row[i]]


def count_correct(const int64_t[:, ::1] sums, const uint8_t[::1] y, int64_t[::1] correct):
    """Count, by class, the samples whose own class has the greatest sum, or the first such."""
    cdef Py_ssize_t i, c, best
    with nogil:
        for i in range(sums.shape[1]):
            best = 0
            for c in range(1, sums.shape[0]):
                best += (c - best) * (sums[c, i] > sums[best, i])
            correct[y[i]] += best == y[i]
