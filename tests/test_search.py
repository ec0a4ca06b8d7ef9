"""The engine against the naive definitions."""

import functools
import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pyepi
from pyepi import _ext
from pyepi.engine import cpu, search
from pyepi.engine.boxes import tighten
from pyepi.engine.layout import arrange
from pyepi.engine.reducers import Top
from pyepi.engine.statistics import SCAN_STATISTICS
from pyepi.inference.evidence import is_ordered_by_interaction
from pyepi.stats.priors import cell_prior
from tests import naive
from tests.generated import awkward, dataset, genotypes, members

SNPS, MIXED = [3] * 7 + [2, 1, 3], [2, 3, 4, 12, 1, 7, 5, 3]
CASES = {  # the arguments of `awkward`, and the highest order to try
    "snps": ((500, SNPS), 5),
    "missing": ((321, SNPS, (0.5, 0.5), 0.1), 5),
    "mostly missing": ((40, SNPS, (0.5, 0.5), 0.7), 3),
    "few cases": ((1000, SNPS, (0.98, 0.02), 0.02), 4),
    "few controls": ((600, SNPS, (0.03, 0.97)), 3),
    "three classes": ((400, SNPS, (0.5, 0.3, 0.2), 0.05), 4),
    "five classes": ((400, MIXED, (0.4, 0.3, 0.1, 0.1, 0.1), 0.05), 3),
    "many levels": ((700, MIXED, (0.7, 0.3), 0.05), 5),
    "binary": ((200, [2] * 8), 6),
    "forty levels": ((900, [40, 3, 35, 2, 3], (0.5, 0.5), 0.03), 3),
    "tiny": ((5, SNPS), 3),
    "many samples": ((140_000, [3, 3, 3, 4, 3], (0.5, 0.5), 0.01), 4),
    **{f"{n} samples": ((n, SNPS[:5], (0.5, 0.5), 0.05), 3) for n in (63, 64, 65, 128, 129, 513)},
    **{f"{p} variables": ((150, [3] * p, (0.6, 0.4), 0.03), 2) for p in (16, 17, 33)},
    "two groups of triples": ((150, [3] * 19, (0.6, 0.4), 0.03), 3),
}


def assert_best(result, expected, top, tolerance=1e-6):
    """The result holds the `top` best of `expected`, in order, with ties by name."""
    sets, scores = members(result), result.columns["score"]
    if is_ordered_by_interaction(result.provenance):
        rows = sorted(range(len(sets)), key=lambda row: (-scores[row], sets[row]))
        sets, scores = [sets[row] for row in rows], scores[rows]
    assert len(set(sets)) == len(sets) == min(top, len(expected))
    assert scores == pytest.approx([expected[s] for s in sets], abs=tolerance)
    assert scores == pytest.approx(sorted(expected.values(), reverse=True)[:top], abs=tolerance)
    assert sorted(zip(-scores, sets, strict=True)) == list(zip(-scores, sets, strict=True))


def everywhere(monkeypatch):
    """Each back end, with a different number of threads."""
    for name, threads in zip(_ext.available(), itertools.cycle([3, 1, 2])):
        monkeypatch.setenv("PYEPI_SIMD", name)
        yield threads


@pytest.mark.parametrize("kind", ["g2", "bdeu", "paper", "boost", "igain", "igain paper"])
@pytest.mark.parametrize("case", CASES)
def test_searches_equal_their_definitions(monkeypatch, case, kind):
    arguments, highest = CASES[case]
    X, y = awkward(*arguments)
    data, paper = dataset(X, y), "paper" in kind
    statistic = "bdeu" if paper else kind
    for order in (
        [highest] if "igain" in kind else [2] if kind == "boost" else range(1, highest + 1)
    ):
        if "igain" in kind:
            expected = naive.exhaustive_igain(X, y, order, paper=paper)
            run = functools.partial(pyepi.exhaustive_igain, max_order=order)
        else:
            expected = naive.scan(X, y, order, statistic, paper=paper)
            run = functools.partial(pyepi.scan, order=order, statistic=statistic)
        tolerance = 1e-3 if kind == "boost" else 1e-6
        for threads in everywhere(monkeypatch):
            assert_best(run(data, top=4, paper=paper, threads=threads), expected, 4, tolerance)
        assert_best(run(data, top=40, paper=paper), expected, 40, tolerance)


@settings(max_examples=60)
@given(
    n=st.sampled_from([4, 30, 300, 5000]),
    levels=st.lists(st.integers(1, 6), min_size=4, max_size=4),
    shares=st.sampled_from([(0.5, 0.5), (0.999, 0.001), (0.1, 0.9), (0.9, 0.07, 0.03)]),
    missing=st.sampled_from([0, 0.3]),
    effect=st.sampled_from([0, 0.5, 1]),
    alpha=st.sampled_from([0.01, 4, 54, 1e5]),
    paper=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_the_screen_loses_no_set(n, levels, shares, missing, effect, alpha, paper, seed):
    """With the cut-off at a set's own score, its bound must let it through."""
    X, y = awkward(n, levels, shares, missing, seed)
    forced = np.random.default_rng(seed).random(n) < effect
    forced[: len(shares)] = False
    data = dataset(X, np.where(forced, X[:, 0] == X[:, 2], y))
    prior = cell_prior(alpha, data.class_sizes, data.n_levels, 4, paper)
    layout = arrange(data, [np.arange(4)], data.outcome)
    searches = [("boost", 2), *itertools.product(["g2", "bdeu"], [2, 3, 4])]
    with pytest.MonkeyPatch.context() as patch:
        for _, (statistic, order) in ((t, s) for t in everywhere(patch) for s in searches):
            backend = cpu.CpuBackend(layout, SCAN_STATISTICS[statistic](prior), Top(100))
            box = tighten(((0, 4),) * order)
            scores = backend((box, np.full(1, -np.inf)))[0]
            for cutoff in scores:
                assert len(backend((box, np.full(1, cutoff)))[0]) == (scores >= cutoff).sum()


@pytest.mark.parametrize(("p", "order"), [(1100, 2), (70, 3), (25, 4), (15, 5)])
def test_results_do_not_depend_on_tiles_back_end_or_order_of_rows_and_columns(
    monkeypatch, p, order
):
    rng = np.random.default_rng(1)
    X, y = genotypes(300, p, missing=0.002), rng.integers(2, size=300)
    X[:, 1::5] = X[:, :1]  # ties
    data = dataset(X, y)
    expected = pyepi.scan(data, order=order, top=30, threads=1).table

    rows, columns = rng.permutation(300), rng.permutation(p)
    shuffled = pyepi.Dataset(2 - X[rows][:, columns], y[rows], np.array(data.names)[columns])
    monkeypatch.setattr(search, "TASK_SECONDS", 1e-4)
    monkeypatch.setattr(cpu, "CACHES", replace(cpu.CACHES, slots=7, cached_bytes=2000))
    for threads in everywhere(monkeypatch):
        table = pyepi.scan(shuffled, order=order, top=30, threads=threads).table
        assert table[["variables", "score"]].equals(expected[["variables", "score"]])
        assert table.p_interaction.tolist() == pytest.approx(expected.p_interaction, rel=1e-2)


def test_wide_pair_scan_equals_matrix_products(back_end):
    X, y = genotypes(700, 600, missing=0.01), np.random.default_rng(2).random(700) < 0.4
    levels = (X[:, :, None] == np.arange(3)).reshape(700, -1).astype(float)
    counts = np.stack([levels[y == k].T @ levels[y == k] for k in (0, 1)]).reshape(
        2, 600, 3, 600, 3
    )

    def entropy(counts):
        return naive.xlogy(counts, counts).sum(axis=0) - naive.xlogy(counts.sum(0), counts.sum(0))

    g2 = 2 * (entropy(counts).sum(axis=(1, 3)) - entropy(counts.sum(axis=(2, 4))))
    expected = {pair: g2[pair] for pair in itertools.combinations(range(600), 2)}
    assert_best(pyepi.scan(dataset(X, y), top=200), expected, 200)


@pytest.mark.parametrize("order", [2, 3, 4])
@pytest.mark.parametrize(
    ("first", "second"), [([0], [1, 2, 3, 4]), ([0, 3, 5], [3, 5, 6, 7]), ([1, 2, 4, 6], [2])]
)
def test_one_list_against_another(order, first, second):
    X, y = awkward(200, MIXED, missing=0.05)
    data = dataset(X, y)
    expected = {
        s: score
        for s, score in naive.scan(X, y, order, "g2").items()
        if set(s) <= {*first, *second}
        and any(a in first and b in second for a, b in itertools.permutations(s, 2))
    }
    names = {
        "variables": [data.names[i] for i in first],
        "against": [data.names[i] for i in second],
    }
    result = pyepi.scan(data, order=order, **names)
    assert_best(result, expected, 100)
    assert 10 ** result.columns["log10_tests"] == pytest.approx(len(expected))
