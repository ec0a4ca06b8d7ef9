"""Reading and QC, timed beside PLINK 1.9 on files made from a seed.

The parts: `formats` has the CPU time of a process for each format and for QC; `vcf` the wall time
beside PLINK's, with the genotypes compared; `tables` a long .fam and CSV files; `memory` the peak
when few samples are chosen.
"""

import gzip
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import click
import numpy as np
import pandas as pd

import pyepi
from benchmarks.shared import biobank
from benchmarks.shared.measure import command, header, row, seconds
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


def timed(words: list[object], repeats: int) -> float:
    """The median CPU time, which is close to the wall time for one thread and a cached file."""
    times = []
    for _ in range(repeats):
        start = sum(os.times()[2:4])
        subprocess.run(list(map(str, words)), check=True, capture_output=True)
        times.append(sum(os.times()[2:4]) - start)
    return statistics.median(times)


def plink_program() -> str:
    return shutil.which("plink1.9") or shutil.which("plink") or sys.exit("PLINK 1.9 is needed.")


def formats(snps: int, samples: int, text_snps: int, repeats: int) -> None:
    """CPU time of the whole process for each format, and for QC."""
    program = plink_program()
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
            took = timed(ours, repeats)
            line = f"{name:15} pyepi {took:5.2f} s"
            if theirs:
                peer = timed([*plink, Path(folder, "out"), *theirs], repeats)
                line += f"   PLINK {peer:5.2f} s   pyepi/PLINK {took / peer:4.2f}"
            print(line, flush=True)

    X = np.tile(data.codes(slice(1000)).T % 3, 100)
    for array in (X.astype(np.int8, order="C"), X.astype(np.float32, order="C")):
        start = time.process_time()
        pyepi.Dataset(array, data.y)
        print(f"Dataset({array.dtype}{list(X.shape)}) {time.process_time() - start:.2f} s")


def vcf(snps: int, samples: int, repeats: int) -> None:
    """Wall time to read a VCF, beside PLINK's to convert it. The genotypes must agree."""
    plink = [plink_program(), "--allow-no-sex", "--keep-allele-order", "--threads", 2, "--out"]
    with tempfile.TemporaryDirectory() as folder:
        stem, theirs = Path(folder, "study"), Path(folder, "theirs")
        write_bed(study(snps, samples), stem)
        command(*plink, stem, "--bfile", stem, "--recode", "vcf-iid")
        text = stem.with_suffix(".vcf").read_bytes()
        stem.with_suffix(".vcf.gz").write_bytes(gzip.compress(text, 1))
        # A second field for each sample sends the file to htslib.
        with_depths = re.sub(rb"(\t[01.]/[01.])", rb"\1:9", text).replace(b"\tGT\t", b"\tGT:DP\t")
        stem.with_suffix(".dp.vcf").write_bytes(with_depths)

        header("file", "PLINK", "API", "ratio", "command", "ratio")
        for name, suffix in {"GT": ".vcf", "GT, gzip": ".vcf.gz", "GT:DP": ".dp.vcf"}.items():
            file, fam = stem.with_suffix(suffix), stem.with_suffix(".fam")
            read, runs = partial(pyepi.read, file, phenotypes=fam), []
            data = read()
            for _ in range(repeats):
                peer = command(*plink, theirs, "--vcf", file, "--double-id")[0]
                runs.append(
                    [peer, seconds(read), command(sys.executable, "-c", READ, file, fam)[0]]
                )
            expected = pyepi.read(theirs, phenotypes=fam)
            assert data.names == expected.names
            np.testing.assert_array_equal(data.codes(), expected.codes())
            peer, *ours = np.median(runs, axis=0)
            row(name, f"{peer:.3f} s", *(f"{took:.3f} s | {peer / took:.2f}×" for took in ours))


def tables(repeats: int) -> None:
    """Wall time to read a long .fam, and tables of several kinds, through the API."""
    rng = np.random.default_rng(0)
    measurements = pd.DataFrame(rng.normal(size=(20_000, 100))).add_prefix("x")
    calls = pd.DataFrame(rng.binomial(2, 0.3, (2000, 2000))).add_prefix("rs")
    frames = {
        "measurements, 3 decimals": measurements.round(3),
        "measurements, 6 decimals": measurements.round(6),
        "measurements, 17 digits": measurements,
        "genotypes as 0, 1, 2": calls,
        "genotypes as AG": calls.map(["AA", "AG", "GG"].__getitem__),
    }
    with tempfile.TemporaryDirectory() as folder:
        [bed] = biobank.write(Path(folder), 10, 200_000)
        files = {".fam of 200,000 lines": (bed, bed.with_suffix(".fam"))}
        for number, (name, frame) in enumerate(frames.items()):
            file = Path(folder, f"{number}.csv")
            frame.assign(Class=np.arange(len(frame)) % 2).to_csv(file, index=False)
            files[f"{name}, {len(frame):,} × {frame.shape[1]:,}"] = file, file
        header("file", "MB", "seconds", "MB a second")
        for name, (file, text) in files.items():
            size, took = text.stat().st_size / 1e6, seconds(partial(pyepi.read, file), repeats)
            row(name, f"{size:.0f}", f"{took:.2f}", f"{size / took:.0f}")


READ_SOME = """
import sys, pyepi
data = pyepi.read(sys.argv[1], samples=sys.argv[2], require_outcome=False)
assert data.counts.sum() == 400 * data.n_variables
"""


def memory(snps: int = 20_000) -> None:
    """Peak memory to read 400 of 40,000 samples, beside that for a file of only those 400.

    The VCF has a tenth of the SNPs.
    """
    plink = [plink_program(), "--allow-no-sex", "--memory", 1000, "--out"]
    with tempfile.TemporaryDirectory() as folder:
        [bed], chosen = biobank.write(Path(folder), snps, 40_000), Path(folder, "chosen.txt")
        everyone, few = bed.with_suffix(""), Path(folder, "few")
        chosen.write_text("".join(f"I{i}\n" for i in range(0, 40_000, 100)))
        write_bed(pyepi.read(bed, samples=chosen), few)
        for stem in (everyone, few):
            part = ["--snps", f"rs0-rs{snps // 10 - 1}", "--recode", "vcf-iid"]
            command(*plink, stem, "--bfile", stem, *part)
        header("format", "file", "chosen genotypes", "peak", "peak for a file of 400")
        for suffix, count in ((".bed", snps), (".vcf", snps // 10)):
            files = everyone.with_suffix(suffix), few.with_suffix(suffix)
            peaks = [command(sys.executable, "-c", READ_SOME, file, chosen)[1] for file in files]
            sizes = files[0].stat().st_size / 1e6, count * 400 / 4e6, *peaks
            row(suffix, *(f"{size:,.1f} MB" for size in sizes))


PARTS = ("formats", "vcf", "tables", "memory")


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(PARTS), metavar=f"[{'|'.join(PARTS)}]...")
@click.option("--snps", default=500_000, help="In the .bed file.")
@click.option("--samples", default=2000, help="In each file of genotypes.")
@click.option("--text-snps", default=10_000, help="In the text files.")
@click.option("--repeats", default=3, help="Take the median of this many runs.")
def main(names: tuple[str, ...], snps: int, samples: int, text_snps: int, repeats: int) -> None:
    parts = {
        "formats": partial(formats, snps, samples, text_snps, repeats),
        "vcf": partial(vcf, text_snps, samples, repeats),
        "tables": partial(tables, repeats),
        "memory": memory,
    }
    for name in names or PARTS:
        parts[name]()
        print()
