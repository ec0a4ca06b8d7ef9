"""Multifactor dimensionality reduction (Ritchie and others, 2001)."""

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
from pyepi.data.outcomes import Classes
from pyepi.engine.search import Run, search
from pyepi.engine.space import MAX_ORDER, Space
from pyepi.errors import InputError, check_count
from pyepi.inference.evidence import MAX_TOP, assess, ranked_sets, set_result
from pyepi.inference.resampling import MAX_DRAWS, Shuffle, resampled_p
from pyepi.methods.selectors.relief import relieff
from pyepi.result import Columns, Selection, provenance
from pyepi.stats.priors import cell_prior, log_model_prior
from pyepi.stats.scores import Floats, Tables

RUNNERS_UP = 5  # of each size, each fold nominates this many sets for the table
PRINTED = ("variables", "score", "consistency", "p_interaction_adjusted", "evidence")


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
    threads: int | None = None,
    progress: bool | None = None,
    checkpoint: str | Path | None = None,
    client: Any = None,
) -> Selection:
    """Find the set whose cells, labelled high or low risk, best predict a two-class outcome.

    In each fold, the set of each size with the best balanced accuracy in training wins. Each size
    puts forward the set that wins the most folds. Of the size whose winners test best and the size
    whose set wins most often, the smaller is chosen.

    Parameters
    ----------
    data : Dataset
    max_order : int
        Sets have 1 to `max_order` variables.
    folds : int
        From 2 to 16, stratified by class and drawn from `seed`.
    filter : int, optional
        Search only this many variables, the best by ReliefF. Adjusted p-values still allow for all.
    permutations : int
        Rerun everything, filter included, on shuffled labels up to this many times. That tests for
        association, not interaction.
    top, paper, threads, progress, checkpoint, client
        As for `exhaustive_igain`. `paper` reaches only the filter, `log_bf` and `bnpp`.

    Returns
    -------
    Selection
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
    options: dict[str, Any] = {"max_order": max_order, "folds": folds, "filter": filter}
    options |= {"seed": seed, "paper": paper}
    record = provenance("mdr", data, **options, permutations=permutations, top=top)

    fit = _fit(data, Run(threads, progress, client, checkpoint), record, **options)
    rows = [fit.chosen, *(row for row in np.argsort(-fit.test, kind="stable") if row != fit.chosen)]
    rows = rows[:top]
    cells = cell_prior(54, data.class_sizes, data.n_levels, space.orders[-1], paper)
    models = log_model_prior(None, data.n_variables, space.orders[-1], paper)
    sets = [data.index(fit.sets[row]).tolist() for row in rows]
    columns = assess(data, fit.test[rows], sets, space.log_tests, cells, models, threads)
    columns |= {"consistency": fit.wins[rows], "train_accuracy": fit.train[rows]}
    chosen = (
        f"MDR chose {' × '.join(fit.sets[fit.chosen])} among {{}}: it won {fit.wins[fit.chosen]} "
        f"of {folds} folds; score is the balanced accuracy on held-out folds."
    )
    if permutations:
        columns["p_permutation"], made = resampled_p(
            data,
            fit.test[rows],
            Shuffle(data.y),
            partial(_best_accuracy, **options),
            draws=permutations,
            seed=seed,
            threads=threads,
            progress=progress,
            client=client,
        )
        chosen += (
            f" Permutation p for association: {columns['p_permutation'][0]:.2g} ({made:,} runs)."
        )
    summary = set_result(columns, space, chosen, record).summary
    details = {"cells": _cells(data, sets[0]), "sizes": fit.sizes}
    return Selection(columns, summary, record, PRINTED, details, list(fit.sets[fit.chosen]))


@dataclass(frozen=True)
class _Fit:
    sets: list[tuple[str, ...]]  # by size, then by name
    train: Floats
    test: Floats
    wins: NDArray[np.intp]
    chosen: int
    sizes: Columns


def _best_accuracy(data: Dataset, **options: Any) -> float:
    return float(_fit(data, Run(threads=1, progress=False), None, **options).test.max())


def _fit(
    data: Dataset,
    run: Run,
    identity: dict[str, Any] | None,
    *,
    max_order: int,
    folds: int,
    filter: int | None,
    seed: int,
    paper: bool,
) -> _Fit:
    if filter is not None and filter < data.n_variables:
        ranked = relieff(data, keep=filter, paper=paper, threads=run.threads, progress=run.progress)
        data = data.take(columns=data.index(ranked.selected))
    groups = 2 * deal_folds(shuffled(data, seed), folds) + data.y
    folded = data.replace(outcome=Classes(groups, data.classes * folds))

    singles = _training_accuracy(folded.counts)[np.argsort(data.name_ranks)]
    nominated = np.argsort(data.name_ranks)[
        np.argsort(-singles, axis=0, kind="stable")[:RUNNERS_UP]
    ]
    candidates = [[column] for column in nominated.ravel().tolist()]
    if min(max_order, data.n_variables) > 1:
        space = Space.of(folded, range(2, max_order + 1))
        unused = cell_prior(1, folded.class_sizes, data.n_levels, 1, paper=False)
        best, _ = search(folded, space, "mdr", unused, top=RUNNERS_UP, run=run, identity=identity)
        candidates += ranked_sets(folded, best)[1]
    named = {tuple(data.names[i] for i in members): members for members in candidates}
    sets = sorted(named, key=lambda names: (len(names), names))

    train, test = np.empty((2, len(sets), folds))
    for places, tables in count_tables(folded, [named[names] for names in sets]):
        train[places], test[places] = _training_accuracy(tables), _test_accuracy(tables)
    return _choose(sets, train, test)


def _choose(sets: list[tuple[str, ...]], train: Floats, test: Floats) -> _Fit:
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
    return _Fit(sets, train.mean(axis=1), test.mean(axis=1), wins, int(chosen), sizes)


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
    right = (counts[..., 1] * high).sum(axis=1) * controls + (counts[..., 0] * ~high).sum(
        axis=1
    ) * cases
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
