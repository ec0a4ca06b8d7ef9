"""The count tables of given sets of variables."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from pyepi.data.dataset import Dataset
from pyepi.data.planes import MISSING

BATCH_VALUES, BATCH_CELLS = 1 << 19, 1 << 13  # batches fit the cache, and keep threads busy


def cells_of(data: Dataset, sets: NDArray[np.intp]) -> NDArray[np.int32]:
    """``cells[set, sample]`` in C order over the observed levels, or -1 if a member is missing."""
    cells = np.zeros((len(sets), data.n_samples), np.int32)
    incomplete = np.zeros(cells.shape, bool)
    for columns in sets.T:
        codes = data.codes(columns)
        incomplete |= codes == MISSING
        levels = data.counts[columns].any(axis=2).cumsum(axis=1) - 1
        for row in np.flatnonzero(levels[:, -1] < data.width - 1):  # some code does not occur
            codes[row] = levels[row].take(codes[row], mode="clip")
        cells *= data.n_levels[columns, None].astype(np.int32)
        cells += codes
    return np.where(incomplete, np.int32(-1), cells)


def count_tables(
    data: Dataset, sets: Sequence[Sequence[int]]
) -> Iterator[tuple[list[int], NDArray[np.int32]]]:
    """Batches of tables of one shape, each with its sets' places in `sets`.

    A batch is ``tables[set, level of the first member, ..., of the last, class]``, over observed
    levels and complete rows.
    """
    by_shape = defaultdict(list)
    for place, members in enumerate(sets):
        by_shape[tuple(map(data.n_levels.item, members))].append(place)
    for shape, places in by_shape.items():
        size = (1 + math.prod(shape)) * data.n_classes  # incomplete rows fill a first cell
        step = max(1, min(BATCH_VALUES // data.n_samples, BATCH_CELLS // size))
        for batch in (places[start : start + step] for start in range(0, len(places), step)):
            bins = cells_of(data, np.array([sets[place] for place in batch]))
            bins *= data.n_classes
            bins += data.y
            bins += np.arange(data.n_classes, len(batch) * size, size, dtype=np.int32)[:, None]
            counts = np.bincount(bins.ravel(), minlength=len(batch) * size).reshape(-1, size)
            yield (
                batch,
                counts[:, data.n_classes :].astype(np.int32).reshape(-1, *shape, data.n_classes),
            )
