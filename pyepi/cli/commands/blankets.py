"""The Markov blanket searches and their conditional test."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

import pyepi
from pyepi.cli import common

if TYPE_CHECKING:
    from pyepi.data.dataset import Dataset
    from pyepi.result import Result

level = click.option(
    "--level",
    type=float,
    help="The chance that a step admits noise.  [default: 0.05; with --paper, 0.01 per test]",
)
prune_level = click.option("--prune-level", default=0.01, help="Prune at a p-value above this.")
max_order = click.option("--max-order", default=1, help="2 also finds pairs without main effects.")


@common.method_command("dasso-mb")
@level
@prune_level
@max_order
@click.option(
    "--max-subset",
    type=int,
    help="Prune given subsets up to this size.  [default: 3; with --paper, any]",
)
@common.trace
@common.paper
def dasso_mb(data: Dataset, **options: Any) -> Result:
    """Select the few variables given which no other matters (DASSO-MB)."""
    return common.traced(pyepi.dasso_mb, data, **options)


@common.method_command("iamb")
@level
@prune_level
@max_order
@common.trace
@common.paper
def iamb(data: Dataset, **options: Any) -> Result:
    """Select a Markov blanket, pruning once at the end (IAMB)."""
    return common.traced(pyepi.iamb, data, **options)


@common.method_command("conditional-test")
@common.names_option("--variables", "What to test; several are tested jointly.", required=True)
@common.names_option("--given", "What to condition on.")
@common.paper
def conditional_test(
    data: Dataset, variables: list[str], given: list[str] | None, paper: bool, **_: Any
) -> Result:
    """Test a variable against the target, given other variables."""
    return pyepi.conditional_test(data, variables, given=given or (), paper=paper)
