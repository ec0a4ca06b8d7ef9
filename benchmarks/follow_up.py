"""Following up hits: the figures of docs/follow-up.md and docs/simulation.md."""

import time

import click
import numpy as np
import pandas as pd
from scipy.special import expit

import pyepi
from pyepi import simulate
from pyepi.inference.adjustment import Adjustment
from pyepi.inference.background import fit_background
from pyepi.inference.refit import Refitter

main = click.Group()


def sparse_p(rng, n, order, maf, share, count):
    """A set's p_interaction, where one member and one of `count` covariates have an effect."""
    X, z = rng.binomial(2, maf, (n, order)), rng.normal(size=(n, count))
    y = rng.random(n) < expit(np.log(share / (1 - share)) + 0.4 * (X[:, 0] - 2 * maf) + z[:, 0])
    data = pyepi.Dataset(X, y, covariates=pd.DataFrame(z).add_prefix("z"))
    background = fit_background(data, Adjustment(0, None, main_effects=False, threads=1))
    return np.exp(Refitter(background).models(tuple(range(order)))[1].interaction().log_p)


@main.command()
@click.option("--runs", default=2000)
def level(runs):
    """How often the interaction test rejects a true null in sparse tables."""
    rng = np.random.default_rng(0)
    designs = [(300, 2, 0.1, 0.5, 2), (1000, 2, 0.2, 0.04, 2), (120, 2, 0.4, 0.5, 12)]
    for n, order, maf, share, count in [*designs, (300, 3, 0.3, 0.5, 2), (1000, 4, 0.4, 0.5, 2)]:
        p = np.array([sparse_p(rng, n, order, maf, share, count) for _ in range(runs)])
        rates = ", ".join(f"{np.mean(p < level):.2%} at {level:.1%}" for level in (0.05, 0.001))
        print(f"n {n}, order {order}, MAF {maf}, risk {share}, {count} covariates: {rates}")


@main.command()
@click.argument("bed")
@click.option("--runs", default=20)
def planted(bed, runs):
    """How many hits and findings one pure pair gives among real genotypes."""
    real = pyepi.read(bed)
    for seed in range(runs):
        model = simulate.pure(heritability=0.2, maf=0.4, prevalence=0.5, seed=seed)
        data, truth = simulate.plant(model, real, seed=seed)
        hits = pyepi.scan(data)
        found = pyepi.follow_up(data, hits).table.query("evidence != 'none'")
        count = hits.columns["evidence"].count("interaction")
        print(truth.sets, f"{count} hits:", found[["variables", "evidence"]].values.tolist())


@main.command()
def speed():
    """Seconds on one thread, on wide data and on tall data."""

    def timed(title, function, *arguments, **options):
        started = time.process_time()
        answer = function(*arguments, threads=1, **options)
        print(f"  {title}: {time.process_time() - started:.1f} s of CPU")
        return answer

    for snps, n, count in ((500_000, 2000, 0), (10_000, 200_000, 40)):
        print(f"{snps:,} SNPs, {n:,} samples, {count} covariates")
        data, truth = timed("sample", simulate.sample, simulate.xor(), cases=n // 2, snps=snps)
        z = np.random.default_rng(0).normal(size=(n, count)) + 0.1 * data.y[:, None]
        covariates = pd.DataFrame(z).add_prefix("z") if count else None
        pairs = [*truth.sets, *zip(data.names[:199], data.names[-199:], strict=True)]
        options = {"covariates": covariates, "top": 200}
        timed("the background and 200 refits", pyepi.follow_up, data, pairs, **options)
        timed("the same, with 10 components", pyepi.follow_up, data, pairs, pcs=10, **options)
