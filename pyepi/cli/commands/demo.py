"""`pyepi demo`."""

import itertools
import textwrap
from pathlib import Path

import click

import pyepi
from pyepi.cli import common
from pyepi.cli.help import Sectioned
from pyepi.cli.options import options_of

BUDGET = 0.25  # core-minutes: enough for every triple


def _options() -> list[click.Parameter]:
    return [option for option in options_of(pyepi.simulate.sample) if option.name == "seed"]


@click.command(cls=Sectioned, late=_options)
@click.option(
    "--out",
    "-o",
    metavar="DIR",
    type=click.Path(path_type=Path),
    help="The folder for the report.  [default: pyepi-demo, or the next free name]",
)
@common.threads
def demo(out: Path | None, seed: int, threads: int | None) -> None:
    """Hide a three-way interaction in a simulated study, find it, and write a report."""
    from pyepi.report import wording
    from pyepi.study.folder import REPORT, check_folder

    names = (Path(f"pyepi-demo-{n}" if n > 1 else "pyepi-demo") for n in itertools.count(1))
    out = out or next(name for name in names if not name.exists() and not name.is_symlink())
    check_folder(out, overwrite=False)
    model = pyepi.simulate.pure(order=3, heritability=0.05, maf=0.4, prevalence=0.3)
    data, truth = pyepi.simulate.sample(model, cases=1000, controls=1000, snps=500, seed=seed)
    hidden = tuple(sorted(truth.variables))
    _say(
        f"Simulated 1,000 cases and 1,000 controls at 500 SNPs. Three SNPs, "
        f"{wording.listed(hidden)}, cause the disease, but only together: no one of them and no "
        "pair has any effect. The search is not told which they are, or how many."
    )
    command = f"pyepi demo --seed {seed}"
    study = pyepi.run_study(
        data, out=out, budget=BUDGET, command=command, seed=seed, threads=threads, progress=True
    )
    click.echo()
    _say(f"{wording.headline(study)}.")
    found = wording.rows(study.columns)
    for finding in found:
        for paragraph in wording.explain(study, finding):
            _say(paragraph)
        if not set(finding["variables"]) <= set(hidden):
            _say("This one is a false alarm, which up to 1 study in 20 has.")
    if any(row["variables"] == hidden for row in found):
        _say("Those three are the SNPs that were hidden.")
    else:
        _say("The hidden SNPs were missed in this sample. Try another --seed.")
    click.echo(f"The report: {out / REPORT}")
    click.echo("For your own data: pyepi study FILE --out DIR")


def _say(text: str) -> None:
    click.echo(textwrap.fill(text, 88) + "\n")
