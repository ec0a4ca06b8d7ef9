"""Rows that belong together: one person's visits, and matched sets."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import pyepi
from pyepi import InputError
from pyepi.cli import main
from tests.studies import Study


def visits(name="patient_id", sizes=(4,) * 30):
    rng = np.random.default_rng(0)
    who = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    table = pd.DataFrame(rng.integers(2, size=(len(who), 3)), columns=["a", "b", "c"])
    return table.assign(**{name: [f"P{i}" for i in who]}, Class=who % 2)


def matched(name, controls=(1,) * 40):
    rng = np.random.default_rng(1)
    sets = np.repeat(np.arange(len(controls)), np.add(controls, 1))
    table = pd.DataFrame(rng.integers(3, size=(len(sets), 3)), columns=["a", "b", "c"])
    table = table.assign(**{name: 100 + sets}, Class=(np.diff(sets, prepend=-1) > 0).astype(int))
    return table.sample(frac=1, random_state=0, ignore_index=True)


def assert_clustered_by(data, values):
    codes = data.annotations.clusters.codes
    np.testing.assert_array_equal(pd.factorize(codes)[0], pd.factorize(np.array(values))[0])


@pytest.mark.parametrize("name", ["patient_id", "USUBJID", "Subject", "id", "pid", "IID", "anonID"])
@pytest.mark.parametrize("sizes", [(4,) * 30, (1, 2, 9, 3) * 8, (1,) * 60 + (2,) * 3, (25,) * 14])
def test_a_repeated_id_gives_the_clusters(name, sizes):
    table = visits(name, sizes)
    data = pyepi.read(table, covariates=["c", name])
    assert_clustered_by(data, table[name])
    assert (data.names, list(data.covariates)) == (["a", "b"], ["c"])
    assert f"same {name} are taken as one person: {len(sizes)} clusters" in repr(data)


@pytest.mark.parametrize("repeats", [1, 2])
def test_a_slip_in_the_ids_is_refused(repeats):
    table = visits(sizes=(1,) * 60 + (2,) * repeats)
    with pytest.raises(InputError, match=r"and again on line .*--cluster"):
        pyepi.read(table)
    assert_clustered_by(pyepi.read(table, cluster="patient_id"), table["patient_id"])
    with_samples = table.assign(sample_id=[f"S{i}" for i in table.index])
    assert_clustered_by(pyepi.read(with_samples), table["patient_id"])


@pytest.mark.parametrize("more", [{}, {"visit_id": lambda t: t.index + 500}])
@pytest.mark.parametrize("rows", [2, 6])
def test_a_second_table_has_one_row_a_person(more, rows):
    table = visits(sizes=(rows,) * 30).assign(**more)
    people = table.drop_duplicates("patient_id")[["patient_id", "Class"]][::-1]
    data = pyepi.read(table.drop(columns="Class"), phenotypes=people)
    assert data.checksum == pyepi.read(table).checksum
    assert_clustered_by(data, table["patient_id"])
    fewer = pyepi.read(table[table.columns[:5]], exclude_samples=["P0", "P1"])
    assert fewer.n_samples == 28 * rows


@pytest.mark.parametrize("name", ["matched_set", "Match ID", "pair", "set_id", "subclass", "v7"])
@pytest.mark.parametrize("controls", [(1,) * 40, (4,) * 25, (1, 2, 3) * 10, (1,) * 600])
def test_matched_sets_are_found(name, controls):
    table = matched(name, controls)
    data = pyepi.read(table)
    assert data.names == ["a", "b", "c"]
    assert_clustered_by(data, table[name])
    assert "one matched set" in repr(data)


def test_names_that_repeat_with_their_outcome_are_people():
    table = visits("pseudonym", (3,) * 70)
    assert_clustered_by(pyepi.read(table), table["pseudonym"])
    assert pyepi.read(table.assign(Class=table["a"] ^ table["b"])).annotations.clusters is None


def test_columns_that_only_look_like_clusters():
    rng = np.random.default_rng(2)
    table = pd.DataFrame(
        {
            "age": rng.integers(20, 80, 160),
            "set": rng.choice(["train", "test"], 160),
            "stratum": rng.integers(8, size=160),
            "pid": rng.integers(7, size=160),
            "patient": rng.choice(["in", "out"], 160),
            "site_id": rng.integers(20, size=160),
            "Class": np.arange(160) % 2,
        }
    )
    data = pyepi.read(table)
    assert data.annotations.clusters is None
    assert data.names == list(table.columns[:-2])
    assert pyepi.read(matched("age")).annotations.clusters is None
    assert "v7" in pyepi.read(matched("v7"), bins={"v7": 2}).names
    families = table.assign(FID=table.index // 16, IID=table.index % 16)
    assert pyepi.read(families).annotations.clusters is None


@pytest.mark.parametrize("option", ["phenotypes", "covariate_file"])
@pytest.mark.parametrize("name", ["match_id", "group"])
def test_sets_beside_a_genotype_file(option, name, tmp_path):
    study = Study.draw(n=120)
    sets = pd.Series(study.y).groupby(study.y).cumcount()
    table = pd.DataFrame({"IID": study.ids, name: sets, "age": np.arange(120) % 17 + 0.5})
    if option == "phenotypes":
        table["Class"] = study.y
    data = pyepi.read(study.bed(tmp_path), **{option: table[::-1]})
    assert_clustered_by(data, sets)
    assert data.covariates is None or list(data.covariates) == ["age"]


def test_nested_groups_give_the_outer_and_crossed_ones_a_question():
    table = visits()
    number = table["patient_id"].str[1:].astype(int)
    data = pyepi.read(table.assign(pair_id=number // 2))
    assert_clustered_by(data, number // 2)
    assert data.names == ["a", "b", "c"]
    with pytest.raises(InputError, match="in different ways"):
        pyepi.read(table.assign(pair_id=table.index // 2))


def test_clusters_follow_the_rows_of_a_survival_outcome():
    table = visits().assign(t=np.arange(120) % 10 + 0.5)
    table.loc[:4, "t"] = np.nan
    data = pyepi.read(table, time="t", within=5)
    assert_clustered_by(data.everyone, table["patient_id"][5:])
    assert_clustered_by(data, table.query("t > 5 or (t < 5 and Class == 1)")["patient_id"])


def test_the_command_line_names_the_column_or_none(tmp_path):
    visits("ward").assign(id=lambda t: t["ward"]).to_csv(tmp_path / "t.csv", index=False)

    def said(*options):
        return CliRunner().invoke(main, ["scan", str(tmp_path / "t.csv"), *options]).stderr

    assert "same ward are taken as one cluster" in said("--cluster", "ward")
    assert "Rows with the same" not in said("--no-cluster")
    assert "120 samples" in said("--no-cluster")
    assert "Did you mean 'ward'" in said("--cluster", "wart")


def test_several_samples_on_one_line_of_a_list_are_refused():
    table = pd.DataFrame({"id": [f"S{i}" for i in range(40)], "x": [0, 1] * 20})
    table["y"] = [0, 0, 1, 1] * 10
    with pytest.raises(pyepi.InputError, match="several on one line: S1, S2, S3"):
        pyepi.read(table, target="y", exclude_samples="S1,S2,S3")
    assert pyepi.read(table, target="y", exclude_samples=["S1 S1", "S2 S2"]).n_samples == 38
