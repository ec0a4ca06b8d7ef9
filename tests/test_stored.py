"""Results and checkpoints come back whole, also those that earlier releases wrote."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import pyepi
from tests.generated import awkward, dataset

STORED = Path(__file__).parent / "stored"


def fixed_data():
    """The data of the stored files. No random generator makes it, so it can never change."""
    sample, variable = np.ogrid[1:301, 1:61]
    value = (sample * variable * 7919 + sample**2 * 31 + variable**3 * sample**3) % 1009
    X = np.minimum(value // (400 + 5 * variable), 2).astype(float)
    X[value == 7] = np.nan
    return dataset(X, (X[:, 3] == 1) ^ (X[:, 40] == 1) ^ (sample[:, 0] % 5 == 0))


def assert_close(result, expected):
    assert result.columns["variables"] == expected.columns["variables"]
    assert result.columns["score"] == pytest.approx(expected.columns["score"])


def test_a_result_of_format_1_opens():
    stored = pyepi.load(STORED / "result-1.json")
    assert stored.provenance["checksum"] == fixed_data().checksum
    assert stored.table.evidence[0] == "interaction"
    assert_close(stored, pyepi.exhaustive_igain(fixed_data(), top=5))


def test_a_checkpoint_of_format_1_resumes(tmp_path, capsys):
    path = shutil.copy(STORED / "checkpoint-1.json", tmp_path)
    resumed = pyepi.exhaustive_igain(fixed_data(), top=20, checkpoint=path, progress=True)
    assert "Searching the last" in capsys.readouterr().err
    assert_close(resumed, pyepi.exhaustive_igain(fixed_data(), top=20))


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
