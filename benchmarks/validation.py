"""False interactions on cohorts like real ones, and what allowing for them costs in power.

The cohorts that use public data find it through PYEPI_TEST_DATA.
"""

import json
import math
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import click
import numpy as np
import pandas as pd

import pyepi
from benchmarks.shared import cohorts
from benchmarks.shared.measure import header, row
from pyepi.data import planes
from pyepi.inference.adjustment import Adjustment
from pyepi.inference.background import fit_background
from pyepi.inference.refit import Refitter
from pyepi.runtime.pool import thread_count, within_threads

COHORTS = {
    make.__name__: (title, make) for title, make in (cohorts.SIMULATED | cohorts.PUBLIC).items()
}
TRIPLES = 100  # variables, up to which Exhaustive-IGain goes beyond pairs
MARGIN = 8  # of a planted pair's expected statistic over ln of the number of pairs, times two
PROXY_R2 = 0.3


def igain(data, **how):
    return pyepi.exhaustive_igain(data, max_order=3 if data.n_variables <= TRIPLES else 2, **how)


def study(data, **how):
    """Without QC, so that the study and the true null have the same samples and variables."""
    return pyepi.run_study(data, budget=0.01, qc=False, **how)


SEARCHES = {"study": study, "IGain": igain, "BOOST": partial(pyepi.scan, statistic="boost")}


def interactions(result):
    rows = zip(result.columns["variables"], result.columns["evidence"], strict=True)
    return [members for members, evidence in rows if evidence == "interaction"]


def false_findings(name, seed):
    """Whether each search reports an interaction, and whether BOOST does by the tables alone."""
    cohort = COHORTS[name][1](np.random.default_rng([seed, 0]))
    data, _ = cohort.draw(np.zeros(len(cohort.values)))
    searches = SEARCHES | {"tables": partial(SEARCHES["BOOST"], background=False)}
    return {key: bool(interactions(search(data, threads=1))) for key, search in searches.items()}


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
    """ln p of the pair's interaction, given the true terms and the true relationships alone."""
    if truth:
        data = data.adjusted_for(pd.DataFrame(truth))
    background = fit_background(data, Adjustment(0, kinship, main_effects=False, threads=threads))
    return Refitter(background).models(tuple(pair))[1].interaction().log_p


def found_pair(name, seed):
    """Whether each search reports the pair or its proxies, and whether the true null would."""
    rng = np.random.default_rng([seed, 1])
    cohort = COHORTS[name][1](rng)
    pair, log_odds = planted(cohort, rng)
    data, truth = cohort.draw(log_odds)
    log_p = known_null(data, pair, truth, cohort.kinship, threads=1)

    def is_pair(members):
        if len(members) != 2:
            return False
        codes = data.codes([*pair, *data.index(members)]).T
        values = cohorts.centred(np.where(codes == planes.MISSING, np.nan, codes))
        close = np.corrcoef(values.T)[:2, 2:] ** 2 > PROXY_R2
        return bool(close.diagonal().all() or close[::-1].diagonal().all())

    found = {}
    for key, search in SEARCHES.items():
        result = search(data, threads=1)
        found[key] = any(map(is_pair, interactions(result)))
        if key == "study":
            needed = result.provenance["analysed"]["log10_thresholds"][1] * math.log(10)
        else:
            orders = result.provenance["options"].get("max_order", 2) - 1
            needed = math.log(0.05 / orders / math.comb(data.n_variables, 2))
        found[f"{key}, true null"] = bool(log_p <= needed)
        if key == "IGain":  # its published score may leave the pair off the list, whatever the null
            listed = any(map(is_pair, result.columns["variables"]))
            found["IGain, true null and listed"] = bool(log_p <= needed) and listed
    return found


@click.command()
@click.argument("part", type=click.Choice(["false", "price"]))
@click.argument("names", nargs=-1, type=click.Choice(list(COHORTS)))
@click.option("--runs", default=100)
@click.option("--first-seed", default=0)
@click.option("--workers", type=int)
@click.option("--keep", type=Path, help="Add each cohort's runs to this file, as a line of JSON.")
def main(part, names, runs, first_seed, workers, keep):
    """The percent of runs with a false interaction, or in which a planted pair is found."""
    trial = false_findings if part == "false" else found_pair
    with ProcessPoolExecutor(thread_count(workers)) as processes:
        for place, name in enumerate(names or COHORTS):
            seeds = range(first_seed, first_seed + runs)
            table = pd.DataFrame(processes.map(partial(trial, name), seeds))
            if not place:
                header("cohort", *table)
            row(COHORTS[name][0], *(f"{100 * share:.3g}" for share in table.mean()))
            if keep:
                with keep.open("a") as file:
                    print(
                        json.dumps({"part": part, "cohort": name} | table.to_dict("list")),
                        file=file,
                    )
