"""One step of many greedy searches at once: the best variable to add to each."""

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pyepi.data.dataset import Dataset
from pyepi.engine.boxes import Box
from pyepi.engine.cpu import CpuBackend
from pyepi.engine.layout import arrange
from pyepi.engine.reducers import Found, Kept, Top
from pyepi.engine.statistics.tables import JointStatistic
from pyepi.runtime import pool
from pyepi.runtime.progress import progress_bar

BEAMS_IN_TILE = 128
BEST_GAIN = Top(1, cutoff=0.0)  # the cut-off lets the screen drop what would lower the score


class Extender:
    """Finds the candidate that adds most to a beam, judged on the rows complete in both."""

    def __init__(
        self,
        data: Dataset,
        seeds: NDArray[np.intp],
        candidates: NDArray[np.intp],
        statistic: JointStatistic,
    ) -> None:
        others = np.setdiff1d(seeds, candidates)
        layout = arrange(data, [others, candidates], statistic.groups(data))
        self._statistic, self._backend = statistic, CpuBackend(layout, statistic, BEST_GAIN)
        self._span = len(others), len(layout.column)  # the positions of the candidates
        self._position = np.full(data.n_variables, -1)
        self._position[layout.column] = range(len(layout.column))
        self._column = np.argsort(data.name_ranks)

    def best(
        self, beams: Sequence[Sequence[int]], threads: int, progress: bool | None
    ) -> dict[int, int]:
        """For beams of one size: by its place, the column to add to each that can gain."""
        backend, members = self._backend, self._position[np.array(beams)]
        judge = self._statistic.beam_judge(backend.layout, members)
        boxes = self._boxes(members, threads)
        best = Kept.empty(backend.reducer, width=1, n_lists=len(beams))

        def tile(box: Box) -> Found:
            kept = Kept(backend.reducer, 1, best.cutoffs)
            backend.run_tile(judge, box, kept)
            return kept.found()

        backend.stop[0] = 0
        title = f"Extending {len(beams):,} beams of {members.shape[1]}"
        with progress_bar(progress, title, len(boxes)) as advance:
            for _, found in pool.run(tile, boxes, threads, stop=backend.stop):
                best.add(*found)
                advance(1)
        _, ranks, places = best.found()
        return dict(zip(places.tolist(), self._column[ranks[:, 0]].tolist(), strict=True))

    def _boxes(self, members: NDArray[np.intp], threads: int) -> list[Box]:
        """Each is a range of beams, and a range of candidates that fits the caches."""
        backend, (low, high) = self._backend, self._span
        cells = int(backend.layout.levels[members].prod(axis=1).max())
        lanes = backend.tiler.lanes(cells, self._span)
        starts = range(low, high, lanes)
        size = min(BEAMS_IN_TILE, -(-len(members) * len(starts) // threads))
        return [
            ((rows.start, rows.stop), (start, min(start + lanes, high)))
            for start, rows in itertools.product(starts[::-1], pool.blocks(len(members), size))
        ]
