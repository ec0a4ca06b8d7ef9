"""Each likelihood's refit, and the mixed model, against definitions written elsewhere."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize, sparse
from scipy.special import expit
from statsmodels.discrete.conditional_models import ConditionalLogit
from statsmodels.duration.survfunc import SurvfuncRight

import pyepi
from pyepi.data.cells import Cells
from pyepi.stats import mixed
from pyepi.stats.likelihoods import Cox, Matched, Multinomial
from pyepi.stats.regression import Refit, Regression


def pair_and_covariates(rng, n):
    """Codes, covariates, and the designs without and with the pair's products."""
    codes, z = rng.integers(3, size=(2, n)).astype("u1"), rng.normal(size=(3, n))
    a, b = (np.eye(3)[row][:, 1:] for row in codes)
    lower = np.c_[z.T, a, b]
    return codes, z, lower, np.c_[lower, (a[:, :, None] * b[:, None]).reshape(n, 4)]


def deviance_of(likelihood, codes, z):
    refit = Refit(Regression.fit(likelihood, z), Cells.of(codes), z[:0])
    assert refit.df(refit.lower_terms) == 4
    return refit.fit(refit.lower_terms).fitted.deviance - refit.full.fitted.deviance


@pytest.mark.parametrize("classes", [2, 3])
def test_a_logistic_refit_equals_statsmodels(classes):
    rng = np.random.default_rng(0)
    codes, z, lower, full = pair_and_covariates(rng, 900)
    y = rng.binomial(classes - 1, expit(z[0] + (codes[0] == codes[1]))).astype("u1")
    fits = [sm.MNLogit(y, sm.add_constant(design)).fit(disp=0) for design in (lower, full)]
    ours = deviance_of(Multinomial(y, np.ones(900, bool), classes), codes, z)
    assert ours == pytest.approx(2 * (fits[1].llf - fits[0].llf), abs=1e-5)


@pytest.mark.parametrize("digits", [0, 8])  # whole years make many ties
def test_a_cox_refit_equals_statsmodels(digits):
    rng = np.random.default_rng(1)
    codes, z, lower, full = pair_and_covariates(rng, 500)
    event = rng.exponential(5 * np.exp(-0.5 * z[0] - 0.7 * (codes[0] == codes[1])))
    seen = rng.uniform(0, 12, 500)
    time, died = np.minimum(event, seen).round(digits), (event <= seen).astype("u1")
    present = np.arange(500) >= 20
    fits = [
        sm.PHReg(time[present], design[present], died[present], ties="efron").fit()
        for design in (lower, full)
    ]
    ours = deviance_of(Cox(died, present, time), codes, z)
    assert ours == pytest.approx(2 * (fits[1].llf - fits[0].llf), abs=1e-5)


def test_a_matched_refit_equals_statsmodels():
    rng = np.random.default_rng(2)
    codes, z, lower, full = pair_and_covariates(rng, 450)
    merit = (z[0] + (codes[0] == codes[1]) + rng.gumbel(size=450)).reshape(150, 3)
    y, sets = (merit == merit.max(axis=1)[:, None]).ravel().astype("u1"), np.arange(450) // 3
    fits = [ConditionalLogit(y, x, groups=sets).fit(disp=0, gtol=1e-8) for x in (lower, full)]
    ours = deviance_of(Matched(y, np.ones(450, bool), 1.0 * sets), codes, z)
    assert ours == pytest.approx(2 * (fits[1].llf - fits[0].llf), abs=1e-4)


def test_survival_cells_have_cox_ratios_and_kaplan_meier_risks():
    rng = np.random.default_rng(3)
    table = pd.DataFrame(rng.choice(["p", "q"], (800, 2), p=[0.6, 0.4]), columns=["a", "b"])
    event = rng.exponential(np.where((table.a == "q") & (table.b == "q"), 3, 10))
    seen = rng.uniform(0, 12, 800)
    table = table.assign(years=np.minimum(event, seen), died=(event <= seen).astype(int))
    data = pyepi.read(table, target="died", time="years", within=5)
    cells = pyepi.follow_up(data, [("a", "b")]).cells.set_index("cell")
    cell = table.a + " | " + table.b
    design = pd.get_dummies(cell, drop_first=True, dtype=float)
    early = table.died * (table.years <= 5)
    fit = sm.PHReg(table.years.clip(upper=5), design, early, ties="efron").fit()
    assert cells.hazard_ratio[design.columns].tolist() == pytest.approx(np.exp(fit.params), 1e-3)
    for name, rows in table.groupby(cell):
        curve = SurvfuncRight(rows.years, rows.died)
        assert cells.n[name] == len(rows)
        assert cells.risk[name] == pytest.approx(1 - curve.surv_prob[curve.surv_times <= 5][-1])


def families(rng, dense):
    """A regression on sixty families of five, and their relationships."""
    kinship = np.kron(np.eye(60), np.full((5, 5), 0.5) + np.eye(5) / 2)
    z = rng.normal(size=(2, 300))
    y = rng.random(300) < expit(0.5 * z[0] + np.repeat(rng.normal(0, 1.3, 60), 5))
    regression = Regression.fit(Multinomial(y.astype("u1"), np.ones(300, bool), 2), z)
    risk = sm.Logit(1.0 * y, sm.add_constant(z.T)).fit(disp=0).predict()
    roots = np.sqrt(risk * (1 - risk))
    textbook = (y - risk) / roots, roots[:, None] * sm.add_constant(z.T), roots
    return regression, kinship if dense else sparse.csr_array(kinship), kinship, textbook


def projection(V, A):
    inverse = np.linalg.inv(V)
    return inverse - inverse @ A @ np.linalg.solve(A.T @ inverse @ A, A.T @ inverse)


@pytest.mark.parametrize("dense", [True, False])
def test_the_mixed_model_equals_a_dense_textbook_calculation(dense, monkeypatch):
    monkeypatch.setattr(mixed, "TOLERANCE", 1e-9)
    rng = np.random.default_rng(4)
    regression, matrix, K, (e, A, roots) = families(rng, dense)

    def restricted_deviance(variances):
        V = variances[0] * np.eye(300) + variances[1] * K
        fixed = np.linalg.slogdet(A.T @ np.linalg.solve(V, A))[1]
        return np.linalg.slogdet(V)[1] + fixed + e @ projection(V, A) @ e

    best = optimize.minimize(restricted_deviance, [0.5, 0.5], bounds=[(0.02, 2), (0, 2)]).x
    best /= min(np.mean(e**2), 1)
    covariance = mixed.fit_covariance(regression, {"kinship": matrix})
    assert [covariance.own, covariance.variances["kinship"]] == pytest.approx(best, abs=2e-3)

    P = projection(covariance.own * np.eye(300) + covariance.variances["kinship"] * K, A)
    columns = rng.integers(2, size=(4, 300)).astype(float)
    B = roots[:, None] * columns.T
    statistic = (B.T @ P @ e) @ np.linalg.solve(B.T @ P @ B, B.T @ P @ e)
    assert mixed.Scores(regression, covariance).test(columns) == (pytest.approx(statistic, 1e-3), 4)


def test_a_matrix_that_the_residuals_do_not_ask_for_stays_out():
    regression, matrix, _, _ = families(np.random.default_rng(4), dense=True)
    shuffled = np.random.default_rng(0).permutation(300)
    strangers = matrix[shuffled][:, shuffled]
    assert mixed.fit_covariance(regression, {"strangers": strangers}) is None
    both = mixed.fit_covariance(regression, {"kinship": matrix, "strangers": strangers})
    assert list(both.variances) == ["kinship"]


def test_imputed_genotypes_are_refitted_by_their_dosages(tmp_path):
    rng, ids = np.random.default_rng(5), [f"s{i}" for i in range(600)]
    true = rng.binomial(2, 0.45, (2, 600))
    dosages = (true + rng.normal(0, 0.3, true.shape)).clip(0, 2).round(2)
    y = (rng.random(600) < expit(1.5 * (true[0] == true[1]) - 0.5)).astype(int)
    lines = [
        "##fileformat=VCFv4.2",
        '##FORMAT=<ID=DS,Number=1,Type=Float,Description="Dosage">',
        "\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *ids]),
    ]
    for number, row in enumerate(dosages, 1):
        lines.append("\t".join([f"{number}\t100\trs{number}\tA\tG\t.\t.\t.\tDS", *map(str, row)]))
    (tmp_path / "x.vcf").write_text("\n".join(lines) + "\n")
    data = pyepi.read(tmp_path / "x.vcf", phenotypes=pd.DataFrame({"IID": ids, "y": y}))
    a, b = (np.maximum(1 - abs(row[:, None] - [1, 2]), 0) for row in dosages)
    lower = np.c_[np.ones(600), a, b]
    full = np.c_[lower, (a[:, :, None] * b[:, None]).reshape(600, 4)]
    null, fit = (sm.Logit(y, design).fit(disp=0) for design in (lower, full))
    ours = pyepi.follow_up(data, [("rs1", "rs2")]).hits.deviance[0]
    assert ours == pytest.approx(2 * (fit.llf - null.llf), abs=1e-3)
