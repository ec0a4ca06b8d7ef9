import itertools
import math
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats
from scipy.special import logsumexp

import pyepi
from pyepi import simulate
from pyepi.cli import main
from pyepi.stats.b_statistic import b_test
from tests.test_independence import dataset, random_codes

METHODS = [
    pyepi.beam,
    pyepi.step_plr,
    lambda data, **options: pyepi.swsfs(data, window=3, **options),
]


def dirichlet(rows, cells):
    counts = Counter(map(tuple, rows)).values()
    whole = math.lgamma(cells / 2) - math.lgamma(len(rows) + cells / 2)
    return whole + sum(math.lgamma(n + 0.5) - math.lgamma(0.5) for n in counts)


def log_factor(codes, y, group, paper=False):
    """B, or the published model's Bayes factor, on the complete rows."""
    if not group:
        return 0.0
    rows, levels = codes[list(group)].T, [len(set(codes[v]) - {255}) for v in group]
    complete = (rows != 255).all(1)
    cases, controls, both = (rows[complete & among] for among in (y == 1, y == 0, True))

    def joint(rows):
        return dirichlet(rows, math.prod(levels))

    def apart(rows):
        return sum(dirichlet(rows[:, [i]], size) for i, size in enumerate(levels))

    def mixed(rows):
        return np.logaddexp(joint(rows), apart(rows))

    rest = apart if paper else mixed
    return joint(cases) + rest(controls) - rest(both)


@pytest.mark.parametrize(
    ("paper", "levels", "missing"), [(True, 3, 0), (False, 3, 0), (False, 4, 0.05)]
)
def test_the_chain_matches_the_enumerated_posterior(back_end, paper, levels, missing):
    rng = np.random.default_rng(3)
    codes = (rng.random((5, 200)) * [[2], [2], [2], [levels], [3]]).astype(np.uint8)
    y = (rng.random(200) < 0.38 + 0.24 * (codes[0] ^ codes[1]) + 0.1 * codes[2]).astype(int)
    codes[rng.random(codes.shape) < missing] = 255
    subsets = [s for k in range(6) for s in itertools.combinations(range(5), k)]
    factors = {s: log_factor(codes, y, s, paper) for s in subsets}
    labels, logs = np.array(list(itertools.product(range(3), repeat=5))), []
    for label in labels:
        group = tuple(np.flatnonzero(label == 2))
        log = np.log([0.4, 0.3, 0.3])[label].sum() + factors[group]
        log += sum(factors[v,] for v in np.flatnonzero(label == 1))
        logs.append(log if levels ** len(group) <= y.sum() // 3 else -np.inf)
    posterior = np.exp(logs - logsumexp(logs))

    result = pyepi.beam(dataset(codes, y), group_prior=0.3, iterations=300_000, paper=paper)
    table = result.table.sort_values("variable")
    assert table.b.tolist() == pytest.approx([factors[v,] for v in range(5)])
    assert table.alone.to_numpy() == pytest.approx(posterior @ (labels == 1), abs=0.015)
    assert table.jointly.to_numpy() == pytest.approx(posterior @ (labels == 2), abs=0.015)
    assert 0.1 < table.jointly.iloc[0] < 0.95


@pytest.mark.parametrize(
    ("k", "r", "cases"), [(1, 0, 500), (1, 0, 20), (2, 0, 500), (2, 0.15, 500)]
)
def test_the_b_test_holds_its_level(k, r, cases):
    rng, y, p = np.random.default_rng(0), (np.arange(1000) < cases).astype(int), []
    for seed in range(600):
        alleles = rng.random((k, 2, 1000)) < 0.3
        alleles[-1] = np.where(rng.random((2, 1000)) < r, alleles[0], alleles[-1])
        table = np.zeros((3,) * k + (2,), int)
        np.add.at(table, (*alleles.sum(1), y), 1)
        b, log_p = b_test(table, [3] * k, seed)
        p.append(math.exp(log_p))
    assert b == pytest.approx(log_factor(alleles.sum(1), y, range(k)))
    assert 0.02 < np.mean(np.array(p) < 0.05) < 0.075


def test_ld_does_not_hide_an_interaction_from_beam():
    rng = np.random.default_rng(0)
    codes = rng.binomial(2, 0.5, (40, 2000))
    codes[1::2] = np.where(rng.random((20, 2000)) < 0.8, codes[::2], codes[1::2])
    data = dataset(codes, rng.random(2000) < 0.35 + 0.3 * ((codes[4] + codes[10]) % 2))
    result = pyepi.beam(data)
    assert sorted(result.selected) == ["v004", "v010"]
    assert "v004 with v010" in result.summary
    assert result.table.jointly[2:].max() < 0.1
    published = pyepi.beam(data, paper=True, iterations=300_000).table.query("jointly > 0.5")
    assert 2 in Counter(data.index(published.variable) // 2).values()  # a pair in LD


def test_beam_sheds_markers_that_ride_along_with_a_strong_pair():
    data, truth = simulate.sample(simulate.xor(), cases=500, snps=60, noise_maf=0.01)
    result = pyepi.beam(data, group_prior=0.2)
    assert result.table.jointly[2:].sum() > 1
    assert set(result.selected) == set(truth.variables)


def naive_score(codes, y, terms):
    from sklearn.linear_model import LogisticRegression

    if not terms:
        return -2 * np.log(np.bincount(y) / len(y))[y].sum() + math.log(len(y))
    X = np.hstack([pd.get_dummies(256 ** np.arange(len(t)) @ codes[list(t)]) for t in terms]) * 1.0
    fit = LogisticRegression(C=1 / (2 * 0.01), solver="newton-cholesky", tol=1e-10).fit(X, y)
    risk, X = fit.predict_proba(X), np.c_[np.ones(len(y)), X]
    information = X.T * risk.prod(1) @ X
    df = np.trace(np.linalg.inv(information + np.diag([0] + [0.02] * len(X.T[1:]))) @ information)
    return -2 * np.log(risk[range(len(y)), y]).sum() + math.log(len(y)) * df


def test_step_plr_takes_the_steps_of_fitting_every_candidate():
    pytest.importorskip("sklearn")
    rng = np.random.default_rng(0)
    codes = random_codes(rng, 20, 1500)
    a, b, c = codes[:3] > 0
    y = (rng.random(1500) < 0.15 + 0.1 * a + 0.45 * a * b + 0.2 * c).astype(int)
    result = pyepi.step_plr(dataset(codes, y), max_terms=3, penalty=0.01, paper=True)
    terms = []
    for step in (1, 2, 3):
        offers = {tuple(sorted({*term, v})) for term in [(), *terms] for v in range(20)}
        scores = {t: naive_score(codes, y, [*terms, t]) for t in offers - set(terms)}
        terms.append(min(scores, key=scores.get))
        assert result.trace.terms[step][-1] == " x ".join(f"v{v:03}" for v in terms[-1])
        assert result.trace.score[step] == pytest.approx(scores[terms[-1]], abs=1e-3)
    assert result.trace.score.iloc[-1] == pytest.approx(naive_score(codes, y, []))
    assert sorted(result.selected) == ["v000", "v001", "v002"]


def test_step_plr_allows_for_the_number_of_variables():
    data, _ = simulate.sample(None, cases=200, snps=20_000)
    assert pyepi.step_plr(data).selected == []
    assert pyepi.step_plr(data, paper=True).selected


@pytest.mark.parametrize(("levels", "snps"), [(3, 10), (3, 3000), (2, 100), (5, 100)])
def test_step_plr_asks_of_a_main_effect_the_greater_of_bic_and_bonferroni(levels, snps):
    rng = np.random.default_rng(0)
    codes = rng.integers(levels, size=(snps, 1000))
    data = dataset(codes, rng.random(1000) < 0.3 + 0.3 * (codes[0] > 0))
    empty, one = pyepi.step_plr(data, max_terms=1).trace[:2].itertuples()
    charged = (one.score - one.deviance) - (empty.score - empty.deviance)
    needed = max(stats.chi2.isf(0.05 / snps, levels - 1), (levels - 1) * np.log(1000))
    assert charged == pytest.approx(needed, rel=0.01)


def test_step_plr_asks_more_of_a_sparse_table():
    codes = [np.repeat([0, 1, 2], [54, 4, 2]), *[np.zeros(60)] * 999]
    _, one = pyepi.step_plr(dataset(codes, np.arange(60) % 2), max_terms=1).trace[:2].itertuples()
    cost = one.score - one.deviance - one.df * np.log(60)
    assert cost > stats.chi2.isf(0.05 / 1000, 2) - 2 * np.log(60) + 3


def test_swsfs_is_a_plain_svm_on_the_top_variables():
    svm = pytest.importorskip("sklearn.svm")
    from pyepi.methods.comparators.swsfs import _Classifier

    rng = np.random.default_rng(0)
    codes = rng.integers(3, size=(12, 300))
    y = (codes[0] + codes[1] + rng.normal(size=300) > 2.5).astype(int)
    data = dataset(codes, y)
    result = pyepi.swsfs(data, window=4, paper=True)
    information = [pyepi.score(data, [name]).information_gain for name in data.names]
    ranking, errors = np.argsort(information)[::-1], result.table.error
    assert result.table.score.tolist() == pytest.approx(np.sort(information)[::-1][: len(errors)])
    assert len(errors) - 4 == errors.argmin() + 1 == len(result.selected)

    folds = _Classifier(data, "svm", 5000, True, 0).folds
    for size in (2, 5):
        X, wrong = np.hstack([np.eye(3)[codes[v]] for v in ranking[:size]]), Counter()
        for c, width, k in itertools.product((0.1, 1, 10), (0.25, 1), range(5)):
            fit = svm.SVC(C=c, gamma=width / size).fit(X[folds != k], y[folds != k])
            wrong[c, width] += np.sum(fit.predict(X[folds == k]) != y[folds == k])
        assert errors[size - 1] == pytest.approx(min(wrong.values()) / 300, abs=0.004)


def test_swsfs_does_not_take_ranked_noise_for_signal():
    data, _ = simulate.sample(None, cases=60, snps=2000)
    assert pyepi.swsfs(data, window=5).selected == []
    assert pyepi.swsfs(data, window=5, paper=True).table.error.min() < 0.3


@pytest.mark.parametrize("classifier", ["svm", "forest"])
def test_swsfs_with_a_rare_class_and_a_cap_on_samples(classifier):
    rng = np.random.default_rng(0)
    codes = rng.integers(2, size=(5, 5000))
    data = dataset(codes, rng.random(5000) < 0.08 * codes[1] * codes[3])
    result = pyepi.swsfs(data, classifier=classifier, window=1, max_samples=400, threads=1)
    assert sorted(result.selected) == ["v001", "v003"]
    assert "saw 400" in result.summary


@pytest.mark.parametrize("method", METHODS)
def test_layout_and_differential_missingness_change_nothing(method):
    rng = np.random.default_rng(0)
    codes = rng.binomial(2, 0.3, (12, 600))
    y = rng.random(600) < 0.2 + 0.6 * (codes[5] > 0)
    codes[7, y & (rng.random(600) < 0.05)] = codes[8] = 255
    codes[9] = 1
    result = method(dataset(codes, y), threads=1)
    assert result.selected == ["v005"]
    flipped = dataset(np.where(codes == 255, 255, 2 - codes), y).take(columns=rng.permutation(12))
    pd.testing.assert_frame_equal(method(flipped, threads=2).table, result.table)


@pytest.mark.parametrize("method", METHODS)
def test_nothing_to_find(method):
    y = np.arange(20) % 2
    assert method(dataset([y * 0, y * 0 + 255], y)).selected == []


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        (pyepi.beam, {}, "two classes"),
        (pyepi.step_plr, {}, "two classes"),
        (pyepi.swsfs, {}, "5 samples of each class"),
        (pyepi.swsfs, {"classifier": "knn"}, "svm, forest"),
    ],
)
def test_mistakes_are_named(method, options, message):
    with pytest.raises(pyepi.InputError, match=message):
        method(dataset([[0, 1, 1]], [0, 1, 2]), **options)


@pytest.mark.parametrize("command", ["beam", "step-plr", "swsfs"])
def test_the_commands(tmp_path, command):
    X = np.random.default_rng(0).integers(2, size=(100, 3))
    pd.DataFrame(X, columns=list("abc")).assign(y=X[:, 1]).to_csv(tmp_path / "a.csv", index=False)
    run = CliRunner().invoke(main, [command, str(tmp_path / "a.csv"), "--target", "y"])
    assert run.stdout.splitlines()[1].startswith("b\t")
    assert "selected 1 of 3" in run.stderr
