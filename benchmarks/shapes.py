"""The engine on data of many shapes, in CPU nanoseconds a set on one thread.

Some shapes need more work than the usual one, by their cells and the samples that must be visited.
The last column is the worst of a row's times per unit of that work, over the usual shape's.
"""

import math
import time

import click
import numpy as np

import pyepi
from benchmarks.shared.measure import header, row

RNG = np.random.default_rng(0)


def snps(p, n=2000, cases=0.5, **options):
    k = round(n * cases)
    return pyepi.simulate.sample(None, snps=p, cases=k, controls=n - k, **options).data


def linked(p):
    """Blocks of 20 SNPs, drawn from six haplotypes each."""
    blocks = []
    for _ in range(-(-p // 20)):
        haplotypes = (RNG.random((6, 20)) < RNG.uniform(0.1, 0.5, 20)).astype(np.int8)
        blocks.append(haplotypes[RNG.integers(6, size=(2000, 2))].sum(axis=1))
    return pyepi.Dataset(np.hstack(blocks)[:, :p], np.arange(2000) % 2)


def main_effects(p):
    data = snps(p)
    risk = 1.5 * data.codes(range(4)).sum(axis=0) + RNG.logistic(size=2000)
    return data.with_target((risk > np.median(risk)).astype(np.uint8))


def clinical(p):
    columns = [RNG.choice(k, 2000, p=RNG.dirichlet([3] * k)) for k in RNG.integers(2, 13, p)]
    return pyepi.Dataset(np.column_stack(columns), np.arange(2000) % 2)


USUAL = {2: 8000, 3: 500, 5: 40}  # variables, by order
SHAPES = {
    "usual": (snps, USUAL),
    "146 samples": (lambda p: snps(p, 146), USUAL | {2: 100_000}),
    "200,000 samples": (lambda p: snps(p, 200_000), {2: 200, 3: 200}),
    "all MAF 0.5": (lambda p: snps(p, noise_maf=(0.5, 0.5)), USUAL),
    "LD": (linked, USUAL),
    "10% missing": (lambda p: snps(p, missing=0.1), USUAL),
    "2% cases": (lambda p: snps(p, cases=0.02), USUAL),
    "four huge main effects": (main_effects, USUAL),
    "three classes": (lambda p: pyepi.Dataset(snps(p).codes().T, np.arange(2000) % 3), USUAL),
    "2 to 12 levels": (clinical, {2: 4000, 3: 200}),
}


def work(data, order):
    """Counts to score, and row bits to add: 50 bits take about as long as one count."""
    commonest = data.counts.sum(axis=2).max(axis=1) / data.n_samples
    slots = data.n_levels.mean() - 1 + (data.n_missing > 0).mean()
    visited = data.n_samples * (1 - commonest.mean()) ** min(2, order - 1)
    return data.n_levels.mean() ** order * data.n_classes + visited * slots / 50


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(SHAPES), metavar="[SHAPE]...")
def main(names):
    titles = [f"{name}, order {order}" for order in USUAL for name in ("G²", "IGain")]
    header("shape", *titles, "against usual")
    usual = {}
    for name in ["usual", *(name for name in names or SHAPES if name != "usual")]:
        make, sizes = SHAPES[name]
        cells, worst = [], 0
        for order, p in sizes.items():
            data, sets = make(p), math.comb(p, order)
            for method, option in ((pyepi.scan, "order"), (pyepi.exhaustive_igain, "max_order")):
                started = time.process_time()
                method(data, threads=1, progress=False, **{option: order})
                each = (time.process_time() - started) / sets * 1e9
                cost = each / work(data, order)
                worst = max(worst, cost / usual.setdefault((order, option), cost))
                cells.append(f"{each:,.{each < 100:d}f}")
        row(name, *cells, *[""] * (len(titles) - len(cells)), f"{worst:.1f}×")
