"""How often the rankers select every true locus.

The table `methods` is the comparison of McKinney et al. 2007. The table `neighbors` is what the
default was chosen by.
"""

from functools import partial

import click

import pyepi
from pyepi import simulate

STUDIES = {  # model, cases, controls, SNPs, how many to keep
    "xor": (simulate.xor, 500, 500, 1500, 100),
    "zz": (simulate.zz, 500, 500, 1500, 100),
    "weak-main-5%": (partial(simulate.weak_main, heritability=0.05), 500, 500, 1500, 100),
    "weak-main-10%": (partial(simulate.weak_main, heritability=0.1), 500, 500, 1500, 100),
    "pure-pair": (partial(simulate.pure, order=2, heritability=0.1, maf=0.2), 500, 500, 1500, 100),
    "pure-triple": (partial(simulate.pure, order=3, heritability=0.1, maf=0.4), 800, 800, 50, 10),
    "narrow-pair": (partial(simulate.pure, order=2, heritability=0.025, maf=0.2), 400, 400, 20, 4),
    "xor-small": (simulate.xor, 73, 73, 200, 20),
    "xor-10%-cases": (simulate.xor, 150, 1350, 1500, 100),
}
METHODS = {
    "chi-square": pyepi.chi_square,
    "information": pyepi.mutual_information,
    "ReliefF": pyepi.relieff,
    "MultiSURF": pyepi.multisurf,
    "iterated": pyepi.iterated_relieff,
    "cooling": pyepi.evaporative_cooling,
    "cooling, paper": partial(pyepi.evaporative_cooling, paper=True),
}
NEIGHBORS = {
    f"{name} {k}": partial(method, neighbors=k)
    for name, method in (("ReliefF", pyepi.relieff), ("iterated", pyepi.iterated_relieff))
    for k in (10, 0.02, 0.05, 0.1, 0.2, 0.4)
}


@click.command()
@click.argument("table", type=click.Choice(["methods", "neighbors"]))
@click.argument("runs", default=100)
@click.argument("studies", nargs=-1, type=click.Choice(STUDIES), metavar="[STUDY]...")
def main(table: str, runs: int, studies: tuple[str, ...]) -> None:
    methods = {"methods": METHODS, "neighbors": NEIGHBORS}[table]
    first_seed = 0 if table == "methods" else 10_000  # the choice is judged on other data
    print("study", *methods, sep=" | ")
    for study in studies or STUDIES:
        make, cases, controls, snps, keep = STUDIES[study]
        model, found = make(), dict.fromkeys(methods, 0)
        for seed in range(first_seed, first_seed + runs):
            data, truth = simulate.sample(
                model, cases=cases, controls=controls, snps=snps, seed=seed
            )
            for name, method in methods.items():
                found[name] += set(truth.sets[0]) <= set(method(data, keep=keep).selected)
        print(study, *(f"{count / runs:.0%}" for count in found.values()), sep=" | ", flush=True)
