"""What to tell the user about a data set that a command wrote."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pyepi.data.dataset import Dataset


def how_to_read(data: Dataset, path: Path) -> str:
    """A sentence with the options that give the outcome again. Empty if none are needed."""
    from pyepi.io import bed_writer, outcome_columns

    if path.suffix == ".bed":
        options = bed_writer.read_options(data, path)
    else:
        options = outcome_columns.read_options(data)
    types = options.pop("types", {})
    words = [word for name, value in options.items() for word in (f"--{name}", str(value))]
    for column, kind in types.items():
        words += ["--type", f"{column}={kind}"]
    return f"Read it as: {shlex.join([str(path), *words])}" if words else ""
