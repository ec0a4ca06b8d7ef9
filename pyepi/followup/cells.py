"""The table of a finding's cells. It holds all that another cohort needs to test the pattern."""

import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pyepi.data.outcomes import Survival
from pyepi.inference.refit import SetModels
from pyepi.io.text import COMPRESSIONS
from pyepi.result import Columns, Members
from pyepi.stats.effects import cell_effects, kaplan_meier

NAMES = ("variables", "cell", "outcome", "cases", "controls", "odds_ratio", "low", "high")
SEPARATOR = " | "  # between the levels of a cell; a bin's label has a comma in it
_BAR = re.compile(r"(?<!\S)(\\*\|)(?!\S)")
Z = 1.959964


def table(names: Members, levels: Sequence[Sequence[str]], models: SetModels) -> Columns:
    """A row for each occupied cell and each class but the first, whose samples are the controls.

    `levels` has each member's name for each of its codes.
    """
    refit, outcome = models.refit, models.background.data.outcome
    if not refit.is_testable:
        return joined([])
    logs, errors = (values.ravel() for values in cell_effects(refit))
    errors = errors * math.sqrt(models.design_effect())
    ratio, low, high = (
        np.exp(x.clip(-700, 700)) for x in (logs, logs - Z * errors, logs + Z * errors)
    )
    labels = [
        label(own[code] for own, code in zip(levels, cell, strict=True))
        for cell in refit.cells.levels
    ]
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


def _risks(outcome: Survival, cell: NDArray[np.int32], reference: int) -> Columns:
    """Each cell's Kaplan-Meier risk at the horizon, and its odds over the reference's."""
    rows = [cell == number for number in range(cell.max() + 1)]
    risks = np.array(
        [kaplan_meier(outcome.codes[r], outcome.time[r], outcome.horizon) for r in rows]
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


def path_beside(findings: Path) -> Path:
    """
    >>> path_beside(Path("findings.tsv.gz")).name
    'findings.cells.tsv.gz'
    """
    packing = findings.suffix if findings.suffix.lower() in COMPRESSIONS else ""
    plain = findings.with_name(findings.name.removesuffix(packing))
    return plain.with_suffix(f".cells{plain.suffix}{packing}")
