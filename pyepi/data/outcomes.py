"""What is to be explained."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyepi.data.labelling import Labels
from pyepi.data.planes import MISSING, Codes, read_only
from pyepi.errors import InputError

ONE_GROUP = ("all",)


@dataclass(frozen=True, eq=False)
class Outcome:
    """Every kind of outcome puts the samples into groups, by which QC counts them."""

    codes: Codes  # each sample's place in `labels`; MISSING if it has no outcome
    labels: Labels

    def __post_init__(self) -> None:
        read_only(self.codes)

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def y(self) -> NDArray[Any]:
        return self.codes

    @cached_property
    def sizes(self) -> NDArray[np.intp]:
        return read_only(np.bincount(self.codes, minlength=len(self.labels)))

    def take(self, rows: NDArray[np.intp]) -> Self:
        return replace(self, codes=self.codes[rows])

    def digest(self) -> bytes:
        """Its share of a data set's checksum."""
        return self.y.tobytes()

    def __str__(self) -> str:
        return ", ".join(f"{name}: {n:,}" for name, n in zip(self.labels, self.sizes, strict=True))


class Classes(Outcome):
    """The class of each sample. Of two classes, 1 is the cases."""

    @classmethod
    def of(cls, codes: Codes, labels: Labels) -> Self:
        """Without the classes that no sample has."""
        present, renumbered = np.unique(codes, return_inverse=True)
        if len(present) < 2:
            found = f"only the class {labels[present[0]]!r}" if len(present) else "no values"
            raise InputError(f"The target has {found}. Two or more classes are needed.")
        return cls(renumbered.astype(np.uint8), tuple(labels[k] for k in present))

    def take(self, rows: NDArray[np.intp]) -> Self:
        return self.of(self.codes[rows], self.labels)


class NoOutcome(Outcome):
    """For data that is only checked or converted."""

    @classmethod
    def for_samples(cls, count: int) -> NoOutcome:
        return cls(np.zeros(count, np.uint8), ONE_GROUP)

    def __str__(self) -> str:
        return "no outcome"


@dataclass(frozen=True, eq=False)
class Measurements(Outcome):
    """A number for each sample, such as a blood pressure."""

    values: NDArray[np.float64]
    name: str

    @classmethod
    def of(cls, values: Any, name: str) -> Measurements:
        """NaN is missing."""
        values = np.array(values, float)
        if np.isinf(values).any():
            raise InputError(f"{name} has an infinite value. Correct it, or make it missing.")
        known = ~np.isnan(values)
        if not known.any() or np.ptp(values[known]) == 0:
            raise InputError(f"{name} is the same in every sample, so nothing can explain it.")
        codes = np.where(known, 0, MISSING).astype(np.uint8)
        return cls(codes, ONE_GROUP, read_only(values), name)

    @property
    def y(self) -> NDArray[np.float64]:
        return self.values

    def take(self, rows: NDArray[np.intp]) -> Measurements:
        return Measurements.of(self.values[rows], self.name)

    def __str__(self) -> str:
        low, middle, high = np.quantile(self.values, [0, 0.5, 1])
        return f"{self.name} from {low:.4g} to {high:.4g}, median {middle:.4g}"


@dataclass(frozen=True, eq=False)
class Survival(Outcome):
    """Whether each sample had the event (its code), and when that was or it was last seen."""

    time: NDArray[np.float64]
    horizon: float = math.inf  # at which follow-up is taken to end

    def take(self, rows: NDArray[np.intp]) -> Survival:
        return replace(self, codes=self.codes[rows], time=self.time[rows])

    def digest(self) -> bytes:
        return self.codes.tobytes() + self.time.tobytes()

    @cached_property
    def landmark(self) -> float:
        """The time at which risks are given: the horizon, or when a quarter is still followed."""
        if self.horizon < math.inf:
            return self.horizon
        late = np.quantile(self.time, 0.75)
        rounded = float(f"{late:.2g}")
        return rounded if rounded < self.time.max() else float(late)

    @property
    def horizon_labels(self) -> Labels:
        return f"no event by {self.landmark:g}", f"event by {self.landmark:g}"

    def by_horizon(self) -> Codes:
        """1 for the event by then, 0 if known to be free of it, else MISSING (Zeng et al. 2016).

        >>> event, time = np.array([1, 1, 0, 0], np.uint8), np.array([3.0, 8, 3, 8])
        >>> Survival(event, ("alive", "dead"), time, 5).by_horizon().tolist()
        [1, 0, 255, 0]
        """
        end = self.landmark
        case = (self.codes == 1) & (self.time <= end)
        control = (self.time > end) | ((self.codes == 0) & (self.time == end))
        return np.select([case, control], [1, 0], MISSING).astype(np.uint8)
