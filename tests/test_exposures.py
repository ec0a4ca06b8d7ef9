"""A treatment or an environment against every variable."""

import numpy as np
import pandas as pd
import pytest

import pyepi
from tests.outcomes import Cohort, command, each_kind, flags, levels, row_of
from tests.studies import write_bgen

FOUND = ("arm", "rs1")


def modified(exposure="arm", size=1.4):
    """rs1 changes the exposure's effect."""

    def effect(X, people):
        exposed = {"arm": people.arm == "drug", "dose": people.dose, "site": people.site == "west"}
        return size * (exposed[exposure] - exposed[exposure].mean()) * (X[:, 1] - X[:, 1].mean())

    return effect


def interactions(result):
    return result.table.variables[result.table.evidence == "interaction"].tolist()


@each_kind
@pytest.mark.parametrize(("exposure", "size"), [("arm", 1.4), ("dose", 0.7), ("site", 1.5)])
def test_a_column_beside_a_bed_is_tested_against_each_snp(kind, exposure, size, tmp_path):
    cohort = Cohort.draw(kind, modified(exposure, size), snps=10, missing=0.02)
    cohort.people.loc[::25, exposure] = None
    result = pyepi.scan(cohort.read(tmp_path), exposures=[exposure], transform="none")
    table = result.table
    assert sorted(table.variables) == [tuple(sorted([exposure, name])) for name in cohort.names]
    np.testing.assert_allclose(table.log10_tests, 1)
    assert interactions(result)[0] == tuple(sorted([exposure, "rs1"]))
    row, snp = table.iloc[0], cohort.X[:, 1]
    assert row.n == (cohort.people[exposure].notna() & np.isfinite(snp)).sum()
    assert row.df == (2 if exposure == "site" else 1)
    assert np.isnan(row.beta) == (exposure == "site")
    assert np.isnan(row.frequency_2 if exposure == "site" else row.frequency_1)
    if exposure != "site":
        values = cohort.people.dose if exposure == "dose" else 1 - levels(cohort.people.arm)[:, 0]
        fit = cohort.fit(values, levels(snp), values * snp)
        assert row.beta == pytest.approx(fit.coefficients[-1], abs=0.3 * row.se)


def test_an_exposure_may_be_a_covariate_or_in_a_file_of_its_own(tmp_path):
    cohort = Cohort.draw("measured", modified())
    bed, options = cohort.write(tmp_path)
    people = pd.read_csv(options["phenotypes"], sep="\t")
    people[["IID", "y"]].to_csv(options["phenotypes"], sep="\t", index=False)
    people[["IID", "age", "arm"]].to_csv(tmp_path / "covariates.tsv", sep="\t", index=False)
    data = pyepi.read(bed, **options, covariate_file=tmp_path / "covariates.tsv")
    result = pyepi.scan(data, exposures="arm", transform="none")
    assert interactions(result) == [FOUND]
    drug, snp = cohort.people.arm == "drug", cohort.X[:, 1]
    fit = cohort.fit(cohort.people.age, drug, levels(snp), drug * snp)
    assert result.table.beta[0] == pytest.approx(fit.coefficients[-1], rel=1e-6)
    subgroups = pyepi.follow_up(data, result, top=1).subgroups
    fit = cohort.fit(*(drug * (snp == k) for k in range(3)), cohort.people.age, levels(snp))
    np.testing.assert_allclose(subgroups.effect, fit.coefficients[:3], rtol=1e-6)


def test_several_exposures_are_tested_against_each_other_too(tmp_path):
    data = Cohort.draw("measured", modified(), snps=5).read(tmp_path)
    result = pyepi.scan(data, exposures=["arm", "dose", "arm"])
    assert len(result) == 11
    assert interactions(result) == [FOUND]
    assert row_of(result, ("arm", "dose")).df == 1
    triples = pyepi.scan(data, exposures=["arm"], order=3).table.variables
    assert (len(triples), {names[0] for names in triples}) == (10, {"arm"})
    counted = pyepi.scan(data, exposures=["arm"], statistic="boost")
    assert interactions(counted) == [FOUND]


def test_imputed_genotypes_enter_by_their_dosages(tmp_path):
    cohort = Cohort.draw("measured", modified(), snps=5)
    _, options = cohort.write(tmp_path)
    dosages = abs(cohort.X - np.random.default_rng(0).uniform(0, 0.3, cohort.X.shape))
    path = write_bgen(tmp_path / "s.bgen", [f"P{i}" for i in range(len(dosages))], dosages.T)
    data = pyepi.read(path, **options)
    result = pyepi.scan(data, exposures=["arm"], transform="none")
    assert interactions(result) == [FOUND]
    drug, snp = cohort.people.arm == "drug", dosages[:, 1]
    chances = np.maximum(1 - abs(snp[:, None] - [1, 2]), 0)
    fit = cohort.fit(drug, chances, drug * snp)
    assert result.table.beta[0] == pytest.approx(fit.coefficients[-1], rel=0.01)
    assert interactions(pyepi.run_study(data, exposures=["arm"])) == [FOUND]


@each_kind
def test_a_study_keeps_its_exposure_through_qc(kind, tmp_path):
    cohort = Cohort.draw(kind, modified(), snps=30)
    cohort.X[::2, 7], cohort.X[:3, 10:] = np.nan, np.nan
    cohort.people.loc[::4, "arm"] = None
    study = pyepi.run_study(cohort.read(tmp_path, covariates=["age"]), exposures=["arm"])
    assert interactions(study) == [FOUND]
    assert "rs7" in study.removed.to_string()
    assert study.table.n[0] == cohort.people.arm[3:].notna().sum()
    assert study.plan.set_index("search").sets["exposures"] == 29
    assert study.subgroups.contrast.tolist() == ["drug against placebo"] * 3
    assert study.subgroups.effect.is_monotonic_increasing


def test_a_clinical_measurement_modifies_a_treatment_by_its_values():
    cohort = Cohort.draw("survival", lambda X, own: 0.6 * (own.arm == "drug") * (own.dose - 5))
    data = pyepi.read(cohort.people, target="y", time="time", covariates=["age"])
    study = pyepi.run_study(data, exposures=["arm"])
    assert interactions(study) == [("arm", "dose")]
    drug, dose = cohort.people.arm == "drug", cohort.people.dose
    fit = cohort.fit(cohort.people.age, drug, dose, drug * dose)
    assert study.table.beta[0] == pytest.approx(fit.coefficients[-1], abs=0.5 * fit.errors[-1])
    assert set(study.subgroups.measure) == {"hazard ratio"}
    assert study.subgroups.n.sum() == len(dose)


def test_subgroups_start_with_the_level_that_the_product_takes_as_zero():
    cohort = Cohort.draw("measured", lambda X, own: 0.6 * (own.arm == "drug") * (own.dose - 5))
    data = pyepi.read(cohort.people, target="y", covariates=["age"])
    findings = pyepi.follow_up(data, pyepi.scan(data, exposures=["dose"], top=1))
    assert findings.subgroups.subgroup.tolist() == ["placebo", "drug"]
    assert findings.subgroups.relative[1] == pytest.approx(findings.table.beta[0], rel=0.05)


@each_kind
def test_the_commands_go_from_a_scan_to_its_replication(kind, tmp_path):
    (tmp_path / "second").mkdir()
    bed, options = Cohort.draw(kind, modified(), snps=6).write(tmp_path)
    other, its_options = Cohort.draw(kind, modified(), snps=6, seed=5).write(tmp_path / "second")
    hits, findings, again = (tmp_path / f"{name}.tsv" for name in ("hits", "findings", "again"))
    for words in (
        ["scan", bed, *flags(options), "--exposures", "arm", "--out", hits],
        ["follow-up", bed, "--hits", hits, *flags(options), "--out", findings],
        ["replicate", other, "--hits", findings, *flags(its_options), "--out", again],
    ):
        done = command(*words)
        assert done.exit_code == 0, done.output
    scanned, followed = (pd.read_csv(path, sep="\t").iloc[0] for path in (hits, findings))
    assert (followed.variables, followed.evidence) == ("arm,rs1", "interaction")
    for name in ("beta", "se", "p_interaction", "log10_tests"):
        assert followed[name] == pytest.approx(scanned[name])
    subgroups = pd.read_csv(tmp_path / "findings.subgroups.tsv", sep="\t")
    assert subgroups.contrast[0] == "drug against placebo"
    assert pd.read_csv(again, sep="\t").verdict.tolist() == ["replicated"]


@each_kind
def test_a_permutation_test_reruns_the_exposure_alone(kind, tmp_path):
    data = Cohort.draw(kind, modified(size=1.8), n=300, snps=4).read(tmp_path)
    found = pyepi.scan(data, exposures=["arm"], top=2)
    table = pyepi.permutation_test(data, found, test="interaction", permutations=9).table
    assert table.variables[0] == FOUND
    assert table.p_interaction_bootstrap[0] == 0.1 < table.p_interaction_bootstrap[1]


def test_shards_of_an_exposure_merge(tmp_path):
    data = Cohort.draw("measured", modified("dose", 0.7), snps=40).read(tmp_path)
    parts = [pyepi.scan(data, exposures=["dose"], top=3, shard=(i, 2)) for i in (1, 2)]
    assert pyepi.merge(parts).table.equals(pyepi.scan(data, exposures=["dose"], top=3).table)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("y", "is the outcome"),
        ("time", "is the outcome"),
        ("same", "same in every sample"),
        ("ward", "has 100 categories"),
        ("absent", "absent"),
    ],
)
def test_what_cannot_be_an_exposure_is_refused(name, reason, tmp_path):
    cohort = Cohort.draw("survival", snps=3)
    cohort.people = cohort.people.assign(same=1, ward=[f"w{i % 100}" for i in range(600)])
    with pytest.raises(pyepi.InputError, match=reason):
        pyepi.scan(cohort.read(tmp_path), exposures=[name])
