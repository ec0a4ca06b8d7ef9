"""The options of a background. A search that needs none loads nothing more of it."""

from __future__ import annotations

from dataclasses import dataclass

from pyepi.data.dataset import Dataset
from pyepi.errors import check_count
from pyepi.genetics.ancestry import check_components
from pyepi.genetics.linkage import WINDOW
from pyepi.io.kinship import Kinship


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

    def __post_init__(self) -> None:
        check_components(self.pcs)
        check_count("window", self.window, 0)
        check_count("seed", self.seed, 0)

    @property
    def has_own_kinship(self) -> bool:
        is_auto = isinstance(self.kinship, str) and self.kinship == "auto"
        return self.kinship is not None and not is_auto

    def is_called_for(self, data: Dataset) -> bool:
        """Did the user give anything that a set's own table cannot allow for?"""
        known = data.annotations
        return bool(known.digest or known.clusters or data.everyone or self.has_own_kinship)
