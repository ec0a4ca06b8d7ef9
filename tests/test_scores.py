import itertools
import math

import numpy as np
import pytest
from scipy import stats

import pyepi
from pyepi.stats.tails import log_chi2_tail
from tests import naive
from tests.generated import awkward, dataset, members

AUTHORS = np.array(
    [(2, 1, 0, 1, 0), (3, 1, 1, 2, 1), (3, 0, 1, 1, 0), (3, 0, 1, 1, 1), (2, 1, 2, 2, 0)]
)


@pytest.mark.parametrize(
    ("names", "bdeu", "gain", "power"),
    [
        ("", -3.843030133941195, 0, math.nan),
        ("B", -3.583518938456110, 0.419973094021975, math.nan),
        ("D", -4.025351690735149, 0.419973094021975, math.nan),
        ("BC", -3.753417975251507, 0.570950594454668, 0.229449636593942),
        ("CF", -4.852030263919617, 0.170950594454669, 0.766329048627306),
    ],
)
def test_reference_values_of_the_authors_software(names, bdeu, gain, power):
    data = pyepi.Dataset(AUTHORS[:, :4], AUTHORS[:, 4], list("BCDF"))
    own = pyepi.score(data, list(names), alpha=4)
    found = (own.bdeu, own.information_gain, own.interaction_power)
    assert found == pytest.approx((bdeu, gain, power), abs=1e-10, rel=0, nan_ok=True)


@pytest.mark.parametrize("paper", [False, True])
@pytest.mark.parametrize("shares", [(0.5, 0.5), (0.9, 0.1), (0.5, 0.3, 0.2)])
@pytest.mark.parametrize("n", [40, 600])
def test_every_column_equals_its_definition(n, shares, paper):
    X, y = awkward(n, [2, 3, 4, 3, 3], shares, missing=0.1)
    X[:, 3] *= 2  # a level in the middle never occurs
    data = dataset(X, y)
    for order in (2, 3, 4):
        result = pyepi.scan(data, order=order, paper=paper, background=False)
        for chosen, row in zip(members(result), result.table.itertuples(), strict=True):
            expected = naive.Scores(X, y, chosen, paper=paper)
            bnpp = expected.bnpp(lambda m: 1 if paper else 1 / math.comb(5, m))
            assert (row.n, row.log_bf, row.bnpp, row.interaction_power) == pytest.approx(
                (expected.n, expected.log_bf(), bnpp, expected.interaction_power()), abs=1e-7
            )
            own = pyepi.score(data, row.variables, paper=paper)
            deviance, df = expected.interaction()
            assert own.g2_interaction == pytest.approx(deviance, abs=1e-3)
            assert own.df_interaction == df
            assert own.bdeu == pytest.approx(naive.Scores(X, y, chosen, paper=True).s(chosen))
            assert (row.p_joint, row.p_interaction) == pytest.approx(
                (own.p_joint, own.p_interaction)
            )
            assert row.p_joint_adjusted == pytest.approx(min(1, own.p_joint * math.comb(5, order)))


def test_a_prior_of_ones_own():
    X, y = awkward(300, [3, 3, 3, 3])
    prior = [1, 1e-3, 1e-7]
    expected = naive.Scores(X, y, (1, 2)).bnpp(prior.__getitem__)
    assert pyepi.score(dataset(X, y), ["v0001", "v0002"], prior=prior).bnpp == pytest.approx(
        expected
    )


def test_full_tables_get_the_textbook_p_values():
    rng = np.random.default_rng(0)
    X, y = rng.integers(3, size=(50_000, 2)), rng.integers(2, size=50_000)
    own = pyepi.score(pyepi.Dataset(X, y), ["X0", "X1"])
    assert own.p_joint == pytest.approx(stats.chi2.sf(own.g2, 8), rel=1e-2)
    assert own.p_interaction == pytest.approx(stats.chi2.sf(own.g2_interaction, 4), rel=1e-2)


@pytest.mark.parametrize("df", [0.01, 1, 2.5, 8, 242, 1e5])
def test_the_chi_square_tail_equals_scipys(df):
    x = stats.chi2.isf(np.concatenate([[1 - 1e-9, 0.9, 0.5], np.logspace(-1, -250, 30)]), df)
    assert log_chi2_tail(x, df) == pytest.approx(stats.chi2.logsf(x, df), rel=1e-8, abs=1e-12)


@pytest.mark.parametrize("n", [450, 900])
def test_degrees_of_freedom_of_large_sparse_tables(n):
    rng = np.random.default_rng(0)
    X, y = rng.integers(9, size=(n, 3)).astype(float), rng.integers(2, size=n)
    own = pyepi.score(pyepi.Dataset(X, y), ["X0", "X1", "X2"])
    cells = np.unique(X, axis=0)
    margins = [np.delete(cells, axis, axis=1) @ [1, 9] for axis in range(3)]
    design = np.hstack([margin[:, None] == np.arange(81) for margin in margins])
    assert own.df_interaction == len(cells) - np.linalg.matrix_rank(design) > 0


def test_tiny_p_values_keep_their_magnitude():
    x = np.array([10, 1200, 1500, 1e4, 1e6])
    assert log_chi2_tail(x, 4) == pytest.approx(np.log1p(x / 2) - x / 2, rel=1e-12)
    assert log_chi2_tail(x, 1) == pytest.approx(np.log(2) + stats.norm.logsf(x**0.5), rel=1e-10)

    X = np.array(list(itertools.product([0, 1], repeat=2)) * 1000)
    result = pyepi.scan(pyepi.Dataset(X, X[:, 0] ^ X[:, 1]))
    assert result.table.log10_p_interaction[0] == pytest.approx(-1206, rel=2e-3)
    assert result.table.p_interaction[0] > 0
    assert "e-120" in repr(result)
