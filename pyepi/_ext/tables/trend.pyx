"""The sum of the cases' level scores, and its law when the classes are shuffled within strata.

There are two classes, and the second is called the cases. See ``pyepi/stats/trend.py``.
"""

from libc.math cimport INFINITY, exp, fabs, lgamma, log, log1p
from libc.stdint cimport int32_t

cdef enum:
    MOST_STEPS = 100  # of a search for a root. Bisection alone would need fewer
    FEW = 16  # samples. A stratum of no more gets its exact law


cdef struct Moments:
    double value, mean, variance  # a cumulant generating function, and two of its derivatives


cdef inline double squared_trend(
    const int32_t *counts, Py_ssize_t strata, int width, const double *scores
) noexcept nogil:
    cdef double excess = 0, variance = 0, size, cases, total, squares, of_cases, row, inverse
    cdef Py_ssize_t _stratum
    cdef int code
    for _stratum in range(strata):
        size = cases = total = squares = of_cases = 0
        for code in range(width):
            row = counts[0] + counts[1]
            size += row
            cases += counts[1]
            total += row * scores[code]
            squares += row * scores[code] * scores[code]
            of_cases += counts[1] * scores[code]
            counts += 2
        if size > 1:
            inverse = 1 / (size * size * (size - 1))
            excess += (of_cases * size - cases * total) * size * (size - 1) * inverse
            variance += cases * (size - cases) * (squares * size - total * total) * inverse
    return excess * excess / variance if variance > 1e-9 else 0  # NaN scores give 0 too


def screen(const int32_t[:, :, :, ::1] counts, const double[:, ::1] scores, double[::1] out):
    """out[variable] = Mantel's χ² for a trend in ``counts[variable, stratum, code, class]``."""
    cdef Py_ssize_t i, strata = counts.shape[1]
    cdef int width = counts.shape[2]
    with nogil:
        for i in range(counts.shape[0]):
            if width == 3:
                out[i] = squared_trend(&counts[i, 0, 0, 0], strata, 3, &scores[i, 0])
            else:
                out[i] = squared_trend(&counts[i, 0, 0, 0], strata, width, &scores[i, 0])


cdef inline double log_one_plus_exp(double x) noexcept nogil:
    return max(x, 0) + log1p(exp(-fabs(x)))


cdef Moments mixed(Moments a, Moments b) noexcept nogil:
    """Of two separate sets of draws together. A `value` is the log of a set's tilted weight."""
    if a.value < b.value:
        a, b = b, a
    cdef double ratio = exp(b.value - a.value), gap = b.mean - a.mean
    cdef double share = ratio / (1 + ratio)
    cdef double variance = (1 - share) * (a.variance + share * gap * gap) + share * b.variance
    return Moments(a.value + log1p(ratio), a.mean + share * gap, variance)


cdef Moments tilt_exactly(
    const double *sizes, const double *scores, Py_ssize_t levels, int cases, double t
) noexcept nogil:
    """Over every choice of the cases. drawn[k] describes the choices of k of the samples so far."""
    cdef Moments[FEW + 1] drawn
    cdef Moments taken
    cdef Py_ssize_t level
    cdef int k, seen = 0
    drawn[0] = Moments(0, 0, 0)
    for level in range(levels):
        for _ in range(<int> sizes[level]):
            seen += 1
            for k in range(min(seen, cases), 0, -1):
                taken = drawn[k - 1]
                taken.value += t * scores[level]
                taken.mean += scores[level]
                drawn[k] = mixed(drawn[k], taken) if k < seen else taken
    drawn[cases].value -= lgamma(seen + 1) - lgamma(cases + 1) - lgamma(seen - cases + 1)
    return drawn[cases]


cdef Moments tilt_large(
    const double *sizes, const double *scores, Py_ssize_t levels, double size, double cases,
    double t,
) noexcept nogil:
    """Give the log odds a slope, and the intercept at which the expected cases are the real."""
    cdef double risk, weight, expected, weights, first, second, mean, value, variance
    cdef Py_ssize_t level
    cdef double finite = size / (size - 1), slope = finite * t
    cdef double even = log(cases / (size - cases))
    cdef double low = even - slope, high = even, intercept = even - slope / 2
    for _ in range(MOST_STEPS):
        expected = weights = first = second = mean = 0
        for level in range(levels):
            risk = 1 / (1 + exp(-intercept - slope * scores[level]))
            weight = sizes[level] * risk * (1 - risk)
            expected += sizes[level] * risk
            mean += sizes[level] * risk * scores[level]
            weights += weight
            first += weight * scores[level]
            second += weight * scores[level] * scores[level]
        if fabs(cases - expected) < 1e-12 * size:
            break
        if expected < cases:
            low = intercept
        else:
            high = intercept
        intercept += (cases - expected) / weights
        if not low < intercept < high:
            intercept = (low + high) / 2
    value = (even - intercept) * cases - size * log_one_plus_exp(even)
    for level in range(levels):
        value += sizes[level] * log_one_plus_exp(intercept + slope * scores[level])
    variance = second - first * first / weights if weights > 0 else 0
    return Moments(value / finite, mean, variance * finite)


cdef Moments tilt(
    const double[:, ::1] sizes, const double[::1] cases, const double[::1] scores, double t
) noexcept nogil:
    cdef Moments total = Moments(0, 0, 0), own
    cdef Py_ssize_t stratum, level, levels = sizes.shape[1]
    cdef double size
    for stratum in range(sizes.shape[0]):
        size = 0
        for level in range(levels):
            size += sizes[stratum, level]
        if size <= FEW:
            own = tilt_exactly(&sizes[stratum, 0], &scores[0], levels, <int> cases[stratum], t)
        else:
            own = tilt_large(&sizes[stratum, 0], &scores[0], levels, size, cases[stratum], t)
        total.value += own.value
        total.mean += own.mean
        total.variance += own.variance
    return total


def saddlepoint(
    const double[:, ::1] sizes, const double[::1] cases, const double[::1] scores, double observed
):
    """Tilt the law of the sum until its mean is `observed`, which is no less than at first.

    Every stratum of ``sizes[stratum, level]`` has both classes, and scores run from 0 to 1.
    Returns the tilt t, K(t) and K''(t).
    """
    cdef double t = 0, low = 0, high = INFINITY, gap
    cdef Moments at
    with nogil:
        at = tilt(sizes, cases, scores, 0)
        for _ in range(MOST_STEPS):
            gap = observed - at.mean
            if fabs(gap) < 1e-9 * (1 + observed):
                break
            if gap > 0:
                low = t
            else:
                high = t
            t = min(t + gap / max(at.variance, 1e-300), 2 * t + 2)
            if not low < t < high:
                t = (low + high) / 2
            at = tilt(sizes, cases, scores, t)
    return t, at.value, at.variance
