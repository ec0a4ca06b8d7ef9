"""Which sets belong to which shard. As with the cost model, nothing here may be tuned."""

import heapq
import math

from pyepi.data.dataset import Dataset
from pyepi.engine.boxes import Box, halves_of_widest, leaves
from pyepi.engine.costs import LANES, Costs
from pyepi.engine.space import Space
from pyepi.engine.tiler import Caches, Tiler

MAX_SHARDS = 10_000
PIECES = 64  # at least about this many are dealt to each shard
SQUARE_PIECES, SQUARES_FROM = 16, 8e9  # from so many genotypes on, which take 2 GB
REFERENCE_CACHES = Caches(
    slots=128, row_bytes=16_000_000, cached_bytes=800_000, table_bytes=32_000_000
)


def in_squares(data: Dataset, space: Space) -> bool:
    """Is the data so large that a shard's pieces should need as few variables as they can?"""
    return space.n_variables * data.n_samples >= SQUARES_FROM


def share(
    costs: Costs, boxes: list[Box], index: int, count: int, squares: bool = False
) -> list[Box]:
    """The boxes of one of `count` shards of equal cost. Its `index` counts from 1."""
    if count == 1:
        return boxes
    tiler = Tiler(costs, REFERENCE_CACHES)
    seconds = costs.work(boxes) / ((SQUARE_PIECES if squares else PIECES) * count)

    def cut(box: Box) -> list[Box]:
        if not squares:
            return tiler.cut_to_time(box, seconds)
        return halves_of_widest(box, LANES) if costs.seconds(box) > seconds else []

    loads, mine = [(0, shard) for shard in range(1, count + 1)], []
    # Neighbours cost alike, so dealing in order evens out the model's errors.
    for box in leaves(boxes[::-1], cut):
        load, shard = loads[0]
        heapq.heapreplace(loads, (load + math.ceil(1e9 * costs.seconds(box)), shard))
        if shard == index:
            mine.append(box)
    return mine
