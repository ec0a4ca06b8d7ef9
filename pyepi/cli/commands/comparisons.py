"""The methods that DASSO-MB was published against."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

import pyepi
from pyepi.cli import common

if TYPE_CHECKING:
    from pyepi.data.dataset import Dataset
    from pyepi.result import Result


@common.method_command("beam")
@click.option("--level", type=float, help="Of the B tests.  [default: 0.05; with --paper, 0.1]")
@click.option(
    "--group-prior", default=0.01, help="Of a marker acting alone, and of it acting jointly."
)
@click.option("--max-order", default=5, help="The largest interacting group.")
@click.option("--iterations", type=int, help="Steps of the chain.  [default: by the data's size]")
@common.paper
@common.seed
def beam(data: Dataset, **options: Any) -> Result:
    """Partition markers by MCMC, and test them with the B statistic (BEAM)."""
    return pyepi.beam(data, **options)


@common.method_command("step-plr")
@click.option("--max-terms", default=5, help="How many forward steps.")
@click.option("--penalty", default=1e-4, help="The weight of the squared coefficients.")
@common.paper
def step_plr(data: Dataset, **options: Any) -> Result:
    """Select terms by stepwise penalised logistic regression (stepPLR)."""
    return pyepi.step_plr(data, **options)


@common.method_command("swsfs")
@click.option(
    "--classifier", type=click.Choice(["svm", "forest"]), default="svm", help="What predicts."
)
@click.option("--window", default=20, help="Stop when this many more variables have not helped.")
@click.option("--max-samples", default=5000, help="The most samples that the classifier sees.")
@common.paper
@common.seed
def swsfs(data: Dataset, **options: Any) -> Result:
    """Select the top variables that a classifier predicts best from (SWSFS)."""
    return pyepi.swsfs(data, **options)
