"""Codes held as bit planes.

Each value of a variable has a *code* from 0 up. ``bits[variable, plane, word]`` holds one bit of
the codes of 64 samples. There are just enough planes to keep all ones free to mean missing, so a
genotype takes two bits. The places after the last sample read as missing.
"""

from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from pyepi import _ext

if TYPE_CHECKING:
    from pyepi.data.views import Packed

Bits = NDArray[np.uint64]
Codes = NDArray[np.uint8]
Array = TypeVar("Array", bound=NDArray[Any])

MISSING = 255  # the code of a missing value, when unpacked
BLOCK_BYTES, BLOCK_VARIABLES = 4_000_000, 256  # a block stays in the cache, but fills the vectors


def read_only(array: Array) -> Array:
    """Lock an array that cached values depend on."""
    array.flags.writeable = False
    return array


def empty(n_variables: int, n_samples: int, width: int) -> Bits:
    """Room for variables whose codes are below `width`."""
    return np.empty((n_variables, int(width).bit_length(), -(-n_samples // 64)), np.uint64)


def blocks_of(count: int, shape: tuple[int, ...]) -> list[slice]:
    """So many variables of bits of this shape, in blocks to pass over."""
    size = BLOCK_VARIABLES * max(BLOCK_BYTES // (8 * shape[1] * shape[2] * BLOCK_VARIABLES), 1)
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def pack(codes: Codes, width: int) -> Bits:
    """Pack ``codes[variable, sample]``, each below `width` or MISSING."""
    bits = empty(codes.shape[0], codes.shape[1], width)
    _ext.packing.pack(np.ascontiguousarray(codes), bits)
    return bits


def deepened(bits: Bits, depth: int) -> Bits:
    """A copy with at least so many planes. Further ones are set only where a value is missing."""
    if depth <= bits.shape[1]:
        return bits.copy()
    missing = np.bitwise_and.reduce(bits, axis=1, keepdims=True)
    return np.concatenate([bits, *[missing] * (depth - bits.shape[1])], axis=1)


def joined(parts: list[Bits]) -> Bits:
    """The variables of each part in turn."""
    depth = max(bits.shape[1] for bits in parts)
    return np.concatenate([b if b.shape[1] == depth else deepened(b, depth) for b in parts])


def unpack(bits: Bits, n_samples: int) -> Codes:
    codes = np.empty((len(bits), n_samples), np.uint8)
    _ext.packing.unpack(np.ascontiguousarray(bits), codes)
    return codes


def take_samples(bits: Bits, samples: NDArray[np.integer]) -> Bits:
    """The given samples, in the given order. An index of -1 gives a missing value."""
    words = -(-len(samples) // 64)
    padded = np.full(64 * words, -1, np.int64)
    padded[: len(samples)] = samples
    taken = np.empty((*bits.shape[:2], words), np.uint64)
    _ext.packing.take_samples(bits.reshape(-1, bits.shape[2]), padded, taken.reshape(-1, words))
    return taken


def through(places: NDArray[np.intp], samples: NDArray[np.intp]) -> NDArray[np.intp]:
    """The samples that taking `places`, and then `samples` of those, gives.

    >>> through(np.array([5, 7, 9]), np.array([2, -1, 0])).tolist()
    [9, -1, 5]
    """
    return np.where(samples < 0, -1, places[samples])


class Grouping(NamedTuple):
    """Samples sorted into groups, such as the classes. Each group starts a new word."""

    samples: NDArray[np.intp]  # the sample at each place, or -1 in the padding
    starts: NDArray[np.int64]  # the word at which each group starts, and the last ends
    sizes: NDArray[np.int64]

    @classmethod
    def of(cls, groups: NDArray[np.integer], count: int) -> "Grouping":
        """From the group of each sample, a number below `count`."""
        sizes = np.bincount(groups, minlength=count)
        starts = np.concatenate([[0], np.cumsum(-(-sizes // 64))])
        samples = np.full(64 * starts[-1], -1)
        for group, size in enumerate(sizes):
            samples[64 * starts[group] :][:size] = np.flatnonzero(groups == group)
        return cls(samples, starts, sizes)

    @property
    def places(self) -> NDArray[np.int32]:
        """The place of each sample."""
        filled = np.flatnonzero(self.samples >= 0)
        places = np.empty(len(filled), np.int32)
        places[self.samples[filled]] = filled
        return places


class Strata:
    """Samples sorted into strata and classes, ready to count variables within.

    ``strata[..., sample]`` is a number below `n_strata`, or negative to leave the sample out.
    With several rows, each numbering its own strata, one pass counts them all.
    """

    def __init__(
        self, strata: NDArray[np.integer], n_strata: int, y: Codes, n_classes: int
    ) -> None:
        kept = np.nonzero(strata >= 0)
        samples = kept[-1]
        groups = strata[kept].astype(np.int64) * n_classes + y[samples]
        self.shape = (n_strata, n_classes)
        self.sizes = np.bincount(groups, minlength=n_strata * n_classes).reshape(self.shape)
        self._samples = samples[np.argsort(groups, kind="stable")].astype(np.uint32)
        self._starts = np.concatenate([[0], self.sizes.cumsum()])

    def count(self, bits: "Packed", width: int) -> NDArray[np.int32]:
        """``counts[variable, stratum, code, class]``, without the missing values."""
        counts = np.empty((len(bits), self.shape[0], width, self.shape[1]), np.int32)
        for block in blocks_of(len(bits), bits.shape):
            _ext.tally.tally(bits[block], self._samples, self._starts, counts[block])
        return counts
