import io

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import pyepi
import pyepi.simulate
from pyepi.cli import main
from pyepi.data.folds import shuffled
from tests import naive_relief as naive
from tests.naive_relief import dataset, table


def naive_cooling(X, y, folds, keep, batch, balanced):
    """Everything is refitted at every step."""
    mu = np.array([naive.information(x, y)[1] for x in X.T])
    left, tenths, steps = np.arange(X.shape[1]), 10, []
    while len(left) > keep:
        weights = naive.weights(X[:, left], y, 10)
        energy = (weights.max() - weights) / np.ptp(weights)
        count = max(1, min(int(batch * len(left)), len(left) - keep))
        trials, known = [], {}
        for t in range(max(tenths - 3, 0), tenths + 4):
            worst = left[np.argsort(t / 10 * mu[left] - energy)[:count]]
            rest = tuple(np.setdiff1d(left, worst))
            if rest not in known:
                known[rest] = naive.bayes_accuracy(X[:, rest], y, folds, balanced)
            trials.append((-round(known[rest], 12), abs(t - tenths), t, worst))
        loss, _, tenths, worst = min(trials)
        steps += [(f"v{i:04}", tenths / 10, -loss) for i in worst]
        left = np.setdiff1d(left, worst)
    return steps


@pytest.mark.parametrize(
    ("options", "batch", "paper"),
    [
        ({}, 0, True),
        ({"classes": (3, 1), "levels": 2}, 0.2, False),
        ({"levels": 6, "classes": (3, 2, 1), "missing": 0.1}, 0, False),
    ],
)
def test_the_incremental_run_equals_refitting_from_scratch(monkeypatch, options, batch, paper):
    X, y = table(90, 36, **options)
    X = np.where(np.random.default_rng(1).random(X.shape) < 0.15, y[:, None], X)
    data = dataset(X, y)
    folds = np.argsort(shuffled(data, 0)) % 5
    names, temperatures, accuracies = zip(
        *naive_cooling(X, y, folds, 3, batch, not paper), strict=True
    )
    assert len(set(temperatures)) > 1
    for back_end in pyepi._ext.available():
        monkeypatch.setenv("PYEPI_SIMD", back_end)
        trace = pyepi.evaporative_cooling(
            data, keep=3, neighbors=10, batch=batch, paper=paper
        ).trace
        assert tuple(trace.variable) == names
        assert tuple(trace.temperature) == temperatures
        assert trace.accuracy.tolist() == pytest.approx(accuracies)


def test_wide_data_leaves_in_batches_and_then_singly():
    result = pyepi.evaporative_cooling(dataset(*table(30, 3000)), keep=1995)
    assert result.trace.remaining.unique().tolist() == [2700, 2430, 2187, *range(2000, 1994, -1)]
    assert len({*result.selected, *result.trace.variable}) == 3000


def test_with_nothing_to_remove_every_variable_is_ranked():
    result = pyepi.evaporative_cooling(dataset(*table(30, 5)))
    assert (len(result.selected), len(result.trace)) == (5, 0)


@pytest.mark.parametrize("model", [pyepi.simulate.xor, pyepi.simulate.zz])
def test_both_loci_of_a_pure_interaction_are_kept(model):
    data, truth = pyepi.simulate.sample(model(), cases=500, snps=1500, seed=7)
    assert set(truth.sets[0]) <= set(pyepi.evaporative_cooling(data).selected)
    assert not set(truth.sets[0]) <= set(pyepi.chi_square(data).selected)


def test_an_interaction_is_kept_when_cases_are_few():
    found = 0
    for seed in range(4):
        data, truth = pyepi.simulate.sample(
            pyepi.simulate.xor(), cases=100, controls=900, snps=200, seed=seed
        )
        result = pyepi.evaporative_cooling(data, keep=20, batch=0.1)
        found += set(truth.sets[0]) <= set(result.selected)
    assert found >= 3


@pytest.mark.parametrize(
    "command",
    [
        "chi-square",
        "mutual-information",
        "relieff",
        "multisurf",
        "iterated-relieff",
        "evaporative-cooling",
    ],
)
def test_each_command_writes_what_its_function_returns(tmp_path, command):
    X, y = table(60, 8)
    frame = pd.DataFrame(X.astype(int), columns=list("abcdefgh"))
    frame.assign(status=y).to_csv(tmp_path / "data.csv", index=False)
    words, options = [command, str(tmp_path / "data.csv"), "--target", "status", "-q"], {}
    if command in ("iterated-relieff", "evaporative-cooling"):
        words += ["--keep", "3", "--neighbors", "5", "--trace", str(tmp_path / "trace.tsv")]
        options = {"keep": 3, "neighbors": 5}
    written = pd.read_table(io.StringIO(CliRunner().invoke(main, words).stdout))
    result = getattr(pyepi, command.replace("-", "_"))(pyepi.Dataset(frame, y), **options)
    assert written.variable.tolist() == result.selected
    assert written.score.tolist() == pytest.approx(result.table.score.tolist())
    if options:
        assert pd.read_table(tmp_path / "trace.tsv").variable.equals(result.trace.variable)
