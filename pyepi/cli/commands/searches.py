"""The searches for sets, the merging of their shards, and the score of one set."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import pyepi
from pyepi.cli import common
from pyepi.cli.help import Sectioned

if TYPE_CHECKING:
    from pyepi import Dataset, Result


@common.method_command("exhaustive-igain")
def exhaustive_igain(data: Dataset, **options: Any) -> Result:
    """Examine every set of variables for interaction."""
    return pyepi.exhaustive_igain(data, **options)


@common.method_command("scan", variables="Search only these: a,b,c or @FILE.", out=None)
def scan(data: Dataset, **options: Any) -> Result:
    """Rank every set of one size, by an adjusted test or by its counts."""
    out = click.get_current_context().params["out"]
    if options["max_p"] is not None and options["top"] is None:  # the rows go out as they come
        if out is None and not sys.stdout.isatty():
            options["out"] = sys.stdout
        elif out is not None and out.suffix.lower() not in (".json", ".xlsx"):
            options["out"] = out
    return pyepi.scan(data, **options)


@common.method_command("score", variables="The members of the set: a,b,c or @FILE.")
def score(data: Dataset, **options: Any) -> Result:
    """Give every score and test of one set."""
    return pyepi.score(data, **options)


@click.command(cls=Sectioned)
@click.argument("shards", nargs=-1, required=True, type=click.Path(path_type=Path))
@common.out
@common.quiet
def merge(shards: tuple[Path, ...], out: Path | None, quiet: bool) -> None:
    """Join the shards of a search."""
    common.check_out(out, {str(path): path for path in shards})
    common.emit(pyepi.merge(shards), out, quiet)


@common.method_command("mdr")
def mdr(data: Dataset, **options: Any) -> Result:
    """Multifactor dimensionality reduction, cross-validated."""
    return pyepi.mdr(data, **options)


@common.method_command("mbs-igain")
def mbs_igain(data: Dataset, **options: Any) -> Result:
    """Grow interactions from the best variables."""
    return pyepi.mbs_igain(data, **options)


@common.method_command("mbs")
def mbs(data: Dataset, **options: Any) -> Result:
    """Grow high-scoring sets from the best variables."""
    return pyepi.mbs(data, **options)


@common.method_command("regal")
def regal(data: Dataset, **options: Any) -> Result:
    """Repeat MBS, each time without the best set found."""
    return pyepi.regal(data, **options)


@common.method_command("leap")
def leap(data: Dataset, **options: Any) -> Result:
    """REGAL, choosing sets by BNPP."""
    return pyepi.leap(data, **options)
