"""Checkpoints, shards and clusters give an adjusted scan the rows of one uninterrupted run."""

import itertools

import numpy as np
import pytest

import pyepi
from pyepi.engine import checkpoint, search
from pyepi.engine.backend import Backend
from tests.outcomes import Cohort, assert_same, product


@pytest.fixture(scope="module")
def cohort():
    return Cohort.draw("measured", product(0.9), n=300, snps=70, missing=0.01)


@pytest.fixture(scope="module")
def data(cohort):
    return cohort.data("age")


@pytest.mark.parametrize("options", [{"top": 5}, {"max_p": 0.01}], ids=str)
def test_an_interrupted_scan_resumes(data, options, tmp_path, monkeypatch):
    expected, path = pyepi.scan(data, **options), tmp_path / "c.json"
    calls, original = itertools.count(1), Backend.__call__

    def task(self, box):
        if next(calls) in (2, 4):
            raise KeyboardInterrupt
        return original(self, box)

    monkeypatch.setattr(Backend, "__call__", task)
    monkeypatch.setattr(checkpoint, "NOTE_SECONDS", 0)
    monkeypatch.setattr(search, "TASK_SECONDS", 1e-6)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            pyepi.scan(data, checkpoint=path, threads=1, **options)
    for _ in range(2):
        assert_same(pyepi.scan(data, checkpoint=path, threads=1, **options), expected)


def test_a_checkpoint_serves_only_its_own_background(cohort, data, tmp_path):
    path, kinship = tmp_path / "c.json", np.eye(data.n_samples)
    pyepi.scan(data, top=1, checkpoint=path)
    for other, options in (
        (cohort.data("age", "sex"), {}),
        (cohort.data(), {}),
        (data, {"transform": "none"}),
        (data, {"kinship": kinship}),
        (data, {"max_p": 0.01}),
        (data, {"statistic": "additive"}),
    ):
        with pytest.raises(pyepi.InputError, match="from another search"):
            pyepi.scan(other, top=1, checkpoint=path, **options)


def test_the_sets_beside_a_checkpoint_go_with_it(data, tmp_path):
    path, sets = tmp_path / "c.json", tmp_path / "c.json.sets"
    pyepi.scan(data, max_p=0.02, checkpoint=path)
    path.unlink()  # which is how to start again, and what a crash before the first save leaves
    few = {"max_p": 0.01, "variables": data.names[10:]}
    assert_same(pyepi.scan(data, checkpoint=path, **few), pyepi.scan(data, **few))
    sets.unlink()
    with pytest.raises(pyepi.InputError, match="sets beside it"):
        pyepi.scan(data, checkpoint=path, **few)
    path.unlink()
    sets.write_text("my own notes " * 100)
    with pytest.raises(pyepi.InputError, match="Cannot keep"):
        pyepi.scan(data, checkpoint=path, **few)
    assert sets.read_text() == "my own notes " * 100


@pytest.mark.parametrize("options", [{"top": 5}, {"max_p": 0.01}, {"max_p": 1e-5}], ids=str)
def test_shards_merge_to_the_whole(data, options, tmp_path):
    options = options | {"statistic": "additive"}
    for index in (1, 2, 3):
        pyepi.save(pyepi.scan(data, shard=(index, 3), **options), tmp_path / f"{index}.json")
    merged, whole = pyepi.merge(sorted(tmp_path.iterdir())), pyepi.scan(data, **options)
    assert_same(merged, whole)
    assert merged.provenance == whole.provenance


@pytest.mark.parametrize("top", [4, 100])
def test_pairs_that_exhaustive_igain_adds_are_added_in_a_merge_too(top):
    def effect(X, people):
        centred = X - X.mean(axis=0)
        return 1.6 * centred[:, 1] + 0.6 * centred[:, 1] * (centred[:, 4] + centred[:, 55])

    data = Cohort.draw("classes", effect, n=4000, snps=70).data()
    whole = pyepi.exhaustive_igain(data, max_order=2, top=top)
    assert whole.provenance["added"] == 2
    parts = [pyepi.exhaustive_igain(data, max_order=2, top=top, shard=(i, 3)) for i in (1, 2, 3)]
    assert_same(pyepi.merge(parts), whole)
    assert pyepi.merge(parts).provenance == whole.provenance


def test_a_cluster_gives_the_same_rows(data):
    distributed = pytest.importorskip("distributed")
    cluster = {"n_workers": 1, "host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with distributed.Client(**cluster) as client:
        for options in ({"top": 5}, {"max_p": 0.005, "statistic": "additive"}):
            assert_same(pyepi.scan(data, client=client, **options), pyepi.scan(data, **options))
