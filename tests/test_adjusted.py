"""What the adjusted scans report: verdicts, thresholds, distances and refusals."""

import io
import itertools

import numpy as np
import pandas as pd
import pytest

import pyepi
from pyepi.inference import background, confirmation
from pyepi.methods.sets import adjusted
from tests.generated import dataset, genotypes
from tests.outcomes import PAIR, Cohort, assert_same, command, each_kind, flags, product, row_of

each_statistic = pytest.mark.parametrize("statistic", ["additive", "genotypic"])


@pytest.fixture(scope="module")
def cohort():
    return Cohort.draw("measured", product(0.7), snps=40, missing=0.01)


@pytest.fixture(scope="module")
def data(cohort):
    return cohort.data("age")


@each_kind
@each_statistic
def test_a_planted_pair_leads_in_any_order_and_on_any_threads(kind, statistic):
    cohort = Cohort.draw(kind, product(1.1), missing=0.02)
    result = pyepi.scan(cohort.data("age", "sex"), statistic=statistic, top=5, threads=1)
    assert result.table.variables[0] == PAIR
    assert result.table.evidence.tolist().count("interaction") == 1
    rows, columns = map(np.random.default_rng(0).permutation, cohort.X.shape)
    moved = cohort.data("age", "sex").take(rows=rows, columns=columns)
    assert_same(pyepi.scan(moved, statistic=statistic, top=5, threads=3), result)


@each_kind
@each_statistic
def test_the_screen_and_the_rating_lose_no_set(kind, statistic):
    """A list as long as the space has every set refitted."""
    data = Cohort.draw(kind, product(0.4), n=400, snps=15, missing=0.1).data("age")
    every = pyepi.scan(data, statistic=statistic, top=200).table
    assert (len(every), every.refitted.all()) == (105, True)
    pd.testing.assert_frame_equal(pyepi.scan(data, statistic=statistic, top=5).table, every[:5])
    passing = pyepi.scan(data, statistic=statistic, max_p=0.1).table
    pd.testing.assert_frame_equal(passing, every[every.p_interaction <= 0.1])


def test_no_set_of_three_or_four_is_lost_for_its_empty_cells():
    data = dataset(
        genotypes(600, 7, (0.15, 0.5), seed=1), np.random.default_rng(0).normal(size=600)
    )
    for order in (3, 4):
        every = pyepi.scan(data, order=order, transform="none").table
        passing = pyepi.scan(data, order=order, transform="none", max_p=0.3).table
        assert passing.variables.tolist() == every.variables[every.p_interaction <= 0.3].tolist()


def test_a_threshold_of_one_lets_every_set_through():
    X = genotypes(200, 4)
    X[:, 0] = 1
    assert len(pyepi.scan(dataset(X, np.arange(200) % 2), statistic="additive", max_p=1)) == 6


@each_kind
def test_single_variables_are_tested_against_the_covariates(kind):
    cohort = Cohort.draw(kind, lambda X, people: 0.8 * (X[:, 3] - 1))
    cohort.X[:, 5] = np.digitize(cohort.people.age, [55, 65])
    table = pyepi.scan(cohort.data("age"), order=1).table
    assert table.variables[table.evidence == "association"].tolist() == [("rs3",)]
    passing = pyepi.scan(cohort.data("age"), order=1, max_p=0.3).table
    assert passing.variables.tolist() == table.variables[table.p_joint <= 0.3].tolist()


def test_an_interaction_must_show_on_both_scales():
    X, rng = genotypes(3000, 6, (0.4, 0.5)), np.random.default_rng(1)

    def first(y, **options):
        result = pyepi.scan(dataset(X, y), statistic="additive", **options)
        return row_of(result, ("v0000", "v0001"))

    skewed = np.exp(0.5 * (X[:, 0] + X[:, 1]) + 0.4 * rng.normal(size=3000))
    assert first(skewed, transform="none").evidence == "interaction"
    row = first(skewed)
    assert (row.evidence, row.explained_by) == ("association", "scale")
    assert row.p_raw < 1e-6 < 1e-3 < row.p_interaction

    summed = 6 * (X[:, 0] > 0) + X[:, 1] + 0.5 * rng.normal(size=3000)
    assert first(summed, transform="none").p_interaction > 0.01
    row = first(summed)
    assert (row.evidence, row.explained_by) == ("association", "scale")
    assert row.p_interaction < 1e-6 < 1e-3 < row.p_raw

    real = np.exp(0.3 * X[:, 0] * X[:, 1] + 0.4 * rng.normal(size=3000))
    assert first(real).evidence == "interaction"


@each_statistic
def test_one_outlier_in_a_rare_cell_is_no_interaction(statistic):
    X, y = genotypes(1000, 10, (0.02, 0.03)), np.random.default_rng(1).normal(size=1000)
    X[0, :2], y[0] = 2, 12
    X[1:, 0][X[1:, 1] > 0] = 0
    X[1:4, :2], X[4:7, :2] = (2, 0), (0, 2)
    data, options = dataset(X, y), {"statistic": statistic, "transform": "none", "top": 3}
    assert pyepi.scan(data, background=False, **options).table.p_interaction[0] < 1e-12
    assert pyepi.scan(data, **options).table.p_interaction[0] > 1e-5


def test_a_snp_that_changes_the_variance_interacts_with_nothing():
    X, rng = genotypes(1000, 150, (0.2, 0.5)), np.random.default_rng(1)
    X[:, 0] = rng.binomial(2, 0.1, 1000)
    data = dataset(X, rng.normal(size=1000) * (1 + 1.5 * X[:, 0]))
    options = {
        "statistic": "additive",
        "variables": ["v0000"],
        "against": data.names[1:],
        "top": 149,
    }
    plain = pyepi.scan(data, background=False, transform="none", **options).table
    assert np.mean(plain.p_interaction < 0.05) > 0.15
    for transform in ("none", "rank"):
        table = pyepi.scan(data, transform=transform, **options).table
        assert np.mean(table.p_interaction < 0.05) < 0.1
        assert "interaction" not in set(table.evidence)


@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_the_unit_of_a_measurement_changes_only_the_estimates(data, unit):
    usual, other = (
        pyepi.scan(own, statistic="additive", top=3).table
        for own in (data, data.with_target(data.y * unit))
    )
    np.testing.assert_allclose(other[["score", "p_raw"]], usual[["score", "p_raw"]], rtol=1e-4)
    np.testing.assert_allclose(other[["beta", "se"]] / unit, usual[["beta", "se"]], rtol=1e-6)


def test_rows_past_the_first_are_rated_and_agree_with_their_refits(data, monkeypatch):
    options = {"statistic": "additive", "max_p": 0.1}
    refitted = pyepi.scan(data, **options).table.set_index("variables")
    monkeypatch.setattr(adjusted, "REFITTED", 10)
    monkeypatch.setattr(adjusted, "BATCH", 50)
    table = pyepi.scan(data, **options).table.set_index("variables")
    assert table.refitted.sum() == 10
    assert table.refitted.iloc[0]
    assert table.score.is_monotonic_decreasing
    assert table.p_interaction.max() <= 0.1
    assert table.p_joint[~table.refitted].isna().all()
    both = table.index.intersection(refitted.index)
    assert len(both) >= 0.95 * max(len(table), len(refitted))
    for name in ("n", "df", "score", "beta", "se"):
        gaps = abs(table[name][both] / refitted[name][both] - 1)
        assert gaps.quantile(0.9) < 0.03  # a refit also allows for unequal variances

    monkeypatch.setattr(confirmation, "REFITTED", 10)
    longest = pyepi.scan(data, statistic="additive", top=30).table
    assert longest.variables.tolist() == table.index[:30].tolist()


def test_rows_are_written_as_they_are_tested(data, tmp_path, monkeypatch):
    monkeypatch.setattr(adjusted, "REFITTED", 10)
    monkeypatch.setattr(adjusted, "BATCH", 50)
    monkeypatch.setattr(adjusted, "SHOWN", 5)
    whole, text = pyepi.scan(data, max_p=0.2).table, io.StringIO()
    result = pyepi.scan(data, max_p=0.2, out=tmp_path / "rows.tsv")
    pyepi.scan(data, max_p=0.2, out=text)
    assert text.getvalue() == (tmp_path / "rows.tsv").read_text()
    written = pd.read_csv(tmp_path / "rows.tsv", sep="\t").sort_values("score", ascending=False)
    assert written.variables.tolist() == whole.variables.map(",".join).tolist()
    assert result.table.equals(whole[:5])
    assert f"{len(whole)} have p ≤ 0.2" in result.summary
    assert pyepi.scan(data, max_p=0.2, top=7).table.equals(whole[:7])


@pytest.mark.parametrize("max_p", [0.01, 1e-200])
@pytest.mark.parametrize("name", ["", "rows.tsv", "rows.csv.gz", "rows.json"])
def test_the_command_writes_every_row_past_a_threshold(cohort, tmp_path, name, max_p):
    bed, options = cohort.write(tmp_path)
    expected = pyepi.scan(pyepi.read(bed, **options), statistic="additive", max_p=max_p).table
    assert (len(expected) > 2) == (max_p == 0.01)
    out = ["--out", tmp_path / name] if name else []
    done = command("scan", bed, *flags(options), "--statistic", "additive", "--max-p", max_p, *out)
    assert done.exit_code == 0, done.output
    if name.endswith(".json"):
        table = pyepi.load(tmp_path / name).table
    else:
        source = tmp_path / name if name else io.StringIO(done.stdout)
        table = pd.read_csv(source, sep="," if "csv" in name else "\t")
        table["variables"] = [tuple(names.split(",")) for names in table.variables]
    assert list(table) == list(expected)
    assert table.variables.tolist() == expected.variables.tolist()
    np.testing.assert_allclose(table.beta.astype(float), expected.beta, rtol=1e-8)


@pytest.mark.parametrize(
    "options",
    [{"statistic": "additive"}, {"statistic": "g2"}, {"statistic": "genotypic", "order": 3}],
    ids=str,
)
def test_nearby_snps_are_skipped(options, tmp_path):
    """rs0 to rs11 lie 100 base pairs apart on one chromosome, and the rest on another."""
    data = Cohort.draw("classes", product(1.5), snps=14).read(tmp_path)
    if "order" in options:
        data = data.take(columns=[0, 1, 4, 5, 9, 12, 13])

    def is_apart(names):
        pairs = itertools.combinations([int(name[2:]) for name in names], 2)
        return all(abs(a - b) >= 4 or a // 12 != b // 12 for a, b in pairs)

    every = pyepi.scan(data, **options).table.variables
    assert 3 < sum(map(is_apart, every)) < len(every)
    for top in (1, 3, 100):
        found = pyepi.scan(data, min_distance=400, top=top, **options).table.variables
        assert found.tolist() == [*filter(is_apart, every)][:top]
    if options["statistic"] != "g2":
        found = pyepi.scan(data, min_distance=400, max_p=1, **options).table.variables
        assert found.tolist() == [*filter(is_apart, every)]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"statistic": "additive", "order": 3}, "additive is for pairs"),
        ({"statistic": "genotypic", "order": 6}, "up to 5"),
        ({"statistic": "linear"}, "statistic"),
        ({"statistic": "g2", "max_p": 0.01}, "max_p needs"),
        ({"max_p": 0}, "max_p"),
        ({"max_p": 2}, "max_p"),
        ({"max_p": float("nan")}, "max_p"),
        ({"max_p": "0.01"}, "max_p"),
        ({"top": 0}, "top"),
        ({"transform": "log"}, "transform"),
        ({"transform": "log", "statistic": "g2"}, "transform"),
        ({"min_distance": -1}, "min_distance"),
        ({"min_distance": -1, "statistic": "g2"}, "min_distance"),
        ({"min_distance": 100}, "needs the positions"),
        ({"out": "rows.tsv"}, "out is for"),
        ({"max_p": 0.01, "out": "nowhere/rows.tsv"}, "does not exist"),
        ({"max_p": 0.01, "out": "rows.bed"}, "cannot be written"),
        ({"max_p": 0.01, "out": "c.tsv", "checkpoint": "c.tsv"}, "its own file"),
        ({"checkpoint": "nowhere/c.json"}, "does not exist"),
        ({"shard": (4, 3)}, "shard"),
        ({"shard": (1, 0)}, "shards"),
        ({"variables": ["rs1", "absent"]}, "absent"),
        ({"variables": ["rs1", "absent"], "statistic": "g2"}, "absent"),
        ({"exposures": ["absent"]}, "absent"),
        ({"exposures": []}, "exposures"),
        ({"exposures": ["age"], "order": 1}, "order of 2"),
        ({"exposures": ["age"], "against": ["rs1"]}, "not both"),
        ({"background": False, "kinship": np.eye(600)}, "needs the background"),
        ({"threads": 0}, "threads"),
    ],
    ids=lambda value: value if isinstance(value, str) else ",".join(value),
)
def test_bad_arguments_are_refused_before_the_work(cohort, options, reason, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(background, "_fitted", lambda *_: pytest.fail("the work began"))
    with pytest.raises(pyepi.InputError, match=reason):
        pyepi.scan(cohort.data("age"), **options)
    assert not list(tmp_path.iterdir())


def test_too_many_classes_for_an_adjusted_scan_are_counted_by_default():
    X, age = genotypes(400, 4), pd.DataFrame({"age": np.random.default_rng(1).normal(size=400)})
    data = pyepi.Dataset(X, np.arange(400) % 20, covariates=age)
    assert pyepi.scan(data, top=1).provenance["options"]["statistic"] == "g2"
    with pytest.raises(pyepi.InputError, match="up to 17 classes"):
        pyepi.scan(data, statistic="genotypic")
