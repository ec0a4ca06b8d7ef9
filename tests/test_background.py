"""What the background holds, and the false findings that it takes away."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.special import expit

import pyepi
from benchmarks import validation
from benchmarks.shared import cohorts
from pyepi import simulate
from pyepi.cli import main
from pyepi.data.variables import Variants
from pyepi.inference.adjustment import Adjustment
from pyepi.inference.background import fit_background
from pyepi.inference.draws import draws_from
from pyepi.io.bed import write_bed
from pyepi.stats.effects import kaplan_meier


def cohort(make, seed=0):
    made = make(np.random.default_rng(seed))
    return made.draw(np.zeros(len(made.values)))[0]


def passing(result):
    rows = zip(result.columns["variables"], result.columns["evidence"], strict=True)
    return {members: evidence for members, evidence in rows if evidence != "none"}


TRAPS = ["admixture", "duplicates", "binned_measurements", "short_follow_up", "five_visits"]


@pytest.mark.parametrize("name", TRAPS)
def test_the_background_removes_what_the_tables_alone_find(name):
    bare = adjusted = 0
    for seed in range(4):
        data = cohort(validation.COHORTS[name][1], seed)
        tables, refits = (
            pyepi.scan(data, statistic="boost", top=5, background=wanted).table.query(
                "evidence == 'interaction' and p_interaction_adjusted <= 0.01"
            )
            for wanted in (False, True)
        )
        bare, adjusted = bare + bool(len(tables)), adjusted + bool(len(refits))
    assert bare >= 2
    assert adjusted <= 1


@pytest.mark.parametrize("name", ["rare_alleles", "variance_by_snp", "additive_log"])
def test_a_run_of_the_validation_of_traits(name, public_data):
    found = validation.trial(name, seed=2, planting=False)
    assert [search for search, is_false in found.items() if is_false] in ([], ["false: naive"])
    assert found["false: naive"] or name == "variance_by_snp"


def test_a_pair_that_the_rule_drops_is_added_to_the_list():
    """Beside two strong main effects, its interaction power is far under the threshold."""
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(6000, 30))
    log_odds = 2 * X[:, 0] + 2 * X[:, 1] - 1.2 * X[:, 0] * X[:, 1] - 2
    data = pyepi.Dataset(X, rng.logistic(size=6000) < log_odds)
    paper = pyepi.exhaustive_igain(data, max_order=2, paper=True)
    assert ("X0", "X1") not in paper.columns["variables"]
    hits = pyepi.exhaustive_igain(data, max_order=2, top=10)
    assert (len(hits) <= 10, hits.columns["variables"][0]) == (True, ("X0", "X1"))
    assert hits.summary.startswith("Found 1 interaction (X0 × X1)")
    parts = [pyepi.exhaustive_igain(data, max_order=2, top=10, shard=(i, 2)) for i in (1, 2)]
    assert pyepi.merge(parts).table.equals(hits.table)
    tested = pyepi.permutation_test(data, hits, test="interaction", permutations=19)
    assert tested.table.p_interaction_bootstrap[0] == 0.05


@pytest.mark.parametrize("name", ["sib_pairs", "matched_pairs", "short_follow_up"])
def test_a_planted_pair_survives_the_background(name):
    rng = np.random.default_rng(0)
    made = validation.COHORTS[name][1](rng)
    pair, log_odds = validation.planted(made, rng)
    data = made.draw(1.5 * log_odds)[0]
    found = validation.interactions(pyepi.scan(data, statistic="boost", top=5))
    assert [set(members) for members in found] == [{data.names[i] for i in pair}]


@pytest.fixture(scope="module")
def mixed():
    return cohort(cohorts.two_populations)


def test_a_search_and_its_follow_up_give_the_same_p_values(mixed):
    hits = pyepi.scan(mixed, statistic="boost", top=6)
    theirs = pyepi.follow_up(mixed, hits).hits.set_index("variables")
    ours = hits.table.set_index("variables").loc[theirs.index]
    shared = ["evidence", "explained_by", "p_joint", "p_interaction", "p_interaction_adjusted"]
    pd.testing.assert_frame_equal(ours[shared], theirs[shared])
    assert "Explained away 6 rows: 6 by ancestry." in hits.summary


def test_every_set_search_has_the_background_and_keeps_its_scores(mixed):
    data = mixed.take(columns=np.arange(60))
    for search in (pyepi.exhaustive_igain, pyepi.mbs_igain, pyepi.mdr):
        bare, adjusted = (search(data, max_order=2, background=b) for b in (False, True))
        assert "background" not in bare.provenance
        assert adjusted.provenance["background"]["pcs"] >= 1
        theirs, ours = (
            dict(each.table[["variables", "score"]].values) for each in (bare, adjusted)
        )
        added = sum(each.provenance.get("added", 0) for each in (bare, adjusted))
        assert len(theirs.items() - ours.items()) <= added  # those depend on the verdicts
        assert len(passing(adjusted)) < len(passing(bare))


def test_added_pairs_do_not_upset_a_permutation_test(mixed):
    data = mixed.take(columns=np.arange(60))
    hits = pyepi.exhaustive_igain(data, max_order=2, top=6)
    bare = pyepi.exhaustive_igain(data, max_order=2, top=6, background=False)
    assert bare.columns["variables"] != hits.columns["variables"]
    tested = pyepi.permutation_test(data, hits, test="interaction", permutations=19)
    assert tested.table.p_interaction_bootstrap.between(0.05, 1).all()


def test_noise_and_the_paper_need_no_background(mixed):
    noise, _ = simulate.sample(None, cases=200, snps=50)
    assert "background" not in pyepi.scan(noise).provenance
    few = mixed.take(columns=np.arange(30))
    assert "background" not in pyepi.exhaustive_igain(few, max_order=2, paper=True).provenance


def test_shards_merge_into_the_whole_search(mixed):
    data = mixed.take(columns=np.arange(200))
    shards = [pyepi.scan(data, statistic="boost", top=5, shard=(i, 2)) for i in (1, 2)]
    whole, merged = pyepi.scan(data, statistic="boost", top=5), pyepi.merge(shards)
    pd.testing.assert_frame_equal(merged.table, whole.table)
    assert merged.summary == whole.summary


def test_ancestry_comes_from_the_whole_file(mixed, tmp_path):
    write_bed(mixed, tmp_path / "x.bed")
    for choice in ({"columns": mixed.names[:20]}, {"regions": "1"}):
        result = pyepi.scan(pyepi.read(tmp_path / "x.bed", **choice), statistic="boost", top=5)
        assert result.provenance["background"]["pcs"] >= 1
        assert not passing(result)


def test_ancestry_that_the_outcome_does_not_follow_is_left_out(mixed):
    unrelated = mixed.with_target(np.arange(2000) // 2 % 2)
    pair = [mixed.names[:2]]
    assert "so they are left out" in pyepi.follow_up(unrelated, pair).summary
    assert pyepi.follow_up(unrelated, pair, pcs=2).background.term.tolist() == ["PC1", "PC2"]


def test_only_the_components_that_the_outcome_follows_stay():
    rng, origin = np.random.default_rng(0), np.repeat(np.arange(4), [700, 400, 250, 150])
    X = rng.binomial(2, rng.uniform(0.2, 0.8, (4, 400))[origin])
    components = pyepi.principal_components(pyepi.Dataset(X, origin % 2))
    data = pyepi.Dataset(X, components[:, 1] + rng.normal(size=len(X)))
    terms = fit_background(data, Adjustment()).model.terms
    assert components.shape[1] == 3
    assert [term.name for term in terms] == ["PC2"]


def test_one_strong_snp_does_not_call_in_the_relatives():
    kept = 0
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X = cohorts.sib_pairs(rng).values[:, :600]
        y = 2 * X[:, cohorts.common(X)[0]] + rng.normal(size=len(X))
        data = pyepi.Dataset(X, y)
        assert fit_background(data, Adjustment(main_effects=False)).model.covariance is not None
        kept += fit_background(data, Adjustment()).model.covariance is not None
    assert kept <= 1


def test_the_error_of_lambda_allows_for_a_small_pedigree_genome(public_data):
    rng = np.random.default_rng(0)
    X, typed, _ = cohorts.mice(rng)
    outcomes = (pyepi.Dataset(X[:, typed], rng.random(len(X)) < 0.5) for _ in range(25))
    found = [fit_background(data, Adjustment(0, None)).inflation for data in outcomes]
    error = np.mean([np.sqrt(2 / each.pairs + 2 * each.overlap) for each in found])
    assert 0.6 < np.std([each.value for each in found]) / error < 1.4
    assert error > 1.8 * np.sqrt(2 / found[0].pairs)


@pytest.mark.parametrize("cause", ["nothing", "ancestry", "duplicates"])
def test_a_wide_panel_seeks_structure_only_if_single_snps_show_it(cause):
    rng, origin = np.random.default_rng(0), np.arange(600) % 2
    frequency = rng.uniform(0.2, 0.5, 6000) + rng.normal(0, 0.03, (2, 6000))  # an Fst of 0.004
    X = rng.binomial(2, frequency[origin])
    y = rng.random(600) < (0.3 + 0.4 * origin if cause == "ancestry" else 0.5)
    rows = np.r_[0:600, 0:90] if cause == "duplicates" else np.arange(600)
    found = pyepi.follow_up(pyepi.Dataset(X[rows], y[rows]), [("X0", "X1")])
    assert ("no sign of ancestry" in found.summary) == (cause == "nothing")
    held = set(found.provenance["background"]["structure"])
    assert held >= {"nothing": set(), "ancestry": {"ancestry"}, "duplicates": {"relatives"}}[cause]


def test_sex_enters_when_x_is_searched():
    rng = np.random.default_rng(0)
    male, X = np.arange(3000) % 2 == 0, cohorts.unlinked(rng, 3000, 60)
    X[male, 30:] = 2 * (rng.random((1500, 30)) < X[:, 30:].mean(axis=0) / 2)
    autosomal = cohorts.far_apart(60)
    chromosome = np.where(np.arange(60) < 30, autosomal.chromosome, "X").astype(object)
    variants = Variants(chromosome, autosomal.position, *np.full((2, 60), [["A"], ["G"]], object))
    data = cohorts.placed(X, rng.random(3000) < np.where(male, 0.75, 0.25), variants)
    assert passing(pyepi.scan(data, top=5, background=False))
    result = pyepi.scan(data, top=5)
    assert (passing(result), result.provenance["background"]["covariates"]) == ({}, ["sex"])


def test_a_selection_remembers_what_it_was_chosen_from(tmp_path):
    data, _ = simulate.sample(None, cases=150, snps=200)
    ranking = pyepi.evaporative_cooling(data, keep=6, batch=0.5)
    pyepi.save(ranking, tmp_path / "x.json")
    every, own = (pyepi.scan(data, variables=v).table for v in (None, data.names[:6]))
    for names in (ranking.selected, sorted(pyepi.load(tmp_path / "x.json").selected)[:4]):
        assert pyepi.scan(data, variables=names).table.log10_tests[0] == every.log10_tests[0]
        part = data.take(columns=data.index(names))
        assert pyepi.scan(part).table.log10_tests[0] == every.log10_tests[0]
    write_bed(data, tmp_path / "x.bed")
    for option in ("--variables", "--columns"):
        line = ["scan", f"{tmp_path}/x.bed", option, f"@{tmp_path}/x.json"]
        assert "selected from 200" in CliRunner().invoke(main, line).output
    fresh = pyepi.scan(data, variables=list(map(str, ranking.selected)))
    assert fresh.table.log10_tests[0] == own.log10_tests[0]


def test_an_inert_drug_given_to_the_sicker_is_no_finding():
    rng = np.random.default_rng(0)
    illness = rng.normal(size=20_000)
    table = pd.DataFrame({"illness": illness, "drug": rng.random(20_000) < expit(3 * illness)})
    data = pyepi.read(table.assign(y=rng.random(20_000) < expit(2 * illness)), target="y")
    assert passing(pyepi.run_study(data)) == {("illness",): "association"}


def test_an_era_with_short_follow_up_is_no_finding():
    rng = np.random.default_rng(0)
    late, event = np.arange(3000) % 2, rng.exponential(20, 3000)
    seen = rng.uniform(0, np.where(late, 6, 30))
    table = pd.DataFrame({"late": late, "arm": rng.integers(2, size=3000)})
    table = table.assign(years=np.minimum(event, seen), died=event <= seen)
    data = pyepi.read(table, target="died", time="years", within=5)
    first = pyepi.scan(data, order=1, statistic="g2").table.iloc[0]
    assert (first.variables, first.evidence, first.explained_by) == (("late",), "none", "censoring")
    assert not passing(pyepi.run_study(data))


@pytest.mark.parametrize("visits", [2, 4, 10])
def test_a_patient_s_identical_rows_count_once(visits):
    rng = np.random.default_rng(visits)
    table = pd.DataFrame(rng.integers(2, size=(200, 7)), columns=[*"abcdefy"])
    table["patient"] = [f"P{i}" for i in range(200)]
    once, repeated = (
        pyepi.scan(pyepi.read(rows, target="y")).table.set_index("variables").sort_index()
        for rows in (table, table.loc[table.index.repeat(visits)])
    )
    for test in ("p_joint", "p_interaction"):
        assert repeated[test].tolist() == pytest.approx(once[test].tolist(), rel=0.3)


def test_records_entered_again_without_an_id_count_once():
    rng = np.random.default_rng(0)
    X, y, rows = rng.integers(3, size=(300, 25)), rng.integers(2, size=300), np.arange(900) % 300
    data = pyepi.Dataset(X[rows], y[rows])
    assert passing(pyepi.scan(data, top=5, background=False))
    assert set(pyepi.scan(data, top=5).columns["explained_by"]) == {"identical rows"}
    few = pyepi.Dataset(X[:, :5], X[:, 0] == X[:, 1])  # chance alone repeats these rows
    assert "identical" not in pyepi.scan(few).summary


def test_correlated_grades_are_not_linked_snps():
    rng = np.random.default_rng(0)
    pain = rng.binomial(2, 0.5, 3000)
    grade = np.where(rng.random(3000) < 0.65, pain, rng.binomial(2, 0.5, 3000))
    y = rng.random(3000) < expit(1.5 * (abs(pain - grade) == 1) - 1)
    for first in (0, 1):
        table = pd.DataFrame({"pain": pain + first, "grade": grade + first, "y": y})
        assert passing(pyepi.run_study(pyepi.read(table, target="y"))) == {
            ("grade", "pain"): "interaction"
        }


def test_the_summary_says_how_each_covariate_entered():
    rng = np.random.default_rng(0)
    centre, age, dose = rng.integers(1, 4, 3000), rng.uniform(20, 80, 3000), rng.normal(size=3000)
    X = rng.binomial(2, np.where(centre == 2, 0.6, 0.2)[:, None], (3000, 4))
    y = rng.random(3000) < expit(1.5 * (centre == 2) + ((age - 50) / 20) ** 2 + dose - 1)
    dose[0] = 999_999_999
    covariates = pd.DataFrame({"centre": centre, "age": age, "dose": dose})
    result = pyepi.scan(pyepi.Dataset(X, y, covariates=covariates))
    assert not passing(result)
    forms = dict(zip(result.background.term, result.background.form, strict=True))
    assert forms["centre"] == "3 categories"
    assert "spline" in forms["age"]
    assert all(f"{name} ({form})" in result.summary for name, form in forms.items())
    assert "999999999" in result.summary


def draws_of(data, count=40):
    background = fit_background(data, Adjustment())
    draw = draws_from(background.data, background.model, np.zeros(len(background.data.y), int), 0)
    return [draw(np.random.default_rng(seed)) for seed in range(count)]


def test_draws_keep_duplicates_alike_and_matched_pairs_apart():
    y = np.array(draws_of(cohort(cohorts.duplicates)))
    assert np.mean(y[:, :600] == y[:, 1400:]) > 0.95
    assert np.mean(y[:, :600] == y[:, 600:1200]) == pytest.approx(0.5, abs=0.03)
    matched = cohort(cohorts.matched_pairs)
    y = np.array(draws_of(matched))
    assert (y[:, ::2] != y[:, 1::2]).all()
    assert 0.5 < np.mean(y == matched.y) < 0.8  # they follow the main effects, and no more


def test_drawn_times_keep_the_hazard_and_the_short_follow_up():
    data = cohort(cohorts.short_follow_up)
    short = (data.everyone.codes(data.index(["factor10", "factor11"])) == 0).all(axis=0)
    drawn = draws_of(data)
    risks = [kaplan_meier(each.codes, each.time, 5) for each in drawn]
    assert np.mean(risks) == pytest.approx(1 - np.exp(-0.5), abs=0.03)
    assert all(each.time[short].mean() < 0.7 * each.time[~short].mean() for each in drawn)


@pytest.mark.parametrize("name", ["two_populations", "duplicates", "short_follow_up"])
def test_a_permutation_test_is_not_fooled_where_a_shuffle_is(name):
    data = cohort(validation.COHORTS[name][1])
    hits = pyepi.scan(data, statistic="g2", top=3)
    assert hits.columns["explained_by"][0]
    tested = pyepi.permutation_test(data, hits, permutations=39)
    assert tested.table.p_association_permutation.min() > 0.05


def test_two_distant_populations_stay_for_a_slight_difference_in_risk():
    rng = np.random.default_rng(0)
    population = np.arange(800) % 2
    X = rng.binomial(2, rng.uniform(0.1, 0.9, (2, 600))[population])
    y = np.arange(800) // 2 < np.where(population, 215, 185)  # p is 0.03
    data = cohorts.placed(X, y, cohorts.far_apart(600))
    assert fit_background(data, Adjustment(kinship=None)).pcs == 1
