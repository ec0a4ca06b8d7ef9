"""A study's table of single variables."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from pyepi.data.dataset import Dataset
from pyepi.data.outcomes import Classes
from pyepi.data.variables import Index
from pyepi.engine.statistics.tables import GSquared
from pyepi.genetics.panel import thinned
from pyepi.inference import inflation
from pyepi.inference.background import Background, fit_background
from pyepi.inference.rating import Rater
from pyepi.inference.screening import screen_variables
from pyepi.inference.term_model import TermModel
from pyepi.report.tables import ADJUSTED
from pyepi.result import Columns, take_rows
from pyepi.stats.design import Floats
from pyepi.stats.priors import Prior
from pyepi.stats.tests import joint_test

RATED = 1000  # of the best, whose tests take the covariates and relatives out exactly


def single_tests(
    data: Dataset, background: Background, columns: Index, prior: Prior
) -> tuple[Index, Columns]:
    """These variables, strongest first, and their table.

    `log10_p` allows for nothing. If the background holds more than main effects, ADJUSTED allows
    for that, and gives the order.
    """
    everyone = background.data
    table: Columns = {"variable": [data.names[i] for i in columns.tolist()]}
    if data.variants is not None:
        table["chromosome"] = data.variants.chromosome[columns].tolist()
        table["position"] = data.variants.position[columns]
    if isinstance(everyone.outcome, Classes):
        scores = GSquared(prior).single_scores(data, columns)
        test = joint_test(data.counts[columns], scores.g2)
        table |= {"n": scores.n, "g2": scores.g2.round(4), "df": test.df}
        log_p = test.log_p
    else:
        table["n"] = everyone.n_samples - everyone.n_missing[columns]
        table["df"] = everyone.n_levels[columns] - 1
        bare = fit_background(everyone, replace(background.options, bare=True))
        log_p = _against(bare.model, background, columns)
    table["log10_p"] = key = (log_p / math.log(10)).round(6)
    if background.has_structure:
        log_p = _against(background.before_effects, background, columns)
        table[ADJUSTED] = key = (log_p / math.log(10)).round(6)
    best = np.argsort(key, kind="stable")
    return columns[best], take_rows(table, best)


def _against(model: TermModel, background: Background, columns: Index) -> Floats:
    """ln p of each variable's score test."""
    data, threads = background.data, background.threads
    shares = inflation.shares_of(data, thinned(columns, RATED), model.scores)
    log_p = screen_variables(data, model.scores, columns, threads, shares)
    best = np.argsort(log_p.round(3), kind="stable")[:RATED]
    log_p[best] = Rater(data, model, None, 1).rate(columns[best, None], threads).log_p
    return log_p
