"""A hash table that numbers texts, and makes a Python string only of each new one."""

import os

import numpy as np

from cpython.unicode cimport PyUnicode_AsEncodedString, PyUnicode_DecodeUTF8
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

cdef enum:
    ASCII = 128
    START = 4  # bytes. A text of up to START + REST is its own key
    REST = 7
    FIRST_BITS = 8
    AT_ONCE = 64  # texts whose slots are fetched from memory together

cdef uint64_t LONG = <uint64_t> 1 << 63  # marks the key of a longer text, which is only a hash
# Odd, and unknown to whoever wrote the file. No result depends on it.
cdef uint64_t MIXER = int.from_bytes(os.urandom(8), "little") | 1


cdef struct Slot:
    uint64_t rest  # the text's size and its further bytes; 0 if the slot is free
    uint32_t start  # its first bytes
    uint32_t number


cdef inline uint64_t mixed(uint64_t key) noexcept nogil:
    key *= MIXER
    return (key ^ key >> 32) * <uint64_t> 0x9e3779b97f4a7c15


cdef inline Slot key_of(const uint8_t *text, Py_ssize_t size) noexcept nogil:
    cdef Slot key = Slot(size, 0, 0)
    cdef Py_ssize_t i
    for i in range(min(size, START)):
        key.start = key.start << 8 | text[i]
    for i in range(size - START):
        if i and i % REST == 0:
            key.rest = mixed(key.rest)
        key.rest = (key.rest << 8 | key.rest >> 56) ^ text[START + i]
    if size > START + REST:
        key.rest |= LONG
    return key


cdef inline size_t first_place(Slot key, int bits) noexcept nogil:
    return mixed(key.rest * MIXER + key.start) >> (64 - bits)


cdef inline bint is_own_number(const uint8_t *text, Py_ssize_t size) noexcept nogil:
    return size == 0 or (size == 1 and text[0] != 0)


cdef class Words:
    """`texts` has each in the order of first sight, after the empty one and those of ASCII."""

    cdef readonly list texts
    cdef object memory
    cdef Slot *slots
    cdef int bits

    def __cinit__(self):
        self.texts = [chr(code) if code else "" for code in range(ASCII)]
        self.resize(FIRST_BITS)

    cdef int resize(self, int bits) except -1:
        cdef uint64_t[::1] memory = np.zeros(2 << bits, np.uint64)
        cdef Slot *slots = <Slot *> &memory[0]
        cdef size_t old, place, last = (<size_t> 1 << bits) - 1
        for old in range(<size_t> 1 << self.bits if self.slots != NULL else 0):
            if self.slots[old].rest:
                place = first_place(self.slots[old], bits)
                while slots[place].rest:
                    place = (place + 1) & last
                slots[place] = self.slots[old]
        self.memory, self.slots, self.bits = memory.base, slots, bits
        return 0

    cdef int64_t look_up(self, const uint8_t *text, Py_ssize_t size, Slot key) except -1:
        cdef size_t place = first_place(key, self.bits), last = (<size_t> 1 << self.bits) - 1
        cdef Slot found = self.slots[place]
        while found.rest:
            if found.rest == key.rest and found.start == key.start and (
                size <= START + REST or self.texts[found.number] == decoded(text, size)
            ):
                return found.number
            place = (place + 1) & last
            found = self.slots[place]
        key.number = len(self.texts)
        self.slots[place] = key
        self.texts.append(decoded(text, size))
        if key.number > last // 3 * 2:
            self.resize(self.bits + 1)
        return key.number

    def number(self, bytes text, const int64_t[:, :] spans, uint32_t[::1] out):
        """The place in `texts` of each span of UTF-8 text."""
        cdef const uint8_t *chars = text
        cdef Py_ssize_t[AT_ONCE] waiting
        cdef Slot[AT_ONCE] keys
        cdef Py_ssize_t cell = 0, n, i, start, size
        while cell < spans.shape[0]:
            n = 0
            while n < AT_ONCE and cell < spans.shape[0]:
                start, size = spans[cell, 0], spans[cell, 1] - spans[cell, 0]
                if is_own_number(chars + start, size):
                    out[cell] = chars[start] * size
                else:
                    waiting[n], keys[n] = cell, key_of(chars + start, size)
                    n += 1
                cell += 1
            for i in range(n):  # a guess, whose only use is to bring the slots into the cache
                out[waiting[i]] = self.slots[first_place(keys[i], self.bits)].number
            for i in range(n):
                start, size = spans[waiting[i], 0], spans[waiting[i], 1] - spans[waiting[i], 0]
                out[waiting[i]] = self.look_up(chars + start, size, keys[i])

    def number_strings(self, cells, uint32_t[::1] out):
        """The same for each string."""
        cdef const uint8_t *chars
        cdef Py_ssize_t i, size
        for i, cell in enumerate(cells):
            text = PyUnicode_AsEncodedString(cell, NULL, "surrogatepass")
            chars, size = text, len(text)
            if is_own_number(chars, size):
                out[i] = chars[0]
            else:
                out[i] = self.look_up(chars, size, key_of(chars, size))


cdef str decoded(const uint8_t *text, Py_ssize_t size):
    return PyUnicode_DecodeUTF8(<const char *> text, size, "surrogatepass")
