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
# Rounding is covered by `inflation` and by the margins in `set_reference` and `visit_groups`.

from libc.math cimport log
from libc.stdint cimport int32_t

from pyepi._ext.tables.scores cimport MAX_CLASSES, Scorer
from pyepi._ext.simd cimport (
    RECIPROCAL_ERROR, bits_float, float_bits, maximum, reciprocal, splat, splat_float, to_float, vf,
    vu,
)


cdef enum:
    FEW_CONTEXTS = 9  # so few are seldom empty
    USUAL_SLOTS = 24  # of a panel. The usual loops know its stride, which frees many registers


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


cdef enum Column:  # of a table's lines
    TOTAL
    MISSING
    COUNTED


cdef struct Sets:
    # The sets of one panel. Their last two members are v and z; the others make the contexts.
    const vf *parent  # parent[context, class, 1 + slot], summed over v
    const vf *minor  # the same for each counted level of v, `step` apart
    Py_ssize_t contexts, stride, step
    # In the first contexts, where u has level 0, `minor` is left out. It is `without_u`, less the
    # contexts of u's counted levels.
    const vf *without_u  # without_u[counted level of v, context, class, 1 + slot]
    Py_ssize_t left_out
    int u_minors
    Py_ssize_t first, lanes, groups  # its first lane in the batch, and how many are in use
    int v_levels, z_levels
    bint v_missing, z_missing


cdef struct Screen:
    Reference *references  # one for each level of v, or if v has only one, each context
    bint by_context
    double constant, per_cell  # what the references add to the bound
    float greatest  # of their chords
    vf *scratch
    vf *tables  # of one group: tables[context, level of v, level of z, class]
    vf *bounds  # for each group of the panel


cdef struct Sums:
    const Reference *references  # of the context at hand
    vf *tables
    vf divergence, more  # take the terms in turn, so that neither waits for the last
    vf product  # of R(m) / R(a), since it was last added to `logs`
    vu logs  # log2 of such products, in 1024ths
    bint large  # the context's product could overflow, which would loosen the bound
    Py_ssize_t cells


cdef struct Form:
    # The loops are compiled again with constants here.
    Py_ssize_t contexts
    int v_levels, z_levels, classes
    bint usual  # so is the stride; u has three levels; none of u, v and z lacks a value
    bint left_out  # some contexts may be; and then, the one at hand is
    Mode mode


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


cdef inline vf rough_reciprocal(vf a) noexcept nogil:
    """The chords of 1 / a between powers of two: up to an eighth too large, and finite at 0."""
    return bits_float(splat(254 << 23) - float_bits(a))


cdef inline void add_term(Sums *sums, vf a, vf b) noexcept nogil:
    sums.divergence, sums.more = sums.more, sums.divergence + a * b


cdef inline void visit_cell(Sums *sums, const vf *counts, int v, int z, Form form) noexcept nogil:
    cdef const Reference *ref = sums.references + (0 if form.mode == BAYES else v)
    cdef int classes = form.classes, k
    cdef vf[MAX_CLASSES] m
    cdef vf size, inverse, excess, t, weight
    if form.mode == STORE:
        for k in range(classes):
            sums.tables[(v * form.z_levels + z) * classes + k] = counts[k]
        return
    if form.mode == SQUARES:
        for k in range(0, classes - 1, 2):
            inverse = reciprocal(maximum(counts[k], splat_float(1)))
            add_term(sums, counts[k + 1] * counts[k + 1], inverse)
        return
    for k in range(classes):
        m[k] = counts[k] + ref.pseudo[k] if form.mode == BAYES else counts[k]
    size = m[0] + m[1]
    for k in range(2, classes):
        size += m[k]
    inverse = reciprocal(size if form.mode == BAYES else maximum(size, splat_float(1)))
    if classes == 2:
        excess = m[1] - size * ref.share[1]
        t = excess * inverse
        if form.mode == ROUGH:
            add_term(sums, excess * excess, rough_reciprocal(size))
        else:
            weight = maximum(t * ref.left + ref.centre, t * ref.right + ref.centre)
            add_term(sums, excess * t, weight)
    else:
        for k in range(classes):
            excess = m[k] - size * ref.share[k]
            t = excess * inverse * ref.inverse[k]
            weight = maximum(splat_float(0.5), splat_float(0.5) - splat_float(0.5) * t)
            add_term(sums, excess * t, weight)
    if form.mode == BAYES:
        sums.product *= m[0] * ref.scale[0] * (m[1] * inverse)
        for k in range(2, classes):
            sums.product *= m[k] * ref.scale[k]
        if sums.large and (classes > 3 or form.v_levels > 16):
            take_logarithm(sums)


cdef inline void take_logarithm(Sums *sums) noexcept nogil:
    sums.logs += (float_bits(sums.product) >> 13) - (127 << 10)
    sums.product = splat_float(1)


cdef inline void take_cell(
    Sums *sums, const vf *cell, vf *first, int v, int z, Column column, Form form
) noexcept nogil:
    cdef int k
    for k in range(form.classes):
        first[k] = cell[k] if column == TOTAL else first[k] - cell[k]
    if column == COUNTED:
        visit_cell(sums, cell, v, z, form)


cdef inline vf minor_at(const Sets *sets, int v, Py_ssize_t at, Form form) noexcept nogil:
    """For a counted level of v."""
    cdef const vf *minor = sets.minor + (v - 1) * sets.step + at
    cdef Py_ssize_t size = sets.left_out * form.classes * sets.stride
    cdef vf rest
    cdef int level
    if not form.left_out:
        return minor[-size]
    rest = sets.without_u[(v - 1) * size + at]
    for level in range(sets.u_minors):
        rest -= minor[level * size]
    return rest


cdef inline void visit_column(
    const Sets *sets, Sums *sums, Py_ssize_t at, vf *first, int z, Column column, Form form
) noexcept nogil:
    """Complete the cells of one level of z, and take them out of first[v, class], its level 0."""
    cdef vf[MAX_CLASSES] rest, cell
    cdef int v, k
    for k in range(form.classes):
        rest[k] = sets.parent[at + k * sets.stride]
    for v in range(1, form.v_levels):
        for k in range(form.classes):
            cell[k] = minor_at(sets, v, at + k * sets.stride, form)
            rest[k] -= cell[k]
        take_cell(sums, cell, first + v * form.classes, v, z, column, form)
    if sets.v_missing:
        for k in range(form.classes):
            rest[k] -= minor_at(sets, form.v_levels, at + k * sets.stride, form)
    take_cell(sums, rest, first, 0, z, column, form)
    if form.mode == BAYES and column == COUNTED and (form.v_levels > 1 or z % 4 == 0):
        if sums.large:
            take_logarithm(sums)


cdef inline void visit_context(
    const Sets *sets, const Screen *screen, Sums *sums, Py_ssize_t context, Py_ssize_t slot,
    vf *first, Form form,
) noexcept nogil:
    """Of the group whose slots follow this one."""
    cdef Py_ssize_t at = context * form.classes * sets.stride, cells = form.v_levels * form.z_levels
    cdef float samples = 1
    cdef int v, z, k
    if form.mode == BAYES or form.mode <= DIVERGENCE and form.contexts > FEW_CONTEXTS:
        samples = 0
        for k in range(form.classes):
            samples += (<const float *> (sets.parent + at + k * sets.stride))[0]
        if samples == 0:
            return
    sums.references = screen.references
    if form.v_levels == 1 and screen.by_context:
        sums.references += context
    sums.large = samples > sums.references.few
    sums.tables = screen.tables + context * cells * form.classes
    visit_column(sets, sums, at, first, 0, TOTAL, form)
    if sets.z_missing:
        visit_column(sets, sums, at + slot + form.z_levels, first, 0, MISSING, form)
    for z in range(1, form.z_levels):
        visit_column(sets, sums, at + slot + z, first, z, COUNTED, form)
    for v in range(form.v_levels):
        visit_cell(sums, first + v * form.classes, v, 0, form)
    if form.mode == BAYES:
        take_logarithm(sums)
    sums.cells += cells


cdef inline void visit_groups(
    const Sets *given, const Screen *own, Py_ssize_t start, Py_ssize_t stop, vf *first, Form form
) noexcept nogil:
    cdef Sets sets = given[0]  # copies, which no store can change
    cdef Screen screen = own[0]
    cdef Py_ssize_t cells = form.contexts * form.v_levels * form.z_levels, group, slot, context
    cdef float scale = inflation() + cells * form.classes * 2.0 ** -23
    cdef float constant = screen.constant
    cdef Sums sums
    cdef vf bound
    if not form.left_out:
        sets.left_out = 0
    if form.usual:
        sets.v_missing = sets.z_missing = False
        sets.stride, sets.u_minors, sets.left_out = 1 + USUAL_SLOTS, 2, form.contexts // 3
        sets.step = 2 * sets.left_out * form.classes * sets.stride
    if form.mode <= DIVERGENCE:
        scale, constant = 2 * scale * (screen.greatest if form.mode == ROUGH else 1), 2 * constant
    for group in range(start, stop):
        slot = group * (form.z_levels - 1 + sets.z_missing)
        sums.divergence = sums.more = splat_float(0)
        sums.product, sums.logs, sums.cells = splat_float(1), splat(0), 0
        form.left_out = True
        for context in range(sets.left_out):
            visit_context(&sets, &screen, &sums, context, slot, first, form)
        form.left_out = False
        for context in range(sets.left_out, form.contexts):
            visit_context(&sets, &screen, &sums, context, slot, first, form)
        bound = (sums.divergence + sums.more) * scale + constant
        if form.mode == BAYES:
            bound += splat_float(screen.per_cell * sums.cells)
            bound -= to_float(sums.logs) * <float> (0.346573 / 1024)  # ln(2) / 2
        if form.mode != STORE:
            screen.bounds[group] = bound


cdef inline void visit(
    const Sets *sets, const Screen *screen, Py_ssize_t start, Py_ssize_t stop, int classes,
    Mode mode,
) noexcept nogil:
    """Bound a range of the panel's groups from above, or store the tables of one.

    BAYES bounds the log Bayes factor, and SQUARES the sum of R² / W. DIVERGENCE bounds G² or BOOST,
    and so does ROUGH for two classes, more loosely and in two thirds of the time.
    """
    cdef vf[9] registers
    cdef vf *scratch = screen.scratch
    cdef Py_ssize_t n = sets.contexts
    cdef int v = sets.v_levels, z = sets.z_levels
    cdef bint usual = sets.stride == 1 + USUAL_SLOTS and sets.u_minors == 2
    usual &= n == 3 * sets.left_out and not (sets.v_missing or sets.z_missing)
    if classes > 3 or v != 3 and classes == 3:
        visit_groups(sets, screen, start, stop, scratch, Form(n, v, z, classes, False, True, mode))
    elif classes == 3:
        visit_groups(sets, screen, start, stop, registers, Form(n, 3, z, 3, False, True, mode))
    elif v == 1 and z == 3 and not sets.left_out:
        visit_groups(sets, screen, start, stop, registers, Form(n, 1, 3, 2, False, False, mode))
    elif v != 3:
        visit_groups(sets, screen, start, stop, scratch, Form(n, v, z, 2, False, True, mode))
    elif z == 3 and n == 1 and not sets.left_out:
        visit_groups(sets, screen, start, stop, registers, Form(1, 3, 3, 2, False, False, mode))
    elif z == 3 and n == 3 and usual:
        visit_groups(sets, screen, start, stop, registers, Form(3, 3, 3, 2, True, True, mode))
    elif z == 9 and usual:
        visit_groups(sets, screen, start, stop, registers, Form(n, 3, 9, 2, True, True, mode))
    else:
        visit_groups(sets, screen, start, stop, registers, Form(n, 3, z, 2, False, True, mode))
