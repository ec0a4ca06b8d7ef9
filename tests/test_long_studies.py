"""A study that is stopped, split or spread over a cluster gives the findings of an unbroken one."""

import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import pyepi
from benchmarks.shared import cohorts
from pyepi import journal
from pyepi.cli import main
from pyepi.engine import search
from pyepi.errors import InputError
from pyepi.io.bed import write_bed
from pyepi.study.checkpoint import StudyCheckpoint
from tests.fixed import fixed_data

BUDGET = 0.004  # so small that the plan has cooling and beams


@pytest.fixture(scope="module")
def bed(tmp_path_factory):
    """With ancestry, duplicates, a strong SNP and a pair, so that every step has work."""
    rng, n = np.random.default_rng(0), 500
    origin = np.arange(n) % 2
    X = rng.binomial(2, rng.uniform(0.2, 0.6, (2, 400))[origin]).astype(float)
    y = rng.logistic(size=n) < origin - 3 + 3 * ((X[:, 5] + X[:, 200]) % 2) + 1.2 * X[:, 90]
    rows = np.r_[0:n, 0:150]
    X = X[rows]
    X[3, ::2] = np.nan
    path = tmp_path_factory.mktemp("study") / "cohort.bed"
    write_bed(cohorts.placed(X, y[rows], cohorts.far_apart(400)), path)
    return path


def study(bed, **options):
    return pyepi.run_study(pyepi.read(bed), **{"budget": BUDGET} | options)


@pytest.fixture(scope="module")
def unbroken(bed):
    result = study(bed)
    assert "interaction" in result.columns["evidence"]
    assert {"adjusted", "beams"} <= set(result.details["plan"]["search"])
    return result


def assert_same(found, expected):
    assert found.summary == expected.summary
    pd.testing.assert_frame_equal(found.table, expected.table)
    for name, table in expected.details.items():
        pd.testing.assert_frame_equal(pd.DataFrame(found.details[name]), pd.DataFrame(table))


@pytest.fixture
def keep_everything(monkeypatch):
    monkeypatch.setattr(journal, "LEAST_SECONDS", -1)


def test_a_study_that_keeps_stopping_ends_the_same(
    bed, unbroken, tmp_path, keep_everything, monkeypatch
):
    put, saved = StudyCheckpoint.put, []

    def put_and_stop(self, key, arrays):
        put(self, key, arrays)
        saved.append(key)
        if len(saved) in (1, 3, 6, 10, 15, 25, 40):
            raise KeyboardInterrupt

    monkeypatch.setattr(StudyCheckpoint, "put", put_and_stop)
    for _ in range(7):
        with pytest.raises(KeyboardInterrupt):
            study(bed, checkpoint=tmp_path / "saved", threads=1)
    assert_same(study(bed, checkpoint=tmp_path / "saved", threads=1), unbroken)
    assert len(saved) == len(set(saved))  # no step was taken twice

    monkeypatch.setattr(search, "arrange", None)  # nor is any search now
    count = len(saved)
    assert_same(study(bed, checkpoint=tmp_path / "saved", threads=1), unbroken)
    assert len(saved) == count


def test_a_damaged_step_is_worked_out_again(bed, unbroken, tmp_path, keep_everything):
    study(bed, checkpoint=tmp_path)
    for place, step in enumerate(tmp_path.glob("step-*")):
        content = step.read_bytes()
        step.write_bytes(
            [b"", content[:150], content[:180] + b"\xff" * 9 + content[189:]][place % 3]
        )
    assert_same(study(bed, checkpoint=tmp_path), unbroken)


@pytest.mark.parametrize("shards", [(1, 2, 3, 4), (3,)])
def test_shards_give_the_same_findings(bed, unbroken, tmp_path, shards, monkeypatch):
    for index in shards:
        part = study(bed, checkpoint=tmp_path, shard=(index, 4))
        assert f"Shard {index} of 4 is saved" in part.summary
    if len(shards) == 4:
        monkeypatch.setattr(search, "arrange", None)
    assert_same(study(bed, checkpoint=tmp_path), unbroken)


def test_the_draws_of_the_bootstrap_are_kept(tmp_path, keep_everything, monkeypatch):
    data = pyepi.simulate.sample(pyepi.simulate.xor(), cases=200, snps=12).data
    first = pyepi.run_study(data, permutations=5, checkpoint=tmp_path)
    monkeypatch.setattr("pyepi.inference.resampling._Trial._score", None)
    assert_same(pyepi.run_study(data, permutations=5, checkpoint=tmp_path), first)


def test_a_checkpoint_of_anything_else_is_refused_and_left(bed, tmp_path):
    saved, data = tmp_path / "a/b/saved", pyepi.read(bed)
    pyepi.run_study(data, checkpoint=saved, max_order=1)
    before = {file: file.read_bytes() for file in saved.iterdir()}
    age = pd.DataFrame({"age": np.arange(data.n_samples)})
    others = [
        (data, {"seed": 1}, "seed was 0, not 1"),
        (data.take(columns=range(50)), {}, "the data differ"),
        (data, {"covariates": age}, "the covariates' digest was"),
    ]
    for other, options, problem in others:
        with pytest.raises(InputError, match=problem):
            pyepi.run_study(other, checkpoint=saved, max_order=1, **options)
    assert before == {file: file.read_bytes() for file in saved.iterdir()}
    for options, problem in [
        ({"checkpoint": bed}, "is a folder"),
        ({"checkpoint": bed.parent}, "its own folder"),
        ({"checkpoint": saved, "out": saved}, "both name"),
        ({"shard": (1, 2)}, "saved in its checkpoint"),
        ({"shard": (3, 2), "checkpoint": saved}, "The shard"),
    ]:
        with pytest.raises(InputError, match=problem):
            pyepi.run_study(data, **options)


def test_the_command_runs_shards_and_may_write_its_own_folder_again(bed, unbroken, tmp_path):
    words = ["study", str(bed), "--budget", str(BUDGET), "--checkpoint", str(tmp_path / "saved")]
    part = CliRunner().invoke(main, [*words, "--shard", "1/2", "--memory", "8GB"])
    assert "Shard 1 of 2 is saved" in part.output
    assert "--out" in CliRunner().invoke(main, words).output
    for _ in range(2):  # as after a kill while the report was drawn
        assert CliRunner().invoke(main, [*words, "--out", str(tmp_path / "out")]).exit_code == 0
    found = pyepi.load(tmp_path / "out/study.json")
    assert found.table.equals(unbroken.table)
    assert "--checkpoint" not in found.provenance["command"]


@pytest.mark.skipif(sys.platform == "win32", reason="sends signals")
@pytest.mark.parametrize("name", ["SIGHUP", "SIGTERM"])
def test_a_signal_saves_the_search_at_hand(tmp_path, name):
    data = pyepi.simulate.sample(None, cases=1000, snps=40_000).data
    write_bed(data, tmp_path / "noise.bed")
    words = ["study", "noise.bed", "--checkpoint", "saved", "--out", "out", "--threads", "1"]
    how = {"cwd": tmp_path, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-m", "pyepi", *words], **how) as child:
        next(line for line in child.stderr if line.startswith("Searching"))
        time.sleep(0.2)
        child.send_signal(number := getattr(signal, name))
        assert child.wait() == 128 + number
    assert list(tmp_path.glob("saved/search-*.json"))


def test_a_stored_checkpoint_resumes(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).parent / "stored/study-checkpoint-1", tmp_path / "saved")
    expected = pyepi.run_study(fixed_data(), max_order=3)
    monkeypatch.setattr(search, "arrange", None)  # its two shards have every search
    assert_same(pyepi.run_study(fixed_data(), max_order=3, checkpoint=tmp_path / "saved"), expected)
