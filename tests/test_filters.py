import itertools

import numpy as np
import pytest
from scipy import stats

import pyepi
from tests import naive_relief as naive
from tests.naive_relief import dataset, table


def by_name(result):
    return result.table.sort_values("variable")


def pearson(x, y):
    known = ~np.isnan(x)
    return stats.chi2_contingency(stats.contingency.crosstab(x[known], y[known]).count, False)


@pytest.mark.parametrize("options", [{}, {"levels": 12, "classes": (5, 2, 1), "missing": 0.1}])
def test_filters_equal_their_definitions(back_end, options):
    X, y = table(200, 20, **options)
    tests = [pearson(x, y) for x in X.T]
    found = by_name(pyepi.chi_square(dataset(X, y), paper=True))
    assert found.score.tolist() == pytest.approx([test.statistic for test in tests])
    assert found.p.tolist() == pytest.approx([test.pvalue for test in tests])

    bits, scaled = np.transpose([naive.information(x, y) for x in X.T])
    found = by_name(pyepi.mutual_information(dataset(X, y), paper=True))
    assert found.score.tolist() == pytest.approx(scaled)
    found = by_name(pyepi.mutual_information(dataset(X, y)))
    known = np.mean(~np.isnan(X), axis=0)
    assert found.score.tolist() == pytest.approx(bits * known / naive.entropy(y))


def test_the_null_of_chi_square_has_the_moments_of_all_permutations():
    x, y = np.array([0, 0, 0, 0, 1, 1, 2.0]), np.array([0, 0, 0, 1, 1, 1, 2])
    null = [pearson(x, np.array(other)).statistic for other in set(itertools.permutations(y))]
    scale = np.var(null) / np.mean(null)
    expected = stats.gamma.sf(pearson(x, y).statistic, np.mean(null) / scale, scale=scale)
    assert pyepi.chi_square(dataset(x[:, None], y)).table.p[0] == pytest.approx(expected)


@pytest.mark.parametrize("method", [pyepi.chi_square, pyepi.mutual_information])
def test_a_variant_seen_once_does_not_outrank_a_real_effect(method):
    y = np.arange(2000) < 40
    real = np.where(y, np.arange(2000) % 5 < 3, np.arange(2000) % 4 == 0)
    data = pyepi.Dataset(np.column_stack([real, np.arange(2000) == 0]), y, names=["real", "once"])
    assert method(data, keep=1).selected == ["real"]
    assert method(data, keep=1, paper=True).selected == ["once"]
