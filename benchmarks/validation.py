"""False interactions on cohorts like real ones, and what allowing for them costs in power.

The cohorts that use public data find it through PYEPI_TEST_DATA.
"""

import math
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import click
import numpy as np
import pandas as pd

import pyepi
from benchmarks.shared import cohorts, traits
from benchmarks.shared.measure import header, row
from pyepi.data import planes
from pyepi.inference.adjustment import Adjustment
from pyepi.inference.background import fit_background
from pyepi.inference.refit import Refitter
from pyepi.runtime.pool import thread_count, within_threads

CLASSES, TRAITS = cohorts.SIMULATED | cohorts.PUBLIC, traits.SIMULATED | traits.PUBLIC
COHORTS = {make.__name__: (title, make) for title, make in (CLASSES | TRAITS).items()}
TRIPLES = 100  # variables, up to which Exhaustive-IGain goes beyond pairs
MARGIN = 8  # of a planted pair's expected statistic over ln of the number of pairs, times two
PROXY_R2, LINKED_R2 = 0.3, 0.05


def igain(data, **how):
    return pyepi.exhaustive_igain(data, max_order=3 if data.n_variables <= TRIPLES else 2, **how)


def study(data, **how):
    """Without QC, so that the study and the true null have the same samples and variables."""
    return pyepi.run_study(data, budget=0.01, qc=False, **how)


SEARCHES = {"study": study, "IGain": igain, "BOOST": partial(pyepi.scan, statistic="boost")}
# These rank by the test that gives the verdict, so a short list shows all that a long one would.
ADJUSTED = {name: partial(pyepi.scan, statistic=name, top=5) for name in ("additive", "genotypic")}
# What a user would get without any of the allowances.
NAIVE = partial(pyepi.scan, statistic="boost", background=False)
NAIVE_TRAITS = partial(pyepi.scan, statistic="additive", transform="none", background=False, top=5)


def searches_of(name):
    return {"study": study} | ADJUSTED if COHORTS[name][0] in TRAITS else SEARCHES


def interactions(result):
    rows = zip(result.columns["variables"], result.columns["evidence"], strict=True)
    return [members for members, evidence in rows if evidence == "interaction"]


def planted(cohort, rng):
    """Two unlinked variables, and log odds that follow their product and neither of them alone."""
    while True:
        pair = rng.choice(cohort.hosts, 2, replace=False)
        first, second = cohorts.centred(cohort.values[:, pair]).astype(float).T
        apart = cohort.chromosome is None or len(set(cohort.chromosome[pair])) == 2
        if apart and np.corrcoef(first, second)[0, 1] ** 2 < 0.05:
            break
    product = first * second - np.mean(first * second)
    statistic = 2 * math.log(math.comb(cohort.values.shape[1], 2)) + 2 * MARGIN
    return pair, product / product.std() * math.sqrt(statistic / cohort.information)


@within_threads
def known_null(data, pair, truth, kinship, threads):
    """ln p of the pair's genotypic and additive tests, given only the true terms and kinship."""
    if truth:
        given = [] if data.covariates is None else [data.covariates]
        data = data.adjusted_for(pd.concat([*given, pd.DataFrame(truth)], axis=1))
    background = fit_background(data, Adjustment(0, kinship, main_effects=False, threads=threads))
    refitter, members = Refitter(background), tuple(pair.tolist())
    models = refitter.models(members)[1]
    return [refitter.interaction(members, models, product).log_p for product in (False, True)]


def trial(name, seed, planting=True):
    """For each search: is an interaction false? Is the pair found? Would the true null find it?

    An interaction is false unless it has a SNP in LD with each member of the pair.
    """
    rng = np.random.default_rng([seed, 1])
    cohort = COHORTS[name][1](rng)
    pair, log_odds = planted(cohort, rng)
    data, truth = cohort.draw(log_odds * planting)

    def r2(members):
        """``[member of the pair, member]``"""
        codes = data.codes([*pair, *data.index(members)]).T
        values = cohorts.centred(np.where(codes == planes.MISSING, np.nan, codes))
        return np.corrcoef(values.T)[:2, 2:] ** 2

    def is_false(members):
        return not (planting and (r2(members) > LINKED_R2).any(axis=1).all())

    def is_pair(members):
        close = r2(members) > PROXY_R2
        return len(members) == 2 and bool(close.diagonal().all() or close[::-1].diagonal().all())

    naive = NAIVE_TRAITS if COHORTS[name][0] in TRAITS else NAIVE
    found = {"false: naive": any(map(is_false, interactions(naive(data, threads=1))))}
    genotypic, additive = known_null(data, pair, truth, cohort.kinship, threads=1)
    for key, search in searches_of(name).items():
        result = search(data, threads=1)
        found[f"false: {key}"] = any(map(is_false, interactions(result)))
        log_p = additive if key == "additive" else genotypic
        if key == "study":
            shares = result.shares.query("size == 2 and test != 'joint'")
            tests = {"additive": additive, "genotypic": genotypic}
            needed = 0  # it makes both tests, each with its own threshold
            log_p = min(shares.test.map(tests) - shares.log10_threshold * math.log(10))
        else:
            orders = result.provenance["options"].get("max_order", 2) - 1
            needed = math.log(0.05 / orders / math.comb(data.n_variables, 2))
        if planting:
            found[f"found: {key}"] = any(map(is_pair, interactions(result)))
            found[f"true null: {key}"] = bool(log_p <= needed)
    return dict(sorted(found.items(), key=lambda item: not item[0].startswith("false")))


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(COHORTS)))
@click.option("--runs", default=100)
@click.option("--first-seed", default=0)
@click.option("--plant/--no-plant", default=True, help="Plant one true pair in each cohort.")
@click.option("--workers", type=int)
def main(names, runs, first_seed, plant, workers):
    """The percent of runs with a false interaction, and in which a planted pair is found."""
    with ProcessPoolExecutor(thread_count(workers)) as processes:
        columns = []
        for name in names or COHORTS:
            seeds = range(first_seed, first_seed + runs)
            table = pd.DataFrame(processes.map(partial(trial, name, planting=plant), seeds))
            if columns != list(table):
                header("cohort", *(columns := list(table)))
            row(COHORTS[name][0], *(f"{100 * share:.3g}" for share in table.mean()))
