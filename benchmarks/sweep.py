"""Every feature, through the API and as a command, on data of many shapes; and a whole study.

Each cell has the wall seconds of the call and then, for some shapes, of the whole command. The last
column is the row's worst time for each unit of necessary work, over the usual shape's. A call
that needs a background where the usual one needs none, or one with covariates, is also allowed the
time in the first row. The benchmark `shapes` looks closer at the engine, and `readers` at formats.
"""

import math
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple
from unittest import mock

import click
import numpy as np
import pandas as pd

import pyepi
from benchmarks import shapes
from benchmarks.shared import biobank
from benchmarks.shared.measure import PYEPI, command, header, row, seconds
from pyepi.inference.adjustment import Adjustment
from pyepi.inference.background import fit_background
from pyepi.io.bed import write_bed
from pyepi.io.delimited import write_delimited

SNPS = 3000
COMPARED_PAIRS = 4_000_000  # of samples, at most, in the Relief methods
REFITTED = 100  # sets that a search reports
RECOUNT, REGRESSION = 10, 2000  # the work for each sample of such a set, as `shapes.work` counts it
WHOLE_STUDY = "whole-study"


@dataclass
class Shape:
    make: Callable[[], pyepi.Dataset]
    outcome: str = "classes"  # or "adjusted" classes, "measured" or "survival", with covariates
    commands: bool = False


SHAPES = {
    "usual": Shape(lambda: shapes.snps(SNPS), commands=True),
    "few-samples": Shape(lambda: shapes.snps(10_000, 146)),
    "many-samples": Shape(lambda: shapes.snps(100, 50_000), commands=True),
    "maf-0.5": Shape(lambda: shapes.snps(SNPS, noise_maf=(0.5, 0.5))),
    "ld": Shape(lambda: shapes.linked(SNPS)),
    "missing": Shape(lambda: shapes.snps(SNPS, missing=0.1)),
    "few-cases": Shape(lambda: shapes.snps(SNPS, cases=0.02)),
    "main-effects": Shape(lambda: shapes.main_effects(SNPS)),
    "three-classes": Shape(lambda: pyepi.Dataset(shapes.snps(SNPS).codes().T, np.arange(2000) % 3)),
    "clinical": Shape(lambda: shapes.clinical(100)),
    "covariates": Shape(lambda: shapes.snps(SNPS), "adjusted"),
    "measured": Shape(lambda: shapes.snps(SNPS), "measured"),
    "survival": Shape(lambda: shapes.snps(SNPS), "survival", commands=True),
}


def one_pass(data):
    return data.n_variables * (data.n_samples / 50 + data.n_levels.mean() * data.n_classes)


def refits(data):
    return REFITTED * REGRESSION * data.n_samples


def all_pairs(data):
    return (
        math.comb(data.n_variables, 2) * shapes.work(data, 2) + REFITTED * RECOUNT * data.n_samples
    )


def adjusted_pairs(data):
    return all_pairs(data) + refits(data)


def beams(data):
    return data.n_variables * shapes.work(data, 3)


def anchors_of(data):
    return min(data.n_samples, COMPARED_PAIRS // data.n_samples)


def neighbors(data):
    return anchors_of(data) * data.n_samples * data.n_variables * (1 + data.n_missing.any())


@dataclass
class Feature:
    work: Callable[[pyepi.Dataset], float]  # in any unit
    options: dict = field(default_factory=dict)  # a function gives one from the data and its file
    function: str = ""  # by default its own name
    backgrounds: int = 1  # that it must fit, where the shape has covariates


def hits(data, file):
    if not (saved := file.with_suffix(".json")).exists():
        pyepi.save(pyepi.scan(data, variables=data.names[:300], top=20, progress=False), saved)
    return saved


def findings(data, file):
    if not (saved := file.with_suffix(".findings.json")).exists():
        pyepi.save(pyepi.follow_up(data, hits(data, file), progress=False), saved)
    return saved


SEEDS, ANCHORS = {"seeds": 30}, {"anchors": lambda data, file: anchors_of(data)}
EXPOSED = {"exposures": lambda data, file: data.names[0]}
STUDY = {"budget": 0.005, "qc": False, "out": lambda data, file: file.with_suffix("")}
FEATURES = {
    "qc": Feature(one_pass, {"call_rate": 0.8, "sample_call_rate": 0.8}),
    "chi_square": Feature(one_pass),
    "mutual_information": Feature(one_pass),
    "g2": Feature(all_pairs, {"statistic": "g2"}, "scan"),
    "boost": Feature(all_pairs, {"statistic": "boost"}, "scan"),
    "additive": Feature(adjusted_pairs, {"statistic": "additive"}, "scan"),
    "genotypic": Feature(adjusted_pairs, {"statistic": "genotypic"}, "scan"),
    "exposures": Feature(refits, EXPOSED, "scan"),
    "exhaustive_igain": Feature(all_pairs, {"max_order": 2}),
    **{name: Feature(beams, SEEDS) for name in ("mbs_igain", "mbs", "regal", "leap")},
    "mdr": Feature(all_pairs),
    **{name: Feature(neighbors, ANCHORS) for name in ("relieff", "multisurf", "iterated_relieff")},
    "evaporative_cooling": Feature(neighbors, ANCHORS),
    "dasso_mb": Feature(one_pass),
    "iamb": Feature(one_pass),
    "beam": Feature(beams, {"iterations": 1_000_000}),
    "swsfs": Feature(one_pass, {"max_samples": 200, "window": 3}),
    "step_plr": Feature(refits),
    "follow_up": Feature(refits, {"hits": hits}),
    "replicate": Feature(refits, {"hits": findings}),
    "permutation_test": Feature(refits, {"result": hits, "permutations": 5}, backgrounds=7),
    "run_study": Feature(refits, STUDY | {"overwrite": True}),
}
COMMANDS = {"run_study": "study"}
FLAGS = {"result": "hits", "overwrite": "force"}


def words_of(options):
    for name, value in options.items():
        yield f"--{'no-' if value is False else ''}{FLAGS.get(name, name).replace('_', '-')}"
        yield from [] if isinstance(value, bool) else [value]


def write(shape, file):
    """Gives the data's file, and the further arguments of `pyepi.read`."""
    data = shape.make()
    if data.width == 3 and data.n_classes == 2:
        write_bed(data, file)
    else:
        write_delimited(data, file := file.with_suffix(".tsv"))
    if shape.outcome == "classes":
        return file, {}
    rng, ids = np.random.default_rng(0), pd.Index(pyepi.read(file).samples, name="IID")
    covariates = pd.DataFrame(rng.normal(size=(len(ids), 5)), ids).add_prefix("covariate")
    risk = 0.2 * covariates.sum(axis=1)
    outcomes = {
        "adjusted": {"y": 1 + (risk + rng.logistic(size=len(ids)) > 0)},
        "measured": {"y": risk + rng.normal(size=len(ids))},
        "survival": {"y": 1 + data.y, "days": 1 + 1000 * rng.exponential(np.exp(-risk))},
    }
    files = {"phenotypes": file.with_suffix(".csv"), "covariate_file": file.with_suffix(".covar")}
    pd.DataFrame(outcomes[shape.outcome], ids).to_csv(files["phenotypes"])
    covariates.to_csv(files["covariate_file"])
    return file, files | {"target": "y"} | ({"time": "days"} if shape.outcome == "survival" else {})


class Timing(NamedTuple):
    seconds: float
    work: float
    has_background: bool
    cell: str


def timed(name, file, reading, as_command):
    """None if the feature refuses such data."""
    feature, function = FEATURES[name], FEATURES[name].function or name
    data = pyepi.read(file, **reading)
    try:
        options = {k: v(data, file) if callable(v) else v for k, v in feature.options.items()}
        data = pyepi.read(file, **reading)  # a data set remembers its background
        call = seconds(lambda: getattr(pyepi, function)(data, **options))
    except pyepi.InputError:
        return None
    cell = f"{call:.2f}"
    if as_command:
        word = COMMANDS.get(function, function.replace("_", "-"))
        cell += f" / {command(*PYEPI, word, file, *words_of(reading | options))[0]:.1f}"
    halves = np.arange(data.n_samples) % 2  # stand for an outcome without classes
    counted = data if data.outcome.labels[1:] else pyepi.Dataset(data.codes().T, halves)
    return Timing(call, feature.work(counted), "background" in data.memo, cell)


def background_seconds(file, reading):
    return seconds(lambda: fit_background(pyepi.read(file, **reading), Adjustment()))


def sweep(names, features, folder, all_commands):
    inputs = {
        name: write(SHAPES[name], Path(folder, f"{name.replace('.', '')}.bed")) for name in names
    }
    header("feature", *names, "against usual")
    background_seconds(*inputs["usual"])  # imports what it needs
    backgrounds = {name: background_seconds(*inputs[name]) for name in names}
    row("the background", *(f"{took:.2f}" for took in backgrounds.values()), "")
    for feature in features:
        timed(feature, *inputs["usual"], False)  # imports what it needs
        found = {
            name: timed(feature, *inputs[name], all_commands or SHAPES[name].commands)
            for name in names
        }
        usual, ratios = found["usual"], {}
        for name, own in found.items():
            if own:  # less work than the usual earns no less time, as some costs are fixed
                allowed = usual.seconds * max(own.work / usual.work, 1)
                if SHAPES[name].outcome != "classes":
                    allowed += FEATURES[feature].backgrounds * backgrounds[name]
                elif own.has_background and not usual.has_background:
                    allowed += backgrounds[name]
                ratios[name] = own.seconds / allowed
        worst = max(ratios, key=ratios.get)
        cells = [own.cell if own else "" for own in found.values()]
        row(f"`{feature}`", *cells, f"{ratios[worst]:.1f}× ({worst})")


PHASES = {  # what a study calls, one after the other
    "pyepi.study.run.record_of": "checksum",
    "pyepi.genetics.quality.qc": "QC",
    "pyepi.study.pipeline.fit_background": "background",
    "pyepi.study.pipeline.make_plan": "plan",
    "pyepi.study.searches.Searches.take": None,  # each step has its own name
    "pyepi.study.pipeline.findings_of": "follow-up",
    "pyepi.study.run.write_folder": "report and tables",
}


def whole_study(folder, snps, samples, budget):
    """From a .bed to the report. The pair that was planted must be the first finding."""
    [file], spent = biobank.write(Path(folder), snps, samples), Counter()

    def clocked(function, phase):
        def call(*arguments, **options):
            started = time.perf_counter()
            answer = function(*arguments, **options)
            spent[phase or f"search: {arguments[1].search}"] += time.perf_counter() - started
            return answer

        return call

    with ExitStack() as stack:
        for target, phase in PHASES.items():
            stack.enter_context(mock.patch(target, clocked(resolve_name(target), phase)))
        started = time.perf_counter()
        data = clocked(pyepi.read, "reading")(file)
        study = pyepi.run_study(data, out=Path(folder, "study"), budget=budget, progress=False)
        total = time.perf_counter() - started
    assert set(study.columns["variables"][0]) == {data.names[i] for i in biobank.PAIR}
    print(f"\nA study of {snps:,} SNPs × {samples:,} samples, with a budget of {budget:g}:\n")
    header("phase", "seconds", "share")
    for phase, took in [*spent.items(), ("the rest", total - spent.total()), ("all", total)]:
        row(phase, f"{took:.2f}", f"{took / total:.0%}")


@click.command()
@click.argument(
    "words",
    nargs=-1,
    type=click.Choice([*SHAPES, *FEATURES, WHOLE_STUDY]),
    metavar=f"[SHAPE|FEATURE|{WHOLE_STUDY}]...",
)
@click.option("--all-commands", is_flag=True, help="Run the commands on every shape.")
@click.option("--snps", default=500_000, help="Of the whole study.")
@click.option("--samples", default=2000, help="Of the whole study.")
@click.option("--budget", default=0.5, help="Of the whole study's searches, in core-minutes.")
def main(words, all_commands, snps, samples, budget):
    names = ["usual", *([word for word in words if word in SHAPES] or SHAPES)]
    features = [word for word in words if word in FEATURES] or FEATURES
    with tempfile.TemporaryDirectory() as folder:
        if words != (WHOLE_STUDY,):
            numpy = np.median([command(sys.executable, "-c", "import numpy")[0] for _ in range(3)])
            start = np.median([command(*PYEPI, "--help")[0] for _ in range(3)])
            print(f"--help takes {start:.3f} s, and importing NumPy {numpy:.3f} s\n")
            sweep(list(dict.fromkeys(names)), features, folder, all_commands)
        if WHOLE_STUDY in words or not words:
            whole_study(folder, snps, samples, budget)
