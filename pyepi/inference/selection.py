"""Growing a model: curves where a line does not fit, and the main effects that the data show.

A term that noise brings in takes a share of every true signal with it, so the levels are strict.
One that stays out is too weak to carry a set past a search-wide threshold.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial

import numpy as np

from pyepi.data.dataset import Dataset
from pyepi.data.variables import Index
from pyepi.inference import inflation, products, terms
from pyepi.inference.screening import screen_variables
from pyepi.inference.term_model import TermModel
from pyepi.inference.terms import Role, Term
from pyepi.stats.design import Floats
from pyepi.stats.tails import log_chi2_tail

MAX_EFFECTS = 40
FALSE_EFFECTS = 0.05  # expected among all the variables
LENIENT = 0.01  # the level for a curve, and for the main effects of very few variables
IDLE = 0.1  # components are left out if the p of all of them together is above this
INFLATING = 0.2  # and if none would raise the mean χ² of the single SNPs by more than this
SAMPLES_PER_PARAMETER = 5  # at least, counting those outside the largest class
POOL = 1000  # variables that stay in the running after the first screen
SHORTLIST = 12  # of those, tested exactly in each step
FEW = 100  # variables are all tested exactly before the selection ends
KEPT_VALUES = 2_000_000  # variables × samples, whose columns are kept between steps


def log_p_of(model: TermModel, term: Term) -> float:
    """The score test of adding a term."""
    return float(log_chi2_tail(*model.scores.test(term.columns)))


def with_curves(model: TermModel, among: Iterable[Term]) -> TermModel:
    """Give these measurements finer curves, for as long as that improves the fit."""
    among = list(among)
    while among and _has_room(model, terms.MAX_SPLINE_DF):
        finer = {}
        for term in among:
            if (curve := term.finer()) and log_p_of(model, curve) < math.log(LENIENT):
                finer[term] = curve
        if finer:
            model = model.with_terms([finer.get(term, term) for term in model.terms])
        among = list(finer.values())
    return model


def added(model: TermModel, term: Term, log_level: float) -> TermModel | None:
    """With one more term, if a likelihood ratio bears out its score. Rare levels may not."""
    larger = model.with_terms([*model.terms, term])
    df = len(term.columns) * model.likelihood.equations
    gain = max(model.deviance - larger.deviance, 0)
    return with_curves(larger, [term]) if log_chi2_tail(gain, df) <= log_level else None


def with_main_effects(
    model: TermModel, data: Dataset, threads: int, advance: Callable[[float], None]
) -> TermModel:
    """Forward selection among the variables, then the removal of those that later ones explain."""
    log_level = math.log(min(FALSE_EFFECTS / data.n_variables, LENIENT))
    kept = max(SHORTLIST, KEPT_VALUES // data.n_samples)
    term_of = lru_cache(kept)(partial(terms.of_variable, data))

    def best(columns: Index) -> tuple[float, int]:
        tests = ((log_p_of(model, term_of(column)), column) for column in columns.tolist())
        return min(tests, key=lambda t: (round(t[0], 6), data.name_ranks[t[1]]), default=(0, -1))

    left = np.flatnonzero(data.n_levels > 1)
    for _ in range(2 * MAX_EFFECTS):  # a step may also turn a variable down
        if len(effects_of(model)) == MAX_EFFECTS or not len(left):
            break
        rough = screen_variables(data, model.scores, left, threads).round(3)
        left = left[np.lexsort((data.name_ranks[left], rough))[:POOL]]
        log_p, column = best(left[:SHORTLIST])
        if log_p > log_level and len(left) <= FEW:
            log_p, column = best(left[SHORTLIST:])
        if log_p > log_level:
            break
        if _has_room(model, len(term_of(column).columns)):
            model = added(model, term_of(column), log_level) or model
        left = left[left != column]
        advance(1)
    return _pruned(model, log_level)


def without_idle_ancestry(model: TermModel, genome: Dataset) -> TermModel:
    """Structure that the outcome does not follow confounds nothing, and only costs power.

    The components come back, the strongest first, until the rest show no effect, alone or together.
    One that tells much of the genotypes comes back for a slighter effect, as every SNP shares it.
    """
    idle = [term for term in model.terms if term.role is Role.ANCESTRY]
    if not idle:
        return model
    shares = inflation.shares_of_genotypes(genome, np.array([term.columns[0] for term in idle]))
    told = dict(zip(idle, shares, strict=True))
    smaller = model
    while idle:
        smaller = smaller.with_terms([term for term in model.terms if term not in idle])
        together = smaller.scores.test(terms.stacked(idle, len(model.likelihood.y)))
        tests = [smaller.scores.test(term.columns) for term in idle]
        log_p = log_chi2_tail(*np.transpose(tests)).round(6)
        raised = [
            told[term] * chi2 / max(df, 1) for term, (chi2, df) in zip(idle, tests, strict=True)
        ]
        if log_chi2_tail(*together) <= math.log(IDLE) or log_p.min() <= math.log(LENIENT):
            del idle[log_p.argmin()]
        elif max(raised) > INFLATING:
            del idle[np.argmax(raised)]
        else:
            return smaller
    return model


def with_modifiers(
    model: TermModel, data: Dataset, exposures: Sequence[str], components: Floats
) -> TermModel:
    """With the products of an exposure and ancestry, or a covariate, that the data asks for.

    Where an exposure works differently in two populations, every SNP that tells them apart seems to
    modify it (Keller 2014). A covariate that is searched too is left for the search to find.
    """
    others = {f"PC{i}": component[None] for i, component in enumerate(components.T, 1)}
    for term in model.terms:
        if term.role is Role.COVARIATE and term.name not in data.variables.places:
            others[term.name] = term.columns
    for exposure in exposures:
        own = products.factor(data, data.variables.places[exposure])
        for name, columns in others.items():
            product = products.product_of(own, columns)
            test = model.scores.test(product, np.vstack([own, columns]))
            if log_chi2_tail(*test) < math.log(LENIENT) and _has_room(model, len(product)):
                term = terms.of_columns(product, f"{exposure} × {name}", Role.MODIFIER)
                model = model.with_terms([*model.terms, term])
    return model


def effects_of(model: TermModel) -> list[Term]:
    """In the order that they entered."""
    return [term for term in model.terms if term.role is Role.EFFECT]


def _pruned(model: TermModel, log_level: float) -> TermModel:
    for term in effects_of(model)[:-1]:
        loss = max(model.without([term]).deviance - model.deviance, 0)
        if log_chi2_tail(loss, len(term.columns) * model.likelihood.equations) > log_level:
            model = model.with_terms([other for other in model.terms if other is not term])
    return model


def _has_room(model: TermModel, columns: int) -> bool:
    parameters = (len(model.regression.used) + columns) * model.likelihood.equations
    return parameters * SAMPLES_PER_PARAMETER <= model.likelihood.informative
