import threading

import numpy as np
import pytest

import pyepi
from pyepi.data.folds import shuffled
from pyepi.engine import neighborhood
from pyepi.methods.selectors.relief import Relief
from tests import naive_relief as naive
from tests.naive_relief import dataset, table

TABLES = {
    "genotypes": {"n": 150, "p": 40},
    "wide": {"n": 70, "p": 1100},
    "wide, missing": {"n": 66, "p": 545, "missing": 0.1},
    "wider": {"n": 140, "p": 1600, "classes": (9, 3, 2), "missing": 0.02},
    "ties": {"n": 300, "p": 3, "levels": 2},
    "mostly missing": {"n": 90, "p": 4, "missing": 0.6},
    "many levels": {"n": 130, "p": 33, "levels": 12},
    "three classes": {"n": 200, "p": 20, "levels": 12, "classes": (5, 2, 1), "missing": 0.1},
    "rare cases": {"n": 200, "p": 30, "classes": (49, 1)},
    "one case": {"n": 65, "p": 10, "classes": (64, 1)},
    "two samples": {"n": 2, "p": 5},
}
METHODS = [
    pyepi.relieff,
    pyepi.multisurf,
    pyepi.iterated_relieff,
    pyepi.evaporative_cooling,
    pyepi.chi_square,
    pyepi.mutual_information,
]


def scores(result):
    return np.asarray(result.columns["score"])[np.argsort(result.columns["variable"])]


@pytest.fixture
def small_tiles(monkeypatch):
    sizes = {"HELD_PAIRS": 9000, "TILE_PAIRS": 1024, "TILE_PLACES": 64, "TILE_WORK": 1024}
    return lambda *held: [
        monkeypatch.setattr(neighborhood, name, size)
        for name, size in sizes.items()
        if name not in held
    ]


@pytest.mark.parametrize("shape", TABLES)
def test_weights_equal_the_definition(back_end, shape):
    X, y = table(**TABLES[shape])
    data = dataset(X, y)
    for k in (1, 10, 0.3):
        counts = k if k >= 1 else np.maximum(np.rint(k * np.bincount(y)), 1).astype(int)
        expected = naive.weights(X, y, counts, balanced=k < 1)
        assert scores(pyepi.relieff(data, neighbors=k)) == pytest.approx(expected, abs=1e-9)
    for paper in (False, True):
        expected = naive.weights(X, y, balanced=not paper)
        assert scores(pyepi.multisurf(data, paper=paper)) == pytest.approx(expected, abs=1e-9)


def test_a_small_example_worked_by_hand():
    # Every sample's hit differs only in b, and its nearest miss only in a.
    data = pyepi.Dataset([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 0, 1, 1], names=["a", "b"])
    assert scores(pyepi.relieff(data, neighbors=1)).tolist() == [1, -1]
    assert scores(pyepi.relieff(data, neighbors=2)).tolist() == [1, -0.5]


@pytest.mark.parametrize("shape", ["wide", "wider", "three classes"])
@pytest.mark.parametrize("method", METHODS[:4])
@pytest.mark.parametrize("held", [(), ("HELD_PAIRS",)])
def test_tiles_blocks_and_threads_change_nothing(small_tiles, method, shape, held):
    data = dataset(*table(**TABLES[shape]))
    options = {"keep": 8} | ({"batch": 0.3} if method in METHODS[2:] else {})
    whole = method(data, threads=1, **options)
    small_tiles(*held)
    assert method(data, threads=3, **options).table.equals(whole.table)


@pytest.mark.parametrize("shape", TABLES)
@pytest.mark.parametrize("threads", [1, 3])
def test_removing_variables_equals_a_fit_from_scratch_exactly(
    back_end, shape, threads, monkeypatch
):
    monkeypatch.setattr(neighborhood, "SHARE_PAIRS", 1)
    data = dataset(*table(**TABLES[shape]))
    rng = np.random.default_rng(0)
    with Relief.relieff(data, 7, 1, None, 0, False).fit("", threads, False) as fit:
        while len(fit.columns) > 1:
            count = 1 if rng.random() < 0.6 else len(fit.columns) // 2
            fit.remove(rng.choice(len(fit.columns), count, replace=False))
            fresh = pyepi.relieff(data.take(columns=fit.columns), neighbors=7)
            assert np.array_equal(fit.weights()[::-1], scores(fresh))


@pytest.mark.parametrize("shape", ["genotypes", "ties", "three classes", "mostly missing"])
@pytest.mark.parametrize("method", METHODS)
def test_row_order_column_order_and_allele_flips_change_nothing(method, shape):
    X, y = table(**TABLES[shape])
    rng = np.random.default_rng(1)
    rows, columns = rng.permutation(len(y)), rng.permutation(X.shape[1])
    flipped = np.where(rng.random(X.shape[1]) < 0.5, np.nanmax(X) - X, X)
    other = dataset(flipped[rows], y[rows]).take(columns=columns)
    for options in [{}, {"anchors": 40}] if method in METHODS[:4] else [{}]:
        first, second = (method(data, keep=2, **options) for data in (dataset(X, y), other))
        assert first.table.equals(second.table)
        assert not first.details or first.trace.equals(second.trace)


def test_sampled_anchors_are_stratified_seeded_and_declared():
    X, y = table(300, 25, classes=(4, 1))
    data = dataset(X, y)
    anchors = shuffled(data, 3)[3::6]
    assert np.bincount(y[anchors]).tolist() == [40, 10]
    result = pyepi.relieff(data, neighbors=5, anchors=50, seed=3)
    assert scores(result) == pytest.approx(naive.weights(X, y, 5, anchors), abs=1e-9)
    assert "50 of the 300 samples" in result.summary
    assert not pyepi.relieff(data, neighbors=5, anchors=50).table.equals(result.table)
    for count, drawn in ((50, [25, 25]), (200, [140, 60])):
        anchors = Relief.relieff(data, 0.1, 1, count, 0, False).anchors
        assert np.bincount(y[np.unique(anchors)]).tolist() == drawn
        expected = naive.weights(X, y, [24, 6], anchors, balanced=True)
        result = pyepi.relieff(data, neighbors=0.1, anchors=count)
        assert scores(result) == pytest.approx(expected, abs=1e-9)


def test_more_samples_than_sixteen_bits_count():
    rng = np.random.default_rng(0)
    X = rng.integers(3, size=(70_000, 6))
    y = np.arange(70_000) % 2
    data = dataset(X, y)
    expected = np.zeros(6)
    for i in shuffled(data, 0)[1750::3500]:
        differs = X[i] != X
        weight = naive.nearest(differs.sum(axis=1), y, i, 500)
        expected += np.where(y == y[i], -weight, weight) @ differs / 20
    assert scores(pyepi.relieff(data, neighbors=500, anchors=20)) == pytest.approx(expected)


def test_iterated_relieff_drops_the_worst_and_refits():
    X, y = table(120, 30, missing=0.05)
    left, gone = np.arange(30), []
    while len(left) > 5:
        order = np.argsort(naive.weights(X[:, left], y, 10))
        count = min(len(left) // 4, len(left) - 5)
        gone += [f"v{i:04}" for i in left[order[:count]]]
        left = np.sort(left[order[count:]])
    result = pyepi.iterated_relieff(dataset(X, y), keep=5, neighbors=10, batch=0.25)
    assert result.trace.variable.tolist() == gone
    assert scores(result) == pytest.approx(naive.weights(X[:, left], y, 10), abs=1e-9)


def test_a_sample_with_many_missing_values_looks_neither_near_nor_far():
    rng = np.random.default_rng(0)
    X = rng.integers(3, size=(400, 200)).astype(float)
    X[:100][rng.random((100, 200)) < 0.6] = np.nan
    data = dataset(X, np.arange(400) % 2)
    with Relief.relieff(data, 20, 1, None, 0, False).fit("", 1, False) as fit:
        chosen = np.unpackbits(fit.inside.view(np.uint8), axis=1, bitorder="little").sum(axis=0)
    times = chosen[fit.places]
    assert times[:100].mean() / times[100:].mean() == pytest.approx(1, abs=0.15)


def test_values_missing_in_one_class_give_a_variable_no_weight():
    X, y = table(1000, 600, classes=(9, 1))
    X[:, :300][(y == 0)[:, None] & (np.random.default_rng(1).random((1000, 300)) < 0.5)] = np.nan
    weights = scores(pyepi.relieff(dataset(X, y)))
    assert abs(weights[:300].mean() - weights[300:].mean()) < 0.005  # -0.06, if missing were equal


@pytest.mark.parametrize("method", METHODS)
def test_constant_and_empty_variables_tie_by_name(method):
    X = np.column_stack([np.zeros(20), np.full(20, np.nan), np.ones(20)])
    result = method(pyepi.Dataset(X, np.arange(20) % 2, names=["c", "b", "a"]), keep=2)
    assert result.selected == ["a", "b"]
    assert not result.table.score.any()


@pytest.mark.parametrize(
    "option",
    [{"keep": 0}, {"neighbors": 0}, {"neighbors": 2.5}, {"anchors": 0}, {"batch": 5}, {"seed": -1}],
)
@pytest.mark.parametrize("method", METHODS[2:4])
def test_a_wrong_option_is_refused_by_name(method, option):
    with pytest.raises(pyepi.InputError, match=next(iter(option))):
        method(dataset(*table(20, 4)), **option)


@pytest.mark.parametrize(
    ("folder", "neighbors"),
    [
        *(("2way_missing_0.1", None), ("2way_imbalanced_0.9", None), ("3class", None)),
        *(("2way_p1000", None), ("xor3", None), ("xor4", 10)),
    ],
)
def test_the_true_variables_of_public_benchmarks_rank_first(public_data, folder, neighbors):
    file = min((public_data / "rebate_benchmark" / folder).iterdir())
    data = pyepi.read(file, target="Class")
    true = {name for name in data.names if name.startswith("M")}
    assert set(pyepi.relieff(data, neighbors=neighbors, keep=len(true)).selected) == true


def test_single_steps_in_many_samples_equal_a_fit_from_scratch_and_leave_no_thread():
    data, before = dataset(*table(2200, 12, classes=(3, 2, 1))), set(threading.enumerate())
    result = pyepi.iterated_relieff(data, keep=4, batch=0, threads=2)
    fresh = pyepi.relieff(data.take(columns=data.index(result.selected)))
    assert np.array_equal(scores(result), scores(fresh))
    for thread in set(threading.enumerate()) - before:
        thread.join(10)
        assert not thread.is_alive()
