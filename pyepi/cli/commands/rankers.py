"""The filters, the Relief methods and evaporative cooling."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pyepi
from pyepi.cli import common

if TYPE_CHECKING:
    from pyepi.data.dataset import Dataset
    from pyepi.result import Result


@common.method_command("chi-square")
def chi_square(data: Dataset, **options: Any) -> Result:
    """Rank variables, each alone, by chi-square."""
    return pyepi.chi_square(data, **options)


@common.method_command("mutual-information")
def mutual_information(data: Dataset, **options: Any) -> Result:
    """Rank variables, each alone, by scaled mutual information."""
    return pyepi.mutual_information(data, **options)


@common.method_command("relieff")
def relieff(data: Dataset, **options: Any) -> Result:
    """Rank variables by ReliefF, which sees interactions without a search."""
    return pyepi.relieff(data, **options)


@common.method_command("multisurf")
def multisurf(data: Dataset, **options: Any) -> Result:
    """Rank variables by MultiSURF: ReliefF with no number of neighbours."""
    return pyepi.multisurf(data, **options)


@common.method_command("iterated-relieff")
@common.trace
def iterated_relieff(data: Dataset, **options: Any) -> Result:
    """Drop the variables that ReliefF ranks worst, and refit (TuRF)."""
    return common.traced(pyepi.iterated_relieff, data, **options)


@common.method_command("evaporative-cooling")
@common.trace
def evaporative_cooling(data: Dataset, **options: Any) -> Result:
    """Select variables by ReliefF and mutual information together."""
    return common.traced(pyepi.evaporative_cooling, data, **options)
