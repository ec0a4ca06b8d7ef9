"""A back end keeps the contract in pyepi.engine.backend. tests/test_search.py checks its scores."""

import itertools
import pickle
from collections import Counter

import numpy as np
import pytest

from pyepi import _ext
from pyepi.data.folds import deal_folds, shuffled
from pyepi.engine.boxes import count_sets, halves, leaves, tighten
from pyepi.engine.cpu import CpuBackend
from pyepi.engine.layout import arrange
from pyepi.engine.reducers import Apart, Kept, Top, TopOfBlocks
from pyepi.engine.statistics.folds import Folds, TrainingAccuracy
from pyepi.engine.statistics.residuals import ResidualScore
from pyepi.engine.statistics.tables import BayesFactor, Boost, GSquared, IGain
from pyepi.inference.products import level_scores
from pyepi.stats.priors import cell_prior
from pyepi.stats.rounding import Rounded, Tails
from pyepi.stats.tails import cumulant_curve
from tests.generated import awkward, dataset

DATA = dataset(*awkward(300, [3] * 20 + [2, 5, 3], missing=0.03))
PRIOR = cell_prior(54, DATA.class_sizes, DATA.n_levels, 3, paper=False)
FOLDS = Folds(3, deal_folds(shuffled(DATA, 0), 3), DATA.y)
PAIRS, TRIPLES = tighten(((1, 15), (4, 22))), tighten(((1, 9), (3, 15), (5, 22)))
RESIDUALS = np.random.default_rng(0).exponential(size=(1, 300)) + DATA.y - 1 - DATA.y.mean()
ROUNDED = Rounded.of(
    RESIDUALS, np.ones((1, 300)), 0.04, Tails(cumulant_curve(RESIDUALS[0])[None], 1.25)
)
CASES = {
    "g2": (GSquared(PRIOR), TRIPLES),
    "bayes factor": (BayesFactor(PRIOR), TRIPLES),
    "igain": (IGain.on(DATA, PRIOR, 0.2), TRIPLES),
    "boost": (Boost(PRIOR), PAIRS),
    "mdr": (TrainingAccuracy(FOLDS), TRIPLES),
    "genotypic": (ResidualScore(ROUNDED, level_scores(DATA), (False,)), TRIPLES),
    "additive and genotypic": (ResidualScore(ROUNDED, level_scores(DATA), (True, False)), PAIRS),
}
EVERY = Top(10_000)
each_statistic = pytest.mark.parametrize(("statistic", "box"), CASES.values(), ids=CASES)


def backend_of(statistic, reducer):
    layout = arrange(DATA, [np.arange(DATA.n_variables)], statistic.groups(DATA))
    return CpuBackend(layout, statistic, reducer)


def open_cutoffs(statistic, box):
    return np.full(statistic.lists(len(box)).stop, -np.inf)


def rows(found):
    return [(which, -score, tuple(members)) for score, members, which in zip(*found, strict=True)]


def sets_of(box):
    return [s for s in itertools.product(*(range(*ends) for ends in box)) if s == (*sorted({*s}),)]


@pytest.mark.parametrize("box", [PAIRS, TRIPLES])
def test_halves_hold_each_set_of_a_box_once(box):
    assert count_sets(box) == len(sets_of(box))
    for axis, unit in itertools.product(range(len(box)), (1, 4)):
        assert sorted(s for half in halves(box, axis, unit) for s in sets_of(half)) == sets_of(box)


@each_statistic
def test_each_list_gets_each_set_of_the_box_once(back_end, statistic, box):
    backend = backend_of(statistic, EVERY)
    found = backend((box, open_cutoffs(statistic, box)))
    inside = [tuple(sorted(backend.layout.rank[list(s)])) for s in sets_of(box)]
    expected = set(itertools.product(statistic.lists(len(box)), inside))
    listed = [(which, members) for which, _, members in rows(found)]
    assert len(set(listed)) == len(listed) > 0
    assert set(listed) < expected if isinstance(statistic, IGain) else set(listed) == expected


@each_statistic
def test_a_score_equal_to_the_cut_off_reaches_it(back_end, statistic, box):
    backend, cutoffs = backend_of(statistic, EVERY), open_cutoffs(statistic, box)
    every = backend((box, cutoffs))
    for which in statistic.lists(len(box)):
        cutoffs[which] = every.scores[every.lists == which][5]
    given = cutoffs.copy()
    expected = every.take(np.flatnonzero(every.scores >= cutoffs[every.lists]))
    assert rows(backend((box, cutoffs))) == rows(expected)
    assert np.array_equal(cutoffs, given)


@each_statistic
@pytest.mark.parametrize("limit", [1, 7])
def test_any_cut_on_any_instruction_set_gives_the_same_bits(monkeypatch, statistic, box, limit):
    backend, cutoffs = backend_of(statistic, Top(limit)), open_cutoffs(statistic, box)
    every = sorted(rows(backend_of(statistic, EVERY)((box, cutoffs))))
    by_list = itertools.groupby(every, key=lambda row: row[0])
    expected = [row for _, own in by_list for row in list(own)[:limit]]
    assert rows(backend((box, cutoffs))) == expected
    for name in _ext.available():
        monkeypatch.setenv("PYEPI_SIMD", name)
        worker, kept = pickle.loads(pickle.dumps(backend)), Kept(Top(limit), len(box), cutoffs)
        for part in leaves([box], lambda part: backend.cut(part, 1e-6)):
            kept.add(*worker((part, kept.cutoffs)))
        assert rows(kept.found()) == expected


@each_statistic
def test_a_kernel_that_is_told_to_stop_does_no_more(statistic, box):
    backend = backend_of(statistic, EVERY)
    kept = Kept.empty(EVERY, len(box), len(statistic.lists(len(box))))
    backend.stop[0] = 1
    backend.run_tile(statistic.judge(backend.layout), box, kept)
    assert rows(kept.found()) == []


@pytest.mark.parametrize("limit", [1, 12])
def test_sets_too_close_or_in_full_blocks_take_no_place_however_the_box_is_cut(limit):
    statistic, place = CASES["genotypic"][0], np.arange(DATA.n_variables)
    cutoffs, block = open_cutoffs(statistic, PAIRS), place // 8
    expected, taken = [], Counter()
    for row in rows(backend_of(statistic, EVERY)((PAIRS, cutoffs))):
        first, second = row[2]
        if second - first >= 6:
            taken[block[first], block[second]] += 1
            if taken[block[first], block[second]] <= 3:
                expected.append(row)
    reducer = TopOfBlocks(limit, apart=Apart(0 * place, place, 6), block=block, each=3)
    backend, kept = backend_of(statistic, reducer), Kept(reducer, 2, cutoffs)
    for part in (part for half in halves(PAIRS, 0, 1) for part in halves(half, 1, 1)):
        kept.add(*backend((part, kept.cutoffs)))
    assert rows(kept.found()) == rows(backend((PAIRS, cutoffs))) == expected[:limit]
