"""Score tests of a set's highest term, from each cell's sum of residuals R and of weights W.

The *direction* x is the tested contrast: a value for each cell, from which every lower term has
been taken out. The plain statistic is (Σ R x)² / Σ W x². In a cell of few samples that is far from
χ², so the *tail statistic* is twice the large-deviation rate, max of t Σ R x − Σ W K(t x), where K
is the cumulant function of one residual. For normal residuals the two are equal.

A *curve* tables 2 K(u) / u² at even steps of u / (1 + |u|), from -1 to 1.
"""

from libc.math cimport copysign, exp, fabs
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy

cdef enum:
    MOST_FREE = 64
    MOST_LEVELS = 256
    CACHED_SAMPLES = 256  # whose values every set adds in turn

# Unlinked variables settle in three sweeps, and a pair in close LD in hundreds. Larger sets are cut
# short, which can only raise a statistic.
cdef int PAIR_SWEEPS = 500, LARGER_SWEEPS = 40
cdef double SETTLED = 1e-6  # a sweep that takes out less than this share is the last
cdef double REPEATS = 1e-9  # a product with no more than this share left repeats the lower terms
cdef double NEARLY_NORMAL = 0.02
cdef double GOLDEN = 0.6180339887498949
cdef double LOWEST = -9, HIGHEST = 1.5  # ln of t, over its value for normal residuals
cdef int SECTIONS = 14
cdef double FAR = 31  # K(u) / u is then nearly the most extreme residual


cdef int free_cells(const Shape *shape, const double *weights) noexcept nogil:
    """The degrees of freedom, at least 1.

    A contrast is fixed by its values in the *free* cells, which share no level with the heaviest.
    Each other cell that is empty constrains it. Past MOST_FREE, those constraints are left out.
    """
    cdef int[MAX_ORDER] level, heaviest
    cdef uint64_t[MAX_ORDER][MOST_LEVELS] with_level  # a bit for each free cell that has it
    cdef uint64_t[MOST_FREE] basis
    cdef uint64_t row
    cdef Py_ssize_t cell, best = 0
    cdef int axis, i, count = 0, rank = 0
    cdef bint is_free
    if shape.order == 1:
        for cell in range(shape.cells):
            count += weights[cell] > 0
        return max(count - 1, 1)
    if shape.order == 2:
        return free_in_pair(shape.levels[0], shape.levels[1], weights)
    for cell in range(shape.cells):
        if weights[cell] > weights[best]:
            best = cell
    for axis in range(shape.order - 1, -1, -1):
        level[axis], heaviest[axis] = 0, best % shape.levels[axis]
        best //= shape.levels[axis]
        for i in range(shape.levels[axis]):
            with_level[axis][i] = 0
    for cell in range(shape.cells):
        is_free = weights[cell] > 0
        for axis in range(shape.order):
            is_free &= level[axis] != heaviest[axis]
        if is_free and count < MOST_FREE:
            for axis in range(shape.order):
                with_level[axis][level[axis]] |= <uint64_t> 1 << count
        count += is_free
        advance(shape, level)
    if count > MOST_FREE:
        return count
    for cell in range(shape.cells):
        if weights[cell] == 0:
            row = ~<uint64_t> 0
            for axis in range(shape.order):
                if level[axis] != heaviest[axis]:
                    row &= with_level[axis][level[axis]]
            for i in range(rank):  # elimination, modulo 2
                row = min(row, row ^ basis[i])
            if row and rank < count:
                basis[rank], rank = row, rank + 1
        advance(shape, level)
    return max(count - rank, 1)


cdef inline void advance(const Shape *shape, int *level) noexcept nogil:
    """To the levels of the next cell, or from the last to the first."""
    cdef int axis
    for axis in range(shape.order - 1, -1, -1):
        level[axis] += 1
        if level[axis] < shape.levels[axis]:
            return
        level[axis] = 0


cdef int free_in_pair(int rows, int columns, const double *weights) noexcept nogil:
    cdef int row, column, here, count = 1
    for row in range(rows):
        here = 0
        for column in range(columns):
            here += weights[row * columns + column] > 0
        count += max(here - 1, 0)
    for column in range(columns):
        here = 0
        for row in range(rows):
            here |= weights[row * columns + column] > 0
        count -= here
    return max(count, 1)


cdef double sweep(const Shape *shape, const double *weights, double *x) noexcept nogil:
    """Take the weighted mean out of every line of cells, along each axis. Gives Σ W x²."""
    cdef Py_ssize_t step = shape.cells, length, outer, first, level, cell
    cdef double weight, mean, total = 0
    cdef int axis
    for axis in range(shape.order):
        length = shape.levels[axis]
        step //= length
        for outer in range(shape.cells // (step * length)):
            for first in range(outer * step * length, outer * step * length + step):
                weight = mean = 0
                for level in range(length):
                    weight += weights[first + level * step]
                    mean += weights[first + level * step] * x[first + level * step]
                mean = mean / weight if weight > 0 else 0
                for level in range(length):
                    x[first + level * step] -= mean
    for cell in range(shape.cells):
        total += weights[cell] * x[cell] * x[cell]
    return total


cdef double plain_statistic(const Shape *shape, const CellSums *sums, double floor) noexcept nogil:
    """It also sets the direction. Either may be left unfinished once it is sure to miss `floor`."""
    cdef double *x = sums.direction
    cdef double first, last, size, score = 0
    cdef Py_ssize_t cell
    if sums.product:
        memcpy(x, sums.product, shape.cells * sizeof(double))
    else:
        for cell in range(shape.cells):
            x[cell] = sums.residuals[cell] / sums.weights[cell] if sums.weights[cell] > 0 else 0
    first = size = sweep(shape, sums.weights, x)
    for _ in range(PAIR_SWEEPS if shape.order == 2 else LARGER_SWEEPS):
        if not sums.product and size < floor:
            return size
        last, size = size, sweep(shape, sums.weights, x)
        if last - size <= SETTLED * last or size <= REPEATS * first:
            break
    for cell in range(shape.cells):
        score += sums.residuals[cell] * x[cell]
    if size <= REPEATS * max(first, 1):
        for cell in range(shape.cells):
            x[cell] = 0
        return 0
    return score * score / size if sums.product else size


cdef inline double cumulant(Curve curve, double u) noexcept nogil:
    cdef double place = (u / (1 + fabs(u)) + 1) * curve.steps / 2
    cdef Py_ssize_t step = min(<Py_ssize_t> place, curve.steps - 1)
    cdef const double *ratio = curve.ratios + step
    return u * u / 2 * (ratio[0] + (place - step) * (ratio[1] - ratio[0]))


cdef inline double exponent(
    Curve curve, double t, double score, const double *weights, const double *x, Py_ssize_t n
) noexcept nogil:
    cdef double total = t * score
    cdef Py_ssize_t i
    for i in range(n):
        total -= weights[i] * cumulant(curve, t * x[i])
    return 2 * total


cdef double rate(
    Curve curve, double score, const double *weights, const double *x, Py_ssize_t n
) noexcept nogil:
    """The tail statistic of one contrast, by a golden-section search for t."""
    cdef double variance = 0, t, best, other, inner, trial, low = LOWEST, high = HIGHEST
    cdef Py_ssize_t i
    for i in range(n):
        variance += weights[i] * x[i] * x[i]
    if variance <= 0:
        return 0
    t = score / variance
    best = exponent(curve, t, score, weights, x, n)
    if fabs(best - t * score) <= NEARLY_NORMAL * t * score:
        return best
    inner = low + GOLDEN * (high - low)
    best = exponent(curve, t * exp(inner), score, weights, x, n)
    for _ in range(SECTIONS):
        trial = low + high - inner
        other = exponent(curve, t * exp(trial), score, weights, x, n)
        if other > best:
            best, inner, trial = other, trial, inner
        if trial < inner:
            low = trial
        else:
            high = trial
    return max(best, 0)


cdef inline double heavy_enough(Curve curve, double weight, double score) noexcept nogil:
    """A case of little weight is still a sample, so no cell is lighter than its score needs."""
    cdef double far = copysign(FAR, score)
    return max(weight, score * far / max(cumulant(curve, far), 1))


cdef double tail_statistic(const Shape *shape, const CellSums *sums, Curve curve) noexcept nogil:
    """After `plain_statistic`. Where every pattern is tested, each cell is a contrast by itself."""
    cdef const double *x = sums.direction
    cdef double total = 0, one = 1, score, weight
    cdef Py_ssize_t cell
    if sums.product:
        for cell in range(shape.cells):
            total += sums.residuals[cell] * x[cell]
            sums.scratch[cell] = heavy_enough(curve, sums.weights[cell], sums.residuals[cell])
        return rate(curve, total, sums.scratch, x, shape.cells)
    for cell in range(shape.cells):
        score = sums.weights[cell] * x[cell]
        weight = heavy_enough(curve, sums.weights[cell], score)
        total += rate(curve, score, &weight, &one, 1)
    return total


def add_by_cell(const int32_t[:, ::1] cells, const double[:, ::1] values, double[:, :, ::1] sums):
    """Add values[sample, kind] to sums[set, cells[set, sample], kind], unless that cell is -1."""
    cdef Py_ssize_t n = cells.shape[1], kinds = values.shape[1], block, row, sample, kind
    cdef const double *own
    cdef double *totals
    with nogil:
        for block in range((n + CACHED_SAMPLES - 1) // CACHED_SAMPLES):
            for row in range(cells.shape[0]):
                for sample in range(block * CACHED_SAMPLES, min((block + 1) * CACHED_SAMPLES, n)):
                    if cells[row, sample] >= 0:
                        own, totals = &values[sample, 0], &sums[row, cells[row, sample], 0]
                        for kind in range(kinds):
                            totals[kind] += own[kind]


def spread_over_samples(
    const double[:, ::1] values, const int32_t[:, ::1] cells, double[:, ::1] out
):
    """out[set, sample] = values[set, cells[set, sample]], or 0 where that cell is -1."""
    cdef Py_ssize_t row, sample
    with nogil:
        for row in range(cells.shape[0]):
            for sample in range(cells.shape[1]):
                out[row, sample] = values[row, cells[row, sample]] if cells[row, sample] >= 0 else 0


def score_tables(
    const double[:, :, ::1] tables,
    tuple levels,
    const double[:, ::1] products,
    const double[::1] ratios,
    double[:, ::1] directions,
    double[:, ::1] out,
):
    """From tables[set, (weights, residuals), cell], out[set] = the two statistics and the df.

    products[set, cell] is NaN for a set whose every pattern is tested.
    """
    cdef Curve curve = Curve(&ratios[0], ratios.shape[0] - 1)
    cdef Shape shape
    cdef double[::1] scratch = directions[0].copy()
    cdef CellSums sums
    cdef Py_ssize_t row
    sums.scratch = &scratch[0]
    shape.order, shape.cells = len(levels), tables.shape[2]
    for row in range(shape.order):
        shape.levels[row] = levels[row]
    with nogil:
        for row in range(tables.shape[0]):
            sums.weights, sums.residuals = &tables[row, 0, 0], &tables[row, 1, 0]
            sums.product = &products[row, 0] if products[row, 0] == products[row, 0] else NULL
            sums.direction = &directions[row, 0]
            out[row, 0] = plain_statistic(&shape, &sums, 0)
            out[row, 1] = tail_statistic(&shape, &sums, curve)
            out[row, 2] = 1 if sums.product else free_cells(&shape, sums.weights)


def contrast_rate(
    const double[::1] ratios, double score, const double[::1] weights, const double[::1] x
):
    """The tail statistic of a `score`, which sums x times `weights` residuals at each place."""
    cdef Curve curve = Curve(&ratios[0], ratios.shape[0] - 1)
    cdef double found
    with nogil:
        found = rate(curve, score, &weights[0], &x[0], x.shape[0])
    return found
