"""The logistic model that a bootstrap draws from: the effects that the data show, up to a size."""

import itertools
import math
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from pyepi.data.cells import count_tables
from pyepi.data.dataset import Dataset
from pyepi.inference.background import Background
from pyepi.inference.evidence import LEVEL
from pyepi.methods.selectors.chi_square import chi_square
from pyepi.stats.design import cell_indicators
from pyepi.stats.logistic import Design, Floats
from pyepi.stats.newton import Point
from pyepi.stats.tails import log_chi2_tail
from pyepi.stats.tests import interaction_test

MAX_CANDIDATES = 100  # terms of each size that are offered to the model
MAX_INTERCEPTS = 200
SMALL_STRATUM = 20  # an intercept for fewer samples would inflate the other coefficients

Term = tuple[int, ...]


class NullModel:
    """Starts with the strata and the data's covariates, and grows by forward selection."""

    def __init__(self, data: Dataset, strata: NDArray[np.intp]) -> None:
        self.data, self.terms = data, list[Term]()
        large = np.bincount(strata) >= max(SMALL_STRATUM, data.n_samples / MAX_INTERCEPTS)
        self._columns = cell_indicators(
            np.where(large, large.cumsum(), 0)[None, strata].astype("u1")
        )
        self.covariates: list[str] = []
        if data.covariates is not None:
            background = Background(data, None, pcs=0)
            self.covariates = background.names
            self._columns = np.vstack([self._columns, _filled(background.covariates)])
        self._fit = self._fitted(self._columns)

    @property
    def log_odds(self) -> Floats | None:
        """``[class, sample]``, or None if the samples of a stratum are all alike."""
        return np.log(self._fit.fitted + 1e-300) if self.terms or self.covariates else None

    def add_main_effects(self) -> None:
        """At a level that lets in one false effect on average, which does a null no harm."""
        log_level = -math.log(self.data.n_variables)
        ranked = chi_square(self.data).columns
        names = np.array(ranked["variable"])[np.array(ranked["p"]) <= math.exp(log_level)]
        self._offer([(column,) for column in self.data.index(names).tolist()], log_level)

    def add_interactions(self, sets: Iterable[Sequence[str]], size: int) -> None:
        """Those parts of the sets, of this size, that interact at the search-wide level."""
        log_level = math.log(LEVEL) - math.log(math.comb(self.data.n_variables, size))
        named = sorted({part for members in sets for part in itertools.combinations(members, size)})
        parts, log_p = (
            [tuple(self.data.index(part).tolist()) for part in named],
            np.zeros(len(named)),
        )
        for places, tables in count_tables(self.data, parts):
            log_p[places] = interaction_test(tables).log_p
        order = np.argsort(log_p, kind="stable")
        self._offer([parts[i] for i in order if log_p[i] <= log_level], log_level)

    def _offer(self, terms: list[Term], log_level: float) -> None:
        """Take each term in turn if it adds to those taken, so that LD proxies stay out."""
        for term in terms[:MAX_CANDIDATES]:
            cells = cell_indicators(self.data.codes(term))
            if not len(cells):
                continue
            cells = _filled(cells)
            fit = self._fitted(columns := np.vstack([self._columns, cells]))
            gain, df = self._fit.deviance - fit.deviance, len(cells) * (self.data.n_classes - 1)
            if log_chi2_tail(max(gain, 0), df) <= log_level:
                self._columns, self._fit = columns, fit
                self.terms.append(term)

    def _fitted(self, columns: Floats) -> Point:
        classes = (self.data.y == np.arange(self.data.n_classes)[:, None]).astype(float)
        one_cell = np.zeros((1, 0), np.uint8), np.zeros(self.data.n_samples, np.intp)
        return Design(*one_cell, classes, columns).fit(np.ones((1, 1)))


def _filled(columns: Floats) -> Floats:
    """Centred, with a missing value at the mean."""
    return np.nan_to_num(columns - np.nanmean(columns, axis=1, keepdims=True))
