"""An exposure's effect in each subgroup of the variable that modifies it."""

from __future__ import annotations

import itertools
from dataclasses import replace

import numpy as np

from pyepi.data.planes import MISSING
from pyepi.followup import cells
from pyepi.followup.levels import levels_of
from pyepi.followup.members import steps_of
from pyepi.inference import products
from pyepi.inference.refit import Refitter
from pyepi.inference.set_models import SetModels
from pyepi.inference.verdict import Group
from pyepi.result import Columns
from pyepi.stats.design import Floats
from pyepi.stats.effects import Effects

NAMES = (
    *("variables", "exposure", "contrast", "modifier", "subgroup", "outcome", "n", "measure"),
    *("effect", "low", "high", "relative", "relative_low", "relative_high"),
)


def table(refitter: Refitter, members: Group) -> Columns:
    """A row for each contrast of a pair's exposure, subgroup, and class but the first.

    `relative` compares the effect with that in the first subgroup: as a ratio of odds ratios or of
    hazard ratios, or as a difference of differences.
    """
    data, exposures = refitter.data, refitter.background.options.exposures
    names = tuple(data.names[i] for i in members)
    own = min(range(2), key=lambda i: [*exposures, names[i]].index(names[i]))
    exposure, modifier = members[own], members[1 - own]
    models = _without_exposure(refitter, members, exposure)
    refit, factor = models.refit, products.factor(data, exposure)
    if not refit.is_testable:
        return {name: [] for name in NAMES}
    codes = np.where(refit.likelihood.present, data.codes([modifier])[0], MISSING)
    labels, order, _ = levels_of(refitter.background, modifier)
    levels = np.array([code for code in order if code in codes])
    inside = (codes == levels[:, None]).astype(float)
    factor = factor - factor[:, refit.likelihood.present].mean(axis=1, keepdims=True)

    def fit(groups: Floats) -> Effects:
        """By class and contrast, and then by group."""
        columns = (factor[:, None] * groups).reshape(-1, data.n_samples)
        found, errors = models.beyond(refit.basis([1 - own]), columns)[1]
        return Effects(found.reshape(-1, len(groups)), errors.reshape(-1, len(groups)))

    effects, relatives = fit(inside), fit(np.vstack([inside.sum(axis=0), inside[1:]]))
    relatives.logs[:, 0], relatives.errors[:, 0] = 0, np.nan
    measure, outcomes = cells.measure_of(data.outcome)
    ends = [
        end
        for found, errors in (effects, relatives)
        for end in cells.interval(found.ravel(), errors.ravel(), measure != "difference")
    ]
    rows = list(itertools.product(outcomes, steps_of(data, exposure), range(len(levels))))
    return {
        "variables": [names] * len(rows),
        "exposure": [names[own]] * len(rows),
        "contrast": [contrast for _, contrast, _ in rows],
        "modifier": [names[1 - own]] * len(rows),
        "subgroup": [labels[levels[group]] for _, _, group in rows],
        "outcome": [outcome for outcome, _, _ in rows],
        "n": [int(inside[group].sum()) for _, _, group in rows],
        "measure": [measure] * len(rows),
        **dict(zip(NAMES[-6:], ends, strict=True)),
    }


def _without_exposure(refitter: Refitter, members: Group, exposure: int) -> SetModels:
    """The pair's models, without the exposure's main effect, which the subgroups share out."""
    models, name = refitter.models(members)[1], refitter.data.names[exposure]
    own = [term for term in models.model.terms if term.name == name]
    curves = tuple(term for term in models.own if term.name != name)
    return replace(models, model=models.model.without(own), own=curves)
