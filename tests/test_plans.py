"""Every way in which a kernel may take a box gives the same sets and the same bits."""

import itertools

import numpy as np
import pytest

import pyepi
from pyepi.data.folds import deal_folds, shuffled
from pyepi.engine.boxes import count_sets, leaves, tighten
from pyepi.engine.cpu import CpuBackend
from pyepi.engine.layout import arrange
from pyepi.engine.planner import Plan, Planner
from pyepi.engine.reducers import Top
from pyepi.engine.statistics.folds import Folds, TrainingAccuracy
from pyepi.engine.statistics.residuals import ResidualScore
from pyepi.engine.statistics.tables import BayesFactor, Boost, GSquared, IGain
from pyepi.inference.products import level_scores
from pyepi.stats.priors import cell_prior
from pyepi.stats.rounding import Rounded, Tails
from pyepi.stats.tails import cumulant_curve
from tests import naive
from tests.generated import awkward, dataset, members

ROOMY = Plan(1, False, row_bits=2048, cached_bytes=10**7, table_bytes=10**8)
CRAMPED = {"row_bits": 40, "cached_bytes": 1, "table_bytes": 1}


def linked(n, p, missing):
    """Each variable is the one before it, but for a few samples. Some are copies, or constant."""
    rng = np.random.default_rng(0)
    X = np.empty((n, p))
    for column in range(p):
        X[:, column] = rng.binomial(2, rng.uniform(0.05, 0.5), n)
        if column % 9:
            kept = rng.random(n) >= rng.choice([0, 0.01, 0.1])
            X[kept, column] = X[kept, column - 1]
    X[:, 5], X[:40, 12] = 1, 3
    X[:, ::2][rng.random(X[:, ::2].shape) < missing] = np.nan
    return X, rng.integers(2, size=n)


def statistic_of(kind, data):
    prior = cell_prior(54, data.class_sizes, data.n_levels, 5, paper=False)
    if kind == "mdr":
        return TrainingAccuracy(Folds(3, deal_folds(shuffled(data, 0), 3), data.y))
    if kind == "adjusted":
        residuals = np.random.default_rng(0).normal(size=(1, data.n_samples))
        tails = Tails(cumulant_curve(residuals[0])[None], 1.25)
        rounded = Rounded.of(residuals, np.ones_like(residuals), 0.06, tails)
        return ResidualScore(rounded, level_scores(data), (False,))
    if kind == "igain":
        return IGain.on(data, prior, 0.05)
    return {"g2": GSquared, "bdeu": BayesFactor, "boost": Boost}[kind](prior)


def assert_alike(monkeypatch, data, kind, order, top, plans):
    statistic = statistic_of(kind, data)
    layout = arrange(data, [np.arange(data.n_variables)], statistic.groups(data))
    task = tighten(((0, data.n_variables),) * order), np.full(statistic.lists(order).stop, -np.inf)
    answers = []
    for plan in [ROOMY, *plans]:
        monkeypatch.setattr(Planner, "plan", lambda *_, plan=plan: plan)
        answers.append([part.tolist() for part in CpuBackend(layout, statistic, Top(top))(task)])
    assert answers[0][0]
    assert all(answer == answers[0] for answer in answers)


@pytest.mark.parametrize("missing", [0, 0.02])
@pytest.mark.parametrize(
    ("kind", "top"), [("g2", 10**4), ("boost", 9), ("mdr", 9), ("adjusted", 99)]
)
def test_pairs_counted_from_their_neighbours(back_end, monkeypatch, kind, top, missing):
    tall = ROOMY._replace(is_tall=True)
    plans = [tall, tall._replace(**CRAMPED), ROOMY._replace(**CRAMPED)]
    assert_alike(monkeypatch, dataset(*linked(9000, 100, missing)), kind, 2, top, plans)


def test_tall_pairs_in_ld_equal_their_definition(back_end):
    X, y = linked(7000, 14, 0.01)
    result, expected = pyepi.scan(dataset(X, y), background=False), naive.scan(X, y, 2, "g2")
    assert dict(zip(members(result), result.columns["score"], strict=True)) == pytest.approx(
        expected
    )


@pytest.mark.parametrize("kind", ["g2", "adjusted"])
def test_tall_triples_a_stretch_at_a_time(back_end, monkeypatch, kind):
    data = dataset(*linked(100_000, 13, 0.01))
    assert_alike(monkeypatch, data, kind, 3, 300, [ROOMY._replace(is_tall=True)])


@pytest.mark.parametrize("kind", ["g2", "bdeu", "igain", "mdr", "adjusted"])
@pytest.mark.parametrize(
    ("order", "levels", "missing"), [(4, [3] * 14, 0), (5, [3] * 7 + [2, 1, 4], 0.03)]
)
def test_the_last_two_members_in_one_lane(back_end, monkeypatch, kind, order, levels, missing):
    X, _ = awkward(400, levels, missing=missing)
    y = (
        np.nansum(X[:, [0, 2, 3, 4, 5][:order]] > 0, axis=1) % 2
    )  # so that IGain's rule passes a set
    paired = ROOMY._replace(lane_members=2)
    plans = [paired, paired._replace(**CRAMPED), ROOMY._replace(**CRAMPED)]
    assert_alike(monkeypatch, dataset(X, y), kind, order, 20, plans)


@pytest.mark.parametrize(
    ("n", "p", "order"), [(50, 2500, 2), (6000, 700, 2), (50, 450, 3), (50, 70, 5)]
)
def test_the_tasks_of_a_box_hold_all_its_sets(n, p, order):
    data = dataset(*awkward(n, [3] * p))
    statistic, box = statistic_of("g2", data), tighten(((0, p),) * order)
    backend = CpuBackend(arrange(data, [np.arange(p)], data.outcome), statistic, Top(1))
    seconds = backend.costs.seconds(box) / 30
    tasks = list(leaves([box], lambda part: backend.cut(part, seconds)))
    assert len(tasks) > 1
    assert sum(map(count_sets, tasks)) == count_sets(box)
    for one, other in itertools.combinations(tasks, 2):
        assert any(a[1] <= b[0] or b[1] <= a[0] for a, b in zip(one, other, strict=True))
