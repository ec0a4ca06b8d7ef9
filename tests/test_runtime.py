"""`threads` bounds every thread that pyepi uses."""

import subprocess
import sys

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import pyepi
from pyepi.runtime import blas, pool


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.fixture
def four_blas_threads():
    import scipy.linalg  # noqa: F401

    with threadpool_limits(4):
        if blas_threads() != {4}:
            pytest.skip("The threads of this BLAS cannot be set")
        yield


def test_threads_limits_blas_and_gives_it_back(four_blas_threads, monkeypatch):
    seen, eigh = [], np.linalg.eigh
    monkeypatch.setattr(np.linalg, "eigh", lambda a: seen.append(blas_threads()) or eigh(a))
    data = pyepi.simulate.sample(None, cases=100, snps=200).data
    for threads in (1, 3):
        pyepi.principal_components(data, 2, threads=threads)
        assert (seen[-1], blas_threads()) == ({threads}, {4})


def test_tasks_abreast_get_one_blas_thread_each(four_blas_threads):
    with blas.limit(3):
        assert [seen for _, seen in pool.run(lambda _: blas_threads(), range(2), 2)] == [{1}, {1}]
        assert blas_threads() == {3}


def test_the_writers_are_reached_from_the_package():
    code = "import pyepi; pyepi.io.bed.write_bed, pyepi.io.delimited.write_delimited"
    subprocess.run([sys.executable, "-c", code], check=True)
