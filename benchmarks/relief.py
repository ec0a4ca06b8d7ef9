"""Time and peak memory of the rankers, on wide, tall and odd data."""

import multiprocessing
import pickle
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click
import numpy as np

import pyepi
from pyepi.simulate import sample, xor

METHODS = ("chi_square", "mutual_information", "relieff", "multisurf")
METHODS += ("iterated_relieff", "evaporative_cooling")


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


@click.command()
@click.argument(
    "jobs", nargs=-1, type=click.Choice([*SHAPES, *METHODS]), metavar="[SHAPE|METHOD]..."
)
def main(jobs: tuple[str, ...]) -> None:
    for shape in [job for job in jobs if job in SHAPES] or SHAPES:
        with tempfile.TemporaryDirectory() as folder:
            file = str(Path(folder, "data.pickle"))
            apart(save, shape, file)
            for method in [job for job in jobs if job in METHODS] or METHODS:
                apart(run, shape, method, file)


def apart(function: Callable[..., None], *arguments: str) -> None:
    """Call a function in a new process, so that its peak memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        process.submit(function, *arguments).result()


def save(shape: str, file: str) -> None:
    Path(file).write_bytes(pickle.dumps(SHAPES[shape]()))


def run(shape: str, method: str, file: str) -> None:
    import resource  # not on Windows

    with Path(file).open("rb") as stream:
        data = pickle.load(stream)
    options = {"keep": min(100, data.n_variables // 2)}
    started = time.process_time()
    getattr(pyepi, method)(data, **options)
    cpu = time.process_time() - started
    usage = resource.getrusage(resource.RUSAGE_SELF)
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    print(f"{shape:15} {method:20} {cpu:7.2f} CPU s {megabytes:6.0f} MB")
