"""`pyepi permutation-test`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

import pyepi
from pyepi.cli import common
from pyepi.cli.options import EXISTING_FILE

if TYPE_CHECKING:
    from pyepi import Dataset, Result


@common.method_command(
    "permutation-test",
    result={
        "flags": "--hits",
        "type": EXISTING_FILE,
        "help": "What a search saved with --out NAME.json.",
    },
    strata={"type": list, "help": "Move labels only among samples that agree in these columns."},
    filter={"type": EXISTING_FILE, "help": "The .json of the filter that chose what was searched."},
)
def permutation_test(data: Dataset, **options: Any) -> Result:
    """Rerun a saved search under a null, for search-wide p-values.

    \b
      pyepi scan study.bed --out hits.json
      pyepi permutation-test study.bed --hits hits.json --test interaction
    """
    common.check_out(click.get_current_context().params["out"], {"filter": options["filter"]})
    return pyepi.permutation_test(data, **options)
