"""The product term of a pair, and the number that each level of a variable stands for in it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from pyepi.data import exposures
from pyepi.data.dataset import Dataset
from pyepi.data.labelling import Labels
from pyepi.data.planes import MISSING
from pyepi.genetics.snps import copies_of
from pyepi.stats import coding, rounding
from pyepi.stats.design import Floats

FINE_BINS = 7  # they fit three bits, and keep 95% of a normal measurement's variance


def level_scores(data: Dataset, columns: Sequence[int] | None = None) -> Floats:
    """``[variable, code]``: copies of an allele, numbers, a bin's mean, or places in an order.

    A variable of three or more categories without an order has NaN.
    """
    variables = data.variables
    chosen = np.arange(len(variables)) if columns is None else np.asarray(columns)
    scores = np.tile(np.arange(data.width, dtype=float), (len(chosen), 1))
    rows = np.arange(len(chosen))
    if data.variants is not None:
        rows = rows[data.variants.counted[chosen] == ""] if variables.beside else rows[:0]
    described = data.annotations.descriptions if len(rows) else ()
    ordered = {column.name for column in described if column.type == "ordered"}
    for row, column in zip(rows.tolist(), chosen[rows].tolist(), strict=True):
        name, labels = data.names[column], data.labels[column]
        if name in variables.measured:
            own: Sequence[float] = _bin_means(data, column).tolist()
        elif name in ordered and name not in variables.beside:
            continue
        else:
            own = _scores_of(labels, name in variables.plain)
        scores[row, : len(labels)] = own
    scores[rows[np.isnan(scores[rows]).any(axis=1)]] = np.nan
    return scores


@lru_cache(maxsize=1024)
def _scores_of(labels: Labels, are_names: bool) -> tuple[float, ...]:
    if not are_names:
        if copies := copies_of(labels):
            return copies
        try:
            return tuple(map(float, labels))
        except ValueError:
            pass
    if len(labels) > 2:
        return (np.nan,) * len(labels)
    return tuple(np.argsort(exposures.reference_first(labels)).tolist())


def _bin_means(data: Dataset, column: int) -> Floats:
    codes, count = data.codes([column])[0], len(data.labels[column])
    values = coding.without_outliers(data.variables.measured[data.names[column]])
    known = codes != MISSING
    sizes = np.bincount(codes[known], minlength=count)
    return np.bincount(codes[known], values[known], count) / np.maximum(sizes, 1)


def factor(data: Dataset, column: int, dosage: Floats | None = None) -> Floats:
    """``[column, sample]``: a variable as a number, or else as indicators. Missing is 0."""
    name, codes = data.names[column], data.codes([column])[0]
    scores = np.append(level_scores(data, [column])[0], 0)
    if np.isnan(scores[0]):
        occur = np.bincount(codes, minlength=MISSING + 1) > 0
        order = [code for code in exposures.reference_first(data.labels[column]) if occur[code]]
        return np.equal.outer(order[1:], codes).astype(float)
    if name in data.variables.measured:
        values = coding.without_outliers(data.variables.measured[name])
    elif dosage is not None and name not in data.variables.beside:
        values = dosage
    else:
        values = scores.take(codes, mode="clip")
    return np.where((codes == MISSING) | np.isnan(values), 0, values)[None]


def as_dominant(data: Dataset, column: int, values: Floats) -> Floats:
    """A `factor` of three ordered levels, with the rarer end joined to the middle. Others stay."""
    scores = level_scores(data, [column])[0, :3]
    if len(data.labels[column]) != 3 or data.names[column] in data.variables.measured:
        return values
    if np.isnan(scores[0]):  # categories without an order
        return values
    low, middle, high = np.argsort(scores)
    sizes = data.counts[column].sum(axis=1)
    bound = np.minimum if sizes[low] >= sizes[high] else np.maximum
    return np.asarray(bound(values, scores[middle]))


def product_of(first: Floats, second: Floats) -> Floats:
    """``[column, sample]``: each centred column of one factor times each of the other."""
    first, second = (each - each.mean(axis=1, keepdims=True) for each in (first, second))
    return (first[:, None] * second).reshape(-1, first.shape[1])


def finely_binned(data: Dataset) -> Dataset:
    """With each measurement in bins that keep nearly all of it, for screening its products."""
    new = {}
    for name, values in data.variables.measured.items():
        column, known = data.variables.places[name], ~np.isnan(values)
        if (
            data.n_levels[column] < FINE_BINS
            and (known == (data.codes([column])[0] != MISSING)).all()
        ):
            ordinary = coding.without_outliers(values)[known]
            codes = np.full(len(values), MISSING, np.uint8)
            points = (ordinary - ordinary.mean()) / (ordinary.std() or 1)
            codes[known] = rounding.strata_of(points[:, None], FINE_BINS)
            new[column] = codes, tuple(map(str, range(codes[known].max() + 1)))
    return data.replace(variables=exposures.recoded(data.variables, new)) if new else data
