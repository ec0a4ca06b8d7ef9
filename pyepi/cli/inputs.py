"""The options that say what to read."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import pyepi

if TYPE_CHECKING:
    from pyepi.data.dataset import Dataset

INPUT_OPTIONS: list[click.Parameter] = [
    click.Argument(["file"], type=click.Path(path_type=Path)),
    click.Option(["--target"], metavar="COLUMN", help="The column that holds the outcome."),
]


def load(options: dict[str, Any]) -> Dataset:
    """Read the data, given the values of INPUT_OPTIONS by name."""
    return pyepi.read(options["file"], target=options["target"])
