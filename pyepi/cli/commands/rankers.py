"""The filters, the Relief methods and evaporative cooling."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

import pyepi
from pyepi.cli import common

if TYPE_CHECKING:
    from pyepi.data.dataset import Dataset
    from pyepi.result import Result

keep = click.option("--keep", default=100, help="How many variables to end with.")
neighbors = click.option(
    "--neighbors",
    type=float,
    help="How many to take from each class, or what share of it.  [default: 0.2; with --paper, 10]",
)
ANCHORS = "Seek the neighbours of only this many samples."
anchors = click.option("--anchors", type=int, help=f"{ANCHORS}  [default: all]")
refit_anchors = click.option("--anchors", type=int, help=f"{ANCHORS}  [default: at most 5000]")
BATCH = "The share of the variables to remove in a step; 0 removes one."


@common.method_command("chi-square")
@common.paper
def chi_square(data: Dataset, paper: bool, **_: Any) -> Result:
    """Rank variables, each alone, by chi-square."""
    return pyepi.chi_square(data, paper=paper)


@common.method_command("mutual-information")
@common.paper
def mutual_information(data: Dataset, paper: bool, **_: Any) -> Result:
    """Rank variables, each alone, by scaled mutual information."""
    return pyepi.mutual_information(data, paper=paper)


@common.method_command("relieff")
@neighbors
@anchors
@common.paper
@common.seed
def relieff(data: Dataset, **options: Any) -> Result:
    """Rank variables by ReliefF, which sees interactions without a search."""
    return pyepi.relieff(data, **options)


@common.method_command("multisurf")
@anchors
@common.paper
@common.seed
def multisurf(data: Dataset, **options: Any) -> Result:
    """Rank variables by MultiSURF: ReliefF with no number of neighbours."""
    return pyepi.multisurf(data, **options)


@common.method_command("iterated-relieff")
@keep
@neighbors
@click.option("--batch", type=float, help=f"{BATCH}  [default: 0.1; with --paper, 0]")
@refit_anchors
@common.trace
@common.paper
@common.seed
def iterated_relieff(data: Dataset, **options: Any) -> Result:
    """Drop the variables that ReliefF ranks worst, and refit (TuRF)."""
    return common.traced(pyepi.iterated_relieff, data, **options)


@common.method_command("evaporative-cooling")
@keep
@neighbors
@click.option(
    "--batch", type=float, help=f"{BATCH}  [default: 0.1, then 0 near the end; with --paper, 0]"
)
@refit_anchors
@common.trace
@common.paper
@common.seed
def evaporative_cooling(data: Dataset, **options: Any) -> Result:
    """Select variables by ReliefF and mutual information together."""
    return common.traced(pyepi.evaporative_cooling, data, **options)
