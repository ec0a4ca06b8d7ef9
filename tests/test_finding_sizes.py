"""Reference cells, the size of an interaction, and each finding's test given the others."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from scipy.special import expit

import pyepi
from pyepi import Dataset, follow_up
from pyepi.data.variables import Variants
from pyepi.followup import independence

GRADES = ["low", "moderate", "high"]


def snps(X, y, counted="A", other="G"):
    plain, count = Dataset(X, y), X.shape[1]
    alleles = (np.full(count, allele, object) for allele in (counted, other))
    variants = Variants(
        np.arange(1, count + 1).astype(str).astype(object), np.full(count, 9), *alleles
    )
    return Dataset.from_bits(plain.bits, plain.y, plain.classes, plain.names, variants=variants)


def clinic(kind, n=1500):
    """The lowest levels are not the commonest, and the alphabet puts both members out of order."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"grade": rng.choice(GRADES, n, p=[0.2, 0.3, 0.5])})
    table["arm"] = rng.choice(["placebo", "drug"], n, p=[0.4, 0.6])
    table["age"] = rng.normal(size=n)
    raised = 1.2 * ((table.grade == "moderate") & (table.arm == "drug")) + 0.3 * table.age
    if kind == "survival":
        event, end = rng.exponential(np.exp(-raised)), rng.uniform(0.5, 3, n)
        return table.assign(y=(event < end) * 1, time=np.minimum(event, end))
    noise = rng.normal(size=n)
    return table.assign(y=raised + noise if kind == "measured" else (raised + noise > 0.3) * 1)


@pytest.mark.parametrize("kind", ["classes", "measured", "survival"])
def test_the_contrasts_are_a_regressions_highest_terms(kind):
    table = clinic(kind)
    data = pyepi.read(
        table, target="y", time="time" if "time" in table else None, covariates=["age"]
    )
    found = follow_up(data, [("arm", "grade")], tests=1)
    assert found.cells.cell.tolist() == [f"{a} | {g}" for a in ("placebo", "drug") for g in GRADES]
    assert found.cells.low.isna().tolist() == [True] + [False] * 5
    terms = "age + C(arm, Treatment('placebo')) * C(grade, Treatment('low'))"
    if kind == "survival":
        fit = smf.phreg(f"time ~ {terms}", table, status=table.y, ties="efron").fit()
    else:
        fit = (smf.ols if kind == "measured" else smf.logit)(f"y ~ {terms}", table).fit(disp=0)
    ends = np.column_stack([fit.params, fit.conf_int()])
    named = dict(
        zip(fit.model.exog_names, ends if kind == "measured" else np.exp(ends), strict=True)
    )
    assert found.contrasts.cell.tolist() == ["drug | moderate", "drug | high"]
    for row in found.contrasts.itertuples():
        [expected] = (v for name, v in named.items() if ":" in name and row.cell[7:] in name)
        assert [row.effect, row.low, row.high] == pytest.approx(expected, rel=3e-3, abs=1e-3)
        assert row.reference == "placebo | low"


def test_a_triple_has_contrasts_where_all_its_corners_have_samples():
    rng = np.random.default_rng(0)
    X = rng.integers([2, 2, 3], size=(3000, 3))
    X = X[(X != [0, 1, 2]).any(1)]
    y = (
        2.0 * (X == 1).all(1)
        + 5 * (X == [1, 1, 2]).all(1)
        + X[:, 0] * X[:, 1]
        + rng.normal(size=len(X))
    )
    [row] = follow_up(Dataset(X, y), [("X0", "X1", "X2")], tests=1).contrasts.itertuples()
    corners = pd.Series(y).groupby([*X.T]).mean().drop(2, level=2)
    expected = sum((-1) ** (3 - sum(cell)) * mean for cell, mean in corners.items())
    assert (row.cell, row.effect) == ("1 | 1 | 1", pytest.approx(expected, abs=1e-6))


def test_the_common_homozygote_is_the_reference_whichever_allele_is_counted():
    rng = np.random.default_rng(0)
    X = rng.binomial(2, 0.45, (2000, 2))  # so the heterozygotes are the largest cell
    y = rng.random(2000) < expit(X[:, 0] * X[:, 1] - 1)
    one, flipped = (follow_up(d, [("X0", "X1")]) for d in (snps(X, y), snps(2 - X, y, "G", "A")))
    assert one.cells.cell[:4].tolist() == ["G/G | G/G", "G/G | A/G", "G/G | A/A", "A/G | G/G"]
    assert one.cells.odds_ratio[0] == 1
    for table in ("cells", "contrasts"):
        pd.testing.assert_frame_equal(getattr(one, table), getattr(flipped, table), rtol=1e-4)
    for found in (one, flipped):
        assert (
            found.members[["minor", "major", "reference"]].values.tolist()
            == [["A", "G", "G/G"]] * 2
        )
        assert found.members.maf.tolist() == pytest.approx(X.mean(0) / 2)
    assert (one.members.step[0], flipped.members.step[0]) == ("copy of A", "copy of G")
    again = pyepi.replicate(snps(2 - X[::2], y[::2], "G", "A"), one)
    assert again.table.verdict.tolist() == ["replicated"]
    assert again.cells.query("odds_ratio == 1").cell.tolist() == ["G/G | G/G"]


def test_a_rare_level_or_a_thin_cell_is_no_reference():
    rng = np.random.default_rng(0)
    stage = rng.choice(4, 1000, p=[0.02, 0.2, 0.6, 0.18])
    data = Dataset(np.column_stack([stage, stage > 1]), rng.random(1000) < 0.4, ["stage", "late"])
    assert follow_up(data, ["stage"]).cells.query("odds_ratio == 1").cell.tolist() == ["1"]
    data = Dataset(np.column_stack([stage, stage < 2]), data.y, ["stage", "early"])
    cells = follow_up(data, [("early", "stage")]).cells
    assert cells.query("odds_ratio == 1").cell.tolist() == ["0 | 2"]


def two_findings(n=1500):
    """c × d is real, and a × b partly repeats it."""
    rng = np.random.default_rng(0)
    c, d, e = rng.integers(2, size=(3, n))
    a, b = (np.where(rng.random(n) < 0.85, own, 1 - own) for own in (c, d))
    table = pd.DataFrame({"a": a, "b": b, "c": c, "d": d, "e": e})
    table["y"] = (rng.random(n) < expit(2.5 * (c ^ d) + 0.9 * e - 1.6)) * 1
    return table, pyepi.read(table, target="y")


def test_each_finding_is_tested_given_the_others():
    table, data = two_findings()
    found = follow_up(data, [("a", "b"), ("c", "d"), ("e",)]).table.set_index("variables")
    assert found.others.tolist() == [2, 2, 2]
    whole = smf.logit("y ~ a * b + c * d + e", table).fit(disp=0)
    for names, term in {("a", "b"): "a:b", ("c", "d"): "c:d", ("e",): "e"}.items():
        less = smf.logit(f"y ~ a * b + c * d + e - {term}", table).fit(disp=0)
        expected = stats.chi2.logsf(2 * (whole.llf - less.llf), 1) / np.log(10)
        assert found.log10_p_given_others[names] == pytest.approx(expected, rel=0.03)
    assert found.p_interaction["a", "b"] < 1e-10 < 0.01 < found.p_given_others["a", "b"]


def test_the_count_of_others_says_how_many_had_room(monkeypatch):
    monkeypatch.setattr(independence, "GIVEN_COLUMNS", (3, 3))
    found = follow_up(two_findings()[1], [("a", "b"), ("c", "d"), ("e",)]).table
    assert found.set_index("variables").others["e",] == 1


def test_a_main_effect_is_not_tested_given_its_own_interaction():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(2000, 2))
    y = rng.random(2000) < expit(X[:, 0] + 2 * X[:, 0] * X[:, 1] - 1)
    found = pyepi.run_study(Dataset(X, y)).table
    assert not (found.p_given_others > 0.01).any()
    assert found.evidence[0] == "interaction"
