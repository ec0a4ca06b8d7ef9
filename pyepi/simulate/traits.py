"""Measured traits and survival times, from the patterns of the disease models."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from pyepi.data.outcomes import Measurements, Outcome, Survival
from pyepi.data.planes import Codes
from pyepi.errors import InputError, check_between
from pyepi.simulate.models import Disease, Model, NoisyOr, as_noisy_or, cells_of

TRAIT_NAME = "trait"
EVENTS = ("censored", "event")
MAX_EXPLAINED = 0.999
MAX_CENSORED = 0.99
MIN_EVENTS = 2
MAX_LOG_HAZARD = 100  # a very rare cell can lie so far out that its hazard would overflow


@dataclass(frozen=True, repr=False)
class Trait(ABC):
    """An outcome other than disease status. The effects of its parts add up."""

    kind: ClassVar[str]
    parts: tuple[Model, ...]
    sizes: tuple[float, ...]  # of the effect of each part

    @property
    def name(self) -> str:
        return f"{' + '.join(dict.fromkeys(m.name for m in self.parts)) or 'noise'}, {self.kind}"

    @abstractmethod
    def draw(self, causal: Codes, rng: np.random.Generator, *, real: bool) -> Outcome:
        """The outcome of samples with these ``[locus, sample]``, drawn from the model or `real`."""

    @abstractmethod
    def _figures(self) -> dict[str, Any]:
        """The size of the effects, and any other settings, by name."""

    @abstractmethod
    def _effect(self, size: float) -> str:
        """A part's effect in words."""

    def _heading(self) -> str:
        return self.kind.capitalize()

    def record(self) -> dict[str, Any]:
        """The whole model as plain JSON values."""
        parts = [
            {"name": m.name, "maf": m.maf.tolist(), "pattern": m.pattern.tolist()}
            for m in self.parts
        ]
        return {"name": self.name, "outcome": self.kind, **self._figures(), "parts": parts}

    def __repr__(self) -> str:
        lines = [
            f"{part.heading}, {self._effect(size)}"
            for part, size in zip(self.parts, self.sizes, strict=True)
        ]
        return "\n  ".join([f"{self._heading()}:", *(lines or ["noise alone"])])


@dataclass(frozen=True, repr=False)
class MeasuredTrait(Trait):
    """See `measured`."""

    kind = "measured trait"

    def draw(self, causal: Codes, rng: np.random.Generator, *, real: bool) -> Outcome:
        values = math.sqrt(1 - sum(self.sizes)) * rng.standard_normal(len(causal.T))
        cells = cells_of(self.parts, causal)
        for part, share, own in zip(self.parts, self.sizes, cells, strict=True):
            effects = part.pattern[own]
            if real and np.ptp(effects) == 0:
                raise InputError(
                    f"At these SNPs, {part.name} has the same effect in every sample. Choose "
                    "commoner ones."
                )
            if real:  # their frequencies need not be the model's
                effects = (effects - effects.mean()) / effects.std()
            else:
                effects = effects / math.sqrt(np.vdot(part.weights, part.pattern**2))
            values += math.sqrt(share) * effects
        return Measurements.of(values, TRAIT_NAME)

    def _figures(self) -> dict[str, Any]:
        return {"explained": list(self.sizes)}

    def _effect(self, size: float) -> str:
        return f"explains {100 * size:.3g}% of the variance"


@dataclass(frozen=True, repr=False)
class SurvivalTime(Trait):
    """See `survival`."""

    kind = "survival"
    censored: float

    def draw(self, causal: Codes, rng: np.random.Generator, *, real: bool) -> Outcome:
        n = causal.shape[1]
        log_hazard, cells = np.zeros(n), cells_of(self.parts, causal)
        for part, ratio, own in zip(self.parts, self.sizes, cells, strict=True):
            log_hazard += math.log(ratio) * part.pattern[own]
        hazard = math.log(2) * np.exp(log_hazard.clip(-MAX_LOG_HAZARD, MAX_LOG_HAZARD))
        time = rng.exponential(1 / hazard)
        events = round(n * (1 - self.censored))
        if events < MIN_EVENTS:
            raise InputError(
                f"With {self.censored:.0%} censored, {n:,} samples have fewer than {MIN_EVENTS} "
                "events. Take more samples, or censor fewer."
            )
        # Each is followed for a uniform share of the study, which closes at its last event.
        share = 1 - rng.random(n)
        needed = time / share
        length = np.sort(needed)[events - 1]
        seen = needed <= length
        return Survival(seen.astype(np.uint8), EVENTS, np.where(seen, time, share * length))

    def _figures(self) -> dict[str, Any]:
        return {"hazard_ratio": list(self.sizes), "censored": self.censored}

    def _effect(self, size: float) -> str:
        return f"hazard ratio {size:.3g}"

    def _heading(self) -> str:
        return f"Survival, {self.censored:.0%} censored"


Cause = Disease | Trait  # whatever data can be drawn from


def resolved(model: Cause | None) -> NoisyOr | Trait:
    """A checked model, which has `parts` and a `record`. None is a disease that is noise alone."""
    return model if isinstance(model, Trait) else as_noisy_or(model)


def measured(
    model: Disease | None, *, explained: float | Sequence[float] | None = None
) -> MeasuredTrait:
    """A measured trait that follows a model's pattern, with normal noise and a variance of 1.

    Parameters
    ----------
    model : Model, NoisyOr, or None for noise alone
        Only its MAFs and the `pattern` of its table count. The effects of joined models add up.
    explained : float, or one for each of the joined models, optional
        The share of the trait's variance that each model explains. By default its heritability.

    Examples
    --------
    >>> from pyepi.simulate import product
    >>> measured(product(maf=0.2), explained=0.015)
    Measured trait:
      product: 2 loci, MAF 0.2, explains 1.5% of the variance
    """
    parts = _parts(model)
    if explained is None:
        shares = tuple(part.heritability for part in parts)
    else:
        shares = _one_each("explained", explained, parts, 0, MAX_EXPLAINED)
    if sum(shares) > MAX_EXPLAINED:
        raise InputError(
            f"Together the models would explain {sum(shares):.0%} of the variance. `explained` is "
            "the share of each, and some must be left for noise."
        )
    return MeasuredTrait(parts, shares)


def survival(
    model: Disease | None,
    *,
    hazard_ratio: float | Sequence[float] = 1.5,
    censored: float = 0.5,
) -> SurvivalTime:
    """A censored time to an event, whose proportional hazards follow a model's pattern.

    Times are exponential, with a median of 1 at the mean log hazard. Samples enter at a steady
    rate, and are censored when the study closes.

    Parameters
    ----------
    model : Model, NoisyOr, or None for noise alone
        Only its MAFs and the `pattern` of its table count. The ratios of joined models multiply.
    hazard_ratio : float, or one for each of the joined models
        Per allele for a main effect, per unit of the product for a product, and per unit of the
        exponent for an odds model. For any other, of its high-risk cells against the rest.
    censored : float
        The share of the samples that have not had the event when the study closes.

    Examples
    --------
    >>> from pyepi.simulate import xor
    >>> survival(xor(), hazard_ratio=2, censored=0.7)
    Survival, 70% censored:
      XOR: 2 loci, MAF 0.5, hazard ratio 2
    """
    parts = _parts(model)
    check_between("censored", censored, 0, MAX_CENSORED)
    ratios = _one_each("hazard_ratio", hazard_ratio, parts, 0.001, 1000)
    return SurvivalTime(parts, ratios, float(censored))


def _parts(model: Disease | None) -> tuple[Model, ...]:
    parts = as_noisy_or(model).parts
    if any(np.ptp(part.pattern) == 0 for part in parts):
        raise InputError(
            "A table with one value in every cell has no pattern. For noise, give None."
        )
    return parts


def _one_each(
    name: str, given: float | Sequence[float], parts: Sequence[Model], low: float, high: float
) -> tuple[float, ...]:
    values = np.ravel(given).tolist()
    if len(values) not in (1, len(parts)):
        raise InputError(
            f"{name} needs one value, or as many as there are models ({len(parts)}): {given!r}."
        )
    for value in values:
        check_between(name, value, low, high)
    return tuple(np.broadcast_to(np.array(values, float), len(parts)).tolist())
