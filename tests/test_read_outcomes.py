"""Which samples are the cases, and the columns that give the outcome away."""

import numpy as np
import pandas as pd
import pytest

import pyepi
from pyepi import InputError
from tests.studies import Study, write

N = 120
SICK = np.arange(N) % 2 == 1


def clinic(outcome, **more):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(2, size=(N, 2)), columns=["a", "b"])
    return table.assign(Class=np.resize(np.array(outcome, object), N), **more)


@pytest.mark.parametrize("case", [None, "Yes", "y", "TRUE"])
def test_every_spelling_of_yes_is_a_case(case):
    data = pyepi.read(clinic(["No", "Yes", "N", "Y", "0", "1", "false", "yes"]), case=case)
    np.testing.assert_array_equal(data.y, SICK)


@pytest.mark.parametrize(("third", "controls"), [("Unknown", 48), ("-", 48), ("Maybe", 72)])
def test_y_is_a_case_whatever_else_the_column_holds(third, controls):
    data = pyepi.read(clinic(["No", "Yes", "N", "Y", third]), case="Yes")
    assert data.class_sizes.tolist() == [controls, 48]


@pytest.mark.parametrize(
    "pair",
    [
        ("Unchecked", "Checked"),
        ("unexposed", "Exposed"),
        ("NonSmoker", "Smoker"),
        ("-", "+"),
        ("0:LIVING", "1:DECEASED"),
        (False, True),
    ],
)
def test_names_that_say_which_is_the_case(pair):
    data = pyepi.read(clinic(pair))
    np.testing.assert_array_equal(data.y, SICK)
    assert "alphabet" not in repr(data)
    timed = pyepi.read(clinic(pair, t=np.arange(N) % 7), time="t", within=3)
    np.testing.assert_array_equal(timed.everyone.outcome.codes, SICK)


def test_the_alphabet_is_announced_and_never_picks_an_event():
    table = clinic(["well off", "poor"], t=np.arange(N) % 7)
    assert "The cases are 'well off', only because it follows 'poor'" in repr(pyepi.read(table))
    with pytest.raises(InputError, match="which value of 'Class' is the event"):
        pyepi.read(table, time="t", within=3)
    with pytest.raises(InputError, match="which value of 'CNSR' is the event"):
        pyepi.read(table.assign(CNSR=SICK * 1), target="CNSR", time="t", within=3)


@pytest.mark.parametrize(
    ("values", "case"),
    [
        ([0, 1, -1, -3], 1),
        ([2, 1, 7, 9], 1),
        ([0, 1, 99, 99], 1),
        (["No", "Yes", "Refused", "Don't know"], "Yes"),
        (["never", "ever", "Prefer not to answer", "unknown"], "ever"),
        ([0, 1, "not recorded", "-"], 1),
    ],
)
def test_no_answer_is_no_control(values, case):
    assert pyepi.read(clinic(values), case=case).y.tolist() == [0, 1] * (N // 4)
    assert pyepi.read(clinic(values)).class_sizes.tolist() == [N // 4] * 2


@pytest.mark.parametrize("values", [[0, 1, -1], [2, 1, 3, 4, 5, 9]])
def test_what_may_be_no_answer_is_a_question(values):
    with pytest.raises(InputError, match="may mean a control, or no answer"):
        pyepi.read(clinic(values), case=1)
    assert pyepi.read(clinic(values), case=1, types={"Class": "number"}).n_samples == N
    without = pyepi.read(clinic(values), case=1, missing={"Class": values[-1]})
    assert without.n_samples == N - N // len(values)


def test_a_refusal_can_be_the_outcome():
    assert pyepi.read(clinic(["accepted", "refused"])).classes == ("accepted", "refused")
    three = pyepi.read(clinic(["accepted", "deferred", "refused"]), case="refused")
    assert three.class_sizes.tolist() == [80, 40]


def test_minus_nine_in_a_signed_trait_of_a_fam(tmp_path):
    study = Study.draw(n=60)
    path, trait = study.bed(tmp_path), np.arange(60) % 30 - 15
    write(tmp_path / "s.fam", [f"F{i} P{i} 0 0 1 {value}" for i, value in enumerate(trait)])
    data = pyepi.read(path, bins={"PHENOTYPE": [0]})
    np.testing.assert_array_equal(data.y, trait[trait != -9] > 0)


AT_ONSET = np.where(SICK, 30.5 + np.arange(N) % 41, np.nan)
LEAKS = {
    "another coding": np.where(SICK, 1, 2),
    "in another coding": np.where(np.arange(N) < 9, None, np.where(SICK, "AD", "CN")),
    "recorded only where the outcome is '1'": AT_ONSET,
    "recorded only where": np.where(SICK, np.resize(["I", "II", "III"], N), None),
}


@pytest.mark.parametrize("reason", LEAKS)
def test_a_leak_is_neither_searched_nor_adjusted_for(reason):
    table = clinic([0, 1], id=[f"P{i}" for i in range(N)], leak=LEAKS[reason])
    for options in ({}, {"missing_level": True}):
        data = pyepi.read(table, **options)
        assert data.names == ["a", "b"]
        assert reason in repr(data)
    with pytest.raises(InputError, match=f"the covariate 'leak' is .*{reason}"):
        pyepi.read(table, covariates="leak")
    second = table[["id", "leak"]].assign(age=np.arange(N) % 31 + 0.5, name=table["id"] + "x")
    data = pyepi.read(table.drop(columns="leak"), covariate_file=second)
    assert list(data.covariates) == ["age"]
    assert reason in repr(data)


@pytest.mark.parametrize(
    "leak", [np.where(SICK, np.arange(N) % 3 + 1, 0), np.arange(N) / 500 + SICK]
)
def test_a_column_that_decides_the_outcome(leak):
    with pytest.raises(InputError, match="no overlap"):
        pyepi.read(clinic([0, 1], leak=leak), covariates="leak")
    searched = pyepi.read(clinic([0, 1], leak=leak), bins=2)
    assert "These decide the outcome; --exclude any that follow from it: leak" in repr(searched)


def test_a_strong_predictor_is_no_leak():
    close = np.where(np.arange(N) < 2, ~SICK, SICK) * 1
    assert "close" in pyepi.read(clinic([0, 1], close=close)).names
    assert pyepi.read(clinic([0, 1], close=close), covariates="close").covariates is not None
    assert "follow from it: marker" in repr(pyepi.read(clinic([0, 1], marker=SICK * 1)))
    assert "rs1" in pyepi.read(clinic([0, 1], rs1=SICK * 2)).names
    assert "same" in pyepi.read(clinic([0, 1], same=SICK * 2), categorical="same").names


def test_survival_keeps_everyone_with_their_measurements_and_covariates():
    time, age = np.arange(N) % 9 + 0.5, np.arange(N) * 7 % 50 + 20.5
    table = clinic([0, 1], t=time, age=age, weight=age[::-1], cause=LEAKS["recorded only where"])
    data = pyepi.read(table, time="t", within=5, covariates="weight")
    classed = SICK | (time > 5)
    assert data.names == data.everyone.names == ["a", "b", "age"]
    assert data.labels == data.everyone.labels
    np.testing.assert_array_equal(data.variables.measured["age"], age[classed])
    np.testing.assert_array_equal(data.everyone.variables.measured["age"], age)
    np.testing.assert_array_equal(data.everyone.covariates["weight"], age[::-1])
    with pytest.raises(InputError, match="cannot be a covariate"):
        pyepi.read(table, time="t", within=5, covariates="t")


@pytest.mark.parametrize("words", [("0", "1", "2", "NA"), ("AA", "AG", "GG", "--")])
def test_chosen_snps_of_a_table_remember_the_others(words):
    study = Study.draw()
    table = study.frame(words).assign(age=np.arange(131) % 50 + 0.5, t=np.arange(131) % 9)
    data = pyepi.read(table, columns=["rs3", "age"])
    assert data.genome.names == study.names
    np.testing.assert_array_equal(data.genome.codes(), study.codes)
    assert pyepi.read(table).genome is pyepi.read(table, columns=study.names).genome is None
    timed = pyepi.read(table, columns="rs3", time="t", within=4.5)
    np.testing.assert_array_equal(timed.everyone.genome.codes(), study.codes)
    np.testing.assert_array_equal(timed.genome.codes([3]), timed.codes())


def cohort(classes, seed, **options):
    X = np.random.default_rng(seed).integers(2, size=(400, 2))
    sick = (X[:, 0] ^ X[:, 1]) ^ (np.arange(400) % 7 == 0)
    table = pd.DataFrame(X, columns=["a", "b"]).assign(Class=np.array(classes)[sick])
    return pyepi.read(table, **options)


def verdict(first, second):
    return pyepi.replicate(second, pyepi.follow_up(first, pyepi.scan(first))).columns["verdict"][0]


def test_replication_knows_which_class_the_cases_are():
    numbered, guessed = cohort([0, 1], 1), cohort(["HC", "BD"], 2)
    for first, second in ((numbered, guessed), (guessed, numbered)):
        with pytest.raises(InputError, match="Say with --case"):
            verdict(first, second)
    chosen = cohort(["HC", "BD"], 3, case="BD")
    assert verdict(numbered, chosen) == verdict(guessed, chosen) == "replicated"
    assert verdict(chosen, guessed) == verdict(numbered, cohort([1, 2], 4)) == "replicated"
    assert verdict(cohort(["no", "yes"], 5), numbered) == "replicated"
