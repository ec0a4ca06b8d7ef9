"""What the cells of a column are taken to mean."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyepi
from pyepi import InputError
from pyepi.genetics import snps
from tests.studies import Study

AGES = list(range(31, 79)) * 2
SCORES = np.random.default_rng(0).normal(size=90).round(3).tolist()


def table_of(values, name="x", **others):
    rng = np.random.default_rng(1)
    n = len(values)
    columns = {name: values, **{k: np.resize(np.array(v, object), n) for k, v in others.items()}}
    return pd.DataFrame(columns).assign(z=rng.integers(2, size=n), Class=rng.integers(2, size=n))


def read(values, name="x", others=None, **options):
    return pyepi.read(table_of(values, name, **others or {}), **options)


def raw(data, name="x"):
    return data.covariate_table(name)[name].to_numpy()


CODED = [  # the values, and the codes among them
    (AGES, [999]),
    (AGES, [-9, -99, 999, 999]),
    (AGES, [777, 888, 999]),
    (AGES, [-1, -3, -3]),
    (AGES, [-818, -121, -1]),
    (AGES[:25] * 2, [99, 99]),
    (AGES, ["refused", "Don't know", "not measured", "–"]),
    (SCORES, [-9]),
    (SCORES, [-999, 9999]),
    ([abs(score) for score in SCORES], [-1]),
    ([1990, 1995, 2004] * 20, [9999, 9999]),
    ([1, 2] * 30, [7, 9]),
    ([1, 2, 3] * 30, [8, 9, 9]),
    ([1, 2, 3] * 30, [-1] * 5),
    ([0, 1] * 30, [-1, -3]),
    ([*range(1, 11)] * 6, [77, 99]),
    ([0, 1, 2] * 30, [9]),
    ([0, 1, 2] * 30, [-1]),
    ([0, 1, 2] * 30, ["NoCall", "Undetermined", "NC", "-"]),
]


@pytest.mark.parametrize(("values", "codes"), CODED, ids=lambda each: str(each[:4]))
@pytest.mark.parametrize("role", [{}, {"covariates": "x"}])
def test_a_code_is_a_missing_value(values, codes, role):
    others = {"snp": [0, 1, 2, 2, -1]}
    data = read([*values, *codes], others=others, **role)
    blank = read([*values, *[None] * len(codes)], others=others, **role)
    assert data.checksum == blank.checksum
    assert all(f"Took {code} as missing in: x" in repr(data) for code in codes)


@pytest.mark.parametrize(
    "values",
    [
        [*range(40, 100)] * 2,  # ages to 99
        [*AGES, 88],
        [*range(-12, 13)] * 3,
        [-1, 0, 1] * 20,
        [-3, -1, 1, 3] * 10,
        [-2, -1, 0, 1, 2, 3] * 10,
        [-5, 0, 5, 10] * 10,
        [6, 7, 8, 9] * 10,
        [1, 3, 9] * 10,
        [0, 1, 8] * 10,
        [90, 95, 99] * 10,
        [0, 50, 99] * 10,
        [0] * 200 + [1] * 50 + [2] * 12 + [3] * 3 + [9],
        [*np.geomspace(20, 850, 60).round(), 999],
        [*SCORES, 999999999],
        [*(round(10 * score, 2) for score in SCORES), -9],
    ],
    ids=lambda values: str(values[-3:]),
)
def test_a_number_that_fits_its_column_is_a_value(values):
    np.testing.assert_array_equal(raw(read(values)), values)
    np.testing.assert_array_equal(read(values, covariates="x").covariates["x"], values)


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (AGES, [99] * 4),
        ([0, 1, 2, 3] * 20, [-3, -1, -1]),
        ([round(10 * score, 2) for score in SCORES], [-9] * 12),
    ],
)
def test_a_doubtful_code_is_a_question_with_two_answers(values, codes):
    with pytest.raises(InputError, match=r"may be a value .* --missing-in 'x=.* --type 'x=number'"):
        read([*values, *codes])
    for answer in (codes, {"X": codes}):
        assert np.isnan(raw(read([*values, *codes], missing=answer))).sum() == len(codes)
    assert raw(read([*values, *codes], types={"x": "number"})).tolist() == [*values, *codes]


def test_missing_codes_by_column_touch_no_other():
    data = read([1, 2, 3, 4] * 10, others={"w": [1, 2, 3, 4]}, missing={"x": 3, "*": 4})
    assert data.n_missing.tolist() == [20, 10, 0]


def test_minus_nine_is_always_missing_in_plink_files(tmp_path):
    study = Study.draw(n=60)
    change = np.arange(60) % 25 - 12
    table = pd.DataFrame({"IID": study.ids, "change": change, "site": change % 3 * 4 - 9})
    data = pyepi.read(study.bed(tmp_path), covariate_file=table, categorical="site")
    np.testing.assert_array_equal(data.covariates["change"], np.where(change == -9, np.nan, change))
    assert set(data.covariates["site"].dropna()) == {"-5", "-1"}
    assert pyepi.read(table.assign(Class=study.y)).n_missing[0] == 3
    plain = table.rename(columns={"IID": "sample"}).assign(Class=study.y)
    assert pyepi.read(plain).n_missing[0] == 0


@pytest.mark.parametrize("code", ["9", "-1"])
def test_failed_calls_beside_clinical_columns(code):
    study = Study.draw()
    study.calls[study.calls[:, 0] == 2, 0] = 1
    table = study.frame(["0", "1", "2", code]).rename(columns=lambda n: n.replace("rs", "m"))
    data = pyepi.read(table.assign(age=np.arange(131) % 50 + 0.5))
    np.testing.assert_array_equal(data.codes()[:-1], study.codes)


def test_a_lone_minus_one_among_clinical_columns_is_a_question():
    others = {"age": AGES, "weight": SCORES}
    with pytest.raises(InputError, match="have -1, which may be a value"):
        read([-1, 0, 1, 2] * 10, others=others)
    assert read([-1, 0, 1, 2] * 10, "rs1", others).n_missing[0] == 10


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("x", ["CC", "CT", "Undetermined"]),
        ("x", ["A", "H", "B", "-"]),
        ("x", ["Homozygous 1/1", "Heterozygous 1/2", "Undetermined"]),
        ("rs1", ["A", "R", "G", "N"]),
        ("x", [0, 1, "Undetermined"]),
    ],
)
def test_failed_calls_in_other_notations(name, values):
    assert read(values * 9, name).n_missing[0] == 9


def test_copy_numbers_keep_their_minus_one():
    data = read([-1, 0, 1, 2] * 10, others={"gene": [-2, -1, 0, 1, 2], "more": [-1, 0, 1, 2]})
    assert not data.n_missing.any()


@pytest.mark.parametrize("failed", ["-", "0", "--", "NoCall", "No Call", "Undetermined", "-9", "N"])
@pytest.mark.parametrize(
    "calls",
    [
        ("AA", "GA", "GG"),
        ("BB", "Bb", "bb"),
        ("F/F", "f/F", "f/f"),
        ("0/0", "1|0", "1/1"),
        ("LL", "SL", "SS"),
    ],
    ids="".join,
)
def test_a_failed_call_is_no_fourth_genotype(calls, failed):
    data = read([*calls, failed] * 10)
    assert data.codes([0])[0].tolist() == [0, 1, 2, 255] * 10
    assert 0 in snps.snps_of(data)[0]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("biopsy", ["3/3", "3/4", "4/3", "4/4"]),
        ("answers", ["nn", "ny", "yn", "yy"]),
        ("home", ["CA", "GA"]),
        ("Race", ["AA", "CA"]),
        ("ethnicity", ["AA", "AC", "CC"]),
        ("blood group", ["AA", "AB", "BB"]),
    ],
)
@pytest.mark.parametrize("others", [{}, {"m": ["AA", "AG", "GG"]}])
@pytest.mark.parametrize("as_it_is", [False, True])
def test_what_only_looks_like_a_genotype(name, values, others, as_it_is):
    table = table_of(values * 12, name, **others)
    data = pyepi.Dataset(table.iloc[:, :-1], table["Class"]) if as_it_is else pyepi.read(table)
    assert data.labels[0] == tuple(values)
    assert 0 not in snps.snps_of(data)[0]


def test_a_doubtful_genotype_is_settled_by_its_name_its_table_or_the_user():
    def is_snp(*values, **how):
        return 0 in snps.snps_of(read(list(values) * 20, **how))[0]

    assert not is_snp("AA", "CA")
    assert is_snp("AA", "CA", name="rs12")
    assert is_snp("AA", "CA", others={"m": ["CC", "CT", "TT"]})
    assert is_snp("AA", "GG", others={"m": ["CC", "TT"], "n": ["AA", "TT"]})
    assert is_snp("AA", "CA", types={"x": "genotype"})
    assert not is_snp("AA", "AC", "CC", categorical="x")
    assert read(["3/3", "3/4", "4/3"] * 9, name="APOE").labels[0] == ("3/3", "3/4")
    assert read(["BB", "bb"] * 9, others={"m": ["FF", "Ff"]}).labels[0] == ("BB", "bb")
    with pytest.raises(InputError, match="no genotypes"):
        read(["red", "blue"] * 9, types={"x": "genotype"})


def test_spellings_of_one_word_are_one_level():
    assert read(["Yes", "Yes", "Y", "no", "no", "N", "0"] * 9).labels[0] == ("no", "Yes")
    assert read(["M", "Male", "Male", "F"] * 9).labels[0] == ("F", "Male")
    assert read(["N", "No", "S", "Y"] * 9).labels[0] == ("N", "No", "S", "Y")
    assert read(["Yes", "No", "Refused", "Prefer not to say"] * 9).labels[0] == ("No", "Yes")
    for apart in (["F", "N", "T"], ["+", "-", "0"], ["0", "1", "N"], ["-", "neg", "pos"]):
        assert len(read(apart * 9).labels[0]) == 3
    treated = read(["chemo", "surgery", "refused", "unknown"] * 9)
    assert len(treated.labels[0]) == 4
    assert "Kept as a level (see --missing): x = 'refused', x = 'unknown'" in repr(treated)


@pytest.mark.parametrize(
    "form",
    ["{}%", "{} %", "{} mg/dL", "{}kg", "${}", "{} €", "{}y", "{} years", "{}°C", "{} cells"],
)
@pytest.mark.parametrize("mark", ".,")
def test_a_unit_changes_nothing(form, mark):
    values = [age + 0.5 for age in AGES]
    written = [form.format(value).replace(".", mark) for value in values]
    written[3] = str(values[3]).replace(".", mark)
    data = read(written)
    assert data.checksum == read(values).checksum
    assert data.variables.measured["x"].tolist() == values


def test_bounds_stand_at_the_ends():
    data = read([*AGES, "<31", "≤ 30", "79+", ">80"], bins={"x": [31, 80]})
    assert raw(data)[-4:] == pytest.approx([31, 30, 79, 80])
    assert data.codes([0])[0, -4:].tolist() == [0, 0, 1, 2]
    with pytest.raises(InputError, match=r"line 97, column 'x': '<60' could be many"):
        read([*AGES, "<60"])
    assert raw(read([*AGES, "<60"], types={"x": "number"}))[-1] == 60


@pytest.mark.parametrize(
    "values",
    [
        ["0", "1+", "2+", "3+"],
        ["10 mg", "20 mg", "100 mg"],
        [f"{i}B" for i in range(20)],
        [f"{i}-{i + 4}" for i in range(0, 100, 5)],
    ],
)
def test_few_doses_and_names_with_digits_stay_categories(values):
    assert read(values * 5).labels[0] == tuple(values)


@pytest.mark.parametrize(
    ("last", "message"), [("2 g", "'2 g' is in another unit"), ("0.45", "fraction of 1")]
)
def test_mixed_units_are_a_question(last, message):
    with pytest.raises(InputError, match=message):
        read([*(f"{age}%" for age in AGES), last])


def test_durations():
    assert raw(read(pd.to_timedelta(AGES, "D"))).tolist() == AGES
    assert raw(read([f"{age} days 12:00:00" for age in AGES])).tolist() == [a + 0.5 for a in AGES]
    assert raw(read([f"{age}:15" for age in AGES])).tolist() == [age + 0.25 for age in AGES]
    mixed = [*(f"{age} months" for age in AGES), "2 years"]
    assert raw(read(mixed))[-1] == pytest.approx(24)
    timed = read(pd.to_timedelta(AGES, "D"), time="x", within=50)
    assert timed.checksum == read(AGES, time="x", within=50).checksum
    with pytest.raises(InputError, match="several units"):
        read(mixed, time="x", within=50)


DAYS = pd.date_range("2019-01-01", periods=80, freq="9D")


@pytest.mark.parametrize("form", [None, "%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d%b%Y", "%B %d, %Y"])
def test_dates_are_a_measurement_when_asked_for(form):
    dates = DAYS if form is None else DAYS.strftime(form)
    years = DAYS.year + (DAYS.day_of_year - 1) / (365 + DAYS.is_leap_year)
    assert "Set aside, as dates" in repr(read(dates))
    np.testing.assert_allclose(read(dates, covariates="x").covariates["x"], years)
    late = read(dates, bins={"x": [2020]}).codes([0])[0]
    np.testing.assert_array_equal(late, DAYS > "2020-01-01")
    with pytest.raises(InputError, match="holds dates"):
        read(dates, time="x", within=5)


def test_dates_that_can_be_read_in_two_ways_are_a_question():
    dates = [f"{day}/{month}/2020" for day in range(1, 10) for month in range(1, 10)]
    assert read(dates).names == ["z"]
    with pytest.raises(InputError, match="do not show which is the day"):
        read(dates, covariates="x")
    assert read(dates[:3] * 9, covariates="x").covariates["x"].nunique() == 3


@pytest.mark.parametrize("name", ["pid", "SUBJID", "seqn", "PTID", "Taxa", "patno", "subject no."])
def test_ids_are_not_searched(name):
    ids = np.random.default_rng(2).choice(10**6, 40, replace=False)
    assert read(ids, name).names == ["z"]
    assert read(ids, "lipid").names == ["lipid", "z"]


def test_the_order_of_categories_is_kept():
    order = ["low", "medium", "high"]
    values = pd.Categorical(order * 20, ["none", *order], ordered=True)
    assert read(values).labels[0] == tuple(order)
    assert read(values, target="x").classes == tuple(order)
    assert read(order * 20, levels={"x": ["LOW", "medium", "high"]}).labels[0] == tuple(order)
    with pytest.raises(InputError, match="has the level 'high'"):
        read(order * 20, levels={"x": order[:2]})


def test_a_categorical_covariate_is_text_and_a_measurement_floats():
    data = read([1, 2, 3] * 9, others={"w": ["1", "2.5"]}, covariates=["x", "w"], categorical="x")
    assert data.covariates["x"].tolist() == ["1", "2", "3"] * 9
    assert data.covariates["w"].dtype == float


@given(st.lists(st.sampled_from([-9, -3, -1, 0, 1, 2, 3, 7, 9, 40, None]), min_size=1, max_size=5))
def test_the_quick_way_for_small_numbers_agrees_with_the_full_one(values):
    table = table_of(values * 20)
    try:
        data = pyepi.read(table)
    except InputError as error:
        with pytest.raises(InputError, match=re.escape(str(error))):
            pyepi.read(table, covariates="x")
        return
    full = raw(data)
    if "x" not in data.names:
        assert len(set(full[full == full])) < 2
        return
    levels = np.array([*data.labels[0], "nan"], float)
    np.testing.assert_array_equal(levels[np.minimum(data.codes([0])[0], len(levels) - 1)], full)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"types": {"x": "date"}}, "must be one of number, category, genotype"),
        ({"types": ["x"]}, "must be a dict"),
        ({"types": {"x": "number"}, "categorical": "x"}, "cannot be both"),
        ({"types": {"x": "number"}}, "'a' is not a number"),
        ({"levels": {"xx": ["a"]}}, "Did you mean 'x'"),
        ({"encoding": "klingon"}, "no encoding"),
        ({"cluster": [1, 2]}, "name of a column"),
    ],
)
def test_a_wrong_declaration_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        read(["a", "b"] * 9, **options)
