"""One study gives one result in every format and spelling, and damage gives only InputError."""

import gzip
import os
import pickle
import random
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import pyepi
from pyepi import InputError
from pyepi.cli import main
from pyepi.io import isolation, text
from pyepi.io.sheets import limits, typed
from tests.studies import Study, write

polars = pytest.importorskip("polars")
arrow = pytest.importorskip("pyarrow")
readstat = pytest.importorskip("pyreadstat")


@pytest.fixture
def one_process(monkeypatch):
    """Starting another for each of many small files would take minutes."""
    monkeypatch.setattr(typed, "in_child", lambda read, *arguments, crashed: read(*arguments))


def clinic(seed=0, n=90):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "subjid": [f"S{i:03}" for i in range(n)],
            "age": rng.uniform(20, 70, n).round(1),
            "site": rng.choice(["Köln", "Málaga", "York"], n),
            "marker": rng.permutation(np.resize(["AA", "AG", "GG"], n)),
            "grade": rng.permutation(np.resize([1.0, 2, 3], n)),
            "smoker": rng.choice(["no", "yes"], n),
            "died": rng.choice(["no", "yes"], n),
        }
    )
    for i, name in enumerate(table.columns[1:]):
        table.loc[[i, i + 20], name] = None
    return table


def saved(suffix, save):
    def form(table, folder):
        save(table, str(folder / f"t{suffix}"))
        return folder / f"t{suffix}"

    return form


def as_text(suffix, **how):
    return saved(suffix, lambda table, path: table.to_csv(path, index=False, **how))


def as_arff(table, folder):
    head = [f"@attribute {name} string" for name in table.columns]
    rows = table.to_csv(index=False, header=False, na_rep="?", quoting=2).splitlines()
    return write(folder / "t.arff", ["@relation t", *head, "@data", *rows])


def as_objects(table):
    return table.astype({name: object for name in table if table[name].dtype != float})


def by_readstat(suffix, save):
    return saved(suffix, lambda table, path: save(as_objects(table), path))


FILES = {
    "csv": as_text(".csv"),
    "tsv.gz": as_text(".tsv.gz", sep="\t", na_rep="NA"),
    "Excel's CSV": as_text(".csv", sep=";", decimal=",", encoding="cp1252", lineterminator="\r\n"),
    "Unicode Text": as_text(".txt", sep="\t", encoding="utf-16", lineterminator="\r\n"),
    "xlsx": saved(".xlsx", lambda table, path: table.to_excel(path, index=False)),
    "arff": as_arff,
    "parquet": saved(".parquet", lambda table, path: table.to_parquet(path)),
    "sav": by_readstat(".sav", readstat.write_sav),
    "dta": by_readstat(".dta", readstat.write_dta),
    "xpt": by_readstat(".xpt", readstat.write_xport),
}
FORMS = FILES | {
    "polars": lambda table, _: polars.from_pandas(table),
    "arrow": lambda table, _: arrow.Table.from_pandas(table),
}
SPELLINGS = {
    "age": [
        lambda c: c.fillna(999),
        lambda c: c.fillna(-9),
        lambda c: c.map("{} years".format, na_action="ignore").fillna("unknown"),
    ],
    "site": [lambda c: c.where(c.index % 5 > 0, c.str.upper()), lambda c: c.fillna("Don't know")],
    "marker": [
        lambda c: c.fillna("Undetermined"),
        lambda c: c.map({"AA": "a/a", "AG": "G/A", "GG": "G/G"}).fillna("-"),
        lambda c: c.map({"AA": 0, "AG": 1, "GG": 2}).fillna(9),
    ],
    "grade": [lambda c: c.fillna(9), lambda c: c.fillna(-1)],
    "smoker": [lambda c: c.where(c.index % 3 > 0, c.str[0]), lambda c: c.fillna("Refused")],
    "died": [
        lambda c: c.map({"no": "Unchecked", "yes": "Checked"}),
        lambda c: c.map({"no": 0, "yes": 1}).fillna(-3),
    ],
}


@pytest.mark.usefixtures("one_process")
@pytest.mark.parametrize("form", FORMS)
@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 999), st.data())
def test_one_study_gives_one_result(form, tmp_path, seed, choices):
    table = clinic(seed)
    spelt = {
        name: choices.draw(st.sampled_from([pd.Series.copy, *ways]))(table[name])
        for name, ways in SPELLINGS.items()
    }
    data = pyepi.read(FORMS[form](table.assign(**spelt), tmp_path), target="died")
    assert data.checksum == pyepi.read(table, target="died").checksum
    assert [label.lower() for label in data.labels[1]] == ["köln", "málaga", "york"]
    assert data.samples == table.dropna(subset="died")["subjid"].tolist()


@pytest.mark.usefixtures("one_process")
@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_labels_and_declared_missing_codes(suffix, tmp_path):
    rows = np.arange(60)
    table = pd.DataFrame({"pain": rows % 4 + 1, "age": 30 + rows % 31, "ill": rows // 7 % 3 + 1})
    labels = {
        "pain": {1: "none", 2: "mild", 3: "bad", 4: "not seen"},
        "age": {45: "Unknown"},
        "ill": {1: "Yes", 2: "No", 3: "Refused"},
    }
    path = str(tmp_path / f"t.{suffix}")
    if suffix == "sav":
        readstat.write_sav(table, path, variable_value_labels=labels, missing_ranges={"pain": [4]})
    else:
        tagged = table.astype({"pain": object})
        tagged.loc[table["pain"] == 4, "pain"] = "a"
        how = {"variable_value_labels": labels, "missing_user_values": {"pain": ["a"]}}
        readstat.write_dta(tagged, path, **how)
    data, known = pyepi.read(path, target="ill"), table[table["ill"] < 3]
    assert (data.classes, data.labels[0]) == (("No", "Yes"), ("none", "mild", "bad"))
    np.testing.assert_array_equal(data.y, known["ill"] == 1)
    np.testing.assert_array_equal(data.codes([0])[0], known["pain"].replace(4, 256) - 1)
    np.testing.assert_array_equal(data.variables.measured["age"], known["age"].replace(45, np.nan))
    assert pyepi.read(path, target="ill", case=1).checksum == data.checksum
    assert pyepi.read(path, target="ill", missing="bad").labels[0] == ("none", "mild")
    assert pyepi.read(path, target="ill", types={"pain": "number"}).labels[0] == ("1", "2", "3")


def test_labels_count_though_a_missing_code_has_none(tmp_path):
    table = pd.DataFrame({"x": [0, 1] * 30, "ill": [1, 2, 9] * 20})
    readstat.write_sav(
        table, tmp_path / "t.sav", variable_value_labels={"ill": {1: "Yes", 2: "No"}}
    )
    assert pyepi.read(tmp_path / "t.sav", target="ill").y.tolist() == [1, 0] * 20


def test_polars_keeps_names_order_and_long_ids():
    order, ids = ["low", "high"], [2**60 + i for i in range(39)]
    dose = polars.Series(order * 20, dtype=polars.Enum(order))
    table = polars.DataFrame({"id": [*ids, None], "dose": dose, "Class": [0, 0, 1, 1] * 10})
    data = pyepi.read(table)
    assert (data.labels, data.samples[:-1]) == ([tuple(order)], list(map(str, ids)))
    assert pyepi.Dataset(table[["dose"]], table["Class"]).names == ["dose"]
    with pytest.raises(InputError, match="collect"):
        pyepi.read(table.lazy())


def test_text_that_was_kept_from_being_a_formula_comes_back(tmp_path):
    data = pyepi.read(pd.DataFrame({"=er": ["+ve", "-ve", "@home"] * 8, "Class": [0, 1] * 12}))
    pyepi.io.delimited.write_delimited(data, tmp_path / "t.csv")
    assert "'-ve" in (tmp_path / "t.csv").read_text()
    back = pyepi.read(tmp_path / "t.csv")
    assert (back.names, back.labels) == (["=er"], [("+ve", "-ve", "@home")])


def test_another_encoding_is_named(tmp_path):
    table = clinic().replace("York", "Łódź")
    path = as_text(".csv", encoding="cp1250")(table, tmp_path)
    assert "Łódź" in pyepi.read(path, target="died", encoding="windows-1250").labels[1]
    with pytest.raises(InputError, match=r"not UTF-8 text.*--encoding"):
        pyepi.read(path, target="died", encoding="utf-8")


def test_r_row_names_before_ids(tmp_path):
    table = clinic().set_axis(np.arange(90) * 2 + 1)
    table.to_csv(tmp_path / "t.txt", sep=" ", index_label=False, na_rep="NA", quoting=2)
    data = pyepi.read(tmp_path / "t.txt", target="died")
    assert data.checksum == pyepi.read(table, target="died").checksum
    lost = table.assign(subjid=range(90)).to_csv(index=False).replace("grade,", "")
    with pytest.raises(InputError, match="expected 6 values and found 7"):
        pyepi.read(write(tmp_path / "t.csv", [lost]), target="died")


@pytest.mark.parametrize(
    ("head", "row", "target"),
    [
        (["<Phenotype>", "taxa\tdata\tfactor", "Taxa\tsick\tfield"], "P{0}\t{1}\t{2}", "sick"),
        (["<Trait>\tsick\tfield"], "P{0}\t{1}\t{2}", "sick"),
        (["G9 Q9 NA 1"], "F{0} P{0} {1} {2}", "V1"),
        (["Q9 1 2"], "P{0} {1} {2}", "V1"),
        (["eid 20002 31"], "P{0} {1} {2}", "20002"),
    ],
)
def test_the_headers_of_phenotype_files(head, row, target, tmp_path):
    study = Study.draw()
    path = write(
        tmp_path / "p.txt", [*head, *(row.format(i, y, i % 3) for i, y in enumerate(study.y))]
    )
    data = pyepi.read(study.bed(tmp_path), phenotypes=path, target=target)
    np.testing.assert_array_equal(data.y, study.y)
    if len(head) > 1:
        assert set(data.covariate_table("field")["field"]) == {"0", "1", "2"}


BOMBS = {
    "longer than the limit": (b"a,Class\n1,", b"0" * 2**20),
    "values, which is the limit": (b"", b"a," * 2**22 + b"\n"),
    "in only 2 values": (b"a,Class\n", b"x" * 2**21 + b",1\n"),
    "over 16,000,000 rows": (b"a,Class\n", b"0,1\n" * 2**18),
    "empty lines": (b"a,Class\n", b"\n" * 2**20),
}


@pytest.mark.parametrize("message", BOMBS)
def test_a_table_past_a_limit_is_refused_in_little_memory(message, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "COUNT_AT_ROWS", 1000)  # tracing memory slows Python down
    monkeypatch.setattr(text, "MAX_BLANK", 1000)
    head, part = BOMBS[message]
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(head) + gzip.compress(part) * 2000)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message):
            pyepi.read(tmp_path / "t.csv.gz")
        assert tracemalloc.get_traced_memory()[1] < 200e6
    finally:
        tracemalloc.stop()


@pytest.mark.usefixtures("one_process")
@pytest.mark.parametrize("form", ["csv", "xlsx", "parquet", "sav"])
def test_too_many_rows_in_any_format(form, tmp_path, monkeypatch):
    path = FILES[form](clinic(), tmp_path)
    monkeypatch.setattr(limits, "COUNT_AT_ROWS", 10)
    monkeypatch.setattr(limits, "MAX_SAMPLES", 90)
    assert pyepi.read(path, target="died").n_samples == 88
    monkeypatch.setattr(limits, "MAX_SAMPLES", 80)
    with pytest.raises(InputError, match="80 rows"):
        pyepi.read(path, target="died")


PIECES = [
    b"",
    b"\n",
    b"\r",
    b",",
    b";",
    b"\t",
    b" ",
    b'"',
    b"'",
    b"#",
    b"%",
    b"<",
    b"-",
    b"/",
    b":",
]
PIECES += [b"\0", b"\xff", b"1e999", b"-9", b"NA", b"inf", b"1/2/2020", b"{}", "²٣".encode()]


def damaged(content, rng):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 3, 20])):
        at = rng.randrange(min(len(content), rng.choice([60, 1000, len(content)])) + 1)
        piece = rng.choice(PIECES) if rng.random() < 0.7 else rng.randbytes(1)
        content[at : at + rng.choice([len(piece), len(piece), 0, 9])] = piece
    return bytes(content[: rng.randrange(len(content))] if rng.random() < 0.1 else content)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.usefixtures("one_process")
@pytest.mark.parametrize("form", FILES)
def test_damage_gives_only_input_errors(form, tmp_path):
    path, rng = FILES[form](clinic(n=40), tmp_path), random.Random(0)
    whole, refused = path.read_bytes(), 0
    roles = [{}, {"covariates": ["age", "site"]}, {"time": "age", "within": 40}]
    for _ in range(150):
        path.write_bytes(damaged(whole, rng))
        try:
            pyepi.read(path, target="died", **rng.choice(roles))
        except InputError:
            refused += 1
    assert refused


def test_a_library_that_crashes_or_refuses_gives_an_input_error(tmp_path):
    with pytest.raises(InputError, match="it crashed"):
        isolation.in_child(os.abort, crashed="it crashed")
    with pytest.raises(InputError, match=r"not a \.sav file"):
        pyepi.read(write(tmp_path / "t.sav", ["a,b"]))


def test_describe_needs_no_target_and_shows_every_question():
    table = clinic().assign(dose=[*range(10, 99), "much"], size=[*range(1, 90), "<50"])
    with pytest.raises(InputError, match=r"'much' is not a number.*unclear too, such as size"):
        pyepi.read(table, target="died")
    result = pyepi.describe(table.fillna({"age": 999}))
    rows = result.table.set_index("column")
    assert rows.index.tolist() == table.columns.tolist()
    assert rows["role"].tolist() == ["ID", *["searched"] * 6, "unclear", "unclear"]
    assert rows["type"].tolist()[1:5] == ["number", "category", "genotype", "number"]
    age = table["age"].dropna()
    assert rows.loc["age", "values"] == f"from {age.min():g} to {age.max():g}"
    assert rows.loc["age", ["missing", "missing_codes"]].tolist() == [pytest.approx(2 / 90), "999"]
    assert rows.loc["age", "bins"].count(",") == 1
    assert "'<50' could be many" in repr(result)
    assert "S001" not in repr(result)


def test_the_description_is_stored_with_a_result(tmp_path):
    data = pyepi.read(clinic().fillna({"age": -9}), target="died", covariates="age")
    pyepi.save(pyepi.scan(pickle.loads(pickle.dumps(data))), tmp_path / "r.json")
    stored = {each["name"]: each for each in pyepi.load(tmp_path / "r.json").provenance["columns"]}
    assert stored.keys() == set(clinic().columns)
    assert (stored["age"]["role"], stored["age"]["missing_codes"]) == ("covariate", "-9")
    assert stored["died"]["remarks"] == "the case is yes"
    assert pyepi.describe(data).columns["role"] == [stored[n]["role"] for n in clinic().columns]


def test_describe_lists_every_column_of_a_wide_table():
    study = Study.draw(n=30, snps=2100)
    rows = pyepi.describe(study.frame()).table.set_index("column")
    assert rows.index.tolist() == [*study.names, "Class"]
    np.testing.assert_allclose(rows["missing"][:-1], (study.calls < 0).mean(axis=0))


def test_the_describe_command_takes_the_overrides(tmp_path):
    path = str(FILES["csv"](clinic(), tmp_path))
    options = "--type marker=category --levels smoker=yes,no --missing-in grade=3 --target died"
    shown = CliRunner().invoke(main, ["describe", path, *options.split()]).stdout.splitlines()
    assert [line.split("\t")[:4] for line in shown[4:]] == [
        ["marker", "searched", "category", "AA, AG, GG"],
        ["grade", "searched", "number", "0, 1, 2"],
        ["smoker", "searched", "ordered", "yes, no"],
        ["died", "outcome", "category", "no, yes"],
    ]
    wrong = CliRunner().invoke(main, ["describe", path, "--type", "marker"])
    assert "Write --type age=number" in wrong.stderr
