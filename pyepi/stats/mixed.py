"""Score tests against a fitted regression, for independent or for related samples.

Each equation's Pearson residuals e are taken to have the covariance V = τ₀I + Σ τⱼKⱼ. With A the
regression's columns and B the tested ones, each times the root of the weights, and
P = V⁻¹ − V⁻¹A(AᵀV⁻¹A)⁻¹AᵀV⁻¹, the score is BᵀPe and its variance BᵀPB. The τ are fitted by REML.
Unlike a random effect on the log odds, this holds even when relatives always share their class.

Such relatives were mostly chosen for it, so their differences say nothing about an effect, though
V⁻¹ would weigh those most. P is then made from weights that count each family once, and the
variance of the score is BᵀPVPB.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pyepi.journal import remembered
from pyepi.stats import blocks, newton
from pyepi.stats.blocks import Matrix
from pyepi.stats.design import Floats
from pyepi.stats.likelihoods import Cox, Gaussian, Matched
from pyepi.stats.regression import Regression

OWN_FLOOR = 0.02  # of τ₀, which keeps V invertible
ALIKE = 0.7  # the typical correlation within families, past which they are weighed as a whole
# A matrix enters when its score passes a one-sided test at 5%, and a further one at 1%. One true
# pair alone raises the score of the squared kinship, which would then take a share of its signal.
FIRST_Z, FURTHER_Z = 1.645, 2.326
FIRST_SHARE = 0.2  # of the variance: where the fit of a new matrix starts
STEADYING = 1e-4  # the average information is singular when rows repeat exactly
NOTHING = 1e-4  # a variance that ended at its floor of 0
TOLERANCE = 0.01  # of the restricted deviance


@dataclass(frozen=True, eq=False)
class Covariance:
    """Of the Pearson residuals."""

    variances: dict[str, float]  # by the name of each matrix that entered
    own: float  # τ₀
    matrix: Matrix
    precision: Matrix  # V⁻¹, or weights in its place
    is_inverse: bool = True


class Scores:
    """Tests further columns against a regression, without refitting it."""

    def __init__(self, regression: Regression, covariance: Covariance | None = None) -> None:
        self.likelihood, self.covariance = regression.model.likelihood, covariance
        residuals, self.weights = self.likelihood.working(regression.model.fitted)
        self.roots = np.sqrt(self.weights)
        # A Cox model's weights look at each sample's own event. A tail needs the expected ones.
        is_cox = isinstance(self.likelihood, Cox)
        self.expected_weights = regression.model.fitted.means if is_cox else self.weights
        self.pearson = residuals / np.where(self.roots > 0, self.roots, np.inf)
        self.columns = regression.columns
        self._parts = [self._prepare(k) for k in range(self.likelihood.equations)]

    def _prepare(self, equation: int) -> tuple[Floats, Floats]:
        """Q, such that P = V⁻¹ − QᵀQ; and Pe."""
        own = self.weighted(np.vstack([self.columns, np.ones(self.roots.shape[1])]), equation)
        solved = self._solved(own)
        basis = newton.whitener(own @ solved.T) @ solved
        pearson = self.pearson[equation]
        return basis, self._solved(pearson[None])[0] - (basis @ pearson) @ basis

    def given(self, columns: Floats) -> Scores:
        """The tests beyond these columns too, to first order."""
        other = copy.copy(self)
        other._parts = []
        for equation, (basis, residual) in enumerate(self._parts):
            weighted = self.weighted(columns, equation)
            solved = self.projected(weighted, equation)
            sizes = np.einsum("cr,cr->c", weighted, weighted)
            more = newton.whitener(weighted @ solved.T, sizes) @ solved
            residual = residual - (more @ self.pearson[equation]) @ more
            other._parts.append((np.vstack([basis, more]), residual))
        return other

    def _solved(self, columns: Floats) -> Floats:
        return columns if self.covariance is None else (self.covariance.precision @ columns.T).T

    def weighted(self, columns: Floats, equation: int) -> Floats:
        return self.likelihood.within(columns, self.weights[equation]) * self.roots[equation]

    def projected(self, columns: Floats, equation: int) -> Floats:
        """P times each of some weighted columns."""
        basis = self._parts[equation][0]
        return self._solved(columns) - (columns @ basis.T) @ basis

    @property
    def rank(self) -> int:
        """Of the regression's columns, with the intercept."""
        return len(self._parts[0][0])

    @property
    def residuals(self) -> Floats:
        """``[equation, row]``: a column's product with these is its score."""
        return self.roots * np.array([residual for _, residual in self._parts])

    def moments(self, columns: Floats) -> list[tuple[Floats, Floats, Floats]]:
        """For each equation: the columns' score, its variance, and that before any projection."""
        found = []
        for equation, (basis, residual) in enumerate(self._parts):
            weighted = self.weighted(columns, equation)
            solved, explained = self._solved(weighted), weighted @ basis.T
            whole = weighted @ solved.T
            variance = whole - explained @ explained.T
            if self.covariance is not None and not self.covariance.is_inverse:
                projected = solved - explained @ basis
                variance = projected @ (self.covariance.matrix @ projected.T)
            found.append((weighted @ residual, variance, whole.diagonal()))
        return found

    def test(self, columns: Floats, given: Floats | None = None) -> tuple[float, int]:
        """The statistic and df of ``columns[column, row]``, beyond any `given` ones."""
        if given is not None and not (self.covariance is None or self.covariance.is_inverse):
            return self.given(given).test(columns)
        first = 0 if given is None else len(given)
        statistic, df = 0.0, 0
        for score, variance, sizes in self.moments(
            columns if given is None else np.vstack([given, columns])
        ):
            own, left = score[first:], variance[first:, first:]
            if first:
                lower = newton.whitener(variance[:first, :first], sizes[:first])
                shared = lower @ variance[:first, first:]
                own, left = own - shared.T @ (lower @ score[:first]), left - shared.T @ shared
            z = newton.whitener(left, sizes[first:]) @ own
            statistic, df = statistic + float(z @ z), df + len(z)
        return statistic, df

    def variances(self, columns: Floats, equation: int) -> Floats:
        """Of each column's own score."""
        basis, weighted = self._parts[equation][0], self.weighted(columns, equation)
        solved, explained = self._solved(weighted), weighted @ basis.T
        if self.covariance is not None and not self.covariance.is_inverse:
            projected = solved - explained @ basis
            return np.einsum("cr,rc->c", projected, self.covariance.matrix @ projected.T)
        return np.einsum("cr,cr->c", weighted, solved) - np.einsum("ck,ck->c", explained, explained)

    def explaining(self, equation: int) -> Floats | None:
        """Rows B, such that `variances` gives Σ w x² − |Bx|² for a column x; or else None."""
        if self.covariance is not None or isinstance(self.likelihood, Matched):
            return None
        return np.asarray(self._parts[equation][0] * self.roots[equation])

    def shares(self, columns: Floats) -> Floats:
        """For each equation: the mean of these columns' exact variances over their naive ones."""
        found = []
        for equation, naive in enumerate(self.weights @ np.square(columns).T):
            exact = self.variances(columns, equation)
            found.append(np.sum(exact[naive > 0] / naive[naive > 0]) / len(columns))
        return np.array(found)

    def slopes(self, matrices: Sequence[Matrix]) -> tuple[Floats, Floats]:
        """The score and the average information of each matrix's variance."""
        assert self.covariance is not None
        traces = np.array([blocks.trace_of_product(self.covariance.precision, K) for K in matrices])
        score, information = np.zeros(len(matrices)), np.zeros((len(matrices),) * 2)
        for equation, (basis, residual) in enumerate(self._parts):
            images = np.array([K @ residual for K in matrices])
            fixed = np.array([np.vdot(basis.T, K @ basis.T) for K in matrices])
            score += (images @ residual - traces + fixed) / 2
            information += images @ self.projected(images, equation).T / 2
        return score, information + STEADYING * np.diag(information.diagonal())

    def restricted_deviance(self, log_determinant: float) -> float:
        """−2 times the REML log likelihood, less a constant, given ln |V|."""
        total = 0.0
        for equation, (basis, residual) in enumerate(self._parts):
            own = self.weighted(np.vstack([self.columns, np.ones(len(residual))]), equation)
            # A basis of A that does not depend on V keeps repeated columns out of |AᵀV⁻¹A|.
            overlap = basis @ (newton.whitener(own @ own.T) @ own).T
            fixed = np.linalg.slogdet(overlap.T @ overlap)[1]
            total += log_determinant + fixed + float(self.pearson[equation] @ residual)
        return total


def _within_floors(score: Floats, information: Floats, lowest: Floats) -> Floats:
    """The score whose Newton step is the best one that is nowhere below `lowest`."""
    if (newton.solve(information, score) >= lowest).all():
        return score
    from scipy.optimize import nnls

    white = newton.whitener(information)
    above = nnls(white @ information, white @ (score - information @ lowest))[0]
    return np.asarray(information @ (lowest + above))


def fit_covariance(
    regression: Regression, matrices: dict[str, Matrix], earlier: Covariance | None = None
) -> Covariance | None:
    """By REML, with those of the matrices that the residuals ask for, in turn. None if none is.

    An `earlier` fit gives only the starts: one strong SNP alone makes relatives alike.
    """
    from scipy import sparse

    present = regression.model.likelihood.present
    if not present.all():  # a row that is left out must not lend its residual of 0 to a relative
        mask = sparse.diags_array(present.astype(float))
        matrices = {name: mask @ K @ mask for name, K in matrices.items()}
    identity = sparse.diags_array(present.astype(float), format="csr")
    absent = sparse.diags_array((~present).astype(float), format="csr")
    names: list[str] = []
    shares = earlier.variances if earlier else {}

    def evaluate(variances: Floats) -> newton.Point:
        floors = np.array([OWN_FLOOR, *[0.0] * len(names)])
        variances = np.maximum(variances, floors)
        parts = [identity, *(matrices[name] for name in names)]
        matrix = sum((size * part for size, part in zip(variances, parts, strict=True)), absent)
        try:
            precision, log_determinant = blocks.inverse(matrix)
        except np.linalg.LinAlgError:
            return newton.Point(variances, math.inf, variances, None)
        by_name = dict(zip(names, variances[1:].tolist(), strict=True))
        scores = Scores(regression, Covariance(by_name, float(variances[0]), matrix, precision))
        score, information = scores.slopes(parts)
        deviance = scores.restricted_deviance(log_determinant)
        score = _within_floors(score, information, floors - variances)
        return newton.Point(variances, deviance, score, (information, scores))

    def best(start: Floats) -> newton.Point:
        fitted: list[newton.Point] = []

        def fit() -> list[Floats]:
            fitted.append(minimum(start))
            return [fitted[0].coefficients]

        residuals = regression.model.fitted.residuals
        [variances] = remembered(fit, "variances", residuals, start, *names)
        return fitted[0] if fitted else evaluate(variances)

    def minimum(start: Floats) -> newton.Point:
        point = evaluate(start)
        while point.fitted is None:  # a matrix with negative eigenvalues allows only a small share
            point = evaluate(np.append(point.coefficients[0], point.coefficients[1:] / 2))
        return newton.minimise(evaluate, lambda point: point.fitted[0], point, TOLERANCE, quick=0)

    point = best(np.ones(1))
    for name in matrices:
        fitted = zip([identity, *map(matrices.get, names)], point.coefficients, strict=True)
        free = [part for part, variance in fitted if variance > 1.01 * OWN_FLOOR]
        score, information = point.fitted[1].slopes([*free, matrices[name]])
        spread = newton.solve(information, np.eye(len(score)))[-1]
        if spread @ score > (FURTHER_Z if names else FIRST_Z) * math.sqrt(max(spread[-1], 0)) > 0:
            names.append(name)
            share = min(shares.get(name, FIRST_SHARE), 1 - OWN_FLOOR)
            point = best(np.append((1 - share) * point.coefficients, share))
    return _finished(point.fitted[1]) if (point.coefficients[1:] > NOTHING).any() else None


def _finished(scores: Scores) -> Covariance:
    from scipy import sparse

    fit = scores.covariance
    assert fit is not None
    # Pearson residuals have variance 1. Samples whose class is certain only make it look smaller.
    scale = 1 / min(float(np.mean(scores.pearson[:, scores.likelihood.present] ** 2)), 1.0)
    variances = {name: scale * size for name, size in fit.variances.items() if size > NOTHING}
    fit = Covariance(variances, scale * fit.own, scale * fit.matrix, fit.precision / scale)
    if isinstance(fit.matrix, np.ndarray) or isinstance(scores.likelihood, Gaussian):
        return fit
    shared = sparse.triu(fit.matrix, 1).data / fit.matrix.diagonal().mean()
    if shared @ shared <= ALIKE * shared.sum():
        return fit
    weights = sparse.diags_array(1 / abs(fit.matrix).sum(axis=1), format="csr")
    return replace(fit, precision=weights, is_inverse=False)
