"""`pyepi qc`."""

from pathlib import Path
from typing import Any

import click

import pyepi
from pyepi.cli import common, inputs
from pyepi.cli.help import Sectioned
from pyepi.cli.options import options_of
from pyepi.cli.written import how_to_read
from pyepi.errors import InputError
from pyepi.runtime.progress import announce


def _options() -> list[click.Parameter]:
    every = options_of(pyepi.qc, {"autosomes": {"flags": "--autosomes/--all-chromosomes"}})
    own = [option for option in every if option.name in ("autosomes", "paper")]
    return [*inputs.read_options(), *own, *inputs.qc_options()]


@click.command("qc", cls=Sectioned, late=_options)
@click.option(
    "--save",
    type=click.Path(path_type=Path),
    help="Write the data that pass to this new .bed, .tsv, .csv or .xlsx file.",
)
@click.option(
    "--out", "-o", type=click.Path(path_type=Path), help="List what was removed in this table."
)
@click.option(
    "--related", type=click.Path(path_type=Path), help="List the related pairs in this table."
)
@common.force
@common.threads
@common.quiet
def qc(
    save: Path | None, out: Path | None, related: Path | None, quiet: bool, **options: Any
) -> None:
    """Check a file, and remove unreliable SNPs and samples. A limit of 0 turns its step off."""
    from pyepi.io.bed import write_bed
    from pyepi.io.delimited import write_delimited

    common.check_out(out, options)
    common.check_out(related, options)
    if out and related and out.resolve() == related.resolve():
        raise InputError("--out and --related need a file each.")
    lists = [path for path in (out, related) if path]
    if save:
        _check_save(save, lists, survival=options["time"] is not None)
    data = inputs.read_file(options, require_outcome=False)
    announce(not quiet, data)
    more = {name: options[name] for name in ("autosomes", "paper", "threads")}
    result = pyepi.qc(data, progress=not quiet, **inputs.qc_limits(options), **more)
    if save:
        (write_bed if save.suffix == ".bed" else write_delimited)(result.data, save)
    for name, path in (("removed", out), ("relatives", related)):
        if path:
            common.emit(pyepi.Result(result.details[name], "", {}), path, quiet=True)
    click.echo(f"\n{result}" if not quiet else result)
    for path in (save, out, related):
        if path and not quiet:
            click.echo(f"Wrote {path}.", err=True)
    if save and not quiet and (advice := how_to_read(result.data, save)):
        click.echo(advice, err=True)


def _check_save(save: Path, lists: list[Path], survival: bool) -> None:
    from pyepi.io.bed_writer import files_of
    from pyepi.io.output import check_table_name, check_writable
    from pyepi.io.text import kind_of

    if save.suffix != ".bed":
        if kind_of(save) not in (".tsv", ".csv", ".txt", ".xlsx"):
            raise InputError(f"--save {save} must end in .bed, .tsv, .csv or .xlsx.")
        check_table_name(save)
    check_writable(save)
    for path in files_of(save, survival=survival) if save.suffix == ".bed" else [save]:
        if path.exists() or path.resolve() in map(Path.resolve, lists):
            raise InputError(f"--save would overwrite {path}. Choose a new name.")
