"""`pyepi follow-up` and `pyepi replicate`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import pyepi
from pyepi.cli import common
from pyepi.cli.inputs import load

if TYPE_CHECKING:
    from pyepi.data.dataset import Dataset
    from pyepi.result import Result

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
pcs = click.option(
    "--pcs",
    type=int,
    help="How many principal components to adjust for.  [default: those that show structure]",
)


@common.method_command("follow-up")
@click.option("--hits", required=True, type=_FILE, help="What a search saved with --out.")
@pcs
@click.option("--window", default=1_000_000, help="SNPs this close, in bp, are one locus.")
@click.option("--tests", type=float, help="The Bonferroni multiplier.  [default: the search's]")
@click.option("--top", default=100, help="How many of the hits to follow up.")
@common.seed
def follow_up(data: Dataset, hits: Path, **options: Any) -> Result:
    """Refit saved hits with covariates, and reduce them to independent findings.

    With --out findings.tsv, each finding's cells and odds ratios go to findings.cells.tsv.

    \b
      pyepi follow-up study.bed --hits hits.tsv --covariates SEX --out findings.tsv
    """
    from pyepi.followup import cells
    from pyepi.io.output import save_table

    given = click.get_current_context().params
    out = given["out"]
    is_table = out and out.suffix.lower() != ".json" and (out.is_file() or not out.exists())
    beside = cells.path_beside(out) if is_table else None
    for path in (out, beside):
        common.check_out(path, {name: value for name, value in given.items() if name != "out"})
    findings = pyepi.follow_up(data, hits, **options)
    if beside:
        save_table(findings.details["cells"], beside)
    return findings


@common.method_command("replicate")
@click.option("--hits", required=True, type=_FILE, help="What follow-up saved.")
@click.option(
    "--discovery",
    type=_FILE,
    help="The first cohort, read with the same options as FILE. --hits may then be any search's.",
)
@pcs
@click.option("--top", type=int, help="Test this many findings.  [default: the significant ones]")
@common.seed
def replicate(data: Dataset, hits: Path, discovery: Path | None, **options: Any) -> Result:
    """Test saved findings in a second cohort, FILE.

    \b
      pyepi replicate cohort2.bed --hits findings.tsv
    """
    from pyepi.followup import cells

    given = click.get_current_context().params
    inputs = {"hits": hits, "cells": cells.path_beside(hits), "discovery": discovery}
    common.check_out(given["out"], inputs)
    first = load(given | {"file": discovery}) if discovery else None
    return pyepi.replicate(data, hits, discovery=first, **options)
