"""Results and checkpoints come back whole, also those that earlier releases wrote."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import pyepi
from pyepi.engine import checkpoint, search
from pyepi.engine.backend import Backend
from pyepi.report.page import write_report
from pyepi.result import take_rows
from tests.fixed import fixed_data, with_age
from tests.generated import awkward, dataset

STORED = Path(__file__).parent / "stored"
MDR = {"max_order": 3, "folds": 5, "permutations": 5, "top": 10}  # of the stored MDR files


def assert_close(result, expected):
    assert result.columns["variables"] == expected.columns["variables"]
    assert result.columns["score"] == pytest.approx(expected.columns["score"])


def test_a_result_of_format_1_opens():
    stored = pyepi.load(STORED / "result-1.json")
    assert stored.provenance["checksum"] == fixed_data().checksum
    assert type(stored) is pyepi.SetResult
    assert stored.table.evidence[0] == "interaction"
    again = pyepi.exhaustive_igain(fixed_data(), top=5)
    by_score = take_rows(again.columns, np.argsort(-again.columns["score"]))
    assert_close(stored, replace(again, columns=by_score))


def test_a_result_of_format_1_gets_the_permutation_p_values_of_a_new_one():
    data = fixed_data()
    results = pyepi.load(STORED / "result-1.json"), pyepi.exhaustive_igain(data, top=5)
    assert results[0].columns["variables"] != results[1].columns["variables"]
    tested = [pyepi.permutation_test(data, each, permutations=9).table for each in results]
    old, new = (dict(table[["variables", "p_association_permutation"]].values) for table in tested)
    assert old == new


@pytest.fixture
def resume(tmp_path, capsys):
    """Runs a method from a copy of a stored checkpoint, which must be half done."""

    def run(name, method, data, **options):
        path = shutil.copy(STORED / name, tmp_path)
        result = method(data, checkpoint=path, progress=True, **options)
        assert "Searching the last" in capsys.readouterr().err
        assert json.loads(Path(path).read_text())["version"] == checkpoint.VERSION
        return result

    return run


@pytest.mark.parametrize("name", ["checkpoint-1.json", "checkpoint-2.json"])
def test_a_checkpoint_of_each_format_resumes(resume, name):
    resumed = resume(name, pyepi.exhaustive_igain, fixed_data(), top=20)
    assert_close(resumed, pyepi.exhaustive_igain(fixed_data(), top=20))


def test_a_checkpoint_of_format_1_resumes_on_data_with_covariates(resume, tmp_path):
    name, data, options = "checkpoint-1-covariates.json", with_age(fixed_data()), {"order": 3}
    with pytest.raises(pyepi.InputError, match="the data differ"):
        resume(name, pyepi.scan, data.with_target(1 - data.y), **options)
    expected = pyepi.scan(data, statistic="g2", **options)  # the checkpoint's own statistic
    assert_close(resume(name, pyepi.scan, data, **options), expected)
    with pytest.raises(pyepi.InputError, match="the data differ"):  # it now knows its covariates
        pyepi.scan(with_age(data, shift=1), checkpoint=tmp_path / name, **options)


def test_a_shard_of_format_1_resumes_beside_its_finished_siblings(resume):
    data, options = with_age(fixed_data()), {"order": 3, "top": 10}
    siblings = [STORED / f"result-1-shard-{index}.json" for index in (1, 3)]
    resumed = resume("checkpoint-1-shard-2.json", pyepi.scan, data, shard=(2, 3), **options)
    merged, whole = pyepi.merge([*siblings, resumed]), pyepi.scan(data, background=False, **options)
    assert_close(merged, whole)
    remark = "A shard is from release 0.1.0, so no verdict allows for the background.\n"
    assert remark in merged.summary
    assert merged.summary.replace(remark, "") == whole.summary
    assert merged.provenance == whole.provenance | {"options": merged.provenance["options"]}

    other = pyepi.scan(data.with_target(1 - data.y), shard=(2, 3), **options)
    with pytest.raises(pyepi.InputError, match="the data differ"):
        pyepi.merge([*siblings, other])


def test_an_mdr_result_of_format_1_is_a_selection_and_a_search_for_sets():
    stored = pyepi.load(STORED / "result-1-mdr.json")
    assert isinstance(stored, pyepi.Selection)
    assert isinstance(stored, pyepi.SetResult)
    assert stored.selected == ["v0003", "v0040"]
    assert pyepi.simulate.evaluate(stored, [stored.selected])["interaction"] == 1


def assert_mdr_of_format_1(result):
    stored = pyepi.load(STORED / "result-1-mdr.json")
    assert_close(result, stored)
    assert set(stored.summary.splitlines()) < set(result.summary.splitlines())
    for name in ("consistency", "train_accuracy", "p_permutation"):
        assert result.columns[name] == pytest.approx(stored.columns[name])


@pytest.mark.parametrize("name", ["checkpoint-1-mdr.json", "checkpoint-2-mdr-begun-in-1.json"])
def test_mdr_begun_in_format_1_keeps_its_folds(resume, name):
    resumed = resume(name, pyepi.mdr, fixed_data(), **MDR)
    assert_mdr_of_format_1(resumed)
    assert not resumed.table.score.equals(pyepi.mdr(fixed_data(), **MDR).table.score)


def test_mdr_keeps_those_folds_when_it_is_saved_and_resumed_again(resume, tmp_path, monkeypatch):
    calls, original = [], Backend.__call__

    def second_is_interrupted(self, task):
        calls.append(task)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return original(self, task)

    monkeypatch.setattr(Backend, "__call__", second_is_interrupted)
    monkeypatch.setattr(checkpoint, "NOTE_SECONDS", 0)
    monkeypatch.setattr(search, "TASK_SECONDS", 1e-5)
    with pytest.raises(KeyboardInterrupt):
        resume("checkpoint-1-mdr.json", pyepi.mdr, fixed_data(), threads=1, **MDR)
    monkeypatch.undo()
    path = tmp_path / "checkpoint-1-mdr.json"
    saved = json.loads(path.read_text())
    assert (saved["version"], bool(saved["content"]["boxes"])) == (2, True)
    for _ in ("half done", "finished"):
        assert_mdr_of_format_1(pyepi.mdr(fixed_data(), checkpoint=path, **MDR))


def test_a_study_of_format_1_opens_writes_its_report_and_replicates(tmp_path):
    path = STORED / "study-1" / "study.json"
    study = pyepi.load(path)
    assert (study.table.variables[0], study.table.evidence[0]) == (
        ("v0003", "v0040"),
        "interaction",
    )
    write_report(study, tmp_path / "report.html")
    assert "v0003 × v0040" in (tmp_path / "report.html").read_text(encoding="utf-8")
    second = fixed_data().take(rows=np.arange(200))
    assert pyepi.replicate(second, path).table.verdict[0] == "replicated"


@pytest.mark.parametrize(
    "method",
    [
        *(pyepi.exhaustive_igain, pyepi.mbs_igain, pyepi.mdr, pyepi.relieff, pyepi.dasso_mb),
        lambda data: pyepi.evaporative_cooling(data, keep=2),
        lambda data: pyepi.scan(data, order=1),
        lambda data: pyepi.exhaustive_igain(data, threshold=1),
        lambda data: pyepi.score(data, data.names[:2]),
        lambda data: pyepi.conditional_test(data, data.names[0]),
        lambda data: pyepi.follow_up(data, pyepi.scan(data)),
    ],
)
def test_every_kind_of_result_loads_back_whole(method, tmp_path):
    result = method(dataset(*awkward(600, [3] * 6, missing=0.02)))
    pyepi.save(result, tmp_path / "result.json")
    loaded = pyepi.load(tmp_path / "result.json")
    assert type(loaded) is type(result)
    assert loaded.table.equals(result.table)
    assert (repr(loaded), loaded.provenance) == (repr(result), result.provenance)
    assert getattr(loaded, "selected", None) == getattr(result, "selected", None)
    assert all(getattr(loaded, name).equals(getattr(result, name)) for name in result.details)
