"""The sums behind Relief weights: in which variables do the pairs of neighbours differ?

The pairs come from neighbors.pyx, which describes the layout. A *run* is those of one anchor,
layer and class. Runs of equal weight make a *group*, which is counted and then multiplied by it.
"""

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from pyepi._ext.arena cimport Arena
from pyepi._ext.relief.layout cimport LAYERS, WORDS
from pyepi._ext.rows cimport transpose_bytes
from pyepi._ext.simd cimport LANES, carry_save, list_bits, prefetch, splat, vu

cdef enum:
    BATCH = 8  # pairs that are added at a time
    AT_ONCE = 31 * BATCH  # the most whose counts fit a byte
    PIECE = 32 * LANES  # the variables of one vector
    AHEAD = 8  # runs, whose masks are fetched early


cdef struct Marked:  # what `search` found for some anchors
    const int32_t *anchors
    const uint64_t *masks
    const int64_t *keys
    const int64_t *starts
    Py_ssize_t n_anchors, classes, words  # of a mask


cdef struct Run:
    const uint64_t *mask
    uint32_t anchor, c  # the anchor's place, and the class of the neighbours


cdef struct Group:
    int64_t key
    uint32_t stop  # where its runs end in `order`; once they are listed, where its pairs end


cdef struct Pairs:
    # Where the rows of each pair start within a chunk. A row paired with itself fills up a batch.
    uint32_t *anchors
    uint32_t *neighbors
    Group *groups
    Py_ssize_t n_groups
    double[4] weights  # of all the pairs so far, by the last two bits of their key
    # The rest is scratch.
    uint32_t *group_of
    Run *order
    uint32_t *table
    int table_bits
    double *totals


cdef inline int make_room(
    Pairs *pairs, Arena arena, Py_ssize_t n_anchors, Py_ssize_t classes, Py_ssize_t n_pairs
) except -1:
    cdef Py_ssize_t runs = n_anchors * LAYERS * classes, listed = n_pairs + BATCH * runs + 32
    memset(pairs.weights, 0, sizeof(pairs.weights))
    pairs.table_bits = int(runs).bit_length() + 1
    pairs.anchors = <uint32_t *> arena.take(4 * 2 * listed)
    pairs.neighbors = pairs.anchors + listed
    pairs.groups = <Group *> arena.take(runs * sizeof(Group))
    pairs.order = <Run *> arena.take((runs + AHEAD) * sizeof(Run))
    pairs.group_of = <uint32_t *> arena.take(4 * (runs + (1 << pairs.table_bits)))
    pairs.table = pairs.group_of + runs
    pairs.totals = <double *> arena.take(8 * PIECE * sizeof(double))
    return 0


cdef inline void group_runs(Pairs *pairs, Marked marked) noexcept nogil:
    """Put the runs of each key together in `order`, by hashing and counting."""
    cdef Group *groups = pairs.groups
    cdef uint32_t *table = pairs.table
    cdef uint32_t *group_of = pairs.group_of
    cdef int bits = pairs.table_bits
    cdef const int64_t *keys = marked.keys
    cdef Py_ssize_t run, count = 0, done = 0, a, layer, c
    cdef uint64_t slot
    cdef Group *group
    memset(table, 0, 4 << bits)
    for run in range(marked.n_anchors * LAYERS * marked.classes):
        slot = <uint64_t> keys[run] * <uint64_t> 0x9e3779b97f4a7c15 >> (64 - bits)
        while table[slot] and groups[table[slot] - 1].key != keys[run]:
            slot = (slot + 1) & ((1 << bits) - 1)
        if not table[slot]:
            groups[count] = Group(keys[run], 0)
            count += 1
            table[slot] = count
        group_of[run] = table[slot] - 1
        groups[table[slot] - 1].stop += 1
    for group in groups[:count]:
        group.stop, done = done, done + group.stop
    for a in range(marked.n_anchors):
        for layer in range(a * LAYERS, (a + 1) * LAYERS):
            for c in range(marked.classes):
                group = groups + group_of[layer * marked.classes + c]
                pairs.order[group.stop] = Run(
                    marked.masks + layer * marked.words, marked.anchors[a], c
                )
                group.stop += 1
    pairs.n_groups = count


cdef inline Py_ssize_t list_run(
    Pairs *pairs, Py_ssize_t n, uint32_t anchor, const uint64_t *mask,
    Py_ssize_t first, Py_ssize_t last,
) noexcept nogil:
    """After n pairs, list the places of those in some words of a mask. Gives the new n."""
    cdef uint32_t *anchors = pairs.anchors + n
    cdef uint32_t *out = pairs.neighbors + n
    cdef Py_ssize_t word, i
    for word in range(first, last):
        out += list_bits(mask[word], 64 * word, out)
    for i in range((out - pairs.neighbors - n) // LANES + 1):
        (<vu *> anchors)[i] = splat(anchor)
    return out - pairs.neighbors


cdef inline void list_pairs(
    Pairs *pairs, Marked marked, Py_ssize_t start, Py_ssize_t stop, uint32_t row_size
) noexcept nogil:
    """Those whose neighbour's place is from start to stop."""
    cdef const int64_t *starts = marked.starts
    cdef Run *run
    cdef Py_ssize_t n = 0, done = 0, begun, i
    cdef uint32_t *neighbors = pairs.neighbors
    cdef Group *group
    group_runs(pairs, marked)
    for group in pairs.groups[:pairs.n_groups]:
        begun = n
        for run in pairs.order[done if group.key else group.stop:group.stop]:
            prefetch(<const void *> (<size_t> run[AHEAD].mask + 8 * starts[run[AHEAD].c]))
            n = list_run(
                pairs, n, run.anchor * row_size, run.mask,
                max(starts[run.c], start >> 6), min(starts[run.c + 1], stop >> 6),
            )
        pairs.weights[group.key & 3] += <double> (group.key >> 2) * (n - begun)
        for i in range(BATCH):
            pairs.anchors[n + i] = neighbors[n + i] = 0
        n += -n & (BATCH - 1)
        done, group.stop = group.stop, n
    for i in range(n):
        neighbors[i] *= row_size


cdef inline void add_batch(vu *planes, const vu *rows) noexcept nogil:
    """Add eight rows to counts that are held in eight bit planes."""
    cdef vu[BATCH] carries
    cdef int plane, i
    for i in range(4):
        carries[i] = carry_save(planes, rows[2 * i], rows[2 * i + 1])
    for i in range(2):
        carries[i] = carry_save(planes + 1, carries[2 * i], carries[2 * i + 1])
    cdef vu carry = carry_save(planes + 2, carries[0], carries[1])
    for plane in range(3, 8):
        planes[plane], carry = planes[plane] ^ carry, planes[plane] & carry


cdef inline void count_pairs(
    const uint32_t *rows, const uint32_t *anchors, const uint32_t *neighbors, Py_ssize_t n,
    int depth, bint gaps, vu *counts,
) noexcept nogil:
    """For each variable, a byte with the pairs that differ; then one with those known in both."""
    cdef vu[BATCH] differing, compared
    cdef vu[8] differ_planes, compared_planes
    cdef vu differs, one, other, one_absent, other_absent
    cdef const uint32_t *end = anchors + n
    cdef int plane, i
    for plane in range(8):
        differ_planes[plane] = compared_planes[plane] = splat(0)
    while anchors < end:
        for i in range(BATCH):
            differs, one_absent, other_absent = splat(0), ~splat(0), ~splat(0)
            for plane in range(depth):
                one = (<const vu *> (rows + plane * WORDS + anchors[i]))[0]
                other = (<const vu *> (rows + plane * WORDS + neighbors[i]))[0]
                differs |= one ^ other
                one_absent &= one
                other_absent &= other
            compared[i] = ~(one_absent | other_absent | splat(-(anchors[i] == neighbors[i])))
            differing[i] = differs & compared[i] if gaps else differs
        add_batch(differ_planes, differing)
        if gaps:
            add_batch(compared_planes, compared)
        anchors += BATCH
        neighbors += BATCH
    transpose_bytes(differ_planes)
    transpose_bytes(compared_planes)
    for plane in range(8):
        counts[plane] = differ_planes[plane]
        if gaps:
            counts[8 + plane] = compared_planes[plane]


cdef inline void weigh(const uint64_t *counts, double weight, double *totals) noexcept nogil:
    """Add the weight times each byte. 2**52 + byte is a double with that byte at its end."""
    cdef uint64_t bits
    cdef double count
    cdef int word, byte
    for word in range(PIECE // 8):
        for byte in range(8):
            bits = <uint64_t> 0x433 << 52 | counts[word] >> (8 * byte) & 255
            memcpy(&count, &bits, 8)
            totals[byte * (PIECE // 8) + word] += weight * (count - 4503599627370496.0)


cdef inline Py_ssize_t place_in_totals(Py_ssize_t variable) noexcept nogil:
    """Byte b of vector p counts bit 8 b + p of its lane; `weigh` then deals the bytes out."""
    cdef Py_ssize_t byte = (variable & 7) * 4 * LANES + (variable >> 3)
    return (byte & 7) * (PIECE // 8) + (byte >> 3)


cdef inline void add_piece(
    Pairs *pairs, const uint32_t *rows, int depth, bint gaps
) noexcept nogil:
    """totals[kind, key & 3] = the weight of the pairs in each variable of one vector."""
    cdef vu[16] counts
    cdef Py_ssize_t done = 0, size
    cdef int kind
    cdef Group *group
    cdef double weight
    cdef double *total
    memset(pairs.totals, 0, (1 + gaps) * 4 * PIECE * sizeof(double))
    for group in pairs.groups[:pairs.n_groups]:
        weight, total = group.key >> 2, pairs.totals + (group.key & 3) * PIECE
        while done < group.stop:
            size = min(AT_ONCE, group.stop - done)
            count_pairs(
                rows, pairs.anchors + done, pairs.neighbors + done, size, depth, gaps, counts
            )
            for kind in range(1 + gaps):
                weigh(<uint64_t *> (counts + 8 * kind), weight, total + kind * 4 * PIECE)
            done += size


cdef inline void add_pairs(
    Pairs *pairs, Marked marked, const uint32_t[:, :, :, ::1] rows,
    Py_ssize_t start, Py_ssize_t stop, bint gaps, double[:, :, :, ::1] sums,
) noexcept nogil:
    """Add to sums[tied, miss, kind, variable] the weight of the pairs that `list_pairs` takes.

    Kind 0 is of pairs that differ in the variable, and kind 1 of those in which it is known.
    Without `gaps`, that is left to `add_known`.
    """
    cdef Py_ssize_t n_variables = sums.shape[3], piece, word, i, size
    cdef int depth = rows.shape[2], where, kind
    cdef const uint32_t *samples
    cdef const double *total
    cdef double *out
    list_pairs(pairs, marked, start, stop, depth * WORDS)
    for piece in range((n_variables + PIECE - 1) // PIECE):
        word, size = piece * LANES, min(PIECE, n_variables - piece * PIECE)
        samples = &rows[word // WORDS, 0, 0, word % WORDS]
        if depth == 2 and not gaps:
            add_piece(pairs, samples, 2, False)
        elif depth == 2:
            add_piece(pairs, samples, 2, True)
        else:
            add_piece(pairs, samples, depth, True)
        for where in range(4):
            for kind in range(1 + gaps):
                total = pairs.totals + (4 * kind + where) * PIECE
                out = &sums[where >> 1, where & 1, kind, piece * PIECE]
                for i in range(size):
                    out[i] += total[place_in_totals(i)]


cdef inline void add_known(Pairs *pairs, double[:, :, :, ::1] sums) noexcept nogil:
    """Kind 1 of the sums, for all the pairs since the last call, where no value is missing."""
    cdef Py_ssize_t where, i
    cdef double *out
    cdef double weight
    for where in range(4):
        out, weight = &sums[where >> 1, where & 1, 1, 0], pairs.weights[where]
        for i in range(sums.shape[3]):
            out[i] += weight
        pairs.weights[where] = 0
