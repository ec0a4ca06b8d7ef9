"""Judges sets by a score test of their highest term, against a background.

A cell holds two sums for each equation: of weights W, and of residuals R. Both are whole numbers,
so floats hold them exactly. A set's score is √χ² − √df, which orders p-values closely whatever the
df. χ² is the tail statistic of `tables/residuals.pyx`, but at most `ceiling` times the plain one.

The plain statistic is the least Σ (R − W θ)² / W over the models θ without the highest term, and
that of the product is no larger. So any such θ gives a bound. For pairs, the screen first tries
the first member's means. Then it takes out the means along each axis in turn.
"""

cimport cython
from libc.math cimport rint, sqrt
from libc.stdint cimport int32_t, uint32_t

from pyepi._ext.sets.screen cimport SQUARES, inflation, visit
from pyepi._ext.sets.tile cimport Tile
from pyepi._ext.simd cimport LANES, at_least, lowest_bit, maximum, reciprocal, splat_float, vf
from pyepi._ext.tables.residuals cimport (
    CellSums, Curve, Shape, free_cells, plain_statistic, tail_statistic,
)
from pyepi._ext.tables.scores cimport MAX_CLASSES, MAX_ORDER

import math

include "pyepi/_ext/sets/sweep.pxi"

cdef double ROUNDING = 1e-4  # of Σ R² / W: more than floats can lose in taking out the means


def by_residuals(strata, const double[:, ::1] scores not None, tuple products, Tile tile not None):
    """With a list for each of `products`, which says if it tests the product of a pair's scores.

    ``scores[position, level]`` is NaN for a variable whose levels have no order.
    """
    cdef Sweep sweep = Sweep(tile, strata.whole)
    sweep.show(ResidualJudge(tile, sweep, strata, scores, products))


@cython.final
cdef class ResidualJudge(Judge):
    cdef const double[:, ::1] scores, units, curves
    cdef double ceiling, unit
    cdef int n_lists
    cdef bint[2] by_product
    cdef float own_effect  # of a pair's first member
    cdef Shape shape  # of the stored tables
    cdef Shape own  # of one set's, without the levels that pad it
    cdef Py_ssize_t *places  # of its cells in the stored tables
    cdef vf *left
    cdef double *weights
    cdef double *residuals
    cdef double *product
    cdef double *direction
    cdef double *scratch

    def __init__(self, Tile tile, Sweep sweep, strata, scores, tuple products):
        super().__init__(tile, sweep.counter, sweep.levels, 1)
        self.scores, self.units, self.curves = scores, strata.units, strata.curves
        self.ceiling, self.n_lists = strata.ceiling, len(products)
        self.unit = max(strata.units[:, 1] ** 2 / strata.units[:, 0])  # of R² / W
        for which, product in enumerate(products):
            self.by_product[which] = product
        cdef Py_ssize_t cells = math.prod(sweep.levels)
        self.shape.order = self.own.order = len(sweep.levels)
        self.sets = &sweep.sets
        self.places = <Py_ssize_t *> self.arena.take(cells * sizeof(Py_ssize_t))
        self.left = <vf *> self.arena.take(cells * sizeof(vf))
        self.weights = <double *> self.arena.take(5 * cells * sizeof(double))
        self.residuals, self.scratch = self.weights + cells, self.weights + 4 * cells
        self.product, self.direction = self.residuals + cells, self.residuals + 2 * cells

    cdef int consider(self, Py_ssize_t *positions) except -1 nogil:
        cdef int order = self.shape.order, lane, which
        cdef double needed = self.least_needed()
        cdef uint32_t passed
        cdef Py_ssize_t group
        cdef vf bound
        if order == 2:
            if self.sets.first == 0:
                self.own_effect = 0 if self.sets.z_missing else self.first_effect()
            visit(self.sets, &self.screen, 0, self.sets.groups, self.classes, SQUARES)
        for group in range(self.sets.groups):
            passed = self.in_use(group)
            if order == 2:
                passed &= at_least(self.screen.bounds[group], splat_float(needed + self.own_effect))
                if not passed:
                    continue
            self.set_shape(positions)
            self.store_tables(group)
            bound = self.swept_bound()
            passed &= at_least(bound, splat_float(needed))
            while passed:
                lane, passed = lowest_bit(passed), passed & (passed - 1)
                self.set_last(positions, group, lane)
                self.set_own_shape(positions)
                for which in range(self.n_lists):
                    self.offer(which, positions, lane, (<float *> &bound)[lane] * self.unit)
                needed = self.least_needed()
        return 0

    cdef inline double plain_needed(self, int which, int df) noexcept nogil:
        """A plain statistic below this cannot reach a list's cut-off."""
        cdef double root = max(self.cutoffs[which] - 1e-5 + sqrt(df), 0)
        return root * root / self.ceiling

    cdef inline double least_needed(self) noexcept nogil:
        """Of a bound, in the tables' own units."""
        cdef int df = self.classes // 2
        return min(self.plain_needed(0, df), self.plain_needed(self.n_lists - 1, df)) / self.unit

    cdef inline float first_effect(self) noexcept nogil:
        """Σ R² / W over the levels of a pair's first member, where the second lacks no value."""
        cdef int32_t[MAX_CLASSES] rest, sums
        cdef double total = 0
        cdef int level, k
        self.class_sizes(self.sets.parent, rest)
        for level in range(1, self.sets.v_levels + self.sets.v_missing):
            self.class_sizes(self.sets.minor + (level - 1) * self.sets.step, sums)
            for k in range(self.classes):
                rest[k] -= sums[k]
            if level < self.sets.v_levels:
                total += squares(sums, self.classes)
        return total + squares(rest, self.classes)

    cdef inline void set_shape(self, const Py_ssize_t *positions) noexcept nogil:
        cdef int axis
        for axis in range(self.shape.order):
            self.shape.levels[axis] = self.length_of(axis, positions)
        self.shape.cells = self.sets.contexts * self.sets.v_levels * self.sets.z_levels

    cdef inline void set_own_shape(self, const Py_ssize_t *positions) noexcept nogil:
        """Its axes are in the order of the members, whichever of them share a lane."""
        cdef Py_ssize_t[MAX_ORDER] steps  # of each member, in the stored tables
        cdef Py_ssize_t cell, first, step = 1
        cdef int axis, level, length
        for axis in range(self.shape.order - 1, -1, -1):
            steps[self.member_on(axis)], step = step, step * self.shape.levels[axis]
        self.own.cells, self.places[0] = 1, 0
        for axis in range(self.own.order):
            length = self.own.levels[axis] = self.data.observed_levels[positions[axis]]
            for cell in range(self.own.cells - 1, -1, -1):
                first = self.places[cell]
                for level in range(length):
                    self.places[cell * length + level] = first + level * steps[axis]
            self.own.cells *= length

    cdef vf swept_bound(self) noexcept nogil:
        """After `store_tables`. It is compiled again for a pair of SNPs."""
        cdef vf[9] registers
        cdef Shape snps
        snps.order, snps.cells, snps.levels[0], snps.levels[1] = 2, 9, 3, 3
        if self.classes == self.shape.order == 2 and self.sets.v_levels == self.sets.z_levels == 3:
            return swept_squares(self.screen.tables, &snps, 2, registers)
        return swept_squares(self.screen.tables, &self.shape, self.classes, self.left)

    cdef int offer(self, int which, Py_ssize_t *positions, int lane, double bound) except -1 nogil:
        """Score the set in a lane for one list, unless its `bound` rules it out."""
        cdef CellSums sums = CellSums(
            self.weights, self.residuals, NULL, self.direction, self.scratch
        )
        cdef Curve curve = Curve(NULL, self.curves.shape[1] - 1)
        cdef int equations = self.classes // 2, df = equations, k
        cdef double statistic = 0, plain, floor
        self.load(lane, 0)
        if self.by_product[which] and self.set_product(positions):
            sums.product = self.product
        else:
            df *= free_cells(&self.own, self.weights)
        floor = self.plain_needed(which, df)
        if bound < floor:
            return 0
        floor = floor if equations == 1 else 0
        for k in range(equations):
            if k:
                self.load(lane, k)
            plain = plain_statistic(&self.own, &sums, floor)
            if plain < floor:
                return 0
            curve.ratios = &self.curves[k, 0]
            statistic += min(tail_statistic(&self.own, &sums, curve), self.ceiling * plain)
        return self.keep(which, positions, rint(1e6 * (sqrt(statistic) - sqrt(df))) / 1e6)

    cdef inline void load(self, int lane, int equation) noexcept nogil:
        cdef const float *sums = <const float *> (self.screen.tables + 2 * equation) + lane
        cdef Py_ssize_t cell, place
        for cell in range(self.own.cells):
            place = self.places[cell] * self.classes * LANES
            self.weights[cell] = sums[place] * self.units[equation, 0]
            self.residuals[cell] = sums[place + LANES] * self.units[equation, 1]

    cdef inline bint set_product(self, const Py_ssize_t *positions) noexcept nogil:
        """Of a pair's scores, if both have them."""
        cdef int first, second, length = self.own.levels[1]
        for first in range(self.own.levels[0]):
            for second in range(length):
                self.product[first * length + second] = (
                    self.scores[positions[0], first] * self.scores[positions[1], second]
                )
        return self.product[0] == self.product[0]


cdef inline double squares(const int32_t *sums, int classes) noexcept nogil:
    cdef double total = 0
    cdef int k
    for k in range(0, classes - 1, 2):
        total += <double> sums[k + 1] * sums[k + 1] / max(sums[k], 1)
    return total


cdef inline vf swept_squares(
    const vf *tables, const Shape *shape, Py_ssize_t classes, vf *left
) noexcept nogil:
    """At least Σ R² / W, once the means along each axis in turn have been taken out."""
    cdef Py_ssize_t cells = shape.cells, cell, step, outer, outers, first
    cdef vf before = splat_float(0), after = splat_float(0), inverse
    cdef const vf *sums
    cdef int axis, length, k
    for k in range(0, classes, 2):
        sums, step, outers = tables + k, cells, 1
        for cell in range(cells):
            left[cell] = sums[cell * classes + 1]
        for axis in range(shape.order):
            length = shape.levels[axis]
            step //= length
            for outer in range(outers):
                for first in range(step):
                    cell = outer * step * length + first
                    centre(left + cell, sums + cell * classes, length, step, classes)
            outers *= length
        for cell in range(cells):
            inverse = reciprocal(maximum(sums[cell * classes], splat_float(1)))
            before += sums[cell * classes + 1] * sums[cell * classes + 1] * inverse
            after += left[cell] * left[cell] * inverse
    return after * <float> inflation() + before * <float> ROUNDING


cdef inline void centre(
    vf *left, const vf *weights, int length, Py_ssize_t step, Py_ssize_t classes
) noexcept nogil:
    """Take the mean out of one line of cells."""
    cdef vf weight = splat_float(0), mean = splat_float(0)
    cdef int level
    for level in range(length):
        weight += weights[level * step * classes]
        mean += left[level * step]
    mean *= reciprocal(maximum(weight, splat_float(1)))
    for level in range(length):
        left[level * step] -= weights[level * step * classes] * mean
