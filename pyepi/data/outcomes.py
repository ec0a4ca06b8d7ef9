"""What is to be explained."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pyepi.data.labelling import Labels
from pyepi.data.planes import MISSING, Codes, read_only
from pyepi.errors import InputError


@dataclass(frozen=True, eq=False)
class Classes:
    """The class of each sample. Of two classes, 1 is the cases."""

    codes: Codes  # each sample's place in `labels`
    labels: Labels

    def __post_init__(self) -> None:
        read_only(self.codes)

    @classmethod
    def of(cls, codes: Codes, labels: Labels) -> Classes:
        """Without the classes that no sample has."""
        present, renumbered = np.unique(codes, return_inverse=True)
        if len(present) < 2:
            found = f"only the class {labels[present[0]]!r}" if len(present) else "no values"
            raise InputError(f"The target has {found}. Two or more classes are needed.")
        return cls(renumbered.astype(np.uint8), tuple(labels[k] for k in present))

    def __len__(self) -> int:
        return len(self.codes)

    @cached_property
    def sizes(self) -> NDArray[np.intp]:
        return read_only(np.bincount(self.codes))

    def take(self, rows: NDArray[np.intp]) -> Classes:
        return Classes.of(self.codes[rows], self.labels)

    def digest(self) -> bytes:
        """Its share of a data set's checksum."""
        return self.codes.tobytes()

    def __str__(self) -> str:
        return ", ".join(f"{name}: {n:,}" for name, n in zip(self.labels, self.sizes, strict=True))


@dataclass(frozen=True, eq=False)
class NoOutcome(Classes):
    """All samples in one class, for data that is only checked or converted."""

    @classmethod
    def for_samples(cls, count: int) -> NoOutcome:
        return cls(np.zeros(count, np.uint8), ("all",))

    def take(self, rows: NDArray[np.intp]) -> NoOutcome:
        return self.for_samples(len(rows))

    def __str__(self) -> str:
        return "no outcome"


@dataclass(frozen=True, eq=False)
class Survival(Classes):
    """Whether each sample had the event (its code), and when that was or it was last seen."""

    time: NDArray[np.float64]
    horizon: float  # at which risks are given, and the count-based methods take their classes

    def take(self, rows: NDArray[np.intp]) -> Survival:
        return replace(self, codes=self.codes[rows], time=self.time[rows])

    def digest(self) -> bytes:
        return self.codes.tobytes() + self.time.tobytes()

    @property
    def horizon_labels(self) -> Labels:
        return f"no event by {self.horizon:g}", f"event by {self.horizon:g}"

    def by_horizon(self) -> Codes:
        """1 for the event by then, 0 if known to be free of it, else MISSING (Zeng et al. 2016).

        >>> event, time = np.array([1, 1, 0, 0], np.uint8), np.array([3.0, 8, 3, 8])
        >>> Survival(event, ("alive", "dead"), time, 5).by_horizon().tolist()
        [1, 0, 255, 0]
        """
        case = (self.codes == 1) & (self.time <= self.horizon)
        control = (self.time > self.horizon) | ((self.codes == 0) & (self.time == self.horizon))
        return np.select([case, control], [1, 0], MISSING).astype(np.uint8)
