import json
import math
import os
import shlex
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.special import expit

import pyepi
from benchmarks.shared import confounders
from pyepi import Dataset, InputError, simulate
from pyepi.cli import main
from pyepi.inference.adjustment import Adjustment
from pyepi.inference.background import fit_background
from pyepi.study import folder, pipeline
from pyepi.study.plan import make_plan


def run(data, **options):
    return pyepi.run_study(data, **{"budget": 0.02, "threads": 1} | options)


def interactions(study):
    rows = zip(study.columns["variables"], study.columns["evidence"], strict=True)
    return [set(names) for names, evidence in rows if evidence == "interaction"]


def plan_of(data, budget, max_order):
    return make_plan(data, fit_background(data, Adjustment(bare=True)), budget, max_order)


def refuse_to_search(monkeypatch):
    monkeypatch.setattr(pipeline, "run_searches", lambda *_: pytest.fail("The search began."))


@pytest.fixture(scope="module")
def xor():
    return simulate.sample(simulate.xor(), cases=150, snps=20)


@pytest.mark.parametrize("budget", [0.01, 0.3, 10])
def test_the_plan_keeps_to_its_budget_and_to_five_percent(budget):
    data = simulate.sample(None, cases=1000, snps=20_000).data
    plan = plan_of(data, budget, 5)
    searches = [step for step in plan.steps if step.order > 1]
    assert sum(step.seconds for step in searches) <= 60 * budget
    assert (searches[0].sets == math.comb(20_000, 2)) == (budget > 0.01)
    rows = plan.shares.columns()
    levels = 10 ** np.array(rows["log10_threshold"])
    assert np.dot(rows["tests"], levels) == pytest.approx(0.05)
    saved = np.divide(rows["tests"], [float(math.comb(20_000, size)) for size in rows["size"]])
    assert (saved > 0.85).all()
    assert (saved <= 1).all()


def test_the_budget_that_a_gap_names_closes_it():
    data = simulate.sample(None, cases=500, snps=3000).data
    gap = plan_of(data, 0.5, 5).gaps[0]
    needed = int(gap.split("A budget of ")[1].split()[0])
    assert "triples" not in " ".join(plan_of(data, needed, 5).gaps)
    assert "triples" in " ".join(plan_of(data, needed - 1, 5).gaps)


def test_nothing_depends_on_threads_back_end_or_order(monkeypatch):
    model = simulate.five_interactions()
    data = simulate.sample(model, cases=400, snps=150, missing=0.01).data
    rng = np.random.default_rng(0)
    shuffled = data.take(columns=rng.permutation(150), rows=rng.permutation(800))
    first = run(data, max_order=4, budget=0.06)
    monkeypatch.setenv("PYEPI_SIMD", "baseline")
    second = run(shuffled, max_order=4, budget=0.06, threads=2)
    assert "cooling" in first.details
    assert len(first) > 0
    pd.testing.assert_frame_equal(first.plan, second.plan)
    pd.testing.assert_frame_equal(first.hits, second.hits, rtol=1e-4)


@pytest.mark.parametrize("make", ["noise", "additive", "mixture", "haplotype"])
def test_confounders_give_no_interaction(make):
    studies = [run(getattr(confounders, make)(seed), max_order=2) for seed in range(2)]
    assert not any(map(interactions, studies))
    assert any(map(len, studies)) == (make in ("additive", "haplotype"))


@pytest.mark.parametrize("members", [(0, 5), (5, 6), (0, 5, 6), (0, 1, 6), (5, 6, 7)])
def test_strong_main_effects_crowd_out_no_interaction(members):
    rng = np.random.default_rng(0)
    X = rng.binomial(2, 0.5, (4000, 150))
    parity = X[:, members].sum(1) % 2
    y = rng.random(4000) < expit(1.3 * (X[:, :3].sum(1) - 3) + parity - 0.5)
    study = run(Dataset(X, y), max_order=3, budget=0.1)
    assert interactions(study) == [{f"X{i}" for i in members}]


def test_the_proxies_of_one_pair_hide_no_other():
    rng = np.random.default_rng(0)
    X = rng.binomial(2, 0.5, (2000, 4))
    y = rng.random(2000) < expit(2 * (X[:, :2].sum(1) % 2) + X[:, 2:].sum(1) % 2 - 1.5)
    proxies = np.repeat(X[:, :2], 20, axis=1)
    proxies = np.where(rng.random(proxies.shape) < 0.03, rng.integers(3, size=(2000, 40)), proxies)
    study = run(Dataset(np.c_[X, proxies], y), max_order=2, pcs=0)
    assert len(interactions(study)) == 2
    assert {"X2", "X3"} in interactions(study)


def test_a_variable_with_many_levels_hides_no_pair():
    rng = np.random.default_rng(0)
    X = np.c_[rng.integers(2, size=(1000, 2100)), rng.integers(80, size=1000)]
    y = rng.random(1000) < 0.38 + 0.24 * (X[:, 0] ^ X[:, 1])
    assert interactions(run(Dataset(X, y), max_order=2, budget=1)) == [{"X0", "X1"}]


def test_an_interaction_too_large_to_refit_is_still_named():
    X = np.random.default_rng(0).integers(40, size=(20_000, 2))
    y = np.random.default_rng(1).random(20_000) < 0.3 + 0.4 * (X.sum(1) % 2)
    assert interactions(run(Dataset(X, y))) == [{"X0", "X1"}]  # its own table is enough
    data = Dataset(X, y, covariates=pd.DataFrame({"z": np.arange(20_000) % 2}))
    assert "too many cells to refit: X0 × X1." in run(data).summary


def test_a_small_budget_still_finds_a_pair_with_a_weak_main_effect():
    data, truth = simulate.sample(simulate.weak_main(heritability=0.1), cases=800, snps=8000)
    study = run(data, budget=0.001, pcs=0, max_order=2)
    assert "Not all pairs" in study.summary
    assert interactions(study) == [set(truth.variables)]


def test_covariates_follow_their_samples_through_qc():
    rng = np.random.default_rng(0)
    site = np.arange(900) % 2
    X = rng.binomial(2, 0.3, (900, 15)).astype(float)
    X[:, 0], X[:30, 1:] = rng.binomial(2, 0.2 + 0.3 * site), np.nan
    data = Dataset(X, rng.random(900) < 0.25 + 0.5 * site)
    assert run(data, qc=True, max_order=2).columns["variables"] == [("X0",)]
    study = run(data, qc=True, max_order=2, covariates=pd.DataFrame({"site": site}))
    assert (len(study), study.provenance["analysed"]["samples"]) == (0, 870)


def test_grades_are_not_taken_for_genotypes():
    X = np.random.default_rng(0).choice(3, (400, 5), p=[0.45, 0.1, 0.45])
    study = run(Dataset(X, X[:, 0] == X[:, 1]))
    assert {"X0", "X1"} in interactions(study)


def test_a_variable_that_restates_the_outcome_is_pointed_out():
    X = np.random.default_rng(0).integers(2, size=(100, 3))
    assert "read off X1." in run(Dataset(X, X[:, 1])).summary


@pytest.mark.parametrize(
    ("X", "y"),
    [
        ([[0], [1]], [0, 1]),
        ([[0, 1, 5], [1, 0, 5], [1, 1, 5], [0, None, 5]], [0, 1, 2, 0]),
        ([[0, None, None], [1, None, None], [None, 0, None], [None, 1, None]], [0, 1, 0, 1]),
    ],
)
def test_tiny_data_end_in_a_report(X, y, tmp_path):
    assert len(run(Dataset(X, y), out=tmp_path)) == 0
    assert "No interaction and no association" in (tmp_path / "report.html").read_text("utf-8")


def test_the_bootstrap_is_an_option(xor):
    assert "p_interaction_bootstrap" not in run(xor.data).columns
    study = run(xor.data, permutations=19, max_order=2)
    assert study.columns["p_interaction_bootstrap"][0] == pytest.approx(0.05)


def test_the_folder_loads_back_whole_and_replicates(xor, tmp_path):
    study = run(xor.data, out=tmp_path / "s")
    assert [path.name for path in tmp_path.iterdir()] == ["s"]
    written = {path.name for path in (tmp_path / "s").iterdir()}
    assert written == {*folder.FILES} - {"findings.subgroups.tsv"}
    loaded = pyepi.load(tmp_path / "s/study.json")
    assert (loaded.summary, loaded.provenance) == (study.summary, study.provenance)
    for name in ("table", "hits", "cells", "singles", "plan", "qc"):
        pd.testing.assert_frame_equal(*(getattr(s, name) for s in (loaded, study)), False)
    pyepi.report.write_report(loaded, tmp_path / "again.html")
    assert (tmp_path / "again.html").read_bytes() == (tmp_path / "s/report.html").read_bytes()
    for hits in (loaded, tmp_path / "s/findings.tsv"):
        assert pyepi.replicate(xor.data, hits).columns["verdict"] == ["replicated"]


def test_only_an_earlier_study_is_replaced_and_only_if_asked(xor, tmp_path, monkeypatch):
    (tmp_path / "notes.txt").write_text("mine")
    run(xor.data, out=tmp_path)
    run(xor.data, out=tmp_path, seed=1, overwrite=True)
    assert pyepi.load(tmp_path / "study.json").provenance["options"]["seed"] == 1
    assert (tmp_path / "notes.txt").read_text() == "mine"
    refuse_to_search(monkeypatch)
    with pytest.raises(InputError, match="earlier study"):
        run(xor.data, out=tmp_path)
    (tmp_path / "study.json").write_text(json.dumps({"mine": 1}))
    with pytest.raises(InputError, match="would overwrite"):
        run(xor.data, out=tmp_path, overwrite=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"out": "file/within"}, "not a folder"),
        ({"out": "file"}, "not a folder"),
        ({"covariates": ["age"]}, "no column 'age'"),
        ({"pcs": 50}, "Ask for fewer"),
        ({"minutes": 1}, "not both"),
        ({"budget": 0}, "budget"),
        ({"max_order": 6}, "max_order"),
        ({"qc": {"mafs": 0.1}}, "mafs"),
    ],
)
def test_mistakes_are_refused_before_the_search(options, message, xor, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("file").touch()
    refuse_to_search(monkeypatch)
    with pytest.raises(InputError, match=message):
        run(xor.data, **options)


def test_the_tables_outlive_an_interrupted_report(xor, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    out = tmp_path / "new/parents/s"
    run(xor.data, out=out)
    monkeypatch.setattr(folder, "write_report", interrupt)
    with pytest.raises(KeyboardInterrupt, match="The tables are in"):
        run(xor.data, out=out, seed=1, overwrite=True)
    assert pyepi.load(out / "study.json").provenance["options"]["seed"] == 1
    assert (out / "findings.tsv").exists()
    assert not (out / "report.html").exists()  # the earlier study's would mislead


def test_a_half_cleared_folder_is_replaced_unless_a_file_is_the_users(xor, tmp_path):
    run(xor.data, out=tmp_path)
    (tmp_path / "study.json").unlink()
    run(xor.data, out=tmp_path, overwrite=True)
    assert (tmp_path / "study.json").exists()
    (tmp_path / "hits.tsv").write_text("gene\tnote\nAPOE\tmine\n")
    with pytest.raises(InputError, match=r"would overwrite .*hits\.tsv"):
        run(xor.data, out=tmp_path, overwrite=True)


def test_a_full_disk_is_noticed_before_the_search(xor, tmp_path, monkeypatch):
    refuse_to_search(monkeypatch)
    monkeypatch.setattr(folder.shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(InputError, match="0 MB are free"):
        run(xor.data, out=tmp_path / "s")


@pytest.mark.skipif(os.name != "posix", reason="needs a shell")
@pytest.mark.parametrize("closed", ["2>&-", "2>&1 >/dev/null | true"])
def test_a_closed_standard_error_loses_nothing(closed, xor, tmp_path):
    simulate.write(xor, tmp_path / "a.bed")
    command = f'"{sys.executable}" -m pyepi study a.bed --budget 0.01 -o s {closed}'
    subprocess.run(command, shell=True, cwd=tmp_path, check=True)
    assert (tmp_path / "s/report.html").exists()


def test_the_command_in_the_report_repeats_the_study(xor, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    simulate.write(xor, "my data.bed")
    words = ["study", "my data.bed", "-o", "s", "--minutes", "0.1", "--maf", "0.2", "--pcs", "0"]
    result = CliRunner().invoke(main, words)
    assert "Plan:" in result.stderr
    assert "Found 1 interaction" in result.stdout
    first = Path("s").rename("first") / "study.json"
    command = pyepi.load(first).provenance["command"]
    assert "--minutes" not in command
    assert CliRunner().invoke(main, shlex.split(command)[1:]).exit_code == 0
    assert Path("s/study.json").read_bytes() == first.read_bytes()


def test_the_demo_runs_twice_and_overwrites_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("pyepi-demo").write_text("mine")
    for name in ("pyepi-demo-2", "pyepi-demo-3"):
        result = CliRunner().invoke(main, ["demo"])
        assert "Those three are the SNPs that were hidden." in result.stdout
        assert "Found 1 interaction for case status" in Path(name, "report.html").read_text("utf-8")
    assert Path("pyepi-demo").read_text() == "mine"


def test_for_exercise_has_its_main_effect_and_no_interaction(public_data):
    study = run(pyepi.read(public_data / "for_exercise/for_exercise.bed"), budget=0.15)
    assert "Not all pairs" not in study.summary
    assert study.columns["variables"] == [("rs870041",)]


def test_a_pair_planted_among_real_snps_is_one_finding(public_data):
    real = pyepi.read(public_data / "for_exercise/for_exercise.bed").take(columns=range(4000))
    data, truth = simulate.plant(simulate.xor(), pyepi.qc(real).data, prevalence=0.3)
    study = run(data, max_order=3)
    assert (len(study), interactions(study)) == (1, [set(truth.variables)])
    assert study.columns["hits"][0] > 1


@pytest.mark.parametrize("name", ["3class", "xor5", "2way_missing_0.1", "2way_imbalanced_0.9"])
def test_public_models(name, public_data, tmp_path):
    data = pyepi.read(public_data / f"rebate_benchmark/{name}/01.txt.gz", target="Class")
    study = run(data, budget=1, out=tmp_path if name == "3class" else None)
    assert interactions(study) == [{n for n in data.names if n.startswith("M")}]


def test_asthma_needs_only_its_target(public_data, tmp_path):
    path = public_data / "asthma/asthma.csv"
    words = ["study", str(path), "--target", "casecontrol", "--out", str(tmp_path)]
    assert "Association: country." in CliRunner().invoke(main, words).stdout
