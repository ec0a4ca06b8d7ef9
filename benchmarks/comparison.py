"""BEAM, stepPLR and SWSFS: the figures of docs/comparison-methods.md."""

import itertools
import time
from functools import partial

import click
import numpy as np

import pyepi
from pyepi import simulate
from pyepi.stats.b_statistic import b_test

METHODS = {
    "BEAM": pyepi.beam,
    "stepPLR": pyepi.step_plr,
    "SVM": pyepi.swsfs,
    "forest": partial(pyepi.swsfs, classifier="forest"),
}

main = click.Group()


@main.command()
def level():
    """How often BEAM's B test rejects under the null."""
    print("cases, controls, MAF, SNPs, r: % of 2,000 nulls rejected at 5%, 1% and 0.1%")
    rng = np.random.default_rng(0)
    groups = [(0.05, 1, 0), (0.3, 1, 0), (0.05, 2, 0), (0.3, 2, 0), (0.3, 2, 0.1), (0.3, 2, 0.8)]
    studies = [(1000, 1000), (96, 50), (40, 1960)]
    for sizes, (maf, k, r) in itertools.product(studies, [*groups, (0.3, 3, 0)]):
        y, p = np.repeat([1, 0], sizes), []
        for seed in range(2000):
            alleles = rng.random((k, 2, len(y))) < maf
            alleles[-1] = np.where(rng.random((2, len(y))) < r, alleles[0], alleles[-1])
            codes, table = alleles.sum(1), np.zeros((3,) * k + (2,), int)
            np.add.at(table, (*codes, y), 1)
            p.append(
                np.exp(b_test(table, [np.count_nonzero(np.bincount(c)) for c in codes], seed)[1])
            )
        print(*sizes, maf, k, r, np.mean(np.c_[p] < [0.05, 0.01, 0.001], 0) * 100, flush=True)


@main.command()
def noise():
    """How often each method selects anything from noise."""
    print("noise studies of 100 SNPs x 1,000 samples with something selected")
    for name, runs in {"BEAM": 100, "stepPLR": 100, "SVM": 10}.items():
        method = METHODS[name]
        studies = [simulate.sample(None, cases=500, snps=100, seed=s).data for s in range(runs)]
        for paper in (False,) if name == "SVM" else (False, True):  # it always selects
            found = sum(bool(method(data, paper=paper, threads=1).selected) for data in studies)
            print(f"{name}, paper={paper}: {found} of {runs}", flush=True)


@main.command()
@click.argument("names", nargs=-1, type=click.Choice(METHODS), metavar="[METHOD]...")
def speed(names):
    """CPU time and findings, from 100 to 500,000 SNPs."""
    model = simulate.odds(3, effect=1.0, maf=0.2)
    for name in names or METHODS:
        method = METHODS[name]
        method(simulate.sample(model, cases=50, snps=2).data)  # the imports
        published = [(100, True)] if name in ("BEAM", "stepPLR") else []  # the others take minutes
        for snps, paper in [(100, False), *published, (500_000, False)]:
            data, truth = simulate.sample(model, cases=1000, snps=snps)
            started = time.process_time()
            found = set(method(data, paper=paper, threads=1).selected)
            seconds, true = time.process_time() - started, len(found & set(truth.variables))
            verdict = f"{true} of 2, {len(found) - true} false"
            print(f"{name}, {snps} SNPs, paper={paper}: {seconds:.3f} s, {verdict}", flush=True)
