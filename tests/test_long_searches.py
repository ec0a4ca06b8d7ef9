"""Checkpoints, shards and clusters give the result of one uninterrupted run."""

import errno
import json
import os
import random
import signal
import subprocess
import sys
import threading
import time
from dataclasses import replace

import numpy as np
import pytest

import pyepi
from pyepi import limits
from pyepi.engine import checkpoint, search
from pyepi.engine.backend import Backend
from pyepi.engine.boxes import count_sets
from pyepi.io import documents
from pyepi.runtime import pool
from tests.fixed import with_age
from tests.generated import dataset, genotypes

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")


@pytest.fixture(scope="module")
def data():
    return dataset(genotypes(500, 150, missing=0.001), np.arange(500) % 2)


@pytest.fixture(scope="module")
def whole(data):
    return pyepi.exhaustive_igain(data)


def assert_same(result, expected):
    assert result.table.equals(expected.table)
    assert (result.summary, result.provenance) == (expected.summary, expected.provenance)


def sets_left(path):
    return sum(count_sets(box) for box in json.loads(path.read_text())["content"]["boxes"])


@pytest.fixture
def interrupting(monkeypatch):
    """Every search is stopped, as by Ctrl-C, at its third task."""
    calls, original = [], Backend.__call__

    def task(self, box):
        calls.append(box)
        if len(calls) % 3 == 0:
            raise KeyboardInterrupt
        return original(self, box)

    monkeypatch.setattr(Backend, "__call__", task)
    monkeypatch.setattr(checkpoint, "NOTE_SECONDS", 0)
    monkeypatch.setattr(search, "TASK_SECONDS", 0.001)


@pytest.mark.parametrize("method", [pyepi.exhaustive_igain, pyepi.mdr])
def test_an_interrupted_search_resumes(data, method, tmp_path, request):
    expected, path, left = method(data, max_order=3), tmp_path / "c.json", []
    request.getfixturevalue("interrupting")
    for _ in range(100):
        try:
            result = method(data, max_order=3, checkpoint=path, threads=1)
            break
        except KeyboardInterrupt:
            left.append(sets_left(path))
    assert len(set(left)) > 2
    assert left == sorted(left, reverse=True)
    assert sets_left(path) == 0
    assert_same(result, expected)
    assert_same(method(data, max_order=3, checkpoint=path), expected)


def test_a_full_disk_loses_neither_the_checkpoint_nor_the_search(
    data, whole, tmp_path, monkeypatch, capsys, request
):
    path = tmp_path / "c.json"
    request.getfixturevalue("interrupting")
    with pytest.raises(KeyboardInterrupt):
        pyepi.exhaustive_igain(data, checkpoint=path, threads=1)
    monkeypatch.undo()
    before = path.read_bytes()

    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        assert_same(pyepi.exhaustive_igain(data, checkpoint=path), whole)
    assert "No space left" in capsys.readouterr().err
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)
    assert_same(pyepi.exhaustive_igain(data, checkpoint=path), whole)


def test_a_foreign_or_damaged_checkpoint_is_refused_and_left_alone(data, whole, tmp_path):
    path = tmp_path / "c.json"
    pyepi.scan(data, checkpoint=path)
    good = path.read_text()
    pyepi.save(whole, path)
    cases = [
        (good, {"top": 5}, data, "top was 100, not 5"),
        (good, {"shard": (1, 2)}, data, "shard was None"),
        (good, {}, data.with_target(1 - data.y), "the data differ"),
        (good, {}, with_age(data), "the data differ"),
        (good[: len(good) // 2], {}, data, "damaged"),
        (good.replace('"boxes":[]', '"boxes":[[[0,1],[1,2]]]'), {}, data, "damaged"),
        (good.replace('"version":2,', '"version":99,'), {}, data, "later pyepi"),
        (path.read_text(), {}, data, "is a pyepi result"),
        ("id,age\n1,2\n", {}, data, "not a pyepi checkpoint"),
    ]
    for text, options, which, reason in cases:
        path.write_text(text)
        with pytest.raises(pyepi.InputError, match=reason):
            pyepi.scan(which, checkpoint=path, **options)
        assert path.read_text() == text


def test_a_checkpoint_is_refused_under_other_covariate_values(data, tmp_path):
    path = tmp_path / "c.json"
    first = pyepi.scan(with_age(data), checkpoint=path)
    assert_same(pyepi.scan(with_age(data), checkpoint=path), first)
    for other in (with_age(data, shift=1), data):
        with pytest.raises(pyepi.InputError, match="the data differ"):
            pyepi.scan(other, checkpoint=path)


PROGRAM = """
import sys, pyepi
from pyepi.engine import checkpoint
checkpoint.NOTE_SECONDS, checkpoint.SAVE_SECONDS = 0, float(sys.argv[2])
data = pyepi.simulate.sample(None, cases=1000, controls=1000, snps=700).data
pyepi.save(pyepi.scan(data, order=3, threads=1, progress=True, checkpoint=sys.argv[1]), sys.argv[3])
"""


@posix
def test_real_signals(tmp_path):
    """SIGTERM and Ctrl-C save on their way out; after kill -9, the last periodic save serves."""
    path, out, rng = tmp_path / "c.json", tmp_path / "r.json", random.Random(0)
    left = [count_sets(((0, 700),) * 3)]
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGKILL, signal.SIGKILL, None):
        command = [
            sys.executable,
            "-c",
            PROGRAM,
            path,
            "0" if number == signal.SIGKILL else "99",
            out,
        ]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            assert process.stderr.readline().startswith("Searching")
            if number:
                time.sleep(rng.uniform(0.03, 0.08))
                process.send_signal(number)
            process.stderr.read()
        assert (process.returncode == 0) == (number is None)
        left.append(sets_left(path))
    assert left == sorted(left, reverse=True)
    data = pyepi.simulate.sample(None, cases=1000, controls=1000, snps=700).data
    assert_same(pyepi.load(out), pyepi.scan(data, order=3))


@pytest.mark.parametrize("count", [1, 2, 7])
def test_shards_merge_to_the_whole(data, whole, count, tmp_path):
    for index in range(1, count + 1):
        pyepi.save(pyepi.exhaustive_igain(data, shard=(index, count)), tmp_path / f"{index}.json")
    assert_same(pyepi.merge(sorted(tmp_path.iterdir(), reverse=True)), whole)


def test_more_shards_than_work(data):
    few = data.take(columns=range(3))
    assert_same(pyepi.merge(pyepi.scan(few, shard=(i, 5)) for i in range(1, 6)), pyepi.scan(few))


def test_a_missing_repeated_or_foreign_shard_is_an_error(data):
    one, two, three = (pyepi.scan(data, shard=(i, 3)) for i in (1, 2, 3))
    later = {"version": "99.0"}
    cases = {
        "Missing 1 of 3 shards: 2": [one, three],
        "Shard 1 is given twice": [one, two, three, one],
        "one of 4 shards": [one, two, pyepi.scan(data, shard=(3, 4))],
        "statistic was g2, not boost": [
            one,
            two,
            pyepi.scan(data, statistic="boost", shard=(3, 3)),
        ],
        "the data differ": [one, two, pyepi.scan(data.with_target(1 - data.y), shard=(3, 3))],
        "another version": [one, two, replace(three, provenance=three.provenance | later)],
        "not a shard": [one, pyepi.scan(data)],
    }
    for reason, shards in cases.items():
        with pytest.raises(pyepi.InputError, match=reason):
            pyepi.merge(shards)


@posix
def test_a_cluster_that_loses_a_worker(data, whole):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "silence_logs": 50}
    large = pyepi.simulate.sample(None, cases=1000, controls=1000, snps=700).data
    with distributed.LocalCluster(dashboard_address=None, **options) as cluster:
        client = cluster.get_client()
        assert_same(pyepi.exhaustive_igain(data, client=client), whole)
        options = {"max_order": 1, "permutations": 30}
        assert_same(pyepi.mdr(data, client=client, **options), pyepi.mdr(data, **options))
        options = {"model": pyepi.simulate.xor(), "cases": 40, "snps": 20, "replicates": 6}
        assert_same(pyepi.power(client=client, **options), pyepi.power(**options))

        victim, killed = next(iter(client.run(os.getpid).values())), threading.Event()

        def kill_midway():
            while not any(client.processing().values()):
                time.sleep(0.005)
            os.kill(victim, signal.SIGKILL)
            killed.set()

        threading.Thread(target=kill_midway, daemon=True).start()
        result = pyepi.scan(large, order=3, client=client)
        assert killed.is_set()
        assert not [name for name in cluster.scheduler.worker_plugins if "pyepi" in name]
        client.close()
    assert_same(result, pyepi.scan(large, order=3))


@pytest.mark.skipif(sys.platform != "linux", reason="control groups are Linux's")
def test_default_threads_respect_affinity_and_quota(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(48)))
    monkeypatch.setattr(pool, "_quotas", pool._quotas.__wrapped__)
    monkeypatch.setattr(limits, "CGROUP", tmp_path)
    monkeypatch.setattr(limits, "MEMBERSHIP", tmp_path / "self")
    files = {
        "self": ("0::/job/step\n", 48),
        "job/step/cpu.max": ("max 100000\n", 48),
        "job/cpu.max": ("750000 100000\n", 8),
        "cpu,cpuacct/cpu.cfs_period_us": ("100000\n", 8),
        "cpu,cpuacct/cpu.cfs_quota_us": ("200000\n", 8),
        "./self": ("3:cpu,cpuacct:/docker/abc\n", 2),
    }
    for name, (text, expected) in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        assert pool.thread_count(None) == expected


def test_a_search_that_could_never_finish_is_refused():
    wide = dataset(genotypes(100, 5000), np.arange(100) % 2)
    with pytest.raises(pyepi.InputError, match=r"2.6e\+16 sets would take about [\d,]+ years"):
        pyepi.scan(wide, order=5, threads=2)


def test_differences_name_long_options_briefly():
    runs = [{"method": "scan", "checksum": "", "options": {"variables": [c] * 999}} for c in "ab"]
    assert len(documents.differences(*runs)) < 120
