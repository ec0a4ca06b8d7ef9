"""The registry of methods, and the types of their results."""

import subprocess
import sys

import pytest

import pyepi
from pyepi.methods import registry
from pyepi.runtime import blas
from tests.generated import awkward, dataset

SEARCHES = {"exhaustive_igain", "scan", "mbs_igain", "mbs", "regal", "leap"}
SELECTORS = {
    *("chi_square", "mutual_information", "relieff", "iterated_relieff", "multisurf"),
    *("evaporative_cooling", "dasso_mb", "iamb", "beam", "step_plr", "swsfs"),
}
QUICK = {"swsfs": {"window": 1}, "beam": {"iterations": 500}}


@pytest.fixture(scope="module")
def data():
    return dataset(*awkward(300, [3] * 8))


def test_the_methods_are_those_that_need_only_the_data():
    assert set(registry.names()) == SEARCHES | SELECTORS | {"mdr"}
    assert [registry.find(name) for name in ("merge", "score", "io", "nothing")] == [None] * 4


@pytest.mark.parametrize("name", sorted(SEARCHES | SELECTORS | {"mdr"}))
def test_a_result_has_its_type_and_names_its_method(data, name, monkeypatch):
    if name == "swsfs":
        pytest.importorskip("sklearn")
    limits, limit = [], blas.limit
    monkeypatch.setattr(blas, "limit", lambda threads: limits.append(threads) or limit(threads))
    method, options = registry.find(name), dict(QUICK.get(name, {}))
    if name not in ("chi_square", "mutual_information"):
        options["threads"] = 3
    result = method.function(data, **options)
    assert method.function is getattr(pyepi, name)
    assert result.provenance["method"] == name
    assert isinstance(result, pyepi.SetResult) == (name not in SELECTORS)
    assert isinstance(result, pyepi.Selection) == (name not in SEARCHES)
    assert method.judged_by(result.provenance["options"]) in result.columns
    if "threads" in options:
        assert limits[0] == 3
    if method.top_only_cuts:
        best = result.table.nlargest(1, "score").reset_index(drop=True)
        assert method.function(data, top=1).table.equals(best)


def test_finding_one_method_imports_no_other():
    code = (
        "import sys; from pyepi.methods import registry; assert registry.find('chi_square'); "
        "assert not {'pyepi.engine', 'pyepi.methods.sets', 'pandas', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
