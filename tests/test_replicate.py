import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.special import expit

import pyepi
from benchmarks.shared.confounders import placed
from pyepi import Dataset, InputError, follow_up, replicate
from pyepi.io.output import save_table

PAIR = [("X0", "X1")]


def genotypes(seed, effect=1.5, n=3000, maf=0.3):
    rng = np.random.default_rng(seed)
    X = rng.binomial(2, maf, (n, 3))
    return X, rng.random(n) < expit(effect * (X[:, 0] > 0) * (X[:, 1] > 0) + 0.4 * X[:, 0] - 0.7)


def with_alleles(X, y, alleles):
    data = placed(X, y)
    data.variants.counted[0], data.variants.other[0] = alleles
    return data


@pytest.fixture(scope="module")
def found():
    return follow_up(placed(*genotypes(0)), PAIR)


def test_the_pattern_test_is_the_score_test_of_statsmodels(found):
    X, y = genotypes(1, effect=0.4)
    z = np.random.default_rng(0).normal(size=3000) + y
    row = replicate(placed(X, y), found, covariates=pd.DataFrame({"z": z})).table.iloc[0]
    names = np.array(["G/G", "A/G", "A/A"])
    logs = np.log(found.cells.set_index("cell").odds_ratio)
    pattern = logs[[" | ".join(pair) for pair in names[X[:, :2]]]].to_numpy()
    lower = np.column_stack([np.ones(3000), z, X[:, :2] == 1, X[:, :2] == 2])
    fit = sm.GLM(y, lower, sm.families.Binomial()).fit()
    statistic = fit.score_test(exog_extra=pattern[:, None])[0].item()
    assert row.p_pattern == pytest.approx(stats.norm.sf(statistic**0.5), rel=1e-3)


@pytest.mark.parametrize(
    ("effect", "verdict", "ratio"),
    [(1.5, "replicated", 1), (-1.5, "different pattern", -1), (0, "not replicated", 0)],
)
def test_verdicts(found, effect, verdict, ratio):
    row = replicate(placed(*genotypes(1, effect)), found).table.iloc[0]
    assert (row.verdict, row.tested) == (verdict, "interaction")
    assert row.effect_ratio == pytest.approx(ratio, abs=0.3)
    assert not ratio or row.agreement == pytest.approx(ratio, abs=0.15)


def test_main_effects_alone_replicate_an_interaction_by_chance_only(found):
    cohorts = (placed(*genotypes(seed, 0, n=300)) for seed in range(1, 301))
    p = [replicate(data, found, pcs=0).columns["p_pattern"][0] for data in cohorts]
    assert stats.kstest(p, "uniform").pvalue > 0.01
    assert np.mean(np.array(p) < 0.05) < 0.08


@pytest.mark.parametrize(
    ("first", "second", "reverse", "note"),
    [
        ("AG", "GA", True, ""),
        ("AG", "TC", False, "other strand"),
        ("AG", "CT", True, "other strand"),
        ("AT", "TA", True, ""),
        ("AT", "TA", False, "by allele frequency"),
        (("AC", "A"), ("A", "AC"), True, ""),
        ("12", "12", True, "by allele frequency"),
    ],
)
def test_alleles_are_aligned(first, second, reverse, note):
    discovery = follow_up(with_alleles(*genotypes(0), first), PAIR)
    X, y = genotypes(1)
    plain = replicate(with_alleles(X, y, first), discovery).table.iloc[0]
    X[:, 0] = 2 - X[:, 0] if reverse else X[:, 0]
    row = replicate(with_alleles(X, y, second), discovery).table.iloc[0]
    assert row.log10_p_pattern == pytest.approx(plain.log10_p_pattern)
    assert note in row.note if note else not row.note


def test_tables_of_letters_and_of_counts_are_aligned(found):
    X, y = genotypes(1)
    expected = replicate(placed(X, y), found).table.log10_p_pattern[0]
    for table in (np.array(["GG", "AG", "AA"])[X], X, 2 - X):
        assert replicate(Dataset(table, y), found).table.log10_p_pattern[0] == pytest.approx(
            expected
        )


def test_what_cannot_be_aligned_is_said(found):
    X, y = genotypes(1)
    row = replicate(with_alleles(X, y, "AC"), found).table.iloc[0]
    assert (row.verdict, row.note) == ("not tested", "X0 has alleles A/C, not A/G.")
    assert "X1 is not in" in replicate(placed(X, y).take(columns=[0, 2]), found).summary
    first, second = (with_alleles(*genotypes(seed, maf=0.48), "CG") for seed in (0, 1))
    assert "may be misaligned" in replicate(second, PAIR, discovery=first).summary
    with pytest.raises(InputError, match="classes"):
        replicate(placed(X, X[:, 2]), found)


def test_renamed_snps_are_found_by_position(found):
    data = placed(*genotypes(1))
    renamed = Dataset.from_bits(
        data.bits, data.y, data.classes, list("abc"), variants=data.variants
    )
    row = replicate(renamed, found).table.iloc[0]
    assert row.verdict == "replicated"
    assert "by position" in row.note


@pytest.mark.parametrize("suffix", ["tsv", "csv", "json"])
def test_a_clinical_finding_replicates_from_its_files(tmp_path, suffix):
    def clinic(seed, mean_size):
        rng = np.random.default_rng(seed)
        size, drug = rng.normal(mean_size, 10, 2000), rng.choice(["-ve", "=none"], 2000)
        stage = rng.binomial(2, expit(2 * ((size > 34) ^ (drug == "-ve")) - 1))
        table = pd.DataFrame({"size, mm": size, "+drug": drug, "stage": stage})
        return pyepi.read(table, target="stage")

    first, second = clinic(0, 30), clinic(1, 36)
    assert first.labels != second.labels
    findings = follow_up(first, pyepi.scan(first))
    path = tmp_path / f"found.{suffix}"
    if suffix == "json":
        pyepi.save(findings, path)
    else:
        save_table(findings.columns, path)
        save_table(findings.details["cells"], tmp_path / f"found.cells.{suffix}")
    row = replicate(second, tmp_path / f"found.{suffix}").table.iloc[0]
    assert (row.variables, row.verdict) == (("+drug", "size, mm"), "replicated")
    assert row.effect_ratio == pytest.approx(1, abs=0.25)
    assert row.log10_p_pattern == pytest.approx(
        replicate(second, findings).table.log10_p_pattern[0]
    )
