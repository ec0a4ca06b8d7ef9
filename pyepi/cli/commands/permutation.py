"""`pyepi permutation-test`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import pyepi
from pyepi.cli import common

if TYPE_CHECKING:
    from pyepi import Dataset, Result

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@common.method_command("permutation-test")
@click.option("--hits", required=True, type=_FILE, help="What a search saved with --out NAME.json.")
@click.option(
    "--test",
    type=click.Choice(["association", "interaction"], case_sensitive=False),
    default="association",
    help="Shuffle the labels, or draw them from a fit of the lower-order effects.",
)
@click.option("--permutations", default=1000, help="The most reruns.")
@common.names_option("--strata", "Move labels only among samples that agree in these columns.")
@click.option("--filter", type=_FILE, help="The .json of the filter that chose what was searched.")
@common.seed
@common.scheduler
def permutation_test(data: Dataset, hits: Path, **options: Any) -> Result:
    """Rerun a saved search under a null, for search-wide p-values.

    \b
      pyepi scan study.bed --out hits.json
      pyepi permutation-test study.bed --hits hits.json --test interaction
    """
    common.check_out(click.get_current_context().params["out"], {"filter": options["filter"]})
    return pyepi.permutation_test(data, hits, **options)
