"""Evaporative cooling (McKinney et al. 2007)."""

import functools

import numpy as np
from numpy.typing import NDArray

from pyepi._ext.relief import bayes, energies
from pyepi.data import planes
from pyepi.data.dataset import Dataset
from pyepi.data.folds import deal_folds, shuffled
from pyepi.engine.neighborhood import Index
from pyepi.methods.registry import method
from pyepi.methods.selectors.mutual_information import information
from pyepi.methods.selectors.relief import BATCH, Relief, largest, schedule, trace
from pyepi.result import Selection
from pyepi.runtime import pool

Sums = NDArray[np.int64]

FOLDS = 5
TRIALS = (0, -1, 1, -2, 2, -3, 3)  # changes of temperature in tenths, the smallest first
SINGLY = 2000  # variables leave one at a time once this few remain,
SINGLY_PAIRS = 1000**2  # or fewer, in proportion, where a refit has more pairs of samples than this


@method(judged_by=lambda options: "weight")  # the score is rescaled in each run
def evaporative_cooling(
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
    """Select variables by evaporative cooling (McKinney et al. 2007).

    Each step removes the variable with the most free energy, ε − T·μ. The energy ε is low for a
    high ReliefF weight, which sees interactions; μ is the scaled mutual information, which sees
    main effects. The temperature T moves to where naive Bayes does best on what would remain.

    Parameters
    ----------
    data, keep, neighbors
        {shared}
    batch : float, optional
        {shared}
        By default, steps remove one once 2,000 remain, or fewer with more than 1,000 samples.
    anchors : int, optional
        {shared}
        By default, those of at most 5,000.
    paper : bool
        {shared}
        Use plain accuracy, not balanced. By default take 10 neighbours, of every sample, and
        remove one variable in a step.
    seed : int
        {shared}
        It draws the five folds and any anchors.
    threads, progress
        {shared}

    Returns
    -------
    Selection
        The variables kept: `variable`, `score` (T·μ − ε), `weight` and `information` (μ).
        ``.trace`` has the others, in the order they left: `step`, `variable`, `remaining`,
        `temperature` and `accuracy`. The accuracy is of variables chosen on the same samples, so
        it flatters them.

    Examples
    --------
    >>> X = np.random.default_rng(0).integers(3, size=(400, 200))
    >>> result = evaporative_cooling(Dataset(X, (X[:, 3] + X[:, 7]) % 2), keep=2)
    >>> sorted(result.selected), len(result.trace)
    (['X3', 'X7'], 198)
    """
    relief = Relief.relieff(data, neighbors, keep, anchors, seed, paper, refits=True)
    if batch is None and not paper:
        singly = min(SINGLY, SINGLY * SINGLY_PAIRS // (len(relief.anchors) * data.n_samples))
        steps = schedule(data.n_variables, keep, BATCH, singly)
    else:
        steps = schedule(data.n_variables, keep, batch or 0)

    with relief.fit("Evaporative cooling", threads, progress, steps) as neighborhood:
        classifier = NaiveBayes(data, seed, not paper, neighborhood.threads)
        classifier.fit()
        _, scaled = information(data)
        tenths = 10
        removed, temperatures = [], []
        for count in steps:
            energy, mu = _energy(neighborhood.weights()), scaled[neighborhood.columns]
            trials, tried = _trials(tenths)
            worst = _hottest(energy, mu, tried, count)
            choices = neighborhood.columns[worst]
            best = classifier.remove_best(choices)
            tenths = trials[best]
            removed.append(choices[best])
            temperatures.append(tenths / 10)
            neighborhood.remove(worst[best])

    weights, mu = neighborhood.weights(), scaled[neighborhood.columns]
    values = {"score": tenths / 10 * mu - _energy(weights), "weight": weights, "information": mu}
    options = {"neighbors": neighbors, "batch": batch, "paper": paper}
    result = relief.result(
        "evaporative_cooling", "evaporative cooling", neighborhood, values, **options
    )
    accuracies = classifier.accuracies()
    result.details["trace"] = trace(data, removed, temperature=temperatures, accuracy=accuracies)
    return result


def _energy(weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """From 0 for the best ReliefF weight to 1 for the worst."""
    energy = weights.copy()
    energies.energies(energy)
    return energy


@functools.cache
def _trials(tenths: int) -> tuple[list[int], NDArray[np.float64]]:
    """The temperatures to try next, in tenths and as they are."""
    trials = [tenths + change for change in TRIALS if tenths + change >= 0]
    return trials, np.array(trials) / 10


def _hottest(
    energy: NDArray[np.float64], mu: NDArray[np.float64], tried: NDArray[np.float64], count: int
) -> Index:
    """For each temperature, the places of the `count` variables with the most free energy."""
    if count > 1:
        return largest(energy - tried[:, None] * mu, count)
    worst = np.empty((len(tried), 1), np.intp)
    energies.hottest(energy, mu, tried, worst.ravel())
    return worst


class NaiveBayes:
    """The cross-validated accuracy of naive Bayes, as variables leave.

    Logarithms are in fixed point, so subtracting a variable leaves no trace of it.
    """

    def __init__(self, data: Dataset, seed: int, balanced: bool, threads: int) -> None:
        self.data, self.threads = data, threads
        self.folds = deal_folds(shuffled(data, seed), FOLDS)
        self.strata = planes.Strata(self.folds, FOLDS, data.y, data.n_classes)
        whole = np.arange(data.n_samples + data.width + 1)
        self.logs = np.rint(np.log(np.maximum(whole, 1)) * 2**32).astype(np.int64)
        self.credit = 1 / (data.n_classes * data.class_sizes) if balanced else None
        self._accuracies: list[float] = []
        self._unsettled: list[int] = []  # have left singly, and are still in `sums`

    def fit(self) -> None:
        """Train on all the variables."""
        data = self.data
        self.counts = self.strata.count(data.bits, data.width)
        self.sums = self._terms(np.arange(data.n_variables))
        if self.credit is None:  # plain accuracy, for which the classes' shares count
            self.sums += self.logs[data.class_sizes - self.strata.sizes + 1][self.folds].T

    def remove_best(self, choices: Index) -> int:
        """Remove the first of the rows of variables whose loss leaves the best accuracy.

        Returns its place among the choices.
        """
        if choices.shape[1] == 1 and len(only := set(choices.ravel().tolist())) == 1:
            self._unsettled += only  # most steps have nothing to choose, and are scored together
            return 0
        self._settle()
        sums = self.sums
        if choices.shape[1] > 1:  # batches are mostly alike
            shared = np.bincount(choices.ravel()) == len(choices)
            sums = sums - self._terms(np.flatnonzero(shared))
            choices = choices[~shared[choices]].reshape(len(choices), -1)
        best, best_accuracy, seen = 0, -1.0, set()
        for place, columns in enumerate(choices):
            if columns.tobytes() not in seen:
                seen.add(columns.tobytes())
                without = sums - self._terms(columns)
                accuracy = self._accuracy(without)
                if accuracy > best_accuracy + 1e-12:
                    best, best_accuracy, self.sums = place, accuracy, without
        self._accuracies.append(best_accuracy)
        return best

    def accuracies(self) -> list[float]:
        """After each removal so far."""
        self._settle()
        return self._accuracies

    def _settle(self) -> None:
        columns, self._unsettled = np.array(self._unsettled, np.intp), []
        for block in self._blocks(columns):
            correct = np.zeros((len(columns[block]), self.data.n_classes), np.int64)
            self._kernel(columns[block]).subtract_in_turn(self.sums, self.data.y, correct)
            self._accuracies += map(self._share, correct)

    def _blocks(self, columns: Index) -> list[slice]:
        return pool.blocks(len(columns), max(16, (1 << 22) // self.data.n_samples))

    def _kernel(self, columns: Index) -> bayes.Terms:
        return bayes.Terms(self.data.codes(columns), self.counts[columns], self.folds, self.logs)

    def _terms(self, columns: Index) -> Sums:
        def add(block: slice) -> Sums:
            sums = np.zeros((self.data.n_classes, self.data.n_samples), np.int64)
            self._kernel(columns[block]).add(sums)
            return sums

        if len(blocks := self._blocks(columns)) <= 1:
            return add(slice(None))
        return functools.reduce(np.add, (sums for _, sums in pool.run(add, blocks, self.threads)))

    def _accuracy(self, sums: Sums) -> float:
        correct = np.zeros(self.data.n_classes, np.int64)
        bayes.count_correct(sums, self.data.y, correct)
        return self._share(correct)

    def _share(self, correct: Sums) -> float:
        if self.credit is None:
            return int(correct.sum()) / self.data.n_samples
        return float(correct @ self.credit)
