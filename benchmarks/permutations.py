"""The level and the cost of search-wide permutation tests, for docs/permutations.md."""

import time
from functools import partial

import click
import numpy as np
from scipy import stats
from scipy.special import expit

import pyepi

DRAWS = 19  # p is then a multiple of 0.05


def study(seed, log_odds, samples=1000, snps=30):
    rng = np.random.default_rng(seed)
    X = rng.binomial(2, np.r_[[0.3] * 4, rng.uniform(0.05, 0.5, snps - 4)], (samples, snps))
    return pyepi.Dataset(X, rng.random(samples) < expit(log_odds(X)))


def noise(X):
    return 0


def additive(X):
    return np.log(2.5) * X[:, :3].sum(axis=1) - 2


def pair(X):
    return 1.5 * (X[:, 0] * X[:, 1] > 0) - 0.5


def filtered(data, **how):
    return pyepi.scan(data, variables=pyepi.chi_square(data, keep=5).selected, top=20, **how)


BOOST = partial(pyepi.scan, statistic="boost", top=20)
CASES = {  # the outcome, the search, the test, and the seeds of the data sets
    "noise": (noise, partial(pyepi.scan, top=20), "association", range(500)),
    "noise-filtered": (noise, filtered, "association", range(300)),
    "additive-shuffled": (additive, partial(pyepi.scan, top=20), "association", range(50)),
    "additive-boost": (additive, BOOST, "interaction", range(400)),
    "additive-g2": (additive, partial(pyepi.scan, top=20), "interaction", range(400)),
    "additive-g2-more": (additive, partial(pyepi.scan, top=20), "interaction", range(400, 1000)),
    "pair-triples": (pair, partial(pyepi.scan, order=3, top=20), "interaction", range(200)),
}

main = click.Group()


@main.command()
@click.argument("names", nargs=-1, type=click.Choice(CASES), metavar="[CASE]...")
def level(names):
    """How often each test rejects under its null."""
    for name in names or CASES:
        outcome, search, test, seeds = CASES[name]
        options = {"test": test, "permutations": DRAWS, "threads": 1, "progress": False}
        tested = (
            pyepi.permutation_test(study(seed, outcome), search, seed=seed, **options)
            for seed in seeds
        )
        p = np.array([np.nanmin(result.columns[result.printed[-1]]) for result in tested])
        counts = np.bincount(np.rint(p * (DRAWS + 1)).astype(int), minlength=DRAWS + 2)[1:]
        shares = ", ".join(f"{np.mean(p <= at):.1%} <= {at}" for at in (0.05, 0.25, 0.5))
        print(
            f"{name}, {len(seeds)} data sets: {shares}; uniform p {stats.chisquare(counts)[1]:.2g}"
        )


@main.command()
def cost():
    """CPU time of the test, beside that of the search."""
    for title, outcome, search, test in [
        ("G², a signal", pair, pyepi.scan, "association"),
        ("Bayes factor, a signal", pair, partial(pyepi.scan, statistic="bdeu"), "association"),
        ("G², noise", noise, pyepi.scan, "association"),
        ("BOOST, a signal", pair, partial(pyepi.scan, statistic="boost"), "interaction"),
    ]:
        data, started = study(0, outcome, 2000, 1000), time.process_time()
        hits = search(data, threads=1, progress=False)
        searched = time.process_time()
        tested = pyepi.permutation_test(data, hits, test=test, threads=1, progress=False)
        reruns = tested.provenance[f"{test}_test"]["reruns"]
        print(
            f"{title}: search {searched - started:.3f} s; {test} test "
            f"{time.process_time() - searched:.1f} s, {reruns} reruns"
        )
