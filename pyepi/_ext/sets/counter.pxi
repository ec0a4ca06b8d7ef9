# Counts the cells of many sets at once. The sets differ in their last members, in `Lanes`.
#
# It takes three steps: list the samples of each cell in short *runs*; add each run's rows, which
# gives a byte for each slot and lane; and weigh those bytes into the tables of one panel.
#
# A *block* holds block[panel][cell, class, 1 + slot]. Usually each stratum is a class.
# With `values`, a class is a sum, such as of residuals, to which each sample adds its stratum's.

cimport cython
from libc.stdint cimport uint8_t, uint32_t, uint64_t

from pyepi._ext.arena cimport Arena
from pyepi._ext.rows cimport BATCH, RUN, Run, keep_counts, weigh_counts
from pyepi._ext.sets.tile cimport Arrays
from pyepi._ext.simd cimport LANES, splat_float, vf, vu

import numpy as np

include "pyepi/_ext/sets/lanes.pxi"


cdef struct Line:
    # The runs that add to one class of a cell, or with `values`, to all its sums.
    Py_ssize_t start, stop


@cython.final
cdef class Counter:
    cdef Arrays data
    cdef Lanes lanes
    cdef Arena arena
    cdef const float[:, :, ::1] values  # [plus or minus, stratum, sum], whole numbers
    cdef int classes
    cdef int sums, cell_lines  # of a line; and the lines of a cell
    cdef Split context, spare
    cdef uint64_t *selected
    cdef uint32_t *members
    cdef uint32_t *listed  # where the next list goes in `members`
    cdef Run *runs  # the first is always empty, and stands in for a line that has none
    cdef Line *lines
    cdef float *totals  # [line, sum]
    cdef Py_ssize_t n_runs, n_lines
    cdef vu *bytes  # bytes[run, slot, lane]
    cdef Py_ssize_t run_vectors

    def __init__(self, Lanes lanes, Py_ssize_t contexts, Py_ssize_t cells, values=None):
        # It splits the samples into at most so many `contexts`, and counts at most so many `cells`.
        cdef Arrays data = lanes.data
        cdef Py_ssize_t strata = data.group_sizes.shape[0]
        self.data, self.lanes, self.arena = data, lanes, Arena()
        self.cell_lines = strata if values is None else 1
        values = np.ones((strata, 1), np.float32) if values is None else values
        self.values, self.sums = np.array([values, -values]), values.shape[1]
        self.classes = self.cell_lines * self.sums
        self.context = new_split(self.arena, data, contexts)
        self.spare = new_split(self.arena, data, contexts)
        self.selected = <uint64_t *> self.arena.take(8 * data.bits.shape[2])
        # A sample can be listed twice: to be added, and to be taken away.
        cdef Py_ssize_t lists = 2 * most_parts(data, cells), samples = 2 * lanes.row_stride
        cdef Py_ssize_t runs = 1 + lists + samples // RUN
        self.members = <uint32_t *> self.arena.take(4 * (samples + BATCH * lists + SCRIBBLED))
        self.runs = <Run *> self.arena.take(runs * sizeof(Run))
        self.runs[0].values = &self.values[0, 0, 0]
        self.lines = <Line *> self.arena.take(cells * self.cell_lines * sizeof(Line))
        self.totals = <float *> self.arena.take(cells * self.classes * sizeof(float))
        self.run_vectors = 8 * chunks_of(lanes.most_slots) + 1  # `weigh_counts` may read one more
        self.bytes = <vu *> self.arena.take(runs * self.run_vectors * sizeof(vu))

    cdef void set_context(self, const Py_ssize_t *positions, int n) noexcept nogil:
        """Split the samples by the levels of these variables. Incomplete samples drop out."""
        cdef int k
        one_cell(self.data, 0, self.data.bits.shape[2], &self.context)
        for k in range(n - 1, -1, -1):
            self.context, self.spare = self.spare, self.context
            refine(
                self.data, &self.spare, positions[k], 0, self.data.levels[positions[k]],
                self.selected, &self.context,
            )

    cdef inline void begin(self, Py_ssize_t cells) noexcept nogil:
        """Start a list of so many cells, all empty."""
        cdef Line *lines = self.lines
        cdef Py_ssize_t line, n_lines = cells * self.cell_lines
        for line in range(n_lines):
            lines[line] = Line(0, 1)
        self.n_lines, self.n_runs, self.listed = n_lines, 1, self.members

    cdef void list_cells(
        self, const Split *split, const uint64_t *plus, const uint64_t *minus, Py_ssize_t first_cell
    ) noexcept nogil:
        """List the samples in `plus`, and to be taken away, those in `minus` unless it is NULL.

        The split's cells are numbered from `first_cell`.
        """
        cdef bint many = has_many(split, plus)
        cdef const Part *part
        cdef Line *line
        cdef Py_ssize_t i, n
        for i in range(split.n_parts):
            part = split.parts + i
            line = self.lines + (first_cell + part.cell) * self.cell_lines
            line += part.stratum if self.cell_lines > 1 else 0
            if many:
                n = list_part(part, plus, True, self.listed)
            else:
                n = list_part(part, plus, False, self.listed)
            self.add_runs(line, n, &self.values[0, part.stratum, 0])
            if minus:
                n = list_part(part, minus, False, self.listed)
                self.add_runs(line, n, &self.values[1, part.stratum, 0])

    cdef inline void add_runs(self, Line *line, Py_ssize_t n, const float *values) noexcept nogil:
        """Of the n samples that were just listed."""
        cdef uint32_t *out = self.listed
        cdef uint32_t zeros = (self.lanes.row_stride - 1) * sizeof(vu)
        cdef Py_ssize_t run = self.n_runs, i
        if n == 0:
            return
        for i in range(BATCH):
            out[n + i] = zeros
        self.listed = out + (n + BATCH - 1) // BATCH * BATCH
        line.start = line.start if line.start else run
        while n > 0:
            self.runs[run] = Run(out, min(n, RUN), values)
            run, out, n = run + 1, out + RUN, n - RUN
        line.stop = self.n_runs = run

    cdef void count(self, const vu *rows, Py_ssize_t lanes) noexcept nogil:
        """Add the rows of the listed samples, for the first `lanes`."""
        cdef Py_ssize_t n_runs = self.n_runs, stride = self.run_vectors, chunk, run, line
        cdef const Run *runs = self.runs
        cdef vu *bytes = self.bytes
        cdef float total
        cdef int k
        for chunk in range(chunks_of(self.lanes.slots_of(lanes))):
            for run in range(1, n_runs):
                keep_counts(rows, runs + run, bytes + run * stride + 8 * chunk)
            rows += self.lanes.row_stride
        for line in range(self.n_lines):
            for k in range(self.sums):
                total = 0
                for run in range(self.lines[line].start, self.lines[line].stop):
                    total += runs[run].n * runs[run].values[k]
                self.totals[line * self.sums + k] = total

    cdef void weigh(self, const Panel *panel, Py_ssize_t groups, vf *out, bint add) noexcept nogil:
        """Write the counted cells to `out`, or `add` them, for a panel's first `groups`."""
        if self.sums > 1:
            self.weigh_lines(panel, groups, out, 2, add)
        elif add:
            self.weigh_lines(panel, groups, out, 1, True)
        else:
            self.weigh_lines(panel, groups, out, 1, False)

    cdef inline void weigh_lines(
        self, const Panel *panel, Py_ssize_t groups, vf *out, int together, bint add
    ) noexcept nogil:
        """The sums of a line are weighed so many `together`."""
        cdef const uint8_t *bytes = <const uint8_t *> self.bytes
        cdef Py_ssize_t apart = self.run_vectors * sizeof(vu), stride = panel.stride, i
        cdef Py_ssize_t slots = groups * panel.slots, sums = self.sums if together > 1 else 1
        cdef const float *totals = self.totals
        cdef const Line *lines = self.lines
        cdef const Run *runs = self.runs
        cdef Line line
        cdef vf total
        cdef int turn, k
        bytes += self.lanes.groups[panel.group].slot * LANES
        for i in range(self.n_lines):
            line = lines[i]
            if add and line.start == 0:
                out += sums * stride
                continue
            for turn in range(sums // together):
                for k in range(together):
                    total = splat_float(totals[i * sums + turn * together + k])
                    out[k * stride] = out[k * stride] + total if add else total
                weigh_counts(
                    runs + line.start, line.stop - line.start, turn * together, together,
                    bytes + line.start * apart, apart, slots, out + 1, stride, add,
                )
                out += together * stride

    cdef void store(self, const vu *rows, Py_ssize_t lanes, vf *block, bint add) noexcept nogil:
        """Count the listed cells into a block."""
        cdef Py_ssize_t lines = self.n_lines * self.sums, i
        cdef const Panel *panel
        self.count(rows, lanes)
        for i in range(self.lanes.panels_of(lanes)):
            panel = self.lanes.panels + i
            self.weigh(panel, self.lanes.groups_of(i, lanes), block + lines * panel.offset, add)

    cdef inline void list_context(self) noexcept nogil:
        self.begin(self.context.cells)
        self.list_cells(&self.context, &self.data.present[0], NULL, 0)

    cdef void list_levels(self, Py_ssize_t position, int skipped) noexcept nogil:
        """List the context for each counted level of a variable, after `skipped` empty levels."""
        cdef Py_ssize_t cells = self.context.cells
        cdef int level, counted = minors(self.data, position)
        self.begin((skipped + counted) * cells)
        for level in range(counted):
            select_level(self.data, position, level + 1, 0, self.data.bits.shape[2], self.selected)
            self.list_cells(&self.context, self.selected, NULL, (skipped + level) * cells)


cdef inline void subtract(const vf *whole, int parts, Py_ssize_t size, vf *out) noexcept nogil:
    """The tables of level 0: the whole, less the `parts` of this `size` that follow `out`."""
    cdef Py_ssize_t i
    cdef int part
    cdef vf rest
    for i in range(size):
        rest = whole[i]
        for part in range(parts):
            rest = rest - out[(part + 1) * size + i]
        out[i] = rest
