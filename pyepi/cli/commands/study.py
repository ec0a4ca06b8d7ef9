"""`pyepi study` and `pyepi report`."""

import shlex
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

import pyepi
from pyepi.cli import common
from pyepi.cli.help import Sectioned
from pyepi.cli.inputs import qc_limits, qc_options, read_file, read_options
from pyepi.cli.options import EXISTING_FILE, PATH, USUAL, Change, options_of
from pyepi.errors import InputError
from pyepi.runtime.progress import announce

UNREPEATED: tuple[str, ...] = ("minutes", "budget", "threads", "quiet", "overwrite")
UNREPEATED += ("checkpoint", "client", "memory")  # they change no finding

figures_option = click.option(
    "--figures",
    type=click.Choice(["pdf", "svg", "png"], case_sensitive=False),
    help="Also save each figure as a file of this type, in a folder figures beside the report.",
)


def _options() -> list[click.Parameter]:
    changes: dict[str, Change] = {
        "out": {
            "flags": "--out -o",
            "type": PATH,
            "metavar": "DIR",
            "help": "The folder for the report and the tables.",
        },
        "covariates": None,  # they come with the data
        "genes": {"type": EXISTING_FILE},
        "qc": {"lead": "Run QC, or not."},
        "minutes": "Instead of --budget: how long the searches may take on this machine.",
        "overwrite": {"flags": "--force"},
        "command": None,
        "memory": None,  # it is among the options of reading
        "checkpoint": "Save progress in this folder. The same command resumes from it.",
        "shard": USUAL["shard"]
        | {
            "help": "Run the I-th of N equal parts of the searches, into the --checkpoint that "
            "all share. The same command without --shard then gives the findings."
        },
    }
    return [*read_options(), *options_of(pyepi.run_study, changes), *qc_options()]


@click.command(cls=Sectioned, late=_options)
@figures_option
@common.quiet
def study(
    out: Path | None, figures: str | None, quiet: bool, qc: bool | None, **options: Any
) -> None:
    """From a file to findings: QC, the searches that fit a budget, follow-up, and a report.

    \b
      pyepi study cohort.bed --covariates SEX --out results
      pyepi study clinic.csv --target died --out results
    """
    from pyepi.report.figures import check_figures, save_figures
    from pyepi.study.folder import FIGURES, REPORT
    from pyepi.study.run import budget_of, check_paths

    if out is None and not options["shard"]:
        raise click.UsageError("Missing option '--out' / '-o'.")
    inputs = {str(o.name): options.pop(str(o.name)) for o in (*read_options(), *qc_options())}
    limits = qc_limits(inputs)
    if limits and qc is False:
        raise InputError("--no-qc cannot go with a limit of QC. A limit of 0 turns off one step.")
    options["budget"] = budget_of(options["budget"], options.pop("minutes"), options["threads"])
    overwrite = check_paths(out, options["checkpoint"], options["shard"], options["overwrite"])
    if figures and out and not options["shard"]:
        check_figures(out / FIGURES, figures, overwrite)
    data = read_file(inputs)
    announce(not quiet, data)
    command = _command(click.get_current_context(), options["budget"])
    result = pyepi.run_study(
        data, out=out, qc=limits or qc, command=command, progress=not quiet, **options
    )
    if not quiet:
        click.echo(f"\n{result.summary}")
    if out is None or options["shard"]:
        return
    if figures:
        save_figures(result, out / FIGURES, figures, overwrite=overwrite)
    if not quiet:
        click.echo(f"\nThe report: {out / REPORT}")


@click.command(cls=Sectioned)
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@figures_option
@click.option("--force", is_flag=True, help="Replace the figures of an earlier call.")
@common.quiet
def report(folder: Path, figures: str | None, force: bool, quiet: bool) -> None:
    """Write the report of a saved study again, or save its figures as PDF or SVG.

    FOLDER is a study's folder, or its study.json. The data is not needed.

    \b
      pyepi report results --figures pdf
    """
    from pyepi.report import save_figures, write_report
    from pyepi.study.folder import FIGURES, REPORT, WHOLE, check_report

    path = folder / WHOLE if folder.is_dir() else folder
    saved = pyepi.load(path)
    if figures:
        files = save_figures(saved, path.parent / FIGURES, figures, overwrite=force)
        announce(not quiet, f"Saved {len(files):,} figures in {path.parent / FIGURES}.")
    else:
        check_report(path.parent / REPORT)
        write_report(saved, path.parent / REPORT)
        announce(not quiet, f"The report: {path.parent / REPORT}")


def _command(context: click.Context, budget: float | None) -> str:
    """What was typed, with the budget in place of what depends on the machine."""
    files = context.params["file"]
    words = ["pyepi", "study", *map(str, files if isinstance(files, tuple) else [files])]
    for option in context.command.params:
        name = str(option.name)
        typed = context.get_parameter_source(name) is ParameterSource.COMMANDLINE
        if not typed or name in UNREPEATED or not isinstance(option, click.Option):
            continue
        value = context.params[name]
        if option.is_flag:
            words.append((option.opts if value else option.secondary_opts)[0])
        else:
            for each in value if option.multiple else [value]:
                text = str(each).removesuffix(".0") if isinstance(each, float) else str(each)
                words += [option.opts[0], text]
    if budget is not None:
        words += ["--budget", str(budget).removesuffix(".0")]
    return shlex.join(words)
