"""`pyepi follow-up` and `pyepi replicate`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import pyepi
from pyepi.cli import common
from pyepi.cli.inputs import load
from pyepi.cli.options import EXISTING_FILE

if TYPE_CHECKING:
    from pyepi.data.dataset import Dataset
    from pyepi.result import Result

TABLES = ("cells", "members", "contrasts", "subgroups")  # that are saved beside the findings


@common.method_command(
    "follow-up",
    hits={"type": EXISTING_FILE, "help": "What a search saved with --out."},
    genes={"type": EXISTING_FILE},
    covariates=None,  # they come with the data
)
def follow_up(data: Dataset, hits: Path, **options: Any) -> Result:
    """Refit saved hits with covariates, and reduce them to independent findings.

    With --out findings.tsv, each finding's cells and odds ratios go to findings.cells.tsv, its
    alleles and genes to findings.members.tsv, and its interaction's size to findings.contrasts.tsv.

    \b
      pyepi follow-up study.bed --hits hits.tsv --covariates SEX --out findings.tsv
    """
    from pyepi.followup import cells
    from pyepi.io.output import is_stream, save_table
    from pyepi.io.saved import is_ours

    given = click.get_current_context().params
    out = given["out"]
    is_table = out and out.suffix.lower() != ".json" and not is_stream(out)
    beside = {name: cells.path_beside(out, name) for name in TABLES} if is_table else {}
    for path in (out, *beside.values()):
        common.check_out(path, {name: value for name, value in given.items() if name != "out"})
    findings = pyepi.follow_up(data, hits, **options)
    for name, path in beside.items():
        if name in findings.details:
            save_table(findings.details[name], path)
        elif path.is_file() and is_ours(path):  # it would pass for this run's
            path.unlink()
    return findings


@common.method_command(
    "replicate",
    hits={"type": EXISTING_FILE, "help": "What follow-up saved."},
    discovery={
        "type": EXISTING_FILE,
        "help": "The first cohort, read with the same options as FILE. "
        "--hits may then be any search's.",
    },
    covariates=None,  # they come with the data
    top="Test only this many findings. By default the significant ones, or all if none is.",
)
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
