"""How often a search of noise gives a false verdict: the table in docs/results.md."""

import click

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


@click.command()
@click.argument("runs", default=200)
def main(runs):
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
