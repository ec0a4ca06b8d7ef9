"""The defaults against the traps of the published rules, and against known answers."""

import functools
import shutil
import subprocess
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import pyepi
from pyepi.stats.tests import interaction_test
from tests.generated import dataset, genotypes, members


def interactions(result):
    return [
        set(row.variables) for row in result.table.itertuples() if row.evidence == "interaction"
    ]


@pytest.mark.parametrize(
    ("cases", "maf", "missing"),
    [(0.5, (0.3, 0.5), 0), (0.02, (0.05, 0.5), 0), (0.5, (0.01, 0.1), 0), (0.2, (0.05, 0.5), 0.05)],
)
def test_noise_seldom_gets_a_verdict(cases, maf, missing):
    false = Counter()
    for seed in range(60):
        y = np.random.default_rng([1, seed]).permutation(1500) < 1500 * cases
        data = dataset(genotypes(1500, 12, maf, missing, seed), y)
        false.update(set(pyepi.exhaustive_igain(data, max_order=5, threads=1).table.evidence))
    assert false["none"] > 10  # the searches do return rows
    assert max(false["interaction"], false["association"]) <= 6  # at 5%, 7 has a chance of 3%


@pytest.mark.parametrize(
    ("order", "n", "maf"),
    [(2, 100, 0.5), (2, 2000, 0.1), (3, 300, 0.5), (4, 1000, 0.5), (5, 4000, 0.5)],
)
def test_the_interaction_test_holds_its_level_in_sparse_tables(order, n, maf):
    cells = functools.reduce(
        np.multiply.outer, [[(1 - maf) ** 2, 2 * maf * (1 - maf), maf**2]] * order
    )
    risk = expit(0.2 * (np.indices(cells.shape)[0] - 1))
    chances = np.stack([cells * (1 - risk), cells * risk], axis=-1)
    tables = np.random.default_rng(0).multinomial(n, chances.ravel(), 1000).astype(np.int32)
    rate = np.mean(interaction_test(tables.reshape(-1, *chances.shape)).log_p < np.log(0.05))
    assert 0.015 < rate < 0.08


def test_additive_effects_are_associated_and_do_not_interact():
    X = genotypes(4000, 6, (0.3, 0.5))
    y = np.random.default_rng(1).random(4000) < expit(X[:, 0] + X[:, 1] - 1.5)
    result = pyepi.scan(dataset(X, y))
    assert (members(result)[0], result.table.evidence[0]) == ((0, 1), "association")
    assert result.summary.startswith("No interaction passes")


def test_a_pair_needs_only_its_interaction_test():
    X = np.repeat([[0, 0], [0, 1], [1, 0], [1, 1]], 100, axis=0)
    y = np.arange(400) % 100 < np.repeat([44, 56, 56, 44], 100)
    [row] = pyepi.scan(dataset(X, y)).table.itertuples()
    assert row.p_interaction_adjusted < 0.05 < row.p_joint_adjusted
    assert row.evidence == "interaction"


def test_the_summary_says_first_when_nothing_passes():
    result = pyepi.exhaustive_igain(dataset(genotypes(500, 30), np.arange(500) % 2))
    assert len(result) > 0
    assert repr(result).startswith("Nothing passes")


def test_rows_lost_to_missing_values_earn_no_score():
    X, y = genotypes(2000, 20), np.arange(2000) % 2
    X[np.random.default_rng(1).random(2000) < np.where(y, 0.2, 0.02), 0] = np.nan
    result = pyepi.scan(dataset(X, y), statistic="bdeu", top=190).table
    assert set(result.evidence) == {"none"}
    assert result.log_bf.max() < 4


def test_uneven_classes_do_not_favour_large_sets():
    data = dataset(genotypes(2000, 16), np.arange(2000) < 40)
    best = [
        pyepi.scan(data, statistic="bdeu", paper=paper).table.score[0] for paper in (False, True)
    ]
    assert best[0] < 4
    assert best[1] > 10


def test_a_moderate_five_way_interaction_gets_its_verdict():
    X = genotypes(3000, 15, (0.3, 0.3), seed=3)
    odd = (X[:, :5] > 0).sum(axis=1) % 2
    data = dataset(X, np.random.default_rng(4).random(3000) < 0.345 + 0.31 * odd)
    result = pyepi.exhaustive_igain(data, max_order=5)
    assert (members(result)[0], result.table.evidence[0]) == ((0, 1, 2, 3, 4), "interaction")
    assert -40 < result.table.log10_p_joint[0] < -20
    assert (0, 1, 2, 3, 4) not in members(pyepi.exhaustive_igain(data, max_order=5, paper=True))


def test_the_union_of_two_interactions_is_not_one():
    X, rng = genotypes(20_000, 6, (0.3, 0.3)), np.random.default_rng(1)
    pairs = (X[:, [0, 2]] > 0) ^ (X[:, [1, 3]] > 0)
    y = (rng.random((20_000, 2)) < 0.05 + 0.6 * pairs).any(axis=1)
    result = pyepi.scan(dataset(X, y), order=4)
    assert members(result)[0] == (0, 1, 2, 3)
    assert result.table.p_interaction_adjusted[0] < 1e-6
    assert result.table.evidence[0] == "association"


def benchmark(public_data, name, replicate):
    """With the causal columns, which come last, shuffled among the others."""
    table = pd.read_csv(public_data / f"rebate_benchmark/{name}/0{replicate}.txt.gz", sep="\t")
    X = table.drop(columns="Class").sample(frac=1, axis=1, random_state=replicate)
    return pyepi.exhaustive_igain(pyepi.Dataset(X, table.Class), max_order=5), X.columns


@pytest.mark.parametrize("replicate", [1, 2, 3])
class TestKnownAnswers:
    @pytest.mark.parametrize(
        "name",
        [
            *(f"xor{order}" for order in range(2, 6)),
            *(f"2way_missing_{share}" for share in (0.01, 0.1, 0.5)),
            *("3way_h0.2", "2way_imbalanced_0.9", "3class"),
        ],
    )
    def test_the_true_set_ranks_first(self, public_data, name, replicate):
        result, names = benchmark(public_data, name, replicate)
        truth = {name for name in names if name.startswith("M")}
        assert [set(result.table.variables[0])] == interactions(result) == [truth]

    @pytest.mark.parametrize("name", ["main_h0.2", "main_additive2_r50"])
    def test_main_effects_are_no_interaction(self, public_data, name, replicate):
        assert interactions(benchmark(public_data, name, replicate)[0]) == []

    def test_heterogeneity_gives_its_two_pairs(self, public_data, replicate):
        result, _ = benchmark(public_data, "2way_x2_heterogeneous_r50", replicate)
        assert sorted(map(sorted, interactions(result))) == [["M0P0", "M0P1"], ["M1P0", "M1P1"]]


@pytest.mark.parametrize(("paper", "log_bf"), [(False, 84.04), (True, 103.7)])
def test_the_example_of_evaporative_coolings_authors(public_data, paper, log_bf):
    data = pyepi.read(public_data / "ec_examples/example3.bed")
    best = pyepi.exhaustive_igain(data, paper=paper).table.iloc[0]
    assert best.variables == ("X1", "X6", "X8")
    assert (best.log_bf, best.interaction_power) == pytest.approx((log_bf, 0.79), rel=5e-3)


@pytest.mark.skipif(not shutil.which("plink1.9"), reason="plink1.9 is not installed")
def test_boost_agrees_with_plink(tmp_path):
    from bed_reader import to_bed

    X = genotypes(1000, 80, missing=0.01)
    properties = {"pheno": ["1", "2"] * 500, "chromosome": ["1"] * 80}
    to_bed(tmp_path / "a.bed", X, properties=properties | {"allele_1": ["A"] * 80})
    command = "plink1.9 --bfile a --allow-no-sex --fast-epistasis boost --epi1 0.2 --threads 1"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    theirs = pd.read_csv(tmp_path / "plink.epi.cc", sep=r"\s+")
    ours = pyepi.scan(pyepi.read(tmp_path / "a.bed"), statistic="boost", top=4000).table
    scores = dict(zip(map(frozenset, ours.variables), ours.score, strict=True))
    found = [scores[frozenset(pair)] for pair in zip(theirs.SNP1, theirs.SNP2, strict=True)]
    assert len(found) > 300
    assert found == pytest.approx(theirs.STAT, abs=0.02)
