"""The table of a finding's cells. It holds all that another cohort needs to test the pattern."""

import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pyepi.data.cells import Cells
from pyepi.data.dataset import Dataset
from pyepi.data.outcomes import Measurements, Survival
from pyepi.inference.linear import LinearModels
from pyepi.inference.set_models import SetModels
from pyepi.io.text import COMPRESSIONS
from pyepi.result import Columns, Members
from pyepi.stats.effects import cell_effects, kaplan_meier

NAMES = ("variables", "cell", "outcome", "cases", "controls", "odds_ratio", "low", "high")
CURVES = ("variables", "cell", "time", "risk", "at_risk")
CURVE_STEPS = 100
SEPARATOR = " | "  # between the levels of a cell; a bin's label has a comma in it
_BAR = re.compile(r"(?<!\S)(\\*\|)(?!\S)")
Z = 1.959964


def table(names: Members, levels: Sequence[Sequence[str]], models: SetModels) -> Columns:
    """A row for each occupied cell and each class but the first, whose samples are the controls.

    Of a measured outcome, each cell has one row, with its mean.
    `levels` has each member's name for each of its codes.
    """
    refit, outcome = models.refit, models.background.data.outcome
    if not refit.is_testable:
        return joined([])
    labels = _labels(levels, refit.cells)
    if isinstance(models, LinearModels):
        return {"variables": [names] * len(labels), "cell": labels, **_means(models)}
    logs, errors = (values.ravel() for values in cell_effects(refit))
    errors = errors * math.sqrt(models.design_effect())
    ratio, low, high = (
        np.exp(x.clip(-700, 700)) for x in (logs, logs - Z * errors, logs + Z * errors)
    )
    classes, y = outcome.labels, outcome.codes
    if isinstance(outcome, Survival):
        classes, y = outcome.horizon_labels, outcome.by_horizon()
    cell = refit.cells.of_sample
    counts = [
        np.bincount(cell[(cell >= 0) & (y == k)], minlength=len(labels))
        for k in range(len(classes))
    ]
    columns: Columns = {
        "variables": [names] * len(logs),
        "cell": labels * (len(classes) - 1),
        "outcome": [name for name in classes[1:] for _ in labels],
        "cases": np.concatenate(counts[1:]).tolist(),
        "controls": counts[0].tolist() * (len(classes) - 1),
        "odds_ratio": ratio.tolist(),
        "low": low.tolist(),
        "high": high.tolist(),
    }
    if isinstance(outcome, Survival):
        columns["hazard_ratio"] = ratio.tolist()
        columns |= _risks(outcome, cell, int(np.isnan(errors).argmax()))
    return columns


def _labels(levels: Sequence[Sequence[str]], cells: Cells) -> list[str]:
    return [
        label(own[code] for own, code in zip(levels, cell, strict=True)) for cell in cells.levels
    ]


def _means(models: LinearModels) -> Columns:
    """Each cell's own mean, and its adjusted difference from the largest cell."""
    refit, outcome = models.refit, models.background.data.outcome
    assert isinstance(outcome, Measurements)
    cell, rows = refit.cells.of_sample, refit.likelihood.present
    sizes = np.bincount(cell[rows])
    others = np.arange(len(sizes)) != sizes.argmax()
    difference, standardised, errors = np.zeros((3, len(sizes)))
    errors[~others] = np.nan
    if others.any():
        estimates = models.estimates(refit.basis([]), refit.design.membership[others])
        difference[others] = estimates[-1].coefficients
        errors[others] = estimates[-1].errors * math.sqrt(models.background.inflation.divisor)
        standardised[others] = estimates[0].coefficients / refit.likelihood.y[rows].std()
    return {
        "outcome": [outcome.name] * len(sizes),
        "n": sizes.tolist(),
        "mean": (np.bincount(cell[rows], outcome.values[rows]) / sizes).tolist(),
        "difference": difference.tolist(),
        "low": (difference - Z * errors).tolist(),
        "high": (difference + Z * errors).tolist(),
        "standardised": standardised.tolist(),
    }


def curves(data: Dataset, members: Sequence[int]) -> Columns:
    """Each cell's Kaplan-Meier curve at even times, for as long as any of it is followed."""
    outcome, cells = data.outcome, Cells.of(data.codes(members))
    assert isinstance(outcome, Survival)
    times = np.linspace(0, min(outcome.horizon, outcome.time.max()), CURVE_STEPS + 1)
    names, rows = tuple(data.names[i] for i in members), []
    for number, name in enumerate(_labels([*map(data.variables.level_names, members)], cells)):
        event, time = (
            values[cells.of_sample == number] for values in (outcome.codes, outcome.time)
        )
        at_risk = len(time) - np.searchsorted(np.sort(time), times)
        points = zip(
            times.tolist(), kaplan_meier(event, time, times).tolist(), at_risk.tolist(), strict=True
        )
        rows += [(names, name, *point) for point in points if point[-1]]
    return {name: [row[i] for row in rows] for i, name in enumerate(CURVES)}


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
