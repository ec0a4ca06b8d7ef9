# Completes the tables of a group of sets by subtraction, and bounds their scores from above.
#
# Take any class shares p. A cell with counts m_k that sum to M has the divergence
# D(m) = sum_k m_k ln(m_k / (M p_k)). The bounds need no logarithm:
#
# 1. With two classes, D = M t² g(t) for t = m_1 / M - p_1, where
#    g(t) = integral over s in [0, 1] of (1 - s) / ((p_1 + st)(p_0 - st)). The integrand is convex
#    in t, so g lies under its two chords from t = 0 to the ends, t = -p_1 and t = p_0.
#    With more, D = sum_k M p_k t_k² g(t_k) for t_k = m_k / (M p_k) - 1, where g is convex and falls
#    from g(-1) = 1 through g(0) = 1/2. So g(t) <= max(1, 1 - t) / 2.
# 2. G² <= 2 sum D over the cells, because the table's own class shares make that sum smallest.
# 3. The BOOST statistic is the least such sum over additive models of p, so it is at most the sum
#    in which p depends on one variable alone.
# 4. For the Bayes factor let m = counts + prior a. In Stirling's formula the remainder falls ever
#    more slowly, so leaving it out can only raise a cell's score, to
#    D(m) - D(a) - ln(R(m) / R(a)) / 2 + sum_k count_k ln p_k, where R(m) = prod_k m_k / M.
#    The empty set's score is the same expression, remainder included. Less its first and last terms
#    that falls with every count, so it is least on all the data. Taking p from all the data makes
#    its first term zero there, and the last terms cancel. The bits of a float are a lower bound on
#    its logarithm.
#
# 5. With a p for each cell of the other variables, 2 and 4 bound in the same way what the last
#    variable adds to them.
#
# Rounding is covered by `inflation` and by the margins in `set_reference` and `upper_bound`.

from libc.math cimport log
from libc.stdint cimport int32_t

from pyepi._ext.tables.scores cimport MAX_CLASSES, Scorer
from pyepi._ext.simd cimport (
    RECIPROCAL_ERROR, float_bits, maximum, reciprocal, splat, splat_float, to_float, vf, vu,
)


cdef enum Mode:
    ROUGH  # the divergence, with g's greatest value in place of its chords
    DIVERGENCE
    BAYES
    SQUARES  # of cells that hold a weight and a residual for each equation: R² / W
    STORE  # write the tables out


cdef struct Reference:
    float share[MAX_CLASSES]
    float inverse[MAX_CLASSES]
    float centre, left, right, greatest  # the chords, and their highest point
    float pseudo[MAX_CLASSES]
    float scale[MAX_CLASSES]  # makes each factor of R(m) / R(a) one in an empty cell
    float few  # so many samples keep a product of those factors within a float
    double per_cell, constant  # added to the bound
    double rounding  # the most that floats can lose, per sample


cdef struct Sets:
    # The sets of one group. Their last two variables are v and z; the others make the contexts.
    const vf *parent  # parent[context, class, 1 + slot], summed over v
    const vf *minor  # the same for each counted level of v, `step` apart
    Py_ssize_t contexts, stride, step, slot
    int v_levels, z_levels
    bint v_missing, z_missing
    const Reference *references  # one for each level of v, or if v has only one, each context
    bint by_context
    double constant, per_cell  # what the references add to the bound
    vf *scratch
    vf *tables  # tables[context, level of v, level of z, class]


cdef struct Sums:
    const Reference *references  # of the context at hand
    vf *tables
    vf divergence
    vf product  # of R(m) / R(a), since it was last added to `logs`
    vu logs  # log2 of such products, in 1024ths
    bint large  # the context's product could overflow, which would loosen the bound
    Py_ssize_t cells


cdef inline double inflation() noexcept nogil:
    """The reciprocal's error, with room to spare."""
    return 1 + 2.0 ** -8


cdef inline void set_reference(
    Reference *ref, const double *sizes, int classes, double n
) noexcept nogil:
    """Take the shares from positive class `sizes`. The data has n samples."""
    cdef double total = 0, p, q, least = 1
    cdef int k
    for k in range(classes):
        total += sizes[k]
    for k in range(classes):
        ref.share[k], ref.inverse[k] = sizes[k] / total, total / sizes[k]
        least = min(least, ref.share[k])
    p = min(ref.share[1], <float> (1 - 2.0 ** -24))
    q, ref.share[1] = 1 - p, p
    ref.centre = inflation() / (2 * p * q)
    ref.left = (ref.centre + log(q) / (p * p)) / p
    ref.right = (-log(p) / (q * q) - ref.centre) / q
    ref.greatest = max(ref.centre, -log(q) / (p * p), -log(p) / (q * q))
    ref.rounding = 3e-7 + 2e-11 / least
    ref.per_cell, ref.constant = 0, 1e-3 + n * ref.rounding


cdef inline void set_prior(
    Reference *ref, Scorer scorer, const int32_t *counts, Py_ssize_t coarse, Py_ssize_t fine
) noexcept nogil:
    """For the gain from splitting class `counts`, under the prior's rows before and after."""
    cdef const double *pseudo = &scorer.pseudo[fine, 0]
    cdef int classes = scorer.classes, k
    cdef double share, n = 0, total = pseudo[classes]
    cdef double[MAX_CLASSES] sizes
    sizes[0] = 0  # the compiler cannot tell that there are classes
    for k in range(classes):
        sizes[k] = counts[k] + scorer.pseudo[coarse, k]
        n += counts[k]
    set_reference(ref, sizes, classes, n)
    ref.few, ref.per_cell = 64 * total / (classes - 1), RECIPROCAL_ERROR + total * ref.rounding
    ref.constant -= scorer.total(counts, 1, coarse)
    for k in range(classes):
        share = 1 - <double> ref.share[1] if classes == 2 and k == 0 else ref.share[k]
        ref.pseudo[k], ref.scale[k] = pseudo[k], 1 / pseudo[k]
        ref.per_cell -= pseudo[k] * log(pseudo[k] / (total * share))
        ref.constant += counts[k] * log(share)
    ref.scale[0] = total / (pseudo[0] * pseudo[1])


cdef inline void set_shares(Reference *ref, const int32_t *counts, int classes) noexcept nogil:
    """Shares near those of class `counts`, but never zero."""
    cdef double[MAX_CLASSES] sizes
    cdef double n = 0
    cdef int k
    for k in range(classes):
        sizes[k] = counts[k] + 0.25
        n += counts[k]
    set_reference(ref, sizes, classes, n)


cdef inline void visit_cell(
    Sums *sums, const vf *counts, int v, int z, int z_levels, int classes, Mode mode
) noexcept nogil:
    cdef const Reference *ref = sums.references + (0 if mode == BAYES else v)
    cdef vf[MAX_CLASSES] m
    cdef vf size, inverse, excess, t, weight
    cdef int k
    if mode == STORE:
        for k in range(classes):
            sums.tables[(v * z_levels + z) * classes + k] = counts[k]
        return
    if mode == SQUARES:
        for k in range(0, classes - 1, 2):
            inverse = reciprocal(maximum(counts[k], splat_float(1)))
            sums.divergence += counts[k + 1] * counts[k + 1] * inverse
        return
    for k in range(classes):
        m[k] = counts[k] + ref.pseudo[k] if mode == BAYES else counts[k]
    size = m[0] + m[1]
    for k in range(2, classes):
        size += m[k]
    inverse = reciprocal(size if mode == BAYES else maximum(size, splat_float(1)))
    if classes == 2:
        excess = m[1] - size * ref.share[1]
        t = excess * inverse
        if mode == ROUGH:
            sums.divergence += excess * t
        else:
            weight = maximum(t * ref.left + ref.centre, t * ref.right + ref.centre)
            sums.divergence += excess * t * weight
    else:
        for k in range(classes):
            excess = m[k] - size * ref.share[k]
            t = excess * inverse * ref.inverse[k]
            weight = maximum(splat_float(0.5), splat_float(0.5) - splat_float(0.5) * t)
            sums.divergence += excess * t * weight
    if mode == BAYES:
        sums.product *= m[0] * ref.scale[0] * (m[1] * inverse)
        for k in range(2, classes):
            sums.product *= m[k] * ref.scale[k]
        if sums.large and (classes > 3 or z_levels > 16):
            take_logarithm(sums)


cdef inline void take_logarithm(Sums *sums) noexcept nogil:
    sums.logs += (float_bits(sums.product) >> 13) - (127 << 10)
    sums.product = splat_float(1)


cdef inline void visit_level(
    const Sets *sets, Sums *sums, vf *rest, Py_ssize_t context, int v, bint real,
    int z_levels, int classes, Mode mode,
) noexcept nogil:
    """Take a counted level of v out of rest[z, class], and visit its cells if it is `real`."""
    cdef const vf *line = sets.minor + (v - 1) * sets.step + context * classes * sets.stride
    cdef vf[MAX_CLASSES] first, cell
    cdef int z, k
    for k in range(classes):
        first[k] = line[k * sets.stride]
        if sets.z_missing:
            first[k] -= line[k * sets.stride + sets.slot + z_levels]
    for z in range(1, z_levels):
        for k in range(classes):
            cell[k] = line[k * sets.stride + sets.slot + z]
            first[k] -= cell[k]
            rest[z * classes + k] -= cell[k]
        if real:
            visit_cell(sums, cell, v, z, z_levels, classes, mode)
    for k in range(classes):
        rest[k] -= first[k]
    if real:
        visit_cell(sums, first, v, 0, z_levels, classes, mode)
        if mode == BAYES and sums.large:
            take_logarithm(sums)


cdef inline Sums visit_cells(
    const Sets *sets, vf *rest, int v_levels, int z_levels, int classes, Mode mode
) noexcept nogil:
    cdef Sums sums
    cdef Py_ssize_t context
    cdef const vf *line
    cdef float samples
    cdef int v, z, k
    sums.divergence, sums.logs, sums.cells = splat_float(0), splat(0), 0
    sums.product = splat_float(1)
    for context in range(sets.contexts):
        line, samples = sets.parent + context * classes * sets.stride, 0
        for k in range(classes):
            samples += (<const float *> (line + k * sets.stride))[0]
        if samples == 0 and mode != STORE and mode != SQUARES:
            continue
        sums.references = sets.references + (context if v_levels == 1 and sets.by_context else 0)
        sums.large = samples > sums.references.few
        sums.tables = sets.tables + context * v_levels * z_levels * classes
        for k in range(classes):
            rest[k] = line[k * sets.stride]
            if sets.z_missing:
                rest[k] -= line[k * sets.stride + sets.slot + z_levels]
            for z in range(1, z_levels):
                rest[z * classes + k] = line[k * sets.stride + sets.slot + z]
                rest[k] -= rest[z * classes + k]
        if sets.v_missing:
            visit_level(sets, &sums, rest, context, v_levels, False, z_levels, classes, mode)
        for v in range(1, v_levels):
            visit_level(sets, &sums, rest, context, v, True, z_levels, classes, mode)
        for z in range(z_levels):
            visit_cell(&sums, rest + z * classes, 0, z, z_levels, classes, mode)
        if mode == BAYES:
            take_logarithm(&sums)
        sums.cells += v_levels * z_levels
    return sums


cdef inline Sums visit(const Sets *sets, int classes, Mode mode) noexcept nogil:
    """One loop, compiled again with constants for the usual shapes."""
    cdef vf[9] registers
    cdef Sets pairs
    if sets.v_levels == 3 and sets.z_levels == 3:
        if classes == 2 and sets.contexts == 1 and mode != STORE:
            pairs = sets[0]
            pairs.contexts = 1
            return visit_cells(&pairs, registers, 3, 3, 2, mode)
        if classes == 2:
            return visit_cells(sets, registers, 3, 3, 2, mode)
        if classes == 3:
            return visit_cells(sets, registers, 3, 3, 3, mode)
    if sets.v_levels == 1 and sets.z_levels == 3 and classes == 2:
        return visit_cells(sets, registers, 1, 3, 2, mode)
    if classes == 2:
        return visit_cells(sets, sets.scratch, sets.v_levels, sets.z_levels, 2, mode)
    return visit_cells(sets, sets.scratch, sets.v_levels, sets.z_levels, classes, mode)


cdef inline vf total(const Sets *sets, const Sums *sums, int classes, float weight) noexcept nogil:
    cdef float inflate = inflation() + sums.cells * classes * 2.0 ** -23
    cdef float constant = sets.constant + sums.cells * sets.per_cell
    return sums.divergence * (inflate * weight) + constant


cdef inline vf upper_bound(const Sets *sets, int classes, bint bayes) noexcept nogil:
    """At least the log Bayes factor of each set, or else its G² or BOOST statistic."""
    cdef Sums sums = visit(sets, classes, BAYES) if bayes else visit(sets, classes, DIVERGENCE)
    cdef vf bound = total(sets, &sums, classes, 1)
    if bayes:
        return bound - to_float(sums.logs) * <float> (0.346573 / 1024)  # ln(2) / 2
    return bound + bound


cdef inline vf rough_bound(const Sets *sets, float greatest) noexcept nogil:
    """A looser bound on G² or BOOST with two classes, in two thirds of the time."""
    cdef Sums sums = visit(sets, 2, ROUGH)
    return total(sets, &sums, 2, greatest) * splat_float(2)


cdef inline vf squares_bound(const Sets *sets, int classes) noexcept nogil:
    """At least the sum of R² / W."""
    return visit(sets, classes, SQUARES).divergence * <float> inflation()


cdef inline void store_tables(const Sets *sets, int classes) noexcept nogil:
    visit(sets, classes, STORE)
