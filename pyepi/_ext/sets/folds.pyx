"""Judges sets by MDR's balanced accuracy on the training part of each fold, with a list for each.

A sample's group is 2 * fold + 1 for a case, and 2 * fold for a control. With A cases and B controls
in training, a cell of a and b is high risk when a / A >= b / B, so the balanced accuracy is the sum
of max(a / A, b / B) / 2.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t

from pyepi._ext.sets.tile cimport Tile
from pyepi._ext.simd cimport at_least, lowest_bit, maximum, splat_float, vf
from pyepi._ext.tables.scores cimport MAX_CLASSES

include "pyepi/_ext/sets/sweep.pxi"


def by_accuracy(Tile tile not None):
    cdef Sweep sweep = Sweep(tile)
    cdef FoldJudge judge = FoldJudge(tile, sweep.counter, sweep.levels, references=1)
    judge.sets = &sweep.sets
    sweep.show(judge)


@cython.final
cdef class FoldJudge(Judge):
    cdef int consider(self, Py_ssize_t *positions) except -1 nogil:
        cdef Py_ssize_t group
        cdef uint32_t passed
        cdef int lane, fold
        for group in range(self.sets.groups):
            self.store_tables(group)
            passed = self.in_use(group) & self.hopeful()
            while passed:
                lane, passed = lowest_bit(passed), passed & (passed - 1)
                self.set_last(positions, group, lane)
                self.train(self.load_table(lane))
                for fold in range(self.classes // 2):
                    self.keep(fold, positions, self.accuracy(fold))
        return 0

    cdef uint32_t hopeful(self) noexcept nogil:
        """The lanes that may reach some fold's cut-off, by the same sum in floats."""
        cdef Py_ssize_t cells = self.sets.contexts * self.sets.v_levels * self.sets.z_levels, cell
        cdef int classes = self.classes, k
        cdef vf[MAX_CLASSES] sizes, sums
        cdef vf[2] both
        cdef const vf *counts
        cdef uint32_t passed = 0
        cdef float needed
        both[0] = both[1] = splat_float(0)
        for k in range(classes):
            sizes[k] = sums[k] = splat_float(0)
            for cell in range(cells):
                sizes[k] += self.screen.tables[cell * classes + k]
            both[k & 1] += sizes[k]
        for k in range(classes):
            sizes[k] = both[k & 1] - sizes[k]
        for cell in range(cells):
            counts = self.screen.tables + cell * classes
            both[0] = both[1] = splat_float(0)
            for k in range(0, classes, 2):
                both[0] += counts[k]
                both[1] += counts[k + 1]
            for k in range(0, classes, 2):
                sums[k] += maximum(
                    (both[0] - counts[k]) * sizes[k + 1], (both[1] - counts[k + 1]) * sizes[k]
                )
        for k in range(0, classes, 2):
            needed = 2 * max(self.cutoffs[k // 2], 0) * (1 - (cells + 8) * 2.0 ** -23)
            passed |= at_least(sums[k], sizes[k] * sizes[k + 1] * needed)
        return passed

    cdef void train(self, int32_t *sizes) noexcept nogil:
        """Turn each fold's counts into those of the other folds, and put their sums in `sizes`."""
        cdef int32_t[2] both
        cdef int32_t *counts
        cdef Py_ssize_t cell
        cdef int k
        for k in range(self.classes):
            sizes[k] = 0
        for cell in range(self.table.cells):
            counts, both[0], both[1] = self.counts + cell * self.classes, 0, 0
            for k in range(self.classes):
                both[k & 1] += counts[k]
            for k in range(self.classes):
                counts[k] = both[k & 1] - counts[k]
                sizes[k] += counts[k]

    cdef double accuracy(self, int fold) noexcept nogil:
        """After `train`. Without cases or without controls, it is that of chance."""
        cdef const int32_t *counts = self.counts + 2 * fold
        cdef const int32_t *sizes = counts + self.table.cells * self.classes
        cdef int64_t controls = sizes[0], cases = sizes[1], total = 0
        cdef Py_ssize_t cell
        for cell in range(self.table.cells):
            total += max(
                counts[cell * self.classes] * cases, counts[cell * self.classes + 1] * controls
            )
        return total / (2.0 * cases * controls) if cases and controls else 0.5
