"""Searches on a Dask cluster that goes wrong. Its workers are local processes."""

import os
import signal
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

import pyepi
from pyepi.data import views
from pyepi.engine import search
from pyepi.errors import InputError
from pyepi.io import stores
from pyepi.io.bed import write_bed
from pyepi.runtime import pool

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sends signals")

LOCAL = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}


@pytest.fixture(scope="module")
def cluster():
    import dask

    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **LOCAL) as cluster,
    ):
        yield cluster


@pytest.fixture
def client(cluster):
    with distributed.Client(cluster) as client:
        client.wait_for_workers(2)
        yield client


def left_on(cluster):
    scheduler = cluster.scheduler
    return [name for name in (*scheduler.worker_plugins, *scheduler.plugins) if "pyepi" in name]


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture(scope="module")
def bed(tmp_path_factory):
    path = tmp_path_factory.mktemp("dask") / "cohort.bed"
    write_bed(pyepi.simulate.sample(pyepi.simulate.xor(), cases=300, snps=200).data, path)
    return path


@pytest.mark.parametrize("place", ["shared files", "private files", "memory"])
def test_workers_read_their_blocks_or_are_sent_them(bed, client, monkeypatch, place):
    expected, fetched, compacted = pyepi.scan(pyepi.read(bed)), [], search.compacted
    monkeypatch.setattr(views, "COPIED_BYTES", 0)
    monkeypatch.setattr(stores, "HELD_SHARE", 0)
    if place != "memory":
        monkeypatch.setattr(stores, "READ_AT_ONCE", 0)
    if place == "private files":  # the workers find another file under the name
        monkeypatch.setattr(stores, "stamps_of", lambda source: [(1, 1)])
    monkeypatch.setattr(search, "compacted", lambda box: fetched.append(box) or compacted(box))
    assert pyepi.scan(pyepi.read(bed), client=client).table.equals(expected.table)
    assert bool(fetched) == (place != "shared files")


def test_a_study_runs_on_it(bed, client, tmp_path):
    data = pyepi.read(bed)
    found = pyepi.run_study(data, max_order=3, client=client, checkpoint=tmp_path)
    assert found.table.equals(pyepi.run_study(data, max_order=3).table)
    assert client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)


@dataclass
class Fatal:
    """It kills the first two workers that run it."""

    folder: Path

    def __call__(self, task):
        if len(list(self.folder.iterdir())) < 2:
            (self.folder / str(os.getpid())).touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return -task


def test_a_task_outlives_dask_s_patience(client, tmp_path):
    assert list(pool.run(Fatal(tmp_path), [7], 1, client)) == [(7, -7)]
    assert len(list(tmp_path.iterdir())) == 2


class Unloadable:
    def __reduce__(self):
        return int, ("not a number",)


def test_a_failed_start_leaves_no_data_on_the_scheduler(cluster, client):
    with pytest.raises(InputError, match=r"cannot load.*not a number"):
        list(pool.run(Unloadable(), [1], 1, client))
    assert not left_on(cluster)


@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_nor_does_a_client_that_is_killed(cluster, name):
    script = (
        "import sys, time, distributed; from pyepi.runtime import pool;"
        "list(pool.run(time.sleep, [0.05] * 9999, 1, distributed.Client(sys.argv[1])))"
    )
    with subprocess.Popen([sys.executable, "-c", script, cluster.scheduler_address]) as child:
        until(lambda: len(left_on(cluster)) == 2)
        child.send_signal(getattr(signal, name))
    until(lambda: not left_on(cluster))


@pytest.mark.parametrize("part", ["scheduler", "worker"])
def test_a_part_without_pyepi_is_named(bed, client, part):
    def hide(hidden):
        import importlib.util as util

        util.real = getattr(util, "real", util.find_spec)
        util.find_spec = lambda name, *more: None if name == hidden else util.real(name, *more)

    run = client.run if part == "worker" else client.run_on_scheduler
    run(hide, "pyepi")
    try:
        with pytest.raises(InputError, match=f"Dask {part}.* has no pyepi. Install"):
            pyepi.scan(pyepi.read(bed), client=client)
    finally:
        run(hide, None)


def test_a_cluster_without_workers_says_so_and_waits(capsys):
    with distributed.LocalCluster(n_workers=0, processes=False, protocol="tcp", **LOCAL) as cluster:
        threading.Timer(1, cluster.scale, [1]).start()
        with distributed.Client(cluster) as client:
            assert list(pool.run(abs, [-1], 1, client)) == [(-1, 1)]
    assert capsys.readouterr().err.count("has no worker") == 1
