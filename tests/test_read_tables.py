import csv
import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import pyepi
from pyepi import InputError
from pyepi.cli import main
from pyepi.data.bins import cut
from tests.studies import Study, write


def clinic(n=120):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "patient id": [f"P-{i}" for i in range(n)],
            "age": rng.uniform(20, 90, n).round(1),
            "cost": rng.uniform(500, 5000, n).round(2),
            "drug": rng.choice(["none", "low dose", "high dose"], n),
            "snp": rng.choice(["AA", "AG", "GA", "GG"], n),
            "stage": rng.integers(1, 5, n),
            "site": "Leeds",
            "died": rng.choice(["yes", "no"], n),
        }
    )
    table.loc[3, "age"] = table.loc[5, "drug"] = None
    return table


CLINIC = clinic()
CLEAN = CLINIC.to_csv(index=False, lineterminator="\n")


def as_csv(table=CLINIC, **options):
    return table.to_csv(**{"index": False, "lineterminator": "\n"} | options)


def read_text(text, folder, **options):
    (folder / "t.csv").write_bytes(text.encode() if isinstance(text, str) else text)
    return pyepi.read(folder / "t.csv", **{"target": "died"} | options)


def line(number, new):
    lines = CLEAN.splitlines()
    lines[number - 1] = new(lines[number - 1])
    return "\n".join(lines)


def test_the_clinical_treatment(tmp_path):
    data = read_text(CLEAN, tmp_path)
    assert data.names == ["age", "cost", "drug", "snp", "stage"]
    assert data.labels[2:4] == [("high dose", "low dose", "none"), ("AA", "AG", "GG")]
    assert data.n_missing.tolist() == [1, 0, 1, 0, 0]
    assert data.counts[1, :3].sum(axis=1).tolist() == [40, 40, 40]
    np.testing.assert_array_equal(data.y, CLINIC["died"] == "yes")
    assert "like an ID: patient id" in repr(data)
    assert "constant or empty: site" in repr(data)
    np.testing.assert_array_equal(data.covariate_table("age")["age"], CLINIC["age"])
    assert pyepi.read(CLINIC, target="died").checksum == data.checksum


SAVED = {
    "semicolons and decimal commas": as_csv(sep=";", decimal=","),
    "quoted decimal commas": as_csv(decimal=","),
    "thousands": as_csv(CLINIC.assign(cost=CLINIC["cost"].map("{:,.2f}".format))),
    "tabs": as_csv(sep="\t"),
    "bars": as_csv(sep="|"),
    "spaces": as_csv(sep=" ", na_rep="NA"),
    "byte-order mark": "\ufeff" + CLEAN,
    "Excel's CSV": CLEAN.replace("Leeds", "Köln").replace(",", "\xa0,").encode("cp1252"),
    "Excel's Unicode Text": as_csv(sep="\t", lineterminator="\r\n").encode("utf-16"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "quotes": as_csv(quoting=csv.QUOTE_ALL),
    "quotes and spaces": as_csv(quoting=csv.QUOTE_ALL).replace(",", " , "),
    "stray spaces": CLEAN.replace(",", " ,\xa0"),
    "letter case": line(9, str.upper).replace("died", "Died").replace("GA", "g/a"),
    "empty rows": "\n\n" + CLEAN.replace("\nP-7,", "\n\n,,,,,,,\nP-7,") + ",,,,,,,\n\n",
    "title": "Clinic, 2020; all wards\n\n" + CLEAN,
    "padded title": "Clinic,,,,,,,\nExported:,today,,,,,,\n" + CLEAN,
    "separator hint": "sep=;\n" + as_csv(sep=";"),
    "comments": '# a "remark\n#b,c,d,e,f,g,h,i\n' + line(60, lambda s: f"{s}\n# {s}\n#the rest"),
    "header as a comment": "# " + CLEAN,
    "IDs that start with #": CLEAN.replace("P-", "#"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separator in the header": line(1, lambda s: s + ","),
    "pandas index": as_csv(index=True),
    "R row names": as_csv(CLINIC.iloc[:, 1:], index=True, index_label=False),
    "words for missing": as_csv(na_rep="#N/A"),
    "minus nine": as_csv(CLINIC.fillna({"age": -9})),
    "dash": line(5, lambda s: s.replace(",,", ",-,")),
}


@pytest.mark.parametrize("form", SAVED)
def test_another_way_of_saving_changes_nothing(form, tmp_path):
    assert read_text(SAVED[form], tmp_path).checksum == read_text(CLEAN, tmp_path).checksum


BROKEN = {
    "is empty": "\n",
    "no rows of data": CLEAN.splitlines()[0],
    "looks like data": as_csv(header=False),
    "line 50: expected 8 values and found 7": line(50, lambda s: s.rsplit(",", 1)[0]),
    "line 3: expected 8 values and found 9": line(3, lambda s: s.replace(".", ",", 1)),
    "line 2: expected 7 values and found 8": CLEAN.replace("drug,", ""),
    "line 7: a quote is misplaced": line(7, lambda s: '"' + s),
    "2 columns named 'age'": CLEAN.replace("cost", "age"),
    "'P-1' is on line 3 and again on line 4": CLEAN.replace("P-2,", "P-1,"),
    "line 5, column 'age': 'old' is not a number": line(5, lambda s: s.replace(",,", ",old,")),
    "Did you mean 'dead'": CLEAN.replace("died", "dead"),
    "only the class 'yes'": as_csv(CLINIC.assign(died="yes")),
    "line 9, column 'died': no other sample": line(9, lambda s: s + "s"),
    "the limit is 32 classes": as_csv(CLINIC.assign(died=CLINIC["patient id"])),
    "may mark decimals or thousands": "n;died\n1,234;yes\n987;no\n",
    "no column to search": as_csv(CLINIC[["site", "died"]]),
}


@pytest.mark.parametrize("message", BROKEN)
def test_a_broken_table_is_refused_with_the_cause(message, tmp_path):
    with pytest.raises(InputError, match=re.escape(message)):
        read_text(BROKEN[message], tmp_path)


def test_the_decimal_mark_can_be_given(tmp_path):
    text = "n;died\n1,234;yes\n987;no\n"
    assert read_text(text, tmp_path, decimal=",").labels == [("1.234", "987")]
    assert read_text(text, tmp_path, decimal=".").labels == [("987", "1234")]


@pytest.mark.parametrize("absent", ["-1", "-9", "?", "", "NA"])
def test_missing_genotypes_are_never_a_level(absent, tmp_path):
    study = Study.draw()
    data = read_text(as_csv(study.frame(["0", "1", "2", absent])), tmp_path, target=None)
    np.testing.assert_array_equal(data.codes(), study.codes)
    centred = read_text(as_csv(study.frame(["-1", "0", "1", "NA"])), tmp_path, target=None)
    np.testing.assert_array_equal(centred.codes(), study.codes)


def test_choosing_binning_and_missing():
    data = pyepi.read(
        CLINIC,
        target="died",
        columns=["stage", "AGE", "cost", "drug"],
        covariates="cost",
        bins={"age": [40, 65.5], "stage": 2},
        missing="none",
        missing_level=True,
    )
    assert data.names == ["age", "cost", "drug", "stage"]
    assert data.labels[0] == ("<=40", "(40, 65.5]", ">65.5", "missing")
    assert data.labels[2] == ("high dose", "low dose", "missing")
    expected = np.where(CLINIC["age"].isna(), 3, np.digitize(CLINIC["age"], [40, 65.5], right=True))
    np.testing.assert_array_equal(data.codes([0])[0], expected)
    np.testing.assert_array_equal(data.covariates["cost"], CLINIC["cost"])
    other = pyepi.read(CLINIC, target="died", exclude=["snp", "drug"], categorical="cost", bins=5)
    assert other.n_levels.tolist() == [5, 120, 4]
    with pytest.raises(InputError, match="the limit is 255"):
        pyepi.read(clinic(300), target="died", categorical="cost")
    with pytest.raises(InputError, match="rising numbers"):
        pyepi.read(CLINIC, target="died", bins={"age": [60, 40]})


def test_bins_never_depend_on_the_outcome():
    swapped = CLINIC.assign(died=CLINIC["age"] > 33)
    assert pyepi.read(swapped, target="died").labels == pyepi.read(CLINIC, target="died").labels


@given(st.lists(st.integers(0, 30), min_size=1), st.integers(2, 6))
def test_equal_frequency_bins_are_ordered_and_never_empty(values, bins):
    values = np.sort(np.array(values, float))
    places, labels = cut(values, bins, "x")
    assert (np.diff(places) >= 0).all()
    assert set(places) == set(range(len(labels)))
    assert min(2, len(set(values))) <= len(labels) <= bins
    if len(set(values)) == len(values) >= bins:
        assert np.ptp(np.bincount(places)) <= 1


def test_targets():
    assert pyepi.read(CLINIC, target="cost", bins={"cost": 2}).class_sizes.tolist() == [60, 60]
    late = pyepi.read(CLINIC, target="stage", case=[3, 4])
    np.testing.assert_array_equal(late.y, CLINIC["stage"] > 2)
    assert late.classes == ("1 or 2", "3 or 4")
    three = CLINIC.assign(died=CLINIC["stage"] % 3)
    assert pyepi.read(three, target="died").n_classes == 3
    plink = three.rename(columns={"patient id": "IID"})
    assert pyepi.read(plink, target="died").classes == ("control", "case")
    assert pyepi.read(plink, target="died", categorical="died").n_classes == 3
    unsure = CLINIC.assign(died=["Unknown", "case", "control"] * 40)
    assert pyepi.read(unsure, target="died").classes == ("control", "case")


def test_survival():
    rows = [
        ("disease", 59, 1),
        ("disease", 60, 1),
        ("disease", 61, 0),
        ("other", 59, None),
        ("other", 61, 0),
        ("alive", 59, None),
        ("alive", 60, 0),
        (None, 61, 0),
        (None, 59, None),
        ("disease", None, None),
    ]
    table = pd.DataFrame(rows, columns=["status", "months", "y"]).assign(relapse=[0, 1] * 5)
    options = {"target": "status", "time": "months", "within": 60, "exclude": "y"}
    data = pyepi.read(table, case="Disease", **options)
    assert data.y.tolist() == table["y"].dropna().tolist()
    assert data.names == ["relapse"]
    assert "--exclude them: relapse" in repr(data)
    with pytest.raises(InputError, match="which value is the event"):
        pyepi.read(table, **options)


def test_columns_of_a_second_table():
    second = CLINIC[["patient id", "cost", "died"]][::-1]
    first = CLINIC.drop(columns=["cost", "died"])
    data = pyepi.read(first, phenotypes=second, target="died", columns=["age", "cost"])
    assert data.checksum == pyepi.read(CLINIC, target="died", columns=["age", "cost"]).checksum


def test_frames_with_nullable_and_categorical_columns():
    nullable = CLINIC.convert_dtypes().astype({"drug": "category"}).set_index("patient id")
    data = pyepi.read(nullable, target="died")
    assert data.checksum == pyepi.read(CLINIC, target="died").checksum
    assert data.samples == CLINIC["patient id"].tolist()


def test_worksheets(tmp_path):
    path = tmp_path / "t.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Read me": ["a", "b", "c"]}).to_excel(book, sheet_name="notes", index=False)
        CLINIC.to_excel(book, sheet_name="all", index=False, startrow=2, startcol=1)
    assert pyepi.read(path, target="died").checksum == pyepi.read(CLINIC, target="died").checksum
    with pd.ExcelWriter(path, mode="a") as book:
        CLINIC[:60].to_excel(book, sheet_name="half", index=False)
    with pytest.raises(InputError, match="--worksheet: all, half"):
        pyepi.read(path, target="died")
    assert pyepi.read(path, target="died", worksheet="half").n_samples == 60


def test_the_command_line_passes_every_option(tmp_path):
    path = write(tmp_path / "t.csv", [CLEAN])
    names = write(tmp_path / "names.txt", ["age", "cost", "drug", "snp", "stage"])
    options = f"--target stage --case 4 --columns @{names} --exclude snp,drug --bin 2 --cut age=50"
    result = CliRunner().invoke(main, ["scan", str(path), *options.split()])
    assert result.exit_code == 0
    assert "age (at 50), cost (at" in result.stderr
    assert result.stdout.splitlines()[1].startswith("age,cost\t119")
    wrong = CliRunner().invoke(main, ["scan", str(path), "--cut", "50"])
    assert "--cut age=40,55,70" in wrong.stderr


def test_public_tables_equal_pandas(public_data):
    paths = [
        *public_data.glob("rebate_benchmark/*/01.txt.gz"),
        *public_data.glob("bn/[ac]*[amd].txt"),
    ]
    assert len(paths) > 15
    for path in (path for path in paths if "continuous" not in str(path)):
        table = pd.read_csv(path, sep=r"\s+")
        data = pyepi.read(path, target=table.columns[-1])
        np.testing.assert_array_equal(data.y, pd.factorize(table.iloc[:, -1], sort=True)[0])
        for name, labels, codes in zip(data.names, data.labels, data.codes(), strict=True):
            values = np.array([*labels, "nan"], float)[np.minimum(codes, len(labels))]
            np.testing.assert_array_equal(values, table[name])
        assert all(table[name].nunique() < 2 for name in set(table.columns[:-1]) - set(data.names))


def test_public_arff_equals_scipy(public_data):
    from scipy.io.arff import loadarff

    for name in ("vote", "breast-cancer", "weather.nominal"):
        path = public_data / f"formats/arff/{name}.arff"
        data, rows = pyepi.read(path), loadarff(path)[0].tolist()
        for j, (labels, codes) in enumerate(zip(data.labels, data.codes(), strict=True)):
            ours = np.array([*labels, "?"])[np.minimum(codes, len(labels))]
            assert ours.tolist() == [row[j].decode().strip("'") for row in rows]


@pytest.mark.parametrize(
    ("file", "status", "months", "pair"),
    [
        (
            "brca_metabric_clinical_data.tsv",
            "Patient's Vital Status",
            "Overall Survival (Months)",
            ["Hormone Therapy", "Inferred Menopausal State"],
        ),
        (
            "old_release/data_clinical_patient.txt",
            "VITAL_STATUS",
            "OS_MONTHS",
            ["HORMONE_THERAPY", "INFERRED_MENOPAUSAL_STATE"],
        ),
    ],
)
def test_metabric(file, status, months, pair, public_data):
    path = public_data / "metabric" / file
    data = pyepi.read(path, target=status, case="Died of Disease", time=months, within=120)
    assert data.n_samples == pytest.approx(1467, abs=2)
    assert pyepi.score(data, pair).interaction_power == pytest.approx(0.99, abs=0.01)


def test_asthma_needs_only_its_target(public_data):
    path = public_data / "asthma/asthma.csv"
    result = CliRunner().invoke(main, ["exhaustive-igain", str(path), "--target", "casecontrol"])
    assert result.exit_code == 0
    assert "1,578 samples (0: 1,238, 1: 340), 56 variables" in result.stderr
