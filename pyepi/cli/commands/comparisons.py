"""The methods that DASSO-MB was published against."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pyepi
from pyepi.cli import common

if TYPE_CHECKING:
    from pyepi.data.dataset import Dataset
    from pyepi.result import Result


@common.method_command("beam")
def beam(data: Dataset, **options: Any) -> Result:
    """Partition markers by MCMC, and test them with the B statistic (BEAM)."""
    return pyepi.beam(data, **options)


@common.method_command("step-plr")
def step_plr(data: Dataset, **options: Any) -> Result:
    """Select terms by stepwise penalised logistic regression (stepPLR)."""
    return pyepi.step_plr(data, **options)


@common.method_command("swsfs")
def swsfs(data: Dataset, **options: Any) -> Result:
    """Select the top variables that a classifier predicts best from (SWSFS)."""
    return pyepi.swsfs(data, **options)
