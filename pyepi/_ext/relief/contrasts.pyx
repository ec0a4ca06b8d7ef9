"""Adds up the pairs of neighbours in one tile, as pairs.pxd describes."""

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from pyepi._ext.arena cimport Arena
from pyepi._ext.relief cimport pairs
from pyepi._ext.relief.layout cimport LAYERS
from pyepi._ext.simd cimport popcount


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

    Only neighbours at places from start to stop count.
    """
    cdef Py_ssize_t n_anchors = anchors.shape[0], classes = keys.shape[2], n = 0, a, layer, word
    cdef pairs.Marked marked = pairs.Marked(
        &anchors[0], &masks[0, 0, 0], &keys[0, 0, 0], &starts[0], n_anchors, classes, masks.shape[2]
    )
    cdef pairs.Pairs scratch
    cdef Arena arena = Arena()
    with nogil:
        sums[:] = 0
        for a in range(n_anchors):
            for layer in range(LAYERS):
                for word in range(start // 64, stop // 64):
                    n += popcount(masks[a, layer, word])
    pairs.make_room(&scratch, arena, n_anchors, classes, n)
    with nogil:
        pairs.add_pairs(&scratch, marked, rows, start, stop, gaps, sums)
        if not gaps:
            pairs.add_known(&scratch, sums)
