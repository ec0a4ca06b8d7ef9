import itertools
import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given as for_all
from hypothesis import strategies as st
from scipy import stats

import pyepi
from pyepi.data import planes
from pyepi.methods.selectors import independence
from pyepi.methods.selectors.independence import ConditionalTests
from pyepi.stats.conditional import calibrated_test, surprise


def dataset(codes, y):
    """From ``codes[variable, sample]``, with 255 for missing."""
    codes = np.asarray(codes, np.uint8)
    width = int(codes[codes != 255].max(initial=0)) + 1
    labels = tuple(map(str, range(max(width, 32))))
    names = [f"v{i:03}" for i in range(len(codes))]
    bits = planes.pack(codes, width)
    y = np.asarray(y, np.uint8)
    return pyepi.Dataset.from_bits(bits, y, labels, names, [labels[:width]] * len(codes))


def random_codes(rng, p, n, levels=3, missing=0.0):
    codes = (rng.random((p, n)) ** 2 * rng.integers(2, levels + 1, (p, 1))).astype(np.uint8)
    codes[rng.random((p, n)) < missing] = 255
    return codes


def naive(codes, y, tested, given):
    """n, G², the occupied df and the published df, from their definitions."""
    rows = [i for i in range(len(y)) if all(codes[v, i] != 255 for v in (*tested, *given))]
    cells = Counter(
        (tuple(codes[list(given), i]), tuple(codes[list(tested), i]), y[i]) for i in rows
    )
    strata, by_level, by_class = Counter(), Counter(), Counter()
    for (s, x, k), count in cells.items():
        strata[s] += count
        by_level[s, x] += count
        by_class[s, k] += count
    g2 = sum(
        2 * count * math.log(count * strata[s] / (by_level[s, x] * by_class[s, k]))
        for (s, x, k), count in cells.items()
    )
    levels, classes = Counter(s for s, _ in by_level), Counter(s for s, _ in by_class)
    df = sum((levels[s] - 1) * (classes[s] - 1) for s in strata)
    q, c = (math.prod(len(set(codes[v]) - {255}) for v in group) for group in (tested, given))
    r = len(set(y))
    return len(rows), g2, df, max((q - 1) * (r - 1) * c - (q * r * c - len(cells)), 1)


@for_all(
    st.integers(0, 10**6),
    st.integers(4, 200),
    st.integers(2, 12),
    st.integers(2, 4),
    st.integers(1, 2),
    st.integers(0, 5),
    st.sampled_from([0, 0.1, 0.9]),
)
def test_the_statistic_is_its_definition_however_the_data_is_laid_out(
    seed, n, levels, classes, size, conditions, missing
):
    rng = np.random.default_rng(seed)
    codes, y = random_codes(rng, 7, n, levels, missing), rng.permutation(n) % classes
    data = dataset(codes, y)
    tested, given = range(size), range(size, size + conditions)
    names, others = [data.names[v] for v in tested], [data.names[v] for v in given]
    rows, g2, df, published_df = naive(codes, y, tested, given)

    ours = pyepi.conditional_test(data, names, given=others)
    assert (ours.n, ours.g2, ours.df) == (rows, pytest.approx(g2, abs=1e-8), df)
    assert 0 < ours.p <= 1
    assert df or ours.p == 1
    paper = pyepi.conditional_test(data, names, given=others, paper=True)
    assert (paper.g2, paper.df) == (pytest.approx(g2, abs=1e-8), published_df)
    assert paper.p == pytest.approx(stats.chi2.sf(g2, published_df), rel=1e-5)

    order = rng.permutation(n)
    flipped = dataset(np.where(codes == 255, 255, levels - 1 - codes)[:, order], y[order])
    again = pyepi.conditional_test(flipped, names[::-1], given=others[::-1])
    assert again.log10_p == pytest.approx(ours.log10_p, abs=1e-6)


@pytest.mark.parametrize(("levels", "classes", "missing"), [(3, 2, 0), (3, 2, 0.1), (12, 3, 0.1)])
def test_the_screen_gives_every_g2(back_end, monkeypatch, levels, classes, missing):
    monkeypatch.setattr(independence, "BLOCK_CELLS", 16)
    rng = np.random.default_rng(0)
    codes, y = random_codes(rng, 30, 300, levels, missing), rng.integers(classes, size=300)
    for given in ([], [3], [0, 1, 2]):
        g2, _ = ConditionalTests(dataset(codes, y), False).screen(given, 2, lambda _: None)
        assert g2 == pytest.approx([naive(codes, y, [v], given)[1] for v in range(30)], abs=1e-8)


def test_the_screen_gives_the_mean_over_all_shuffles():
    codes = np.array([[0, 0, 0, 1, 1, 2, 0, 1, 1, 2], [0, 0, 0, 0, 0, 0, 1, 1, 1, 1]])
    first, second = (0, 0, 0, 1, 1, 2), (0, 1, 1, 1)
    shuffles = itertools.product(*(set(itertools.permutations(y)) for y in (first, second)))
    exact = np.mean([naive(codes, a + b, [0], [1])[1] for a, b in shuffles])
    _, mean = ConditionalTests(dataset(codes, first + second), False).screen([1], 1, lambda _: None)
    assert mean == pytest.approx([exact, 0])


@pytest.mark.parametrize("shift", [0, 100, 300, 1000, 3000])
def test_a_full_table_has_the_chi_square_tail(shift):
    test = calibrated_test(np.array([[[50_000, 50_010], [30_000, 30_000 + shift], [9000, 9000]]]))
    assert test.log_p == pytest.approx(stats.chi2.logsf(test.g2, 2), abs=0.02)


def test_the_far_tail_of_a_sparse_table_is_near_the_exact_one():
    """Twelve strata of eight samples, whose exact law is a convolution."""
    tables = np.array([[[k, 3 - k], [3 - k, 2 + k]] for k in range(4)])
    g2 = np.array([calibrated_test(table[None]).g2 for table in tables])
    draws = np.array([c for c in itertools.product(range(13), repeat=4) if sum(c) == 12])
    chance = stats.multinomial.pmf(draws, 12, stats.hypergeom.pmf(range(4), 8, 3, 3))
    ratios = []
    for draw in draws:
        exact = chance[draws @ g2 >= draw @ g2 - 1e-9].sum()
        if 1e-12 < exact < 1e-4:
            ratios.append(math.exp(calibrated_test(tables.repeat(draw, 0)).log_p) / exact)
    assert len(ratios) > 100
    assert 1 / 3 < min(ratios) < max(ratios) < 3
    assert np.median(ratios) == pytest.approx(1, abs=0.25)


def rejected(n, maf, conditions, paper):
    rng, logs = np.random.default_rng(conditions), []
    for _ in range(8):
        tests = ConditionalTests(dataset(rng.binomial(2, maf, (255, n)), np.arange(n) % 2), paper)
        logs += [tests.test((v,), range(conditions)).log_p for v in range(5, 255)]
    return np.mean(np.exp(logs) < 0.01)


@pytest.mark.parametrize(
    ("n", "maf", "conditions"),
    [(2000, 0.1, 0), (2000, 0.1, 3), (2000, 0.3, 5), (150, 0.1, 2), (150, 0.3, 4)],
)
def test_one_percent_of_nulls_is_rejected(n, maf, conditions):
    assert 0.005 <= rejected(n, maf, conditions, paper=False) <= 0.02


def test_the_published_df_rejects_far_too_many():
    assert rejected(2000, 0.3, 4, paper=True) > 0.3


def test_the_level_holds_for_the_best_of_many_with_few_cases():
    rng = np.random.default_rng(0)
    data, found = dataset(rng.binomial(2, 0.1, (10_000, 400)), np.arange(400) < 12), 0
    for given in range(50):
        tests = ConditionalTests(data.with_target(rng.permutation(data.y)), False)
        best = np.argsort(surprise(*tests.screen([given], 1, lambda _: None)))[-16:]
        found += sum(tests.test((v,), [given]).log_p < math.log(1e-4) for v in best)
    assert 25 <= found <= 75


def test_calls_missing_mostly_in_cases_are_no_signal():
    rng = np.random.default_rng(0)
    codes, y = rng.binomial(2, 0.3, (1, 2000)), np.arange(2000) % 2
    codes[0, (y == 1) & (rng.random(2000) < 0.5)] = 255
    assert pyepi.conditional_test(dataset(codes, y), "v000").p > 0.01


@pytest.mark.parametrize(
    ("variable", "given", "message"),
    [("v000", "v000", "twice"), ([], "v000", "at least one"), ("v00", (), "Did you mean")],
)
def test_mistakes_are_named(variable, given, message):
    with pytest.raises(pyepi.InputError, match=message):
        pyepi.conditional_test(dataset([[0, 1]], [0, 1]), variable, given=given)
