"""Power studies: how often each method finds a model, at each sample size."""

import inspect
import json
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import pyepi
from pyepi.errors import InputError, check_between, check_choice, check_count, suggestion
from pyepi.methods import registry
from pyepi.result import Columns, Result
from pyepi.runtime import pool
from pyepi.runtime.pool import within_threads
from pyepi.runtime.progress import progress_bar
from pyepi.simulate.criteria import CRITERIA, Answer, evaluate
from pyepi.simulate.models import Floats
from pyepi.simulate.sampling import MIN_SAMPLES, NO_CASES, NO_SAMPLES, sample
from pyepi.simulate.traits import Cause, Trait, resolved

Function = Callable[..., Answer]  # one of pyepi's methods, or a user's own
Task = tuple[int, ...]  # the numbers that `size_names` names, and then the replicate
Scores = list[dict[str, float]]  # the criteria of each method

CASES, SAMPLES = (250, 500, 1000, 2000), (500, 1000, 2000, 4000)  # the sizes to try, by default
STUDY = "run_study"  # it can stand for a method, although permutation tests cannot rerun it
ENOUGH = 0.8  # the power that the summary looks for
SHORT_SECONDS = 0.5  # a replicate that takes longer on one thread would hold up Ctrl-C
Z = 1.959964


@within_threads
def power(
    model: Cause | None,
    methods: str | Function | Sequence[str | Function] | Mapping[str, str | Function] | None = None,
    *,
    cases: int | Sequence[int] = CASES,
    controls_per_case: float = 1.0,
    samples: int | Sequence[int] | None = None,
    snps: int = 1000,
    replicates: int = 100,
    criterion: str = "found",
    top: int = 100,
    noise_maf: float | tuple[float, float] = (0.05, 0.5),
    r2: float = 1.0,
    missing: float = 0.0,
    paper: bool = False,
    seed: int = 0,
    threads: int | None = None,
    progress: bool | None = None,
    client: Any = None,
) -> Result:
    """Simulate studies of each size, and count how often each method finds the model.

    Parameters
    ----------
    model
        {shared}
    methods : one method, a list of them, or a dict that labels them
        A method is the name of one of pyepi's, with any options after a colon, as in
        ``"scan:order=3,statistic=bdeu"``; ``"study"`` for `run_study`; or a function of a Dataset.
        All see the same data sets. By default, `scan` at the model's order, or of pairs if it joins
        several.
    cases : int or list of int
        For a disease: the numbers of cases to try.
    controls_per_case : float
        For a disease: how many controls for each case.
    samples : int or list of int, optional
        For a measured trait or survival: the numbers of samples to try, by default 500, 1000, 2000
        and 4000.
    snps
        {shared}
    replicates : int
        How many data sets of each size.
    criterion
        What counts as success: found, interaction, strict, lenient, in_top, power1, power2 or
        false_alarm.
    top : int
        How many of the first rows count for in_top, power1 and power2.
    noise_maf, r2, missing
        {shared}
    paper : bool
        Run each method as it was published, if it has that option.
    seed : int
        {shared}
        It fixes the data sets and the methods' own choices.
    threads, progress, client
        {shared}

    Returns
    -------
    Result
        A row per method and size, the best method first: `power`, its 95% Wilson interval `low` to
        `high`, and the mean of every criterion. ``details["replicates"]`` has a row per run.

    Examples
    --------
    >>> from pyepi.simulate import xor
    >>> result = power(xor(), lambda data: data.names, cases=100, snps=4, replicates=20)
    >>> result.table[["cases", "power", "low", "false_positives"]].round(2)
       cases  power   low  false_positives
    0    100    1.0  0.84              2.0
    """
    parts = resolved(model).parts
    check_choice("criterion", criterion, CRITERIA)
    check_count("replicates", replicates, 1, 1_000_000)
    check_count("seed", seed, 0)
    check_between("controls_per_case", controls_per_case, 0.001, 1000)
    criterion = criterion if parts else "false_alarm"
    sizes, names = _sizes(model, cases, controls_per_case, samples), size_names(model)
    if methods is None:
        methods = f"scan:order={parts[0].order if len(parts) == 1 else 2}"
    chosen = _methods(methods)
    design = {"snps": snps, "noise_maf": noise_maf, "r2": r2, "missing": missing}
    trial = Trial(model, tuple(chosen.values()), design, top, paper, seed)

    tasks = [(*size, replicate) for size in reversed(sizes) for replicate in range(replicates)]
    scores: dict[Task, Scores] = {}
    with progress_bar(progress, "Power", sum(task[0] for task in tasks)) as advance:
        for task, scores[task] in _run(trial, iter(tasks), pool.thread_count(threads), client):
            advance(task[0])

    runs = [
        {"method": label} | dict(zip((*names, "replicate"), task, strict=True)) | scores[task][i]
        for i, label in enumerate(chosen)
        for task in sorted(tasks)
    ]
    each: Columns = {name: [run[name] for run in runs] for name in runs[0]}
    columns = _means(each, names, criterion, replicates)
    options = {
        "model": resolved(model).record(),
        "methods": list(chosen),
        names[0]: [size[0] for size in sizes],
        "replicates": replicates,
        "criterion": criterion,
        "top": top,
        "paper": paper,
        "seed": seed,
    } | design
    if not isinstance(model, Trait):
        options["controls_per_case"] = controls_per_case
    return Result(
        columns,
        _summary(model, columns, options),
        {"method": "power", "version": pyepi.__version__, "options": options},
        printed=("method", *names, "power", "low", "high", "false_positives"),
        details={"replicates": each},
    )


def size_names(model: Cause | None) -> tuple[str, ...]:
    """The options of `sample` that set the size of a study of this model."""
    return ("samples",) if isinstance(model, Trait) else ("cases", "controls")


def _sizes(
    model: Cause | None,
    cases: int | Sequence[int],
    controls_per_case: float,
    samples: int | Sequence[int] | None,
) -> list[tuple[int, ...]]:
    """The checked sizes, smallest first, each with a number for each of `size_names`."""
    if not isinstance(model, Trait):
        if samples is not None:
            raise InputError(NO_SAMPLES)
        return [(n, max(1, round(n * controls_per_case))) for n in _listed("cases", cases, 1)]
    if not np.array_equal(cases, CASES) or controls_per_case != 1:
        raise InputError(NO_CASES)
    return [(n,) for n in _listed("samples", SAMPLES if samples is None else samples, MIN_SAMPLES)]


def _listed(name: str, sizes: int | Sequence[int], least: int) -> list[int]:
    if not np.size(sizes):
        raise InputError(f"{name} needs at least one sample size.")
    for size in np.ravel(sizes).tolist():
        check_count(name, size, least)
    return np.unique(sizes).tolist()


def _means(each: Columns, sizes: tuple[str, ...], criterion: str, replicates: int) -> Columns:
    """A row per method and size, with the methods in order of their mean power."""
    table = {name: np.array(each[name][::replicates]) for name in ("method", *sizes)}
    criteria = [name for name in each if name not in (*table, "replicate")]
    means = {name: np.reshape(each[name], (-1, replicates)).mean(1) for name in criteria}
    low, high = wilson(means[criterion], replicates)
    table |= {"power": means[criterion], "low": low, "high": high} | means
    method = np.unique(table["method"], return_inverse=True)[1]
    rows = np.lexsort((method, -np.bincount(method, table["power"])[method]))
    return {name: column[rows].tolist() for name, column in table.items()}


@dataclass(frozen=True)
class Trial:
    """One replicate as a pure function of its task. It pickles if the methods do."""

    model: Cause | None
    methods: tuple[Function, ...]
    design: dict[str, Any]
    top: int
    paper: bool
    seed: int

    def __call__(self, task: Task, threads: int = 1) -> Scores:
        seed = int(np.random.SeedSequence([self.seed, *task]).generate_state(1)[0])
        design = self.design | dict(zip(size_names(self.model), task[:-1], strict=True))
        data, truth = sample(self.model, seed=seed, threads=threads, **design)
        shared = {"threads": threads, "progress": False, "seed": seed}
        shared |= {"paper": True} if self.paper else {}
        answers = (method(data, **accepted(method, shared)) for method in self.methods)
        return [evaluate(answer, truth, top=self.top) for answer in answers]


def accepted(method: Callable[..., Any], options: dict[str, Any]) -> dict[str, Any]:
    """The options that the method takes, and has not been given already."""
    free = inspect.signature(method).parameters.keys() - getattr(method, "keywords", {}).keys()
    return {name: value for name, value in options.items() if name in free}


def _run(
    trial: Trial, tasks: Iterator[Task], threads: int, client: Any
) -> Iterator[tuple[Task, Scores]]:
    """Tasks come largest first. Long ones use the threads themselves; short ones run abreast."""
    for task in tasks if client is None else ():
        started = time.monotonic()
        yield task, trial(task, threads)
        if (time.monotonic() - started) * threads < SHORT_SECONDS:
            break
    yield from pool.run(trial, tasks, threads, client)


def _methods(methods: Any) -> dict[str, Function]:
    if not isinstance(methods, Mapping):
        listed = [methods] if isinstance(methods, str) or callable(methods) else list(methods)
        methods = {_label(method): method for method in listed}
        if len(methods) < len(listed):
            raise InputError("Two methods have the same name. Label them in a dict, or drop one.")
    if not methods:
        raise InputError("Give at least one method.")
    return {str(k): m if callable(m) else _named(str(m)) for k, m in methods.items()}


def _label(method: Any) -> str:
    if isinstance(method, partial):
        options = ",".join(f"{name}={value}" for name, value in method.keywords.items())
        return f"{_label(method.func)}:{options}"
    return getattr(method, "__name__", str(method))


def _named(text: str) -> Function:
    """From ``name:option=value,...`` to one of pyepi's methods with those options."""
    name, _, listed = text.partition(":")
    name = name.strip().replace("-", "_")
    method, options = _function(name), {}
    for item in filter(None, listed.split(",")):
        key, _, value = (word.strip() for word in item.partition("="))
        key = key.replace("-", "_")
        check_choice(f"An option of {name}", key, list(inspect.signature(method).parameters)[1:])
        try:
            options[key] = json.loads(value.lower().replace("none", "null") or "true")
        except ValueError:
            options[key] = value
    return partial(method, **options)


def _function(name: str) -> Function:
    """The study is looked up as the registry does: by its public name, once it is asked for."""
    if name in ("study", STUDY):
        return getattr(pyepi, STUDY)
    known = registry.find(name)
    if known is None:
        advice = suggestion(name, [*registry.names(), "study"])
        raise InputError(f"There is no method {name!r}. {advice}")
    return known.function


def wilson(share: Floats, n: int) -> tuple[Floats, Floats]:
    """The 95% score interval of a proportion; conservative for any other mean of 0 to 1 values."""
    half = Z * np.sqrt(n * share * (1 - share) + Z**2 / 4)
    low, high = ((n * share + Z**2 / 2 + sign * half) / (n + Z**2) for sign in (-1, 1))
    return low.clip(0, share), high.clip(share, 1)


def _summary(model: Cause | None, columns: Columns, options: dict[str, Any]) -> str:
    meaning = CRITERIA[options["criterion"]].format(top=options["top"])
    lines = [
        "Noise alone." if model is None else repr(model),
        f"Power ({meaning}) over {options['replicates']:,} data sets of {options['snps']:,} SNPs.",
    ]
    if options["criterion"] == "false_alarm":
        return "\n".join(lines)
    unit = size_names(model)[0]
    sizes = options[unit]
    for rows in pool.blocks(len(columns["power"]), len(sizes)):
        powers = columns["power"][rows]
        at = next((i for i, value in enumerate(powers) if value >= ENOUGH), len(sizes) - 1)
        verb = "reaches" if powers[at] >= ENOUGH else "has only"
        lines.append(
            f"{columns['method'][rows.start]} {verb} {powers[at]:.0%} with {sizes[at]:,} {unit}, "
            f"and returns {columns['false_positives'][rows][at]:.3g} false variables on average."
        )
    return "\n".join(lines)
