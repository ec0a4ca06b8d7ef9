"""The beam searches against their definitions."""

import math

import numpy as np
import pytest

import pyepi
from tests import naive
from tests.generated import awkward, dataset, genotypes, members

CASES = {
    "snps": (600, [3] * 20),
    "missing": (500, [3] * 9, (0.8, 0.2), 0.1),
    "many levels": (800, [2, 3, 4, 12, 1, 7, 5, 3], (0.5, 0.3, 0.2), 0.05),
}


def best(options):
    """The key with the highest value; the lowest such key in a tie."""
    return min(options, key=lambda key: (-round(options[key], 7), key))


def naive_beams(X, y, pool, igain, max_order=4, seeds=4, candidates=None, **options):
    def scores(chosen):
        return naive.Scores(X, y, chosen, **options)

    ranked = sorted(pool, key=lambda i: (-round(scores([i]).log_bf(), 7), i))
    for seed in ranked[:seeds]:
        beam = [seed]
        while len(beam) < max_order:
            trials = {i: scores([*beam, i]) for i in ranked[:candidates] if i not in beam}
            rises = {i: s.s(s.members) - s.s(beam) for i, s in trials.items()}
            strengths = {i: s.g2() - s.g2(beam) - s.g2([i]) for i, s in trials.items()}
            if not trials:
                break
            new = best(strengths if igain else rises)
            weak = strengths[new] <= 0.2 * trials[new].g2() + naive.TIE or rises[new] < -naive.TIE
            if weak if igain else rises[new] < naive.TIE:
                break
            beam.append(new)
        while not igain and len(beam) > 1:
            own = scores(beam)
            rises = {i: own.s([j for j in beam if j != i]) - own.s(beam) for i in beam}
            if rises[best(rises)] < naive.TIE:
                break
            beam.remove(best(rises))
        yield tuple(sorted(beam))


@pytest.mark.parametrize("options", [{}, {"paper": True}, {"candidates": 3}, {"alpha": 500}])
@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("igain", [True, False])
def test_beams_equal_their_definition(back_end, igain, case, options):
    X, y = awkward(*CASES[case])
    method = pyepi.mbs_igain if igain else pyepi.mbs
    result = method(dataset(X, y), max_order=4, seeds=4, **options)
    expected = set(naive_beams(X, y, range(X.shape[1]), igain, **options))
    assert sorted(members(result)) == sorted(s for s in expected if len(s) > igain)
    assert result.table.score.is_monotonic_decreasing
    assert result.table.score.equals(result.table.log_bf)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("method", [pyepi.regal, pyepi.leap])
def test_regal_and_leap_repeat_mbs_without_what_they_found(method, case):
    X, y = awkward(*CASES[case])
    p = X.shape[1]
    pool, expected = set(range(p)), []
    while pool and len(expected) < 4:
        beams = {s: naive.Scores(X, y, s, 500) for s in naive_beams(X, y, pool, False, alpha=500)}
        values = {
            chosen: s.bnpp(lambda m: 1 / math.comb(p, m)) if method is pyepi.leap else s.log_bf()
            for chosen, s in beams.items()
            if s.log_bf() > 0
        }
        if not values:
            break
        expected.append(best(values))
        pool -= set(expected[-1])
    result = method(dataset(X, y), max_order=4, seeds=4, top=4, alpha=500)
    assert len(expected) > 1
    assert sorted(members(result)) == sorted(expected)


def test_wide_data_in_any_order_gives_one_result_adjusted_for_the_whole_space():
    rng = np.random.default_rng(0)
    X = genotypes(3000, 2500, (0.3, 0.4), missing=0.01)
    y = rng.random(3000) < 0.25 + 0.7 * (X[:, [7, 90, 2000]] > 0).all(axis=1)
    data = dataset(X, y)
    result = pyepi.mbs_igain(data, max_order=3, seeds=200, threads=1)
    assert (members(result)[0], result.table.evidence[0]) == ((7, 90, 2000), "interaction")
    assert 10 ** result.table.log10_tests[0] == pytest.approx(2 * math.comb(2500, 3))

    rows, columns = rng.permutation(3000), rng.permutation(2500)
    shuffled = pyepi.Dataset(2 - X[rows][:, columns], y[rows], np.array(data.names)[columns])
    other = pyepi.mbs_igain(shuffled, max_order=3, seeds=200, threads=3)
    assert other.table[["variables", "score"]].equals(result.table[["variables", "score"]])
