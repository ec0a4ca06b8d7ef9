"""The size of an interaction: how far each cell lies from what the lower-order terms predict."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from pyepi.followup import cells
from pyepi.followup.levels import Levels
from pyepi.inference.set_models import SetModels
from pyepi.result import Columns, Members

NAMES = ("variables", "cell", "reference", "outcome", "measure", "effect", "low", "high")


def empty() -> Columns:
    return {name: [] for name in NAMES}


def table(names: Members, levels: Sequence[Levels], models: SetModels) -> Columns:
    """A row for each class but the first, and each cell that has no level of the reference cell.

    `effect` is the highest term of a regression on the levels. For a pair, that is the cell's
    ratio over the product of its two levels' own ratios, or its difference less their sum.
    """
    refit, outcome = models.refit, models.background.data.outcome
    if not refit.is_testable:
        return empty()
    codes, labels = refit.cells.levels, cells.labels_of(levels, refit.cells)
    reference = cells.reference_of(levels, refit)
    occupied = set(map(tuple, codes.tolist()))
    apart = [i for i in cells.in_order(levels, refit.cells) if (codes[i] != codes[reference]).all()]
    whole = [  # those for which every mixture with the reference's levels has samples too
        i
        for i in apart
        if occupied.issuperset(itertools.product(*codes[[i, reference]].T.tolist()))
    ]
    if not whole:
        return empty()
    free = refit.all_terms[:, [i for i in apart if i not in whole]]
    spanned = np.linalg.svd(np.hstack([refit.lower_terms, free]), full_matrices=False)
    found, errors = models.beyond(spanned.U[:, spanned.S > 1e-9], refit.design.membership[whole])[1]
    measure, outcomes = cells.measure_of(outcome)
    rows = list(itertools.product(outcomes, whole))
    ends = cells.interval(found.ravel(), errors.ravel(), measure != "difference")
    return {
        "variables": [names] * len(rows),
        "cell": [labels[cell] for _, cell in rows],
        "reference": [labels[reference]] * len(rows),
        "outcome": [name for name, _ in rows],
        "measure": [measure] * len(rows),
        **dict(zip(NAMES[-3:], ends, strict=True)),
    }
