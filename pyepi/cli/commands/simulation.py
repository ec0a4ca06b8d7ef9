"""`pyepi simulate` and `pyepi power`."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import pyepi
from pyepi.cli import common
from pyepi.cli.help import Sectioned
from pyepi.cli.options import Change, Numbers, options_of
from pyepi.cli.written import how_to_read
from pyepi.errors import InputError, check_count, suggestion

if TYPE_CHECKING:
    from pyepi.simulate.models import Disease
    from pyepi.simulate.traits import Cause

MODELS_HELP = """\b
MODEL is one of these, or several, which are joined by noisy-OR:
  xor, zz              two loci without main effects (--risk)
  odds1, odds2, odds3  the 2010 odds models (--effect, --maf, --prevalence)
  pure                 random, with no effect below its order (--order, --heritability, --maf,
                       --prevalence, --difficulty)
  weak-main            a pair with weak main effects (--heritability, --odds-ratio, --main-share,
                       --maf, --prevalence)
  five-interactions    sets of 5, 3, 3, 2 and 2 loci
  main-effect          one locus (--odds-ratio, --maf, --prevalence)
  product              the product of two allele counts (--odds-ratio, --maf, --prevalence)
  table                your own (--penetrance, --maf)
  noise                no effect at all
  FILE                 a GAMETES model file (--number)

Each gives a disease. With --explained its pattern gives a measured trait instead, and with
--hazard-ratio a survival time. The effects of several models then add up.
"""


FLOATS = Numbers(click.FLOAT)
# Each model has its own defaults, so these have none.
MODEL_OPTIONS = [
    click.Option(["--maf"], type=FLOATS, help="Of the causal loci: one value, or one each."),
    click.Option(["--order"], type=int, help="How many loci, 2 to 5."),
    click.Option(["--heritability"], type=float, help="The share of variance explained."),
    click.Option(["--prevalence"], type=float, help="The share of the population with disease."),
    click.Option(["--difficulty"], type=float, help="From 0, the easiest table, to 1."),
    click.Option(["--effect"], type=float, help="The marginal effect λ of each locus."),
    click.Option(["--odds-ratio"], type=float, help="Per allele, or of high- to low-risk cells."),
    click.Option(["--main-share"], type=float, help="The main effects' share of heritability."),
    click.Option(["--risk"], type=float, help="The greatest penetrance."),
    click.Option(["--penetrance"], type=FLOATS, help="3, 9, 27, ... risks; last locus fastest."),
    click.Option(["--number"], type=int, help="Which model of a GAMETES file, from 1."),
    click.Option(["--baseline"], type=float, help="The risk from other causes, by noisy-OR."),
]
OUTCOME_OPTIONS = [
    click.Option(
        ["--outcome"],
        type=click.Choice(["disease", "measured", "survival"], case_sensitive=False),
        help="What to draw. By default a disease, unless one of the next three says otherwise.",
    ),
    click.Option(
        ["--explained"],
        type=FLOATS,
        help="Measured: the share of the variance that each model explains. By default its "
        "heritability.",
    ),
    click.Option(
        ["--hazard-ratio"],
        type=FLOATS,
        help="Survival: per allele or unit of the product, or of high- to low-risk cells. By "
        "default 1.5.",
    ),
    click.Option(["--censored"], type=float, help="Survival: the share censored. By default 0.5."),
]
OUTCOME_OF = {"explained": "measured", "hazard_ratio": "survival", "censored": "survival"}
RISK_OPTIONS = ("baseline", "effect", "odds_ratio", "prevalence", "risk")


def model_command(
    late: Callable[[], list[click.Parameter]],
) -> Callable[[Callable[..., None]], click.Command]:
    """Make a command of ``function(model, **options)``, with the options that `late` gives."""

    def decorate(function: Callable[..., None]) -> click.Command:
        def run(models: tuple[str, ...], **options: Any) -> None:
            given, asked = _take(options, MODEL_OPTIONS), _take(options, OUTCOME_OPTIONS)
            function(_with_outcome(_model(models, given, options["seed"]), **asked), **options)

        command = common.quiet(
            click.command(cls=Sectioned, late=late, epilog=MODELS_HELP)(function)
        )
        command.params += MODEL_OPTIONS + OUTCOME_OPTIONS
        command.callback = run
        return click.argument("models", metavar="MODEL...", nargs=-1, required=True)(command)

    return decorate


def _take(values: dict[str, Any], options: list[click.Option]) -> dict[str, Any]:
    """Remove the values of these options, and return those that were typed."""
    taken = {str(option.name): values.pop(str(option.name)) for option in options}
    return {name: value for name, value in taken.items() if value is not None}


def _with_outcome(model: Disease | None, outcome: str | None = None, **sizes: Any) -> Cause | None:
    outcome = outcome or next((OUTCOME_OF[name] for name in sizes), "disease")
    others = [name for name, kind in OUTCOME_OF.items() if kind != outcome]
    _refuse(others, f"does not apply with --outcome {outcome}")
    if outcome == "disease":
        return model
    _refuse(RISK_OPTIONS, "is for a disease. Size the effect with --explained or --hazard-ratio")
    _refuse(("cases", "controls", "controls_per_case"), "is for a disease. Give --samples")
    return getattr(pyepi.simulate, outcome)(model, **sizes)


def _model(names: tuple[str, ...], given: dict[str, Any], seed: int) -> Disease | None:
    makers, unused, models = _makers(), set(given) - {"baseline"}, []
    for i, name in enumerate(names):
        if name not in makers and not Path(name).is_file():
            raise InputError(f"There is no model or file {name!r}. {suggestion(name, makers)}")
        maker = makers.get(name, partial(_from_file, name))
        takes = inspect.signature(maker).parameters
        unused -= takes.keys()
        models.append(
            maker(**{k: v for k, v in (given | {"seed": seed + i}).items() if k in takes})
        )
    if unused:
        option = min(unused).replace("_", "-")
        raise InputError(f"--{option} does not apply to {' or '.join(names)}. See --help.")
    if "baseline" in given:
        return pyepi.simulate.noisy_or(*filter(None, models), baseline=given["baseline"])
    return models[0] if len(models) == 1 else pyepi.simulate.noisy_or(*filter(None, models))


def _makers() -> dict[str, Callable[..., Disease | None]]:
    families = ("xor", "zz", "pure", "weak_main", "five_interactions", "main_effect", "product")
    makers = {name.replace("_", "-"): getattr(pyepi.simulate, name) for name in families}
    makers |= {f"odds{number}": partial(pyepi.simulate.odds, number) for number in (1, 2, 3)}
    return makers | {"table": _table, "noise": lambda: None}


def _table(penetrance: tuple[float, ...] = (), maf: tuple[float, ...] = ()) -> Disease:
    import numpy as np

    shapes = {3**order: (3,) * order for order in range(1, 9)}
    if len(penetrance) not in shapes or not maf:
        raise InputError("A table needs --maf, and --penetrance with 3, 9, 27, ... values.")
    return pyepi.simulate.Model(np.reshape(penetrance, shapes[len(penetrance)]), maf)


def _from_file(path: str, number: int = 1) -> Disease:
    models = pyepi.simulate.read_gametes(path)
    check_count(f"--number, for {path},", number, 1, len(models))
    return models[number - 1]


def _simulate_options() -> list[click.Parameter]:
    return options_of(pyepi.simulate.sample)


@model_command(_simulate_options)
@click.option(
    "--out",
    "-o",
    required=True,
    type=click.Path(path_type=Path),
    help="A .bed, .tsv or .csv file. The truth goes beside it, in NAME.truth.json.",
)
@click.option("--force", is_flag=True, help="Overwrite files that exist.")
@click.option("--plant", metavar="FILE", help="Use these real genotypes, with a new phenotype.")
@click.option("--at", metavar="SNP,...", help="With --plant: the SNP of each locus.")
@click.option("--case-share", type=float, help="With --plant: scale the risks to this mean.")
def simulate(
    model: Cause | None,
    out: Path,
    force: bool,
    plant: str | None,
    at: str | None,
    case_share: float | None,
    quiet: bool,
    **options: Any,
) -> None:
    """Simulate a study with known causes.

    \b
      pyepi simulate pure --order 3 --heritability 0.1 --snps 500 --out sim.bed
      pyepi simulate product --explained 0.02 --samples 3000 --out trait.bed
    """
    from pyepi.simulate.files import check_outputs

    check_outputs(model, out, overwrite=force)
    if plant is None:
        _refuse(("at", "case_share"), "needs --plant")
        simulation = pyepi.simulate.sample(model, **options)
    else:
        _refuse(options.keys() - {"seed", "threads"}, "does not apply with --plant")
        places = None if at is None else at.split(",")
        real = pyepi.read(plant, require_outcome=False)
        simulation = pyepi.simulate.plant(
            model, real, at=places, prevalence=case_share, seed=options["seed"]
        )
    written = pyepi.simulate.write(simulation, out, overwrite=force)
    if not quiet:
        sets = "; ".join(",".join(names) for names in simulation.truth.sets) or "nothing"
        lines = [simulation.truth.model, simulation.data, f"Planted: {sets}."]
        lines += [f"Wrote {', '.join(map(str, written))}.", how_to_read(simulation.data, out)]
        click.echo("\n".join(map(str, lines)).rstrip(), err=True)


def _refuse(names: Iterable[str], reason: str) -> None:
    source = click.get_current_context().get_parameter_source
    for name in sorted(names):
        if source(name) not in (None, click.core.ParameterSource.DEFAULT):
            raise InputError(f"--{name.replace('_', '-')} {reason}.")


def _power_options() -> list[click.Parameter]:
    changes: dict[str, Change] = {
        "methods": {
            "flags": "--method -m",
            "type": str,
            "multiple": True,
            "metavar": "NAME[:OPTION=VALUE,...]",
            "help": "A method, or study. Repeat it to compare several. By default scan, at the "
            "model's order.",
        },
    }
    return options_of(pyepi.power, changes)


@model_command(_power_options)
@click.option("--plot", type=click.Path(path_type=Path), help="Draw to this .png, .svg or .pdf.")
@common.out
def power(
    model: Cause | None,
    methods: tuple[str, ...],
    plot: Path | None,
    out: Path | None,
    quiet: bool,
    **options: Any,
) -> None:
    """How often each method finds a model, at each sample size.

    \b
      pyepi power odds2 --maf 0.2 -m scan -m dasso-mb --cases 500,1000,2000 --plot power.png
      pyepi power product --explained 0.02 -m scan:statistic=additive --samples 1000,2000
    """
    from pyepi.report import plot_power, style

    common.check_out(out, {name: name for name in click.get_current_context().params["models"]})
    if plot:
        style.check_plot_path(plot)
    result = pyepi.power(model, methods or None, progress=not quiet, **options)
    common.emit(result, out, quiet)
    if plot:
        style.save_plot(partial(plot_power, result), plot)
