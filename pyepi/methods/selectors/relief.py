"""What ReliefF, iterated ReliefF, MultiSURF and evaporative cooling share.

Each asks of a variable: does it differ more between near samples of different classes (misses)
than between near samples of one class (hits)? Near samples agree in most variables, so a variable
can score through its partners without having any effect of its own.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyepi.data.dataset import Dataset
from pyepi.data.folds import shuffled
from pyepi.engine.neighborhood import Index, Neighborhood
from pyepi.errors import InputError, check_between, check_count
from pyepi.methods.selectors.ranking import ranking
from pyepi.result import Columns, Selection, provenance
from pyepi.runtime.pool import thread_count
from pyepi.runtime.progress import announce, progress_bar

PAPER_NEIGHBORS = 10
NEIGHBOR_SHARE = 0.2  # of each class; see benchmarks/cooling_power.py
REFIT_ANCHORS = 5000  # at most, by default, in methods that fit many times
MANY_ANCHORS = 20_000
BATCH = 0.1


def neighbor_counts(data: Dataset, neighbors: float) -> Index:
    """How many neighbours to take from each class."""
    if not isinstance(neighbors, Real) or not (0 < neighbors < 1 or neighbors > 0 == neighbors % 1):
        raise InputError(
            f"neighbors must be a whole number, or a share between 0 and 1, not {neighbors!r}."
        )
    counts = np.rint(neighbors * data.class_sizes) if neighbors < 1 else float(neighbors)
    return np.clip(counts, 1, data.class_sizes).astype(np.intp)


class Relief:
    """Whose neighbours a Relief method seeks, and how many; its first fit; and its result."""

    def __init__(
        self,
        data: Dataset,
        neighbors: Index | None,
        balanced: bool,
        keep: int,
        anchors: int | None,
        seed: int,
    ) -> None:
        check_count("keep", keep)
        check_count("seed", seed, 0)
        if anchors is not None:
            check_count("anchors", anchors, data.n_classes)
        self.data, self.neighbors, self.keep, self.seed = data, neighbors, keep, seed
        sizes = data.class_sizes
        mix = sizes * (data.n_samples - sizes) if balanced else sizes
        self.mix = mix / mix.sum()
        self.anchors = np.arange(data.n_samples)
        if anchors is not None and anchors < data.n_samples:
            self.anchors = self._draw(anchors)

    @classmethod
    def relieff(
        cls,
        data: Dataset,
        neighbors: float | None,
        keep: int,
        anchors: int | None,
        seed: int,
        paper: bool,
        refits: bool = False,
    ) -> Relief:
        if neighbors is None:
            neighbors = PAPER_NEIGHBORS if paper else NEIGHBOR_SHARE
        if anchors is None and refits and not paper:
            anchors = REFIT_ANCHORS
        counts = neighbor_counts(data, neighbors)
        return cls(data, counts, neighbors < 1 and not paper, keep, anchors, seed)

    def _draw(self, count: int) -> Index:
        """Anchors from each class in proportion to its weight, as far as its size allows."""
        sizes = self.data.class_sizes
        turns = np.concatenate([np.arange(n) / w for n, w in zip(sizes, self.mix, strict=True)])
        drawn = np.bincount(np.sort(self.data.y)[np.argsort(turns, kind="stable")[:count]])
        classes = np.split(shuffled(self.data, self.seed), sizes.cumsum()[:-1])
        return np.concatenate(
            [
                members[(2 * np.arange(m) + 1) * len(members) // (2 * m)]
                for members, m in zip(classes, drawn, strict=True)
            ]
        )

    @contextmanager
    def fit(
        self, title: str, threads: int | None, progress: bool | None, steps: Sequence[int] = ()
    ) -> Iterator[Neighborhood]:
        """The first fit, under a progress bar that allows for a refit after each of the steps."""
        data, threads = self.data, thread_count(threads)
        if threads > 1:
            data.hash_ahead()
        if len(self.anchors) > MANY_ANCHORS:
            announce(
                progress,
                f"Seeking the neighbours of {len(self.anchors):,} samples. "
                "The time is in proportion to that number, which `anchors` sets.",
            )
        work = data.n_variables + np.sum(data.n_variables - np.cumsum(steps))
        with progress_bar(progress, title, float(work)) as advance:
            neighborhood = Neighborhood(
                data, self.neighbors, self.anchors, self.mix, threads, advance
            )
            with closing(neighborhood):
                neighborhood.fit()
                yield neighborhood

    def result(
        self,
        method: str,
        title: str,
        neighborhood: Neighborhood,
        values: dict[str, NDArray[np.float64]] | None = None,
        **options: Any,
    ) -> Selection:
        data, left = self.data, len(neighborhood.columns)
        action = "Ranked" if left == data.n_variables else f"Kept {left:,} of"
        summary = f"{action} {data.n_variables:,} variables by {title}"
        if self.neighbors is not None:
            low, high = int(self.neighbors.min()), int(self.neighbors.max())
            summary += f", with {low:,}{f' to {high:,}' * (high > low)} neighbours from each class"
        if len(self.anchors) < data.n_samples:
            summary += (
                f". Neighbours were sought for {len(self.anchors):,} of the {data.n_samples:,} "
                "samples, drawn at random; `anchors` sets how many"
            )
        summary += ". This is a ranking, not a test: noise has a best variable too."
        options |= {"keep": self.keep, "anchors": len(self.anchors), "seed": self.seed}
        record = provenance(method, data, **options)
        values = values or {"score": neighborhood.weights()}
        return ranking(data, values, self.keep, summary, record, neighborhood.columns)


def schedule(n_variables: int, keep: int, batch: float, singly: int = 0) -> list[int]:
    """How many variables leave at each step: a share of them, or one once `singly` remain.

    >>> schedule(100, 37, 0.5, singly=40)
    [50, 10, 1, 1, 1]
    """
    check_between("batch", batch, 0, 1)
    steps = []
    while n_variables > keep:
        steps.append(max(1, min(int(batch * n_variables), n_variables - max(keep, singly))))
        n_variables -= steps[-1]
    return steps


def largest(values: NDArray[np.float64], count: int) -> Index:
    """Where the `count` largest of each row are, largest first. Of equals, the first."""
    if count == 1:
        return values.argmax(axis=1, keepdims=True)
    candidates = (np.flatnonzero(row >= np.partition(row, -count)[-count]) for row in values)
    pairs = zip(values, candidates, strict=True)
    return np.array([some[np.argsort(-row[some], kind="stable")[:count]] for row, some in pairs])


def trace(data: Dataset, removed: list[Index], **by_step: list[float]) -> Columns:
    """A row for each variable removed, given those of each step."""
    counts = np.array([len(columns) for columns in removed], np.intp)
    return {
        "step": np.repeat(np.arange(1, len(counts) + 1), counts),
        "variable": [data.names[column] for columns in removed for column in columns.tolist()],
        "remaining": np.repeat(data.n_variables - counts.cumsum(), counts),
        **{name: np.repeat(values, counts) for name, values in by_step.items()},
    }
