"""BEAM's marker partition model: the B statistic, and the sampler of the interacting group.

A table is ``counts[cell, class]``, with the last marker's code varying fastest and the cases in
class 1. `log_gamma[i]` is ln Γ(i / 2), since every Dirichlet prior has 1/2 per cell.
"""

from libc.math cimport exp, fabs, log, log1p
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memset

from pyepi._ext.arena cimport Arena
from pyepi._ext.simd cimport popcount

cdef enum:
    MAX_GROUP = 8
    MAX_CODES = 256


cdef struct Group:
    int size
    int64_t[MAX_GROUP] markers, codes, levels  # a marker has `codes` codes and shows `levels`


cdef inline void marginal(
    const int64_t *counts, int64_t cells, int64_t levels, const double *log_gamma, double *out
) noexcept nogil:
    """Add the Dirichlet-multinomial log likelihoods of the controls, the cases and both."""
    cdef int64_t i, controls = 0, cases = 0
    for i in range(cells):
        out[0] += log_gamma[2 * counts[2 * i] + 1] - log_gamma[1]
        out[1] += log_gamma[2 * counts[2 * i + 1] + 1] - log_gamma[1]
        out[2] += log_gamma[2 * (counts[2 * i] + counts[2 * i + 1]) + 1] - log_gamma[1]
        controls += counts[2 * i]
        cases += counts[2 * i + 1]
    out[0] += log_gamma[levels] - log_gamma[levels + 2 * controls]
    out[1] += log_gamma[levels] - log_gamma[levels + 2 * cases]
    out[2] += log_gamma[levels] - log_gamma[levels + 2 * (controls + cases)]


cdef inline double log_sum(double a, double b) noexcept nogil:
    return max(a, b) + log1p(exp(-fabs(a - b)))


cdef double log_factor(
    const int64_t *counts, const Group *group, const double *log_gamma, bint linked
) noexcept nogil:
    """B, or unless `linked` the same with the markers taken as independent outside the cases."""
    cdef double[3] joint = [0, 0, 0], apart = [0, 0, 0]
    cdef int64_t[2 * MAX_CODES] margin
    cdef const int64_t *cell
    cdef int64_t cells = 1, levels = 1, outer = 1, inner, code, _i, _j
    cdef int k
    for k in range(group.size):
        cells *= group.codes[k]
        levels *= group.levels[k]
    marginal(counts, cells, levels, log_gamma, joint)
    for k in range(group.size):
        inner, cell = cells // (outer * group.codes[k]), counts
        memset(margin, 0, 2 * group.codes[k] * sizeof(int64_t))
        for _i in range(outer):
            for code in range(group.codes[k]):
                for _j in range(inner):
                    margin[2 * code] += cell[0]
                    margin[2 * code + 1] += cell[1]
                    cell += 2
        marginal(margin, group.codes[k], group.levels[k], log_gamma, apart)
        outer *= group.codes[k]
    if linked:
        return joint[1] + log_sum(joint[0], apart[0]) - log_sum(joint[2], apart[2])
    return joint[1] + apart[0] - apart[2]


def b_statistics(
    const int64_t[:, :, ::1] tables,
    const int64_t[::1] codes,
    const int64_t[:, :] levels,
    const double[::1] log_gamma,
    double[::1] out,
):
    """out[i] = B of tables[i], whose k-th marker has codes[k] codes and levels[i, k] levels."""
    cdef Group group
    cdef Py_ssize_t i, k
    group.size = codes.shape[0]
    with nogil:
        for i in range(tables.shape[0]):
            for k in range(group.size):
                group.codes[k], group.levels[k] = codes[k], levels[i, k]
            out[i] = log_factor(&tables[i, 0, 0], &group, &log_gamma[0], True)


cdef class Chain:
    """Metropolis-Hastings over the interacting group S, with density exp(Σ weights + log_factor).

    `bits` holds the controls in its first `split` words, and the cases in the rest.
    Markers are drawn by their place in `order`.
    """

    cdef const uint64_t[:, :, ::1] bits
    cdef const int64_t[::1] order, codes, levels
    cdef const double[::1] weights, log_gamma
    cdef Py_ssize_t split, max_cells
    cdef int max_size
    cdef bint paper
    cdef Arena arena
    cdef uint64_t *masks
    cdef int64_t *counts
    cdef Group group
    cdef double density

    def __init__(
        self, bits, split, order, codes, levels, weights, log_gamma, max_size, max_cells, paper
    ):
        self.bits, self.split, self.codes, self.levels = bits, split, codes, levels
        self.order, self.weights, self.log_gamma, self.paper = order, weights, log_gamma, paper
        self.max_size, self.max_cells, self.arena = max_size, max_cells, Arena()
        self.masks = <uint64_t *> self.arena.take(8 * (MAX_GROUP + 1) * self.bits.shape[2])
        self.counts = <int64_t *> self.arena.take(16 * max_cells)
        memset(self.masks, 255, 8 * self.bits.shape[2])

    cdef void count(self, const Group *group, int k, int64_t cell) noexcept nogil:
        """Split the samples of the k-th mask by the k-th marker's code, and so on down."""
        cdef Py_ssize_t words = self.bits.shape[2], split = self.split, plane, i
        cdef const uint64_t *planes = &self.bits[group.markers[k], 0, 0]
        cdef const uint64_t *source
        cdef uint64_t *mask = self.masks + (k + 1) * words
        cdef uint64_t flip
        cdef int64_t code, controls, cases, at
        for code in range(group.codes[k]):
            source, controls, cases = mask - words, 0, 0
            for plane in range(self.bits.shape[1]):
                flip = <uint64_t> ((code >> plane & 1) - 1)
                for i in range(words):
                    mask[i] = source[i] & (planes[plane * words + i] ^ flip)
                source = mask
            for i in range(split):
                controls += popcount(mask[i])
            for i in range(split, words):
                cases += popcount(mask[i])
            at = cell * group.codes[k] + code
            if k + 1 == group.size:
                self.counts[2 * at], self.counts[2 * at + 1] = controls, cases
            elif controls + cases:
                self.count(group, k + 1, at)

    cdef bint add(self, Group *group, double uniform) noexcept nogil:
        """Add a random marker, unless it is there already or the group is full."""
        cdef int64_t marker = self.order[<Py_ssize_t> (uniform * self.bits.shape[0])]
        cdef int k
        for k in range(group.size):
            if group.markers[k] == marker:
                return False
        if group.size == self.max_size:
            return False
        k, group.size = group.size, group.size + 1
        group.markers[k] = marker
        group.codes[k], group.levels[k] = self.codes[marker], self.levels[marker]
        return True

    cdef bint drop(self, Group *group, double uniform) noexcept nogil:
        """Drop a random marker, if there is one."""
        cdef int k = <int> (uniform * group.size), last = group.size - 1
        if last < 0:
            return False
        group.size, group.markers[k] = last, group.markers[last]
        group.codes[k], group.levels[k] = group.codes[last], group.levels[last]
        return True

    cdef bint step(self, const double *uniform) noexcept nogil:
        """Propose to swap a marker, add one, drop one, add two or drop two. Did the group move?"""
        cdef Group new = self.group
        cdef int move = <int> (uniform[0] * (3 if self.paper else 5)), k
        cdef double odds = 1, density = 0, cells = 1, markers = self.bits.shape[0], pick
        if move == 0 and not (self.drop(&new, uniform[1]) and self.add(&new, uniform[2])):
            return False
        for k in range((move + 1) // 2):
            pick = uniform[1 + k]
            if not (self.add(&new, pick) if move % 2 else self.drop(&new, pick)):
                return False
            odds *= markers / new.size if move % 2 else (new.size + 1) / markers
        for k in range(new.size):
            cells *= new.codes[k]
            density += self.weights[new.markers[k]]
        if cells > self.max_cells:
            return False
        if new.size:
            memset(self.counts, 0, 16 * <size_t> cells)
            self.count(&new, 0, 0)
            density += log_factor(self.counts, &new, &self.log_gamma[0], not self.paper)
        if log(uniform[3] / odds) >= density - self.density:
            return False
        self.group, self.density = new, density
        return True

    def run(self, const double[:, ::1] uniforms, int64_t[:, ::1] out):
        """Take a step per row of four uniform numbers. Returns how many rows of `out` it wrote.

        Each is a stay in one group: its length in steps, then the markers, padded with -1.
        """
        cdef Py_ssize_t i, k, stays = 0
        with nogil:
            for i in range(uniforms.shape[0]):
                if self.step(&uniforms[i, 0]) or i == 0:
                    out[stays, 0] = 0
                    for k in range(self.max_size):
                        out[stays, k + 1] = self.group.markers[k] if k < self.group.size else -1
                    stays += 1
                out[stays - 1, 0] += 1
        return stays
