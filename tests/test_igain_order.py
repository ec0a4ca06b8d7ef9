"""How Exhaustive-IGain orders its rows, and what it says of the sets that its rule drops."""

import numpy as np
import pytest

import pyepi
from pyepi import simulate
from pyepi.inference.verdict import EVIDENCE
from pyepi.sklearn import InteractionFeatures


@pytest.fixture(scope="module")
def five():
    return simulate.sample(simulate.five_interactions(), cases=1000, snps=40, seed=1)


def test_rows_are_in_order_of_verdict_and_then_of_uncapped_p(five):
    table = pyepi.exhaustive_igain(five.data, max_order=4).table
    uncapped = (table.log10_p_interaction + table.log10_tests).round(6)
    keys = list(zip(table.evidence.map(EVIDENCE.index), uncapped, strict=True))
    assert keys == sorted(keys)
    assert (table.evidence[0], uncapped.max() > 0) == ("interaction", True)
    by_score = table.sort_values("score", ascending=False)
    ours, theirs = (
        simulate.evaluate(rows.variables.tolist(), five.truth, top=12)["power2"]
        for rows in (table, by_score)
    )
    assert ours > theirs + 0.05


def test_noise_does_not_outrank_a_pair_that_is_only_associated():
    data, truth = simulate.sample(
        simulate.odds(3, effect=0.5, maf=0.3), cases=1000, snps=40, seed=4
    )
    table = pyepi.exhaustive_igain(data).table
    assert (set(table.variables[0]), table.evidence[0]) == (set(truth.variables), "association")
    assert (table.log10_p_interaction + table.log10_tests).idxmin() > 0


def test_the_published_order_is_by_score(five):
    table = pyepi.exhaustive_igain(five.data, paper=True).table
    assert len(table) > 5
    assert table.score.is_monotonic_decreasing


@pytest.mark.parametrize("options", [{}, {"top": 6}, {"background": False}, {"paper": True}])
def test_shards_merge_into_the_same_order(five, options):
    whole = pyepi.exhaustive_igain(five.data, **options)
    merged = pyepi.merge(pyepi.exhaustive_igain(five.data, shard=(i, 2), **options) for i in (2, 1))
    assert merged.table.equals(whole.table)
    assert merged.summary == whole.summary


def test_a_list_is_full_if_the_row_that_scores_least_passes(five):
    assert "The list is full" in pyepi.exhaustive_igain(five.data, top=3).summary
    long = pyepi.exhaustive_igain(five.data, top=80)
    assert len(long) == 80
    assert "The list is full" not in long.summary


def test_each_row_gets_its_own_permutation_p_value(five):
    data = five.data.take(columns=range(20))
    hits = pyepi.exhaustive_igain(data, top=30)
    bare = pyepi.exhaustive_igain(data, top=30, background=False)
    assert hits.columns["variables"] != bare.columns["variables"]
    tested = pyepi.permutation_test(data, hits, permutations=19).table
    p = tested.sort_values("score").p_association_permutation
    assert p.is_monotonic_decreasing
    assert p.nunique() > 1
    with pytest.raises(pyepi.InputError, match="does not give this result"):
        pyepi.permutation_test(data.with_target(np.roll(data.y, 1)), hits, permutations=1)


@pytest.fixture(scope="module")
def dropped():
    """An interaction that has too little interaction power, beside its main effects."""
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(6000, 4))
    log_odds = 2 * X[:, 0] + 2 * X[:, 1] - 1.2 * X[:, 0] * X[:, 1] - 2
    return X, rng.logistic(size=6000) < log_odds


def test_the_published_rule_does_not_deny_an_interaction_that_it_dropped(dropped):
    data = pyepi.Dataset(*dropped)
    summary = pyepi.exhaustive_igain(data, max_order=2, paper=True).summary
    assert not summary.startswith(("Found", "No interaction passes"))
    assert "that the rule kept" in summary
    assert "The rule can drop a real interaction;" in summary


def test_the_default_owns_to_dropping_only_larger_sets():
    data, _ = simulate.sample(None, cases=200, snps=20)
    assert "can drop" not in pyepi.exhaustive_igain(data, max_order=2).summary
    assert "can drop a real interaction of three" in pyepi.exhaustive_igain(data).summary


def test_interaction_features_use_a_pair_that_the_rule_drops(dropped):
    assert InteractionFeatures(keep=1).fit(*dropped).interactions_ == [("x0", "x1")]
