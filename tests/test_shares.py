"""A study's thresholds: they must hold the error level, and gain what they claim."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import pyepi
from pyepi import simulate
from pyepi.inference.adjustment import Adjustment
from pyepi.inference.background import fit_background
from pyepi.stats import overlap
from pyepi.stats.tests import g2_of, interaction_test, joint_test
from pyepi.study.plan import make_plan
from pyepi.study.shares import Kind


def plan_of(data, budget=0.01, max_order=2):
    return make_plan(data, fit_background(data, Adjustment(threads=1)), budget, max_order)


@pytest.mark.parametrize("outer_df", [2, 4])
def test_the_overlap_of_nested_tests_is_that_of_simulated_ones(outer_df):
    squares = np.random.default_rng(0).normal(size=(outer_df, 2_000_000)) ** 2
    inner, outer = (
        squares[0] > stats.chi2.isf(4e-3, 1),
        squares.sum(0) > stats.chi2.isf(2e-3, outer_df),
    )
    simulated = (inner | outer).sum() / (inner.sum() + outer.sum())
    share = overlap.share_of_nested(math.log(4e-3), 1, math.log(2e-3), outer_df)
    assert simulated - 0.01 < share < simulated + 0.03


@pytest.mark.parametrize("r", [0.7, 0.98])
def test_the_new_pairs_are_those_that_pass_without_either_neighbour(r):
    own, first, second = np.random.default_rng(0).normal(size=(3, 4_000_000))
    threshold = stats.norm.isf(1e-3)
    neighbours = [r * own + math.sqrt(1 - r * r) * new for new in (first, second)]
    simulated = (np.maximum(*neighbours) < threshold)[own > threshold].mean()
    share = overlap.share_of_new_sets(np.array([r]), 2, math.log(2e-3))
    assert share == pytest.approx(simulated, abs=0.025)


def test_copies_of_a_snp_count_once_and_unlinked_snps_in_full():
    data = simulate.sample(None, cases=300, snps=200).data
    codes = data.codes()
    codes[1::2] = codes[::2]
    twice = data.replace(variables=replace(data.variables, bits=pyepi.data.planes.pack(codes, 3)))
    alone, copied = (plan_of(each).shares.tests for each in (data, twice))
    assert copied[Kind(2, "joint")] / alone[Kind(2, "joint")] == pytest.approx(0.25, abs=0.01)
    assert alone[Kind(2, "joint")] == pytest.approx(math.comb(200, 2), rel=0.001)


def test_anchors_move_the_share_and_do_not_add_to_it():
    shares = plan_of(simulate.sample(None, cases=100, snps=60).data).shares
    anchored = shares.anchored(np.arange(60), np.r_[-20, -5, np.linspace(2, 5, 58)])
    pairs = np.array([*itertools.combinations(range(60), 2)])
    before, after = (np.exp(-each.log_tests(pairs, True)) for each in (shares, anchored))
    assert after[0] > 4 * before[0]
    assert 0.75 < after[-1] / before[-1] < 0.85
    assert 0.95 * before.sum() < after.sum() <= before.sum()
    assert anchored.usual(Kind(2, "joint")) == shares.usual(Kind(2, "joint"))


def test_the_default_budget_covers_all_pairs_of_half_a_million_snps(monkeypatch):
    from pyepi.study import plan

    data = simulate.sample(None, cases=1000, snps=5000).data
    assert plan_of(data, None).budget == 10
    monkeypatch.setattr(plan, "PAIR_COST", plan.PAIR_COST * 100**2)  # as for 100 times the SNPs
    large = plan_of(data, None)
    assert 10 < large.budget <= 60
    assert large.steps[2].sets == math.comb(5000, 2)
    monkeypatch.setattr(plan, "PAIR_COST", plan.PAIR_COST * 4)
    assert plan_of(data, None).budget == 10


def test_a_study_finds_weak_products_and_trends_that_the_general_tests_miss():
    found = np.zeros(4)
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X = rng.binomial(2, 0.4, (1500, 30))
        a, b, c = (X[:, :3] - 0.8).T
        data = pyepi.Dataset(X, rng.random(1500) < expit(0.45 * a * b + 0.28 * c))
        study = pyepi.run_study(data, max_order=2, threads=1)
        rows = dict(zip(study.columns["variables"], study.columns.get("test", ()), strict=False))
        boost = pyepi.scan(data, statistic="boost", top=1, background=False).columns["evidence"]
        found += [("X0", "X1") in rows, boost == ["interaction"], ("X2",) in rows, 0]
        found[3] += rows.get(("X2",)) == "additive"
    assert found[0] > found[1]
    assert found[2] >= found[3] >= 4


def test_a_follow_up_of_a_study_keeps_each_test_and_threshold():
    data = simulate.sample(simulate.odds(2, effect=1.2, maf=0.3), cases=500, snps=40).data
    study = pyepi.run_study(data, max_order=2, threads=1)
    again = pyepi.follow_up(data, study, threads=1)
    for name in ("evidence", "test", "log10_p_joint_adjusted", "log10_p_interaction_adjusted"):
        assert again.table[name][0] == pytest.approx(study.table[name][0])


def test_a_trend_equals_a_logistic_regression():
    import statsmodels.api as sm

    rng = np.random.default_rng(1)
    X = rng.binomial(2, 0.3, (1000, 20))
    y = rng.random(1000) < expit(0.7 * X[:, 4] - 0.4)
    row = pyepi.run_study(pyepi.Dataset(X, y), max_order=1).table.iloc[0]
    fit = sm.Logit(y, sm.add_constant(X[:, 4])).fit(disp=False)
    assert (row.variables, row.test) == (("X4",), "additive")
    assert (row.beta, row.se) == pytest.approx((fit.params[1], fit.bse[1]), rel=1e-3)
    assert row.log10_p_joint == pytest.approx(math.log10(fit.llr_pvalue), abs=0.05)


def exact_law(sizes, rows, columns):
    """Every 3 × 3 table with these margins of cases, and its chance under the null."""
    free = np.array([*itertools.product(*(range(min(n, rows[0]) + 1) for n in sizes[1:, 1:].flat))])
    cases = np.zeros((len(free), 3, 3), int)
    cases[:, 1:, 1:] = free.reshape(-1, 2, 2)
    cases[:, 1:, 0] = rows[1:] - cases[:, 1:].sum(2)
    cases[:, 0] = columns - cases.sum(1)
    cases = cases[((cases >= 0) & (cases <= sizes)).all((1, 2))]
    chances = stats.binom.pmf(cases, sizes, 0.05).prod((1, 2))
    return np.stack([sizes - cases, cases], -1).astype(np.int32), chances / chances.sum()


@pytest.mark.parametrize(
    ("sizes", "rows", "columns"),
    [
        ([[600, 400, 70], [400, 270, 45], [70, 45, 8]], [11, 8, 3], [12, 7, 3]),
        ([[60, 30, 6], [30, 16, 3], [6, 3, 2]], [45, 26, 5], [47, 24, 5]),
    ],
)
def test_the_far_tail_of_a_sparse_pair_is_near_its_exact_law(sizes, rows, columns):
    tables, chances = exact_law(*map(np.array, (sizes, rows, columns)))
    log_p = interaction_test(tables).log_p
    for level in (1e-4, 1e-5, 1e-6):
        assert 0.2 * level < chances[log_p <= math.log(level)].sum() < 2 * level


def test_the_far_tail_of_a_joint_test_is_near_its_exact_law():
    sizes = np.array([1500, 420, 60, 15, 5])
    free = np.array([*itertools.product(*(range(min(n, 20) + 1) for n in sizes[1:]))])
    cases = np.column_stack([20 - free.sum(1), free])[free.sum(1) <= 20]
    tables = np.stack([sizes - cases, cases], -1).astype(np.int32)
    chances = stats.multivariate_hypergeom.pmf(cases, sizes, 20)
    log_p = joint_test(tables, g2_of(tables)).log_p
    for level in (1e-4, 1e-6, 1e-8):
        assert 0.4 * level < chances[log_p <= math.log(level)].sum() < 1.4 * level


def test_a_table_of_many_classes_keeps_its_level():
    rng = np.random.default_rng(0)
    genotype = stats.binom.pmf(range(3), 2, 0.4)
    shares = np.repeat(np.outer(genotype, genotype).ravel(), 18) / 18
    tables = rng.multinomial(360, shares, 1500).reshape(-1, 3, 3, 18).astype(np.int32)
    assert 0.015 < np.mean(interaction_test(tables).log_p < math.log(0.05)) < 0.06


def test_a_study_takes_more_classes_than_residuals_can_be_summed_for():
    rng = np.random.default_rng(0)
    X, y = rng.binomial(2, 0.4, (3000, 6)), rng.integers(18, size=3000)
    data = pyepi.Dataset(X, [f"class {k}" for k in y])
    study = pyepi.run_study(data, covariates=["X5"], max_order=3, threads=1)
    assert {"boost", "igain"} <= set(study.details["plan"]["search"])
    with pytest.raises(pyepi.InputError, match="Exposures take up to"):
        pyepi.run_study(data, exposures=["X0"])


def test_a_hazard_is_never_given_the_tail_of_a_binomial():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.binomial(2, 0.3, (400, 2)), columns=["a", "b"])
    table["time"] = rng.exponential(np.exp(-0.9 * (table.a - 0.6) * (table.b - 0.6)))
    table["died"] = rng.random(400) < 0.9
    row = pyepi.follow_up(pyepi.read(table, target="died", time="time"), [("a", "b")]).hits.iloc[0]
    assert stats.chi2.sf(row.deviance, row.df) <= row.p_interaction < 1e-3


def test_a_pair_is_tested_jointly_by_the_better_of_two_codings():
    import statsmodels.api as sm

    rng = np.random.default_rng(3)
    X = rng.binomial(2, 0.3, (3000, 5))
    y = rng.random(3000) < expit(0.8 * (X[:, 0] * X[:, 1] > 0))
    X[:, 1] = 2 - X[:, 1]  # whichever allele is counted
    hits = pyepi.run_study(pyepi.Dataset(X, y), max_order=2, threads=1).hits
    a, b = X[:, 0] > 0, X[:, 1] < 2
    fit = sm.Logit(y, sm.add_constant(np.column_stack([a, b, a & b]) * 1.0)).fit(disp=False)
    found = hits.set_index("variables").log10_p_joint[[("X0", "X1")]].item()
    assert found == pytest.approx(math.log10(2 * fit.llr_pvalue), rel=0.01)


def test_a_level_that_never_occurs_does_not_stop_a_study():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"site": rng.choice(["Oslo", "Rome", "Bern"], 900)})
    table["a"] = rng.binomial(2, 0.3, 900)
    table["y"] = np.where(table.site == "Bern", np.nan, rng.random(900) < 0.3 + 0.2 * table.a)
    assert pyepi.run_study(pyepi.read(table, target="y")).columns["variables"][0] == ("a",)
