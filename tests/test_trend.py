import math

import numpy as np
import pytest
from scipy import stats

import pyepi
from pyepi import simulate
from pyepi.methods.selectors import independence
from pyepi.methods.selectors.independence import ConditionalTests
from pyepi.stats.trend import trend_test
from tests.test_independence import dataset, random_codes

COPIES = np.arange(3.0)


def exact_law(sizes, cases):
    """The chance of each number of copies in the cases, from ``sizes[stratum, genotype]``."""
    law = np.ones(1)
    for size, count in zip(sizes, cases, strict=True):
        ones, twos = np.indices((count + 1, count + 1)).reshape(2, -1)
        draws = np.c_[count - ones - twos, ones, twos][ones + twos <= count]
        chance = stats.multivariate_hypergeom.pmf(draws, size, count)
        law = np.convolve(law, np.bincount(draws @ [0, 1, 2], np.nan_to_num(chance)))
    return law


@pytest.mark.parametrize(
    ("strata", "size", "share", "maf"),
    [
        (1, 400, 0.5, 0.3),
        (3, 700, 0.02, 0.03),
        (1, 146, 0.66, 0.1),
        (40, 2, 0.5, 0.4),
        (25, 5, 0.4, 0.2),
        (8, 17, 0.3, 0.3),
    ],
)
def test_the_tail_is_near_the_exact_mid_p(strata, size, share, maf):
    rng, ratios = np.random.default_rng(0), []
    codes, count = rng.binomial(2, maf, (strata, size)), round(size * share)
    law = exact_law([np.bincount(row, minlength=3) for row in codes], [count] * strata)
    for effect in rng.uniform(-3, 3, 200):
        y = np.argsort(np.argsort(-effect * codes - rng.gumbel(size=codes.shape))) < count
        table = np.zeros((strata, 3, 2), int)
        np.add.at(table, (np.arange(strata)[:, None], codes, y.astype(int)), 1)
        at = codes[y].sum()
        exact = 2 * min(law[:at].sum(), law[at + 1 :].sum()) + law[at]
        if 1e-10 < exact < 0.01:
            ratios.append(math.exp(trend_test(table, COPIES)) / exact)
    assert len(ratios) > 20
    assert 0.5 < min(ratios) < max(ratios) < 2.5
    assert np.median(ratios) == pytest.approx(1, abs=0.25)


def test_the_most_extreme_table_has_about_its_own_chance():
    p = math.exp(trend_test(np.array([[[10, 0], [0, 4], [0, 6]]]), COPIES))
    assert 0.99 < p * math.comb(20, 10) < 2.01


def test_a_huge_effect_keeps_its_magnitude():
    table = np.array([[[90_000, 100], [5000, 5000], [10, 90_000]]])
    assert -140_000 < trend_test(table, COPIES) < -100_000


def test_the_scale_of_the_scores_and_the_order_of_the_classes_change_nothing():
    table, scores = np.random.default_rng(0).integers(30, size=(4, 5, 2)), np.r_[0, 1, 5, 2, 9.5]
    expected = pytest.approx(trend_test(table, scores), abs=1e-7)
    assert trend_test(table[::-1, :, ::-1], scores) == expected
    assert trend_test(table[:, ::-1], 1e6 - 40 * scores[::-1]) == expected


def mantel(x, y, strata):
    excess = variance = 0
    for stratum in np.unique(strata[strata != 255]):
        rows = (strata == stratum) & (x != 255)
        if rows.sum() > 1:
            excess += rows.sum() * np.cov(x[rows], y[rows], ddof=0)[0, 1]
            variance += rows.sum() * x[rows].var(ddof=1) * y[rows].var()
    return excess**2 / variance if variance else 0


@pytest.mark.parametrize("levels", [3, 12])
def test_the_screen_gives_mantels_statistic(back_end, monkeypatch, levels):
    monkeypatch.setattr(independence, "BLOCK_CELLS", 16)
    rng = np.random.default_rng(0)
    codes, y = random_codes(rng, 30, 300, levels, 0.1), rng.integers(2, size=300)
    tests = ConditionalTests(dataset(codes, y), False)
    for given, strata in (([], 0 * y), ([3], codes[3])):
        trends = tests.screen_with_trends(given, 2, lambda _: None)[2]
        assert trends == pytest.approx([mantel(x, y, strata) for x in codes], abs=1e-8)


def test_a_table_too_large_for_a_grid_has_the_same_trend(monkeypatch):
    rng = np.random.default_rng(0)
    codes = rng.choice([0, 1, 5, 255], (2, 500))
    data = dataset(codes, rng.random(500) < 0.3 + 0.3 * (codes[0] == 5))
    expected = ConditionalTests(data, False).trend((0,), [1])
    monkeypatch.setattr(independence, "GRID_CELLS", 0)
    assert ConditionalTests(data, False).trend((0,), [1]) == pytest.approx(expected)
    assert expected < -10


def test_only_ordered_levels_and_two_classes_have_a_trend():
    rng = np.random.default_rng(0)
    x = rng.integers(3, size=600)
    y = rng.random(600) < 0.2 + 0.3 * x

    def p_trend(values, target, **options):
        [p] = pyepi.dasso_mb(pyepi.Dataset(values[:, None], target), **options).columns["p_trend"]
        return p

    assert p_trend(x, y) < 1e-10
    assert p_trend(np.array(["AA", "AG", "GG"])[x], y) == pytest.approx(p_trend(x, y), abs=0)
    assert np.isnan(p_trend(np.array(["blue", "green", "red"])[x], y))
    assert np.isnan(p_trend(x > 0, y))
    assert np.isnan(p_trend(x, y + (x > 1) * 1))
    assert np.isnan(p_trend(x, y, paper=True))


def test_a_trend_finds_additive_loci_that_g2_alone_misses():
    model, found = simulate.odds(1, effect=0.35, maf=0.3), np.zeros(2)
    for seed in range(30):
        data, truth = simulate.sample(model, cases=1000, snps=50, seed=seed)
        unordered = np.array(["none", "one", "both"])[data.codes(range(50)).T]
        for i, each in enumerate([data, pyepi.Dataset(unordered, data.y, data.names)]):
            found[i] += set(pyepi.dasso_mb(each, threads=1).selected) >= set(truth.variables)
    assert found[0] >= found[1] + 4
