"""One step of many greedy searches at once: the best variable to add to each."""

import itertools
from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from pyepi.data.dataset import Dataset
from pyepi.data.views import View
from pyepi.engine.boxes import Box
from pyepi.engine.cpu import CpuBackend
from pyepi.engine.layout import arrange
from pyepi.engine.reducers import Cutoffs, Found, Kept, Top
from pyepi.engine.statistics.tables import JointStatistic
from pyepi.engine.tiler import Tiler
from pyepi.journal import remembered
from pyepi.runtime import pool
from pyepi.runtime.progress import progress_bar

BEAMS_IN_TILE = 128
TILES_AT_ONCE = 32  # for each thread: a study's checkpoint keeps their answer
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
        self._data = data
        self._span = len(others), len(layout.column)  # the positions of the candidates
        self._position = np.full(data.n_variables, -1)
        self._position[layout.column] = range(len(layout.column))
        self._column = np.argsort(data.name_ranks)

    def best(
        self, beams: Sequence[Sequence[int]], threads: int, progress: bool | None
    ) -> dict[int, int]:
        """For beams of one size: by its place, the column to add to each that can gain."""
        backend, members = self._backend, self._position[np.array(beams)]
        ends = self._ends(members)
        order = np.argsort(ends, kind="stable")
        members = members[order]
        boxes = self._boxes(members, ends[order], threads)
        best = Kept.empty(backend.reducer, width=1, n_lists=len(beams))
        stop, is_held = backend.stop, not isinstance(backend.layout.bits, View)
        judge = self._statistic.beam_judge(backend.layout, members)

        def tile(cutoffs: Cutoffs, box: Box) -> Found:
            kept = Kept(backend.reducer, 1, cutoffs)
            if is_held:
                backend.run_tile(judge, box, kept)
            else:
                self._fetch_and_run(members, box, kept)
            return kept.found()

        title = f"Extending {len(beams):,} beams of {members.shape[1]}"

        def run(some: list[Box]) -> Found:
            """Its answer depends on the cut-offs, but no row that they drop could be the best."""
            kept = Kept(backend.reducer, 1, best.cutoffs)
            for _, found in pool.run(partial(tile, kept.cutoffs), some, threads, stop=stop):
                kept.add(*found)
                advance(1)
            stop[0] = 0
            return kept.found()

        with progress_bar(progress, title, len(boxes)) as advance:
            for batch in pool.blocks(len(boxes), TILES_AT_ONCE * threads):
                given = self._data, backend.layout.column, members, boxes[batch]
                best.add(*remembered(partial(run, boxes[batch]), "beams", *given))
        _, ranks, places = best.found()
        return dict(zip(order[places].tolist(), self._column[ranks[:, 0]].tolist(), strict=True))

    def _fetch_and_run(self, members: NDArray[np.intp], box: Box, kept: Kept) -> None:
        """Run a tile on a layout of only its own beams and candidates."""
        beams, (low, high) = box
        positions = np.union1d(members[slice(*beams)], np.arange(low, high))
        part, start = self._backend.part(positions), int(np.searchsorted(positions, low))
        moved = np.minimum(np.searchsorted(positions, members), len(positions) - 1)
        judge = self._statistic.beam_judge(part.layout, moved)
        part.run_tile(judge, (beams, (start, start + high - low)), kept)

    def _ends(self, members: NDArray[np.intp]) -> NDArray[np.intp]:
        """Where each beam's candidates end: before any last ones that are its own members.

        Those have the most levels, and a table with such a variable twice can take gigabytes.
        """
        ends = np.full(len(members), self._span[1])
        for _ in range(members.shape[1]):
            ends -= (members == ends[:, None] - 1).any(axis=1)
        return ends

    def _boxes(self, members: NDArray[np.intp], ends: NDArray[np.intp], threads: int) -> list[Box]:
        """Each is a range of beams with one end, and a range of candidates that fits the caches."""
        backend, low, boxes = self._backend, self._span[0], list[Box]()
        for end in np.unique(ends[ends > low]).tolist():
            first, last = np.searchsorted(ends, [end, end + 1]).tolist()
            cells = int(backend.layout.levels[members[first:last]].prod(axis=1).max())
            lanes = Tiler(backend.costs, backend.planner.caches).lanes(cells, (low, end))
            starts = range(low, end, lanes)
            size = min(BEAMS_IN_TILE, -(-(last - first) * len(starts) // threads))
            boxes += [
                ((row, min(row + size, last)), (start, min(start + lanes, end)))
                for start, row in itertools.product(starts[::-1], range(first, last, size))
            ]
        return boxes
