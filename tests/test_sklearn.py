import importlib
import itertools
import sys

import numpy as np
import pandas as pd
import pytest

import pyepi

pytest.importorskip("sklearn")
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import estimator_checks

from pyepi.sklearn import DassoMB, EvaporativeCooling, InteractionFeatures, ReliefF

ESTIMATORS = [
    ReliefF(keep=2, threads=1),
    EvaporativeCooling(keep=2, threads=1),
    DassoMB(threads=1),
    InteractionFeatures(threads=1),
    InteractionFeatures(evidence="none", threshold=0, threads=1),
    ReliefF(keep=2, outcome="measured", threads=1),
    DassoMB(outcome="measured", threads=1),
    InteractionFeatures(outcome="measured", evidence="none", keep=2, threads=1),
]
pytestmark = pytest.mark.filterwarnings("ignore:No features were selected")


@estimator_checks.parametrize_with_checks(ESTIMATORS)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X .* feature names")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform_pandas,
    ],
)
def test_checks_with_pandas(estimator, check):
    check(type(estimator).__name__, estimator)


def parity(n=400, p=12):
    X = np.random.default_rng(0).integers(2, size=(n, p))
    return X, X[:, 3] ^ X[:, 7]


def clinic(n=600):
    rng = np.random.default_rng(1)
    table = pd.DataFrame(
        {
            "age": rng.normal(60, 10, n),
            "drug": rng.choice(["a", "b"], n),
            "weight": rng.normal(70, 9, n),
            "stage": pd.array(rng.choice([1, 2, 3, None], n), "Int64"),
            "site": pd.Categorical(rng.choice(["x", "y", None], n)),
        }
    )
    return table, (table.age > table.age.median()) ^ (table.drug == "a")


@pytest.mark.parametrize(
    ("selector", "method", "options"),
    [
        (ReliefF, pyepi.relieff, {"keep": 4, "neighbors": 5}),
        (EvaporativeCooling, pyepi.evaporative_cooling, {"keep": 4, "paper": True}),
        (DassoMB, pyepi.dasso_mb, {"max_order": 2}),
    ],
)
def test_a_selector_is_its_method(selector, method, options):
    X, y = parity()
    table = pd.DataFrame(X).add_prefix("snp")
    fitted, result = selector(**options).fit(table, y), method(pyepi.Dataset(table, y), **options)
    assert set(fitted.get_feature_names_out()) == set(result.selected) >= {"snp3", "snp7"}
    assert fitted.scores_[3] == result.table.set_index("variable").score["snp3"]


def test_measurements_are_binned_to_select_and_returned_whole():
    table, y = clinic()
    kept = ReliefF(keep=2).set_output(transform="pandas").fit_transform(table, y)
    assert kept.equals(table[["age", "drug"]])
    assert ReliefF(keep=2).fit_transform(table, y).shape == (600, 2)


def test_new_samples_are_cut_at_the_training_edges():
    table, y = clinic()
    fitted = InteractionFeatures(bins=2).set_output(transform="pandas").fit(table, y)
    assert fitted.interactions_ == [("age", "drug")]
    [edge] = fitted.edges_[0]
    new = table.head(4).assign(age=[edge, edge + 1e-6, np.nan, 50], drug=["a", "b", "a", "new"])
    with pytest.warns(UserWarning, match="In drug, 1 of 4 samples"):
        features = fitted.transform(new)
    assert features.loc[0, f"age=<={edge:g} & drug=a"] == 1
    assert features.loc[1, f"age=>{edge:g} & drug=b"] == 1
    assert features.sum(axis=1).tolist() == pytest.approx([1] * 4)
    assert np.allclose(features[2:], fitted.transform(table).mean())


def test_whole_numbers_match_as_floats():
    X, y = parity()
    fitted = InteractionFeatures().fit(X, y)
    assert (fitted.transform(X.astype(float)) == fitted.transform(X)).all()


def test_a_linear_model_learns_parity_from_the_features_and_nothing_from_noise():
    X, y = parity()
    model = make_pipeline(EvaporativeCooling(keep=5), InteractionFeatures(), LogisticRegression())
    assert cross_val_score(model, X, y, cv=3).min() == 1
    noise = np.random.default_rng(2).integers(2, size=len(y))
    assert cross_val_score(model, X, noise, cv=3, error_score="raise").mean() < 0.58


def test_grid_search():
    pipeline = make_pipeline(ReliefF(), DecisionTreeClassifier(random_state=0))
    grid = GridSearchCV(pipeline, {"relieff__keep": np.arange(1, 3)}, cv=3).fit(*parity())
    assert (grid.best_params_, grid.best_score_) == ({"relieff__keep": 2}, 1)


def timed(log_hazard, fields=("died", "months")):
    rng = np.random.default_rng(4)
    time, end = rng.exponential(np.exp(-log_hazard)), rng.exponential(2, len(log_hazard))
    columns = {"died": time < end, "months": np.minimum(time, end)}
    return np.rec.fromarrays([columns[name] for name in fields], names=fields)


@pytest.mark.parametrize(
    "selector", [ReliefF(keep=2), EvaporativeCooling(keep=2), DassoMB(max_order=2)], ids=repr
)
def test_selectors_take_a_measurement_and_survival(selector):
    X, y = parity()
    noise = np.random.default_rng(5).normal(size=len(y))
    for target in (3 * y + noise, timed(2.5 * y), timed(2.5 * y, ("months", "died"))):
        assert selector.fit(X, target).get_support(indices=True).tolist() == [3, 7]


@pytest.mark.parametrize(
    ("y", "outcome", "kind"),
    [
        (np.arange(400) % 3 / 2, "auto", "Measurements"),
        (np.arange(400) % 33, "auto", "Measurements"),
        (np.arange(400) % 32, "auto", "Classes"),
        (np.arange(400) % 5, "measured", "Measurements"),
        (pd.Series(np.arange(400) / 7, dtype="Float64"), "auto", "Measurements"),
    ],
)
def test_the_kind_of_target(y, outcome, kind):
    data, _ = ReliefF(outcome=outcome)._dataset(parity()[0], y)
    assert type(data.outcome).__name__ == kind
    np.testing.assert_array_equal(data.y, y)


@pytest.mark.parametrize(
    ("y", "outcome", "reason"),
    [
        (np.linspace(0, 1, 400), "classes", "continuous"),
        (np.resize(["a", "b"], 400), "measured", "must be numbers"),
        (timed(np.zeros(400)), "measured", "events and times"),
        (timed(np.zeros(399)), "auto", "inconsistent numbers"),
        (timed(np.zeros(400), ("months",)), "auto", "two fields"),
        (np.rec.fromarrays([np.arange(400.0), np.ones(400, int)]), "auto", "first field"),
        (np.rec.fromarrays([np.ones(400, bool), np.r_[np.nan, 1:400]]), "auto", "missing"),
    ],
)
def test_a_target_that_is_refused(y, outcome, reason):
    with pytest.raises(ValueError, match=reason):
        ReliefF(outcome=outcome).fit(parity()[0], y)


def test_a_linear_regression_learns_a_trait_from_the_features_and_nothing_from_noise():
    X, y = parity()
    noise = np.random.default_rng(5).normal(size=len(y))
    model = make_pipeline(ReliefF(keep=6), InteractionFeatures(), LinearRegression())
    scores = cross_val_score(model, X, 2 * y + noise, cv=3, error_score="raise")
    assert scores.mean() == pytest.approx(0.5, abs=0.07)  # the pair has half of the variance
    assert cross_val_score(model, X, noise, cv=3, error_score="raise").mean() < 0.01


def test_the_scans_find_what_classes_of_the_trait_miss():
    found = {"auto": 0, "exhaustive_igain": 0}
    model = pyepi.simulate.measured(pyepi.simulate.product(), explained=0.03)
    for seed in range(12):
        data, truth = pyepi.simulate.sample(model, samples=800, snps=20, seed=seed)
        table = pd.DataFrame(data.codes().T, columns=data.names)
        for method in found:
            fitted = InteractionFeatures(method=method, keep=2, threads=1).fit(table, data.y)
            found[method] += set(truth.variables) in map(set, fitted.interactions_)
    assert found["auto"] >= 9  # least squares has 91% power here
    assert found["auto"] > found["exhaustive_igain"]


def test_each_order_is_scanned_and_each_set_listed_once():
    X, y = parity(600, 8)
    triple = X[:, 0] ^ X[:, 1] ^ X[:, 2]
    fitted = InteractionFeatures(max_order=3, keep=3).fit(X, timed(2.0 * y + triple))
    assert fitted.interactions_ == [("x3", "x7"), ("x0", "x1", "x2")]
    assert fitted.result_.table.variables.is_unique
    assert fitted.transform(X).shape == (600, 12)
    with pytest.raises(ValueError, match="only pairs"):
        InteractionFeatures(method="additive", max_order=3).fit(X, y)


def test_survival_goes_through_cross_validation():
    X, y = parity()

    def score(fitted, X, y):
        return fitted.interactions_ == [("x3", "x7")]

    features = InteractionFeatures(keep=1)
    assert cross_val_score(features, X, timed(2.0 * y), cv=2, scoring=score).tolist() == [1, 1]


def test_two_columns_of_one_name_are_refused():
    X, y = parity(p=8)
    with pytest.raises(ValueError, match="name"):
        ReliefF().fit(pd.DataFrame(X, columns=list("abcdefga")), y)


def test_a_missing_library_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.utils.validation", None)
    monkeypatch.delitem(sys.modules, "pyepi.sklearn")
    with pytest.raises(ImportError, match=r"pip install 'pyepi\[sklearn\]'"):
        importlib.import_module("pyepi.sklearn")


def treated(n=300):
    rng = np.random.default_rng(3)
    table = pd.DataFrame({"drug": rng.random(n) < 0.5, "sex": rng.choice(["Female", "Male"], n)})
    return table, table.drug ^ (table.sex == "Male")


@pytest.mark.parametrize(
    "change",
    [
        {"drug": lambda t: t.drug.astype(int)},
        {"drug": lambda t: t.drug.astype(float)},
        {"drug": lambda t: t.drug.map({True: "TRUE", False: "FALSE"})},
        {"sex": lambda t: t.sex.str.lower() + " "},
        {"sex": lambda t: t.sex.str[0]},
    ],
)
def test_another_spelling_gives_the_same_features(change):
    table, y = treated()
    for first, second in itertools.permutations([table, table.assign(**change)]):
        fitted = InteractionFeatures().fit(first, y)
        assert fitted.transform(first).shape == (300, 4)
        np.testing.assert_array_equal(fitted.transform(second), fitted.transform(first))
        np.testing.assert_array_equal(fitted.transform(second[:1]), fitted.transform(first[:1]))


def test_genotypes_have_one_cell_however_they_are_written():
    table, y = treated()
    calls = np.where(table.sex == "Male", np.resize(["AG", "GA"], 300), "AA")
    fitted = InteractionFeatures().fit(table.assign(sex=calls).rename(columns={"sex": "rs1"}), y)
    assert len(fitted.get_feature_names_out()) == 4
    new = pd.DataFrame({"drug": True, "rs1": ["AG", "g/a"]})
    assert fitted.transform(new).tolist() == [[0, 0, 0, 1]] * 2


def test_another_coding_is_refused():
    table, y = treated()
    recoded = table.assign(drug=table.drug + 1)
    with pytest.raises(ValueError, match=r"In drug, .* never saw \(2\)"):
        InteractionFeatures().fit(table, y).transform(recoded)
    with pytest.warns(UserWarning, match="count as missing"):
        InteractionFeatures(max_unknown=1).fit(table, y).transform(recoded)


def test_the_search_gets_the_values_of_binned_columns():
    table, y = clinic()
    measured = InteractionFeatures()._dataset(table, y)[0].variables.measured
    assert list(measured) == ["age", "weight"]
    np.testing.assert_array_equal(measured["age"], table.age)
