"""The models of the three papers, a plain main effect, and a product term."""

from collections.abc import Callable

import numpy as np

from pyepi.errors import InputError, check_between, check_count
from pyepi.simulate.models import (
    Floats,
    LogOddsModel,
    Maf,
    Model,
    NoisyOr,
    cell_weights,
    check_prevalence,
    frequencies,
)

MAX_LOG_STEP = 20.0  # of ln(1 + θ): beyond it the marginal effect has stopped growing


def xor(*, risk: float = 0.1) -> Model:
    """Disease needs exactly one of two loci to be heterozygous. Neither has a main effect.

    Li and Reich 2000, as used by McKinney et al. 2007 (the table is inferred).

    Parameters
    ----------
    risk
        {shared}

    Examples
    --------
    >>> xor()
    XOR: 2 loci, MAF 0.5, prevalence 0.05, heritability 0.0526
    """
    return Model(risk * np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]]), 0.5, name="XOR")


def zz(*, risk: float = 0.1) -> Model:
    """Disease needs exactly two minor alleles over two loci. Neither has a main effect.

    Frankel and Schork 1996, as used by McKinney et al. 2007 (the table is inferred).

    Parameters
    ----------
    risk
        {shared}

    Examples
    --------
    >>> zz()
    ZZ: 2 loci, MAF 0.5, prevalence 0.025, heritability 0.0513
    """
    return Model(risk * np.array([[0, 0, 1], [0, 0.5, 0], [1, 0, 0]]), 0.5, name="ZZ")


def odds(number: int, *, effect: float = 0.3, maf: Maf = 0.2, prevalence: float = 0.1) -> Model:
    """A two-locus model of Han, Park and Chen 2010: the odds of disease are α(1 + θ)^e.

    Parameters
    ----------
    number : 1, 2 or 3
        With i and j minor alleles, e is i + j in model 1, which has no interaction on the
        logistic scale; i·j in model 2; and in model 3, 1 if both loci carry one, else 0.
    effect : float
        The marginal effect λ of the first locus. It and `prevalence` fix α and θ.
    maf, prevalence
        {shared}

    Examples
    --------
    >>> model = odds(2, effect=0.3, maf=0.1)
    >>> round(model.marginal_effect(), 6), round(model.prevalence, 6)
    (0.3, 0.1)
    """
    check_count("The odds model's number", number, 1, 3)
    check_between("effect", effect, 0, 1000)
    i, j = np.indices((3, 3), float)
    exponents = (i + j, i * j, np.sign(i * j))[number - 1]

    def model(log_step: float) -> Model:
        return _logistic(exponents, log_step, maf, prevalence, f"odds model {number}")

    steps = np.linspace(0, MAX_LOG_STEP, 41)[1:]
    largest = 0.0
    for step in steps:  # λ need not be monotone in θ: take the first crossing
        largest = max(largest, model(step).marginal_effect())
        if largest >= effect:
            return model(_root(lambda x: model(x).marginal_effect() - effect, -1e-6, step))
    raise InputError(
        f"Odds model {number} cannot have a marginal effect of {effect:g} at this MAF and "
        f"prevalence: too few people carry both risk alleles. The largest is {largest:.3g}."
    )


def main_effect(*, odds_ratio: float = 1.5, maf: Maf = 0.3, prevalence: float = 0.1) -> Model:
    """One locus, each of whose minor alleles multiplies the odds of disease by `odds_ratio`.

    Parameters
    ----------
    odds_ratio : float
        What each minor allele multiplies the odds of disease by.
    maf, prevalence
        {shared}

    Examples
    --------
    >>> main_effect(odds_ratio=2)
    main effect: 1 locus, MAF 0.3, prevalence 0.1, heritability 0.0217
    """
    check_between("odds_ratio", odds_ratio, 0.001, 1000)
    return _logistic(np.arange(3.0), np.log(odds_ratio), maf, prevalence, "main effect")


def product(*, odds_ratio: float = 1.5, maf: Maf = 0.3, prevalence: float = 0.1) -> Model:
    """Two loci that act through the product of their centred counts of minor alleles.

    This is the term that ``scan(statistic="additive")`` tests. As a measured trait it has no main
    effects at all.

    Parameters
    ----------
    odds_ratio : float
        What each unit of the product multiplies the odds of disease by.
    maf, prevalence
        {shared}

    Examples
    --------
    >>> product(maf=0.25).pattern[0].tolist()
    [0.25, -0.25, -0.75]
    """
    check_between("odds_ratio", odds_ratio, 0.001, 1000)
    first, second = (np.arange(3) - 2 * p for p in frequencies(maf, 2))
    return _logistic(np.outer(first, second), np.log(odds_ratio), maf, prevalence, "product")


def _logistic(term: Floats, slope: float, maf: Maf, prevalence: float, name: str) -> Model:
    """The model whose log odds are `slope` times `term`, shifted to give the prevalence."""
    from scipy.special import expit

    check_prevalence(prevalence)
    log_odds = slope * term
    weights = cell_weights(frequencies(maf, log_odds.ndim))
    intercept = _root(lambda x: np.vdot(weights, expit(x + log_odds)) - prevalence, -200, 200)
    return LogOddsModel(expit(intercept + log_odds), maf, term, name=name)


def _root(function: Callable[[float], float], low: float, high: float) -> float:
    from scipy.optimize import brentq

    return brentq(function, low, high, xtol=1e-13)


def five_interactions() -> NoisyOr:
    """A stand-in for the model of Zeng, Jiang and Neapolitan 2016, whose tables are not published.

    As there, sets of 5, 3, 3, 2 and 2 loci with marginal effects are joined by noisy-OR, one pair
    has penetrances 0.5 and 0.7, and the other 0.07. The rest is ours.

    Examples
    --------
    >>> [part.order for part in five_interactions().parts]
    [5, 3, 3, 2, 2]
    """

    def carriers(order: int, risk: float, maf: float) -> Model:
        return Model(risk * np.indices((3,) * order).all(0), maf, name="all carriers")

    def alleles(risks: list[float], maf: list[float]) -> Model:
        return Model(np.take(risks, np.indices((3,) * len(maf)).sum(0)), maf, name="allele count")

    parts = (
        carriers(5, 0.5, 0.3),
        carriers(3, 0.2, 0.25),
        alleles([0, 0, 0, 0, 0.2, 0.3, 0.4], [0.4, 0.25, 0.25]),
        alleles([0, 0, 0, 0.5, 0.7], [0.2, 0.3]),
        carriers(2, 0.07, 0.25),
    )
    return NoisyOr(parts, 0.02, "five interactions (stand-in)")
