# Sorts samples into the cells of some variables, without moving them. Variables are named by their
# position in a `pyepi.engine.layout.Layout`, which has sorted the samples into *strata*.

from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from pyepi._ext.arena cimport Arena
from pyepi._ext.sets.tile cimport Arrays
from pyepi._ext.simd cimport LANES, list_scaled, popcount, vu


cdef enum:
    SCRIBBLED = 64  # past the end of a list, by `list_part` and by padding
    MANY = 9  # samples in a word: from here on, it is listed without a branch


cdef struct Piece:
    # Some of the 64 samples of one word.
    uint64_t mask
    Py_ssize_t word


cdef struct Part:
    # The samples that one cell has in one stratum.
    Py_ssize_t cell, stratum
    const Piece *start
    const Piece *stop


cdef struct Split:
    Py_ssize_t cells, n_parts
    Part *parts  # those that have a sample, by cell and then by stratum
    Piece *pieces


cdef Py_ssize_t most_parts(Arrays data, Py_ssize_t cells) noexcept nogil:
    return min(cells * data.group_sizes.shape[0], 64 * data.bits.shape[2])


cdef Split new_split(Arena arena, Arrays data, Py_ssize_t cells) except *:
    """With room for so many cells."""
    cdef Py_ssize_t parts = most_parts(data, cells), pieces = min(cells, 64) * data.bits.shape[2]
    return Split(
        0, 0, <Part *> arena.take((parts + 1) * sizeof(Part)),
        <Piece *> arena.take((pieces + parts + 1) * sizeof(Piece)),
    )


cdef inline int minors(Arrays data, Py_ssize_t position) noexcept nogil:
    """How many levels are counted: all but the commonest, and then missing if it occurs."""
    return data.levels[position] - 1 + data.missing[position]


cdef void select_code(
    Arrays data, Py_ssize_t position, uint8_t code, Py_ssize_t start, Py_ssize_t stop, uint64_t *out
) noexcept nogil:
    """out[word - start] = the samples that have this code, in a range of words."""
    cdef const uint64_t *first
    cdef const uint64_t *second
    cdef uint64_t first_flip, second_flip
    cdef Py_ssize_t word
    cdef int depth = data.bits.shape[1], bit, other
    for bit in range(0, depth, 2):  # two planes at a time, which is all that a genotype has
        other = min(bit + 1, depth - 1)
        first, first_flip = &data.bits[position, bit, start], <uint64_t> (code >> bit & 1) - 1
        second, second_flip = &data.bits[position, other, start], <uint64_t> (code >> other & 1) - 1
        for word in range(stop - start):
            out[word] = (
                (first[word] ^ first_flip) & (second[word] ^ second_flip)
                & (out[word] if bit else ~(<uint64_t> 0))
            )


cdef inline void select_level(
    Arrays data, Py_ssize_t position, int level, Py_ssize_t start, Py_ssize_t stop, uint64_t *out
) noexcept nogil:
    """As `select_code`. Missing is the level after the last."""
    cdef uint8_t code = data.codes[position, level] if level < data.levels[position] else 255
    select_code(data, position, code, start, stop, out)


cdef inline Piece *end_part(
    Split *split, Py_ssize_t cell, Py_ssize_t stratum, const Piece *start, Piece *stop
) noexcept nogil:
    split.parts[split.n_parts] = Part(cell, stratum, start, stop)
    split.n_parts += stop > start
    return stop


cdef void one_cell(Arrays data, Py_ssize_t start, Py_ssize_t stop, Split *split) noexcept nogil:
    """All the samples in a range of words."""
    cdef Piece *first = split.pieces
    cdef Piece *piece = first
    cdef Py_ssize_t stratum, word, end
    split.cells, split.n_parts = 1, 0
    for stratum in range(data.group_sizes.shape[0]):
        end = min(data.group_words[stratum + 1], stop)
        for word in range(max(data.group_words[stratum], start), end):
            piece[0] = Piece(data.present[word], word)
            piece += piece.mask != 0
        first = end_part(split, 0, stratum, first, piece)


cdef void refine(
    Arrays data, const Split *coarse, Py_ssize_t position, int low, int high, uint64_t *scratch,
    Split *fine,
) noexcept nogil:
    """Split again by a range of a variable's levels. Its level becomes a cell's leading digit."""
    cdef Piece *first = fine.pieces
    cdef Piece *piece = first
    cdef const Piece *source
    cdef Part part
    cdef uint64_t mask
    cdef Py_ssize_t i
    cdef int level
    fine.cells, fine.n_parts = coarse.cells * (high - low), 0
    for level in range(low, high):
        select_level(data, position, level, 0, data.bits.shape[2], scratch)
        for i in range(coarse.n_parts):
            part = coarse.parts[i]
            source = part.start
            while source < part.stop:
                mask = source.mask & scratch[source.word]
                piece[0] = Piece(mask, source.word)
                piece += mask != 0
                source += 1
            first = end_part(
                fine, (level - low) * coarse.cells + part.cell, part.stratum, first, piece
            )


cdef uint32_t[256][8] BYTE_OFFSETS  # of the rows of the samples in each byte
BYTE_OFFSETS = [
    ([bit * sizeof(vu) for bit in range(8) if byte >> bit & 1] + [0] * 8)[:8] for byte in range(256)
]


cdef inline Py_ssize_t list_word(
    uint64_t word, uint32_t base, bint many, uint32_t *out
) noexcept nogil:
    cdef uint32_t[8] offsets
    cdef Py_ssize_t n = 0
    cdef int byte, i
    if LANES == 16 or not many:
        return list_scaled(word, base, sizeof(vu), many, out)
    for byte in range(8):
        for i in range(8):
            offsets[i] = BYTE_OFFSETS[word & 255][i] + (base + 8 * byte) * <uint32_t> sizeof(vu)
        memcpy(out + n, offsets, sizeof(offsets))
        n, word = n + popcount(word & 255), word >> 8
    return n


cdef inline Py_ssize_t list_part(
    const Part *part, const uint64_t *among, bint many, uint32_t *out
) noexcept nogil:
    """List the offsets of the rows of a part's samples that are `among` these. Gives how many."""
    cdef const Piece *piece = part.start
    cdef const Piece *stop = part.stop
    cdef Py_ssize_t n = 0
    while piece < stop:
        n += list_word(piece.mask & among[piece.word], 64 * piece.word, many, out + n)
        piece += 1
    return n


cdef inline bint has_many(const Split *split, const uint64_t *among) noexcept nogil:
    """Are the words full enough to be listed as `many`? It judges by the first."""
    if split.n_parts == 0:
        return False
    return popcount(split.pieces.mask & among[split.pieces.word]) >= MANY
