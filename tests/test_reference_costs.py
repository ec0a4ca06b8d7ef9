"""Shard boundaries and study plans are those of release 0.1.0, however the back end is tuned.

tests/stored/reference-costs.json was written by that release. If a test here fails, undo the
change: shards that are already finished would no longer fit the others.
"""

import hashlib
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import pyepi
from pyepi.engine import cpu, search
from pyepi.engine.costs import Costs
from pyepi.engine.layout import arrange
from pyepi.engine.shards import share
from pyepi.engine.space import Space
from pyepi.engine.tiler import Caches
from pyepi.inference.adjustment import Adjustment
from pyepi.inference.background import fit_background
from pyepi.study.plan import make_plan
from tests.fixed import fixed_table

STORED = json.loads((Path(__file__).parent / "stored" / "reference-costs.json").read_text())


@pytest.fixture(params=["as released", "tuned"], autouse=True)
def tuning(request, monkeypatch):
    if request.param == "tuned":
        tiny = Caches(slots=7, row_bytes=1000, cached_bytes=2000, table_bytes=50_000)
        monkeypatch.setattr(cpu, "CACHES", tiny)
        monkeypatch.setattr(cpu, "SLOWDOWN", dict.fromkeys(cpu.SLOWDOWN, 50.0))
        monkeypatch.setattr(search, "TASK_SECONDS", 1e-3)


@pytest.mark.parametrize("case", STORED["shards"], ids=lambda case: str(case["table"]))
def test_shards_have_the_boxes_that_they_had(case):
    data = fixed_table(*case["table"])
    space = Space.of(data, range(*case["orders"]))
    layout = arrange(data, space.parts, data.outcome)
    costs = Costs(replace(layout, group_sizes=layout.group_sizes * case["times the samples"]))
    boxes = [share(costs, space.boxes(), index, 3) for index in (1, 2, 3)]
    assert hashlib.sha256(json.dumps(boxes).encode()).hexdigest() == case["sha256"]


def test_a_scan_examines_the_sets_that_it_did():
    data = fixed_table(200, 1500)
    shards = [pyepi.scan(data, top=1, shard=(index, 3)) for index in (1, 2, 3)]
    assert [shard.provenance["sets_examined"] for shard in shards] == STORED["sets examined"]


@pytest.mark.parametrize("case", STORED["plans"], ids=lambda case: str(case["budget"]))
def test_a_budget_buys_the_plan_that_it_did(case):
    data = fixed_table(*case["table"])
    plan = make_plan(data, fit_background(data, Adjustment(bare=True)), case["budget"], 5)
    steps, stored = plan.columns(), dict(case["steps"])
    assert np.allclose(steps.pop("seconds"), stored.pop("seconds"), rtol=1e-12, atol=0)
    stored["search"] = [name.replace("boost", "adjusted") for name in stored["search"]]
    stored["description"] = [
        text.replace("(BOOST)", "against the background") for text in stored["description"]
    ]  # the same pairs, by other tests
    assert (steps, plan.gaps) == (stored, case["gaps"])
