"""Which sets belong to which shard. As with the cost model, nothing here may be tuned."""

import heapq
import math

from pyepi.engine.boxes import Box, leaves
from pyepi.engine.costs import Costs
from pyepi.engine.tiler import Caches, Tiler

MAX_SHARDS = 10_000
PIECES = 64  # at least about this many are dealt to each shard
REFERENCE_CACHES = Caches(
    slots=128, row_bytes=16_000_000, cached_bytes=800_000, table_bytes=32_000_000
)


def share(costs: Costs, boxes: list[Box], index: int, count: int) -> list[Box]:
    """The boxes of one of `count` shards of equal cost. Its `index` counts from 1."""
    if count == 1:
        return boxes
    tiler, seconds = Tiler(costs, REFERENCE_CACHES), costs.work(boxes) / (PIECES * count)
    loads, mine = [(0, shard) for shard in range(1, count + 1)], []
    # Neighbours cost alike, so dealing in order evens out the model's errors.
    for box in leaves(boxes[::-1], lambda box: tiler.cut_to_time(box, seconds)):
        load, shard = loads[0]
        heapq.heapreplace(loads, (load + math.ceil(1e9 * costs.seconds(box)), shard))
        if shard == index:
            mine.append(box)
    return mine
