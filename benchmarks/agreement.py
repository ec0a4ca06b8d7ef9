"""The product term's estimate and test, beside PLINK's and FaST-LMM's.

PLINK 1.9 (plink1.9 on the PATH) fits every pair of simulated SNPs, some of whose calls are missing.
FaST-LMM fits every pair of some SNPs of the mice in $PYEPI_TEST_DATA, for their %CD8 and with the
same kinship matrix. Its Python is named by --fastlmm. A peer that is absent is skipped.

With background=False, pyepi fits PLINK's model. PLINK refers (beta / se)² to χ²; pyepi refers it
to F for a measurement, and takes the likelihood ratio for cases and controls. With a background, a
pair's members enter as categories. Strong main effects, ancestry and the squared kinship may join
the null, and the test allows for unequal variances and for genomic control.
"""

import shutil
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
import pandas as pd

import pyepi
from benchmarks.shared.cohorts import public
from benchmarks.shared.measure import header, row
from pyepi.engine.search import Run
from pyepi.engine.space import Space
from pyepi.inference.adjustment import Adjustment
from pyepi.inference.background import fit_background
from pyepi.methods.sets.adjusted import AdjustedScan
from pyepi.result import provenance
from pyepi.stats.mixed import fit_covariance

SAMPLES, MISSING_CALLS = 2000, 0.01
BEST = 100  # pairs of each list
LEAST_MAF = 0.05

# Run by the peer's Python. It builds the kinship from all SNPs, and leaves it in a file for pyepi.
FASTLMM = """
import sys, time
import numpy as np
from fastlmm.association import epistasis
from pysnptools.snpreader import Bed, Pheno

bed, folder = sys.argv[1:]
pheno, snps = f"{folder}/trait.txt", Bed(bed, count_A1=True)
snps = snps[snps.iid_to_index(Pheno(pheno).iid), :]
genome = snps[:, snps.sid_to_index(np.loadtxt(f"{folder}/genome.txt", str))].read()
tested = snps[:, snps.sid_to_index(np.loadtxt(f"{folder}/tested.txt", str))].read()
standard = genome.read().standardize().val
np.save(f"{folder}/kinship.npy", standard @ standard.T / genome.sid_count)

started = time.process_time()
table = epistasis(tested, pheno, G0=genome, cache_file=f"{folder}/cache.npz", count_A1=True)
print(time.process_time() - started)

spread = dict(zip(tested.sid, np.nanstd(tested.val, axis=0)))  # it fits standard scores
table["beta"] = table.Beta / table.SNP0.map(spread) / table.SNP1.map(spread)
table.to_csv(f"{folder}/pairs.csv")
"""


def by_pair(first, second, beta, p):
    pairs = [" ".join(sorted(pair)) for pair in zip(first, second, strict=True)]
    return pd.DataFrame({"beta": np.array(beta), "score": -np.log10(np.array(p))}, pairs).dropna()


def plink_epistasis(bed, *words):
    """Each pair's beta and −log10 p. The counted allele is the first of the .bim."""
    stem = bed.with_suffix("")
    options = "--epistasis --epi1 1 --allow-no-sex --keep-allele-order --threads 1 --silent"
    command = ["plink1.9", "--bfile", stem, "--out", stem, *options.split(), *words]
    subprocess.run(command, check=True)
    [path] = bed.parent.glob(f"{bed.stem}.epi.??")  # .qt or .cc, by the kind of outcome
    table = pd.read_csv(path, sep=r"\s+")
    path.unlink()
    beta = table.BETA_INT if path.suffix == ".qt" else np.log(table.OR_INT)
    return by_pair(table.SNP1, table.SNP2, beta, table.P)


def scanned(data, **options):
    return pyepi.scan(
        data, statistic="additive", transform="none", top=BEST, progress=False, **options
    )


def scanned_with_kinship_alone(data, kinship):
    """FaST-LMM's own model, which no option of `scan` gives: a bare background, but for kinship."""
    bare = fit_background(data, Adjustment.of_search(False, None, transform="none", progress=False))
    covariance = fit_covariance(bare.model.regression, {"kinship": kinship})
    background = replace(bare, model=replace(bare.model, covariance=covariance))
    space, record = Space.of(data, range(2, 3), None, None), provenance("scan", data)
    return AdjustedScan(background, space, True, None, Run(progress=False), None, record).best(BEST)


def compare(title, theirs, result):
    """Print how far the best pairs of a scan are from the peer's values for them."""
    table = result.table
    table.index = table.variables.map(" ".join)
    same = theirs.loc[table.index]
    betas, scores = abs(table.beta - same.beta) / table.se, abs(table.score - same.score)
    shared = table.index.isin(theirs.score.nlargest(BEST).index).sum()
    gaps = (f"{gap.median():.4f} | {gap.max():.4f}" for gap in (betas, scores))
    row(title, f"{len(theirs):,}", shared, *gaps)


def beside_plink(folder, snps):
    bed, half = folder / "study.bed", SAMPLES // 2
    size = {"cases": half, "controls": half, "snps": snps, "missing": MISSING_CALLS}
    pyepi.simulate.write(pyepi.simulate.sample(None, **size), bed)
    people = pd.read_csv(bed.with_suffix(".fam"), sep=r"\s+", header=None, usecols=[0, 1])
    people.columns = ["FID", "IID"]
    people["trait"] = np.random.default_rng(0).normal(50, 5, len(people))
    people.to_csv(traits := folder / "traits.tsv", sep="\t", index=False)

    measured = pyepi.read(bed, phenotypes=traits, target="trait")
    for kind, data, words in (
        ("a measurement", measured, ["--pheno", traits]),
        ("cases and controls", pyepi.read(bed), []),
    ):
        theirs = plink_epistasis(bed, *words)
        compare(f"PLINK, {kind}, background=False", theirs, scanned(data, background=False))
        compare(f"PLINK, {kind}, kinship=None", theirs, scanned(data, kinship=None))


def beside_fastlmm(folder, snps, python):
    """Gives the pairs that FaST-LMM fits in a CPU second."""
    bed = public("mice/mouse_hs1940.bed")
    people = pd.read_csv(bed.with_suffix(".fam"), sep=r"\s+", header=None, usecols=[0, 1, 5])
    people = people.dropna().set_axis(["FID", "IID", "trait"], axis=1)
    people.to_csv(folder / "trait.txt", sep=" ", index=False, header=False)
    data = pyepi.read(bed, phenotypes=people, target="trait", regions="autosomes")
    frequency = data.counts.sum(axis=2) @ np.arange(3) / (2 * (data.n_samples - data.n_missing))
    common = np.flatnonzero(abs(frequency - 0.5) < 0.5 - LEAST_MAF)
    tested = data.take(columns=common[np.linspace(0, len(common) - 1, snps).astype(int)])
    np.savetxt(folder / "genome.txt", np.array(data.names)[common], "%s")
    np.savetxt(folder / "tested.txt", tested.names, "%s")

    seconds = float(subprocess.check_output([python, "-c", FASTLMM, bed, folder]).split()[-1])
    table = pd.read_csv(folder / "pairs.csv")
    theirs = by_pair(table.SNP0, table.SNP1, table.beta, table.PValue)
    kinship = np.load(folder / "kinship.npy")
    compare("FaST-LMM, its own model", theirs, scanned_with_kinship_alone(tested, kinship))
    compare("FaST-LMM, the whole background", theirs, scanned(tested, kinship=kinship))
    return len(table) / seconds


@click.command()
@click.option("--fastlmm", "python", metavar="PATH", help="A Python that has FaST-LMM.")
@click.option("--snps", default=200, type=click.IntRange(20), help="Whose pairs are fitted.")
def main(python, snps):
    gaps = (
        f"{gap}: {which}" for gap in ("beta, in se", "−log10 p") for which in ("median", "most")
    )
    header("peer", "pairs", f"shared, of the best {BEST}", *gaps)
    with tempfile.TemporaryDirectory() as folder:
        if shutil.which("plink1.9"):
            beside_plink(Path(folder), snps)
        if python:
            speed = beside_fastlmm(Path(folder), snps, python)
            print(f"\nFaST-LMM fits {speed:,.0f} pairs in a CPU second.")
