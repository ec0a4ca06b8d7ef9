"""Reading and QC, timed beside PLINK 1.9 on files made from a seed."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np

import pyepi
from pyepi.data import planes
from pyepi.io.bed import write_bed
from pyepi.io.delimited import write_delimited

READ = "import sys, pyepi; data = pyepi.read(sys.argv[1], phenotypes=(sys.argv[2:] or [None])[0])"


def study(snps: int, samples: int) -> pyepi.Dataset:
    """A pool of SNPs with 1% missing calls, drawn from in short runs so that there is LD."""
    rng = np.random.default_rng(0)
    pool = rng.binomial(2, rng.uniform(0.05, 0.5, (4000, 1)), (4000, samples)).astype(np.uint8)
    pool[rng.random(pool.shape) < 0.01] = planes.MISSING
    drawn = np.repeat(rng.integers(0, 4000, snps), rng.integers(1, 3, snps))[:snps]
    y = (np.arange(samples) % 2).astype(np.uint8)
    names = [f"rs{i}" for i in range(snps)]
    return pyepi.Dataset.from_bits(planes.pack(pool, 3)[drawn], y, ("control", "case"), names)


def timed(command: list[object], repeats: int) -> float:
    """The median CPU time, which is close to the wall time for one thread and a cached file."""
    seconds = []
    for _ in range(repeats):
        start = sum(os.times()[2:4])
        subprocess.run(list(map(str, command)), check=True, capture_output=True)
        seconds.append(sum(os.times()[2:4]) - start)
    return statistics.median(seconds)


@click.command()
@click.option("--snps", default=500_000, help="In the .bed file.")
@click.option("--samples", default=2000, help="In every file.")
@click.option("--text-snps", default=10_000, help="In the text files.")
@click.option("--repeats", default=3, help="Take the median of this many runs.")
def main(snps: int, samples: int, text_snps: int, repeats: int) -> None:
    program = shutil.which("plink1.9") or shutil.which("plink") or sys.exit("PLINK 1.9 is needed.")
    os.environ["OPENBLAS_NUM_THREADS"] = "1"

    with tempfile.TemporaryDirectory() as folder:
        big, small = Path(folder, "big"), Path(folder, "small")
        plink = [program, "--allow-no-sex", "--threads", 1, "--memory", 2000, "--out"]
        write_bed(study(snps, samples), big)
        data = study(text_snps, samples)
        write_bed(data, small)
        write_delimited(data, f"{small}.tsv")
        for form in ([], ["transpose"], ["A"], ["vcf-iid"]):
            timed([*plink, small, "--bfile", small, "--recode", *form], 1)

        read = [sys.executable, "-c", READ]
        qc = [sys.executable, "-m", "pyepi", "qc", big, "--threads", 1]
        filters = ["--mind", 0.1, "--geno", 0.05, "--hwe", 1e-6, "--maf", 0.01, "--test-missing"]
        jobs = {
            "read .bed": ([*read, big], ["--bfile", big, "--freq"]),
            "QC": (qc, ["--bfile", big, *filters]),
            "QC and pruning": (
                [*qc, "--ld", 0.5],
                ["--bfile", big, *filters, "--indep-pairwise", 50, 5, 0.5],
            ),
            "read .ped": ([*read, f"{small}.ped"], ["--file", small, "--freq"]),
            "read .tped": ([*read, f"{small}.tped"], ["--tfile", small, "--freq"]),
            "read .vcf": (
                [*read, f"{small}.vcf", f"{small}.fam"],
                ["--vcf", f"{small}.vcf", "--freq"],
            ),
            "read .raw": ([*read, f"{small}.raw"], None),
            "read .tsv": ([*read, f"{small}.tsv"], None),
        }
        for name, (ours, theirs) in jobs.items():
            seconds = timed(ours, repeats)
            line = f"{name:15} pyepi {seconds:5.2f} s"
            if theirs:
                peer = timed([*plink, Path(folder, "out"), *theirs], repeats)
                line += f"   PLINK {peer:5.2f} s   pyepi/PLINK {seconds / peer:4.2f}"
            print(line, flush=True)

    X = np.tile(data.codes(slice(1000)).T % 3, 100)
    for array in (X.astype(np.int8, order="C"), X.astype(np.float32, order="C")):
        start = time.process_time()
        pyepi.Dataset(array, data.y)
        print(f"Dataset({array.dtype}{list(X.shape)}) {time.process_time() - start:.2f} s")
