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
    return text and [click.FLOAT.convert(word, option, context) for word in text.split(",")]


def _names(context: click.Context, option: click.Parameter, text: str | None) -> Any:
    if text is None:
        return None
    words = text.split(",")
    if text.startswith("@"):
        words = Path(text[1:]).read_text(encoding="utf-8-sig", errors="replace").splitlines()
    return [word.strip() for word in words if word.strip()]


def names_option(flag: str, help: str, required: bool = False) -> Any:
    return click.option(flag, metavar="A,B|@FILE", callback=_names, required=required, help=help)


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
@names_option("--variables", "Search only these.")
@names_option("--against", "Search --variables against these.")
@alpha
@prior
@common.top
@common.paper
def scan(data: Dataset, **options: Any) -> Result:
    """Rank every set of one size by G², Bayes factor or BOOST."""
    return pyepi.scan(data, **options)


@common.method_command("score")
@names_option("--variables", "The members of the set.", required=True)
@alpha
@prior
@common.paper
def score(data: Dataset, threads: int | None, progress: bool, **options: Any) -> Result:
    """Give every score and test of one set."""
    return pyepi.score(data, **options)
