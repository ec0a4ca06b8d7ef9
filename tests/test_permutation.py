import itertools
from collections import Counter
from functools import partial

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats
from scipy.special import expit

import pyepi
from pyepi.cli import main
from pyepi.inference.resampling import Shuffle

ASSOCIATION, INTERACTION = "p_association_permutation", "p_interaction_bootstrap"
run = partial(pyepi.permutation_test, threads=1)


def study(seed, log_odds=lambda X: 0, n=400, p=10):
    rng = np.random.default_rng(seed)
    X = rng.binomial(2, 0.4, (n, p))
    return pyepi.Dataset(X, rng.random(n) < expit(log_odds(X)))


def additive(X):
    return 1.2 * (X[:, 0] + X[:, 1]) - 2


def pair(X):
    return 2.0 * ((X[:, 2] + X[:, 3]) % 2) - 1


def least(data, search, column=ASSOCIATION, **options):
    test = "association" if column == ASSOCIATION else "interaction"
    return np.nanmin(run(data, search, test=test, **options).columns[column])


@pytest.mark.parametrize("weighted", [False, True])
def test_draws_follow_the_enumerated_distribution(weighted):
    y, strata = np.array([0, 1, 2, 0, 1], np.uint8), np.array([1, 0, 1, 0, 1])
    rng = np.random.default_rng(0)
    odds = rng.normal(size=(3, 5)) * 0.7 * weighted
    orders = [o for o in itertools.permutations(range(5)) if (strata[list(o)] == strata).all()]
    labels = [tuple(y[list(order)]) for order in orders]
    chances = np.exp([odds[list(each), range(5)].sum() for each in labels])
    draw = Shuffle(y, strata, odds if weighted else None)
    seen = Counter(tuple(draw(rng)) for _ in range(1500))
    assert set(seen) <= set(labels)
    expected = 1500 * chances / chances.sum()
    assert stats.chisquare([seen[each] for each in labels], expected).pvalue > 0.001


@pytest.mark.parametrize("statistic", ["g2", "bdeu"])
def test_p_values_are_those_of_the_definition(statistic):
    scan = partial(pyepi.scan, statistic=statistic, top=5)

    def merit(result):
        return result.columns["score"] if statistic == "bdeu" else -result.columns["p_joint"]

    data, drawn = study(3, lambda X: 0.35 * X[:, 0] - 0.3), []

    def pipeline(data):
        drawn.append(data.y)
        return scan(data)

    tested = run(data, pipeline, permutations=19)
    best = np.array([merit(scan(data.with_target(y))).max() for y in drawn[1:]])
    expected = [(1 + (best >= score).sum()) / 20 for score in merit(tested)]
    assert len(set(expected)) > 1
    assert tested.columns[ASSOCIATION] == pytest.approx(expected)
    saved = run(data, scan(data), permutations=19)
    assert saved.columns[ASSOCIATION] == pytest.approx(expected)


def test_uniform_on_noise():
    p = [least(study(i), partial(pyepi.scan, order=1), permutations=19) for i in range(100)]
    assert stats.chisquare(np.histogram(p, np.linspace(0.001, 1.001, 5))[0]).pvalue > 0.01


def test_main_effects_pass_as_association_and_not_as_interaction():
    scan, studies = partial(pyepi.scan, top=5), [study(i, additive) for i in range(40)]
    assert least(studies[0], scan, permutations=99) == 0.01
    p = np.array([least(data, scan, INTERACTION, permutations=9) for data in studies])
    assert (p <= 0.1).sum() <= 9
    assert 0.4 < p.mean() < 0.7


@pytest.mark.parametrize("statistic", ["g2", "boost"])
def test_an_interaction_passes_beside_main_effects(statistic):
    data = study(0, lambda X: additive(X) + pair(X), n=1000)
    tested = run(data, pyepi.scan(data, statistic=statistic), test="interaction", permutations=99)
    assert tested.table.query(f"{INTERACTION} <= 0.05").variables.tolist() == [("X2", "X3")]
    terms = tested.provenance["interaction_test"]["null_terms"]
    assert sorted(terms[:2]) == [["X0"], ["X1"]]


@pytest.mark.parametrize(("statistic", "column"), [("g2", ASSOCIATION), ("boost", INTERACTION)])
def test_a_small_table_is_not_hidden_by_large_ones(statistic, column):
    rng = np.random.default_rng(0)
    X = rng.integers([2, 2, 8, 8, 8], size=(1000, 5))
    data = pyepi.Dataset(X, rng.random(1000) < 0.42 + 0.16 * (X[:, 0] ^ X[:, 1]))
    hits = pyepi.scan(data, statistic=statistic)
    assert hits.columns["variables"][0] != ("X0", "X1")
    assert least(data, hits, column, permutations=49) == 0.02


def test_the_null_of_a_triple_keeps_the_pair_within_it():
    data = study(1, pair, n=1000)
    tested = run(data, pyepi.scan(data, order=3, top=5), test="interaction", permutations=39)
    assert ["X2", "X3"] in tested.provenance["interaction_test"]["null_terms"]
    assert tested.columns[INTERACTION].min() > 0.05


def test_a_filter_is_rerun():
    honest, flattered = [], []
    for seed in range(6):
        data = study(seed, n=200, p=300)
        kept = pyepi.chi_square(data, keep=4)
        few = data.take(columns=data.index(kept.selected))
        honest.append(least(data, pyepi.scan(few), filter=kept, permutations=19))
        flattered.append(least(few, pyepi.scan(few), permutations=19))
    assert np.mean(flattered) < 0.1 < 0.25 < np.mean(honest)
    listed = pyepi.scan(data, variables=kept.selected)
    assert least(data, listed, filter=kept, permutations=19) == honest[-1]
    with pytest.raises(pyepi.InputError, match="If a filter chose them"):
        run(data, pyepi.scan(few))


def test_strata_and_covariates_absorb_structure():
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=600)
    X, y = rng.binomial(2, 0.2 + 0.4 * group[:, None], (600, 8)), rng.random(600) < 0.2 + group / 2
    data = pyepi.Dataset(X, y)
    adjusted = pyepi.Dataset(X, y, covariates=pd.DataFrame({"group": group}))
    assert least(data, pyepi.scan, permutations=99) == 0.01
    assert least(data, pyepi.scan, permutations=99, strata=group) > 0.05
    assert least(adjusted, pyepi.scan, permutations=99, strata="group") > 0.05
    assert least(adjusted, pyepi.scan, permutations=99) > 0.05


@pytest.mark.parametrize(
    "method",
    [
        "exhaustive_igain",
        "mbs_igain",
        "mbs",
        "regal",
        "leap",
        "mdr",
        "relieff",
        "multisurf",
        "iterated_relieff",
        "chi_square",
        "evaporative_cooling",
        "mutual_information",
        "dasso_mb",
        "iamb",
        "beam",
        "step_plr",
    ],
)
def test_every_method_reruns_from_its_file(method, tmp_path):
    data = study(0, lambda X: additive(X) + pair(X), n=600, p=6)
    pyepi.save(result := getattr(pyepi, method)(data), tmp_path / "hits.json")
    tested = run(data, tmp_path / "hits.json", permutations=4)
    assert tested.columns[ASSOCIATION].min() == 0.2
    assert type(tested) is type(result)


@pytest.mark.parametrize("test", ["association", "interaction"])
def test_threads_and_order_change_nothing(test):
    data = study(5, lambda X: 0.4 * X[:, 0])
    other = data.take(rows=np.random.default_rng(0).permutation(400), columns=slice(None, None, -1))
    hits = pyepi.scan(data, top=10)
    first = run(data, hits, test=test, permutations=40)
    assert first.table.equals(run(other, hits, test=test, permutations=40, threads=3).table)


def test_a_cluster_gives_the_same():
    distributed = pytest.importorskip("distributed")
    data = study(0)
    options = {"n_workers": 1, "processes": False, "dashboard_address": None}
    with distributed.Client(**options) as client:
        tested = run(data, pyepi.scan(data), client=client)
    assert tested.table.equals(run(data, pyepi.scan(data)).table)
    assert tested.provenance["association_test"]["reruns"] < 1000


def test_nothing_to_test():
    data = study(0)
    assert "nothing to test" in run(data, pyepi.dasso_mb(data, level=1e-9)).summary


def test_mistakes_are_named():
    data = study(0)
    hits = pyepi.scan(data)
    for message, result, options in [
        ("does not give this result", pyepi.scan(study(1)), {}),
        ("one shard", pyepi.scan(data, shard=(1, 2)), {}),
        ("not a search", pyepi.score(data, ["X0", "X1"]), {}),
        ("cannot interact", pyepi.relieff(data), {"test": "interaction"}),
        ("must return", lambda data: data.names, {}),
        ("ranker or selector", hits, {"filter": hits}),
        ("no label can move", hits, {"strata": np.arange(400)}),
        ("400 values", hits, {"strata": [0, 1, 0]}),
        ("no column 'site'", hits, {"strata": "site"}),
    ]:
        with pytest.raises(pyepi.InputError, match=message):
            run(data, result, **options)


def test_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = study(0, pair)
    table = pd.DataFrame(data.codes().T, columns=data.names).assign(
        ill=data.y, site=["a", "b"] * 200
    )
    table.to_csv("study.csv", index=False)
    read = "study.csv --target ill --exclude site"
    more = "--hits hits.json --test interaction --strata site --permutations 49 --out p.tsv"
    for line in (f"scan {read} --out hits.json", f"permutation-test {read} {more}"):
        done = CliRunner().invoke(main, line.split())
        assert done.exit_code == 0, done.output
    assert "given 2 strata" in done.output
    assert pd.read_csv("p.tsv", sep="\t").loc[0, ["variables", INTERACTION]].tolist() == [
        "X2,X3",
        0.02,
    ]
