"""The size of each cell's effect, against a reference cell."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyepi.data.planes import Codes
from pyepi.stats import newton
from pyepi.stats.design import Design, Floats
from pyepi.stats.likelihoods import Gaussian, Multinomial
from pyepi.stats.regression import Model, Refit, along

LARGEST_LOG = 3.0  # of the hazard ratio of a cell whose estimate is infinite
FEWEST_IN_REFERENCE = 10  # samples


class Effects(NamedTuple):
    """Log odds ratios, log hazard ratios or differences, as ``[equation, cell or column]``."""

    logs: Floats
    errors: Floats  # NaN for the reference


def _cell_sizes(refit: Refit) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """Each cell's samples, and whether it lacks a class or an event."""
    likelihood, design = refit.likelihood, refit.design
    if isinstance(likelihood, Gaussian):
        sizes = np.bincount(design.cell[likelihood.present], minlength=design.n_cells)
        return sizes, np.zeros(design.n_cells, bool)
    classes = max(likelihood.equations + 1, 2)
    places = (design.cell * classes + likelihood.y)[likelihood.present]
    table = np.bincount(places, minlength=design.n_cells * classes).reshape(-1, classes)
    thin = ~table.all(axis=1) if isinstance(likelihood, Multinomial) else table[:, 1] == 0
    return table.sum(axis=1), np.asarray(thin)


def reference_cell(refit: Refit, wanted: Sequence[int]) -> int:
    """The cell of the `wanted` codes or, if that is too thin, the largest that has every class."""
    sizes, thin = _cell_sizes(refit)
    suits = (refit.cells.levels == wanted).all(axis=1) & ~thin & (sizes >= FEWEST_IN_REFERENCE)
    return int(np.lexsort((-sizes, thin, ~suits))[0])


def cell_effects(refit: Refit, reference: int) -> Effects:
    """Against the `reference` cell.

    A cell that lacks a class gets half a sample of each, as Haldane did for a 2 × 2 table. In a Cox
    model it gets an interval without ends.
    """
    likelihood, design, thin = refit.likelihood, refit.design, _cell_sizes(refit)[1]
    if thin.any() and isinstance(likelihood, Multinomial):
        model = _padded(refit, likelihood, np.flatnonzero(thin)).best(refit.span(refit.all_terms))
        information = model.information
    else:
        model, information = refit.full, refit.information_at(refit.full)
    basis = refit.all_terms.copy()
    basis[:, reference] = 1
    span = refit.span(basis)
    information = along(span, information)
    inverse = newton.solve(information, np.eye(len(information)))
    errors = np.sqrt(abs(inverse.diagonal())).reshape(likelihood.equations, -1)
    errors = errors[:, -design.n_cells :]
    last_step = (inverse @ (model.score @ span).ravel()).reshape(likelihood.equations, -1)
    cells = (model.coefficients + last_step @ span.T)[:, -design.n_cells :]
    logs = cells - cells[:, [reference]]
    if not isinstance(likelihood, Multinomial):
        unbounded = thin | (errors[0] > LARGEST_LOG**2)
        logs[:, unbounded] = logs[:, unbounded].clip(-LARGEST_LOG, LARGEST_LOG)
        errors[:, unbounded] = np.inf
    errors[:, reference] = np.nan
    return Effects(logs, errors)


def own_effects(refit: Refit, model: Model, basis: Floats, count: int) -> Effects:
    """Of the last `count` of a refit's own columns. NaN for one that repeats other columns."""
    span, equations = refit.span(basis), refit.likelihood.equations
    information = along(span, refit.information_at(model))
    by_equation = np.arange(len(information)).reshape(equations, -1)
    places = by_equation[:, refit.n_covariates - count : refit.n_covariates].ravel()
    inverse = newton.solve(information, np.eye(len(information))[:, places])
    variances = inverse[places, range(len(places))]
    last_step = (model.score @ span).ravel() @ inverse
    logs = (model.coefficients @ span).ravel()[places] + last_step
    known = np.where(variances * information.diagonal()[places] < 1 / newton.COLLINEAR, 1, np.nan)
    shape = (equations, count)
    return Effects((known * logs).reshape(shape), (known * np.sqrt(abs(variances))).reshape(shape))


def _padded(refit: Refit, likelihood: Multinomial, thin: np.ndarray) -> Model:
    """With half a sample of each class in these cells, at the cell's mean covariates."""
    design, count = refit.design, likelihood.n_classes
    totals = design.group_totals(likelihood.present.astype(float), design.cell, design.n_cells)
    sizes = np.bincount(design.cell, likelihood.present, design.n_cells)
    cells = np.repeat(thin, count)
    shared, own, _ = np.split(
        (totals / sizes)[:, cells], np.cumsum([len(design.shared), len(design.own)])
    )
    longer = Design(
        np.hstack([design.shared, shared]),
        np.hstack([design.own, own]),
        np.append(design.cell, cells),
        design.n_cells,
    )
    halves = Multinomial(
        np.append(likelihood.y, np.tile(np.arange(count, dtype=np.uint8), len(thin))),
        np.append(likelihood.present, np.ones(len(cells), bool)),
        count,
        np.append(np.ones(len(likelihood.y)), np.full(len(cells), 0.5)),
    )
    return Model.at(halves, longer, refit.start.coefficients)


def kaplan_meier(event: Codes, time: Floats, by: float | Floats) -> Floats:
    """The risk of the event by a time, or by each of some.

    >>> float(kaplan_meier(np.array([1, 0, 1, 0]), np.array([1.0, 2, 3, 9]), 5))
    0.625
    """
    times, events = np.unique(time[event == 1], return_counts=True)
    at_risk = len(time) - np.searchsorted(np.sort(time), times)
    survival = np.append(1, np.cumprod(1 - events / at_risk))
    return np.asarray(1 - survival[np.searchsorted(times, by, "right")])
