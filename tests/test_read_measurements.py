"""Measured traits, survival without a horizon, and exposures, as users bring them."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import pyepi
from pyepi import Dataset, InputError
from pyepi.data.annotations import count_matched_sets
from pyepi.data.exposures import with_exposures
from tests.studies import Study, write

N = 120
RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.integers(3, size=(N, 2)), columns=["a", "b"])
IDS = [f"P{i}" for i in range(N)]
SIGNED = RNG.normal(scale=6, size=N).round(3)
LDL = (RNG.lognormal(size=N) + 0.5).round(2)
TIME = (RNG.exponential(30, N) + 0.1).round(1)
DIED = RNG.integers(2, size=N)
AGE = RNG.integers(30, 80, N)


def starting(values, *first):
    return [*first, *values[len(first) :]]


def trait(values, more=(), **options):
    return pyepi.read(X.assign(y=values, **dict(more)), target="y", **options)


def trial(event=DIED, time=TIME, more=(), **options):
    return trait(event, {"t": time, **dict(more)}, time="t", **options)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (starting(SIGNED, 0, -1, -2), starting(SIGNED, 0, -1, -2)),
        (starting(LDL, *[0] * 40), starting(LDL, *[0] * 40)),
        (np.arange(N) % 30 - 15, np.arange(N) % 30 - 15),
        (starting(LDL, -9, 999, "NA", "-", "not done"), LDL[5:]),
        (starting(SIGNED, -999), SIGNED[1:]),
        (starting(LDL, "<0.5", "< 0.5"), starting(LDL, 0.5, 0.5)),
        ([f"{value} mmol/L".replace(".", ",") for value in LDL], LDL),
        (pd.array(starting(AGE, None), "Int64"), AGE[1:]),
    ],
)
def test_a_trait_keeps_its_values_and_loses_its_codes(written, expected):
    np.testing.assert_array_equal(trait(written).y, expected)


def test_a_repeated_minus_nine_amid_a_signed_trait_is_a_question():
    written = starting(SIGNED, -9, -9, -9)
    with pytest.raises(InputError, match="3 rows have -9"):
        trait(written)
    np.testing.assert_array_equal(trait(written, missing=-9).y, SIGNED[3:])
    np.testing.assert_array_equal(trait(written, types={"y": "number"}).y, written)


def test_a_score_is_a_measurement_on_request_and_loses_its_999():
    score = np.arange(N) % 8 - 1
    assert trait(score).n_classes == 8
    data = trait(starting(score, 999, 999, -9), types={"y": "number"})
    np.testing.assert_array_equal(data.y, score[3:])


def test_traits_of_a_fam_and_of_a_file_of_phenotypes(tmp_path):
    path, written = Study.draw(n=N).bed(tmp_path), starting(SIGNED, "-9", "NA", "-9.0", 0)
    expected = starting(SIGNED[3:], 0)
    write(tmp_path / "s.fam", [f"F{i} P{i} 0 0 1 {written[i]} {LDL[i]}" for i in range(N)])
    np.testing.assert_array_equal(pyepi.read(path).y, expected)
    np.testing.assert_array_equal(pyepi.read(path, target="PHENOTYPE2").y, LDL)
    rows = [f"F{i} P{i} {written[i]}" for i in reversed(range(N))]
    write(tmp_path / "traits.txt", ["FID IID change", *rows])
    np.testing.assert_array_equal(pyepi.read(path, phenotypes=tmp_path / "traits.txt").y, expected)


@pytest.mark.parametrize(
    "foot", [[f"Total,,{LDL.sum():.2f}"], [f",,{LDL.sum():.2f}"], ["Mean:,,1.9", "SD,,1.2"]]
)
def test_a_row_of_totals_is_no_sample(foot, tmp_path):
    rows = [f"{name},{a},{y}" for name, a, y in zip(IDS, X["a"], LDL, strict=True)]
    write(tmp_path / "lab.csv", ["id,a,y", *rows, *foot])
    data = pyepi.read(tmp_path / "lab.csv", target="y")
    np.testing.assert_array_equal(data.y, LDL)
    assert f"Line {N + 2} sums up the others" in repr(data)


def test_the_refusal_of_a_trait_names_what_is_no_number():
    with pytest.raises(InputError, match="'neg' is not a number"):
        trait(starting(LDL, *["neg"] * 70))


def test_a_trait_in_a_workbook(tmp_path):
    pytest.importorskip("python_calamine")
    X.assign(y=starting(LDL, None, "<0.5")).to_excel(tmp_path / "lab.xlsx", index=False)
    data = pyepi.read(tmp_path / "lab.xlsx", target="y")
    np.testing.assert_array_equal(data.y, starting(LDL[1:], 0.5))


def test_ids_are_no_trait_and_no_time():
    table = X.assign(eid=1000 + np.arange(N) * 7 % N, key=np.arange(N) ** 2, died=DIED)
    for options in ({"target": "eid"}, {"target": "key", "id_column": "key"}):
        with pytest.raises(InputError, match="holds IDs, so it cannot be the target"):
            pyepi.read(table, **options)
    with pytest.raises(InputError, match="holds IDs, so it cannot be the time"):
        pyepi.read(table, target="died", time="eid")
    stated = pyepi.read(table, target="eid", types={"eid": "number"})
    np.testing.assert_array_equal(stated.y, table["eid"])
    np.testing.assert_array_equal(pyepi.read(X.assign(index=SIGNED), target="index").y, SIGNED)


def test_a_trait_under_another_name_is_not_searched():
    high, close = (LDL > 1.5) * 1, LDL + np.arange(N) % 5 / 4
    again = {"mg": LDL * 38.67, "log": np.log(LDL), "high": high, "rs1": high, "close": close}
    again["band"] = np.array(["low", "usual", "high"])[np.digitize(LDL, [1, 2])]
    assert trait(LDL, again).names == ["a", "b", "rs1", "close"]
    assert "high" in trait(LDL, again, categorical="high").names
    with pytest.raises(InputError, match="'mg' is the outcome in another coding"):
        trait(LDL, again, covariates="mg")
    with pytest.raises(InputError, match="'log' is the outcome in another coding"):
        pyepi.scan(trait(LDL, again), exposures=["log"])
    # Sex can part a hormone's values with no overlap, and must still be adjusted for.
    assert list(trait(LDL + 50 * DIED, {"sex": DIED}, covariates="sex").covariates) == ["sex"]


@pytest.mark.parametrize("within", [None, 20])
def test_the_time_under_another_name_is_not_searched(within):
    again = {"days": TIME * 30.4, "years": TIME // 12, "age": AGE}
    assert trial(more=again, within=within).names == ["a", "b", "age"]
    with pytest.raises(InputError, match="'days' is the outcome in another coding"):
        trial(more=again, within=within, covariates="days")


def test_the_date_of_entry_is_no_copy_of_the_censored_times():
    entry, died = np.arange(4000) / 400, np.arange(4000) % 200 == 0
    time = (12 - entry) * np.where(died, np.random.default_rng(1).uniform(0.7, 1, 4000), 1)
    table = pd.DataFrame({"entry": entry, "a": np.arange(4000) % 3, "died": died, "t": time})
    assert pyepi.read(table, target="died", time="t").names == ["entry", "a"]


def test_survival_without_a_horizon_keeps_everyone_with_a_time():
    data = trial(time=starting(TIME, None, -9, 0))
    assert data.everyone is None
    np.testing.assert_array_equal(data.outcome.time, starting(TIME[2:], 0))
    np.testing.assert_array_equal(data.y, DIED[2:])
    for event in (1, "dead", True):
        assert trial(event).y.tolist() == [1] * N


@pytest.mark.parametrize(
    ("event", "time", "message"),
    [
        (LDL, TIME, "is a measurement, and no event"),
        (0, TIME, "Every sample has '0'"),
        (DIED, np.nan, "'t' is missing for every sample"),
        (DIED, np.where(DIED, np.nan, TIME), "No sample has both the event"),
    ],
)
def test_what_is_no_survival(event, time, message):
    with pytest.raises(InputError, match=message):
        trial(event, time)


def test_an_event_is_not_its_own_time():
    with pytest.raises(InputError, match="both the event and its time"):
        trait(DIED, time="Y")


def test_zero_in_a_status_with_plink_ids_is_a_question():
    status = np.arange(N) % 3
    with pytest.raises(InputError, match="0 may mean censored"):
        trial(status, more={"IID": IDS}, case=2)
    censored = trial(status, more={"IID": IDS}, case=2, categorical="y")
    np.testing.assert_array_equal(censored.y, status == 2)
    missing = trial(status, more={"IID": IDS}, missing={"y": 0})
    np.testing.assert_array_equal(missing.y, status[status > 0] == 2)


def test_rows_are_not_taken_from_the_classes_at_a_horizon():
    with pytest.raises(InputError, match="censored before the horizon"):
        trial(within=20).take(rows=slice(50))
    np.testing.assert_array_equal(trial().take(rows=slice(50)).outcome.time, TIME[:50])


def test_a_covariate_that_columns_names_is_searched_too():
    named = trait(LDL, {"age": AGE}, covariates="age", columns=["a", "age"])
    second = pd.DataFrame({"id": IDS, "age": AGE})
    filed = trait(LDL, {"id": IDS}, covariate_file=second, columns=["a", "age"])
    for data in (named, filed):
        assert data.names == ["a", "age"]
        np.testing.assert_array_equal(data.covariates["age"], AGE)


@pytest.mark.parametrize(
    "wrap",
    [
        list,
        lambda values: pd.Series(values, dtype="Float64"),
        lambda values: pd.Series(values, dtype=object),
        lambda values: [value and Decimal(str(value)) for value in values],
        lambda values: pytest.importorskip("polars").Series(values),
    ],
)
def test_a_dataset_takes_numbers_of_any_type(wrap):
    np.testing.assert_array_equal(Dataset(X, wrap(starting(LDL.tolist(), None))).y, LDL[1:])
    timed = Dataset(X, DIED, time=wrap(starting(TIME.tolist(), None)))
    np.testing.assert_array_equal(timed.outcome.time, TIME[1:])


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (DIED, {"time": "months"}, "time must have one value for each"),
        (DIED, {"time": pd.Series(TIME)[::-1]}, "X and time index the same samples"),
        (LDL, {"covariates": X[::-1]}, "X and covariates index the same samples"),
        (np.where(DIED, "progressed", "stable"), {"time": TIME}, "must be 1 for the event"),
        (pd.Categorical(np.arange(N) % 40), {}, "the limit is 32 classes"),
    ],
)
def test_a_dataset_refuses_what_it_would_misread(y, options, message):
    with pytest.raises(InputError, match=message):
        Dataset(X, y, **options)


@pytest.mark.parametrize(
    "role", [{}, {"columns": ["a", "b"]}, {"covariates": ["smoker", "DOSE", "arm"]}]
)
def test_an_exposure_is_the_same_whatever_its_role_and_spelling(role):
    columns = {
        "Smoker": starting(np.where(DIED, "Y", "no"), "yes ", "N", None, "Refused"),
        "Dose": starting(AGE, 999, 999),
        "Arm": np.resize(["old", "new"], N),
    }
    data = trait(LDL, columns, levels={"arm": ["old", "new"]}, **role)
    data, names = with_exposures(data, ["SMOKER", "dose", "Arm", "arm"])
    smoker, dose, arm = data.index(names)
    assert (data.labels[smoker], data.labels[arm]) == (("no", "Y"), ("old", "new"))
    np.testing.assert_array_equal(data.codes([smoker])[0], starting(DIED, 1, 0, 255, 255))
    measured = data.variables.measured[data.names[dose]]
    np.testing.assert_array_equal(measured, starting(AGE, np.nan, np.nan))


def test_an_exposure_of_a_dataset_in_another_letter_case():
    covariates = pd.DataFrame({"Dose": pd.Series(starting(AGE, None), dtype=object)})
    data, names = with_exposures(Dataset(X, LDL, covariates=covariates), ["dose", "A"])
    assert names == ("Dose", "a")
    np.testing.assert_array_equal(data.variables.measured["Dose"], starting(AGE, np.nan))


def test_matched_sets_hold_as_many_cases_each_and_a_control():
    sizes = np.array([3] * 10 + [1] * 5)
    assert count_matched_sets(sizes, np.array([1] * 9 + [0] * 6)) == 9
    assert count_matched_sets(sizes, np.array([1] * 8 + [2] * 2 + [0] * 5)) == 0
    assert count_matched_sets(sizes, np.array([3] * 10 + [0] * 5)) == 0
