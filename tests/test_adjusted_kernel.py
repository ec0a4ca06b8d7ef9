"""The counter that sums residuals, and its judge, against their definition in tests/naive.py."""

import functools
import itertools
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pytest

import pyepi
from pyepi.engine.reducers import EVERY, Top
from pyepi.engine.search import Run, search
from pyepi.engine.space import Space
from pyepi.engine.statistics.residuals import ResidualScore
from pyepi.inference.products import level_scores
from pyepi.stats.rounding import Rounded, Tails
from pyepi.stats.tails import cumulant_curve
from tests import naive
from tests.generated import awkward, dataset


class Shape(NamedTuple):
    order: int
    n: int
    levels: list
    missing: float = 0.03
    equations: int = 1  # one for each class but the first
    loss: float = 0.04  # a large one leaves few strata, and so long runs of samples


# Full cells are summed stratum by stratum, and sparse ones sample by sample.
SHAPES = {
    "pairs": Shape(2, 400, [3] * 20),
    "pairs, complete": Shape(2, 400, [3] * 19, missing=0),
    "pairs, 2 to 12 levels": Shape(2, 900, [3, *range(2, 13), 2]),
    "pairs, three classes": Shape(2, 500, [3] * 9 + [5, 3], equations=2),
    "pairs, tall": Shape(2, 9000, [3] * 7, loss=0.3),
    "pairs, taller": Shape(2, 17_000, [3] * 4),
    "pairs, 25 levels": Shape(2, 1500, [3, 3, 25, 20, 9, 3]),
    "pairs, few samples": Shape(2, 25, [3] * 10, missing=0.2),
    "triples, sparse cells": Shape(3, 150, [3] * 8),
    "triples, full cells": Shape(3, 9000, [3, 3, 2, 3, 3, 3], loss=0.3),
    "triples, many levels": Shape(3, 1500, [2, 2, 3, 12, 4, 2]),
    "triples, four classes": Shape(3, 6000, [3] * 5, equations=3, loss=0.5),
    "quadruples": Shape(4, 700, [3, 2, 3, 3, 2, 3, 2]),
    "quadruples, full cells": Shape(4, 12_000, [2] * 6, loss=0.3),
    "quintuples": Shape(5, 1500, [3, 2, 3, 2, 2, 3, 2], equations=2),
}
each_shape = pytest.mark.parametrize("name", SHAPES)


@functools.cache
def case(name):
    """X, its data set, and the residuals as they are and rounded."""
    shape, rng = SHAPES[name], np.random.default_rng(1)
    X, y = awkward(shape.n, shape.levels, missing=shape.missing)
    weights = rng.uniform(0.3, 1, (shape.equations, shape.n))
    residuals = (rng.exponential(size=weights.shape) - 1 + y - y.mean()) * np.sqrt(weights)
    tails = Tails(np.array([*map(cumulant_curve, residuals)]), 1.25)
    return X, dataset(X, y), residuals, Rounded.of(residuals, weights, shape.loss, tails)


def as_if_normal(rounded):
    """The tail statistic is then the plain one."""
    return replace(rounded, curves=np.ones_like(rounded.curves))


def searched(data, order, rounded, reducer, threads=1):
    """A dictionary of scores for each list: every pattern, and then a pair's product."""
    products = (False, True) if order == 2 else (False,)
    statistic = ResidualScore(rounded, level_scores(data), products)
    space = Space.of(data, range(order, order + 1), None, None)
    found = search(data, space, statistic, reducer, Run(threads, False)).found
    lists = [{} for _ in products]
    for score, members, which in zip(*(each.tolist() for each in found), strict=True):
        lists[which][tuple(members)] = score
    return lists


def by_sample(rounded):
    """``[equation, (weight, residual), sample]``, as the kernel sums them."""
    return (
        rounded.whole[rounded.codes].T.reshape(-1, 2, len(rounded.codes)) * rounded.units[..., None]
    )


@functools.cache
def defined(name, product):
    """Each set's plain statistic, and the df of one equation."""
    X, _, _, rounded = case(name)
    found = {}
    for members in itertools.combinations(range(X.shape[1]), SHAPES[name].order):
        own = [naive.highest_term(X[:, members], *pair, product) for pair in by_sample(rounded)]
        found[members] = sum(test[0] for test in own), own[0][1]
    return found


@each_shape
def test_scores_follow_the_definition(back_end, name):
    (_, data, _, rounded), shape = case(name), SHAPES[name]
    lists = searched(data, shape.order, as_if_normal(rounded), Top(EVERY))
    for product, scores in enumerate(lists):
        expected = {
            members: math.sqrt(statistic) - math.sqrt(shape.equations * max(df, 1))
            for members, (statistic, df) in defined(name, product).items()
        }
        assert scores == pytest.approx(expected, abs=2e-3)


@each_shape
def test_no_bound_loses_a_set(back_end, name):
    (_, data, _, rounded), order = case(name), SHAPES[name].order
    every = searched(data, order, rounded, Top(EVERY))
    for cutoff in np.quantile([*every[0].values()], [0.5, 0.8, 0.95], method="nearest"):
        expected = [{s: score for s, score in own.items() if score >= cutoff} for own in every]
        assert searched(data, order, rounded, Top(EVERY, cutoff)) == expected
    for limit in (1, 5):
        assert searched(data, order, rounded, Top(limit)) == [
            dict(list(own.items())[:limit]) for own in every
        ]


@each_shape
def test_threads_and_the_order_of_rows_and_columns_change_no_bit(name):
    (X, data, _, rounded), order = case(name), SHAPES[name].order
    rows, columns = map(np.random.default_rng(2).permutation, X.shape)
    moved = pyepi.Dataset(X[rows][:, columns], data.y[rows], [data.names[i] for i in columns])
    again = searched(moved, order, replace(rounded, codes=rounded.codes[rows]), Top(EVERY), 3)
    assert again == searched(data, order, rounded, Top(EVERY))


def test_the_tail_statistic_is_the_large_deviation_rate():
    X, data, residuals, rounded = case("pairs")
    patterns, products = searched(data, 2, rounded, Top(12))
    weights, scores = by_sample(rounded)[0]
    for members, score in patterns.items():
        plain, df, W, x = naive.highest_term(X[:, members], weights, scores)
        rates = [
            naive.large_deviation_rate(w * mean, np.array([w]), np.ones(1), residuals[0])
            for w, mean in zip(W, x, strict=True)
        ]
        assert (score + df**0.5) ** 2 == pytest.approx(min(sum(rates), 1.25 * plain), rel=0.03)
    for members, score in products.items():
        plain, _, W, x = naive.highest_term(X[:, members], weights, scores, product=True)
        rate = naive.large_deviation_rate(math.sqrt(plain * W @ x**2), W, x, residuals[0])
        assert (score + 1) ** 2 == pytest.approx(min(rate, 1.25 * plain), rel=0.03)


@pytest.mark.parametrize("loss", [0.04, 0.012])
def test_rounding_loses_no_more_than_it_may_in_any_order_of_rows(loss):
    rng = np.random.default_rng(0)
    residuals, weights = rng.standard_t(3, (1, 3000)), rng.uniform(0.1, 1, (1, 3000))
    tails = Tails(cumulant_curve(residuals[0])[None], 1)
    rounded, rows = Rounded.of(residuals, weights, loss, tails), rng.permutation(3000)
    values = rounded.whole[rounded.codes, 1] * rounded.units[0, 1]
    assert 1 - np.corrcoef(values, residuals[0])[0, 1] ** 2 == pytest.approx(rounded.lost, abs=1e-3)
    assert 0 < rounded.lost < loss
    assert np.mean(values**2) == pytest.approx(1, abs=0.01)
    again = Rounded.of(residuals[:, rows], weights[:, rows], loss, tails)
    assert np.array_equal(again.codes, rounded.codes[rows])
    assert np.array_equal(again.whole, rounded.whole)
