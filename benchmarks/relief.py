"""Time the Relief methods.

python benchmarks/relief.py peer     beside fast-select (pip install fast-select), answers checked
python benchmarks/relief.py shapes   time and peak memory on wide, tall and odd data

Name jobs after either word to run only those.
"""

import pickle
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np

import pyepi
from pyepi.engine.pool import thread_count
from pyepi.simulate import sample, xor

METHODS = ("chi_square", "mutual_information", "relieff", "multisurf")
METHODS += ("iterated_relieff", "evaporative_cooling")


def seconds(function: Callable[[], object], repeats: int) -> np.ndarray:
    """The median wall time and CPU time."""
    times = []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        function()
        times.append((time.perf_counter() - wall, time.process_time() - cpu))
    return np.median(times, axis=0)


def weights(result: pyepi.Selection, data: pyepi.Dataset) -> np.ndarray:
    return result.table.set_index("variable").score[data.names].to_numpy()


def peer(jobs: list[str]) -> None:
    """Both start from the same array of genotypes, with the peer's compilation left out."""
    import fast_select

    warnings.filterwarnings("ignore", "n_neighbors")
    options = {"backend": "cpu", "n_jobs": thread_count(None)}
    small = sample(xor(), cases=100, snps=300).data
    X = small.codes().T
    # ReliefF's tie rule is ours, so the exact checks are those without a last neighbour.
    for ours, theirs in (
        (pyepi.relieff(small, neighbors=100), fast_select.ReliefF(n_neighbors=100, **options)),
        (pyepi.multisurf(small), fast_select.MultiSURF(**options)),
    ):
        theirs.fit(X, small.y)
        np.testing.assert_allclose(weights(ours, small), theirs.feature_importances_, atol=1e-5)

    for job, snps, cases, repeats in (("relieff", 10_000, 1000, 1), ("cooling", 1500, 500, 5)):
        if jobs and job not in jobs:
            continue
        data = sample(xor(), cases=cases, snps=snps).data
        X, y = np.ascontiguousarray(data.codes().T), data.y
        model = fast_select.ReliefF(n_neighbors=10, **options)
        theirs = seconds(lambda: model.fit(X, y), repeats)  # noqa: B023
        ours = weights(pyepi.relieff(data, neighbors=10), data)
        agreement = np.corrcoef(ours, model.feature_importances_)[0, 1]
        assert agreement > 0.95, agreement
        print(f"{snps:,} x {len(y):,}, (wall, CPU): peer {theirs.round(2)} s, r = {agreement:.4f}")
        method = pyepi.relieff if job == "relieff" else pyepi.evaporative_cooling
        for k in (10, None):
            ours = seconds(lambda: method(pyepi.Dataset(X, y), neighbors=k, progress=False), 5)  # noqa: B023
            print(f"  {job}, neighbors={k}: {ours.round(3)} s, {(theirs / ours).round(1)}x")


def clinical() -> pyepi.Dataset:
    """20,000 patients in three classes, and 60 variables of 2 to 12 levels, 5% missing."""
    rng = np.random.default_rng(0)
    X = rng.integers(rng.integers(2, 13, 60), size=(20_000, 60)).astype(float)
    X[rng.random(X.shape) < 0.05] = np.nan
    return pyepi.Dataset(X, rng.choice(3, len(X), p=[0.6, 0.3, 0.1]))


def genotypes(snps: int, cases: int, controls: int, missing: float = 0) -> pyepi.Dataset:
    return sample(xor(), snps=snps, cases=cases, controls=controls, missing=missing).data


SHAPES: dict[str, Callable[[], pyepi.Dataset]] = {
    "genome": lambda: genotypes(500_000, 1000, 1000),
    "genome-missing": lambda: genotypes(500_000, 1000, 1000, 0.01),
    "few-samples": lambda: genotypes(100_000, 96, 50),
    "biobank": lambda: genotypes(1000, 50_000, 50_000),
    "tall": lambda: genotypes(200, 100_000, 100_000),
    "missing": lambda: genotypes(10_000, 1000, 1000, 0.1),
    "rare-cases": lambda: genotypes(10_000, 40, 1960),
    "clinical": clinical,
}


def shapes(jobs: list[str]) -> None:
    """Each run is a process of its own, so that its peak memory is its own."""
    for shape in [job for job in jobs if job in SHAPES] or SHAPES:
        with tempfile.TemporaryDirectory() as folder:
            file = str(Path(folder, "data.pickle"))
            subprocess.run([sys.executable, __file__, "save", shape, file], check=True)
            for method in [job for job in jobs if job in METHODS] or METHODS:
                subprocess.run([sys.executable, __file__, "run", shape, method, file], check=True)


def save(shape: str, file: str) -> None:
    Path(file).write_bytes(pickle.dumps(SHAPES[shape]()))


def run(shape: str, method: str, file: str) -> None:
    with Path(file).open("rb") as stream:
        data = pickle.load(stream)
    options = {"keep": min(100, data.n_variables // 2)}
    elapsed, cpu = seconds(lambda: getattr(pyepi, method)(data, **options), 1)
    usage = resource.getrusage(resource.RUSAGE_SELF)
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    print(f"{shape:15} {method:20} {elapsed:7.2f} s {megabytes:6.0f} MB  (CPU {cpu:.2f} s)")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["peer", *jobs]:
            peer(jobs)
        case ["shapes", *jobs]:
            shapes(jobs)
        case ["save", *words]:
            save(*words)
        case ["run", *words]:
            run(*words)
        case _:
            sys.exit(__doc__)
