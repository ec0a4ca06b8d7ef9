"""What the commands that run a method on a file share."""

from __future__ import annotations

import inspect
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

import pyepi
from pyepi.cli.help import Sectioned
from pyepi.cli.inputs import input_options, load
from pyepi.cli.options import Change, options_of
from pyepi.errors import InputError
from pyepi.parameters import SHARED
from pyepi.runtime.progress import announce

if TYPE_CHECKING:
    from pyepi.data.dataset import Dataset
    from pyepi.result import Result

Command = TypeVar("Command", bound=Callable[..., Any] | click.Command)

threads = click.option("--threads", type=int, help=SHARED["threads"].text.strip())
trace = click.option(
    "--trace", type=click.Path(path_type=Path), help="Write each step of the method to this file."
)
quiet = click.option("--quiet", "-q", is_flag=True, help="No messages and no progress.")


def _remember(context: click.Context, option: click.Parameter, force: bool) -> None:
    context.meta["force"] = force


force = click.option(
    "--force",
    is_flag=True,
    expose_value=False,
    callback=_remember,
    help="Let --out replace a file that pyepi did not write.",
)


def out(command: Command) -> Command:
    """The options --out and --force."""
    text = "Write to this file: a table (.tsv, .csv or .xlsx), or the whole result (.json)."
    return click.option("--out", "-o", type=click.Path(path_type=Path), help=text)(force(command))


def method_command(
    name: str, **changes: Change
) -> Callable[[Callable[..., Result]], click.Command]:
    """Make a command of ``function(data, **options)``, for the public method of the same name.

    The command reads the file, runs the function, and writes the result. Its options are the
    method's parameters, with `changes` as for `options_of`.
    """

    def method() -> Callable[..., Result]:
        return getattr(pyepi, name.replace("-", "_"))

    def late() -> list[click.Parameter]:
        # Every command takes --threads, even where its method does not.
        own = [option for option in options_of(method(), changes) if option.name != "threads"]
        return [*input_options(), *own]

    def decorate(function: Callable[..., Result]) -> click.Command:
        def run(out: Path | None, quiet: bool, threads: int | None, **options: Any) -> None:
            inputs = {str(option.name): options.pop(str(option.name)) for option in input_options()}
            lists = click.get_current_context().meta.get("lists", {})
            read = {name: options[name] for name in options.keys() - {"trace", "checkpoint"}}
            check_out(out, inputs | read | lists)
            if options.get("shard") and not (out and out.suffix.lower() == ".json"):
                raise InputError("A shard is saved whole, for `pyepi merge`. Add --out NAME.json.")
            if (saved := options.get("checkpoint")) and out and saved.resolve() == out.resolve():
                raise InputError("--checkpoint and --out need a file each.")
            data = load(inputs)
            announce(not quiet, data)
            takes = inspect.signature(method()).parameters
            if "threads" in takes:
                options["threads"] = threads
            if "progress" in takes:
                options["progress"] = not quiet
            emit(function(data, **options), out, quiet)

        command = out(quiet(threads(click.command(name, cls=Sectioned, late=late)(function))))
        command.callback = run
        return command

    return decorate


def check_out(out: Path | None, inputs: dict[str, Any]) -> None:
    """Refuse a path that cannot be written, or that holds anything but earlier results.

    Parameters
    ----------
    out : Path or None
    inputs : dict
        The values of the command's other options. Not even --force replaces a file among them.
    """
    if out is None:
        return
    from pyepi.io import output, saved
    from pyepi.io.text import kind_of

    output.check_writable(out)
    if output.is_stream(out):
        return
    if out.exists() and (output.GENOTYPE_SUFFIXES.fullmatch(kind_of(out)) or _is_in(out, inputs)):
        raise InputError(f"--out {out} would overwrite your data. Choose another name.")
    if out.suffix.lower() != ".json":
        output.check_table_name(out)
    if (
        out.exists()
        and not click.get_current_context().meta.get("force")
        and not saved.is_ours(out)
    ):
        raise InputError(
            f"{out} exists, and does not hold results of pyepi's. Choose another name, or give "
            "--force to overwrite it."
        )


def _is_in(path: Path, inputs: dict[str, Any]) -> bool:
    given = [
        v for value in inputs.values() for v in (value if isinstance(value, tuple) else [value])
    ]
    names = (str(value).removeprefix("@") for value in given if isinstance(value, str | Path))
    # Unlike Path's, these take any text, however long.
    return any(os.path.isfile(name) and path.samefile(name) for name in names)  # noqa: PTH113


def emit(result: Result, out: Path | None, quiet: bool) -> None:
    """A terminal gets the summary and the first rows; a file or a pipe gets the whole table."""
    from pyepi.io.output import save_table, write_table

    if out is None and sys.stdout.isatty():
        click.echo(f"\n{result}")
        if not quiet:
            click.echo("\nAdd --out FILE to save every row and column.", err=True)
        return
    count = result.provenance.get("rows_written")
    if count is not None:
        pass  # the method wrote them itself
    elif out is None:
        write_table(result.columns, sys.stdout)
    elif out.suffix.lower() == ".json":
        pyepi.save(result, out)
    else:
        save_table(result.columns, out)
    if not quiet:
        written = f"\n\nWrote {len(result) if count is None else count:,} rows to {out}."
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
