"""Who the samples are: their characteristics, their ancestry and their relatives."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyepi.data import encode, labelling
from pyepi.data.annotations import FEMALE, MALE
from pyepi.data.dataset import Dataset
from pyepi.data.outcomes import Measurements, Survival
from pyepi.data.planes import MISSING
from pyepi.followup.levels import levels_of, natural_order
from pyepi.genetics.kinship import DEGREES
from pyepi.genetics.panel import thinned
from pyepi.inference.background import Background
from pyepi.inference.relatedness import KINSHIP
from pyepi.result import Columns
from pyepi.stats.design import Floats

NAMES = ("variable", "n", "group", "level", "count", "mean", "sd", "median", "q1", "q3")
EVERYONE, SAMPLES = "(all)", "(samples)"
MOST_VARIABLES = 40  # besides SNPs. Of more, only the exposures and the findings' are described
MOST_SAMPLES = 3000  # whose ancestry is kept
THIRDS = ("lowest third", "middle third", "highest third")
KINSHIP_BIN = 0.01

# Numbers with NaN and no levels; or places among the levels, with -1 for missing.
Characteristic = tuple[NDArray[Any], Sequence[str] | None]


def tables_of(background: Background, details: dict[str, Columns], time: str) -> dict[str, Columns]:
    """`cohort`, and `ancestry` and `kinship` if there is any.

    `details` are the study's tables so far, and `time` is the name of a survival outcome's times.
    """
    described = _characteristics(background, set(details["members"]["variable"]), time)
    tables = {
        "cohort": _cohort(background.data, dict(described)),
        "ancestry": _ancestry(background),
        "kinship": _kinship(background, details.get("relatives")),
    }
    return {name: table for name, table in tables.items() if table}


def _groups(data: Dataset) -> tuple[NDArray[Any], Sequence[str]]:
    """Each sample's group by its outcome, and their names."""
    outcome = data.outcome
    if isinstance(outcome, Measurements):
        return np.searchsorted(np.quantile(outcome.values, [1 / 3, 2 / 3]), outcome.values), THIRDS
    if isinstance(outcome, Survival):
        return outcome.codes * (outcome.time <= outcome.horizon), ("censored", "event")
    return outcome.codes, outcome.labels


def _cohort(data: Dataset, described: dict[str, Characteristic]) -> Columns:
    """A row for each characteristic, level and group. `n` counts those in whom it is known."""
    codes, names = _groups(data)
    groups = [(EVERYONE, np.ones(data.n_samples, bool))]
    if not isinstance(data.outcome, Measurements):
        groups += [(name, codes == code) for code, name in enumerate(names)]
    rows: list[dict[str, Any]] = [
        {"variable": SAMPLES, "n": int(own.sum()), "group": name} for name, own in groups
    ]
    for variable, (values, levels) in described.items():
        for group, own in groups:
            summaries = (
                _of_numbers(values[own]) if levels is None else _of_levels(values[own], levels)
            )
            rows += [{"variable": variable, "group": group} | summary for summary in summaries]
    blank = dict.fromkeys(NAMES, math.nan) | {"level": ""}
    return {name: [row.get(name, blank[name]) for row in rows] for name in NAMES}


def _of_numbers(values: Floats) -> list[dict[str, Any]]:
    known = np.sort(values[~np.isnan(values)])
    if len(known) < 2:
        return [{"n": len(known)}]
    numbers = [known.mean(), known.std(ddof=1), *np.quantile(known, [0.5, 0.25, 0.75])]
    return [{"n": len(known), **dict(zip(NAMES[-5:], map(float, numbers), strict=True))}]


def _of_levels(places: NDArray[Any], levels: Sequence[str]) -> list[dict[str, Any]]:
    counts = np.bincount(places[places >= 0], minlength=len(levels)).tolist()
    return [
        {"n": sum(counts), "level": level, "count": float(count)}
        for level, count in zip(levels, counts, strict=True)
    ]


def _characteristics(
    background: Background, found: set[str], time: str
) -> Iterator[tuple[str, Characteristic]]:
    """The outcome, sex, the covariates, and the variables that are no SNPs."""
    data, outcome = background.data, background.data.outcome
    if isinstance(outcome, Measurements):
        yield outcome.name, (outcome.values, None)
    if isinstance(outcome, Survival):
        yield time, (np.minimum(outcome.time, outcome.horizon), None)
    named = {name.casefold() for name in (*background.covariates, *data.variables.beside)}
    if data.variants is not None and "sex" not in named and any(sex := data.annotations.sex or ()):
        places = np.select([np.equal(sex, FEMALE), np.equal(sex, MALE)], [0, 1], -1)
        yield "sex", (places, ("female", "male"))
    covariates = data.annotations.covariates
    for name, values in () if covariates is None else covariates.items():
        yield str(name), _of_covariate(values)
    others = list(itertools.filterfalse(background.linkage.is_snp, range(data.n_variables)))
    if len(others) > MOST_VARIABLES:
        wanted = {*background.options.exposures, *found}
        others = [i for i in others if data.names[i] in wanted][:MOST_VARIABLES]
    for column in others:
        yield data.names[column], _of_variable(background, column)


def _of_covariate(values: Any) -> Characteristic:
    if not encode.is_categorical(values):
        values = values.convert_dtypes()
    if values.dtype.kind in "iuf" and values.nunique() > encode.MAX_UNBINNED:
        return values.to_numpy(float, na_value=np.nan), None
    places, found = encode.factorize(values)
    labels = tuple(map(labelling.label, found))
    return _reordered(places, labels, natural_order(labels))


def _of_variable(background: Background, column: int) -> Characteristic:
    data = background.data
    if data.names[column] in data.variables.measured:
        return data.variables.measured[data.names[column]], None
    codes, levels = data.codes([column])[0].astype(int), levels_of(background, column)
    return _reordered(np.where(codes == MISSING, -1, codes), levels.names, levels.order)


def _reordered(places: NDArray[Any], labels: Sequence[str], order: list[int]) -> Characteristic:
    return np.append(np.argsort(order), -1)[places], [labels[code] for code in order]


def _ancestry(background: Background) -> Columns:
    """The first two components of an even sample, without IDs. None are worked out for this."""
    if background.is_flat and not background.pcs:
        return {}
    components = background.components()[:, :2].round(3)
    if not components.size:
        return {}
    codes, names = _groups(background.data)
    rows = thinned(np.lexsort((*components.T[::-1], codes)), MOST_SAMPLES)
    table: Columns = {f"PC{i}": values for i, values in enumerate(components[rows].T, 1)}
    return table | {"group": [names[code] for code in codes[rows].tolist()]}


def _kinship(background: Background, qc: Columns | None) -> Columns:
    """How many pairs of close relatives have a kinship from `low` to `high`.

    `qc` has the relatives that QC found, for a background that sought none.
    """
    relatedness = background.relatedness
    if relatedness.relatives is not None:
        kinship = relatedness.relatives.kinship
    elif KINSHIP in relatedness.matrices:
        from scipy import sparse

        matrix = relatedness.matrices[KINSHIP]  # of relationships, which are twice the kinships
        close = sparse.csr_array(matrix >= 2 * min(DEGREES.values()))
        kinship = sparse.triu(close.multiply(matrix), 1).data / 2
    else:
        kinship = np.asarray(qc["kinship"] if qc else ())
    if not len(kinship):
        return {}
    bins, pairs = np.unique(np.floor(np.round(kinship / KINSHIP_BIN, 6)), return_counts=True)
    low, high = (np.round(edge * KINSHIP_BIN, 6) for edge in (bins, bins + 1))
    return {"low": low, "high": high, "pairs": pairs}
