"""A measured or survival outcome as columns of numbers, and how to read those back."""

import math
from typing import Any

import numpy as np

from pyepi.data.dataset import Dataset
from pyepi.data.encode import MAX_UNBINNED
from pyepi.data.outcomes import Measurements, Survival
from pyepi.io.cells import Numbers
from pyepi.io.sheets import codes

EVENT, TIME = "event", "time"


def written_samples(data: Dataset) -> Dataset:
    """With those who were censored before a horizon, and with the times instead of its classes."""
    return data.everyone or data


def outcome_numbers(data: Dataset, target: str | None = None) -> dict[str, Numbers]:
    """The outcome's columns by heading, of which `target` is the first. Classes have none."""
    outcome = written_samples(data).outcome
    if isinstance(outcome, Measurements):
        return {target or outcome.name: outcome.values}
    if isinstance(outcome, Survival):
        return {target or EVENT: outcome.codes.astype(float), TIME: outcome.time}
    return {}


def read_options(data: Dataset, target: str | None = None) -> dict[str, Any]:
    """The arguments with which `read` gives the outcome again from its `outcome_numbers`."""
    numbers, outcome = outcome_numbers(data, target), written_samples(data).outcome
    if not numbers:
        return {}
    options: dict[str, Any] = dict(zip(("target", "time"), numbers, strict=False))
    if isinstance(outcome, Survival) and outcome.horizon < math.inf:
        options["within"] = outcome.horizon
    name = list(numbers)[-1]  # of the measurement, or of the time
    tally = codes.Tally(*np.unique(numbers[name], return_counts=True))
    found = codes.find(tally, scale=False)
    like_classes = isinstance(outcome, Measurements) and len(tally.values) <= MAX_UNBINNED
    if like_classes or found.certain or found.doubtful:
        options["types"] = {name: "number"}
    return options
