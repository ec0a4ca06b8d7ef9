"""pyepi beside its peers: same input, same threads, same answer.

Needs plink1.9 on the PATH, and `pip install fast-select skrebate`. A job whose peer is absent is
skipped. With --keep FILE, measurements add up over several runs.
"""

import functools
import importlib.util
import json
import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import click
import numpy as np
import pandas as pd

import pyepi
from benchmarks.shared.measure import PYEPI, command, header, row, seconds
from pyepi.runtime.pool import thread_count

THREADS = thread_count(None)


def fiuncho(bed, job, program):
    """Its best sets are ours. It reads text, so PLINK converts the file first, untimed."""
    stem, out = bed.with_suffix(""), bed.with_suffix(".out")
    if not bed.with_suffix(".tped").exists():
        command("plink1.9", "--bfile", stem, "--recode", "transpose", "--out", stem)
    files = bed.with_suffix(".tped"), bed.with_suffix(".tfam"), out
    time, memory = command(program, "-t", THREADS, "-o", job.options["order"], *files)
    names = pyepi.read(bed).names
    theirs = [{names[int(i)] for i in line.split()[:-1]} for line in out.read_text().splitlines()]

    def check(result):  # it sums in single precision, so near ties may swap
        ours = [set(members) for members in result.table.variables[:12]]
        assert theirs[0] in ours[:2], (theirs, ours)
        if job.samples <= 2000:  # with 16,000, its own scores are off by more than the gaps
            assert all(members in ours for members in theirs), (theirs, ours)

    return time, memory, check


def plink(bed, *words):
    stem = bed.with_suffix("")
    return command(
        "plink1.9", "--bfile", stem, "--allow-no-sex", "--threads", THREADS, "--out", stem, *words
    )


def plink_boost(bed, job, program):
    time, memory = plink(bed, "--fast-epistasis", "boost")
    theirs = pd.read_csv(bed.with_suffix(".epi.cc"), sep=r"\s+").nlargest(20, "STAT")

    def check(result):
        ours = dict(zip(map(frozenset, result.table.variables), result.table.score, strict=True))
        found = [ours[frozenset(pair)] for pair in zip(theirs.SNP1, theirs.SNP2, strict=True)]
        np.testing.assert_allclose(found, theirs.STAT, atol=0.02)

    return time, memory, check


def plink_model(bed, job, program):
    """One pass of single-SNP tests. Its best SNP is in our blanket."""
    time, memory = plink(bed, "--model")
    table = pd.read_csv(bed.with_suffix(".model"), sep=r"\s+", usecols=["SNP", "P"])

    def check(result):
        assert table.SNP[table.P.idxmin()] in result.selected

    return time, memory, check


def arrays(bed):
    data = pyepi.read(bed)
    return np.ascontiguousarray(data.codes().T), data.y, data.names


def relief(bed, job, package):
    """Given arrays, and compiled beforehand. Neighbours tie often, and peers break ties by row."""
    X, y, names = arrays(bed)
    options = {"backend": "cpu"} if package == "fast_select" else {}
    model = importlib.import_module(package).ReliefF(n_neighbors=10, n_jobs=THREADS, **options)
    model.fit(X[::20, :50], y[::20])
    time = seconds(lambda: model.fit(X, y))

    def check(_):
        ours = pyepi.relieff(pyepi.read(bed), neighbors=10).table.set_index("variable").score
        assert np.corrcoef(ours[names], model.feature_importances_)[0, 1] > 0.95

    return time, None, check


def fast_mdr(bed, job, package):
    X, y, names = arrays(bed)
    model = importlib.import_module(package).MDR(k=2, cv=10, backend="cpu")
    model.fit(X[:, :5], y)
    time = seconds(lambda: model.fit(X, y))

    def check(result):
        assert {names[i] for i in model.best_interaction_} == set(result.selected)

    return time, None, check


PEERS = {  # how to run it, and the program or package
    "Fiuncho": (fiuncho, None),
    "PLINK BOOST": (plink_boost, "plink1.9"),
    "PLINK --model": (plink_model, "plink1.9"),
    "fast-select ReliefF": (relief, "fast_select"),
    "scikit-rebate ReliefF": (relief, "skrebate"),
    "fast-select MDR": (fast_mdr, "fast_select"),
}


@dataclass
class Job:
    title: str
    snps: int
    samples: int
    peer: str
    method: str
    options: dict = field(default_factory=dict)
    model: object = None
    missing: float = 0
    simd: str = ""


XOR, TEN, BOOST = pyepi.simulate.xor(), {"neighbors": 10}, {"statistic": "boost"}
MAIN = pyepi.simulate.noisy_or(*[pyepi.simulate.main_effect(odds_ratio=2)] * 2)
JOBS = {
    "pairs": Job("pairs", 20_000, 2000, "Fiuncho", "scan", {"order": 2}),
    "boost": Job("BOOST", 20_000, 2000, "PLINK BOOST", "scan", BOOST),
    "boost-missing": Job(
        "BOOST, 1% missing", 20_000, 2000, "PLINK BOOST", "scan", BOOST, None, 0.01
    ),
    "triples": Job("triples", 1000, 2000, "Fiuncho", "scan", {"order": 3}),
    "triples-avx2": Job("triples, AVX2", 1000, 2000, "Fiuncho", "scan", {"order": 3}, simd="avx2"),
    "triples-tall": Job("triples", 600, 16_000, "Fiuncho", "scan", {"order": 3}),
    "quadruples": Job("quadruples", 150, 2000, "Fiuncho", "scan", {"order": 4}),
    "quintuples": Job("quintuples", 60, 2000, "Fiuncho", "scan", {"order": 5}),
    "relieff": Job("ReliefF", 10_000, 2000, "fast-select ReliefF", "relieff", TEN, XOR),
    "skrebate": Job("ReliefF", 200, 1000, "scikit-rebate ReliefF", "relieff", TEN, XOR),
    "cooling": Job("cooling", 1500, 1000, "fast-select ReliefF", "evaporative_cooling", {}, XOR),
    "mdr": Job("MDR pairs", 1000, 2000, "fast-select MDR", "mdr", {}, XOR),
    "dasso": Job("DASSO-MB", 500_000, 2000, "PLINK --model", "dasso_mb", {}, MAIN),
}


def measure(job, program, folder, repeats):
    """Rows of the peer's seconds and MB, then ours through the API, as a command, and our MB."""
    half, bed = job.samples // 2, Path(folder, "study.bed")
    size = {"cases": half, "controls": half, "snps": job.snps, "missing": job.missing}
    pyepi.simulate.write(pyepi.simulate.sample(job.model, **size), bed)
    words = [word for name, value in job.options.items() for word in (f"--{name}", value)]
    method = functools.partial(getattr(pyepi, job.method), progress=False, **job.options)
    os.environ["PYEPI_SIMD"] = job.simd
    for _ in range(repeats):
        time, memory, check = PEERS[job.peer][0](bed, job, program)
        check(method(pyepi.read(bed)))
        api = seconds(lambda: method(pyepi.read(bed)), 3)
        runs = [command(*PYEPI, job.method.replace("_", "-"), bed, *words) for _ in range(3)]
        yield [time, memory or np.nan, api, *np.median(runs, axis=0)]


def chart(medians, path):
    from matplotlib.figure import Figure

    from pyepi.report import style

    jobs = [JOBS[name] for name in medians]
    labels = [f"{job.title}, {job.snps:,} × {job.samples:,} ({job.peer})" for job in jobs]
    ratios = [peer / api for peer, _, api, *_ in medians.values()]
    axes = Figure((8, 0.3 * len(jobs) + 0.9), layout="constrained").subplots()
    bars = axes.barh(labels, np.array(ratios) - 1, 0.65, left=1, color=style.PALETTE[0])
    axes.bar_label(bars, [f"{ratio:.{ratio < 10:d}f}×" for ratio in ratios], padding=3)
    axes.set(xscale="log", xlabel="the peer's time over ours (API)", xlim=(0.35, 2.5 * max(ratios)))
    axes.invert_yaxis()
    axes.xaxis.set_major_formatter("{x:g}")
    axes.spines[["top", "right"]].set_visible(False)
    axes.figure.savefig(path, dpi=110)


@click.command()
@click.argument("jobs", nargs=-1, type=click.Choice(JOBS), metavar="[JOB]...")
@click.option("--fiuncho", "fiuncho_path", metavar="PATH", help="The Fiuncho program.")
@click.option("--repeats", default=3, help="Take the median of this many runs.")
@click.option("--keep", type=click.Path(path_type=Path), help="Add the measurements to this file.")
@click.option("--chart", "chart_path", metavar="PATH", help="Draw the ratios to this file.")
def main(jobs, fiuncho_path, repeats, keep, chart_path):
    runs = json.loads(keep.read_text()) if keep and keep.exists() else {}
    for name in jobs or JOBS:
        program = PEERS[JOBS[name].peer][1] or fiuncho_path
        if not (program and (shutil.which(program) or _is_package(program))):
            print(f"Skipped {name}: {JOBS[name].peer} is not available.")
        elif repeats:
            with tempfile.TemporaryDirectory() as folder:
                runs.setdefault(name, []).extend(measure(JOBS[name], program, folder, repeats))
            if keep:
                keep.write_text(json.dumps(runs))

    subprocess.run([*PYEPI, "info"], env=os.environ | {"PYEPI_SIMD": ""}, check=True)
    medians = {name: np.median(runs[name], axis=0) for name in JOBS if name in runs}
    columns = "its time", "its memory", "API", "ratio", "command", "ratio", "memory"
    header("job", "SNPs × samples", "peer", *columns)
    for name, (peer, theirs, api, whole, ours) in medians.items():
        job, cells = JOBS[name], [f"{peer:.1f} s", f"{theirs:,.0f} MB" if theirs > 0 else ""]
        for time in (api, whole):
            cells += [f"{time:.2f} s", f"{peer / time:.{peer / time < 10:d}f}×"]
        row(job.title, f"{job.snps:,} × {job.samples:,}", job.peer, *cells, f"{ours:.0f} MB")
    if chart_path:
        chart(medians, chart_path)


def _is_package(name):
    return name.isidentifier() and importlib.util.find_spec(name) is not None
