"""The options of a background. A search that needs none loads nothing more of it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from pyepi.data.dataset import Dataset
from pyepi.errors import InputError, check_choice, check_count
from pyepi.genetics.ancestry import check_components
from pyepi.genetics.linkage import WINDOW
from pyepi.io.kinship import Kinship

TRANSFORMS = ("rank", "none")


@dataclass(frozen=True, eq=False)
class Adjustment:
    """What a background may hold besides the data's covariates, and how it is fitted."""

    pcs: int | None = None
    kinship: Kinship = "auto"
    window: int = WINDOW
    main_effects: bool = True
    seed: int = 0
    threads: int | None = None
    progress: bool | None = None
    transform: str = "rank"  # of a measured outcome
    exposures: tuple[str, ...] = ()  # among the variables
    bare: bool = False  # it holds nothing at all, and its tests allow for nothing

    @classmethod
    def of_search(cls, wanted: bool, kinship: Kinship, **more: Any) -> Adjustment:
        """If no background is `wanted`, a bare one."""
        options = cls(kinship=kinship, **more)
        if wanted:
            return options
        if options.has_own_kinship:
            raise InputError("A kinship matrix needs the background, and so cannot go with paper.")
        return replace(options, pcs=0, kinship=None, window=0, main_effects=False, bare=True)

    def __post_init__(self) -> None:
        check_components(self.pcs)
        check_count("window", self.window, 0)
        check_count("seed", self.seed, 0)
        check_choice("transform", self.transform, TRANSFORMS)

    @property
    def has_own_kinship(self) -> bool:
        is_auto = isinstance(self.kinship, str) and self.kinship == "auto"
        return self.kinship is not None and not is_auto

    def fits_like(self, other: Adjustment) -> bool:
        """Is it sure to give the same background? A matrix or a file could have changed."""
        if self.has_own_kinship or other.has_own_kinship:
            return False
        pace = {"threads": None, "progress": None}
        return vars(self) | pace == vars(other) | pace

    def is_called_for(self, data: Dataset) -> bool:
        """Did the user give anything that a set's own table cannot allow for?"""
        known = data.annotations
        return bool(known.digest or known.clusters or data.everyone or self.has_own_kinship)
