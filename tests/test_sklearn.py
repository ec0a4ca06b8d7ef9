import importlib
import itertools
import sys

import numpy as np
import pandas as pd
import pytest

import pyepi

pytest.importorskip("sklearn")
from sklearn.linear_model import LogisticRegression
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


def test_a_continuous_target_is_refused():
    X, y = parity()
    with pytest.raises(ValueError, match="continuous"):
        ReliefF().fit(X, y + np.linspace(0, 1, len(y)))


def test_a_missing_library_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.base", None)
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
