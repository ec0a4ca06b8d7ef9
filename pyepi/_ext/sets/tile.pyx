"""What a kernel is given: the data, a box of sets, and an outbox for the candidates."""

from libc.stdint cimport int64_t, uint8_t, uint64_t

import numpy as np

cdef enum:  # how many candidates wait before the GIL is taken to hand them over
    LEAST_ROOM = 64
    MOST_ROOM = 4096


cdef class Arrays:
    """The arrays of a `pyepi.engine.layout.Layout`, which describes them."""

    def __init__(
        self,
        *,
        const uint64_t[:, :, ::1] bits not None,
        const uint64_t[::1] present not None,
        const int64_t[::1] group_words not None,
        const int64_t[::1] group_sizes not None,
        const int64_t[::1] column not None,
        const int64_t[::1] rank not None,
        const uint8_t[:, ::1] codes not None,
        const int64_t[::1] observed_levels not None,
        const int64_t[::1] levels not None,
        const int64_t[::1] missing not None,
    ):
        self.bits, self.present, self.rank, self.codes = bits, present, rank, codes
        self.group_words, self.group_sizes, self.column = group_words, group_sizes, column
        self.observed_levels, self.levels, self.missing = observed_levels, levels, missing

    cdef int most_levels(self, Py_ssize_t low, Py_ssize_t high) noexcept nogil:
        cdef Py_ssize_t position
        cdef int64_t most = 0
        for position in range(low, high):
            most = max(most, self.levels[position])
        return most

    cdef bint any_missing(self, Py_ssize_t low, Py_ssize_t high) noexcept:
        cdef Py_ssize_t position
        for position in range(low, high):
            if self.missing[position]:
                return True
        return False


cdef class Outbox:
    """Holds candidates of `width` members, for lists that take at most `limit` each.

    ``offer(scores, sets, lists)`` gets them in batches, and returns the new cut-offs.
    """

    def __init__(self, const double[::1] cutoffs not None, int width, Py_ssize_t limit, offer):
        cdef Py_ssize_t room = min(max(limit * cutoffs.shape[0], LEAST_ROOM), MOST_ROOM)
        self.offer, self.cutoffs, self.single = offer, np.array(cutoffs), limit == 1
        self.scores, self.lists = np.empty(room), np.empty(room, np.int64)
        self.sets = np.empty((room, width), np.int64)

    cdef int keep(
        self, Py_ssize_t which, const Py_ssize_t *members, const int64_t *rank, double score
    ) except -1 nogil:
        """Take a set for one of the lists, if it reaches the cut-off. `rank` names its members."""
        cdef int axis
        if not score >= self.cutoffs[which]:
            return 0
        if self.single:
            self.cutoffs[which] = score
        self.scores[self.waiting], self.lists[self.waiting] = score, which
        for axis in range(self.sets.shape[1]):
            self.sets[self.waiting, axis] = rank[members[axis]]
        self.waiting += 1
        if self.waiting == self.scores.shape[0]:
            with gil:
                self.flush()
        return 0

    cpdef flush(self):
        """Hand over the candidates that wait. `cutoffs` changes in place: judges point to it."""
        cdef const double[::1] raised
        cdef Py_ssize_t n = self.waiting
        self.waiting = 0
        if n:
            raised = self.offer(self.scores.base[:n], self.sets.base[:n], self.lists.base[:n])
            self.cutoffs[:] = raised


cdef class Tile:
    """One call of a kernel. It returns early once ``stop[0]`` is set.

    The `plan` is a `pyepi.engine.planner.Plan`.
    """

    def __init__(
        self,
        Arrays data not None,
        tuple box not None,
        plan,
        Outbox outbox not None,
        const uint8_t[::1] stop not None,
    ):
        cdef int axis
        self.data, self.order, self.outbox, self.stop = data, len(box), outbox, stop
        for axis in range(self.order):
            self.low[axis], self.high[axis] = box[axis]
        self.lane_members, self.is_tall = plan.lane_members, plan.is_tall
        self.row_bits, self.cached_bytes = plan.row_bits, plan.cached_bytes
        self.table_bytes = plan.table_bytes
