"""How often a search of noise gives a false verdict, and how often a p-value is tiny."""

import math

import click
import numpy as np

import pyepi
from benchmarks.shared.measure import header, row

STUDIES = {
    "even classes": {},
    "2% cases": {"cases": 40, "controls": 1960},
    "MAF 0.01 to 0.1": {"noise_maf": (0.01, 0.1)},
    "MAF 0.5": {"noise_maf": (0.5, 0.5)},
    "5% missing": {"missing": 0.05},
    "146 samples": {"cases": 96, "controls": 50},
}
SEARCHES = {  # the number of SNPs, and the search
    "Exhaustive-IGain to order 5": (15, lambda data: pyepi.exhaustive_igain(data, max_order=5)),
    "BOOST": (500, lambda data: pyepi.scan(data, statistic="boost", top=10)),
    "G², triples": (60, lambda data: pyepi.scan(data, order=3, top=10)),
}


TAILS = {
    "MAF 0.01 to 0.1": {"noise_maf": (0.01, 0.1)},
    "20 cases": {"cases": 20, "controls": 1980},
    "146 samples": {"cases": 96, "controls": 50},
    "400 samples": {"cases": 200},
}
LEVELS, TAIL_SNPS = (1e-5, 1e-6, 1e-7), 1000

main = click.Group()


@main.command()
@click.argument("runs", default=400)
def tail(runs):
    """How many null pairs have a tiny p-value, by each test of their own tables."""
    header("noise", "test", *(f"below {level:g}" for level in LEVELS))
    row("due", "", *(f"{runs * math.comb(TAIL_SNPS, 2) * level:,.0f}" for level in LEVELS))
    for name, design in TAILS.items():
        data, rng = (
            pyepi.simulate.sample(None, snps=TAIL_SNPS, **design).data,
            np.random.default_rng(0),
        )
        for statistic, test in {"boost": "interaction", "g2": "joint"}.items():
            found = []
            for _ in range(runs):
                shuffled = data.with_target(rng.permutation(data.y))
                hits = pyepi.scan(shuffled, statistic=statistic, background=False, threads=1)
                found += list(hits.columns[f"p_{test}"])
            row(name, test, *(f"{np.count_nonzero(np.less(found, level)):,}" for level in LEVELS))


@main.command()
@click.argument("runs", default=200)
def verdicts(runs):
    """The percent of searches with any interaction / any association."""
    header("noise", *(f"{name}, {snps} SNPs" for name, (snps, _) in SEARCHES.items()))
    for name, design in STUDIES.items():
        cells = []
        for snps, search in SEARCHES.values():
            studies = (
                pyepi.simulate.sample(None, snps=snps, seed=s, **design) for s in range(runs)
            )
            verdicts = [set(search(data).columns["evidence"]) for data, _ in studies]
            counts = [sum(kind in v for v in verdicts) for kind in ("interaction", "association")]
            cells.append(" / ".join(f"{100 * count / runs:.1f}" for count in counts))
        row(name, *cells)
