import itertools
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest

import pyepi
from pyepi.data.folds import deal_folds, shuffled
from tests.generated import awkward, dataset, genotypes, members


def accuracies(X, y, chosen, held):
    """Of one set in one fold: in training, and on the held-out rows."""
    rows = ~np.isnan(X[:, chosen]).any(axis=1)
    train, test = (
        Counter(zip(map(tuple, X[part][:, chosen]), y[part], strict=True))
        for part in (rows & ~held, rows & held)
    )
    sizes = [sum(n for (_, k), n in train.items() if k == label) for label in (0, 1)]
    risk = {cell: train[cell, 1] * sizes[0] >= train[cell, 0] * sizes[1] for cell, _ in train}

    def balanced(counts):
        seen = [(risk[cell], k, n) for (cell, k), n in counts.items() if cell in risk]
        right = [sum(n for high, k, n in seen if k == label == high) for label in (0, 1)]
        every = [sum(n for _, k, n in seen if k == label) for label in (0, 1)]
        return sum(map(Fraction, right, every)) / 2 if all(every) else Fraction(1, 2)

    return balanced(train), balanced(test)


@pytest.mark.parametrize(
    "arguments",
    [(200, [3] * 8), (150, [3] * 7, (0.8, 0.2), 0.2), (200, [2, 5, 3, 12, 1, 4], (0.5, 0.5), 0.05)],
)
def test_mdr_equals_its_definition(back_end, arguments):
    X, y = awkward(*arguments)
    fold = deal_folds(shuffled(dataset(X, y), seed=3), 5)
    result = pyepi.mdr(dataset(X, y), max_order=3, folds=5, seed=3, top=1000)
    rows = dict(zip(members(result), result.table.itertuples(), strict=True))

    champions, tested, consistent = [], [], []
    for order in (1, 2, 3):
        sets = list(itertools.combinations(range(X.shape[1]), order))
        fits = {s: [accuracies(X, y, s, fold == f) for f in range(5)] for s in sets}
        winners = [max(sets, key=lambda s: fits[s][f][0]) for f in range(5)]
        means = {s: np.mean(np.array(fits[s], float), axis=0) for s in sets}
        for s in {*winners} | (rows.keys() & {*sets}):
            assert rows[s].consistency == winners.count(s)
            assert (rows[s].train_accuracy, rows[s].score) == pytest.approx(means[s])
        champions.append(max(sets, key=lambda s: (winners.count(s), means[s][1])))
        consistent.append(winners.count(champions[-1]))
        tested.append(sum(fits[s][f][1] for f, s in enumerate(winners)))
    assert members(result)[0] == champions[min(np.argmax(tested), np.argmax(consistent))]
    assert result.selected == list(result.table.variables[0])


def test_folds_are_stratified():
    y = (np.arange(1000) < 105).astype(np.uint8)
    fold = deal_folds(shuffled(dataset(genotypes(1000, 20, (0.1, 0.5)), y), seed=0), 10)
    assert set(np.bincount(fold)) == {100}
    assert set(np.bincount(fold[y == 1])) == {10, 11}


def test_the_filter_counts_as_part_of_the_search():
    X = genotypes(600, 60, (0.5, 0.5))
    y = (X[:, 3] == 1) ^ (X[:, 40] == 1) ^ (np.random.default_rng(1).random(600) < 0.1)
    result = pyepi.mdr(dataset(X, y), filter=10, permutations=19)
    assert result.selected == ["v0003", "v0040"]
    assert 10 ** result.table.log10_tests[0] == pytest.approx(2 * 1770)
    assert result.table.p_permutation[0] == 0.05
    assert [
        levels for levels, risk in result.cells[["levels", "risk"]].values if risk == "high"
    ] == [
        ("0", "1"),
        ("1", "0"),
        ("1", "2"),
        ("2", "1"),
    ]


def test_the_permutation_test_does_not_reject_noise():
    y = np.arange(100) % 2
    p = [
        pyepi.mdr(
            dataset(genotypes(100, 8, seed=seed), y), permutations=19, threads=1, seed=seed
        ).table.p_permutation.min()
        for seed in range(20)
    ]
    assert 0.35 < np.mean(p) < 0.7


def test_mdr_needs_two_classes_with_a_sample_for_each_fold():
    for y in (np.arange(60) % 3, np.arange(60) < 5):
        with pytest.raises(pyepi.InputError, match="two classes of at least 10"):
            pyepi.mdr(dataset(genotypes(60, 4), y))


@pytest.mark.parametrize("criterion", ["found", "interaction"])
def test_a_power_study_takes_mdr(criterion):
    model = pyepi.simulate.xor()
    result = pyepi.power(model, ["mdr"], criterion=criterion, cases=100, snps=10, replicates=3)
    assert result.table.power[0] == 1


def test_the_order_of_rows_changes_nothing():
    X, y = awkward(400, [3] * 12, missing=0.02)
    rows = np.random.default_rng(0).permutation(400)
    assert pyepi.mdr(dataset(X[rows], y[rows])).table.equals(pyepi.mdr(dataset(X, y)).table)
