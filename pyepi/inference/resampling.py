"""Monte Carlo p-values: rerun a whole search on data drawn under a null."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyepi import journal
from pyepi.data.dataset import Dataset
from pyepi.data.outcomes import Survival
from pyepi.data.planes import Codes
from pyepi.runtime import pool
from pyepi.runtime.progress import progress_bar

ENOUGH = 20  # once the best row has been matched this often, more draws would not save it
TIE = 1e-9  # equal tables, summed in another order, give scores that differ by less
MAX_DRAWS = 1_000_000
SWAP_ROUNDS = 30  # in each, every sample is offered one swap; too few would only lose power

Draw = Callable[[np.random.Generator], Codes | NDArray[np.float64] | Survival]


@dataclass(frozen=True)
class Shuffle:
    """Draws the labels in another order, within strata if there are any.

    With ``log_odds[class, sample]``, each order is as likely as that model makes it. Those draws
    come from a chain of swaps that starts at `y` (Berrett and others, 2020). The samples take their
    random numbers in the order of `rows`.
    """

    y: Codes
    strata: NDArray[np.integer] | None = None
    log_odds: NDArray[np.float64] | None = None
    rows: NDArray[np.intp] | None = None

    def __call__(self, rng: np.random.Generator) -> Codes:
        rows = np.arange(len(self.y)) if self.rows is None else self.rows
        strata = np.zeros(len(rows), int) if self.strata is None else self.strata[rows]
        y, by_stratum = self.y.copy(), rows[np.argsort(strata, kind="stable")]

        def dealt() -> NDArray[np.intp]:
            return rows[np.argsort(strata + rng.random(len(rows)))]

        if self.log_odds is None:
            y[by_stratum] = self.y[dealt()]
            return y
        # Of the places in a deal, those that open a pair within one stratum.
        ordered = np.sort(strata)
        even = (np.arange(len(rows)) - np.searchsorted(ordered, ordered)) % 2 == 0
        opens, odds = np.flatnonzero(even[:-1] & (np.diff(ordered) == 0)), self.log_odds
        for _ in range(SWAP_ROUNDS):
            a, b = dealt()[np.stack([opens, opens + 1])]
            gain = odds[y[b], a] + odds[y[a], b] - odds[y[a], a] - odds[y[b], b]
            swap = gain > rng.logistic(size=len(opens))
            y[a[swap]], y[b[swap]] = y[b[swap]], y[a[swap]]
        return y


@dataclass(frozen=True)
class _Trial:
    data: Dataset
    draw: Draw
    best: Callable[[Dataset], float]
    seed: int
    name: tuple[Any, ...]  # tells its draws from those of a study's other tests

    def __call__(self, number: int) -> float:
        [score] = journal.remembered(lambda: [np.array(self._score(number))], *self.name, number)
        return float(score)

    @journal.kept_in(None)  # the steps of a draw are too many to keep
    def _score(self, number: int) -> float:
        rng = np.random.default_rng([self.seed, number])
        drawn = self.draw(rng)
        if isinstance(drawn, Survival):
            return self.best(self.data.with_survival(drawn))
        return self.best(self.data.with_target(drawn))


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
    observed = observed - TIE * abs(observed)
    trial, highest = _Trial(data, draw, best, seed, ("draw", observed)), observed.max()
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
