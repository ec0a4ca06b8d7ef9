"""pyepi beside its peers: same input, same threads, same answer.

Needs plink1.9 on the PATH, and `pip install fast-select skrebate`. A job whose peer is absent is
skipped. With --keep FILE, measurements add up over several runs.
"""

import importlib.util
import itertools
import json
import math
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
from benchmarks.shared import cohorts
from benchmarks.shared.measure import PYEPI, command, header, row, seconds
from pyepi.data.cells import count_tables
from pyepi.io.bed import write_bed
from pyepi.runtime.pool import thread_count
from pyepi.stats.tests import g2_of

THREADS = thread_count(None)
PLINK_SNPS, FASTLMM_SNPS = 3000, 60  # of a job. A slow peer tests only their pairs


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


def with_trait(bed, job):
    """The arguments of `pyepi.read` for a measured trait and ten covariates, beside the .bed."""
    files = {"phenotypes": bed.with_suffix(".trait"), "covariate_file": bed.with_suffix(".covar")}
    if not files["phenotypes"].exists():
        ids = pd.read_csv(
            bed.with_suffix(".fam"), sep=" ", header=None, usecols=[0, 1], names=["FID", "IID"]
        )
        rng = np.random.default_rng(0)
        covariates = pd.DataFrame(rng.normal(size=(job.samples, 10))).add_prefix("covariate")
        y = 0.2 * covariates.sum(axis=1) + rng.normal(size=job.samples)
        if job.related:  # the kinship is of the SNPs, of which a thousand have an effect
            X = pyepi.read(bed).codes(slice(5000)).T.astype(np.float32)
            X = (X - X.mean(axis=0)) / X.std(axis=0)
            (X @ X.T / X.shape[1])[np.tril_indices(len(X))].tofile(bed.with_suffix(".grm.bin"))
            ids.to_csv(bed.with_suffix(".grm.id"), sep="\t", index=False, header=False)
            y += X[:, :1000] @ rng.normal(size=1000) / 1000**0.5
        ids.assign(y=y).to_csv(files["phenotypes"], sep=" ", index=False, float_format="%.5f")
        ids.join(covariates).to_csv(
            files["covariate_file"], sep=" ", index=False, float_format="%.5f"
        )
    return files


def scaled(time, job, snps):
    """From the time for the pairs of fewer SNPs."""
    return time * math.comb(job.snps, 2) / math.comb(snps, 2)


def plink_epistasis(bed, job, program):
    """On the first SNPs, and without covariates, which it does not take."""
    count = min(round(PLINK_SNPS * (2000 / job.samples) ** 0.5), job.snps)
    trait, some = with_trait(bed, job)["phenotypes"], pyepi.read(bed).names[:count]
    bed.with_suffix(".some").write_text("\n".join(some))
    words = ("--pheno", trait, "--extract", bed.with_suffix(".some"), "--epistasis")
    time, memory = plink(bed, *words)
    theirs = pd.read_csv(bed.with_suffix(".epi.qt"), sep=r"\s+").nlargest(20, "STAT")

    def check(_):
        plain = {"statistic": "additive", "transform": "none", "background": False}
        table = pyepi.scan(pyepi.read(bed, phenotypes=trait, columns=some), **plain).table
        ours = dict(zip(map(frozenset, table.variables), abs(table.beta), strict=True))
        found = [ours[frozenset(pair)] for pair in zip(theirs.SNP1, theirs.SNP2, strict=True)]
        np.testing.assert_allclose(found, abs(theirs.BETA_INT), rtol=1e-4)

    return scaled(time, job, count), memory, check


FASTLMM = """
import sys, time
from fastlmm.association import epistasis
from pysnptools.snpreader import Bed

stem, count = sys.argv[1], int(sys.argv[2])
snps = Bed(stem + ".bed", count_A1=True)
given = dict(G0=snps[:, :5000], covar=stem + ".covar", cache_file=stem + ".npz", count_A1=True)
epistasis(snps[:, :3], stem + ".trait", **given)
started = time.perf_counter()
table = epistasis(snps[:, :count].read(), stem + ".trait", **given)
print(time.perf_counter() - started, *table.loc[table.PValue.idxmin(), ["SNP0", "SNP1"]])
"""


def fastlmm(bed, job, python):
    """On the first SNPs, with its own fit of the null left out of the time."""
    words = [python, "-c", FASTLMM, bed.with_suffix(""), str(FASTLMM_SNPS)]
    time, *best = subprocess.run(words, capture_output=True, text=True, check=True).stdout.split()[
        -3:
    ]

    def check(_):
        data, how = (
            pyepi.read(bed, **with_trait(bed, job)),
            {"kinship": bed.with_suffix(".grm.bin")},
        )
        ours = pyepi.scan(data, variables=data.names[:FASTLMM_SNPS], top=3, **job.options, **how)
        assert set(best) in map(set, ours.table.variables)

    return scaled(float(time), job, FASTLMM_SNPS), None, check


def numpy_screen(bed, job, package):
    """Residuals times products by one matrix product in float32, over the upper triangle."""
    data = pyepi.read(bed, **with_trait(bed, job))
    best = []

    def screen():
        columns = np.column_stack([np.ones(job.samples), data.covariates])
        residuals = data.y - columns @ np.linalg.lstsq(columns, data.y)[0]
        X = data.codes().astype(np.float32)
        X -= X.mean(axis=1, keepdims=True)
        X /= X.std(axis=1, keepdims=True)
        for start in range(0, job.snps, 1000):
            scores = (X[start : start + 1000] * residuals.astype(np.float32)) @ X[start:].T
            np.abs(scores, out=scores)
            scores[np.tril_indices(len(scores))] = 0
            first, second = np.unravel_index(scores.argmax(), scores.shape)
            best.append((scores[first, second], start + first, start + second))

    time = seconds(screen)

    def check(result):
        assert {data.names[i] for i in max(best)[1:]} in map(set, result.table.variables)

    return time, None, check


def own_boost(bed, job, package):
    """On the same genotypes, with cases and controls."""

    def check(result):
        assert len(result) == 100

    return (
        seconds(lambda: pyepi.scan(pyepi.read(bed), statistic="boost", progress=False), 3),
        None,
        check,
    )


def linked(job):
    """Real LD: for each chromosome, a sample takes the genotypes of someone drawn at random.

    A panel that has too few SNPs is used again, with new draws.
    """
    panel, variants = cohorts.genotypes(job.panel)
    panel = np.nan_to_num(panel).astype(np.int8).T
    rng, parts = np.random.default_rng(0), []
    for name in itertools.cycle(dict.fromkeys(variants.chromosome)):
        drawn = rng.integers(panel.shape[1], size=job.samples)
        parts.append(panel[variants.chromosome == name].take(drawn, axis=1))
        if sum(map(len, parts)) >= job.snps:
            return pyepi.Dataset(np.vstack(parts)[: job.snps].T, np.arange(job.samples) % 2)


def own_shuffled(bed, job, package):
    """The same scan, with each SNP shuffled over the samples. A recount checks our scores."""
    data, unlinked = pyepi.read(bed), bed.with_name("shuffled.bed")
    if not unlinked.exists():
        X = np.random.default_rng(0).permuted(data.codes(), axis=1)
        write_bed(pyepi.Dataset(X.T, data.y), unlinked)

    def check(result):
        for pair, score in zip(result.table.variables, result.table.score, strict=True):
            [(_, table)] = count_tables(data, [data.index(pair)])
            np.testing.assert_allclose(score, g2_of(table.reshape(1, -1, 2)), rtol=1e-6)

    def scan():  # a row that passed by chance must not add a background to the peer's time
        return pyepi.scan(pyepi.read(unlinked), background=False, progress=False)

    return seconds(scan, 3), None, check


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
    "PLINK --epistasis": (plink_epistasis, "plink1.9"),
    "FaST-LMM": (fastlmm, None),
    "NumPy screen": (numpy_screen, "numpy"),
    "our BOOST": (own_boost, "pyepi"),
    "the SNPs shuffled": (own_shuffled, "pyepi"),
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
    measured: bool = False
    related: bool = False
    panel: str = ""  # real genotypes to draw from, in PYEPI_TEST_DATA


XOR, TEN, BOOST = pyepi.simulate.xor(), {"neighbors": 10}, {"statistic": "boost"}
MAIN = pyepi.simulate.noisy_or(*[pyepi.simulate.main_effect(odds_ratio=2)] * 2)
ADDITIVE, GENOTYPIC = {"statistic": "additive"}, {"statistic": "genotypic"}
JOBS = {
    "additive": Job("additive", 20_000, 2000, "PLINK --epistasis", "scan", ADDITIVE, measured=True),
    **{
        f"additive-{name}": Job(
            "additive", *shape, "PLINK --epistasis", "scan", ADDITIVE, measured=True
        )
        for name, shape in {
            "small": (3000, 500),
            "wide": (50_000, 900),
            "tall": (4000, 40_000),
        }.items()
    },
    "additive-numpy": Job(
        "additive", 20_000, 2000, "NumPy screen", "scan", ADDITIVE, measured=True
    ),
    "genotypic": Job(
        "genotypic, 1% missing",
        20_000,
        2000,
        "our BOOST",
        "scan",
        GENOTYPIC,
        missing=0.01,
        measured=True,
    ),
    "additive-kinship": Job(
        "additive, kinship", 20_000, 2000, "FaST-LMM", "scan", ADDITIVE, measured=True, related=True
    ),
    "pairs": Job("pairs", 20_000, 2000, "Fiuncho", "scan", {"order": 2}),
    "boost": Job("BOOST", 20_000, 2000, "PLINK BOOST", "scan", BOOST),
    "boost-missing": Job(
        "BOOST, 1% missing", 20_000, 2000, "PLINK BOOST", "scan", BOOST, None, 0.01
    ),
    **{
        f"pairs-{name}": Job(title, 9000, 20_000, "the SNPs shuffled", "scan", panel=panel)
        for name, (title, panel) in {
            "ld": ("pairs in dense LD (sequenced people)", "lct/LCT.bed"),
            "ld-mice": ("pairs in LD (genotyped mice)", "mice/mouse_hs1940.bed"),
        }.items()
    },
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
    write_bed(linked(job) if job.panel else pyepi.simulate.sample(job.model, **size).data, bed)
    files, options = with_trait(bed, job) if job.measured else {}, dict(job.options)
    if job.related:
        options["kinship"] = bed.with_suffix(".grm.bin")
    flags = {name.replace("_", "-"): value for name, value in (files | options).items()}
    words = [word for name, value in flags.items() for word in (f"--{name}", value)]

    def run():
        return getattr(pyepi, job.method)(pyepi.read(bed, **files), progress=False, **options)

    os.environ["PYEPI_SIMD"] = job.simd
    for _ in range(repeats):
        time, memory, check = PEERS[job.peer][0](bed, job, program)
        check(run())
        api = seconds(run, 3)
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
    axes.bar_label(bars, [f"{ratio:,.{ratio < 10:d}f}×" for ratio in ratios], padding=3)
    limits = min(*ratios, 1) / 6, 12 * max(ratios)  # with room for the labels
    axes.set(xscale="log", xlabel="the peer's time over ours (API)", xlim=limits)
    axes.invert_yaxis()
    axes.tick_params("x", labelsize=8)
    axes.xaxis.set_major_formatter(lambda x, _: f"{x:,g}" if x < 1e6 else "")
    axes.spines[["top", "right"]].set_visible(False)
    axes.figure.savefig(path, dpi=110)


@click.command()
@click.argument("jobs", nargs=-1, type=click.Choice(JOBS), metavar="[JOB]...")
@click.option("--fiuncho", "fiuncho_path", metavar="PATH", help="The Fiuncho program.")
@click.option("--fastlmm", "fastlmm_path", metavar="PATH", help="A Python that has FaST-LMM.")
@click.option("--repeats", default=3, help="Take the median of this many runs.")
@click.option("--keep", type=click.Path(path_type=Path), help="Add the measurements to this file.")
@click.option("--chart", "chart_path", metavar="PATH", help="Draw the ratios to this file.")
def main(jobs, fiuncho_path, fastlmm_path, repeats, keep, chart_path):
    runs = json.loads(keep.read_text()) if keep and keep.exists() else {}
    paths = {"Fiuncho": fiuncho_path, "FaST-LMM": fastlmm_path}
    for name in jobs or JOBS:
        program = PEERS[JOBS[name].peer][1] or paths[JOBS[name].peer]
        if not (program and (shutil.which(program) or _is_package(program))):
            print(f"Skipped {name}: {JOBS[name].peer} is not available.")
        elif JOBS[name].panel and "PYEPI_TEST_DATA" not in os.environ:
            print(f"Skipped {name}: it needs the genotypes in PYEPI_TEST_DATA.")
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
            cells += [f"{time:.2f} s", f"{peer / time:,.{peer / time < 10:d}f}×"]
        row(job.title, f"{job.snps:,} × {job.samples:,}", job.peer, *cells, f"{ours:.0f} MB")
    if chart_path:
        chart(medians, chart_path)


def _is_package(name):
    return name.isidentifier() and importlib.util.find_spec(name) is not None
