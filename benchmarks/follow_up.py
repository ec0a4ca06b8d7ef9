"""Following up hits: the figures of docs/follow-up.md and docs/simulation.md."""

import time

import click
import numpy as np
from scipy.special import expit

import pyepi
from benchmarks.shared import confounders as traps
from pyepi import simulate
from pyepi.stats.logistic import Design

main = click.Group()


@main.command()
@click.argument("names", nargs=-1)
@click.option("--runs", default=200)
def confounders(names, runs):
    """How often the search, and then the follow-up, reports an interaction where there is none."""
    for name in names or ("noise", "additive", "mixture", "haplotype"):
        calls = []
        for seed in range(runs):
            data = getattr(traps, name)(seed)
            hits = pyepi.scan(data, statistic="boost", top=10)
            results = (hits, pyepi.follow_up(data, hits))
            calls.append(["interaction" in result.columns["evidence"] for result in results])
        print(name, "search {:.1%}, follow-up {:.1%}".format(*np.mean(calls, axis=0)))


@main.command()
@click.option("--runs", default=2000)
def level(runs):
    """How often the interaction test rejects a true null in sparse tables."""
    rng = np.random.default_rng(0)
    designs = [(300, 2, 0.1, 0.5, 2), (1000, 2, 0.2, 0.04, 2), (120, 2, 0.4, 0.5, 12)]
    for n, order, maf, share, count in [*designs, (300, 3, 0.3, 0.5, 2), (1000, 4, 0.4, 0.5, 2)]:
        p = np.empty(runs)
        for run in range(runs):
            codes, z = rng.binomial(2, maf, (order, n)).astype("u1"), rng.normal(size=(count, n))
            risk = expit(np.log(share / (1 - share)) + 0.4 * (codes[0] - 2 * maf) + z[0])
            y = (rng.random(n) < risk).astype("u1")
            p[run] = np.exp(Design.of(codes, y, 2, z).interaction.log_p)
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

    for snps, n in ((500_000, 2000), (10_000, 200_000)):
        print(f"{snps:,} SNPs, {n:,} samples")
        data, truth = timed("sample", simulate.sample, simulate.xor(), cases=n // 2, snps=snps)
        timed("10 components", pyepi.principal_components, data, 10)
        pairs = [*truth.sets, *zip(data.names[:99], data.names[-99:], strict=True)]
        timed("100 hits, components included", pyepi.follow_up, data, pairs, pcs=10)
