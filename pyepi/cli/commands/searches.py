"""The exhaustive searches, and the score of one set."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import pyepi
from pyepi.cli import common

if TYPE_CHECKING:
    from pyepi import Dataset, Result


def _numbers(context: click.Context, option: click.Parameter, text: str | None) -> Any:
    return text and [click.FLOAT(word, option, context) for word in text.split(",")]


alpha = click.option("--alpha", default=54.0, help="Strength of the prior in the Bayes factor.")
threshold = click.option("--threshold", default=0.2, help="The least interaction power.")
prior = click.option(
    "--prior",
    metavar="P0,P1,...",
    callback=_numbers,
    help="For BNPP: the prior of one model of 0, 1, ... variables.",
)


@common.method_command("exhaustive-igain")
@click.option("--max-order", default=3, help="The largest set.")
@threshold
@alpha
@prior
@common.top
@common.paper
@common.checkpoint
@common.shard
@common.scheduler
def exhaustive_igain(data: Dataset, **options: Any) -> Result:
    """Examine every set of variables for interaction."""
    return pyepi.exhaustive_igain(data, **options)


@common.method_command("scan")
@click.option("--order", default=2, help="The size of the sets.")
@click.option(
    "--statistic",
    type=click.Choice(["g2", "bdeu", "boost"], case_sensitive=False),
    default="g2",
    help="boost ranks pairs by interaction alone; the others count main effects too.",
)
@common.names_option("--variables", "Search only these: a,b,c or @FILE.")
@common.names_option("--against", "Search --variables against these.")
@alpha
@prior
@common.top
@common.paper
@common.checkpoint
@common.shard
@common.scheduler
def scan(data: Dataset, **options: Any) -> Result:
    """Rank every set of one size by G², Bayes factor or BOOST."""
    return pyepi.scan(data, **options)


@common.method_command("score")
@common.names_option("--variables", "The members of the set.", required=True)
@alpha
@prior
@common.paper
def score(data: Dataset, threads: int | None, progress: bool, **options: Any) -> Result:
    """Give every score and test of one set."""
    return pyepi.score(data, **options)


@click.command()
@click.argument("shards", nargs=-1, required=True, type=click.Path(path_type=Path))
@common.out
@common.quiet
def merge(shards: tuple[Path, ...], out: Path | None, quiet: bool) -> None:
    """Join the shards of a search."""
    common.check_out(out, {str(path): path for path in shards})
    common.emit(pyepi.merge(shards), out, quiet)


@common.method_command("mdr")
@click.option("--max-order", default=2, help="The largest set.")
@click.option("--folds", default=10, help="Of the cross-validation.")
@click.option("--filter", type=int, metavar="N", help="Search only ReliefF's best N variables.")
@click.option("--permutations", default=0, help="For a permutation test of the whole procedure.")
@common.top
@common.seed
@common.paper
@common.checkpoint
@common.scheduler
def mdr(data: Dataset, **options: Any) -> Result:
    """Multifactor dimensionality reduction, cross-validated."""
    return pyepi.mdr(data, **options)


def _beam_command(name: str, text: str, rows: int, *more: Any) -> click.Command:
    def function(data: Dataset, **options: Any) -> Result:
        result: Result = getattr(pyepi, name.replace("-", "_"))(data, **options)
        return result

    function.__doc__ = text
    options = [
        click.option("--max-order", default=5, help="The largest set."),
        click.option("--seeds", default=1000, help="Start a beam at this many best variables."),
        click.option("--candidates", type=int, help="Add only from this many best variables."),
        click.option("--top", default=rows, help="How many rows to report."),
    ]
    for option in reversed([*options, *more, alpha, prior, common.paper]):
        option(function)
    return common.method_command(name)(function)


mbs_igain = _beam_command("mbs-igain", "Grow interactions from the best variables.", 100, threshold)
mbs = _beam_command("mbs", "Grow high-scoring sets from the best variables.", 100)
regal = _beam_command("regal", "Repeat MBS, each time without the best set found.", 10)
leap = _beam_command("leap", "REGAL, choosing sets by BNPP.", 10)
