"""The table of a finding's cells. It holds all that another cohort needs to test the pattern."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pyepi.result import Columns
from pyepi.stats.logistic import Design

NAMES = ("variables", "cell", "outcome", "cases", "controls", "odds_ratio", "low", "high")
SEPARATOR = " | "  # between the levels of a cell; a bin's label has a comma in it
Z = 1.959964


def table(
    names: tuple[str, ...], levels: Sequence[Sequence[str]], classes: Sequence[str], design: Design
) -> Columns:
    """A row for each occupied cell and each class but the first, whose samples are the controls."""
    if not design.is_testable:
        return {name: [] for name in NAMES}
    labels = [
        SEPARATOR.join(n[code] for n, code in zip(levels, c, strict=True)) for c in design.levels
    ]
    logs, errors = (values.ravel() for values in design.log_odds_ratios())
    counts, others = design.table.astype(int), len(classes) - 1
    values: tuple[Sequence[Any], ...] = (
        [names] * len(logs),
        labels * others,
        [name for name in classes[1:] for _ in labels],
        counts[1:].ravel().tolist(),
        counts[0].tolist() * others,
        *(np.exp((logs + z * errors if z else logs).clip(-700, 700)).tolist() for z in (0, -Z, Z)),
    )
    return dict(zip(NAMES, values, strict=True))


def joined(tables: Sequence[Columns]) -> Columns:
    return {name: [value for each in tables for value in each[name]] for name in NAMES}


def path_beside(findings: Path) -> Path:
    return findings.with_suffix(f".cells{findings.suffix}")
