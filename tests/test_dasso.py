import itertools
import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats

import pyepi
from pyepi import simulate
from pyepi.cli import main
from pyepi.methods.selectors.blanket import Blanket, BlanketOptions
from pyepi.methods.selectors.independence import ConditionalTests
from tests.test_independence import dataset, naive, random_codes


def study(seed, p=12, n=400, levels=3, classes=2, missing=0.0):
    """Three causes, a stand-in for two of them that is admitted first, and noise."""
    rng = np.random.default_rng(seed)
    codes = random_codes(rng, p, n, levels)
    causes = codes[:3] > 0
    risk = causes.T @ [1.5, 1.5, 1] + rng.normal(size=n)
    codes[3] = np.where(rng.random(n) < 0.9, causes[:2].sum(0), rng.integers(3, size=n))
    codes[rng.random((p, n)) < missing] = 255
    return codes, np.digitize(risk, np.quantile(risk, np.arange(1, classes) / classes))


def naive_search(codes, y, interleaved, paper):
    """The algorithm as it is written down, with every candidate and every subset tested."""
    data, everything = dataset(codes, y), range(len(codes))

    def p(v, given):
        if paper:
            _, g2, _, df = naive(codes, y, [v], given)
            return stats.chi2.sf(g2, df)
        general = pyepi.conditional_test(data, data.names[v], given=[data.names[u] for u in given])
        if data.n_classes > 2 or general.df < 2:
            return general.p
        return 2 * min(general.p, np.exp(ConditionalTests(data, False).trend((v,), given)))

    def prune():
        for v in blanket[::-1]:
            rest = [u for u in blanket if u != v]
            sizes = range(1, len(rest) + 1) if interleaved else [len(rest)] * bool(rest)
            if any(p(v, s) > 0.01 for k in sizes for s in itertools.combinations(rest, k)):
                blanket.remove(v)

    blanket, steps = [], []
    while not (paper and any(before == set(blanket) for before, _ in steps)):
        left = [v for v in everything if v not in blanket and (set(blanket), v) not in steps]
        if paper:
            best = max(left, key=lambda v: round(naive(codes, y, [v], blanket)[1], 6))
        else:
            best = min(left, key=lambda v: p(v, blanket))
        if p(best, blanket) >= (0.01 if paper else (0.05 if blanket else 0.045) / len(codes)):
            break
        steps.append((set(blanket), best))
        blanket.append(best)
        if interleaved:
            prune()
    if not interleaved:
        prune()
    return {data.names[v] for v in blanket}, [(data.names[v],) for _, v in steps]


@pytest.mark.parametrize("paper", [False, True])
@pytest.mark.parametrize("method", [pyepi.dasso_mb, pyepi.iamb])
@pytest.mark.parametrize(
    "shape", [{}, {"p": 60, "n": 900}, {"levels": 6, "classes": 3}, {"missing": 0.05}]
)
def test_the_search_is_the_written_algorithm(method, paper, shape):
    codes, y = study(1, **shape)
    result = method(dataset(codes, y), paper=paper)
    admitted = result.trace.query("action == 'admit'").variables.tolist()
    assert (set(result.selected), admitted) == naive_search(
        codes, y, method is pyepi.dasso_mb, paper
    )


def test_the_trace_says_what_was_pruned_and_why():
    data = dataset(*study(0, n=5000))
    result = pyepi.dasso_mb(data)
    assert sorted(result.selected) == ["v000", "v001", "v002"]
    assert result.trace.variables[0] == ("v003",)
    assert result.trace.action.iloc[-1] == "stop"
    (pruned,) = result.trace.query("action == 'prune'").itertuples()
    assert (pruned.variables, pruned.given) == (("v003",), ("v000", "v001"))
    assert pruned.p == pyepi.conditional_test(data, "v003", given=pruned.given).p > 0.01
    assert "pruned: v003" in result.summary


@pytest.mark.parametrize("paper", [False, True])
def test_of_two_members_that_make_each_other_redundant_the_newer_is_pruned(paper):
    codes, y = study(0)
    codes[4] = codes[0]
    blanket = Blanket(dataset(codes, y), BlanketOptions.of(None, 0.01, 1, paper), 1, False)
    blanket.members = [4, 1, 0]
    blanket.prune(None)
    assert blanket.members == [4, 1]


def test_layout_and_threads_change_nothing(back_end):
    codes, y = study(2, p=400, n=1000, missing=0.02)
    codes[200:300] = codes[2]  # more copies than the shortlist holds
    expected = pyepi.dasso_mb(dataset(codes, y), threads=1).table
    rng = np.random.default_rng(0)
    flipped = np.where((codes == 255) | (rng.random((400, 1)) < 0.5), codes, 2 - codes)
    other = dataset(flipped, y).take(rows=rng.permutation(1000), columns=rng.permutation(400))
    pd.testing.assert_frame_equal(pyepi.dasso_mb(other, threads=3).table, expected)
    assert "v002" in expected.variable.tolist()


def test_a_true_variable_beats_noise_with_many_levels():
    rng = np.random.default_rng(0)
    codes, y = rng.integers(60, size=(200, 500)), rng.integers(2, size=500)
    codes[77] = y ^ (rng.random(500) < 0.35)
    assert pyepi.dasso_mb(dataset(codes, y)).selected == ["v077"]
    assert pyepi.dasso_mb(dataset(codes, y), paper=True).trace.variables[0] != ("v077",)


def test_noise_selects_nothing():
    data, _ = simulate.sample(None, cases=96, controls=50, snps=10_000)
    rng = np.random.default_rng(0)
    studies = [data.with_target(rng.permutation(data.y)) for _ in range(100)]
    assert sum(bool(pyepi.dasso_mb(study, threads=1).selected) for study in studies) <= 10


@pytest.mark.parametrize("paper", [False, True])
@pytest.mark.parametrize("method", [pyepi.dasso_mb, pyepi.iamb])
def test_degenerate_variables(method, paper):
    y = np.arange(40) % 2
    assert method(dataset([y * 0, y * 0 + 255], y), paper=paper).table.empty
    assert method(dataset([y * 0, y * 0 + 255, y, 1 - y], y), paper=paper).selected == ["v002"]
    assert method(dataset([y], y), paper=paper).selected == ["v000"]


@pytest.mark.parametrize("method", [pyepi.dasso_mb, pyepi.iamb])
def test_pairs_find_xor_beside_a_main_effect(method):
    rng = np.random.default_rng(0)
    codes = rng.binomial(2, 0.5, (500, 2000))
    y = rng.random(2000) < 0.1 + 0.25 * ((codes[10] + codes[20]) % 2) + 0.25 * codes[30]
    assert method(dataset(codes, y)).selected == ["v030"]
    assert sorted(method(dataset(codes, y), max_order=2).selected) == ["v010", "v020", "v030"]


def test_with_pairs_a_variable_that_acts_through_another_is_kept():
    rng = np.random.default_rng(0)
    a, b, c = codes = rng.integers(2, size=(3, 4000))
    data = dataset(codes, rng.random(4000) < 0.3 + 0.2 * a + 0.2 * c + 0.15 * (2 * (a ^ b) - 1))
    assert sorted(pyepi.dasso_mb(data).selected) == ["v000", "v002"]
    assert len(pyepi.dasso_mb(data, max_order=2)) == 3


@pytest.mark.parametrize("method", [pyepi.dasso_mb, pyepi.iamb])
def test_two_that_interact_get_in_together_when_each_is_too_weak_to_go_first(method):
    cells = np.repeat([[0, 0], [0, 1], [1, 0], [1, 1]], 500, axis=0).T
    y = np.arange(2000) % 500 < np.repeat([270, 205, 205, 330], 500)
    noise = np.random.default_rng(0).integers(2, size=(18, 2000))
    result = method(dataset(np.r_[cells, noise], y))
    assert pyepi.conditional_test(dataset(cells, y), "v000").p > 0.05 / 20
    assert result.trace.variables[0] == ("v000", "v001")
    assert sorted(result.selected) == ["v000", "v001"]
    assert result.table.p_admitted.max() < 0.05


def test_noise_is_not_carried_in_by_looking_ahead():
    rng, pairs = np.random.default_rng(0), 0
    for _ in range(100):
        codes = rng.binomial(2, 0.3, (20, 600))
        y = rng.random(600) < 0.43 + 0.08 * codes[0]
        pairs += len(pyepi.dasso_mb(dataset(codes, y), threads=1)) > 1
    assert pairs <= 5


def test_noise_does_not_ride_in_on_a_weak_main_effect():
    riders = 0
    for seed in range(20):
        data, truth = simulate.sample(simulate.main_effect(odds_ratio=1.35), snps=300, seed=seed)
        riders += bool(set(pyepi.dasso_mb(data, max_order=2).selected) - set(truth.variables))
    assert riders <= 3


@pytest.mark.parametrize("network", ["child", "alarm"])
def test_known_blankets(public_data, network):
    table = pd.read_csv(public_data / "bn" / f"{network}.txt", sep=r"\s+")
    blankets, scores = json.loads((public_data / "bn" / f"{network}.blankets.json").read_text()), []
    for node, truth in blankets.items():
        found = set(pyepi.dasso_mb(pyepi.Dataset(table.drop(columns=node), table[node])).selected)
        scores.append(2 * len(found & set(truth)) / (len(found) + len(truth)))
    assert np.mean(scores) >= 0.8


def test_the_known_snp_among_real_ld(public_data):
    data = pyepi.read(public_data / "for_exercise" / "for_exercise.bed")
    assert pyepi.dasso_mb(data).selected == ["rs870041"]


@pytest.mark.parametrize(
    "option", [{"level": 0}, {"prune_level": 2}, {"max_order": 3}, {"max_subset": 0}]
)
def test_bad_options_are_named(option):
    with pytest.raises(pyepi.InputError, match=next(iter(option))):
        pyepi.dasso_mb(dataset([[0, 1]], [0, 1]), **option)


def test_the_commands(tmp_path):
    codes, y = study(0, n=5000)
    file, trace = tmp_path / "study.csv", tmp_path / "trace.tsv"
    pd.DataFrame(codes.T).add_prefix("v").assign(y=y).to_csv(file, index=False)

    def run(command, *options):
        return CliRunner().invoke(main, [command, str(file), "--target", "y", *map(str, options)])

    for command in ("dasso-mb", "iamb"):
        rows = run(command, "--trace", trace).stdout.splitlines()[1:]
        assert sorted(row.split()[0] for row in rows) == ["v0", "v1", "v2"]
        assert "prune\tv3" in trace.read_text()
    tested = run("conditional-test", "--variables", "v3", "--given", "v0", "--given", "v1")
    assert "v3\tv0,v1\t5000" in tested.stdout
    assert "overwrite your data" in run("dasso-mb", "--trace", file).stderr
    assert "its own file" in run("dasso-mb", "--trace", trace, "--out", trace).stderr
