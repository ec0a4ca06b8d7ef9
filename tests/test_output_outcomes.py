"""A measured outcome and survival read back as they were written, or are refused."""

import shlex
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import pyepi
from pyepi import InputError
from pyepi.cli import main
from pyepi.io import bed_writer, outcome_columns
from pyepi.io.bed import write_bed
from pyepi.io.delimited import write_delimited
from tests.test_read_genotypes import PLINK

N = 150
FILES = ["t.bed", "t.tsv", "t.csv.gz"]
NORMAL = np.random.default_rng(0).normal(size=N)
MEASUREMENTS = {
    "every digit": NORMAL,
    "huge and tiny": NORMAL * 10.0 ** np.arange(-N // 2, N // 2),
    "zeros, ones and twos": np.r_[0, 1, 2, 0, np.arange(4, N)],
    "like a code": np.r_[999, 999, 50 + NORMAL[2:]],
    "a short scale": np.arange(N) % 5,
}


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def cohort(**columns):
    genotypes = np.random.default_rng(1).binomial(2, 0.4, (N, 4))
    ids = [f"p{i}" for i in range(N)]
    return pd.DataFrame(genotypes).add_prefix("rs").assign(id=ids, **columns)


def with_ldl(values):
    data = pyepi.read(cohort(ldl=values), target="ldl", types={"ldl": "number"})
    return data.with_target(values.astype(float))  # `read` keeps 15 digits of a DataFrame's numbers


def trial():
    months = np.r_[0, np.random.default_rng(2).exponential(12, N - 1)]
    return cohort(state=np.where(NORMAL > 0, "dead", "alive"), months=months)


def round_trip(data, name):
    if name.endswith(".bed"):
        write_bed(data, name)
        return pyepi.read(name, **bed_writer.read_options(data, Path(name)))
    write_delimited(data, name)
    return pyepi.read(name, **outcome_columns.read_options(data))


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("kind", MEASUREMENTS)
def test_a_measurement_reads_back_the_same(name, kind):
    data = with_ldl(MEASUREMENTS[kind])
    back = round_trip(data, name)
    assert (back.checksum, back.samples) == (data.checksum, data.samples)


def test_a_workbook_holds_measurements_as_numbers():
    data = with_ldl(NORMAL)
    np.testing.assert_allclose(round_trip(data, "t.xlsx").y, data.y, rtol=1e-14)
    assert pd.read_excel("t.xlsx", engine="openpyxl", dtype=object).ldl.map(type).eq(float).all()


@pytest.mark.parametrize(
    ("values", "reason"),
    [(np.r_[-9, 5 * NORMAL[1:]], "means missing"), (np.arange(N) % 3, "always 0, 1 or 2")],
)
def test_what_plink_would_misread_goes_only_in_a_table(values, reason, tmp_path):
    data = with_ldl(values)
    with pytest.raises(InputError, match=reason):
        write_bed(data, "t.bed")
    assert not list(tmp_path.iterdir())
    assert round_trip(data, "t.tsv").checksum == data.checksum


@pytest.mark.skipif(not PLINK, reason="needs PLINK 1.9")
def test_plink_reads_the_measurement():
    values = MEASUREMENTS["zeros, ones and twos"]
    write_bed(with_ldl(values), "t")
    words = ["--bfile", "t", "--allow-no-sex", "--make-just-fam", "--memory", "256", "--out", "p"]
    subprocess.run([PLINK, *words], capture_output=True, check=True)
    np.testing.assert_array_equal(np.loadtxt("p.fam", usecols=5), values)


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("within", [None, 10])
def test_survival_reads_back_with_everyone(name, within):
    data = pyepi.read(trial(), target="state", time="months", within=within)
    back = round_trip(data, name)
    assert (back.checksum, back.samples) == (data.checksum, data.samples)
    if within:
        assert data.n_samples < back.everyone.n_samples == N
        assert back.everyone.checksum == data.everyone.checksum


def test_events_without_their_times_do_not_pass_for_cases():
    write_bed(pyepi.read(trial(), target="state", time="months"), "t")
    with pytest.raises(InputError, match="--phenotypes"):
        pyepi.read("t.bed")


def test_a_heading_is_not_used_twice():
    data = pyepi.read(trial().rename(columns={"rs0": "time"}), target="state", time="months")
    with pytest.raises(InputError, match="named 'time'"):
        write_delimited(data, "t.tsv")
    with pytest.raises(InputError, match="another name"):
        write_delimited(data.take(columns=[1]), "t.tsv", target="time")


@pytest.mark.parametrize("name", ["clean.bed", "clean.csv"])
def test_qc_saves_survival_and_says_how_to_read_it(name):
    def run(line):
        return CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)

    trial().to_csv("trial.csv", index=False)
    given = "trial.csv --target state --time months --within 10"
    said = run(f"qc {given} --save {name}").stderr.partition("Read it as:")[2]
    run(f"describe {given} -o before.json")
    run(f"describe {said} -o after.json")
    before, after = pyepi.load("before.json"), pyepi.load("after.json")
    assert after.provenance["checksum"] == before.provenance["checksum"]
    assert after.table.set_index("column").role[["event", "time"]].tolist() == ["outcome", "time"]
    Path("mine.survival.tsv").write_text("mine")
    assert "would overwrite mine.survival.tsv" in run(f"qc {given} --save mine.bed").stderr
