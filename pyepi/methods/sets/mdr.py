"""Multifactor dimensionality reduction (Ritchie and others, 2001)."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyepi.data.cells import count_tables
from pyepi.data.dataset import Dataset
from pyepi.data.encode import MAX_CLASSES
from pyepi.data.folds import deal_folds, shuffled
from pyepi.data.planes import Strata
from pyepi.engine.checkpoint import open_checkpoint
from pyepi.engine.reducers import Top
from pyepi.engine.search import Run, search
from pyepi.engine.space import MAX_ORDER, Space, check_table_size
from pyepi.engine.statistics.folds import Folds, TrainingAccuracy
from pyepi.errors import InputError, check_count
from pyepi.inference.evidence import MAX_TOP, Assessor, ranked_sets
from pyepi.inference.resampling import MAX_DRAWS, Shuffle, resampled_p
from pyepi.io.kinship import Kinship
from pyepi.methods.registry import method
from pyepi.result import Columns, Members, SetSelection, provenance
from pyepi.runtime.progress import announce, duration
from pyepi.stats.priors import cell_prior, log_model_prior
from pyepi.stats.scores import Floats, Tables

SampleOrder = Callable[[Dataset, int], NDArray[np.intp]]  # from a seed, the order of dealing

RUNNERS_UP = 5  # of each size, each fold nominates this many sets for the table
PRINTED = ("variables", "score", "consistency", "p_interaction_adjusted", "evidence")


@method()
def mdr(
    data: Dataset,
    *,
    max_order: int = 2,
    folds: int = 10,
    filter: int | None = None,
    permutations: int = 0,
    top: int = 100,
    seed: int = 0,
    paper: bool = False,
    background: bool = True,
    kinship: Kinship = "auto",
    threads: int | None = None,
    progress: bool | None = None,
    checkpoint: str | Path | None = None,
    client: Any = None,
) -> SetSelection:
    """Find the set whose cells, labelled high or low risk, best predict a two-class outcome.

    In each fold, the set of each size with the best balanced accuracy in training wins. Each size
    puts forward the set that wins the most folds. Of the size whose winners test best and the size
    whose set wins most often, the smaller is chosen.

    Parameters
    ----------
    data : Dataset
        {shared}
        It must have two classes.
    max_order : int
        Sets have 1 to `max_order` variables.
    folds : int
        How many folds of cross-validation, from 2 to 16. They are stratified by class.
    filter : int, optional
        Search only this many variables, the best by ReliefF. Adjusted p-values still allow for all.
    permutations : int
        Rerun everything, filter included, on shuffled labels up to this many times. That tests for
        association, not interaction.
    top
        {shared}
    seed : int
        {shared}
        It draws the folds and the permutations.
    paper : bool
        {shared}
        That fits no background, and does not change which sets win.
    background, kinship, threads, progress, checkpoint, client
        {shared}

    Returns
    -------
    SetSelection
        The chosen set first, and as `.selected`; then the runners-up by `score`, a set's mean
        balanced accuracy on held-out folds. `consistency` counts the folds that it won. `.cells`
        has the chosen set's labels, and `.sizes` the comparison of sizes.

    Examples
    --------
    >>> import numpy as np, pyepi
    >>> X = np.random.default_rng(0).integers(3, size=(300, 20))
    >>> pyepi.mdr(pyepi.Dataset(X, X[:, 2] == X[:, 5])).selected
    ['X2', 'X5']
    """
    check_count("max_order", max_order, 1, MAX_ORDER)
    check_count("folds", folds, 2, MAX_CLASSES // 2)
    check_count("permutations", permutations, 0, MAX_DRAWS)
    check_count("top", top, 1, MAX_TOP)
    check_count("seed", seed, 0)
    if filter is not None:
        check_count("filter", filter)
    if data.n_classes != 2 or data.class_sizes.min() < folds:
        sizes = ", ".join(map(str, data.class_sizes))
        raise InputError(f"MDR needs two classes of at least {folds} samples, one a fold: {sizes}.")
    space = Space.of(data, range(1, max_order + 1))
    options = _Options(max_order, folds, filter, seed, paper)
    assessor = Assessor.of(data, background and not paper, kinship, threads, progress)
    more = {"permutations": permutations, "top": top, **assessor.recorded}
    record = provenance("mdr", data, **vars(options), **more)
    saved = open_checkpoint(checkpoint, data, record)
    order: SampleOrder = shuffled
    if saved and saved.begun_in == 1:
        order = _shuffled_by_row
        record = record | {"folds": "by row"}

    started = time.monotonic()
    validation = _validate(data, options, order, Run(threads, progress, client, saved))
    seconds = time.monotonic() - started
    best, selected = validation.chosen, list(validation.sets[validation.chosen])
    runners_up = (row for row in np.argsort(-validation.test, kind="stable") if row != best)
    rows = [best, *runners_up][:top]
    cells = cell_prior(54, data.class_sizes, data.n_levels, space.orders[-1], paper)
    models = log_model_prior(None, data.n_variables, space.orders[-1], paper)
    sets = [data.index(validation.sets[row]).tolist() for row in rows]
    columns: Columns = {
        "consistency": validation.wins[rows],
        "train_accuracy": validation.train[rows],
    }
    chosen = (
        f"MDR chose {' × '.join(selected)} among {{}}: it won {validation.wins[best]} "
        f"of {folds} folds; score is {TrainingAccuracy.words} on held-out folds."
    )
    if permutations:
        if client is None and not (saved and saved.saved):  # or else that time tells nothing
            announce(
                progress, f"Up to {permutations:,} reruns: {duration(seconds * permutations)}."
            )
        columns["p_permutation"], made = resampled_p(
            data,
            validation.test[rows],
            Shuffle(data.y),
            partial(_best_accuracy, options=options, order=order),
            draws=permutations,
            seed=seed,
            threads=threads,
            progress=progress,
            client=client,
        )
        chosen += (
            f" Permutation p for association: {columns['p_permutation'][0]:.2g} ({made:,} runs)."
        )
    result = assessor.result((validation.test[rows], sets), space, (cells, models), chosen, record)
    details = result.details | {"cells": _cells(data, sets[0]), "sizes": validation.sizes}
    return SetSelection(
        result.columns | columns, result.summary, result.provenance, PRINTED, details, selected
    )


@dataclass(frozen=True)
class _Options:
    max_order: int
    folds: int
    filter: int | None
    seed: int
    paper: bool


@dataclass(frozen=True)
class _Validation:
    """The sets that some fold nominated, with their mean accuracies and the folds they won."""

    sets: list[Members]  # by size, then by name
    train: Floats
    test: Floats
    wins: NDArray[np.intp]
    chosen: int
    sizes: Columns


def _shuffled_by_row(data: Dataset, seed: int) -> NDArray[np.intp]:
    """The order in which the folds of a checkpoint of format 1 were dealt."""
    return np.lexsort((np.random.default_rng(seed).random(data.n_samples), data.y))


def _best_accuracy(data: Dataset, options: _Options, order: SampleOrder) -> float:
    return float(_validate(data, options, order, Run(threads=1, progress=False)).test.max())


def _validate(data: Dataset, options: _Options, order: SampleOrder, run: Run) -> _Validation:
    """Filter the variables, deal the folds, and cross-validate each fold's best sets."""
    if options.filter is not None and options.filter < data.n_variables:
        from pyepi.methods.selectors.relieff import relieff

        ranked = relieff(
            data,
            keep=options.filter,
            paper=options.paper,
            threads=run.threads,
            progress=run.progress,
        )
        data = data.take(columns=data.index(ranked.selected))
    folds = Folds(options.folds, deal_folds(order(data, options.seed), options.folds), data.y)

    candidates = _best_singles(data, folds)
    if min(options.max_order, data.n_variables) > 1:
        space = Space.of(data, range(2, options.max_order + 1))
        check_table_size(data, np.arange(data.n_variables), space.orders[-1], folds.count)
        found, _ = search(data, space, TrainingAccuracy(folds), Top(RUNNERS_UP), run)
        candidates += ranked_sets(data, found)[1]
    named = {tuple(data.names[i] for i in members): members for members in candidates}
    sets = sorted(named, key=lambda names: (len(names), names))

    train, test = np.empty((2, len(sets), folds.count))
    for places, tables in count_tables(data, [named[names] for names in sets], folds):
        train[places], test[places] = _training_accuracy(tables), _test_accuracy(tables)
    return _choose(sets, train, test)


def _best_singles(data: Dataset, folds: Folds) -> list[list[int]]:
    """Each fold's best variables in training, as sets of one."""
    by_fold = Strata(folds.fold, folds.count, data.y, 2).count(data.bits, data.width)
    tables = by_fold.swapaxes(1, 2).reshape(data.n_variables, data.width, -1)
    by_name = np.argsort(data.name_ranks)
    places = np.argsort(-_training_accuracy(tables)[by_name], axis=0, kind="stable")
    return by_name[places[:RUNNERS_UP]].reshape(-1, 1).tolist()


def _choose(sets: list[Members], train: Floats, test: Floats) -> _Validation:
    orders, folds = np.array([len(names) for names in sets]), np.arange(train.shape[1])
    wins, champions, accuracy = np.zeros(len(sets), np.intp), [], []
    for order in np.unique(orders):
        rows = np.flatnonzero(orders == order)
        winners = rows[train[rows].argmax(axis=0)]
        np.add.at(wins, winners, 1)
        champions.append(max(rows, key=lambda row: (wins[row], test[row].mean())))
        accuracy.append(test[winners, folds].mean())
    chosen = champions[min(np.argmax(accuracy), np.argmax(wins[champions]))]
    sizes: Columns = {
        "variables": [sets[row] for row in champions],
        "consistency": wins[champions],
        "accuracy": np.array(accuracy),
    }
    return _Validation(sets, train.mean(axis=1), test.mean(axis=1), wins, int(chosen), sizes)


def _split(tables: Tables) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The training and the held-out ``counts[set, cell, fold, class]``."""
    held = tables.reshape(len(tables), -1, tables.shape[-1] // 2, 2).astype(np.int64)
    return held.sum(axis=2, keepdims=True) - held, held


def _is_high_risk(counts: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Does a cell's ratio of cases to controls reach that of all cells (axis 1)?"""
    sizes = counts.sum(axis=1, keepdims=True)
    return counts[..., 1] * sizes[..., 0] >= counts[..., 0] * sizes[..., 1]


def _balanced_accuracy(counts: NDArray[np.int64], high: NDArray[np.bool_]) -> Floats:
    """Chance, where a class is absent. A ratio of whole numbers, so that ties are exact."""
    controls, cases = np.moveaxis(counts.sum(axis=1), -1, 0)
    right_cases = (counts[..., 1] * high).sum(axis=1)
    right_controls = (counts[..., 0] * ~high).sum(axis=1)
    right = right_cases * controls + right_controls * cases
    return np.where(cases * controls > 0, right / np.maximum(2 * cases * controls, 1), 0.5)


def _training_accuracy(tables: Tables) -> Floats:
    parts = (_split(part)[0] for part in np.array_split(tables, -(-len(tables) // 4096)))
    return np.concatenate([_balanced_accuracy(train, _is_high_risk(train)) for train in parts])


def _test_accuracy(tables: Tables) -> Floats:
    """Cells unseen in training are left out."""
    train, held = _split(tables)
    return _balanced_accuracy(held * train.any(axis=-1, keepdims=True), _is_high_risk(train))


def _cells(data: Dataset, members: list[int]) -> Columns:
    [(_, table)] = count_tables(data, [members])
    counts = table.reshape(1, -1, 2).astype(np.int64)
    high, seen = _is_high_risk(counts)[0], np.flatnonzero(counts[0].any(axis=1))
    labels = [
        [data.labels[i][c] for c in np.flatnonzero(data.counts[i].any(axis=1))] for i in members
    ]
    places = zip(*np.unravel_index(seen, table.shape[1:-1]), strict=True)
    return {
        "levels": [tuple(own[i] for own, i in zip(labels, place, strict=True)) for place in places],
        "cases": counts[0, seen, 1],
        "controls": counts[0, seen, 0],
        "risk": np.where(high[seen], "high", "low").tolist(),
    }
