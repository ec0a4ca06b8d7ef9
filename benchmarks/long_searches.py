"""Clusters, shards and whole genomes: the figures of docs/clusters.md."""

import tempfile
import time
from pathlib import Path

import click

import pyepi
from benchmarks.shared.measure import PYEPI, command, header, row, seconds
from pyepi.runtime import pool

main = click.Group()


def noise(snps, samples=2000):
    return pyepi.simulate.sample(None, cases=samples // 2, controls=samples // 2, snps=snps)


@main.command()
def dask():
    """Two single-threaded workers beside two threads, and what the cluster spends on a task."""
    from distributed import Client, LocalCluster

    data, results = noise(4800).data, []
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    local = seconds(lambda: results.append(pyepi.scan(data, order=3, threads=2)))
    with LocalCluster(dashboard_address=None, **options) as cluster, Client(cluster) as client:
        spread = seconds(lambda: results.append(pyepi.scan(data, order=3, client=client)))
        started = time.process_time()  # the scheduler and the client both live in this process
        tasks = len(list(pool.run(abs, range(2000), 1, client)))
        cost = (time.process_time() - started) / tasks
    assert results[0].table.equals(results[1].table)
    print(f"threads {local:.1f} s, workers {spread:.1f} s: {local / spread:.0%} of the throughput")
    print(f"scheduler and client: {cost * 1000:.1f} ms of CPU a task")


@main.command()
def shards():
    """How evenly eight shards divide a search."""
    data = noise(1500).data
    times = []
    for index in range(1, 9):
        started = time.process_time()
        pyepi.scan(data, order=3, shard=(index, 8), threads=1)
        times.append(time.process_time() - started)
    print(f"8 shards take {min(times):.2f} to {max(times):.2f} CPU seconds")


def pairs(*sizes):
    header("SNPs × samples", "pairs", ".bed", "time", "peak memory")
    for snps, samples in sizes:
        with tempfile.TemporaryDirectory() as folder:
            bed = Path(folder, "study.bed")
            pyepi.simulate.write(noise(snps, samples), bed)
            took, memory = command(*PYEPI, "scan", bed, "--checkpoint", Path(folder, "saved.json"))
            size, count = bed.stat().st_size / 1e6, snps * (snps - 1) / 2
        row(
            f"{snps:,} × {samples:,}",
            f"{count:.2e}",
            f"{size:.0f} MB",
            f"{took:.1f} s",
            f"{memory:.0f} MB",
        )


@main.command()
def growth():
    """Time and memory with ten times the samples, and ten times the pairs."""
    pairs((31_623, 2000), (31_623, 20_000), (100_000, 2000))


@main.command()
def genome():
    """Time and memory for all pairs of 500,000 SNPs."""
    pairs((500_000, 2000))
