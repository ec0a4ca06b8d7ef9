"""ReliefF (Kononenko 1994), iterated ReliefF or TuRF (Moore and White 2007), and MultiSURF
(Urbanowicz et al. 2018).

Each asks of a variable: does it differ more between near samples of different classes (misses)
than between near samples of one class (hits)? Near samples agree in most variables, so a variable
can score through its partners without having any effect of its own.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyepi.data.dataset import Dataset
from pyepi.data.shuffle import shuffled
from pyepi.engine.neighborhood import Index, Neighborhood
from pyepi.engine.pool import thread_count
from pyepi.engine.progress import progress_bar
from pyepi.errors import InputError, check_between, check_count
from pyepi.methods.filters import ranking
from pyepi.result import Columns, Selection, provenance

PAPER_NEIGHBORS = 10
NEIGHBOR_SHARE = 0.2  # of each class; see benchmarks/cooling_power.py
REFIT_ANCHORS = 5000  # at most, by default, in methods that fit many times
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
        How many to take from each class, or below 1 what share of it. By default a fifth.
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
    plan = Plan(data, neighbor_counts(data, neighbors, paper), keep, anchors, seed)
    with plan.fit("ReliefF", threads, progress) as fit:
        return plan.result("relieff", "ReliefF", fit, neighbors=neighbors, paper=paper)


def multisurf(
    data: Dataset,
    *,
    keep: int = 100,
    anchors: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: bool | None = None,
) -> Selection:
    """Rank variables by MultiSURF (Urbanowicz et al. 2018).

    It is `relieff` with no number of neighbours to choose. A sample's neighbours are all that lie
    more than half a standard deviation nearer than its mean distance to the others.

    Examples
    --------
    >>> X = np.random.default_rng(0).integers(3, size=(400, 20))
    >>> sorted(multisurf(Dataset(X, (X[:, 3] + X[:, 7]) % 2), keep=2).selected)
    ['X3', 'X7']
    """
    plan = Plan(data, None, keep, anchors, seed)
    with plan.fit("MultiSURF", threads, progress) as fit:
        return plan.result("multisurf", "MultiSURF", fit)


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
    plan = Plan.stepwise(data, neighbors, keep, anchors, seed, paper)
    steps = schedule(data.n_variables, keep, (0 if paper else BATCH) if batch is None else batch)
    removed, weights = [], []
    with plan.fit("Iterated ReliefF", threads, progress, steps) as fit:
        for count in steps:
            weight = fit.weights()
            leaving = largest(-weight, count)
            removed.append(fit.columns[leaving])
            weights += weight[leaving].tolist()
            fit.remove(leaving)
        options = {"neighbors": neighbors, "batch": batch, "paper": paper}
        result = plan.result("iterated_relieff", "iterated ReliefF", fit, **options)
    result.details["trace"] = trace(data, removed) | {"weight": weights}
    return result


def neighbor_counts(data: Dataset, neighbors: float | None, paper: bool) -> Index:
    """How many neighbours to take from each class."""
    if neighbors is None:
        neighbors = PAPER_NEIGHBORS if paper else NEIGHBOR_SHARE
    if not isinstance(neighbors, Real) or not (0 < neighbors < 1 or neighbors > 0 == neighbors % 1):
        raise InputError(
            f"neighbors must be a whole number, or a share between 0 and 1, not {neighbors!r}."
        )
    counts = np.rint(neighbors * data.class_sizes) if neighbors < 1 else float(neighbors)
    return np.clip(counts, 1, data.class_sizes).astype(np.intp)


@dataclass
class Plan:
    """The options that the Relief methods share, checked."""

    data: Dataset
    neighbors: Index | None
    keep: int
    anchors: int | None
    seed: int

    def __post_init__(self) -> None:
        check_count("keep", self.keep)
        check_count("seed", self.seed, 0)
        if self.anchors is not None:
            check_count("anchors", self.anchors)
        self.n_anchors = min(self.anchors or self.data.n_samples, self.data.n_samples)

    @classmethod
    def stepwise(
        cls,
        data: Dataset,
        neighbors: float | None,
        keep: int,
        anchors: int | None,
        seed: int,
        paper: bool,
    ) -> Plan:
        anchors = REFIT_ANCHORS if anchors is None and not paper else anchors
        return cls(data, neighbor_counts(data, neighbors, paper), keep, anchors, seed)

    @contextmanager
    def fit(
        self, title: str, threads: int | None, progress: bool | None, steps: Any = ()
    ) -> Iterator[Neighborhood]:
        """The first fit, under a progress bar that allows for a refit after each of the steps."""
        data, threads = self.data, thread_count(threads)
        anchors = np.arange(data.n_samples)
        if self.n_anchors < data.n_samples:
            evenly = (2 * np.arange(self.n_anchors) + 1) * data.n_samples // (2 * self.n_anchors)
            anchors = shuffled(data, self.seed)[evenly]
        work = data.n_variables + np.sum(data.n_variables - np.cumsum(steps))
        with progress_bar(progress, title, float(work)) as advance:
            yield Neighborhood(data, self.neighbors, anchors, threads, advance)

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
        if self.n_anchors < data.n_samples:
            summary += (
                f". Neighbours were sought for {self.n_anchors:,} of the {data.n_samples:,} "
                "samples, drawn at random; `anchors` sets how many"
            )
        summary += ". This is a ranking, not a test: noise has a best variable too."
        options |= {"keep": self.keep, "anchors": self.n_anchors, "seed": self.seed}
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
    """Where the `count` largest are, largest first. Of equals, the first."""
    if count == 1:
        return values.argmax(keepdims=True)
    candidates = np.flatnonzero(values >= np.partition(values, -count)[-count])
    return candidates[np.argsort(-values[candidates], kind="stable")[:count]]


def trace(data: Dataset, removed: list[Index], **by_step: list[float]) -> Columns:
    """A row for each variable removed, given those of each step."""
    counts = np.array([len(columns) for columns in removed], np.intp)
    return {
        "step": np.repeat(np.arange(1, len(counts) + 1), counts),
        "variable": [data.names[column] for columns in removed for column in columns.tolist()],
        "remaining": np.repeat(data.n_variables - counts.cumsum(), counts),
        **{name: np.repeat(values, counts) for name, values in by_step.items()},
    }
