"""The background: one model of the outcome without interactions, fitted once.

It holds the covariates, ancestry, the main effects that the data show, and the dependence between
relatives. Every verdict tests a set against it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np

from pyepi.data.dataset import Dataset
from pyepi.data.outcomes import Survival
from pyepi.errors import InputError
from pyepi.genetics.ancestry import components_of
from pyepi.genetics.linkage import Linkage
from pyepi.genetics.panel import Panel
from pyepi.genetics.sex import sex_if_needed
from pyepi.inference import inflation, selection, terms
from pyepi.inference.adjustment import Adjustment
from pyepi.inference.inflation import Inflation
from pyepi.inference.model import TermModel
from pyepi.inference.relatedness import Relatedness, are_matched_sets, relatedness_of
from pyepi.inference.terms import Role, Term
from pyepi.runtime import blas, pool
from pyepi.runtime.progress import progress_bar
from pyepi.stats.design import Floats
from pyepi.stats.likelihoods import Cox, Likelihood, Mask, Matched, Multinomial
from pyepi.stats.mixed import fit_covariance


@dataclass(frozen=True, eq=False)
class Background:
    data: Dataset  # for a survival outcome, everyone who was followed
    model: TermModel
    components: Callable[[], Floats]  # [sample, component], whether the model holds them or not
    is_flat: bool  # the single variables' tests show that no ancestry or kinship need be sought
    relatedness: Relatedness
    options: Adjustment

    @property
    def threads(self) -> int:
        return pool.thread_count(self.options.threads)

    @property
    def covariates(self) -> list[str]:
        return [term.name for term in self.model.terms if term.role is Role.COVARIATE]

    @property
    def pcs(self) -> int:
        return sum(term.role is Role.ANCESTRY for term in self.model.terms)

    @property
    def effects(self) -> list[Term]:
        return selection.effects_of(self.model)

    @cached_property
    def inflation(self) -> Inflation:
        """Of the interaction tests, after all that the model holds."""
        return inflation.of_interactions(self.data.with_genome(), self.model.scores)

    @cached_property
    def linkage(self) -> Linkage:
        return Linkage(self.data, self.components, self.options.window)


def fit_background(data: Dataset, options: Adjustment, more: Sequence[Term] = ()) -> Background:
    """`more` has terms to hold besides the data's covariates."""
    data, threads = data.everyone or data, pool.thread_count(options.threads)
    table = data.annotations.covariates
    given = [] if table is None else [terms.of_covariate(str(n), v) for n, v in table.items()]
    given += more
    likelihood = _likelihood(data, _complete(data, given))
    if (sex := sex_if_needed(data)) is not None:
        given = _with_sex(given, terms.of_categories("sex", Role.COVARIATE, sex))

    panel, model = Panel(data, threads, options.progress), TermModel.fit(likelihood, given)
    components = cache(partial(components_of, panel, options.pcs, options.seed))
    is_flat = inflation.rules_out_structure(panel.data, model.scores, threads)
    kinship = None if is_flat and not options.has_own_kinship else options.kinship
    relatedness = relatedness_of(data, panel, kinship)
    if options.pcs or not is_flat:
        numbered = enumerate(components().T, 1)
        given += [terms.of_measurement(f"PC{i}", Role.ANCESTRY, pc) for i, pc in numbered]
    if len(given) > len(model.terms):
        model = model.with_terms(given)

    steps = selection.MAX_EFFECTS
    with progress_bar(options.progress, "Fitting the background", steps) as advance:
        model = _with_relatives(model, relatedness, threads)
        model = selection.with_curves(model, given)
        if options.main_effects:
            model = selection.with_main_effects(model, data, threads, advance)
        if options.pcs is None:
            model = selection.without_idle_ancestry(model)
        if model.terms != tuple(given):
            model = _with_relatives(model, relatedness, threads)
    if not model.regression.model.converged:
        raise InputError("The model of the covariates did not converge. Leave some of them out.")
    return Background(data, model, components, is_flat, relatedness, options)


def _complete(data: Dataset, covariates: list[Term]) -> Mask:
    """The samples that have every covariate."""
    complete = np.ones(data.n_samples, bool)
    for term in covariates:
        complete &= term.known
    classes = set(data.y[complete].tolist())
    if not (1 in classes if isinstance(data.outcome, Survival) else len(classes) > 1):
        worst = min(covariates, key=lambda term: term.known.sum())
        raise InputError(
            f"Too few samples have every covariate to compare classes. Leave out {worst.name!r}."
        )
    return complete


def _likelihood(data: Dataset, present: Mask) -> Likelihood:
    outcome, clusters = data.outcome, data.annotations.clusters
    if isinstance(outcome, Survival):  # follow-up ends at the horizon that the user asked about
        event = outcome.codes * (outcome.time <= outcome.horizon)
        return Cox(event, present, np.minimum(outcome.time, outcome.horizon))
    if clusters is not None and are_matched_sets(data):
        return Matched(data.y, present, clusters.codes.astype(float))
    return Multinomial(data.y, present, data.n_classes)


def _with_sex(covariates: list[Term], sex: Term) -> list[Term]:
    """Unless the user gave it already, by any name."""
    given = (c for c in covariates if len(c.columns) == 1 and c.values is None)
    if not len(sex.columns) or any(
        abs(np.corrcoef(c.columns[0], sex.columns[0])[0, 1]) > 0.9 for c in given
    ):
        return covariates
    return [*covariates, sex]


def _with_relatives(model: TermModel, relatedness: Relatedness, threads: int) -> TermModel:
    if not relatedness.matrices:
        return model
    import scipy.linalg  # noqa: F401  It has a BLAS of its own, which the limit must reach

    with blas.limit(threads):
        covariance = fit_covariance(model.regression, relatedness.matrices, model.covariance)
    return replace(model, covariance=covariance)
