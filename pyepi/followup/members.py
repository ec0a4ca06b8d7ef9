"""What is known of each member of a finding: its place, its alleles and its nearest gene."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pyepi.data.dataset import Dataset
from pyepi.data.exposures import reference_first
from pyepi.followup.levels import levels_of
from pyepi.genetics.genes import GeneMap
from pyepi.genetics.snps import copies_of
from pyepi.inference import products
from pyepi.inference.background import Background
from pyepi.inference.verdict import Group
from pyepi.result import Columns, SetResult

NAMES = (
    *("variables", "finding", "variable", "chromosome", "position", "minor", "major", "maf"),
    *("missing", "reference", "step"),
)


def table_of_members(background: Background, findings: Sequence[Group]) -> Columns:
    """A row for each member of each finding."""
    names = background.data.names
    rows = [
        {"variables": tuple(names[i] for i in members), "finding": number}
        | _facts(background, column)
        for number, members in enumerate(findings, 1)
        for column in members
    ]
    return {name: [row[name] for row in rows] for name in NAMES}


def _facts(background: Background, column: int) -> dict[str, Any]:
    data, levels = background.data, levels_of(background, column)
    facts = {
        "variable": data.names[column],
        "chromosome": "" if data.variants is None else str(data.variants.chromosome[column]),
        "position": 0 if data.variants is None else int(data.variants.position[column]),
        "missing": float(data.n_missing[column] / data.n_samples),
        "reference": levels.names[levels.reference],
    }
    if not background.linkage.is_snp(column):
        return facts | {"minor": "", "major": "", "maf": math.nan, "step": _step(data, column)}
    labels, sizes = data.labels[column], data.counts[column].sum(axis=1)
    copies = copies_of(labels) or range(len(labels))
    share = float(np.dot(sizes[: len(labels)], copies) / max(2 * sizes.sum(), 1))
    other, counted = _alleles(data, column)
    minor, major = (counted, other) if share <= 0.5 else (other, counted)
    step = f"copy of {counted}" if counted else "copy"
    return facts | {"minor": minor, "major": major, "maf": min(share, 1 - share), "step": step}


def _alleles(data: Dataset, column: int) -> tuple[str, str]:
    """The other and the counted one. A column of 0, 1 and 2 does not name them."""
    if data.variants is not None:
        return str(data.variants.other[column]), str(data.variants.counted[column])
    labels = data.labels[column]
    letters = sorted({label[end] for label in labels for end in (0, -1)})
    return (letters[0], letters[-1]) if copies_of(labels) else ("", "")


def _step(data: Dataset, column: int) -> str:
    """What one more of a variable is in a product term. Empty for categories without an order."""
    if np.isnan(products.level_scores(data, [column])[0, 0]):
        return ""
    return steps_of(data, column)[0].removeprefix("for each ")


def steps_of(data: Dataset, column: int) -> list[str]:
    """In words, each column of a variable's `products.factor`."""
    scores, labels = products.level_scores(data, [column])[0], data.variables.level_names(column)
    occur = np.flatnonzero(data.counts[column].sum(axis=1)).tolist()
    if np.isnan(scores[0]):
        first, *others = (code for code in reference_first(data.labels[column]) if code in occur)
        return [f"{labels[code]} against {labels[first]}" for code in others]
    is_step = len(occur) == 2 and np.ptp(scores[occur]) == 1
    if is_step and data.names[column] not in data.variables.measured:
        low, high = sorted(occur, key=scores.item)
        return [f"{labels[high]} against {labels[low]}"]
    return ["for each unit"]


def with_genes(result: SetResult, data: Dataset, genes: GeneMap | None) -> SetResult:
    """With the nearest `genes` of each finding and hit, and the `gene` of each member."""
    if genes is None:
        return result

    def of_sets(columns: Columns) -> Columns:
        names = sorted({name for members in columns["variables"] for name in members})
        gene = dict(zip(names, genes.nearest(data, data.index(names))[0], strict=True))
        found = [tuple(gene[name] for name in members) for members in columns["variables"]]
        return {"variables": (), "finding": (), "genes": found, **columns}  # as the third column

    members = result.details["members"]
    names, distances = genes.nearest(data, data.index(members["variable"]))
    details = result.details | {"hits": of_sets(result.details["hits"])}
    details["members"] = {**members, "gene": names, "gene_distance": distances}
    printed = (result.printed[0], "genes", *result.printed[1:])
    return replace(result, columns=of_sets(result.columns), details=details, printed=printed)
