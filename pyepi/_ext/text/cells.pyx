"""The cells of many lines at once. `spans[..., 0:2]` has where each starts and ends in the text.

These kernels know only the usual ways to write. They refuse any other, which the caller then reads
line by line, so the rules and the messages for unusual files are all in Python.
"""

from cpython.unicode cimport PyUnicode_AsUTF8AndSize, PyUnicode_DecodeUTF8
from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport strlen

cdef enum:
    LONGEST_CELL = 1 << 16  # bytes, which is within the limit of Python's csv module
    MOST_DIGITS = 18  # that fit 64 bits
    EXACT_DIGITS = 15  # that fit a double

cdef enum:  # what a byte does
    CONTINUES, DIVIDES, ENDS_LINE, QUOTES, IS_UNUSUAL


cdef inline bint is_digit(uint8_t byte) noexcept nogil:
    return <uint8_t> (byte - c"0") < 10


cdef bint starts_with_data(const uint8_t *line, const uint8_t *roles) noexcept nogil:
    """Unlike a comment, or a row of empty cells."""
    while line[0] != c"\n" and (roles[line[0]] != CONTINUES or not c" " < line[0] <= c"~"):
        line += 1
    return line[0] != c"\n" and line[0] != c"#" and line[0] != c"/"


cdef inline Py_ssize_t find_cell(
    const uint8_t *text, Py_ssize_t at, const uint8_t *roles, int64_t *span
) noexcept nogil:
    """Gives the place after the cell and any quotes around it, or -1 if they are not closed."""
    cdef bint quoted = roles[text[at]] == QUOTES
    at += quoted
    span[0] = at
    while roles[text[at]] == CONTINUES or (quoted and roles[text[at]] == DIVIDES):
        at += 1
    span[1] = at
    if at - span[0] > LONGEST_CELL or (quoted and roles[text[at]] != QUOTES):
        return -1
    return at + quoted


def split(bytes text, str separator, bint quotes, int64_t[:, :, ::1] spans):
    """Fill spans[line, cell] from UTF-8 text that ends in a newline. Gives how many lines it had.

    A separator of " " stands for any run of spaces and tabs. Gives -1 unless each line has the
    right number of cells, holds data, and has `quotes` only around whole cells.
    """
    cdef const uint8_t *chars = text
    cdef Py_ssize_t size = len(text), width = spans.shape[1], line = 0, at = 0, cell
    cdef bint spaced = separator == " "
    cdef uint8_t[256] roles
    for cell in range(256):  # Python knows more kinds of white space
        roles[cell] = IS_UNUSUAL if spaced and not c" " < cell <= c"~" else CONTINUES
    roles[<int> ord(separator)], roles[c"\n"] = DIVIDES, ENDS_LINE
    if spaced:
        roles[c"\t"] = DIVIDES
    if quotes:
        roles[c'"'] = QUOTES

    while at < size:
        if chars[at] == c"\n":
            at += 1
            continue
        if line == spans.shape[0] or not starts_with_data(chars + at, roles):
            return -1
        for cell in range(width):
            if cell:
                if roles[chars[at]] != DIVIDES:
                    return -1
                at += 1
            if spaced:
                while roles[chars[at]] == DIVIDES:
                    at += 1
                if chars[at] == c"\n":
                    return -1
            at = find_cell(chars, at, roles, &spans[line, cell, 0])
            if at < 0:
                return -1
        while spaced and roles[chars[at]] == DIVIDES:
            at += 1
        if chars[at] != c"\n":
            return -1
        line += 1
    return line


def strings(bytes text, const int64_t[:, :] spans):
    """The text of each span."""
    cdef const char *chars = text
    cdef Py_ssize_t i
    return [
        PyUnicode_DecodeUTF8(chars + spans[i, 0], spans[i, 1] - spans[i, 0], NULL)
        for i in range(spans.shape[0])
    ]


def whole_numbers(bytes text, const int64_t[:, :] spans, int64_t[::1] out):
    """The number in each span. Gives whether they all are digits after any sign."""
    cdef const uint8_t *chars = text
    cdef Py_ssize_t i, start, at
    cdef int64_t number
    for i in range(spans.shape[0]):
        start, number = spans[i, 0] + (chars[spans[i, 0]] in b"+-"), 0
        if not 0 < spans[i, 1] - start <= MOST_DIGITS:
            return False
        for at in range(start, spans[i, 1]):
            if not is_digit(chars[at]):
                return False
            number = 10 * number + chars[at] - c"0"
        out[i] = -number if chars[spans[i, 0]] == c"-" else number
    return True


cdef const char *characters(str text) except NULL:
    """They end at a zero. A DataFrame may hold a lone surrogate, which UTF-8 cannot."""
    cdef Py_ssize_t size
    cdef const char *chars
    try:
        chars = PyUnicode_AsUTF8AndSize(text, &size)
    except UnicodeEncodeError:
        return ""
    return chars if <Py_ssize_t> strlen(chars) == size else <const char *> ""


cdef inline bint is_letter(uint8_t byte) noexcept nogil:
    return <uint8_t> ((byte | 32) - c"a") < 26


cdef bint is_bare(const char *chars) noexcept nogil:
    cdef bint has_digit = False
    while is_digit(chars[0]) or is_letter(chars[0]) or chars[0] in b"._-":
        has_digit |= is_digit(chars[0])
        chars += 1
    return has_digit and not chars[0]


def unless_bare(function, list texts):
    """Apply the function to each text but those such as -12.5 or id_7, which stay as they are."""
    return [text if is_bare(characters(text)) else function(text) for text in texts]


cdef Py_ssize_t read_decimal(const char *chars, double *value) noexcept nogil:
    """Gives how many digits a text such as -12.5 has, and 0 for any other text.

    Up to EXACT_DIGITS, they and the power of ten are exact, so `value` is correctly rounded.
    """
    cdef bint is_negative = chars[0] == c"-", has_point = False
    cdef Py_ssize_t digits = 0
    cdef double number = 0, scale = 1
    chars += is_negative
    while chars[0]:
        if is_digit(chars[0]):
            digits += 1
            number, scale = 10 * number + (chars[0] - c"0"), 10 * scale if has_point else 1
        elif chars[0] == c"." and not has_point and chars[1]:
            has_point = True
        else:
            return 0
        chars += 1
    value[0] = -number / scale if is_negative else number / scale
    return digits


def numbers(list texts, other, double[::1] out):
    """The value of each text such as -12.5, and infinity for one that starts with a letter.

    The function `other` gives the rest.
    """
    cdef const char *chars
    cdef Py_ssize_t i, digits
    for i, text in enumerate(texts):
        chars = characters(text)
        digits = read_decimal(chars, &out[i])
        if digits > EXACT_DIGITS:
            out[i] = float(text)
        elif not digits:
            out[i] = INFINITY if is_letter(chars[0]) else other(text)
