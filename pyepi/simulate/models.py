"""What a disease model is: a penetrance table, or several joined by noisy-OR."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyepi.data.planes import Codes
from pyepi.errors import InputError, check_between

Floats = NDArray[np.float64]
Maf = float | Sequence[float] | Floats

MIN_MAF = 0.001
MIN_PREVALENCE = 1e-6


def frequencies(maf: Maf, order: int) -> Floats:
    """One checked minor allele frequency per locus."""
    if np.size(maf) not in (1, order):
        raise InputError(f"maf needs one value, or one for each of the {order} loci: {maf!r}.")
    for value in np.ravel(maf).tolist():
        check_between("maf", value, MIN_MAF, 0.5)
    return np.broadcast_to(np.ravel(maf), order).astype(float)


def check_prevalence(prevalence: float) -> None:
    check_between("prevalence", prevalence, MIN_PREVALENCE, 1 - MIN_PREVALENCE)


def hardy_weinberg(maf: float) -> Floats:
    return np.array([(1 - maf) ** 2, 2 * maf * (1 - maf), maf**2])


def cell_weights(maf: Floats) -> Floats:
    """The share of the population with each joint genotype of unlinked loci."""
    return functools.reduce(np.multiply.outer, map(hardy_weinberg, maf))


def _is_high(tables: Floats, weights: Floats) -> NDArray[np.bool_]:
    """For each flattened table, the cells whose risk reaches the prevalence."""
    return tables >= (tables @ weights)[..., None] - 1e-12


def risk_odds_ratio(tables: Floats, weights: Floats) -> Floats:
    """For each flattened table, the odds of disease in its high-risk cells over the others'."""
    high = weights * _is_high(tables, weights)
    low = weights - high
    with np.errstate(divide="ignore", invalid="ignore"):
        return (np.vecdot(high, tables) * np.vecdot(low, 1 - tables)) / (
            np.vecdot(high, 1 - tables) * np.vecdot(low, tables)
        )


class Model:
    """The risk of disease for each joint genotype of unlinked loci in Hardy-Weinberg equilibrium.

    Parameters
    ----------
    penetrance : array of shape (3,) * order
        ``penetrance[i, j]`` is P(case) with i minor alleles at the first locus, j at the second.
    maf
        {shared}
    name : str
        What it is called in summaries and plots.

    Attributes
    ----------
    order : int
        How many loci it has.
    prevalence, heritability : float
        The share of the population with the disease, and the share of its variance explained.
    odds_ratio : float
        The odds of disease in the high-risk cells, over those in the others.
    pattern : array
        What a measured trait or a log hazard follows, for each joint genotype.

    Examples
    --------
    >>> Model([[0.1, 0.1, 0.1], [0.1, 0.3, 0.3], [0.1, 0.3, 0.3]], maf=0.3)
    table: 2 loci, MAF 0.3, prevalence 0.152, heritability 0.0597
    """

    baseline = 0.0  # with `parts`, lets a table stand wherever a NoisyOr does

    def __init__(self, penetrance: ArrayLike, maf: Maf, *, name: str = "table") -> None:
        try:
            self.penetrance: Floats = np.array(penetrance, float)
        except (TypeError, ValueError) as error:
            raise InputError(f"The penetrance must be a full table of numbers: {error}") from error
        if set(self.penetrance.shape) != {3}:
            raise InputError(
                f"The penetrance needs three entries along each locus: {self.penetrance.shape}."
            )
        if not ((self.penetrance >= 0) & (self.penetrance <= 1)).all():
            raise InputError("Each penetrance is a probability, and must be from 0 to 1.")
        if not self.penetrance.any() or (self.penetrance == 1).all():
            raise InputError("With this penetrance everyone has the same status.")
        self.order, self.name = self.penetrance.ndim, name
        self.maf = frequencies(maf, self.order)
        self.weights = cell_weights(self.maf)

    @property
    def parts(self) -> tuple[Model, ...]:
        return (self,)

    @property
    def prevalence(self) -> float:
        return float(np.vdot(self.weights, self.penetrance))

    @property
    def heritability(self) -> float:
        """The share of the variance of disease status that the genotypes explain."""
        k = self.prevalence
        return float(np.vdot(self.weights, (self.penetrance - k) ** 2)) / (k * (1 - k))

    @property
    def odds_ratio(self) -> float:
        """The odds of disease in the cells whose risk reaches the prevalence, over the others'."""
        return float(risk_odds_ratio(self.penetrance.ravel(), self.weights.ravel()))

    @property
    def pattern(self) -> Floats:
        """What a measured trait or a log hazard follows: a table with mean 0 in the population.

        It is the penetrance, scaled so that the high-risk cells lie 1 above the others on average.
        """
        risks, weights = self.penetrance.ravel(), self.weights.ravel()
        high = _is_high(risks, weights)
        if high.all():
            return np.zeros_like(self.penetrance)
        upper, lower = (np.average(risks[side], weights=weights[side]) for side in (high, ~high))
        return (self.penetrance - self.prevalence) / (upper - lower)

    def margin(self, *loci: int) -> Floats:
        """The penetrance given only some loci, which keep their order in the table.

        Parameters
        ----------
        *loci : int
            The loci to keep, counted from 0.
        """
        others = tuple(set(range(self.order)) - set(loci))
        return (self.weights * self.penetrance).sum(others) / self.weights.sum(others)

    def marginal_effect(self, locus: int = 0) -> float:
        """λ: the odds ratio of one minor allele against none, less 1.

        Parameters
        ----------
        locus : int
            Which locus, counted from 0.
        """
        none, one, _ = self.margin(locus)
        return float(one * (1 - none) / (none * (1 - one)) - 1)

    @property
    def heading(self) -> str:
        maf = self.maf[:1] if np.ptp(self.maf) == 0 else self.maf
        return (
            f"{self.name}: {self.order} {'loci' if self.order > 1 else 'locus'}, "
            f"MAF {', '.join(f'{value:.3g}' for value in maf)}"
        )

    def __repr__(self) -> str:
        return f"{self.heading}, {_figures(self)}"


class LogOddsModel(Model):
    """A model whose log odds are a multiple of one term, such as a count of alleles."""

    def __init__(self, penetrance: ArrayLike, maf: Maf, term: Floats, *, name: str) -> None:
        super().__init__(penetrance, maf, name=name)
        self.term = term

    @property
    def pattern(self) -> Floats:
        """The term itself, centred, so that what is additive in the log odds stays additive."""
        return self.term - np.vdot(self.weights, self.term)


def cells_of(parts: Sequence[Model], causal: Codes) -> Iterator[tuple[Codes, ...]]:
    """From ``[locus, sample]`` of all the parts, each sample's index into each part's tables."""
    loci = iter(causal)
    return (tuple(itertools.islice(loci, part.order)) for part in parts)


@dataclass(frozen=True, repr=False)
class NoisyOr:
    """Models on separate loci, each of which causes disease by itself. See `noisy_or`.

    Attributes
    ----------
    parts : tuple of Model
        The models that were joined.
    baseline : float
        The risk of disease from other causes.
    prevalence, heritability : float
        Those of all the causes together.
    """

    parts: tuple[Model, ...]
    baseline: float
    name: str = "noisy-OR"

    @property
    def prevalence(self) -> float:
        return 1 - (1 - self.baseline) * math.prod(1 - part.prevalence for part in self.parts)

    @property
    def heritability(self) -> float:
        squares = (float(np.vdot(m.weights, (1 - m.penetrance) ** 2)) for m in self.parts)
        k = self.prevalence
        return ((1 - self.baseline) ** 2 * math.prod(squares) - (1 - k) ** 2) / (k * (1 - k))

    def record(self) -> dict[str, Any]:
        """The whole model as plain JSON values."""
        parts = [
            {"name": m.name, "maf": m.maf.tolist(), "penetrance": m.penetrance.tolist()}
            for m in self.parts
        ]
        figures = {"prevalence": self.prevalence, "heritability": self.heritability}
        return {"name": self.name, **figures, "baseline": self.baseline, "parts": parts}

    def __repr__(self) -> str:
        return "\n  ".join([f"{self.name}: {_figures(self)}", *map(repr, self.parts)])


Disease = Model | NoisyOr


def as_noisy_or(model: Disease | None) -> NoisyOr:
    """Any model in one form. None is noise alone."""
    if model is None:
        return NoisyOr((), 0.5, "noise")
    if not isinstance(model, Disease):
        raise InputError(
            f"Expected a model of disease, such as pyepi.simulate.xor(), not {model!r}."
        )
    return NoisyOr(model.parts, model.baseline, model.name)


def _figures(model: Disease) -> str:
    return f"prevalence {model.prevalence:.3g}, heritability {model.heritability:.3g}"


def noisy_or(*models: Disease, baseline: float = 0.0) -> NoisyOr:
    """Join models on separate loci: P(case | g) = 1 − (1 − baseline)·Π (1 − f_m(g)).

    Parameters
    ----------
    *models : Model or NoisyOr
        Each causes the disease by itself.
    baseline : float
        The risk of disease from other causes.

    Examples
    --------
    >>> from pyepi.simulate import xor, zz
    >>> noisy_or(xor(), zz(), baseline=0.01)
    noisy-OR: prevalence 0.083, heritability 0.0452
      XOR: 2 loci, MAF 0.5, prevalence 0.05, heritability 0.0526
      ZZ: 2 loci, MAF 0.5, prevalence 0.025, heritability 0.0513
    """
    check_between("baseline", baseline, 0 if models else MIN_PREVALENCE, 1 - MIN_PREVALENCE)
    for model in map(as_noisy_or, models):
        baseline += (1 - baseline) * model.baseline
    return NoisyOr(tuple(part for model in models for part in model.parts), baseline)
