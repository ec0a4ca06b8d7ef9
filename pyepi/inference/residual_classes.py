"""Classes for the count-based methods, where the outcome has none."""

from __future__ import annotations

from typing import Any

import numpy as np

from pyepi.data.dataset import Dataset
from pyepi.data.outcomes import Classes, Survival
from pyepi.data.planes import MISSING
from pyepi.inference.adjustment import Adjustment
from pyepi.inference.background import Background, fit_background


def in_classes(data: Dataset, given: dict[str, Any]) -> Dataset:
    """As `of_background`, for a method that was `given` these options."""
    wanted = given.get("background", True) and not given.get("paper")
    pace = {name: given.get(name) for name in ("threads", "progress")}
    options = Adjustment.of_search(wanted, given.get("kinship", "auto"), **pace)
    return of_background(fit_background(data, options))


def of_background(background: Background) -> Dataset:
    """Split by the sign of the residual, given all of the background but its main effects.

    The true outcome stays, as `everyone`. Samples that lack a covariate have no class.
    """
    data, model = background.data, background.before_effects
    above = model.scores.residuals[0] > 0
    codes = np.where(model.likelihood.present, above, MISSING).astype(np.uint8)
    labels = ("below expected", "above expected")
    if isinstance(data.outcome, Survival):
        labels = ("censored or late", "earlier than expected")
    classed = Dataset.of(data.variables, Classes(codes, labels), data.annotations, data.genome)
    return classed.replace(everyone=data, among=data.among)


def sentence(classed: Dataset) -> str:
    low, high = classed.classes
    return f"The scores count two classes of the outcome's residual: {low}, and {high}."
