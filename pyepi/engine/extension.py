"""One step of many greedy searches at once: the best variable to add to each."""

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pyepi import _ext
from pyepi.data.dataset import Dataset
from pyepi.engine.job import Job
from pyepi.engine.layout import arrange
from pyepi.engine.tiles import Box
from pyepi.engine.top import Found, Top
from pyepi.runtime import pool
from pyepi.runtime.progress import progress_bar
from pyepi.stats.priors import Prior

BEAMS_IN_TILE = 128


class Extender:
    """Finds the candidate that adds most to a beam, judged on the rows complete in both.

    With "bdeu", that is the rise in the marginal likelihood. With "g2" it is the interaction
    strength times the number of rows, so that missing values give no candidate an edge.
    """

    def __init__(
        self,
        data: Dataset,
        seeds: NDArray[np.intp],
        candidates: NDArray[np.intp],
        statistic: str,
        prior: Prior,
    ) -> None:
        others = np.setdiff1d(seeds, candidates)
        layout = arrange(data, [others, candidates])
        self._job, self._first = Job(layout, statistic, prior, None, 1), len(others)
        self._position = np.full(data.n_variables, -1)
        self._position[layout.column] = range(len(layout.column))
        self._column = np.argsort(data.name_ranks)

    def best(
        self, beams: Sequence[Sequence[int]], threads: int, progress: bool | None
    ) -> dict[int, int]:
        """For beams of one size: by its place, the column to add to each that can gain."""
        job, members = self._job, self._position[np.array(beams)]
        span = self._first, len(job.layout.column)
        lanes = job.tiler.lanes(int(job.layout.levels[members].prod(axis=1).max()), span)
        starts = range(span[0], span[1], lanes)
        size = min(BEAMS_IN_TILE, -(-len(beams) * len(starts) // threads))
        boxes = [
            ((rows.start, rows.stop), (start, min(start + lanes, span[1])))
            for start, rows in itertools.product(starts[::-1], pool.blocks(len(beams), size))
        ]
        best = Top(1, 1, np.zeros(len(beams)))

        def tile(box: Box) -> Found:
            top = Top(1, 1, best.cutoffs)
            _ext.search.extend(job, members, box, top)
            return top.best()

        job.stop[0] = 0
        title = f"Extending {len(beams):,} beams of {members.shape[1]}"
        with progress_bar(progress, title, len(boxes)) as advance:
            for _, found in pool.run(tile, boxes, threads, stop=job.stop):
                best.add(*found)
                advance(1)
        _, ranks, places = best.best()
        return dict(zip(places.tolist(), self._column[ranks[:, 0]].tolist(), strict=True))
