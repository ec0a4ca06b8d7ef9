"""Relief weights, in tiles, kept up to date as variables leave.

A fit has three passes over a block of anchors: count the differences from every sample, search
those counts for neighbours, and add up the pairs found. One block is in memory at a time. If it
holds every anchor it is kept, and a later fit only subtracts the variables that left and adds up
the pairs that changed. All sums are exact, so that equals a fit from scratch to the last bit.
pyepi/_ext/relief/neighbors.pyx describes the layout.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from pyepi import _ext, limits
from pyepi._ext.relief import energies
from pyepi.data.dataset import Dataset
from pyepi.data.planes import Grouping
from pyepi.data.views import at_hand
from pyepi.engine.crew import Crew
from pyepi.errors import InputError
from pyepi.runtime import pool

Task = TypeVar("Task")
Answer = TypeVar("Answer")
Index = NDArray[np.intp]

CHUNK = 512  # variables
MAX_VARIABLES = 16_000_000  # distances are floats, which are exact to 2**24
HELD_PAIRS = 25_500_000  # of anchor and sample, in a block: 5,000 samples fit
TILE_PAIRS = 1 << 21
LEAST_TILE_PAIRS = 500_000  # a smaller tile takes less time than starting a thread
TILE_PLACES = 4096  # their rows stay in the cache
TILE_WORK = 1 << 26  # pairs x chunks
SHARE_PAIRS = 200_000  # with fewer, a single variable's leaving is not worth another thread
MIRROR_CHUNKS = 3  # from here on, copying a distance costs less than counting it again
UNIT = 2.0**50  # the weight of all hits, and of all misses: doubles add whole numbers exactly


class Neighborhood:
    """The Relief weights of the variables in `columns`, which runs from the last name to the first.

    Call `fit` first, then `weights` and `remove` in any order, and last `close`.

    Parameters
    ----------
    neighbors : array of shape (classes,), or None
        How many to take from each class. None takes all that MultiSURF calls near.
    anchors : array
        The samples whose neighbours are sought.
    mix : array of shape (classes,)
        The weight of each class's anchors together. It sums to 1.
    advance : function
        Is told each amount of work done. A fit from scratch is one for each variable.
    """

    def __init__(
        self,
        data: Dataset,
        neighbors: Index | None,
        anchors: Index,
        mix: NDArray[np.float64],
        threads: int,
        advance: Callable[[float], None],
    ) -> None:
        if data.n_variables > MAX_VARIABLES:
            raise InputError(
                f"There are {data.n_variables:,} variables; the Relief methods take at most "
                f"{MAX_VARIABLES:,}. Prune those in strong LD first."
            )
        self.data, self.neighbors, self.threads, self.advance = data, neighbors, threads, advance
        self.kernel, self.contrasts = _ext.neighbors, _ext.contrasts
        self.columns = np.argsort(data.name_ranks)[::-1].copy()
        self.gaps = bool(data.n_missing.any())

        by_class = Grouping.of(data.y, data.n_classes)
        sizes, self.starts, self.places = by_class.sizes, by_class.starts, by_class.places
        self.n_places = len(by_class.samples)
        self.anchors = np.sort(self.places[anchors])
        anchored = np.bincount(data.y[anchors], minlength=data.n_classes)
        self.shares = sizes / (data.n_samples - sizes[:, None])
        np.fill_diagonal(self.shares, 1)
        self.shares *= (UNIT * mix / np.maximum(anchored, 1))[:, None]

        levels = np.einsum("vck->vc", data.counts).astype(np.int64)
        known = data.n_samples - data.n_missing
        alike = np.einsum("vc,vc->v", levels, levels)
        self.pairs = np.array([known * known - alike, known * (known - 1)])  # differing, known

        self.blocks = pool.blocks(len(anchors), max(16, HELD_PAIRS // self.n_places))
        block, words = self.blocks[0].stop, self.n_places // 64
        self.counts = _aligned((block, 1 + self.gaps, self.n_places), np.float32)
        self.radii = np.zeros((block, data.n_classes), np.int32)
        self.inside = np.empty((block, words), np.uint64)
        self.masks = np.zeros((block, 3, words), np.uint64)
        self.keys = np.empty((block, 3, data.n_classes), np.int64)

        self.rows = self._by_sample(self.columns)
        self.slots = np.arange(data.n_variables)  # where each of `columns` is in `rows`
        self.sums = np.zeros((2, 2, 2, data.n_variables))  # [tied, miss, kind, slot]
        self.crew: Crew | None = None  # once there is one, `counts` and `inside` are out of date

    def fit(self) -> None:
        """Find every anchor's neighbours from scratch."""
        self.sums[:] = 0
        for block in self.blocks:
            anchors = self.anchors[block]
            work = len(self.columns) * len(anchors) / len(self.anchors)
            self.inside[:] = 0
            self._compare(anchors, self.rows, len(self.columns), 1, work / 2)
            self._search(anchors, -1)
            self._add_pairs(anchors, work / 2)

    def weights(self) -> NDArray[np.float64]:
        """The mean difference at misses less that at hits, times the share of pairs known."""
        weights = np.empty(len(self.slots))
        energies.weights(self.sums, self.slots, UNIT, weights)
        return weights

    def remove(self, leaving: Index) -> None:
        """Refit without ``columns[leaving]``."""
        gone, slots = self.columns[leaving], self.slots[leaving].tolist()
        # A missing value rescales each distance by its own amount, so only a search will do.
        if len(gone) == 1 and len(self.blocks) == 1 and not self.gaps and self.crew is None:
            self.crew = self._new_crew()
        self.columns, self.slots = _without(self.columns, leaving), _without(self.slots, leaving)
        if len(self.blocks) > 1:
            self._compact()
            self.fit()
        elif self.crew is None:
            if len(gone) > 1:
                self._compare(self.anchors, self._by_sample(gone), len(gone), -1, 0)
            self._search(self.anchors, slots[0] if len(gone) == 1 else -1)
            self._compact_if_sparse()
            self.sums[1] = 0
            self._add_pairs(self.anchors, len(self.columns))
        else:
            for slot in slots:
                self.sums[1] = 0
                self.crew.drop(self.rows, slot, self.sums)
            self._compact_if_sparse()
            self.advance(len(self.columns))

    def close(self) -> None:
        if self.crew is not None:
            self.crew.close()

    def _new_crew(self) -> Crew:
        assert self.neighbors is not None  # MultiSURF is never refitted
        count = len(self.anchors)
        threads = max(1, min(count * self.n_places // SHARE_PAIRS, self.threads))
        shares = [
            _ext.margins.Share(
                *(self.counts[some], self.radii[some], len(self.columns) + 1, self.anchors[some]),
                *(self.starts, self.data.class_sizes, self.neighbors, self.shares),
            )
            for some in pool.blocks(count, -(-count // threads))
        ]
        return Crew(shares)

    def _compact_if_sparse(self) -> None:
        if 4 * _chunks(len(self.columns)) <= 3 * len(self.rows):
            self._compact()

    def _compact(self) -> None:
        del self.rows  # before their successor takes as much again
        self.rows, self.sums = self._by_sample(self.columns), self.sums.take(self.slots, -1)
        self.slots = np.arange(len(self.columns))

    def _by_sample(self, columns: Index) -> NDArray[np.uint32]:
        bits = self.data.bits
        shape = _chunks(len(columns)), self.n_places, bits.shape[1], CHUNK // 32
        what = f"Comparing {self.data.n_samples:,} samples in {len(columns):,} variables"
        limits.check_room(4 * math.prod(shape), what, "Prune the variables for LD, or choose fewer")
        rows = _aligned(shape, np.uint32)

        def fill(chunks: slice) -> None:
            some = columns[CHUNK * chunks.start : CHUNK * chunks.stop]
            self.kernel.by_sample(*at_hand(bits, some), self.places, rows[chunks])

        list(self._run(fill, pool.blocks(len(rows), -(-TILE_WORK // 256 // self.n_places)), 0))
        return rows

    def _compare(
        self, anchors: NDArray[np.int32], rows: NDArray[np.uint32], n: int, sign: int, work: float
    ) -> None:
        """Set `counts` from n variables; or with a sign of -1, take them out."""

        def compare(tile: tuple[slice, slice]) -> None:
            some, places = tile
            if sign > 0:
                self.counts[some, :, places] = 0
            self.kernel.compare(
                rows, n, anchors[some], places.start, places.stop, sign, self.counts[some]
            )

        def among(places: slice) -> slice:
            return slice(*np.searchsorted(anchors, [places.start, places.stop]))

        def mirror(tile: tuple[slice, slice]) -> None:
            first, second = map(among, tile)
            compare((first, tile[1]))
            if first != second:
                found = self.counts[first, :, tile[1]][..., : second.stop - second.start]
                self.counts[second, :, tile[0]][..., : len(found)] = found.T

        side = 256 if 256 * 256 * len(rows) <= 2 * TILE_WORK else 64
        if len(anchors) == self.data.n_samples and len(rows) >= MIRROR_CHUNKS:
            spans = [
                slice(start, min(start + side, stop))
                for first, stop in itertools.pairwise(64 * self.starts)
                for start in range(first, stop, side)
            ]
            list(self._run(mirror, list(itertools.combinations_with_replacement(spans, 2)), work))
        else:
            width = side * max(1, 16 // len(rows))
            tiles = pool.blocks(len(anchors), 256), pool.blocks(self.n_places, width)
            list(self._run(compare, list(itertools.product(*tiles)), work))

    def _search(self, anchors: NDArray[np.int32], dropped: int) -> None:
        rate = 0.0
        if self.gaps:
            differing, known = self.pairs[:, self.columns].sum(axis=1)
            rate = differing / max(known, 1)

        def search(some: slice) -> None:
            self.kernel.search(
                *(self.counts[some], self.rows, dropped, len(self.columns), rate, anchors[some]),
                *(self.starts, self.data.class_sizes, self.neighbors, self.shares),
                *(self.radii[some], self.inside[some], self.masks[some], self.keys[some]),
            )

        list(self._run(search, self._tiles(len(anchors), self.n_places), 0))

    def _add_pairs(self, anchors: NDArray[np.int32], work: float) -> None:
        def add(tile: tuple[slice, slice, slice]) -> NDArray[np.float64]:
            slots, some, places = tile
            sums = np.empty((2, 2, 2, slots.stop - slots.start))
            self.contrasts.add_pairs(
                *(self.rows[slots.start // CHUNK :], anchors[some], self.starts),
                *(self.masks[some], self.keys[some], places.start, places.stop, self.gaps, sums),
            )
            return sums

        tiles = itertools.product(
            pool.blocks(self.sums.shape[-1], CHUNK * TILE_WORK // TILE_PAIRS),
            self._tiles(len(anchors), min(self.n_places, TILE_PLACES)),
            pool.blocks(self.n_places, TILE_PLACES),
        )
        for (slots, _, _), sums in self._run(add, list(tiles), work):
            self.sums[..., slots] += sums

    def _tiles(self, n_anchors: int, n_places: int) -> list[slice]:
        """Of anchors: one for each thread, as far as the limits on a tile's pairs allow."""
        pairs = min(max(n_anchors * n_places // self.threads, LEAST_TILE_PAIRS), TILE_PAIRS)
        return pool.blocks(n_anchors, -(-pairs // n_places))

    def _run(
        self, function: Callable[[Task], Answer], tasks: list[Task], work: float
    ) -> Iterator[tuple[Task, Answer]]:
        for finished in pool.run(function, tasks, min(self.threads, len(tasks))):
            self.advance(work / len(tasks))
            yield finished


def _without(values: Index, places: Index) -> Index:
    if len(places) > 1:
        return np.delete(values, places)
    place = places.item()  # several times quicker, and cooling does it at every step
    return np.concatenate([values[:place], values[place + 1 :]])


def _chunks(n_variables: int) -> int:
    return -(-n_variables // CHUNK)


def _aligned(shape: tuple[int, ...], dtype: type[np.uint32 | np.float32]) -> NDArray[Any]:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = int(np.prod(shape))
    memory = np.zeros(size + 16, dtype)
    return memory[-memory.ctypes.data % 64 // 4 :][:size].reshape(shape)
