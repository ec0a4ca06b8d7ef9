import click

import pyepi
from pyepi.cli import common


@click.command()
@common.seed
def demo(seed: int) -> None:
    """Hide a three-way interaction in a simulated study, and find it."""
    model = pyepi.simulate.pure(order=3, heritability=0.04, maf=0.3, prevalence=0.3)
    data, truth = pyepi.simulate.sample(model, cases=1000, controls=1000, snps=500, seed=seed)
    click.echo(f"Simulated {data}\nHidden among them: {' × '.join(sorted(truth.sets[0]))}.\n")
    click.echo(pyepi.exhaustive_igain(data, progress=True))
