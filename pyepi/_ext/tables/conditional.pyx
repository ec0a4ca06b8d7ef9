"""G² within strata, and its law when the classes are shuffled within each stratum.

`xlogx[i]` is i ln i and `log_factorial[i]` is ln i!, up to the number of samples.
"""

from libc.math cimport INFINITY, exp, fabs, log, sqrt
from libc.stdint cimport int32_t, int64_t

from pyepi._ext.arena cimport Arena

cdef enum:
    MAX_CLASSES = 32
    SMALL_MEAN = 16  # above it, a Taylor series gives the mean of i ln i to within 0.01


cdef struct Fourfold:  # the margins of a 2 x 2 table, and the counts of its first cell to visit
    int64_t row, column, total, low, high, stride


cdef struct Point:  # one outcome of a 2 x 2 table
    double g2, log_p, weight


cdef inline Fourfold fourfold(int64_t row, int64_t column, int64_t total) noexcept nogil:
    cdef double share = <double> column / total
    cdef double variance = row * share * (1 - share) * (total - row) / total
    # Sums over a smooth law lose nothing by steps of half a standard deviation.
    cdef int64_t stride = max(1, <int64_t> (sqrt(variance) / 2))
    return Fourfold(row, column, total, max(0, row + column - total), min(row, column), stride)


cdef inline double over_cells(const double *f, Fourfold table, int64_t first) noexcept nogil:
    """The sum of f over the four cells and the total, less its sum over the margins."""
    cdef int64_t row = table.row, column = table.column, total = table.total
    cdef double cells = f[first] + f[row - first] + f[column - first]
    cells += f[total - row - column + first]
    return cells + f[total] - (f[row] + f[total - row] + f[column] + f[total - column])


def expect(
    const int64_t[:, ::1] sizes,
    const double[::1] xlogx,
    const double[::1] log_factorial,
    double[::1] out,
):
    """The mean of Σ n ln(n / m) over the class counts n of m samples drawn from a stratum.

    `out` runs over the strata of ``sizes[stratum, class]``, and in each over m from 0 to its size.
    """
    cdef Py_ssize_t stratum, k, at = 0
    cdef int64_t total, m, i
    cdef double mean, share, value
    cdef Fourfold table
    with nogil:
        for stratum in range(sizes.shape[0]):
            total = 0
            for k in range(sizes.shape[1]):
                total += sizes[stratum, k]
            for m in range(total + 1):
                value = -xlogx[m]
                for k in range(sizes.shape[1]):
                    share = <double> sizes[stratum, k] / total
                    mean = m * share
                    if mean > SMALL_MEAN:
                        value += mean * log(mean) + (1 - share) * (total - m) / (2 * (total - 1))
                        continue
                    table = fourfold(m, sizes[stratum, k], total)
                    for i in range(max(table.low, 2), min(table.high, 4 * SMALL_MEAN) + 1):
                        value += xlogx[i] * exp(-over_cells(&log_factorial[0], table, i))
                out[at] = value
                at += 1


cdef inline void screen_one(
    const int32_t *counts, Py_ssize_t strata, int width, int classes,
    const int64_t *starts, const double *xlogx, const double *expected, double *out,
) noexcept nogil:
    cdef int32_t[MAX_CLASSES] columns
    cdef double g2 = 0, mean = 0, cells, means
    cdef Py_ssize_t stratum
    cdef int _code, k, row, total
    for stratum in range(strata):
        cells, means, total = 0, 0, 0
        for k in range(classes):
            columns[k] = 0
        for _code in range(width):
            row = 0
            for k in range(classes):
                row += counts[k]
                columns[k] += counts[k]
                cells += xlogx[counts[k]]
            cells -= xlogx[row]
            means += expected[starts[stratum] + row]
            total += row
            counts += classes
        for k in range(classes):
            cells -= xlogx[columns[k]]
        g2 += cells + xlogx[total]
        mean += means - expected[starts[stratum] + total]
    out[0], out[1] = 2 * g2, 2 * mean


def screen(
    const int32_t[:, :, :, ::1] counts,
    const int64_t[::1] starts,
    const double[::1] xlogx,
    const double[::1] expected,
    double[:, ::1] out,
):
    """out[variable] = G² of ``counts[variable, stratum, code, class]``, and its null mean.

    `expected` comes from `expect`, and `starts` says where each stratum begins in it.
    """
    cdef Py_ssize_t i, strata = counts.shape[1]
    cdef int width = counts.shape[2], classes = counts.shape[3]
    cdef const int32_t *table
    with nogil:
        for i in range(counts.shape[0]):
            table = &counts[i, 0, 0, 0]
            if width == 3 and classes == 2:
                screen_one(table, strata, 3, 2, &starts[0], &xlogx[0], &expected[0], &out[i, 0])
            else:
                screen_one(
                    table, strata, width, classes, &starts[0], &xlogx[0], &expected[0], &out[i, 0]
                )


cdef void tilt(
    Point *points, const int64_t *starts, Py_ssize_t parts, double t, double *cumulants
) noexcept nogil:
    """The cumulant generating function of the parts' sum at t, and three of its derivatives."""
    cdef Py_ssize_t part, i
    cdef double top, mass, mean, second, third, gap
    for i in range(4):
        cumulants[i] = 0
    for part in range(parts):
        top, mass, mean, second, third = -INFINITY, 0, 0, 0, 0
        for i in range(starts[part], starts[part + 1]):
            points[i].weight = points[i].log_p + t * points[i].g2
            top = max(top, points[i].weight)
        for i in range(starts[part], starts[part + 1]):
            gap = points[i].weight - top
            points[i].weight = exp(gap) if gap > -60 else 0
            mass += points[i].weight
            mean += points[i].weight * points[i].g2
        mean /= mass
        for i in range(starts[part], starts[part + 1]):
            gap = points[i].g2 - mean
            second += points[i].weight * gap * gap
            third += points[i].weight * gap * gap * gap
        cumulants[0] += top + log(mass)
        cumulants[1] += mean
        cumulants[2] += second / mass
        cumulants[3] += third / mass


cdef double solve(
    Point *points, const int64_t *starts, Py_ssize_t parts, double g2, double *cumulants
) noexcept nogil:
    """From the cumulants at 0, go to the t at which the tilted mean is g2, if that is above 0."""
    cdef double t = 0, low = 0, high = INFINITY, gap
    for _ in range(60):
        gap = g2 - cumulants[1]
        if cumulants[2] < 1e-12 and gap > -1e-6 or fabs(gap) < 1e-4 * sqrt(cumulants[2]):
            break
        if gap > 0:
            low = t
        elif t == 0:
            break
        else:
            high = t
        # Newton's step for 1 / mean, which is a straight line in t if the law is χ².
        t = min(t + gap * cumulants[1] / (g2 * cumulants[2]), 2 * t + 1)
        if not low < t < high:
            t = (low + high) / 2
        tilt(points, starts, parts, t, cumulants)
    return t


def saddlepoint(
    const int64_t[:, ::1] tables, const double[::1] xlogx, const double[::1] log_factorial
):
    """Tilt the law of the summed G² of 2 x 2 tables until its mean is the observed sum.

    A table is (first cell, first row, first column, total). Returns G², its null mean, the log
    probability of these very tables, the tilt t, and K(t), K'(t), K''(t) and K'''(t).
    """
    cdef Py_ssize_t parts = tables.shape[0], part, i
    cdef Arena arena = Arena()
    cdef Fourfold *margins = <Fourfold *> arena.take(parts * sizeof(Fourfold))
    cdef int64_t *starts = <int64_t *> arena.take((parts + 1) * sizeof(int64_t))
    cdef Fourfold table
    cdef double[4] cumulants
    cdef double g2 = 0, log_p = 0, mean, t
    cdef int64_t first
    for part in range(parts):
        table = margins[part] = fourfold(tables[part, 1], tables[part, 2], tables[part, 3])
        starts[part + 1] = starts[part] + (table.high - table.low) // table.stride + 1
    cdef Point *points = <Point *> arena.take(starts[parts] * sizeof(Point))
    with nogil:
        for part in range(parts):
            table = margins[part]
            g2 += 2 * over_cells(&xlogx[0], table, tables[part, 0])
            log_p -= over_cells(&log_factorial[0], table, tables[part, 0])
            # The steps pass through the observed count, whichever cell is called the first.
            first = table.low + (tables[part, 0] - table.low) % table.stride
            for i in range(starts[part], starts[part + 1]):
                points[i] = Point(0, -INFINITY, 0)
                if first <= table.high:
                    points[i].g2 = 2 * over_cells(&xlogx[0], table, first)
                    points[i].log_p = log(table.stride)
                    points[i].log_p -= over_cells(&log_factorial[0], table, first)
                first += table.stride
        tilt(points, starts, parts, 0, cumulants)
        mean = cumulants[1]
        t = solve(points, starts, parts, g2, cumulants)
    return max(g2, 0), mean, log_p, t, cumulants[0], cumulants[1], cumulants[2], cumulants[3]
