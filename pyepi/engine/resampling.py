"""Monte Carlo p-values: rerun a whole search on data drawn under a null."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyepi.data.dataset import Dataset
from pyepi.data.planes import Codes
from pyepi.engine import pool
from pyepi.engine.progress import progress_bar

ENOUGH = 20  # once the best row has been matched this often, more draws would not save it
MAX_DRAWS = 1_000_000

Draw = Callable[[np.random.Generator], Codes]


@dataclass(frozen=True)
class Shuffle:
    """Draws the labels in another order, within strata if there are any."""

    y: Codes
    strata: NDArray[np.integer] | None = None

    def __call__(self, rng: np.random.Generator) -> Codes:
        strata = np.zeros(len(self.y), int) if self.strata is None else self.strata
        shuffled = np.empty_like(self.y)
        order = np.lexsort([rng.random(len(self.y)), strata])
        shuffled[np.argsort(strata, kind="stable")] = self.y[order]
        return shuffled


@dataclass(frozen=True)
class _Trial:
    data: Dataset
    draw: Draw
    best: Callable[[Dataset], float]
    seed: int

    def __call__(self, number: int) -> float:
        rng = np.random.default_rng([self.seed, number])
        return self.best(self.data.with_target(self.draw(rng)))


def resampled_p(
    data: Dataset,
    observed: NDArray[np.float64],
    draw: Draw,
    best: Callable[[Dataset], float],
    *,
    draws: int,
    seed: int,
    threads: int | None,
    progress: bool | None,
    client: Any = None,
) -> tuple[NDArray[np.float64], int]:
    """For each observed score, the chance that the null's `best` reaches it; and the draws made.

    Stops early as Besag and Clifford (1991) do, on the draws in their own order, so the answer does
    not depend on which finish first.
    """
    trial, highest = _Trial(data, draw, best, seed), observed.max()
    null: list[float] = []
    early: dict[int, float] = {}
    matched = 0
    answers = pool.run(trial, range(draws), pool.thread_count(threads), client)
    with closing(answers), progress_bar(progress, "Resampling", draws) as advance:
        for number, score in answers:
            early[number] = score
            advance(1)
            while len(null) in early and matched < ENOUGH:
                null.append(early.pop(len(null)))
                matched += null[-1] >= highest
            if matched == ENOUGH:
                break
    reached = len(null) - np.searchsorted(np.sort(null), observed)
    itself = matched < ENOUGH  # a test that ran to its end counts the data as one more draw
    return (reached + itself) / (len(null) + itself), len(null)
