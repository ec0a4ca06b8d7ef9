import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from click.testing import CliRunner
from scipy import stats
from scipy.special import expit

import pyepi
from benchmarks.follow_up import sparse_p
from benchmarks.shared import confounders
from benchmarks.shared.confounders import placed
from pyepi import Dataset, InputError, follow_up, simulate
from pyepi.cli import main
from pyepi.data.cells import Cells, count_tables
from pyepi.io.bed import write_bed
from pyepi.stats.likelihoods import Multinomial
from pyepi.stats.regression import Refit, Regression
from pyepi.stats.tests import interaction_test


def clinic(seed, n=1500, classes=2):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "a": rng.integers(3, size=n),
            "b": rng.choice(["low", "mid", "high", "top"], n),
            "c": rng.integers(2, size=n),
            "site": rng.choice(["x", "y", "z"], n),
        }
    )
    table["age"] = rng.normal(60, 10, n) + 3 * table.a
    score = (
        0.04 * (table.age - 60) + 1.5 * (table.a == 1) * (table.b == "low") - (table.site == "x")
    )
    table["y"] = rng.binomial(classes - 1, expit(score))
    table.loc[:20, "age"] = np.nan
    table.loc[15:40, "a"] = np.nan
    return table, Dataset(table[["a", "b", "c"]], table.y, covariates=table[["age", "site"]])


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("members", ["ab", "abc"])
def test_refit_agrees_with_statsmodels(members, classes):
    table, data = clinic(0, classes=classes)
    terms = " + ".join(f"C({name})" for name in members)
    full, lower, none = (
        smf.mnlogit(f"y ~ age + site + {right}", table.dropna()).fit(disp=0)
        for right in (f"({terms})**{len(members)}", f"({terms})**{len(members) - 1}", "1")
    )
    row = follow_up(data, [tuple(members)]).hits.iloc[0]
    assert (row.n, row.df) == (full.nobs, full.df_model - lower.df_model)
    assert row.deviance == pytest.approx(2 * (full.llf - lower.llf), abs=1e-6)
    for ours, null in ((row.p_interaction, lower), (row.p_joint, none)):
        theirs = stats.chi2.sf(2 * (full.llf - null.llf), full.df_model - null.df_model)
        assert theirs <= ours <= theirs**0.85  # ours allows for small cells


@pytest.mark.parametrize("classes", [2, 3])
def test_cells_agree_with_statsmodels(classes):
    table, data = clinic(1, classes=classes)
    cells = follow_up(data, [("a", "b")], tests=1).cells
    table = table.dropna().assign(cell=lambda t: t.a.astype(int).astype(str) + " | " + t.b)
    reference = table.cell.min()  # the lowest level of each
    term = f"C(cell, Treatment({reference!r}))"
    fit = smf.mnlogit(f"y ~ age + site + {term}", table).fit(disp=0)
    assert len(cells) == 12 * (classes - 1)
    for row in cells.itertuples():
        here, k = table.y[table.cell == row.cell], int(row.outcome)
        assert (row.cases, row.controls) == ((here == k).sum(), (here == 0).sum())
        if row.cell == reference:
            assert row.odds_ratio == 1
            continue
        log, error = (
            values.loc[f"{term}[T.{row.cell}]", k - 1] for values in (fit.params, fit.bse)
        )
        expected = np.exp(log + error * np.array([0, -1.959964, 1.959964]))
        assert [row.odds_ratio, row.low, row.high] == pytest.approx(list(expected), rel=2e-4)


@pytest.mark.parametrize("order", [2, 3, 4])
def test_without_covariates_the_refit_matches_proportional_fitting(order):
    data, _ = simulate.sample(None, cases=150, snps=order * 20, noise_maf=(0.1, 0.4), missing=0.02)
    sets = np.arange(order * 20).reshape(20, order).tolist()
    none = np.empty((0, 300))
    base = Regression.fit(Multinomial(data.y, np.ones(300, bool), 2), none)
    for places, tables in count_tables(data, sets):
        theirs = interaction_test(tables)
        for place, statistic, df in zip(places, theirs.statistic, theirs.df, strict=True):
            refit = Refit(base, Cells.of(data.codes(sets[place])), none)
            ours = refit.fit(refit.lower_terms).fitted.deviance - refit.full.fitted.deviance
            assert (ours, refit.df(refit.lower_terms)) == (pytest.approx(statistic, abs=0.01), df)


def test_separation_gives_the_limit_of_the_likelihood():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(400, 2))
    y = X[:, 0] ^ X[:, 1]
    covariates = pd.DataFrame({"age": rng.normal(size=400), "copy": X[:, 0], "same": 1})
    found = follow_up(Dataset(X, y), [("X0", "X1")], covariates=covariates)
    lower = smf.logit("y ~ age + a + b", covariates.assign(y=y, a=X[:, 0], b=X[:, 1])).fit(disp=0)
    row = found.table.iloc[0]
    assert (row.evidence, row.df) == ("interaction", 1)
    assert row.deviance == pytest.approx(-2 * lower.llf, abs=1e-5)
    assert np.isfinite(found.cells.odds_ratio).all()
    assert found.cells.high.notna().sum() == 3
    explained = follow_up(Dataset(X, y), [("X0", "X1")], covariates=covariates.assign(age=y))
    assert explained.table.p_interaction[0] > 0.99


@pytest.mark.parametrize(
    ("n", "order", "maf", "share", "covariates"),
    [(300, 2, 0.1, 0.5, 2), (300, 3, 0.3, 0.5, 2), (1000, 2, 0.2, 0.04, 2), (120, 2, 0.4, 0.5, 12)],
)
def test_sparse_tables_hold_their_level(n, order, maf, share, covariates):
    rng = np.random.default_rng(0)
    p = [sparse_p(rng, n, order, maf, share, covariates) for _ in range(300)]
    assert 0.003 < np.mean(np.array(p) < 0.05) < 0.075


@pytest.mark.parametrize("trap", ["additive", "mixture", "haplotype"])
def test_confounders_give_no_interaction(trap):
    searched = followed = 0
    for seed in range(6):
        data = getattr(confounders, trap)(seed)
        hits = pyepi.scan(data, statistic="boost", top=10, background=False)
        searched += "interaction" in hits.columns["evidence"]
        followed += "interaction" in follow_up(data, hits).columns["evidence"]
    assert followed <= 1
    assert trap == "additive" or searched >= 3  # the trap is real


def test_main_effects_come_back_without_their_passengers():
    data = confounders.additive(0)
    found = follow_up(data, pyepi.scan(data))
    single = {name for names in found.table.query("evidence != 'none'").variables for name in names}
    assert single == {"X0", "X1", "X2"}
    assert found.table.hits.sum() == 100


def test_a_tagged_variant_is_named():
    row = follow_up(confounders.haplotype(0, typed=True), [("X0", "X1")]).table.iloc[0]
    assert (row.evidence, row.flag, row.distance) == ("association", "explained by X2", 5000)
    assert row.r2 < 0.01
    untyped = confounders.haplotype(0)
    assert follow_up(untyped, [("X0", "X1")]).table.flag[0] == "may tag one variant"
    assert follow_up(untyped, [("X0", "X1")], window=0).table.evidence[0] == "interaction"


@pytest.mark.parametrize("model", [simulate.zz(), simulate.xor()])
def test_made_up_positions_and_induced_correlation_hide_nothing(model):
    data, truth = simulate.sample(model, cases=500, snps=200)
    X = data.codes().T
    for other in (placed(X, data.y, np.arange(1, 201)), Dataset(X, data.y)):
        row = follow_up(other, pyepi.scan(other, top=5)).table.iloc[0]
        assert (row.evidence, row.flag) == ("interaction", "")
        assert set(other.index(row.variables)) == set(data.index(truth.variables))


def test_two_interactions_that_share_a_variable_are_two_findings():
    rng = np.random.default_rng(0)
    X = rng.binomial(2, 0.5, (3000, 30))
    X[:, 3] = np.where(rng.random(3000) < 0.85, X[:, 1], X[:, 3])  # a proxy
    odd = X % 2
    y = rng.random(3000) < expit(1.5 * (odd[:, 0] ^ odd[:, 1]) + (odd[:, 0] ^ odd[:, 2]) - 1.2)
    clinical = Dataset(np.array(["no", "some", "much"])[X], y)
    for data in (Dataset(X, y), clinical):
        found = follow_up(data, pyepi.scan(data, statistic="boost", top=10)).table
        real = found.query("evidence == 'interaction'")
        assert (real.variables.tolist(), real.hits.tolist()) == (
            [("X0", "X1"), ("X0", "X2")],
            [2, 1],
        )


def test_causal_snps_do_not_pass_for_ancestry():
    data, _ = simulate.sample(simulate.five_interactions(), snps=40)
    assert pyepi.principal_components(data).shape == (2000, 0)


def test_a_selection_pays_for_every_pair():
    data, truth = simulate.sample(simulate.xor(), cases=200, snps=100)
    chosen = pyepi.Selection({"variable": []}, "", {}, selected=[*truth.variables, "snp1"])
    row = follow_up(data, chosen).table.iloc[0]
    assert (set(row.variables), row.evidence) == (set(truth.variables), "interaction")
    assert 10**row.log10_tests == pytest.approx(2 * 4950)


def test_nothing_depends_on_threads_or_order():
    data = confounders.mixture(0)
    hits, rng = pyepi.scan(data, top=8), np.random.default_rng(0)
    shuffled = data.take(rows=rng.permutation(2000), columns=rng.permutation(200))
    one, other = follow_up(data, hits, threads=1), follow_up(shuffled, hits, threads=3)
    assert one.provenance["options"]["pcs"] >= 1
    pd.testing.assert_frame_equal(one.table, other.table, rtol=1e-3)


def test_components_match_the_singular_vectors():
    rng, origin = np.random.default_rng(0), np.repeat([0, 1, 2], [400, 200, 101])
    X = rng.binomial(2, rng.uniform(0.25, 0.5, (3, 600))[origin]).astype(float)
    X[rng.random(X.shape) < 0.02] = np.nan
    centred = np.nan_to_num(X - np.nanmean(X, 0))
    expected = np.linalg.svd(centred / centred.std(0), full_matrices=False)[0][:, :2]
    with_copies = np.insert(X, [5] * 40, X[:, [5]], axis=1)  # unpruned, these would lead
    for genotypes, tolerance in ((X, 1e-5), (with_copies, 0.01)):
        components = pyepi.principal_components(placed(genotypes, origin == 0))
        assert abs(components.T @ expected) / 701**0.5 == pytest.approx(np.eye(2), abs=tolerance)
    assert pyepi.principal_components(confounders.noise(0)).shape == (1000, 0)


@pytest.fixture(scope="module")
def real(public_data):
    return pyepi.read(public_data / "for_exercise/for_exercise.bed")


def test_for_exercise_has_a_main_effect_and_two_populations(real, public_data):
    found = follow_up(real, pyepi.scan(real, order=1, top=10))
    assert (found.table.variables[0], found.table.evidence[0]) == (("rs870041",), "association")
    pairs = [("rs870041", name) for name in real.names[5000:5010]]
    assert follow_up(real, pairs).table[["variables", "hits"]].values.tolist() == [
        [("rs870041",), 10]
    ]
    stratum = pd.read_csv(public_data / "for_exercise/subjects.tsv", sep="\t").stratum
    first = pyepi.principal_components(real, 1)[:, 0]
    assert abs(np.corrcoef(first, stratum == "CEU")[0, 1]) > 0.99


def test_a_pair_planted_in_real_ld_is_one_finding(real):
    part = real.take(columns=np.arange(2000))
    hits_merged = 0
    for seed in range(3):
        data, truth = simulate.plant(simulate.xor(risk=0.8), part, seed=seed)
        hits = pyepi.scan(data)
        significant = follow_up(data, hits).table.query("evidence != 'none'")
        assert len(significant) == 1
        assert set(significant.variables[0]) == set(truth.variables)
        hits_merged += hits.columns["evidence"].count("interaction")
    assert hits_merged > 15


def test_covariates_follow_sample_ids():
    data, truth = simulate.sample(simulate.xor(), cases=100, snps=5)
    table = pd.DataFrame({"z": data.y + np.random.default_rng(0).normal(size=200)}, data.samples)
    deviances = {
        follow_up(data, truth.sets, covariates=each).table.deviance[0]
        for each in (table, table[::-1], table.reset_index(drop=True))
    }
    assert len(deviances) == 1


@pytest.mark.parametrize(
    ("hits", "options", "reason"),
    [
        ([("a", "bb")], {}, "no variable 'bb'"),
        ([("a", "a")], {}, "different variables"),
        (["a"], {"covariates": ["agee"]}, "Did you mean 'age'"),
        (["a"], {"covariates": pd.DataFrame({"id": map(str, range(1500))})}, "1,500 categories"),
        (["a"], {"covariates": pd.DataFrame({"z": [np.nan] * 1500})}, "Leave out 'z'"),
        (["a"], {"covariates": pd.DataFrame({"z": [1]})}, "1 rows of covariates"),
        (["a"], {"pcs": 2}, "need more than the 0"),
    ],
)
def test_refusals(hits, options, reason):
    with pytest.raises(InputError, match=reason):
        follow_up(clinic(0)[1], hits, **options)


def test_no_hits_and_no_samples():
    data = Dataset([[0, None], [1, None], [None, 0], [None, 1]], [0, 1, 0, 1])
    assert len(follow_up(data, [])) == 0
    row = follow_up(data, [("X0", "X1")]).table.iloc[0]
    assert (row.evidence, row.flag) == ("none", "no complete samples")


def test_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data, truth = simulate.sample(simulate.xor(), cases=600, snps=40)
    for name, start in (("one.bed", 0), ("two.bed", 1)):
        write_bed(data.take(rows=slice(start, None, 2)), name)

    def run(line):
        return CliRunner().invoke(main, line.split())

    run("scan one.bed --top 5 -o hits.tsv")
    assert run("follow-up one.bed --hits hits.tsv -o found.tsv").exit_code == 0
    assert len(pd.read_csv("found.cells.tsv", sep="\t").query("variables == variables[0]")) == 9
    direct = run("replicate two.bed --hits found.tsv").stdout
    assert f"{','.join(sorted(truth.variables))}\treplicated" in direct
    indirect = run("replicate two.bed --hits hits.tsv --discovery one.bed").stdout
    assert indirect.split("\t")[:18] == direct.split("\t")[:18]
    assert "--discovery" in run("replicate two.bed --hits hits.tsv").stderr
    assert "overwrite" in run("follow-up one.bed --hits hits.tsv -o hits.tsv").stderr
    assert "overwrite" in run("replicate two.bed --hits found.tsv -o found.cells.tsv").stderr


def test_the_summary_says_when_no_interaction_passes():
    data = confounders.noise(0)
    assert "No interaction passes" in pyepi.follow_up(data, pyepi.scan(data)).summary
