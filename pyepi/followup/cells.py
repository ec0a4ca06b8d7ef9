"""The table of a finding's cells. It holds all that another cohort needs to test the pattern."""

import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pyepi.data.cells import Cells
from pyepi.data.dataset import Dataset
from pyepi.data.outcomes import Measurements, Outcome, Survival
from pyepi.followup.levels import Levels
from pyepi.inference.linear import LinearModels
from pyepi.inference.set_models import SetModels
from pyepi.io.text import COMPRESSIONS
from pyepi.result import Columns, Members, take_rows
from pyepi.stats.design import Floats
from pyepi.stats.effects import cell_effects, kaplan_meier, reference_cell
from pyepi.stats.regression import Refit

NAMES = ("variables", "cell", "outcome", "cases", "controls", "odds_ratio", "low", "high")
CURVES = ("variables", "cell", "time", "risk", "at_risk")
MOST_TICKS, STEPS_PER_TICK = 8, 20  # of the times of a curve
SEPARATOR = " | "  # between the levels of a cell; a bin's label has a comma in it
_BAR = re.compile(r"(?<!\S)(\\*\|)(?!\S)")
Z = 1.959964


def table(names: Members, levels: Sequence[Levels], models: SetModels) -> Columns:
    """A row for each occupied cell and each class but the first, whose samples are the controls.

    Of a measured outcome, each cell has one row, with its mean.
    """
    refit = models.refit
    if not refit.is_testable:
        return joined([])
    reference, labels = reference_of(levels, refit), labels_of(levels, refit.cells)
    if isinstance(models, LinearModels):
        columns = _means(models, reference)
    else:
        columns = _ratios(models, reference)
    classes = len(columns["outcome"]) // len(labels)
    columns = {"variables": [names] * len(labels) * classes, "cell": labels * classes, **columns}
    order = in_order(levels, refit.cells)
    return take_rows(columns, [k * len(labels) + cell for k in range(classes) for cell in order])


def labels_of(levels: Sequence[Levels], cells: Cells) -> list[str]:
    return [
        label(own.names[code] for own, code in zip(levels, cell, strict=True))
        for cell in cells.levels
    ]


def in_order(levels: Sequence[Levels], cells: Cells) -> list[int]:
    """The cells' numbers, in the order of their members' levels."""
    ranks = [
        np.argsort(own.order)[codes] for own, codes in zip(levels, cells.levels.T, strict=True)
    ]
    return np.lexsort(ranks[::-1]).tolist()


def reference_of(levels: Sequence[Levels], refit: Refit) -> int:
    return reference_cell(refit, [own.reference for own in levels])


def measure_of(outcome: Outcome) -> tuple[str, list[str]]:
    """What an effect on this outcome is, and the name of each equation."""
    if isinstance(outcome, Measurements):
        return "difference", [outcome.name]
    return "hazard ratio" if isinstance(outcome, Survival) else "odds ratio", [*outcome.labels[1:]]


def interval(estimates: Floats, errors: Floats, is_ratio: bool) -> list[list[float]]:
    """The estimates, and both ends of their 95% intervals. Ratios are given as logarithms."""
    ends = np.array([estimates, estimates - Z * errors, estimates + Z * errors])
    return list((np.exp(ends.clip(-700, 700)) if is_ratio else ends).tolist())


def _ratios(models: SetModels, reference: int) -> Columns:
    """Each cell's counts, and its adjusted odds ratio or hazard ratio."""
    refit, outcome = models.refit, models.background.data.outcome
    logs, errors = (values.ravel() for values in cell_effects(refit, reference))
    ratio, low, high = interval(logs, errors * math.sqrt(models.design_effect()), is_ratio=True)
    classes, y = outcome.labels, outcome.codes
    if isinstance(outcome, Survival):
        classes, y = outcome.horizon_labels, outcome.by_horizon()
    cell, count = refit.cells.of_sample, len(refit.cells)
    counts = [
        np.bincount(cell[(cell >= 0) & (y == k)], minlength=count) for k in range(len(classes))
    ]
    columns: Columns = {
        "outcome": [name for name in classes[1:] for _ in range(count)],
        "cases": np.concatenate(counts[1:]).tolist(),
        "controls": counts[0].tolist() * (len(classes) - 1),
        "odds_ratio": ratio,
        "low": low,
        "high": high,
    }
    if isinstance(outcome, Survival):
        columns |= {"hazard_ratio": ratio, **_risks(outcome, cell, reference)}
    return columns


def _means(models: LinearModels, reference: int) -> Columns:
    """Each cell's own mean, and its adjusted difference from the reference."""
    refit, outcome = models.refit, models.background.data.outcome
    assert isinstance(outcome, Measurements)
    cell, rows = refit.cells.of_sample, refit.likelihood.present
    sizes = np.bincount(cell[rows])
    others = np.arange(len(sizes)) != reference
    difference, standardised, errors = np.zeros((3, len(sizes)))
    errors[~others] = np.nan
    if others.any():
        estimates = models.estimates(refit.basis([]), refit.design.membership[others])
        difference[others] = estimates[-1].coefficients
        errors[others] = estimates[-1].errors * math.sqrt(models.background.inflation.divisor)
        standardised[others] = estimates[0].coefficients / refit.likelihood.y[rows].std()
    _, low, high = interval(difference, errors, is_ratio=False)
    return {
        "outcome": [outcome.name] * len(sizes),
        "n": sizes.tolist(),
        "mean": (np.bincount(cell[rows], outcome.values[rows]) / sizes).tolist(),
        "difference": difference.tolist(),
        "low": low,
        "high": high,
        "standardised": standardised.tolist(),
    }


def curves(data: Dataset, members: Sequence[int], levels: Sequence[Levels]) -> Columns:
    """Each cell's Kaplan-Meier curve at even times, for as long as any of it is followed."""
    outcome, cells = data.outcome, Cells.of(data.codes(members))
    assert isinstance(outcome, Survival)
    times, labels = _times(min(outcome.horizon, outcome.time.max())), labels_of(levels, cells)
    names, rows = tuple(data.names[i] for i in members), []
    for number in in_order(levels, cells):
        event, time = (
            values[cells.of_sample == number] for values in (outcome.codes, outcome.time)
        )
        at_risk = len(time) - np.searchsorted(np.sort(time), times)
        points = zip(
            times.tolist(), kaplan_meier(event, time, times).tolist(), at_risk.tolist(), strict=True
        )
        rows += [(names, labels[number], *point) for point in points if point[-1]]
    return {name: [row[i] for row in rows] for i, name in enumerate(CURVES)}


def _times(end: float) -> Floats:
    """From 0 to the end. Every STEPS_PER_TICK-th is a round number.

    >>> _times(355.2)[::STEPS_PER_TICK].tolist(), _times(5)[-2:].tolist()
    ([0.0, 50.0, 100.0, 150.0, 200.0, 250.0, 300.0, 350.0], [4.95, 5.0])
    """
    unit = 10.0 ** math.floor(math.log10(end / MOST_TICKS)) if end > 0 else 1
    tick = next(unit * size for size in (1, 2, 5, 10) if unit * size * MOST_TICKS >= end)
    steps = np.arange(MOST_TICKS * STEPS_PER_TICK) * tick / STEPS_PER_TICK
    times = np.array([float(f"{time:.12g}") for time in steps])
    return np.append(times[times < end], end)


def _risks(outcome: Survival, cell: NDArray[np.int32], reference: int) -> Columns:
    """Each cell's Kaplan-Meier risk at the horizon, and its odds over the reference's."""
    rows = [cell == number for number in range(cell.max() + 1)]
    risks = np.array(
        [kaplan_meier(outcome.codes[r], outcome.time[r], outcome.landmark) for r in rows]
    )
    sizes = np.bincount(cell[cell >= 0])
    half = np.where((risks == 0) | (risks == 1), 0.5, 0)
    odds = (risks * sizes + half) / ((1 - risks) * sizes + half)
    return {
        "odds_ratio": (odds / odds[reference]).tolist(),
        "n": sizes.tolist(),
        "risk": risks.tolist(),
    }


def label(levels: Iterable[str]) -> str:
    r"""The name of a cell. A bar that stands alone within a level gets a backslash.

    >>> print(label(["asthma | copd", "0|1"]))
    asthma \| copd | 0|1
    """
    return SEPARATOR.join(_BAR.sub(r"\\\1", level) for level in levels)


def levels_in(label: str) -> tuple[str, ...]:
    """The reverse of `label`."""
    return tuple(_BAR.sub(lambda bar: bar[1][1:], level) for level in label.split(SEPARATOR))


def joined(tables: Sequence[Columns]) -> Columns:
    filled = [each for each in tables if len(each["cell"])]
    names = filled[0] if filled else NAMES
    return {name: [value for each in filled for value in each[name]] for name in names}


def path_beside(findings: Path, table: str = "cells") -> Path:
    """
    >>> path_beside(Path("findings.tsv.gz")).name
    'findings.cells.tsv.gz'
    """
    packing = findings.suffix if findings.suffix.lower() in COMPRESSIONS else ""
    plain = findings.with_name(findings.name.removesuffix(packing))
    return plain.with_suffix(f".{table}{plain.suffix}{packing}")
