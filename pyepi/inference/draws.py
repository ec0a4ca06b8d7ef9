"""Outcomes drawn from a background, for permutation tests."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pyepi.data.dataset import Dataset
from pyepi.data.folds import shuffled
from pyepi.data.outcomes import Measurements, Survival
from pyepi.data.planes import Codes
from pyepi.data.variables import Index
from pyepi.inference.resampling import Draw, Shuffle
from pyepi.inference.term_model import TermModel
from pyepi.stats import blocks
from pyepi.stats.blocks import Matrix
from pyepi.stats.design import Floats
from pyepi.stats.likelihoods import Gaussian, Matched

ANGLES = np.linspace(0, np.pi / 2, 501)  # whose sines are the latent correlations that are tabled


def draws_from(data: Dataset, model: TermModel, strata: NDArray[np.intp], seed: int) -> Draw:
    """Independent samples swap their labels. Relatives and survival times are drawn afresh.

    `data` is the background's own, and `strata` keeps the swaps within its groups.
    """
    rows, predictor = shuffled(data, seed), model.regression.model.fitted.predictor
    if isinstance(data.outcome, Survival):
        hazards, present = np.exp(predictor[0] - predictor.mean()), model.likelihood.present
        return _Times(data.outcome, present, hazards, _Chances.of(model, rows, 0.5))
    if isinstance(data.outcome, Measurements):
        return _Measurements.of(data.outcome, model, strata, _Chances.of(model, rows, None))
    log_odds = np.vstack([np.zeros(data.n_samples), predictor])
    if isinstance(model.likelihood, Matched):
        sets = np.array([strata, model.likelihood.time])
        strata = np.unique(sets, axis=1, return_inverse=True)[1].ravel()
    elif model.covariance is not None:
        share = data.class_sizes.min() / data.n_samples
        return _Classes(np.exp(log_odds - log_odds.max(axis=0)), _Chances.of(model, rows, share))
    return Shuffle(data.y, strata, log_odds if model.terms else None, rows)


@dataclass(frozen=True, eq=False)
class _Chances:
    """Uniform numbers, one for each sample, that are alike in relatives: a Gaussian copula."""

    rows: Index  # the order in which the samples take their random numbers
    root: Matrix | None  # of the latent correlations

    @classmethod
    def of(cls, model: TermModel, rows: Index, share: float | None) -> _Chances:
        """`share` is that of the class whose residuals have the model's correlations, if any."""
        if model.covariance is None:
            return cls(rows, None)
        from scipy import sparse
        from scipy.special import ndtri

        scale = sparse.diags_array(model.covariance.matrix.diagonal() ** -0.5)
        matrix = scale @ model.covariance.matrix @ scale
        if share is not None:
            # How the correlation of two labels grows with that of their normals (Plackett 1954).
            slopes = np.exp(-(ndtri(share) ** 2) / (1 + np.sin(ANGLES)))
            observed = (slopes.cumsum() - slopes[0]) / (slopes.sum() - slopes[0])
            values = matrix if isinstance(matrix, np.ndarray) else matrix.data
            values[:] = np.sign(values) * np.sin(np.interp(abs(values), observed, ANGLES))
        root = blocks.power(matrix, 0.5)
        return cls(rows, sparse.diags_array((root * root).sum(axis=1) ** -0.5) @ root)

    def __call__(self, rng: np.random.Generator) -> Floats:
        from scipy.special import ndtr

        normal = np.empty(len(self.rows))
        normal[self.rows] = rng.standard_normal(len(self.rows))
        return ndtr(normal if self.root is None else self.root @ normal)


@dataclass(frozen=True, eq=False)
class _Classes:
    odds: Floats  # [class, sample]
    chances: _Chances

    def __call__(self, rng: np.random.Generator) -> Codes:
        """Each class in turn takes its share from those before it."""
        y, so_far = np.zeros(self.odds.shape[1], np.uint8), self.odds.cumsum(axis=0)
        for k in range(1, len(self.odds)):
            y[self.chances(rng) * so_far[k] < self.odds[k]] = k
        return y


@dataclass(frozen=True, eq=False)
class _Measurements:
    """The fit plus its residuals in another order, within strata (Freedman and Lane 1983)."""

    values: Floats  # as observed
    present: Index
    fitted: Floats  # this and the rest are of the present samples, on the model's scale
    spread: Floats
    residuals: Floats  # over their spread, sorted within the strata
    strata: NDArray[np.intp]
    is_ranked: bool
    chances: _Chances

    @classmethod
    def of(
        cls, outcome: Measurements, model: TermModel, strata: NDArray[np.intp], chances: _Chances
    ) -> _Measurements:
        likelihood, rows = model.likelihood, np.flatnonzero(model.likelihood.present)
        assert isinstance(likelihood, Gaussian)
        fitted = model.regression.model.fitted.predictor[0, rows]
        spread = np.sqrt(model.linear(robust=True).scales[0].variances[rows])
        residuals = (likelihood.y[rows] - fitted) / spread
        residuals = residuals[np.lexsort((residuals, strata[rows]))]
        is_ranked = likelihood.raw is not None
        return cls(
            outcome.values, rows, fitted, spread, residuals, strata[rows], is_ranked, chances
        )

    def __call__(self, rng: np.random.Generator) -> Floats:
        drawn = np.empty(len(self.present))
        drawn[np.lexsort((self.chances(rng)[self.present], self.strata))] = self.residuals
        drawn = self.fitted + self.spread * drawn
        values = self.values.copy()
        if self.is_ranked:  # the observed values, in the drawn order
            values[self.present[np.argsort(drawn)]] = np.sort(self.values[self.present])
        else:
            values[self.present] = drawn + self.values.mean()
        return values


@dataclass(frozen=True, eq=False)
class _Times:
    """The conditional bootstrap of a Cox model (Davison and Hinkley 1997, section 7.3).

    A censored sample keeps its time of censoring. One that had the event gets a later time.
    """

    observed: Survival
    present: NDArray[np.bool_]  # the samples that have every covariate
    hazards: Floats
    chances: _Chances

    def __call__(self, rng: np.random.Generator) -> Survival:
        """Where events are few, a draw may have none to test. It is then made again."""
        while True:
            drawn = self._drawn(rng)
            if drawn.codes[self.present & (drawn.time <= drawn.horizon)].any():
                return drawn

    def _drawn(self, rng: np.random.Generator) -> Survival:
        own, rows = self.observed, self.chances.rows
        event = self._first(own.codes == 1, self.hazards, 0 * own.time - 1, self.chances(rng))
        later = self._first(own.codes == 0, 1 + 0 * own.time, own.time, _Chances(rows, None)(rng))
        censored = np.where(own.codes == 0, own.time, np.minimum(later, own.time.max()))
        codes = (event <= censored).astype(np.uint8)
        return Survival(codes, own.labels, np.minimum(event, censored), own.horizon)

    def _first(
        self, ended: NDArray[np.bool_], hazards: Floats, after: Floats, chances: Floats
    ) -> Floats:
        """Times drawn past `after`, from Breslow's hazard of those that `ended`; or infinity."""
        time = self.observed.time
        times, counts = np.unique(time[ended], return_counts=True)
        order = np.argsort(time)
        at_risk = hazards[order][::-1].cumsum()[::-1][np.searchsorted(time[order], times)]
        cumulative = np.append(0, (counts / at_risk).cumsum())
        reached = cumulative[np.searchsorted(times, after, "right")] - np.log(chances) / hazards
        return np.append(times, np.inf)[np.searchsorted(cumulative[1:], reached)]
