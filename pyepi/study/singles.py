"""A study's table of single variables."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pyepi.data.dataset import Dataset
from pyepi.data.outcomes import Classes
from pyepi.data.variables import Index
from pyepi.engine.statistics.tables import GSquared
from pyepi.genetics.panel import thinned
from pyepi.inference import inflation, products
from pyepi.inference.background import Background, fit_background
from pyepi.inference.rating import Rater
from pyepi.inference.refit import Refitter
from pyepi.inference.screening import ResidualStrata
from pyepi.inference.term_model import TermModel
from pyepi.report.tables import ADJUSTED
from pyepi.result import Columns, joined_rows, take_rows
from pyepi.runtime import pool
from pyepi.stats.design import Floats
from pyepi.stats.priors import Prior
from pyepi.stats.tails import log_chi2_tail
from pyepi.stats.tests import joint_test

RATED = 1000  # of the best, whose tests take the covariates and relatives out exactly
REFITTED, NOTABLE = 100, 1e-3  # of the best trends, if their p is below this
AT_ONCE = 50_000  # variables
TREND = "log10_p_trend"


class Singles(NamedTuple):
    """Each variable's two tests against the background, less its main effects."""

    trend: Floats  # ln p. Of levels without an order, it is that of the general test
    general: Floats
    table: Columns


def single_tests(data: Dataset, background: Background, columns: Index, prior: Prior) -> Singles:
    """In the table, `log10_p` allows for nothing.

    If the background holds more than main effects, ADJUSTED allows for that, and gives the order.
    """
    everyone = background.data
    table: Columns = {"variable": [data.names[i] for i in columns.tolist()]}
    if data.variants is not None:
        table["chromosome"] = data.variants.chromosome[columns].tolist()
        table["position"] = data.variants.position[columns]
    if isinstance(everyone.outcome, Classes):
        own = joined_rows([_by_table(data, columns[part], prior) for part in _parts(columns)])
        general = np.asarray(own.pop("log_p"))
        table |= own
    else:
        table["n"] = everyone.n_samples - everyone.n_missing[columns]
        table["df"] = everyone.n_levels[columns] - 1
        bare = fit_background(everyone, replace(background.options, bare=True))
        general = _against(bare.model, background, columns)[1]
    table["log10_p"] = key = _log10(general)
    trend, adjusted = _against(background.before_effects, background, columns)
    _refit_best(trend, background, columns)
    if background.has_structure:
        general = adjusted
        table[ADJUSTED] = key = _log10(general)
    trend = np.where(np.isnan(trend), general, trend)
    table[TREND] = _log10(trend)
    best = np.argsort(key, kind="stable")
    for name in table:  # one at a time, so that the table is never held twice
        table |= take_rows({name: table[name]}, best)
    return Singles(trend, general, table)


def _parts(columns: Index) -> list[slice]:
    return pool.blocks(len(columns), AT_ONCE)


def _by_table(data: Dataset, columns: Index, prior: Prior) -> Columns:
    scores = GSquared(prior).single_scores(data, columns)
    test = joint_test(data.counts[columns], scores.g2)
    return {"n": scores.n, "g2": scores.g2.round(4), "df": test.df, "log_p": test.log_p}


def _log10(log_p: Floats) -> Floats:
    return (log_p / math.log(10)).round(6)


def _against(model: TermModel, background: Background, columns: Index) -> tuple[Floats, Floats]:
    """ln p of each variable's score tests: of its trend, if it has an order, and of its levels."""
    data, threads = background.data, background.threads
    shares = inflation.shares_of(data, thinned(columns, RATED), model.scores)
    trends, levels = np.zeros((2, len(columns)))
    is_ordered, equations = np.empty(len(columns), bool), ResidualStrata.of(model.scores)
    for part in _parts(columns):
        level_scores = products.level_scores(data, columns[part].tolist())
        is_ordered[part] = ~np.isnan(level_scores[:, 0])
        for strata, share in zip(equations, shares, strict=True):
            sums = strata.by_level(data, columns[part], threads)
            trends[part] += strata.trends(*sums, np.nan_to_num(level_scores)) / share
            levels[part] += strata.between(*sums) / share
    trend = log_chi2_tail(trends, len(shares))
    general = log_chi2_tail(levels, len(shares) * (data.n_levels[columns] - 1))
    if background.has_structure:  # or else each variable's own table gives the general test
        best = np.argsort(general.round(3), kind="stable")[:RATED]
        general[best] = Rater(data, model, None, 1).rate(columns[best, None], threads).log_p
    trend[~is_ordered] = np.nan
    return trend, general


def _refit_best(trend: Floats, background: Background, columns: Index) -> None:
    """A score test overstates the trend of a rare allele."""
    refitter = Refitter(background)
    best = np.argsort(trend.round(3), kind="stable")[:REFITTED]
    best = best[trend[best] < math.log(NOTABLE)]
    refitter.fetch_dosages([(*columns[best].tolist(),)])
    for place in best.tolist():
        column = columns.item(place)
        models = replace(refitter.models((column,))[0], model=background.before_effects)
        trend[place] = refitter.trend(column, models).log_p
