"""The calls of VCF lines that hold nothing else for a sample: 0/1, 1|1, ./. or a haploid 1."""

from cpython.unicode cimport PyUnicode_DecodeLatin1
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memchr, memcpy

cdef enum:
    MISSING = 255
    FIXED_COLUMNS = 9  # CHROM to FORMAT
    MOST_DIGITS = 3  # of an allele's number

cdef enum:  # the places in `counts`
    HALF_CALLS, HAPLOID_CALLS

cdef enum:  # what an allele is. Those that are called add up to a code
    REF, ALT, UNCALLED, NO_ALLELE


cdef bint read_short_calls(
    const uint8_t *text, Py_ssize_t n, uint8_t *codes, int64_t *counts
) noexcept nogil:
    """Calls of three characters and a tab, in a loop that the compiler turns into vector code."""
    cdef uint32_t call, halves = 0
    cdef uint8_t first, mark, second, no_first, no_second, usual = 1
    cdef Py_ssize_t i
    for i in range(n):
        memcpy(&call, text + 4 * i, 4)
        first, mark, second = call - c"0", call >> 8, (call >> 16) - c"0"
        no_first, no_second = first == <uint8_t> (c"." - c"0"), second == <uint8_t> (c"." - c"0")
        usual &= ((first < 10) | no_first) & ((second < 10) | no_second)
        usual &= ((mark == c"/") | (mark == c"|")) & (<uint8_t> (call >> 24) == c"\t")
        halves += no_first ^ no_second
        codes[i] = ((first != 0) + (second != 0)) | <uint8_t> -(no_first | no_second)
    counts[HALF_CALLS] += halves * usual
    return usual


cdef inline int read_allele(const uint8_t *text, Py_ssize_t *at) noexcept nogil:
    cdef Py_ssize_t start = at[0]
    cdef int allele = REF
    if text[start] == c".":
        at[0] += 1
        return UNCALLED
    while c"0" <= text[at[0]] <= c"9":
        allele |= text[at[0]] != c"0"
        at[0] += 1
    return allele if 0 < at[0] - start <= MOST_DIGITS else NO_ALLELE


cdef bint read_calls(
    const uint8_t *text, Py_ssize_t size, Py_ssize_t n, uint8_t *codes, int64_t *counts
) noexcept nogil:
    """Calls of any length. A line's end follows the text."""
    cdef Py_ssize_t i, at = 0
    cdef int first, second
    for i in range(n):
        first = second = read_allele(text, &at)
        if text[at] in b"/|":
            at += 1
            second = read_allele(text, &at)
        else:
            counts[HAPLOID_CALLS] += first != UNCALLED
        if NO_ALLELE in (first, second) or (at != size if i == n - 1 else text[at] != c"\t"):
            return False
        counts[HALF_CALLS] += (first == UNCALLED) != (second == UNCALLED)
        codes[i] = MISSING if UNCALLED in (first, second) else first + second
        at += 1
    return True


def read_lines(bytes text, uint8_t[:, ::1] codes, int64_t[::1] counts):
    """codes[line, sample] = how many alleles are not REF, for text that ends in a newline.

    Gives the fixed columns of each line, or None if any line holds other things than such calls.
    The half-calls and the haploid calls are added to `counts`.
    """
    cdef const uint8_t *line = text
    cdef const uint8_t *last = line + len(text)
    cdef const uint8_t *calls
    cdef const uint8_t *end
    cdef uint8_t *row
    cdef Py_ssize_t n = codes.shape[1], size, done, _column
    cdef list sites = []
    while line < last and len(sites) < codes.shape[0]:
        calls, end = line, <const uint8_t *> memchr(line, c"\n", last - line)
        for _column in range(FIXED_COLUMNS):
            calls = <const uint8_t *> memchr(calls, c"\t", end - calls)
            if calls == NULL:
                return None
            calls += 1
        row, size, done = &codes[len(sites), 0], end - calls - ((end - 1)[0] == c"\r"), 0
        if size == 4 * n - 1 and read_short_calls(calls, n - 1, row, &counts[0]):
            done = n - 1
        if not read_calls(calls + 4 * done, size - 4 * done, n - done, row + done, &counts[0]):
            return None
        sites.append(PyUnicode_DecodeLatin1(<const char *> line, calls - line, NULL))
        line = end + 1
    return sites if line == last else None
