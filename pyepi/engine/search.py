"""The exhaustive search: tiles from `tiles`, the kernel from `_ext.search`, the best in a `Top`."""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pyepi import _ext
from pyepi._ext.scores import Scorer
from pyepi.data.dataset import Dataset
from pyepi.engine import pool
from pyepi.engine.layout import Layout, arrange
from pyepi.engine.progress import amount, announce, duration, progress_bar
from pyepi.engine.space import Space
from pyepi.engine.tiles import Box, Tiler, count_sets
from pyepi.engine.top import Top
from pyepi.errors import InputError
from pyepi.stats.priors import Prior
from pyepi.stats.scores import score_tables

TILE_SECONDS = 0.1
LONGEST_SECONDS = 90 * 86_400
SLOWDOWN = {"avx512": 1.0, "avx2": 1.5, "neon": 3.0, "baseline": 4.0}


@dataclass(frozen=True)
class Criterion:
    """What the kernel ranks sets by, and which it keeps."""

    statistic: str  # "g2", "bdeu" or "boost"
    prior: Prior
    threshold: float | None  # with a number, only sets that pass Exhaustive-IGain's rule
    floors: NDArray[np.float32]  # by position: no set with that variable is kept below this score


@dataclass
class Job:
    """All that a tile needs besides its box and the cut-off."""

    layout: Layout
    criterion: Criterion
    limit: int

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.criterion.prior, int(self.layout.class_sizes.sum()))

    def tile(self, box: Box, cutoff: float, stop: NDArray[np.uint8]) -> Top:
        """The best sets of a box that reach the cut-off."""
        top = Top(self.limit, len(box), cutoff)
        _ext.search.search(self.layout, self.criterion, self.scorer, box, top, stop)
        return top


def search(
    data: Dataset,
    space: Space,
    statistic: str,
    prior: Prior,
    *,
    threshold: float | None = None,
    top: int,
    threads: int | None,
    progress: bool | None,
) -> Top:
    """The best sets of two or more variables in `space`."""
    threads = pool.thread_count(threads)
    layout = arrange(data, space.parts)
    floors = np.full(len(layout.column), -np.inf, np.float32)
    if threshold is not None and not layout.missing.any():  # a set must outscore each member
        singles = score_tables(data.counts, data.n_levels[:, None], Scorer(prior, data.n_samples))
        floors[:] = singles.log_bf[layout.column]
    job = Job(layout, Criterion(statistic, prior, threshold, floors), top)
    tiler, boxes = Tiler(layout), space.boxes()
    work, sets = _work(tiler, boxes), sum(map(count_sets, boxes))
    seconds = work * SLOWDOWN[_ext.back_end()] / threads
    plan = f"{amount(sets)} sets", f"{duration(seconds)} on {threads} thread{'s' * (threads > 1)}"
    if seconds > LONGEST_SECONDS:
        raise InputError(
            f"Searching {plan[0]} would take {plan[1]}. Lower the order, search fewer variables "
            "(after LD pruning or evaporative cooling, say), or use MBS-IGain."
        )
    announce(progress, f"Searching {plan[0]}: {plan[1]}.")

    best, stop = Top(top, max(space.orders)), np.zeros(1, np.uint8)
    tiles = _tiles(tiler, boxes, min(TILE_SECONDS, max(work / 32, 0.002)))
    results = pool.run(lambda box: job.tile(box, best.cutoff, stop), tiles, threads)
    with closing(results), progress_bar(progress, "Searching", sets) as advance:
        try:
            for box, found in results:
                best.add(*found.best())
                advance(count_sets(box))
        finally:
            stop[0] = 1
    return best


def _work(tiler: Tiler, boxes: Sequence[Box]) -> float:
    """Core seconds. Cutting each range a few times lets the estimate follow the allele counts."""
    for axis in [0, -1] * 2:
        boxes = [
            half
            for box in boxes
            for half in (
                tiler.halves(box, axis % len(box)) if box[axis][1] - box[axis][0] > 1 else [box]
            )
        ]
    return math.fsum(map(tiler.seconds, boxes))


def _tiles(tiler: Tiler, boxes: Sequence[Box], seconds: float) -> Iterator[Box]:
    """Low orders and common variables first: they raise the cut-off soonest."""
    waiting = list(reversed(boxes))
    while waiting:
        box = waiting.pop()
        if halves := tiler.cut(box, seconds):
            waiting += halves
        else:
            yield box
