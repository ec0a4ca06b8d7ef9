# Counts the minority cells of many sets at once. The sets differ in their last variable, which runs
# across the lanes. Variables are named by their position in a `pyepi.engine.layout.Layout`.
#
# A *block* is block[cell, class, 1 + slot]: a cell of the context variables, then one vector that
# holds the number of samples, then one for each slot. A group of LANES last variables has a slot
# for each level but the commonest, and one for missing if any of them needs it.
#
# The layout sorts the samples into *strata*. Usually each stratum is a class. With `values`, a
# class is a sum, such as of residuals, to which each sample adds the value of its stratum.

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from pyepi._ext.arena cimport Arena
from pyepi._ext.rows cimport (
    BATCH, RUN, Run, add_rows, finish_rows, keep_counts, set_slots, weigh_counts,
)
from pyepi._ext.sets.tile cimport Arrays
from pyepi._ext.simd cimport LANES, list_bits, popcount, splat, splat_float, to_float, vf, vu


cdef enum:
    MAX_MASKS = 128  # a split into more cells is always counted sample by sample
    SCRIBBLED = 32  # past the end of a list, by `list_bits` and by padding
    # Pairs are summed for so many first members at once, unless the samples are too many to gain.
    AHEAD = 6
    AHEAD_LEVELS = 18
    AHEAD_SAMPLES = 16384


cdef struct Group:
    Py_ssize_t slot  # its first
    int levels
    bint missing


cdef struct Split:
    # Some samples, sorted into cells.
    Py_ssize_t cells
    uint64_t *samples
    uint64_t *masks  # masks[cell, word], unless there are too many cells
    uint32_t *line_of  # each sample's cell * strata + stratum


@cython.final
cdef class Counter:
    cdef Arena arena
    cdef const uint64_t[:, :, ::1] bits
    cdef const uint64_t[::1] present
    cdef const int64_t[::1] class_words, levels, missing
    cdef const uint8_t[:, ::1] codes
    cdef const float[:, ::1] values  # [stratum, sum], whole numbers
    cdef bint summing
    cdef int strata, classes, depth, ahead
    cdef Py_ssize_t words
    # The last variables, from the highest position down.
    cdef Py_ssize_t top, bottom, n_groups, row_stride
    cdef Group *groups
    cdef vu *rows
    # The context, the shape of its blocks, and the context split again by a variable.
    cdef Split context, finer
    cdef Py_ssize_t stride, block
    # Scratch.
    cdef uint64_t *selected
    cdef uint32_t *members
    cdef uint32_t *sizes
    cdef vu *bytes
    cdef Run *runs
    cdef Py_ssize_t *run_starts  # by cell and stratum

    def __init__(
        self, Arrays data, Py_ssize_t bottom, Py_ssize_t top, Py_ssize_t most_cells, values=None
    ):
        self.bits, self.present, self.class_words = data.bits, data.present, data.group_words
        self.codes, self.levels, self.missing = data.codes, data.levels, data.missing
        self.strata = self.class_words.shape[0] - 1
        self.values, self.summing = values, values is not None
        self.classes = self.values.shape[1] if self.summing else self.strata
        self.depth, self.words = self.bits.shape[1], self.bits.shape[2]
        self.bottom, self.top, self.row_stride = bottom, top, 64 * self.words + 1
        self.arena = Arena()
        self.selected = <uint64_t *> self.arena.take(8 * self.words)
        self.ahead = AHEAD if self.summing and self.row_stride < AHEAD_SAMPLES else 1
        most_cells = max(most_cells, AHEAD_LEVELS if self.summing else 1)
        self.context, self.finer = self.new_split(most_cells), self.new_split(most_cells)
        cdef Py_ssize_t lists = min(most_cells, MAX_MASKS) * self.strata if self.summing else 0
        cdef Py_ssize_t listed = self.ahead * self.row_stride, runs = listed // RUN + lists
        self.members = <uint32_t *> self.arena.take(4 * (listed + BATCH * lists + SCRIBBLED))
        self.runs = <Run *> self.arena.take(runs * sizeof(Run))
        self.run_starts = <Py_ssize_t *> self.arena.take((lists + 1) * sizeof(Py_ssize_t))
        self.form_groups()
        cdef Py_ssize_t slots = max(self.slots_above(-1), 1), lines = most_cells * self.classes
        self.rows = <vu *> self.arena.take((slots + 31) // 32 * self.row_stride * sizeof(vu))
        self.sizes = <uint32_t *> self.arena.take(4 * lines)
        cdef Py_ssize_t bytes = 8 * runs if self.summing else lines * min(8, (slots + 3) // 4)
        self.bytes = <vu *> self.arena.take(bytes * sizeof(vu))
        with nogil:
            self.fill_rows()

    cdef Split new_split(self, Py_ssize_t cells):
        cdef Split split
        split.samples = <uint64_t *> self.arena.take(8 * self.words)
        split.masks = <uint64_t *> self.arena.take(8 * self.words * min(cells, MAX_MASKS))
        split.line_of = <uint32_t *> self.arena.take(4 * self.row_stride)
        return split

    cdef form_groups(self):
        cdef Py_ssize_t g, lane
        cdef Group *group
        self.n_groups = self.groups_above(self.bottom - 1)
        self.groups = <Group *> self.arena.take((self.n_groups + 1) * sizeof(Group))
        for g in range(self.n_groups):
            group = self.groups + g
            for lane in range(LANES):
                group.levels = max(group.levels, self.levels[self.last(g, lane)])
                group.missing |= self.missing[self.last(g, lane)]
            group[1].slot = group.slot + group.levels - 1 + group.missing

    cdef void fill_rows(self) noexcept nogil:
        cdef const uint64_t *variables[LANES]
        cdef uint8_t[256 * LANES] codes
        cdef Py_ssize_t g, position
        cdef int lane, slot, slots, levels
        for g in range(self.n_groups):
            slots, levels = self.groups[g + 1].slot - self.groups[g].slot, self.groups[g].levels
            for lane in range(LANES):
                position = self.last(g, lane)
                variables[lane] = &self.bits[position, 0, 0]
                for slot in range(slots):
                    codes[slot * LANES + lane] = self.code(position, slot + 1, levels)
            set_slots(
                self.rows, self.row_stride, self.groups[g].slot, slots, variables, codes,
                self.depth, self.words,
            )
        finish_rows(self.rows, self.row_stride, self.groups[self.n_groups].slot, self.words)

    cdef inline Py_ssize_t last(self, Py_ssize_t group, int lane) noexcept nogil:
        """The variable in a lane. Spare lanes repeat the lowest."""
        return max(self.top - 1 - group * LANES - lane, self.bottom)

    cdef inline Py_ssize_t groups_above(self, Py_ssize_t position) noexcept nogil:
        return (self.top - max(position + 1, self.bottom) + LANES - 1) // LANES

    cdef inline Py_ssize_t slots_above(self, Py_ssize_t position) noexcept nogil:
        return self.groups[self.groups_above(position)].slot

    cdef inline uint8_t code(self, Py_ssize_t position, int level, int levels) noexcept nogil:
        """Missing is the level after the last."""
        return self.codes[position, level] if level < levels else 255

    cdef inline int minors(self, Py_ssize_t position) noexcept nogil:
        """How many levels are counted: those numbered from 1, with missing."""
        return self.levels[position] - 1 + self.missing[position]

    cdef void select(
        self, const uint64_t *among, Py_ssize_t position, int level, uint64_t *out
    ) noexcept nogil:
        """The samples in `among` that have this level."""
        cdef const uint64_t *planes = &self.bits[position, 0, 0]
        cdef uint8_t code = self.code(position, level, self.levels[position])
        cdef Py_ssize_t words = self.words, word
        cdef uint64_t flip
        cdef int plane
        for plane in range(self.depth):
            flip = <uint64_t> (code >> plane & 1) - 1
            for word in range(words):
                out[word] = among[word] & (planes[plane * words + word] ^ flip)
            among = out

    cdef inline Py_ssize_t list_samples(
        self, const uint64_t *some, const uint64_t *mask, Py_ssize_t start, Py_ssize_t stop
    ) noexcept nogil:
        return list_both(some, mask, start, stop, self.members)

    cdef void set_context(
        self, const Py_ssize_t *positions, int n, Py_ssize_t slots
    ) noexcept nogil:
        """Split the samples by the levels of these variables. Incomplete samples drop out."""
        cdef Split *split = &self.context
        cdef Py_ssize_t words = self.words, word, i, sample, cell
        cdef int k, level
        split.cells, self.stride = 1, slots + 1
        memcpy(split.samples, &self.present[0], 8 * words)
        for k in range(self.strata):
            for sample in range(64 * self.class_words[k], 64 * self.class_words[k + 1]):
                split.line_of[sample] = k
        for k in range(n - 1, -1, -1):
            for level in range(1, self.minors(positions[k]) + 1):
                self.select(split.samples, positions[k], level, self.selected)
                if level == self.levels[positions[k]]:
                    for word in range(words):
                        split.samples[word] &= ~self.selected[word]
                    continue
                for i in range(self.list_samples(self.selected, self.selected, 0, words)):
                    split.line_of[self.members[i]] += level * split.cells * self.strata
            split.cells *= self.levels[positions[k]]
        self.block = split.cells * self.classes * self.stride
        if split.cells == 1:
            memcpy(split.masks, split.samples, 8 * words)
        elif split.cells <= MAX_MASKS:
            memset(split.masks, 0, 8 * words * split.cells)
            for i in range(self.list_samples(split.samples, split.samples, 0, words)):
                sample = self.members[i]
                cell = split.line_of[sample] // <uint32_t> self.strata
                split.masks[cell * words + sample // 64] |= <uint64_t> 1 << (sample % 64)

    cdef void refine(self, Py_ssize_t position) noexcept nogil:
        """Split the context again by a variable's counted levels: a block for each, in a row."""
        cdef Split *split = &self.finer
        cdef Py_ssize_t words = self.words, cells = self.context.cells, word, cell, i
        cdef const uint64_t *selected = self.selected
        cdef const uint32_t *members = self.members
        cdef uint64_t *masks = split.masks
        cdef uint32_t shift = 0
        cdef int level
        split.cells = cells * self.minors(position)
        memset(split.samples, 0, 8 * words)
        for level in range(self.minors(position)):
            self.select(self.context.samples, position, level + 1, self.selected)
            for word in range(words):
                split.samples[word] |= selected[word]
            for i in range(self.list_samples(selected, selected, 0, words)):
                split.line_of[members[i]] = self.context.line_of[members[i]] + shift
            shift += cells * self.strata
            for cell in range(cells if split.cells <= MAX_MASKS else 0):
                for word in range(words):
                    masks[word] = self.context.masks[cell * words + word] & selected[word]
                masks += words

    cdef void count(
        self, const Split *split, const uint64_t *samples, Py_ssize_t slots, vf *out
    ) noexcept nogil:
        """Count the first `slots` slots of each cell, over some of the split's samples."""
        cdef Py_ssize_t words = self.words, chunks = (slots + 31) // 32, n = 0, word
        if split.cells > 1:
            for word in range(words):
                n += popcount(samples[word])
        # The cycles that each way takes, roughly, beyond those that both take.
        cdef Py_ssize_t by_sample = n * (3 + slots * (2 * self.classes if self.summing else 1))
        cdef Py_ssize_t by_cell = words * (5 if LANES == 16 else 10) + self.strata * chunks * 100
        cdef bint sparse = split.cells > MAX_MASKS or by_sample < (split.cells - 1) * by_cell
        if self.summing and sparse:
            self.sum_by_sample(split, samples, slots, out)
        elif self.summing:
            self.sum_by_cell(split, samples, slots, out)
        elif sparse:
            self.count_by_sample(split, samples, slots, out)
        else:
            self.count_by_cell(split, samples, slots, out)

    cdef void sum_by_cell(
        self, const Split *split, const uint64_t *samples, Py_ssize_t slots, vf *out
    ) noexcept nogil:
        """For full cells: count each stratum, and weigh the counts.

        All the cells take a stratum in turn, so that its rows stay in the nearest cache.
        """
        cdef Py_ssize_t stride = self.stride, strata = self.strata, cell, chunk, run, first, n_runs
        cdef const Py_ssize_t *starts = self.run_starts
        cdef const Run *runs = self.runs
        cdef const vu *rows = self.rows
        cdef float total
        cdef int k
        self.list_runs(split, samples)
        for chunk in range((slots + 31) // 32):
            for k in range(strata):
                for cell in range(split.cells):
                    for run in range(starts[cell * strata + k], starts[cell * strata + k + 1]):
                        keep_counts(rows, runs + run, self.bytes + 8 * run)
            for cell in range(split.cells):
                first = starts[cell * strata]
                n_runs = starts[(cell + 1) * strata] - first
                weigh_counts(
                    runs + first, self.bytes + 8 * first, n_runs, self.classes,
                    out + cell * self.classes * stride + 1 + 32 * chunk, stride, slots - 32 * chunk,
                )
            rows += self.row_stride
        for cell in range(split.cells):
            for k in range(self.classes):
                total = 0
                for run in range(starts[cell * strata], starts[(cell + 1) * strata]):
                    total += runs[run].n * runs[run].values[k]
                out[(cell * self.classes + k) * stride] = splat_float(total)

    cdef inline void list_runs(self, const Split *split, const uint64_t *samples) noexcept nogil:
        """Fill `runs` with these samples, by cell and then by stratum."""
        cdef uint32_t *out = self.members
        cdef uint32_t zeros = self.row_stride - 1
        cdef Py_ssize_t n_runs = 0, cell, n, i
        cdef const uint64_t *mask
        cdef const float *values
        cdef int k
        for cell in range(split.cells):
            mask = split.masks + cell * self.words
            for k in range(self.strata):
                n = list_both(samples, mask, self.class_words[k], self.class_words[k + 1], out)
                values = &self.values[k, 0]
                for i in range(BATCH):
                    out[n + i] = zeros
                for i in range((n + RUN - 1) // RUN):
                    self.runs[n_runs] = Run(out + i * RUN, min(n - i * RUN, RUN), values)
                    n_runs += 1
                self.run_starts[cell * self.strata + k + 1] = n_runs
                out += (n + BATCH - 1) // BATCH * BATCH

    cdef Py_ssize_t count_ahead(
        self, Py_ssize_t first, Py_ssize_t stop, Py_ssize_t slots, vf *out
    ) noexcept nogil:
        """Without a context, a block for each counted level of one variable or more, from `first`.

        Gives the position after the last that it took.
        """
        cdef Split *split = &self.finer
        cdef Py_ssize_t position = first
        cdef int level
        if not self.summing or self.minors(first) > AHEAD_LEVELS:
            self.count_levels(&self.context, first, slots, out, self.block)
            return first + 1
        split.cells = 0
        while position < min(stop, first + self.ahead):
            if split.cells + self.minors(position) > AHEAD_LEVELS:
                break
            for level in range(1, self.minors(position) + 1):
                self.select(
                    self.context.samples, position, level, split.masks + split.cells * self.words
                )
                split.cells += 1
            position += 1
        self.sum_by_cell(split, self.context.samples, slots, out)
        return position

    cdef void sum_by_sample(
        self, const Split *split, const uint64_t *samples, Py_ssize_t slots, vf *out
    ) noexcept nogil:
        """For sparse cells: add each sample's values to the slots that it has."""
        cdef Py_ssize_t stride = self.stride, i, slot, line
        cdef const float *values
        cdef uint32_t sample, strata = self.strata
        cdef vf *sums
        cdef vf has
        cdef int k
        for line in range(split.cells * self.classes):
            memset(out + line * stride, 0, (slots + 1) * sizeof(vf))
        for i in range(self.list_samples(samples, samples, 0, self.words)):
            sample = self.members[i]
            values = &self.values[split.line_of[sample] % strata, 0]
            for k in range(0, self.classes, 2):
                sums = out + (split.line_of[sample] // strata * self.classes + k) * stride
                sums[0] += values[k]
                sums[stride] += values[k + 1]
                for slot in range(slots):
                    has = to_float(
                        (self.rows[(slot >> 5) * self.row_stride + sample] >> <int> (slot & 31)) & 1
                    )
                    sums[1 + slot] += has * values[k]
                    sums[1 + slot + stride] += has * values[k + 1]

    cdef void count_by_cell(
        self, const Split *split, const uint64_t *samples, Py_ssize_t slots, vf *out
    ) noexcept nogil:
        """For full cells: list each cell's samples, and add their rows in carry-save adders."""
        cdef Py_ssize_t cell, n
        cdef int k
        for cell in range(split.cells):
            for k in range(self.classes):
                n = self.list_samples(
                    samples, split.masks + cell * self.words,
                    self.class_words[k], self.class_words[k + 1],
                )
                out[0] = splat_float(n)
                add_rows(self.rows, self.row_stride, self.members, n, out + 1, slots)
                out += self.stride

    cdef void count_by_sample(
        self, const Split *split, const uint64_t *samples, Py_ssize_t slots, vf *out
    ) noexcept nogil:
        """For sparse cells: add each sample's row to its cell, four slots to a lane of bytes."""
        cdef Py_ssize_t n = self.list_samples(samples, samples, 0, self.words), done = 0, now
        cdef const vu *rows = self.rows
        while True:
            now = min(slots - done, 32)
            if now <= 4:
                self.scatter(split, rows, n, 1, now, out, done)
            elif now <= 8:
                self.scatter(split, rows, n, 2, now, out, done)
            else:
                self.scatter(split, rows, n, (now + 3) // 4, now, out, done)
            rows, done = rows + self.row_stride, done + now
            if done == slots:
                return

    cdef inline void scatter(
        self, const Split *split, const vu *rows, Py_ssize_t n, Py_ssize_t fours, Py_ssize_t slots,
        vf *out, Py_ssize_t done,
    ) noexcept nogil:
        """One chunk of `count_by_sample`. It leaves `sizes` and `bytes` as it found them: zero."""
        cdef const uint32_t *members = self.members
        cdef const uint32_t *line_of = split.line_of
        cdef uint32_t *sizes = self.sizes
        cdef vu *bytes = self.bytes
        cdef Py_ssize_t stride = self.stride, i, line, four
        cdef vf *counts = out + done
        cdef vu row
        for i in range(n):
            line, row = line_of[members[i]], rows[members[i]]
            for four in range(fours):
                bytes[line * fours + four] += ((row >> (4 * four)) & 15) * 0x00204081 & 0x01010101
            sizes[line] += 1
            if sizes[line] % 128 == 0:  # before a byte can overflow
                drain(bytes + line * fours, fours, slots, counts + line * stride, sizes[line] > 128)
        for line in range(split.cells * self.classes):
            out[line * stride] = to_float(splat(sizes[line]))
            drain(bytes + line * fours, fours, slots, counts + line * stride, sizes[line] >= 128)
            sizes[line] = 0

    cdef void count_levels(
        self, const Split *split, Py_ssize_t position, Py_ssize_t slots, vf *out, Py_ssize_t step
    ) noexcept nogil:
        """Count the samples of each counted level of a variable, into places `step` apart."""
        cdef int level
        for level in range(self.minors(position)):
            self.select(split.samples, position, level + 1, self.selected)
            self.count(split, self.selected, slots, out + level * step)

    cdef void subtract(self, const vf *whole, int parts, Py_ssize_t slots, vf *out) noexcept nogil:
        """The block of level 0: the whole, less the `parts` blocks that follow `out`."""
        cdef Py_ssize_t block = self.block, stride = self.stride, line, i
        cdef int part
        cdef vf rest
        for line in range(self.context.cells * self.classes):
            for i in range(line * stride, line * stride + slots + 1):
                rest = whole[i]
                if parts == 2:
                    rest = rest - out[block + i] - out[2 * block + i]
                else:
                    for part in range(parts):
                        rest = rest - out[(part + 1) * block + i]
                out[i] = rest


cdef inline Py_ssize_t list_both(
    const uint64_t *some, const uint64_t *mask, Py_ssize_t start, Py_ssize_t stop, uint32_t *out
) noexcept nogil:
    """List the samples that are in both, within a range of words, and say how many there are."""
    cdef Py_ssize_t n = 0, word
    for word in range(start, stop):
        n += list_bits(some[word] & mask[word], 64 * word, out + n)
    return n


cdef inline void drain(
    vu *bytes, Py_ssize_t fours, Py_ssize_t slots, vf *line, bint add
) noexcept nogil:
    """Move counts from `bytes` to the slots of a line."""
    cdef Py_ssize_t four, byte, slot
    cdef vu packed
    cdef vf count
    for four in range(fours):
        packed, bytes[four] = bytes[four], splat(0)
        for byte in range(4):
            slot = 4 * four + byte
            if slot < slots:
                count = to_float((packed >> (8 * byte)) & 255)
                line[slot + 1] = line[slot + 1] + count if add else count
