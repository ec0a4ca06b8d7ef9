"""The table of a finding's cells. It holds all that another cohort needs to test the pattern."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pyepi.io.text import COMPRESSIONS
from pyepi.result import Columns
from pyepi.stats.logistic import Design

NAMES = ("variables", "cell", "outcome", "cases", "controls", "odds_ratio", "low", "high")
SEPARATOR = " | "  # between the levels of a cell; a bin's label has a comma in it
_BAR = re.compile(r"(?<!\S)(\\*\|)(?!\S)")
Z = 1.959964


def table(
    names: tuple[str, ...], levels: Sequence[Sequence[str]], classes: Sequence[str], design: Design
) -> Columns:
    """A row for each occupied cell and each class but the first, whose samples are the controls."""
    if not design.is_testable:
        return {name: [] for name in NAMES}
    labels = [label(n[code] for n, code in zip(levels, c, strict=True)) for c in design.levels]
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
    return {name: [value for each in tables for value in each[name]] for name in NAMES}


def path_beside(findings: Path) -> Path:
    """
    >>> path_beside(Path("findings.tsv.gz")).name
    'findings.cells.tsv.gz'
    """
    packing = findings.suffix if findings.suffix.lower() in COMPRESSIONS else ""
    plain = findings.with_name(findings.name.removesuffix(packing))
    return plain.with_suffix(f".cells{plain.suffix}{packing}")
