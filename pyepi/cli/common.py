"""What the commands that run a method on a file share."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import pyepi
from pyepi.cli.help import Sectioned
from pyepi.cli.inputs import INPUT_OPTIONS, listed_names, load
from pyepi.errors import InputError, import_extra

if TYPE_CHECKING:
    from pyepi.data.dataset import Dataset
    from pyepi.result import Result

paper = click.option("--paper", is_flag=True, help="Run the method exactly as published.")
seed = click.option("--seed", default=0, help="Seed of the random choices.")
top = click.option("--top", default=100, help="How many rows to report.")
threads = click.option("--threads", type=int, help="How many threads.  [default: all cores]")
trace = click.option(
    "--trace", type=click.Path(path_type=Path), help="Write each step of the method to this file."
)
quiet = click.option("--quiet", "-q", is_flag=True, help="No messages and no progress.")
out = click.option(
    "--out",
    "-o",
    type=click.Path(path_type=Path),
    help="Write to this file: a table (.tsv or .csv), or the whole result (.json).",
)


def _names(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> Any:
    context.meta.setdefault("lists", {})[option.name] = values  # --out must not replace an @FILE
    return listed_names(values) if values else None


def names_option(flag: str, text: str, required: bool = False) -> Any:
    """Names as a,b,c or @FILE. The option may be repeated."""
    return click.option(
        flag, metavar="NAMES", multiple=True, callback=_names, required=required, help=text
    )


def _shard(context: click.Context, option: click.Parameter, text: str | None) -> Any:
    parts = re.fullmatch(r"(\d+)/(\d+)", text or "")
    if text is not None and not parts:
        raise click.BadParameter("write it as 3/10, for the third of ten.")
    return parts and tuple(map(int, parts.groups()))


def _client(context: click.Context, option: click.Parameter, address: str | None) -> Any:
    if address is None:
        return None
    distributed = import_extra("distributed", "dask", "--scheduler")
    try:
        return context.with_resource(distributed.Client(address, timeout=10))
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}. Is it running?") from error


scheduler = click.option(
    "--scheduler", "client", metavar="ADDRESS", callback=_client, help="Run on a Dask cluster."
)
checkpoint = click.option(
    "--checkpoint",
    type=click.Path(path_type=Path),
    help="Save progress in this file. The same command resumes from it.",
)
shard = click.option(
    "--shard",
    metavar="I/N",
    callback=_shard,
    help="Search the I-th of N equal parts. Save each as .json, for `pyepi merge`.",
)


def method_command(name: str) -> Callable[[Callable[..., Result]], click.Command]:
    """Make a command of ``function(data, **options)``, which also gets `threads` and `progress`.

    The command reads the file, runs the function, and writes the result.
    """

    def decorate(function: Callable[..., Result]) -> click.Command:
        def run(out: Path | None, quiet: bool, **options: Any) -> None:
            inputs = {str(option.name): options.pop(str(option.name)) for option in INPUT_OPTIONS}
            check_out(out, inputs | click.get_current_context().meta.get("lists", {}))
            if options.get("shard") and not (out and out.suffix.lower() == ".json"):
                raise InputError("A shard is saved whole, for `pyepi merge`. Add --out NAME.json.")
            if (saved := options.get("checkpoint")) and out and saved.resolve() == out.resolve():
                raise InputError("--checkpoint and --out need a file each.")
            data = load(inputs)
            if not quiet:
                click.echo(data, err=True)
            emit(function(data, progress=not quiet, **options), out, quiet)

        command = out(quiet(threads(click.command(name, cls=Sectioned)(function))))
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
    given = [
        v for value in inputs.values() for v in (value if isinstance(value, tuple) else [value])
    ]
    read = [Path(str(value).removeprefix("@")) for value in given if isinstance(value, str | Path)]
    genotypes = re.fullmatch(r"\.(bed|bim|t?fam|pgen|pvar|psam|t?ped|map)", out.suffix.lower())
    if genotypes or out.resolve() in [path.resolve() for path in read]:
        raise InputError(f"--out {out} would overwrite your data. Choose another name.")


def emit(result: Result, out: Path | None, quiet: bool) -> None:
    """A terminal gets the summary and the first rows; a file or a pipe gets the whole table."""
    from pyepi.io.output import save_table, write_table

    if out is None and sys.stdout.isatty():
        click.echo(f"\n{result}")
        if not quiet:
            click.echo("\nAdd --out FILE to save every row and column.", err=True)
        return
    if out is None:
        write_table(result.columns, sys.stdout)
    elif out.suffix.lower() == ".json":
        pyepi.save(result, out)
    else:
        save_table(result.columns, out)
    if not quiet:
        written = f"\n\nWrote {len(result):,} rows to {out}."
        click.echo(f"\n{result}{written}" if out else result.summary, err=True)


def traced(
    method: Callable[..., Result], data: Dataset, trace: Path | None, **options: Any
) -> Result:
    """Run a method, and write its trace if that was asked for."""
    inputs = dict(click.get_current_context().params)
    out, _ = inputs.pop("out"), inputs.pop("trace")
    if trace and out and trace.resolve() == out.resolve():
        raise InputError(f"--trace and --out both name {out}. Give each its own file.")
    check_out(trace, inputs)
    result = method(data, **options)
    if trace:
        emit(pyepi.Result(result.details["trace"], "", {}), trace, quiet=True)
    return result
