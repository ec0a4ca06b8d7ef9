"""DASSO-MB and its test: the figures of docs/dasso-mb.md."""

import json
import os
import time
from pathlib import Path

import click
import numpy as np

import pyepi
from pyepi import simulate
from pyepi.data import planes
from pyepi.methods.selectors.independence import ConditionalTests
from pyepi.stats.conditional import surprise

RNG = np.random.default_rng(0)

main = click.Group()


def noise(n=2000, p=1000, maf=(0.05, 0.5), cases=0.5, missing=0.0, levels=None, classes=2):
    """SNPs, or variables with 2 to `levels` levels, that have nothing to do with the classes."""
    k, seed = round(n * cases), int(RNG.integers(1 << 30))
    data, _ = simulate.sample(
        None, cases=k, controls=n - k, snps=p, noise_maf=maf, missing=missing, seed=seed
    )
    if levels is None and classes == 2:
        return data
    bits, labels = data.bits, data.labels
    if levels:
        sizes = RNG.integers(2, levels + 1, size=(p, 1))
        codes = RNG.random((p, n), np.float32) ** 2 * sizes.astype(np.float32)
        bits = planes.pack(codes.astype(np.uint8), levels)
        labels = [tuple(map(str, range(levels)))] * p
    y = data.y if classes == 2 else RNG.integers(classes, size=n, dtype=np.uint8)
    return pyepi.Dataset.from_bits(bits, y, tuple(map(str, range(classes))), data.names, labels)


@main.command()
def calibration():
    """How often the test rejects at 1% under the null, beside the published rule."""
    print("samples, MAF, paper: % rejected at 1% given 0 to 5 SNPs, of 5,000 tests each")
    for n, maf, paper in [
        (n, m, p) for p in (False, True) for n in (2000, 150) for m in (0.1, 0.3)
    ]:
        rejected = np.zeros(6)
        for _ in range(50):
            tests = ConditionalTests(noise(n, 105, maf), paper)
            for k in range(6):
                logs = [tests.test((v,), range(k)).log_p for v in range(5, 105)]
                rejected[k] += np.sum(np.array(logs) < np.log(0.01))
        print(n, maf, paper, rejected / 50, flush=True)


@main.command()
def tail():
    """How often it rejects far out in the tail, in sparse and odd tables."""
    print("tests below 1e-4, 1e-5, 1e-6 and 1e-7 of 10 million; 1,000, 100, 10 and 1 are expected")
    for given, shape in [
        (0, {}),
        (3, {}),
        (0, {"n": 146, "cases": 0.66}),
        (2, {"n": 146, "cases": 0.66}),
        (5, {"n": 146, "cases": 0.66}),
        (0, {"cases": 0.02, "maf": (0.005, 0.05)}),
        (3, {"cases": 0.02}),
        (3, {"n": 500, "missing": 0.1}),
        (1, {"n": 300, "levels": 12, "classes": 4}),
    ]:
        data, logs = noise(p=50_000, **shape), []
        for _ in range(200):
            tests = ConditionalTests(data.with_target(RNG.permutation(data.y)), False)
            others = RNG.choice(data.n_variables, given, replace=False).tolist()
            scores = surprise(*tests.screen(others, 1, lambda _: None))
            logs += [tests.test((v,), others).log_p for v in np.argpartition(scores, -64)[-64:]]
        counts = [int(np.sum(np.array(logs) < np.log(10.0**-k))) for k in (4, 5, 6, 7)]
        print(f"given {given}, {shape}: {counts}", flush=True)


@main.command("noise")
def noise_studies():
    """How often DASSO-MB selects anything from 10,000 noise SNPs."""
    print("% of 1,000 noise studies of 10,000 SNPs with nothing selected")
    for shape in [{}, {"n": 146, "cases": 0.66}, {"cases": 0.02}, {"missing": 0.05}]:
        data = noise(p=10_000, **shape)
        studies = (data.with_target(RNG.permutation(data.y)) for _ in range(1000))
        empty = sum(not pyepi.dasso_mb(study, threads=1).selected for study in studies)
        print(shape, empty / 10, flush=True)
    sizes = [len(pyepi.dasso_mb(noise(p=10_000), paper=True, threads=1)) for _ in range(20)]
    print("selected by the published rule in 20 studies:", sizes)


@main.command()
def networks():
    """F1 against known Markov blankets. Needs PYEPI_TEST_DATA."""
    import pandas as pd

    folder = Path(os.environ["PYEPI_TEST_DATA"], "bn")
    print("mean F1 over all nodes: DASSO-MB, with max_order=2, with paper=True, and IAMB")
    for network in ("asia", "child", "alarm"):
        table = pd.read_csv(folder / f"{network}.txt", sep=r"\s+")
        scores = []
        for node, truth in json.loads((folder / f"{network}.blankets.json").read_text()).items():
            data = pyepi.Dataset(table.drop(columns=node), table[node])
            runs = [pyepi.dasso_mb(data, **o) for o in ({}, {"max_order": 2}, {"paper": True})]
            found = [set(run.selected) for run in (*runs, pyepi.iamb(data))]
            scores.append([2 * len(f & set(truth)) / (len(f) + len(truth)) for f in found])
        print(network, np.mean(scores, axis=0).round(2), flush=True)


def with_effects(data, count, effect, cases=0.5):
    """New classes, cut from noise plus `effect` standard deviations of each first variable."""
    codes = data.codes(range(count)).astype(float)
    codes[codes == planes.MISSING] = 0
    risk = effect * (codes.T / codes.std(1)).sum(1) + RNG.normal(size=data.n_samples)
    cuts = [1 - cases] if data.n_classes == 2 else np.arange(1, data.n_classes) / data.n_classes
    return data.with_target(np.digitize(risk, np.quantile(risk, cuts)).astype(np.uint8))


@main.command()
def shapes():
    """Time and findings on data of unusual shape."""
    pyepi.dasso_mb(noise(p=10))
    for count, effect, shape in [
        (2, 2.0, {"n": 146, "p": 100_000}),
        (5, 0.05, {"n": 200_000, "p": 200}),
        (20, 0.1, {"n": 200_000, "p": 200}),
        (3, 0.3, {"p": 100_000, "missing": 0.05}),
        (3, 0.5, {"n": 10_000, "p": 20_000, "cases": 0.02}),
        (3, 0.5, {"p": 10_000, "levels": 12}),
        (3, 0.3, {"p": 100_000, "classes": 5}),
        (2, 0.3, {"p": 500_000}),
        (20, 0.5, {"p": 500_000}),
    ]:
        data = with_effects(noise(**shape), count, effect, shape.get("cases", 0.5))
        started = time.process_time()
        found = set(pyepi.dasso_mb(data, threads=1).selected)
        true = len(found & set(data.names[:count]))
        seconds = time.process_time() - started
        print(
            f"{shape}: {true} of {count}, {len(found) - true} false, {seconds:.2f} CPU s",
            flush=True,
        )
