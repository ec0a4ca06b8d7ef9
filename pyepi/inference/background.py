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
from pyepi.data.outcomes import Measurements, Survival
from pyepi.errors import InputError
from pyepi.genetics.ancestry import components_of
from pyepi.genetics.linkage import Linkage
from pyepi.genetics.panel import Panel
from pyepi.genetics.sex import sex_if_needed
from pyepi.inference import inflation, products, selection, terms
from pyepi.inference.adjustment import Adjustment
from pyepi.inference.inflation import Inflation
from pyepi.inference.relatedness import Relatedness, are_matched_sets, relatedness_of
from pyepi.inference.term_model import TermModel
from pyepi.inference.terms import Role, Term
from pyepi.inference.verdict import Group, SetTest
from pyepi.journal import digest
from pyepi.runtime import blas, pool
from pyepi.runtime.progress import progress_bar
from pyepi.stats import coding
from pyepi.stats.design import Floats
from pyepi.stats.likelihoods import Cox, Gaussian, Likelihood, Mask, Matched, Multinomial
from pyepi.stats.mixed import fit_covariance

SPARE_SAMPLES = 5  # beyond the covariates' columns, for a measured outcome
ALL_EXPLAINED = 1e-8  # of a measured outcome's variance is left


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
    def has_structure(self) -> bool:
        """Is it more than main effects, so that even one variable's own table misleads?"""
        model = self.model
        is_plain = isinstance(model.likelihood, Multinomial) and model.covariance is None
        return not is_plain or len(model.terms) > len(self.effects)

    @property
    def has_two_scales(self) -> bool:
        likelihood = self.model.likelihood
        return isinstance(likelihood, Gaussian) and likelihood.raw is not None

    @property
    def is_plain(self) -> bool:
        """Did the user ask for no transform, covariates or kinship, which is PLINK's model?"""
        asked = self.options.kinship is None and not self.covariates and not self.has_two_scales
        return self.options.bare or asked

    @property
    def effects(self) -> list[Term]:
        return selection.effects_of(self.model)

    @cached_property
    def before_effects(self) -> TermModel:
        """The model that the variables' own effects are tested against."""
        return self.model.without(self.effects)

    @cached_property
    def inflation(self) -> Inflation:
        """Of the interaction tests, after all that the model holds."""
        data, scores = self.data, self.model.scores
        if self.options.bare:
            return Inflation()
        if self.options.exposures:
            factors = [
                products.factor(data, i) for i in data.index(self.options.exposures).tolist()
            ]
            return inflation.of_exposures(data.with_genome(), scores, np.vstack(factors))
        return inflation.of_interactions(data.with_genome(), scores)

    @cached_property
    def tested(self) -> dict[tuple[Group, str], tuple[int, SetTest]]:
        """Of the first sets that were refitted, by members and kind: the size and the test."""
        return {}

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.data, self.model.scores.residuals)

    @cached_property
    def linkage(self) -> Linkage:
        return Linkage(self.data, self.components, self.options.window)


def fit_background(data: Dataset, options: Adjustment, more: Sequence[Term] = ()) -> Background:
    """`more` has terms to hold besides the data's covariates.

    A data set keeps its last background, so a search and its follow-up share one fit.
    """
    data = data.everyone or data
    if options.bare:
        model = TermModel.fit(_likelihood(data.annotated(clusters=None), [], options), [])
        return Background(
            data, model, lambda: np.empty((data.n_samples, 0)), False, Relatedness(), options
        )
    if more:
        return _fitted(data, options, more)
    last: Background | None = data.memo.get("background")
    if last is None or not last.options.fits_like(options):
        last = data.memo["background"] = _fitted(data, options, more)
    return last if vars(last.options) == vars(options) else replace(last, options=options)


def _fitted(data: Dataset, options: Adjustment, more: Sequence[Term]) -> Background:
    threads, table = pool.thread_count(options.threads), data.annotations.covariates
    given = [] if table is None else [terms.of_covariate(str(n), v) for n, v in table.items()]
    given += more
    likelihood = _likelihood(data, given, options)
    if (sex := sex_if_needed(data)) is not None:
        given = _with_sex(given, terms.of_categories("sex", Role.COVARIATE, sex))

    panel, model = Panel(data, threads, options.progress), TermModel.fit(likelihood, given)
    _check_something_is_left(model)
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
            model = selection.without_idle_ancestry(model, panel.data)
        if options.exposures:
            model = selection.with_modifiers(model, data, options.exposures, components())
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
    values = np.unique(data.y[complete])
    enough = 1 in values if isinstance(data.outcome, Survival) else len(values) > 1
    if isinstance(data.outcome, Measurements):
        enough &= complete.sum() > sum(len(term.columns) for term in covariates) + SPARE_SAMPLES
    if enough:
        return complete
    if not covariates:
        raise InputError("There are too few samples, or too few events, to test anything.")
    worst = min(covariates, key=lambda term: term.known.sum())
    raise InputError(
        f"Too few samples have every covariate to compare their outcomes. Leave out {worst.name!r}."
    )


def _likelihood(data: Dataset, covariates: list[Term], options: Adjustment) -> Likelihood:
    outcome, clusters, present = (
        data.outcome,
        data.annotations.clusters,
        _complete(data, covariates),
    )
    if isinstance(outcome, Measurements):
        raw = outcome.values if options.bare else coding.without_outliers(outcome.values)
        if options.transform == "none":
            return Gaussian(raw - raw.mean(), present)
        normal = np.zeros(len(raw))
        normal[present] = coding.normalised(outcome.values[present])
        return Gaussian(normal, present, raw)
    if isinstance(outcome, Survival):  # follow-up ends at the horizon that the user asked about
        event = outcome.codes * (outcome.time <= outcome.horizon)
        return Cox(event, present, np.minimum(outcome.time, outcome.horizon))
    if clusters is not None and are_matched_sets(data):
        return Matched(data.y, present, clusters.codes.astype(float))
    return Multinomial(data.y, present, data.n_classes)


def _check_something_is_left(model: TermModel) -> None:
    if isinstance(model.likelihood, Gaussian) and model.terms:
        present = model.likelihood.present
        raw = model.likelihood.y if model.likelihood.raw is None else model.likelihood.raw
        centred = (raw - raw[present].mean()) * present
        left = model.plain_scores.projected(centred[None], 0)[0]
        if left @ left < ALL_EXPLAINED * (centred @ centred):
            raise InputError(
                "The covariates explain the outcome exactly, so nothing is left to find. Leave out "
                "those that it was worked out from."
            )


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
