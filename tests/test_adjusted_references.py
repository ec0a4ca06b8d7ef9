"""The adjusted scans against PLINK, statsmodels and dense generalised least squares."""

import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pyepi
from benchmarks.agreement import plink_epistasis
from tests.outcomes import PAIR, Cohort, each_kind, levels, product, row_of

PLAIN = {"transform": "none", "kinship": None}


@pytest.mark.skipif(not shutil.which("plink1.9"), reason="PLINK is not installed")
@pytest.mark.parametrize("kind", ["measured", "classes"])
def test_the_product_term_is_that_of_plink(kind, tmp_path):
    cohort = Cohort.draw(kind, product(0.4), snps=12, missing=0.03)
    cohort.X[:, 2] = 2 - cohort.X[:, 2]  # its first allele is the commoner
    bed, options = cohort.write(tmp_path)
    fam = pd.read_csv(bed.with_suffix(".fam"), sep=" ", header=None)
    fam[5] = cohort.people.y + (kind == "classes")
    fam.to_csv(bed.with_suffix(".fam"), sep=" ", header=False, index=False)
    data, theirs = pyepi.read(bed, **options), plink_epistasis(bed)

    def ours(**options):
        table = pyepi.scan(data, statistic="additive", transform="none", **options).table
        assert len(table) == len(theirs) == 66
        return table.set_index(table.variables.map(" ".join)).loc[theirs.index]

    bare = ours(background=False)
    first, second = (bare[f"allele_{i}"].map({"G": 1, "A": -1}) for i in (1, 2))
    np.testing.assert_allclose(bare.beta * first * second, theirs.beta, rtol=2e-3, atol=2e-4)
    wald = -stats.chi2.logsf((bare.beta / bare.se) ** 2, 1) / np.log(10)
    np.testing.assert_allclose(wald, theirs.score, rtol=2e-3, atol=2e-3)
    np.testing.assert_allclose(bare.score, theirs.score, rtol=0.04, atol=0.01)
    np.testing.assert_allclose(ours(kinship=None).score, theirs.score, rtol=0.15, atol=0.15)


def p_of(cohort, null, full, df):
    """F for a measurement, and otherwise the ratio of likelihoods."""
    deviance = 2 * (full.log_likelihood - null.log_likelihood)
    if cohort.kind != "measured":
        return stats.chi2.sf(deviance, df)
    n = full.spare + len(full.coefficients) + 1
    return stats.f.sf(np.expm1(deviance / n) * full.spare / df, df, full.spare)


@each_kind
@pytest.mark.parametrize("missing", [0, 0.05])
def test_both_statistics_are_those_of_statsmodels(kind, missing):
    """A sample that lacks a call still informs the covariates, and small cells widen a tail."""
    cohort = Cohort.draw(kind, product(0.3), 1000, snps=6, missing=missing)
    cohort.people.loc[::40, "age"] = np.nan
    data, people = cohort.data("age", "sex"), cohort.people
    additive, genotypic = (
        pyepi.scan(data, statistic=s, **PLAIN) for s in ("additive", "genotypic")
    )
    assert set(additive.details["background"]["term"]) == {"age", "sex"}
    findings, near = pyepi.follow_up(data, genotypic, kinship=None), 0.03 if missing else 1e-3
    for members in additive.table.variables[:2]:
        a, b = (cohort.X[:, cohort.names.index(name)] for name in members)
        lower = [people.age, levels(people.sex), levels(a), levels(b)]
        cells = (levels(a)[:, :, None] * levels(b)[:, None]).reshape(len(a), 4)
        null, line, full = cohort.fit(*lower), cohort.fit(*lower, a * b), cohort.fit(*lower, cells)
        row = row_of(additive, members)
        assert (row.n, row.df) == (np.isfinite(a + b + people.age).sum(), 1)
        assert row.beta == pytest.approx(line.coefficients[-1], abs=near * row.se)
        assert row.se == pytest.approx(line.errors[-1], rel=near)
        assert row.score == pytest.approx(-np.log10(p_of(cohort, null, line, 1)), rel=0.05)
        row = row_of(genotypic, members)
        assert row.df == 4
        assert row.score == pytest.approx(
            -np.log10(p_of(cohort, null, full, 4)), rel=0.08, abs=0.03
        )
        deviance = findings.hits.set_index("variables").deviance[members]
        assert deviance == pytest.approx(2 * (full.log_likelihood - null.log_likelihood), rel=near)


def test_with_a_kinship_matrix_the_fit_is_generalised_least_squares():
    n, rng = 400, np.random.default_rng(0)
    family = np.arange(n) // 5
    kinship = (np.equal.outer(family, family) + np.eye(n)) / 2
    shared = 1.2 * rng.normal(size=n)[family]
    cohort = Cohort.draw("measured", lambda X, people: shared + product(0.4)(X, people), n, 6)
    y, given = cohort.people.y.to_numpy(), np.c_[np.ones(n), cohort.people.age]
    sizes, vectors = np.linalg.eigh(kinship)

    def fit(design, share):
        """Its restricted deviance, and the last column's estimate and error."""
        variances = share * sizes + 1 - share
        white = vectors.T / np.sqrt(variances)[:, None]
        A, spare = white @ design, n - design.shape[1]
        beta, (squares,), *_ = np.linalg.lstsq(A, white @ y)
        deviance = spare * np.log(squares) + np.log(variances).sum() + np.linalg.slogdet(A.T @ A)[1]
        return deviance, beta[-1], np.sqrt(squares / spare * np.linalg.inv(A.T @ A)[-1, -1])

    share = min(np.linspace(0, 1, 101), key=lambda share: fit(given, share)[0])
    result = pyepi.scan(cohort.data("age"), statistic="additive", transform="none", kinship=kinship)
    for row in result.table[:4].itertuples():
        a, b = (cohort.X[:, cohort.names.index(name)] for name in row.variables)
        _, beta, se = fit(np.c_[given, levels(a), levels(b), a * b], share)
        assert row.beta == pytest.approx(beta, abs=0.05 * se)
        assert row.se == pytest.approx(se, rel=0.02)
        assert row.score == pytest.approx(
            -np.log10(2 * stats.t.sf(abs(beta / se), n - 7)), rel=0.06
        )


@each_kind
@pytest.mark.parametrize("exposure", ["arm", "dose", "site"])
def test_the_subgroups_are_those_of_statsmodels(kind, exposure, tmp_path):
    def effect(X, people):
        exposed = {"arm": people.arm == "drug", "dose": people.dose, "site": people.site == "west"}
        return 0.4 * (exposed[exposure] - exposed[exposure].mean()) * (X[:, 1] - X[:, 1].mean())

    cohort = Cohort.draw(kind, effect, snps=5, seed=1)
    data, people, snp = cohort.read(tmp_path, covariates=["age"]), cohort.people, cohort.X[:, 1]
    hits = pyepi.scan(data, exposures=[exposure], variables=["rs1"], **PLAIN)
    table = pyepi.follow_up(data, hits, kinship=None).subgroups
    contrasts = {
        "arm": {"drug against placebo": people.arm == "drug"},
        "dose": {"for each unit": people.dose},
        "site": {f"{site} against north": people.site == site for site in ("south", "west")},
    }[exposure]
    assert table.contrast.tolist() == np.repeat([*contrasts], 3).tolist()
    assert table.subgroup.tolist() == ["A/A", "A/G", "G/G"] * len(contrasts)
    assert table.n.tolist() == np.bincount(snp.astype(int)).tolist() * len(contrasts)

    scale = (lambda values: values) if kind == "measured" else np.log
    within = [values * (snp == copies) for values in contrasts.values() for copies in range(3)]
    fit = cohort.fit(*within, people.age, levels(snp))
    effects, errors = fit.coefficients[: len(table)], fit.errors[: len(table)]
    for name, z in (("effect", 0), ("low", -1.96), ("high", 1.96)):
        np.testing.assert_allclose((scale(table[name]) - effects) / errors, z, atol=0.01)
    beyond = [own * group for own in contrasts.values() for group in (1, snp == 1, snp == 2)]
    fit, later = cohort.fit(*beyond, people.age, levels(snp)), table.subgroup != "A/A"
    effects, errors = fit.coefficients[: len(table)], fit.errors[: len(table)]
    for name, z in (("relative", 0), ("relative_low", -1.96), ("relative_high", 1.96)):
        np.testing.assert_allclose(((scale(table[name]) - effects) / errors)[later], z, atol=0.01)


def test_the_members_are_described_as_the_bim_has_them(tmp_path):
    cohort = Cohort.draw("measured", product(0.7), missing=0.02)
    cohort.X[:, 4] = 2 - cohort.X[:, 4]
    result = pyepi.scan(cohort.read(tmp_path), statistic="additive", top=30, **PLAIN)
    names = ["chromosome", "name", "centimorgans", "position", "first", "second"]
    bim = pd.read_csv(tmp_path / "s.bim", sep="\t", names=names, index_col="name")
    assert result.table.variables[0] == PAIR
    for _, row in result.table.iterrows():
        copies = []
        for number, name in enumerate(row.variables, 1):
            site, allele = bim.loc[name], row[f"allele_{number}"]
            assert row[f"chromosome_{number}"] == str(site.chromosome)
            assert row[f"position_{number}"] == site.position
            assert {allele, row[f"other_allele_{number}"]} == {site["first"], site.second}
            calls = cohort.X[:, cohort.names.index(name)]
            copies.append(calls if allele == site["first"] else 2 - calls)
            assert row[f"frequency_{number}"] == pytest.approx(np.nanmean(copies[-1]) / 2, abs=1e-6)
        fit = cohort.fit(*copies, copies[0] * copies[1])
        assert row.beta == pytest.approx(fit.coefficients[-1], abs=0.01 * row.se)


def test_the_cells_of_a_measurement_hold_its_means_and_differences():
    cohort = Cohort.draw("measured", product(0.6), snps=6)
    cells = pyepi.follow_up(cohort.data("age"), [PAIR], kinship=None).cells
    cell = (3 * cohort.X[:, 1] + cohort.X[:, 4]).astype(int)
    assert cells.n.tolist() == np.bincount(cell).tolist()
    np.testing.assert_allclose(cells["mean"], cohort.people.y.groupby(cell).mean())
    others = np.arange(1, 9)  # against the common homozygotes
    fit = cohort.fit(np.equal.outer(cell, others), cohort.people.age)
    np.testing.assert_allclose(cells.difference[others], fit.coefficients[:8], rtol=1e-6)
    np.testing.assert_allclose((cells.high - cells.difference)[others], 1.96 * fit.errors[:8], 1e-3)
