"""The command line as a user meets it."""

import io
import os
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest
from click.testing import CliRunner

import pyepi
from pyepi import _ext
from pyepi.cli import main


@pytest.fixture(autouse=True)
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    simulation = pyepi.simulate.sample(pyepi.simulate.xor(), cases=300, controls=300, snps=30)
    pyepi.simulate.write(simulation, "study.bed")
    pyepi.simulate.write(simulation, "table.csv")
    return simulation


def run(line):
    return CliRunner().invoke(main, line.split(), catch_exceptions=False)


def table(text):
    return pd.read_csv(io.StringIO(text), sep="\t")


@pytest.mark.parametrize(
    "line",
    ["exhaustive-igain", "scan --statistic BOOST", "mbs-igain", "mbs", "regal", "leap", "mdr"],
)
def test_the_table_goes_to_standard_output_and_the_messages_do_not(study, line):
    result = run(f"{line} study.bed")
    best = table(result.stdout).iloc[0]
    assert (set(best.variables.split(",")), best.evidence) == (
        {*study.truth.sets[0]},
        "interaction",
    )
    assert "600 samples" in result.stderr
    assert "Found 1 interaction" in result.stderr
    assert run(f"{line} table.csv --target status -q").output == result.stdout


def test_a_search_announces_its_size():
    assert "Searching 4,495 sets: under a second" in run("exhaustive-igain study.bed").stderr


def test_lists_of_variables_and_the_score_of_one_set(tmp_path):
    (tmp_path / "some.txt").write_text("snp2\n\nsnp3\n")
    found = table(run("scan study.bed --variables snp1 --against @some.txt").stdout)
    assert set(found.variables) == {"snp1,snp2", "snp1,snp3"}
    one = table(run(f"score study.bed --variables {found.variables[0]}").stdout)
    assert one.g2[0] == found.score[0]


def test_shards_merge():
    for index in (1, 2):
        assert run(f"scan study.bed --shard {index}/2 --out {index}.json").exit_code == 0
    assert run("merge 2.json 1.json").stdout == run("scan study.bed").stdout


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("scan absent.bed", "absent.bed"),
        ("scan table.csv --target statsu", "Did you mean 'status'"),
        ("scan study.bed --order 0", "from 1 to 8"),
        ("scan study.bed --order 3 --statistic boost", "BOOST is for pairs"),
        ("scan study.bed --variables snp1,snp99", "no variable 'snp99'"),
        ("scan study.bed --variables snp1", "Sets of 2 need as many"),
        ("scan study.bed --prior 1,2", "3 positive numbers"),
        ("scan study.bed --threads 0", "threads must be"),
        ("scan study.bed --alpha nan", "alpha must be"),
        ("scan study.bed --out absent/hits.tsv", "does not exist"),
        ("scan study.bed --out study.fam", "would overwrite your data"),
        ("scan table.csv --target status --out ./table.csv", "would overwrite your data"),
        ("scan study.bed --checkpoint study.fam", "not a pyepi checkpoint"),
        ("scan study.bed --checkpoint a.json --out a.json", "a file each"),
        ("scan study.bed --shard 1/2", "Add --out NAME.json"),
        ("scan study.bed --shard 0/2 --out a.json", "from 1 to 2"),
        ("scan study.bed --shard two --out a.json", "3/10"),
        ("scan study.bed --exclude @table.csv -o table.csv", "would overwrite"),
        ("scan study.bed --variables @table.csv -o table.csv", "would overwrite"),
        ("merge table.csv", "not a pyepi result"),
    ],
)
def test_a_mistake_gets_a_plain_message_before_the_search(line, message):
    result = run(line)
    assert result.exit_code != 0
    assert message in result.stderr
    assert "Searching" not in result.stderr
    assert result.stdout == ""


def test_names_stay_text_in_a_spreadsheet_and_in_a_notebook(study):
    frame = pd.DataFrame(study.data.codes(range(2)).T, columns=["=1+1", "<b>x</b>"])
    frame.assign(status=study.data.y).to_csv("odd.csv", index=False)
    assert "\n'=1+1\t" in run("scan odd.csv --target status --order 1").stdout
    assert "<b>" not in pyepi.scan(pyepi.Dataset(frame, study.data.y))._repr_html_()


def test_info_shows_the_back_end(back_end, monkeypatch):
    assert f"back end: {back_end} " in run("info").stdout
    monkeypatch.setenv("PYEPI_SIMD", "mmx")
    assert f"runs only: {', '.join(_ext.available())}" in run("info").stderr


@pytest.mark.parametrize(
    ("line", "absent"), [("--help", "numpy"), ("scan study.bed", "pandas|scipy|matplotlib")]
)
def test_heavy_libraries_load_only_when_needed(line, absent):
    command = [sys.executable, "-X", "importtime", "-m", "pyepi", *line.split()]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rsplit("|")[-1].strip() for line in imports.splitlines()}
    assert "click" in loaded
    assert not loaded & set(absent.split("|"))


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_ctrl_c_ends_a_search_of_hours():
    pyepi.simulate.write(pyepi.simulate.sample(None, snps=2000), "wide.bed")
    command = [sys.executable, "-m", "pyepi", "scan", "wide.bed", "--order", "4"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            next(line for line in process.stderr if line.startswith("Searching"))
            time.sleep(0.2)
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 130
            assert process.stderr.read().strip() == "Stopped."
        finally:
            process.kill()
