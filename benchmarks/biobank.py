"""Data larger than memory, and studies that are killed: figures of docs/large-data.md.

The files go in a temporary folder, which needs 6 GB. The caps need the ulimit of Linux.
"""

import os
import random
import signal
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path

import click

import pyepi
from benchmarks.shared import biobank
from benchmarks.shared.measure import PYEPI, command, header, row

main = click.Group()


def capped(gigabytes, *words):
    """No more than this can be mapped, whether it is touched or not."""
    return command("bash", "-c", f'ulimit -v {int(gigabytes * 1e9 / 1024)}; exec "$@"', "-", *words)


def scratch():
    return Path(click.get_current_context().with_resource(tempfile.TemporaryDirectory()))


@main.command()
@click.option("--snps", default=100_000)
@click.option("--samples", default=100_000)
@click.option("--runs", default=3)
def cap(snps, samples, runs):
    """QC, a shard of the pair scan and a study: with all the memory, and with 1 GB."""
    folder = scratch()
    one, several = (biobank.write(folder, snps, samples, split) for split in (False, True))
    jobs = {
        "qc": (["qc", "--maf", 0.125, "--out", folder / "qc.tsv"], "qc.tsv"),
        "shard 1 of 100": (
            ["scan", "--shard", "1/100", "--out", folder / "part.json"],
            "part.json",
        ),
        "study": (["study", "--budget", 0.2, "--force", "--out", folder / "s"], "s/study.json"),
    }
    ways = {"in memory": (one, 1000), "1 GB": (one, 1)}
    ways |= {"22 files in memory": (several, 1000), "22 files, 1 GB": (several, 1)}
    header("job", *ways, "speed")
    for title, ((name, *options), output) in jobs.items():
        measured, answers = {way: [] for way in ways}, set()
        for _ in range(runs):
            for way, (files, limit) in ways.items():
                measured[way].append(capped(limit, *PYEPI, name, *files, *options))
                path = folder / output
                answers.add(
                    pyepi.load(path).table.to_csv() if "json" in output else path.read_text()
                )
        assert len(answers) == 1, f"{title} gave different results"
        medians = [[*map(statistics.median, zip(*own, strict=True))] for own in measured.values()]
        speeds = ", ".join(f"{medians[i][0] / medians[i + 1][0]:.0%}" for i in (0, 2))
        row(title, *(f"{took:.1f} s, {peak:,.0f} MB" for took, peak in medians), speeds)


@main.command()
@click.option("--snps", default=500_000)
@click.option("--samples", default=4000)
def held(snps, samples):
    """The peak memory of a study whose data is all in memory."""
    folder = scratch()
    [bed] = biobank.write(folder, snps, samples)
    took, peak = command(*PYEPI, "study", bed, "--budget", 0.2, "--out", folder / "out")
    size = bed.stat().st_size / 1e6
    print(f"{size:,.0f} MB of genotypes: {took:.0f} s, and a peak of {peak:,.0f} MB")


@main.command()
def sparse():
    """100 SNPs, and a replication, in a file of 400,000 × 700,000 that is mostly a hole."""
    folder = scratch()
    [bed] = biobank.write(folder, 700_000, 400_000, filled=3)
    names = ",".join(f"rs{i}" for i in (*range(50), *range(699_950, 700_000)))
    hits, findings = folder / "hits.json", folder / "findings.json"
    jobs = {
        "scan": ("scan", bed, "--columns", names, "--out", hits),
        "scan, with --variables": ("scan", bed, "--variables", names, "--out", hits),
        "follow-up": ("follow-up", bed, "--columns", names, "--hits", hits, "--out", findings),
        "replicate": ("replicate", bed, "--hits", findings, "--out", folder / "again.json"),
    }
    header("job", "time", "peak memory")
    for title, words in jobs.items():
        took, peak = capped(2, *PYEPI, *words)
        row(title, f"{took:.0f} s", f"{peak:,.0f} MB")
    assert pyepi.load(folder / "again.json").table.verdict[0] == "replicated"


@main.command()
@click.option("--kills", default=20)
def killed(kills):
    """A study that is stopped at random moments by SIGKILL, SIGTERM and SIGHUP, and resumed."""
    folder, rng = scratch(), random.Random(0)
    [bed] = biobank.write(folder, 6000, 4000)
    words = [*PYEPI, "study", bed, "--budget", "0.02", "--quiet"]
    took, _ = command(*words, "--out", folder / "whole")
    expected, runs, stopped = (folder / "whole/hits.tsv").read_text(), 0, 0
    while stopped < kills:
        out = folder / f"out{(runs := runs + 1)}"
        resumed = [*words, "--checkpoint", folder / f"saved{runs}", "--out", out]
        while (child := subprocess.Popen(resumed)) and stopped < kills:
            time.sleep(rng.uniform(0, took))
            child.send_signal(rng.choice([signal.SIGKILL] * 2 + [signal.SIGTERM, signal.SIGHUP]))
            if child.wait() == 0:
                break
            stopped += 1
        assert child.wait() == 0
        assert (out / "hits.tsv").read_text() == expected
        assert (out / "findings.tsv").read_text() == (folder / "whole/findings.tsv").read_text()
    print(f"{runs} studies of {took:.0f} s were stopped {stopped} times, and ended the same")


@main.command()
def spread():
    """A study as four shards, and on Dask workers that keep dying, beside an unbroken one."""
    from distributed import Client

    folder = scratch()
    data = pyepi.read(biobank.write(folder, 12_000, 4000))
    study = partial(pyepi.run_study, data, budget=0.2)
    whole = study()
    for index in range(1, 5):
        study(checkpoint=folder / "saved", shard=(index, 4))
    assert study(checkpoint=folder / "saved").hits.equals(whole.hits)
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with Client(n_workers=2, threads_per_worker=1, **local) as client, ThreadPoolExecutor() as pool:
        running, deaths = pool.submit(study, client=client), 0
        while not wait([running], timeout=2).done:
            if busy := [worker for worker, tasks in client.processing().items() if tasks]:
                for pid in client.run(os.getpid, workers=busy[:1], on_error="ignore").values():
                    os.kill(pid, signal.SIGKILL)
                    deaths += 1
        assert running.result().hits.equals(whole.hits)
    print(f"Four shards, and a cluster on which {deaths} workers died, gave the same hits")
