"""What the commands that run a method on a file share."""

from __future__ import annotations

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pyepi.cli.inputs import INPUT_OPTIONS, load
from pyepi.errors import InputError

if TYPE_CHECKING:
    from pyepi.result import Result

paper = click.option("--paper", is_flag=True, help="Run the method exactly as published.")
seed = click.option("--seed", default=0, help="Seed of the random choices.")
top = click.option("--top", default=100, help="How many rows to report.")
threads = click.option("--threads", type=int, help="How many threads.  [default: all cores]")
quiet = click.option("--quiet", "-q", is_flag=True, help="No messages and no progress.")
out = click.option(
    "--out",
    "-o",
    type=click.Path(path_type=Path),
    help="Write the table to this TSV (or .csv) file, not to standard output.",
)


def method_command(name: str) -> Callable[[Callable[..., Result]], click.Command]:
    """Make a command of ``function(data, **options)``, which also gets `threads` and `progress`.

    The command reads the file, runs the function, and writes the result.
    """

    def decorate(function: Callable[..., Result]) -> click.Command:
        def run(out: Path | None, quiet: bool, **options: Any) -> None:
            inputs = {str(option.name): options.pop(str(option.name)) for option in INPUT_OPTIONS}
            check_out(out, inputs)
            data = load(inputs)
            if not quiet:
                click.echo(data, err=True)
            emit(function(data, progress=not quiet, **options), out, quiet)

        command = out(quiet(threads(click.command(name)(function))))
        command.params += INPUT_OPTIONS
        command.callback = run
        return command

    return decorate


def check_out(out: Path | None, inputs: dict[str, Any]) -> None:
    """Refuse a path that cannot be written, or that is one of the inputs."""
    from pyepi.io.output import check_writable

    if out is None:
        return
    check_writable(out)
    if not out.is_file():
        return
    read = [Path(value) for value in inputs.values() if isinstance(value, str | Path)]
    genotypes = (
        ".bed",
        ".bim",
        ".fam",
        ".pgen",
        ".pvar",
        ".psam",
        ".ped",
        ".map",
        ".tped",
        ".tfam",
    )
    if out.suffix.lower() in genotypes or any(p.is_file() and out.samefile(p) for p in read):
        raise InputError(f"--out {out} would overwrite your data. Choose another name.")


def emit(result: Result, out: Path | None, quiet: bool) -> None:
    """A terminal gets the summary and the first rows; a file or a pipe gets the whole table."""
    from pyepi.io.output import atomic, write_table

    if out is None and sys.stdout.isatty():
        click.echo(f"\n{result}")
        if not quiet:
            click.echo("\nAdd --out FILE to save every row and column.", err=True)
        return
    if out is None:
        write_table(result.columns, sys.stdout)
    else:
        with atomic(out) as file:
            write_table(result.columns, file, "," if out.suffix.lower() == ".csv" else "\t")
    if not quiet:
        written = f"\n\nWrote {len(result):,} rows to {out}."
        click.echo(f"\n{result}{written}" if out else result.summary, err=True)
