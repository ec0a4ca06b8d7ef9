"""ReliefF (Kononenko 1994), iterated ReliefF or TuRF (Moore and White 2007), and MultiSURF
(Urbanowicz et al. 2018).

Each asks of a variable: does it differ more between near samples of different classes (misses)
than between near samples of one class (hits)? Near samples agree in most variables, so a variable
can score through its partners without having any effect of its own.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyepi.data.dataset import Dataset
from pyepi.data.folds import shuffled
from pyepi.engine.neighborhood import Index, Neighborhood
from pyepi.errors import InputError, check_between, check_count
from pyepi.methods.selectors.filters import ranking
from pyepi.result import Columns, Selection, provenance
from pyepi.runtime.pool import thread_count
from pyepi.runtime.progress import announce, progress_bar

PAPER_NEIGHBORS = 10
NEIGHBOR_SHARE = 0.2  # of each class; see benchmarks/cooling_power.py
REFIT_ANCHORS = 5000  # at most, by default, in methods that fit many times
MANY_ANCHORS = 20_000
BATCH = 0.1


def relieff(
    data: Dataset,
    *,
    neighbors: float | None = None,
    keep: int = 100,
    anchors: int | None = None,
    paper: bool = False,
    seed: int = 0,
    threads: int | None = None,
    progress: bool | None = None,
) -> Selection:
    """Rank variables by ReliefF (Kononenko 1994).

    The distance between two samples is the number of variables in which they differ. Samples tied
    at the last neighbour's distance share its weight, so the order of rows does not matter.

    Parameters
    ----------
    data : Dataset
    neighbors : int or float, optional
        How many to take from each class, or below 1 what share of it. By default 0.2.
        A share also makes a rare class weigh as much as a common one; a count gives every sample
        the same weight, as Kononenko does.
    keep : int
        How many variables go in ``.selected``.
    anchors : int, optional
        Seek the neighbours of only this many samples, drawn with `seed`. By default of all.
    paper : bool
        Take 10 neighbours by default.

    Returns
    -------
    Selection
        A row for each variable: `variable`, and its weight from −1 to 1 as `score`.

    Examples
    --------
    >>> X = np.random.default_rng(0).integers(3, size=(400, 20))
    >>> data = Dataset(X, (X[:, 3] + X[:, 7]) % 2)
    >>> sorted(relieff(data, neighbors=10, keep=2).selected)
    ['X3', 'X7']
    """
    plan = Plan.relieff(data, neighbors, keep, anchors, seed, paper)
    with plan.fit("ReliefF", threads, progress) as fit:
        return plan.result("relieff", "ReliefF", fit, neighbors=neighbors, paper=paper)


def multisurf(
    data: Dataset,
    *,
    keep: int = 100,
    anchors: int | None = None,
    paper: bool = False,
    seed: int = 0,
    threads: int | None = None,
    progress: bool | None = None,
) -> Selection:
    """Rank variables by MultiSURF (Urbanowicz et al. 2018).

    It is `relieff` with no number of neighbours to choose. A sample's neighbours are all that lie
    more than half a standard deviation nearer than its mean distance to the others. A rare
    class weighs as much as a common one, unless `paper` gives every sample the same weight.

    Examples
    --------
    >>> X = np.random.default_rng(0).integers(3, size=(400, 20))
    >>> sorted(multisurf(Dataset(X, (X[:, 3] + X[:, 7]) % 2), keep=2).selected)
    ['X3', 'X7']
    """
    plan = Plan(data, None, not paper, keep, anchors, seed)
    with plan.fit("MultiSURF", threads, progress) as fit:
        return plan.result("multisurf", "MultiSURF", fit, paper=paper)


def iterated_relieff(
    data: Dataset,
    *,
    keep: int = 100,
    neighbors: float | None = None,
    batch: float | None = None,
    anchors: int | None = None,
    paper: bool = False,
    seed: int = 0,
    threads: int | None = None,
    progress: bool | None = None,
) -> Selection:
    """Drop the variables that ReliefF ranks worst, and refit, until `keep` remain (TuRF).

    Noise variables blur the distances, so each fit finds truer neighbours than the last.

    Parameters
    ----------
    data : Dataset
    keep : int
        How many variables to end with.
    neighbors : int or float, optional
        As for `relieff`.
    batch : float, optional
        The share of the remaining variables to drop in a step, by default 0.1. 0 drops one.
    anchors : int, optional
        As for `relieff`, but by default at most 5,000.
    paper : bool
        By default take 10 neighbours, of every sample, and drop one variable in a step.

    Returns
    -------
    Selection
        The variables kept, with their last weights as `score`. ``.trace`` has the others, in the
        order they left: `step`, `variable`, `remaining` and the `weight` at that time.

    Examples
    --------
    >>> X = np.random.default_rng(0).integers(3, size=(400, 200))
    >>> sorted(iterated_relieff(Dataset(X, (X[:, 3] + X[:, 7]) % 2), keep=2).selected)
    ['X3', 'X7']
    """
    plan = Plan.relieff(data, neighbors, keep, anchors, seed, paper, refits=True)
    steps = schedule(data.n_variables, keep, (0 if paper else BATCH) if batch is None else batch)
    removed, weights = [], []
    with plan.fit("Iterated ReliefF", threads, progress, steps) as fit:
        for count in steps:
            weight = fit.weights()
            (leaving,) = largest(-weight[None], count)
            removed.append(fit.columns[leaving])
            weights += weight[leaving].tolist()
            fit.remove(leaving)
        options = {"neighbors": neighbors, "batch": batch, "paper": paper}
        result = plan.result("iterated_relieff", "iterated ReliefF", fit, None, **options)
    result.details["trace"] = trace(data, removed) | {"weight": weights}
    return result


def neighbor_counts(data: Dataset, neighbors: float) -> Index:
    """How many neighbours to take from each class."""
    if not isinstance(neighbors, Real) or not (0 < neighbors < 1 or neighbors > 0 == neighbors % 1):
        raise InputError(
            f"neighbors must be a whole number, or a share between 0 and 1, not {neighbors!r}."
        )
    counts = np.rint(neighbors * data.class_sizes) if neighbors < 1 else float(neighbors)
    return np.clip(counts, 1, data.class_sizes).astype(np.intp)


class Plan:
    """The options that the Relief methods share, checked."""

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
    ) -> Plan:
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
        if len(self.anchors) > MANY_ANCHORS:
            announce(
                progress,
                f"Seeking the neighbours of {len(self.anchors):,} samples. "
                "The time is in proportion to that number, which `anchors` sets.",
            )
        work = data.n_variables + np.sum(data.n_variables - np.cumsum(steps))
        with progress_bar(progress, title, float(work)) as advance:
            yield Neighborhood(data, self.neighbors, self.anchors, self.mix, threads, advance)

    def result(
        self,
        method: str,
        title: str,
        fit: Neighborhood,
        values: dict[str, NDArray[np.float64]] | None = None,
        **options: Any,
    ) -> Selection:
        data, left = self.data, len(fit.columns)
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
        values = values or {"score": fit.weights()}
        return ranking(data, values, self.keep, summary, record, fit.columns)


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
