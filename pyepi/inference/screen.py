"""The adjusted screen: what the engine is given to search with, and how its sets are then rated."""

from __future__ import annotations

import hashlib
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pyepi.data.dataset import Dataset
from pyepi.data.encode import MAX_CLASSES
from pyepi.engine.statistics.residuals import ResidualScore
from pyepi.errors import InputError
from pyepi.inference import products
from pyepi.inference.background import Background
from pyepi.inference.rating import Rater
from pyepi.stats.likelihoods import Gaussian
from pyepi.stats.rounding import Rounded, Tails
from pyepi.stats.tails import chi2_at

MOST_CLASSES = MAX_CLASSES // 2 + 1  # a cell holds two sums for each class but the first
# The share of the residuals' variance that rounding may lose. Each stratum costs time for each set,
# which matters less in a large cohort. Finer ones spare the rating of many sets.
COARSEST, COARSE, FINE, LARGE_COHORT = 0.06, 0.04, 0.012, 8000
HEAD_START, RARE = 2, 0.01
MARGIN_Z = 3  # standard deviations of the rounding's error, by which a cut-off is lowered
# The least of a screen's √χ² over the exact one, as the covariates and relatives leave it.
LEAST_ALONE, LEAST_ADJUSTED, LEAST_RELATED, LEAST_BINNED = 0.99, 0.94, 0.85, 0.8


@dataclass(frozen=True, eq=False)
class Screen:
    """Of a background's variables. Each of `products` is a list: see `ResidualScore`."""

    background: Background
    products: tuple[bool, ...]
    fine: bool = False

    def __post_init__(self) -> None:
        if self.background.model.likelihood.equations >= MOST_CLASSES:
            raise InputError(f"An adjusted search takes up to {MOST_CLASSES} classes. Use g2.")

    @cached_property
    def data(self) -> Dataset:
        """For products alone, with finer bins."""
        data = self.background.data
        return products.finely_binned(data) if all(self.products) else data

    @cached_property
    def statistic(self) -> ResidualScore:
        model = self.background.model
        # Ancestry and relatives blur the screen too, and so leave less of its margin to rounding.
        is_plain = isinstance(model.likelihood, Gaussian) and model.covariance is None
        loss = COARSEST if is_plain and not self.background.pcs else COARSE
        if self.fine or self.data.n_samples >= LARGE_COHORT:
            loss = FINE
        rounded = Rounded.of(
            model.scores.residuals, model.scores.expected_weights, loss, Tails.of(model.scores)
        )
        return ResidualScore(rounded, products.level_scores(self.data), self.products)

    @property
    def digest(self) -> str:
        """Two screens of the same data with one digest give the same scores."""
        rounded = self.statistic.rounded
        return hashlib.sha256(rounded.codes.tobytes() + rounded.whole.tobytes()).hexdigest()

    def rater(self, product: bool) -> Rater:
        background, scores = self.background, self.statistic.level_scores if product else None
        return Rater(self.data, background.model, scores, background.inflation.divisor)

    def cutoff(self, log_p: float, order: int) -> float:
        """A score that all but a few of the sets with this exact ln p reach."""
        model = self.background.model
        is_exact = isinstance(model.likelihood, Gaussian) and not self.background.is_plain
        least = LEAST_ALONE if is_exact and not model.terms else LEAST_ADJUSTED
        if model.covariance is not None or self.data is not self.background.data:
            least = LEAST_BINNED if model.covariance is None else LEAST_RELATED
        lost = max(self.statistic.rounded.lost, 0)
        return self._score(log_p, order, least * math.sqrt(1 - lost)) - MARGIN_Z * math.sqrt(lost)

    def first_cutoff(self, limit: int, n_sets: float, order: int) -> float:
        """A score that chance alone should give to several lists' worth of so many sets.

        Starting from it spares the many exact scores that an empty list would ask for.
        """
        share = HEAD_START * limit / n_sets
        return self._score(math.log(share), order) if share < RARE else -math.inf

    def _score(self, log_p: float, order: int, scale: float = 1) -> float:
        """The least that a set with this ln p can have, if its √χ² is taken times `scale`."""
        equations = self.background.model.likelihood.equations
        most_df = equations * (int(self.data.n_levels.max()) - 1) ** order
        if all(self.products) and not np.isnan(self.statistic.level_scores).any():
            most_df = equations
        return min(
            scale * math.sqrt(chi2_at(log_p, df)) - math.sqrt(df) for df in (1, max(most_df, 1))
        )
