"""Measured and survival outcomes, in every method and in all that follows a search."""

import numpy as np
import pandas as pd
import pytest

import pyepi
from pyepi.methods import registry
from tests.generated import dataset, genotypes
from tests.outcomes import PAIR, Cohort, product

both_kinds = pytest.mark.parametrize("kind", ["measured", "survival"])
QUICK = {"swsfs": {"window": 1}, "beam": {"iterations": 500}}


def with_main_effects(X, people):
    return product(1.2)(X, people) + 0.8 * (X[:, 1] + X[:, 4])


@pytest.fixture(scope="module", params=["measured", "survival"])
def data(request):
    return Cohort.draw(request.param, with_main_effects, n=500, snps=7, missing=0.01).data("age")


@pytest.mark.parametrize("name", registry.names())
def test_every_method_finds_the_planted_variables(data, name):
    if name == "swsfs":
        pytest.importorskip("sklearn")
    result = getattr(pyepi, name)(data, **QUICK.get(name, {}))
    first = result.table.iloc[:2, 0].tolist()
    assert set(PAIR) <= (set(first) if isinstance(first[0], str) else {*first[0], *first[-1]})
    assert ("residual" in result.summary) == (name != "scan")
    table = pyepi.follow_up(data, result, top=5).table
    assert table.variables[table.evidence == "interaction"].tolist() == [PAIR]


def test_a_counting_method_takes_its_verdict_from_the_true_outcome(data):
    tested = pyepi.scan(data, statistic="genotypic", top=1).table.iloc[0]
    counted = pyepi.scan(data, statistic="boost", top=1).table.iloc[0]
    assert counted.variables == tested.variables == PAIR
    assert counted.log10_p_interaction == pytest.approx(tested.log10_p_interaction)


def test_a_saved_scan_is_followed_up_as_it_was_tested(data, tmp_path):
    result = pyepi.scan(data, statistic="additive", transform="none", top=3)
    pyepi.save(result, tmp_path / "hits.json")
    assert pyepi.load(tmp_path / "hits.json").table.equals(result.table)
    first = pyepi.follow_up(data, tmp_path / "hits.json").table.iloc[0]
    for name in ("variables", "beta", "se", "log10_p_interaction", "log10_tests"):
        assert first[name] == result.table[name][0]


@both_kinds
def test_a_pattern_replicates_in_other_units_but_not_reversed(kind):
    first = Cohort.draw(kind, product(0.9), snps=6).data("age")
    findings = pyepi.follow_up(first, pyepi.scan(first, statistic="additive", top=3))

    def again(size, unit=1):
        cohort = Cohort.draw(kind, product(size), snps=6, seed=3)
        cohort.people["y" if kind == "measured" else "time"] *= unit
        return pyepi.replicate(cohort.data("age"), findings).table.iloc[0]

    same, other_units = again(0.9), again(0.9, 1 / 38.67)
    assert same.verdict == other_units.verdict == "replicated"
    assert same.effect_ratio == pytest.approx(other_units.effect_ratio)
    assert same.effect_ratio == pytest.approx(1, abs=0.5)
    assert again(-0.9).verdict == "different pattern"
    assert again(0).verdict == "not replicated"


def test_a_measured_finding_is_not_replicated_on_classes():
    first = Cohort.draw("measured", product(0.9), snps=6).data()
    findings = pyepi.follow_up(first, [PAIR])
    with pytest.raises(pyepi.InputError, match="measure"):
        pyepi.replicate(Cohort.draw("classes", snps=6).data(), findings)


@both_kinds
@pytest.mark.parametrize("statistic", ["additive", "g2"])
def test_permutations_tell_main_effects_from_interactions(kind, statistic):
    data = Cohort.draw(kind, lambda X, people: X[:, 1] + X[:, 4], n=200, snps=5).data("age")
    found = pyepi.scan(data, statistic=statistic, top=2)
    tested = pyepi.permutation_test(data, found, test="interaction", permutations=9)
    assert tested.table.p_interaction_bootstrap.min() > 0.1
    if statistic == "g2":
        tested = pyepi.permutation_test(data, found, permutations=9)
        assert tested.table.p_association_permutation[0] == 0.1


def test_permutations_go_on_when_a_draw_has_no_event():
    data = degenerate("one event")
    tested = pyepi.permutation_test(data, pyepi.scan(data, order=1, top=1), permutations=9)
    assert tested.provenance["association_test"]["reruns"] == 9


@pytest.mark.parametrize("out", [None, "rows.tsv"])
def test_permutations_rerun_a_scan_with_a_threshold(out, tmp_path):
    data = Cohort.draw("measured", product(1.2), n=200, snps=6).data()
    found = pyepi.scan(data, statistic="additive", max_p=0.001, out=out and tmp_path / out)
    table = pyepi.permutation_test(data, found, test="interaction", permutations=9).table
    assert (table.variables[0], table.p_interaction_bootstrap[0]) == (PAIR, 0.1)


@both_kinds
def test_a_study_finds_the_pair_and_checks_it_by_permutations(kind):
    data = Cohort.draw(kind, product(1.3), n=300, snps=6).data("age")
    study = pyepi.run_study(data, max_order=2, permutations=4)
    first = study.table.iloc[0]
    assert (first.variables, first.evidence) == (PAIR, "interaction")
    assert first.p_interaction_bootstrap == 0.2
    assert study.cells.n.sum() == 300
    assert ("curves" in study.details) == (kind == "survival")


@both_kinds
def test_a_study_of_main_effects_finds_no_interaction(kind):
    data = Cohort.draw(kind, lambda X, people: 0.5 * (X[:, 1] + X[:, 4]), snps=7).data("age")
    study = pyepi.run_study(data, max_order=3)
    assert "interaction" not in set(study.table.evidence)
    assert set(study.singles.variable[:2]) == set(PAIR)


def test_the_curves_are_those_of_kaplan_and_meier():
    sm = pytest.importorskip("statsmodels.api")
    cohort = Cohort.draw("survival", product(1.2), snps=6)
    curve = pyepi.follow_up(cohort.data(), [PAIR]).curves.query("cell == '1 | 0'")
    own = cohort.people[(cohort.X[:, 1] == 1) & (cohort.X[:, 4] == 0)]
    theirs = sm.SurvfuncRight(own.time, own.y)
    steps = np.searchsorted(theirs.surv_times, curve.time, "right")
    np.testing.assert_allclose(curve.risk, 1 - np.append(1, theirs.surv_prob)[steps], atol=1e-12)
    assert curve.at_risk.tolist() == [(own.time >= time).sum() for time in curve.time]


def degenerate(name):
    rng, X = np.random.default_rng(0), genotypes(120, 4, (0.2, 0.5))
    y, time, everyone = rng.normal(size=120), rng.exponential(size=120), np.ones(120, int)
    holed = np.c_[everyone, X]
    holed[:60, 1], holed[60:, 2], holed[:, 3] = np.nan, np.nan, np.nan
    X, y, time = {
        "constant and missing variables": (holed, y, None),
        "the same, for survival": (holed, y > 0, time),
        "no complete pair": (holed[:, 1:3], y, None),
        "copies of one variable": (X[:, [0, 0, 0]], y, None),
        "13 samples": (X[:13], y[:13], None),
        "4 samples": (X[:4], [1, 0, 1, 1], time[:4]),
        "mostly zeros": (X, np.where(y < 1, 0, time), None),
        "many ties": (X, (3 * y).round() / 2, None),
        "a sum of the variables": (X, X @ [1.1, 2.2, 3.3, 4.4], None),
        "one event": (X, np.arange(120) == 5, time),
        "no censoring": (X, everyone, time),
        "one time": (X, y > 0, everyone),
    }[name]
    return pyepi.Dataset(X, y, time=time)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "name",
    [
        *("constant and missing variables", "the same, for survival", "no complete pair"),
        *("copies of one variable", "13 samples", "4 samples", "mostly zeros", "many ties"),
        *("a sum of the variables", "one event", "no censoring", "one time"),
    ],
)
def test_degenerate_data_shows_no_interaction(name):
    data = degenerate(name)
    for statistic in ("additive", "genotypic"):
        result = pyepi.scan(data, statistic=statistic)
        assert np.isfinite(result.table.score).all()
        assert (result.table.n > 0).all()
        assert "interaction" not in set(result.table.evidence)
    assert "interaction" not in set(pyepi.follow_up(data, result, top=2).table.evidence)
    assert "interaction" not in set(pyepi.run_study(data, max_order=2).table.evidence)


def test_an_outcome_with_nothing_to_test_is_refused():
    X, y = genotypes(100, 3), np.random.default_rng(0).normal(size=100)
    with pytest.raises(pyepi.InputError, match="event"):
        pyepi.scan(pyepi.Dataset(X, np.zeros(100, int), time=abs(y)))
    with pytest.raises(pyepi.InputError, match="infinite"):
        dataset(X, np.append(y[1:], np.inf))
    with pytest.raises(pyepi.InputError, match="explain the outcome exactly"):
        pyepi.scan(pyepi.Dataset(X, y, covariates=pd.DataFrame({"twice": 2 * y})))


def test_typing_only_the_extremes_is_not_taken_for_inflation():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(400, 60)).astype(float)
    y = 0.9 * X[:, 0] + rng.normal(size=400)
    X[abs(y - y.mean()) < 1, 1:] = np.nan
    study = pyepi.run_study(pyepi.Dataset(X, y), max_order=2)
    assert 0.85 < study.provenance["background"]["inflation"] < 1.1
    assert study.columns["variables"] == [("X0",)]
