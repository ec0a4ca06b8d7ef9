"""`pyepi describe`."""

import sys
from pathlib import Path
from typing import Any

import click

import pyepi
from pyepi.cli import common, inputs
from pyepi.cli.help import Sectioned


@click.command(cls=Sectioned, late=inputs.read_options)
@common.out
@common.quiet
def describe(out: Path | None, quiet: bool, **options: Any) -> None:
    """Show each column's role, type, range, missing share and bins. It needs no target."""
    common.check_out(out, options)
    arguments = inputs.read_arguments(options)
    result = pyepi.describe(arguments.pop("file"), **arguments)
    if out is None and sys.stdout.isatty():
        click.echo(result)
    else:
        common.emit(result, out, quiet)
