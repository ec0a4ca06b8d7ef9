"""The sums behind Relief weights: in which variables do the pairs of neighbours differ?

The pairs come from neighbors.pyx, which describes the layout. A *run* is those of one anchor,
layer and class. Runs of equal weight are counted together, and multiplied by it once.
"""

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memset

from pyepi._ext.arena cimport Arena
from pyepi._ext.rows cimport BATCH, add_run
from pyepi._ext.simd cimport LANES, list_bits, popcount, splat, vf, vu

cdef enum:
    WORDS = 16  # of a chunk
    AT_ONCE = 240  # pairs that add_run counts


cdef struct Group:  # the runs of pairs that have one key
    int64_t key
    uint32_t last, stop  # 1 + its last run; where its pairs end


cdef Py_ssize_t group_runs(
    const int64_t *keys, Py_ssize_t n, Group *groups, uint32_t *earlier, uint32_t *table, int bits
) noexcept nogil:
    """Chain the runs of each key through `earlier`, by hashing. Returns how many keys."""
    cdef Py_ssize_t run, count = 0
    cdef uint64_t slot
    for run in range(n):
        slot = <uint64_t> keys[run] * <uint64_t> 0x9e3779b97f4a7c15 >> (64 - bits)
        while table[slot] and groups[table[slot] - 1].key != keys[run]:
            slot = (slot + 1) & ((1 << bits) - 1)
        if not table[slot]:
            groups[count].key = keys[run]
            count += 1
            table[slot] = count
        earlier[run], groups[table[slot] - 1].last = groups[table[slot] - 1].last, run + 1
    return count


cdef inline void contrast(
    const uint32_t **anchors, const uint32_t *samples, const uint32_t *pairs, Py_ssize_t n,
    int depth, bint gaps, vu *differing, vu *compared,
) noexcept nogil:
    """For each pair, a row of the variables that differ, and one of those known in both."""
    cdef Py_ssize_t i
    cdef int plane
    cdef vu differs, one, other, one_absent, other_absent
    for i in range(n):
        differs, one_absent, other_absent = splat(0), ~splat(0), ~splat(0)
        for plane in range(depth):
            one = (<const vu *> (anchors[pairs[i] >> 16] + plane * WORDS))[0]
            other = (<const vu *> (samples + ((pairs[i] & 0xffff) * depth + plane) * WORDS))[0]
            differs |= one ^ other
            one_absent &= one
            other_absent &= other
        if gaps:
            compared[i] = ~(one_absent | other_absent)
            differs &= compared[i]
        differing[i] = differs


def add_pairs(
    const uint32_t[:, :, :, ::1] rows,
    const int32_t[::1] anchors,
    const int64_t[::1] starts,
    const uint64_t[:, :, ::1] masks,
    const int64_t[:, :, ::1] keys,
    Py_ssize_t start,
    Py_ssize_t stop,
    bint gaps,
    double[:, :, :, ::1] sums,
):
    """sums[tied, miss, kind, variable] = the weight of the pairs that `search` marked.

    Kind 0 is of pairs that differ in the variable, and kind 1 of those in which it is known. Only
    neighbours at places from start to stop count. They, and the anchors, are at most 65,536.
    """
    cdef Py_ssize_t classes = keys.shape[2], n_variables = sums.shape[3], n = 0, n_groups
    cdef Py_ssize_t runs = anchors.shape[0] * 3 * classes
    cdef Py_ssize_t a, c, layer, word, i, j, done, size, first, piece
    cdef int bits = int(runs).bit_length() + 1
    with nogil:
        for a in range(anchors.shape[0]):
            for layer in range(3):
                for word in range(start // 64, stop // 64):
                    n += popcount(masks[a, layer, word])
    cdef Arena arena = Arena()
    cdef uint32_t *pairs = <uint32_t *> arena.take(4 * (n + 16))
    cdef Group *groups = <Group *> arena.take(runs * sizeof(Group))
    cdef uint32_t *earlier = <uint32_t *> arena.take(4 * (runs + (1 << bits)))
    cdef const uint32_t **own = <const uint32_t **> arena.take(anchors.shape[0] * sizeof(void *))
    cdef vu *contrasts = <vu *> arena.take(2 * AT_ONCE * sizeof(vu))
    cdef float *tallies = <float *> arena.take(2 * 32 * sizeof(vf))
    cdef double *totals = <double *> arena.take(8 * 32 * LANES * sizeof(double))
    cdef double *total
    cdef double[4] everywhere = [0, 0, 0, 0]
    cdef uint32_t[AT_ONCE] in_turn
    cdef const uint32_t *samples
    cdef const uint64_t *mask
    cdef int depth = rows.shape[2], kind, where
    cdef uint32_t run, per_class = classes
    cdef double weight
    for i in range(AT_ONCE):
        in_turn[i] = i
    with nogil:
        n, n_groups = 0, group_runs(&keys[0, 0, 0], runs, groups, earlier, earlier + runs, bits)
        for i in range(n_groups):
            run, done = groups[i].last if groups[i].key else 0, n
            while run:
                c, layer = (run - 1) % per_class, (run - 1) // per_class
                mask, run = &masks[0, 0, 0] + layer * masks.shape[2], earlier[run - 1]
                for word in range(max(starts[c], start // 64), min(starts[c + 1], stop // 64)):
                    n += list_bits(mask[word], (layer // 3 << 16) + 64 * word - start, pairs + n)
            groups[i].stop = n
            everywhere[groups[i].key & 3] += <double> (groups[i].key >> 2) * (n - done)

        for piece in range((n_variables + 32 * LANES - 1) // (32 * LANES)):
            word = piece * LANES
            samples = &rows[word // WORDS, start, 0, word % WORDS]
            for a in range(anchors.shape[0]):
                own[a] = &rows[word // WORDS, anchors[a], 0, word % WORDS]
            memset(totals, 0, 8 * 32 * LANES * sizeof(double))
            done = 0
            for i in range(n_groups):
                first = done
                if first == groups[i].stop:
                    continue
                while done < groups[i].stop:
                    size = min(AT_ONCE, groups[i].stop - done)
                    for kind in range(1 + gaps):
                        for j in range(BATCH):  # add_run reads on to a whole batch
                            contrasts[kind * AT_ONCE + ((size - 1) & -BATCH) + j] = splat(0)
                    if depth == 2 and not gaps:
                        contrast(own, samples, pairs + done, size, 2, False, contrasts, NULL)
                    else:
                        contrast(
                            own, samples, pairs + done, size, depth, True,
                            contrasts, contrasts + AT_ONCE,
                        )
                    for kind in range(1 + gaps):
                        add_run(
                            contrasts + kind * AT_ONCE, in_turn, size,
                            <vf *> tallies + 32 * kind, 32, done == first,
                        )
                    done += size
                weight, total = groups[i].key >> 2, totals + (groups[i].key & 3) * 64 * LANES
                for j in range((1 + gaps) * 32 * LANES):
                    total[j] += weight * tallies[j]
            for where in range(4):
                for kind in range(2):
                    total = totals + (2 * where + kind) * 32 * LANES
                    for j in range(min(32 * LANES, n_variables - 32 * word)):
                        sums[where >> 1, where & 1, kind, 32 * word + j] = (
                            total[(j & 31) * LANES + (j >> 5)] if gaps or kind == 0
                            else everywhere[where]
                        )
