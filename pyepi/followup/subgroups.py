"""An exposure's effect in each subgroup of the variable that modifies it."""

from __future__ import annotations

import itertools
from dataclasses import replace

import numpy as np

from pyepi.data.exposures import reference_first
from pyepi.data.outcomes import Measurements, Survival
from pyepi.data.planes import MISSING
from pyepi.followup.cells import Z
from pyepi.inference import products
from pyepi.inference.refit import Refitter
from pyepi.inference.set_models import SetModels
from pyepi.inference.verdict import Group
from pyepi.result import Columns
from pyepi.stats.design import Floats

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
    levels = np.array([code for code in reference_first(data.labels[modifier]) if code in codes])
    inside = (codes == levels[:, None]).astype(float)
    factor = factor - factor[:, refit.likelihood.present].mean(axis=1, keepdims=True)

    def fit(groups: Floats) -> list[Floats]:
        """Estimates and both ends of their intervals, by class, contrast and group."""
        columns = (factor[:, None] * groups).reshape(-1, data.n_samples)
        found, errors = models.beyond(refit.basis([1 - own]), columns)[1]
        ends = (found, found - Z * errors, found + Z * errors)
        return [end.reshape(-1, len(groups)) for end in ends]

    effects, relatives = fit(inside), fit(np.vstack([inside.sum(axis=0), inside[1:]]))
    for values, first in zip(relatives, (0, np.nan, np.nan), strict=True):
        values[:, 0] = first
    measure, outcomes = _measure(refitter)
    if not isinstance(data.outcome, Measurements):
        effects, relatives = (
            [np.exp(x.clip(-700, 700)) for x in own] for own in (effects, relatives)
        )
    labels = data.variables.level_names(modifier)
    rows = list(itertools.product(outcomes, _contrasts(refitter, exposure), range(len(levels))))
    return {
        "variables": [names] * len(rows),
        "exposure": [names[own]] * len(rows),
        "contrast": [contrast for _, contrast, _ in rows],
        "modifier": [names[1 - own]] * len(rows),
        "subgroup": [labels[levels[group]] for _, _, group in rows],
        "outcome": [outcome for outcome, _, _ in rows],
        "n": [int(inside[group].sum()) for _, _, group in rows],
        "measure": [measure] * len(rows),
        **{
            name: x.ravel().tolist()
            for name, x in zip(NAMES[-6:], effects + relatives, strict=True)
        },
    }


def _without_exposure(refitter: Refitter, members: Group, exposure: int) -> SetModels:
    """The pair's models, without the exposure's main effect, which the subgroups share out."""
    models, name = refitter.models(members)[1], refitter.data.names[exposure]
    own = [term for term in models.model.terms if term.name == name]
    curves = tuple(term for term in models.own if term.name != name)
    return replace(models, model=models.model.without(own), own=curves)


def _measure(refitter: Refitter) -> tuple[str, list[str]]:
    outcome = refitter.data.outcome
    if isinstance(outcome, Measurements):
        return "difference", [outcome.name]
    return "hazard ratio" if isinstance(outcome, Survival) else "odds ratio", [*outcome.labels[1:]]


def _contrasts(refitter: Refitter, exposure: int) -> list[str]:
    """In words, each column of the exposure's `products.factor`."""
    data = refitter.data
    scores, labels = (
        products.level_scores(data, [exposure])[0],
        data.variables.level_names(exposure),
    )
    occur = np.flatnonzero(data.counts[exposure].sum(axis=1)).tolist()
    if np.isnan(scores[0]):
        first, *others = (code for code in reference_first(data.labels[exposure]) if code in occur)
        return [f"{labels[code]} against {labels[first]}" for code in others]
    is_step = len(occur) == 2 and np.ptp(scores[occur]) == 1
    if is_step and data.names[exposure] not in data.variables.measured:
        low, high = sorted(occur, key=scores.item)
        return [f"{labels[high]} against {labels[low]}"]
    return ["for each unit"]
