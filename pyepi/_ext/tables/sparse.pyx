"""The far tail of a deviance in a sparse table of two classes, by a double saddlepoint.

Each cell's cases are binomial, so its deviance has a cumulant function that is cheap to list. The
test conditions on the sums that the null model fixes. That takes a tilt η of each cell, which keeps
those sums at their values, and a ratio of determinants for their density (Skovgaard 1987):

    K(t) = Σ ln E exp(t D + η (y − mean)) − ½ ln det(Xᵀ V X) − the same at t = 0

In a full table this is the cumulant function of χ².
"""

from libc.math cimport INFINITY, M_SQRT1_2, NAN, erfc, exp, fabs, isnan, lgamma, log, sqrt

from pyepi._ext.arena cimport Arena

cdef enum:
    MOST_POINTS = 512  # of one cell

# A cell's outcomes are listed up to this many times the table's deviance. Further ones make a
# tilted law too peaked for the normal density: with 9, a table of 20 cases passes too often.
cdef double REACH = 4
cdef double SETTLED = 1e-7  # a cell that expects less of a class than this cannot vary
cdef double STEEPEST = 0.75  # tilt t. Only a table at the end of its range would go further
cdef double STEP = 1e-3  # of t, for derivatives


cdef struct Point:  # one outcome of a cell
    double excess, deviance, log_p


cdef struct Law:
    int cells, columns
    Point *points  # [cell, MOST_POINTS]
    int *sizes  # how many points each cell has
    double *basis  # [column, cell], orthonormal
    double *tilt  # by column
    double *step
    double *matrix  # [column, column]


cdef inline double xlogy(double x, double mean) noexcept nogil:
    return x * log(x / mean) if x > 0 else 0


cdef int list_points(Point *points, double controls, double cases, double reach) noexcept nogil:
    """Sums over a smooth law lose nothing by steps of one standard deviation."""
    cdef double n = <int> (controls + cases + 0.5), share = cases / (controls + cases), deviance, y
    cdef int stride = max(1, <int> sqrt(n * share * (1 - share))), count = 0, side
    for side in range(2):
        y = <int> (n * share) + side * stride
        while 0 <= y <= n and count < (side + 1) * MOST_POINTS // 2:
            deviance = 2 * (xlogy(y, n * share) + xlogy(n - y, n * (1 - share)))
            points[count] = Point(
                y - n * share,
                deviance,
                y * log(share / (1 - share)) - lgamma(y + 1) - lgamma(n - y + 1),
            )
            count += 1
            if deviance > reach:
                break
            y += stride if side else -stride
    return count


cdef void add_column(Law *law) noexcept nogil:
    """Keep the next column of the basis, unless the others span it."""
    cdef double *new = law.basis + law.columns * law.cells
    cdef double overlap, size = 0
    cdef int column, cell
    for column in range(law.columns):
        overlap = 0
        for cell in range(law.cells):
            overlap += new[cell] * law.basis[column * law.cells + cell]
        for cell in range(law.cells):
            new[cell] -= overlap * law.basis[column * law.cells + cell]
    for cell in range(law.cells):
        size += new[cell] * new[cell]
    if size > 1e-10:
        for cell in range(law.cells):
            new[cell] /= sqrt(size)
        law.columns += 1


cdef double tilted(Law *law, double t) noexcept nogil:
    """Σ ln E exp(...) at the present tilt. Its gradient goes to `step`, its Hessian to `matrix`."""
    cdef double total = 0, eta, top, mass, mean, square, weight
    cdef const Point *points
    cdef const double *x
    cdef int cell, i, j, columns = law.columns, cells = law.cells
    for i in range(columns):
        law.step[i] = 0
        for j in range(i + 1):
            law.matrix[i * columns + j] = 0
    for cell in range(cells):
        points, x = law.points + cell * MOST_POINTS, law.basis + cell
        eta, top, mass, mean, square = 0, -INFINITY, 0, 0, 0
        for i in range(columns):
            eta += law.tilt[i] * x[i * cells]
        for i in range(law.sizes[cell]):
            top = max(top, points[i].log_p + t * points[i].deviance + eta * points[i].excess)
        for i in range(law.sizes[cell]):
            weight = exp(points[i].log_p + t * points[i].deviance + eta * points[i].excess - top)
            mass += weight
            mean += weight * points[i].excess
            square += weight * points[i].excess * points[i].excess
        total, mean = total + top + log(mass), mean / mass
        weight = max(square / mass - mean * mean, 1e-12)
        for i in range(columns):
            law.step[i] += mean * x[i * cells]
            for j in range(i + 1):
                law.matrix[i * columns + j] += weight * x[i * cells] * x[j * cells]
    return total


cdef double newton_step(Law *law, double *decrement) noexcept nogil:
    """Turn the gradient into the step, by Cholesky's method. Gives ½ ln det of the Hessian."""
    cdef double *a = law.matrix
    cdef double half_log = 0
    cdef int n = law.columns, i, j, k
    decrement[0] = 0
    for i in range(n):
        for j in range(i + 1):
            for k in range(j):
                a[i * n + j] -= a[i * n + k] * a[j * n + k]
            if j < i:
                a[i * n + j] /= a[j * n + j]
                law.step[i] -= a[i * n + j] * law.step[j]
        a[i * n + i] = sqrt(max(a[i * n + i], 1e-14))
        law.step[i] /= a[i * n + i]
        half_log += log(a[i * n + i])
        decrement[0] += law.step[i] * law.step[i]
    for i in range(n - 1, -1, -1):
        for j in range(i + 1, n):
            law.step[i] -= a[j * n + i] * law.step[j]
        law.step[i] /= a[i * n + i]
    return half_log


cdef double cumulant(Law *law, double t) noexcept nogil:
    """K(t), but for its value at 0. NaN if the tilt does not settle."""
    cdef double total, half_log, decrement, longest, damping
    cdef int i
    for _ in range(200):
        total = tilted(law, t)
        half_log = newton_step(law, &decrement)
        if decrement < 1e-14:
            return total - half_log
        longest = 0
        for i in range(law.columns):
            longest = max(longest, fabs(law.step[i]))
        longest = max(longest, sqrt(decrement))
        damping = 1 if longest < 0.25 else 1 / (1 + longest)
        for i in range(law.columns):
            law.tilt[i] -= damping * law.step[i]
    return NAN


cdef double log_tail(Law *law, double deviance) noexcept nogil:
    """Barndorff-Nielsen's approximation, and never more than Chernoff's bound."""
    cdef double origin = cumulant(law, 0), t = 0.4, low = 0, high = STEEPEST
    cdef double below, here, above, mean, variance, exponent, root, z
    for _ in range(40):
        here = cumulant(law, t)
        below, above = cumulant(law, t - STEP), cumulant(law, t + STEP)
        mean, variance = (above - below) / (2 * STEP), (above - 2 * here + below) / (STEP * STEP)
        exponent = t * deviance - (here - origin)
        if isnan(variance):
            return NAN
        if variance > 0 and fabs(deviance - mean) < 1e-4 * sqrt(variance):
            break
        low, high = (t, high) if mean < deviance else (low, t)
        if high - low < 1e-6:
            return -exponent
        # Newton's step for 1 / mean, which is a straight line in t if the law is χ².
        t += (deviance - mean) * mean / (deviance * variance)
        if not low < t < high:
            t = (low + high) / 2
    if exponent < 1:
        return NAN
    root = sqrt(2 * exponent)
    z = root + log(t * sqrt(variance) / root) / root
    return min(log(erfc(z * M_SQRT1_2) / 2), -exponent)


def log_tails(
    const double[::1] deviances,
    const double[:, :, ::1] expected,
    const double[:, :] basis,
    double[::1] out,
):
    """ln p of each deviance, or NaN, under ``expected[set, cell, class]`` of this model's basis."""
    cdef Py_ssize_t cells = expected.shape[1], columns = basis.shape[1], row, cell, column
    cdef Arena arena = Arena()
    cdef Law law
    cdef Py_ssize_t *varying = <Py_ssize_t *> arena.take(cells * sizeof(Py_ssize_t))
    law.points = <Point *> arena.take(cells * MOST_POINTS * sizeof(Point))
    law.sizes = <int *> arena.take(cells * sizeof(int))
    law.basis = <double *> arena.take((cells + columns + 2) * columns * sizeof(double))
    law.matrix = law.basis + cells * columns
    law.tilt, law.step = law.matrix + columns * columns, law.matrix + (columns + 1) * columns
    with nogil:
        for row in range(expected.shape[0]):
            law.cells = law.columns = 0
            for cell in range(cells):
                if min(expected[row, cell, 0], expected[row, cell, 1]) > SETTLED:
                    law.sizes[law.cells] = list_points(
                        law.points + law.cells * MOST_POINTS,
                        expected[row, cell, 0], expected[row, cell, 1], REACH * deviances[row],
                    )
                    varying[law.cells], law.cells = cell, law.cells + 1
            for column in range(columns):
                law.tilt[column] = 0
                for cell in range(law.cells):
                    law.basis[law.columns * law.cells + cell] = basis[varying[cell], column]
                add_column(&law)
            out[row] = log_tail(&law, deviances[row]) if law.columns < law.cells else NAN
