"""The model with every term but the highest, and what sparse cells do to a deviance.

With the class as one more axis, that model fixes the sum along every line of the table. Iterative
proportional fitting finds it.
"""

from libc.math cimport INFINITY, fabs, log, pow, sqrt
from libc.stdint cimport int32_t

from pyepi._ext.arena cimport Arena
from pyepi._ext.tables.scores cimport MAX_ORDER, Table

cdef int MAX_SWEEPS = 4096
cdef double TOLERANCE = 1e-7


cdef struct Line:
    double observed
    double fitted
    double factor  # that makes it fit
    Py_ssize_t entries


cdef Py_ssize_t room_to_fit(int order, Py_ssize_t size) noexcept nogil:
    """Bytes of scratch for a table of `size` counts."""
    return size * (sizeof(Entry) + (order + 1) * (sizeof(Line) + sizeof(Line *)))


cdef double fit(
    const Table *table, int classes, double floor, void *room, Py_ssize_t *free
) noexcept nogil:
    """The deviance, or as soon as that is known to be below `floor`, some value below it.

    Leaves at the start of `room` the `free` entries that the line sums do not settle.
    """
    cdef int axes = table.order + 1, axis, k
    cdef Py_ssize_t size = table.cells * classes, n = 0, cell, step = 1, length, place, i
    cdef Entry *entries = <Entry *> room
    cdef Line *lines = <Line *> (entries + size)
    cdef Line **through = <Line **> (lines + axes * size)  # the lines through each entry
    cdef Line *starts[MAX_ORDER + 2]  # of the lines along each axis, which lie last axis first
    cdef int32_t samples
    for cell in range(table.cells):
        samples = 0
        for k in range(classes):
            samples += table.counts[cell * classes + k]
        for k in range(classes if samples else 0):
            entries[n] = Entry(table.counts[cell * classes + k], 1, 1, 1, cell * classes + k)
            n += 1
    for axis in range(axes - 1, -1, -1):
        length = classes if axis == table.order else table.shape[axis]
        for i in range(n):
            place = entries[i].place
            through[i * axes + axis] = lines + place // (step * length) * step + place % step
        starts[axis + 1] = lines
        lines += size // length
        step *= length
    starts[0] = lines
    free[0] = peel(entries, through, n, axes)
    return iterate(entries, through, starts, free[0], axes, floor)


cdef Py_ssize_t peel(Entry *entries, Line **through, Py_ssize_t n, int axes) noexcept nogil:
    """Drop the entries that are fitted exactly: those alone in a line, or in a line of zeros.

    Iterating would only creep toward their values.
    """
    cdef Py_ssize_t i, kept
    cdef int axis
    cdef Line *line
    while True:
        for i in range(n * axes):
            through[i][0] = Line(0, 0, 0, 0)
        for i in range(n):
            for axis in range(axes):
                through[i * axes + axis].observed += entries[i].observed
                through[i * axes + axis].entries += 1
        kept = 0
        for i in range(n):
            for axis in range(axes):
                line = through[kept * axes + axis] = through[i * axes + axis]
                if line.observed == 0 or line.entries == 1:
                    break
            else:
                entries[kept] = entries[i]
                kept += 1
        if kept == n:
            return n
        n = kept


cdef inline void scale_lines(
    Entry *entries, Line **through, Line **starts, Py_ssize_t n, int axes
) noexcept nogil:
    """One sweep. The pass that scales along one axis also sums along the next."""
    cdef Line **own
    cdef Line *line
    cdef double fitted
    cdef Py_ssize_t i
    cdef int axis
    for i in range(n):
        through[i * axes].fitted += entries[i].fitted
    for axis in range(axes):
        line = starts[axis + 1]
        while line < starts[axis]:
            if line.fitted:
                line.factor, line.fitted = line.observed / line.fitted, 0
            line += 1
        for i in range(n):
            own = through + i * axes + axis
            fitted = entries[i].fitted = entries[i].fitted * own[0].factor
            if axis + 1 < axes:
                own[1].fitted += fitted


cdef double iterate(
    Entry *entries, Line **through, Line **starts, Py_ssize_t n, int axes, double floor
) noexcept nogil:
    """Sweep with momentum, which turns the slow creep toward a fitted zero into a geometric one.

    Every iterate is in the model, so its deviance is an upper bound on the answer.
    """
    cdef double deviance = INFINITY, before, agreement
    cdef int sweep
    cdef Py_ssize_t i
    cdef Entry *entry
    for sweep in range(1, MAX_SWEEPS + 1):
        scale_lines(entries, through, starts, n, axes)
        if sweep < 4 or sweep % 8 == 0:
            before, deviance = deviance, 0
            for i in range(n):
                entry = entries + i
                if entry.observed:
                    deviance += 2 * entry.observed * log(entry.observed / entry.fitted)
            if deviance < floor or fabs(before - deviance) < TOLERANCE or sweep == MAX_SWEEPS:
                break
        agreement = 0  # of this sweep with the direction of travel
        for i in range(n if sweep > 2 else 0):
            entry = entries + i
            if entry.fitted < 1e-100:
                agreement = 0
                break
            agreement += (entry.fitted - entry.start) * (entry.fitted / entry.last - 1)
        for i in range(n):
            entry = entries + i
            entry.start = entry.fitted * (entry.fitted / entry.last if agreement > 0 else 1)
            entry.last, entry.fitted = entry.fitted, entry.start
    return max(deviance, 0)


cdef double[140] XLOGX
XLOGX[:] = [x * log(x) if x else 0 for x in range(140)]


cdef double mean_deviance(double n, double p) noexcept nogil:
    """E[2 X ln(X / np)] for binomial X. Over a cell's classes it tends to their number less 1."""
    cdef double mean = n * p, q = 1 - p, rare = min(p, q), chance, total = 0
    cdef int x
    if rare <= 0:
        return 0
    if mean > 50:
        return q + (q * q / 2 - q * (q - p) / 3) / mean
    chance = pow(1 - rare, n)
    for x in range(<int> min(n, n * rare + 10 * sqrt(n * rare) + 15) + 1):
        total += chance * XLOGX[x if p <= q else <int> n - x]
        chance *= (n - x) / (x + 1) * rare / (1 - rare)
    return 2 * (total - mean * log(mean))


def interaction(const int32_t[:, ::1] counts, shape, double[::1] deviance, double[:, ::1] fitted):
    """Fit each row of `counts`, a table of this `shape` and then the classes."""
    cdef Table table
    cdef Arena arena = Arena()
    cdef int classes = shape[len(shape) - 1], axis
    cdef Py_ssize_t row, i, free
    cdef Entry *entries = <Entry *> arena.take(room_to_fit(len(shape) - 1, counts.shape[1]))
    table.order, table.cells = len(shape) - 1, counts.shape[1] // classes
    for axis in range(table.order):
        table.shape[axis] = shape[axis]
    with nogil:
        for row in range(counts.shape[0]):
            table.counts = &counts[row, 0]
            deviance[row] = fit(&table, classes, -1, entries, &free)
            for i in range(counts.shape[1]):
                fitted[row, i] = counts[row, i]
            for i in range(free):
                fitted[row, entries[i].place] = entries[i].fitted


def mean_deviances(const double[:, ::1] expected, double[::1] out):
    """The mean deviance of each cell, if its samples fall in classes as expected[cell] says."""
    cdef Py_ssize_t cell, k
    cdef double n
    with nogil:
        for cell in range(expected.shape[0]):
            n, out[cell] = 0, 0
            for k in range(expected.shape[1]):
                n += expected[cell, k]
            for k in range(expected.shape[1] if n > 0.5 else 0):
                out[cell] += mean_deviance(<int> (n + 0.5), expected[cell, k] / n)
