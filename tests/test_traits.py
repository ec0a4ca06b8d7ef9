"""Simulated measurements and survival times, and their power, against theory."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from click.testing import CliRunner
from matplotlib.figure import Figure
from scipy import stats

import pyepi
from pyepi import InputError, simulate
from pyepi.cli import main
from pyepi.simulate import measured, planning, product, survival

TABLES = [product(maf=(0.1, 0.4)), simulate.zz(), simulate.pure(3), simulate.odds(3)]


def explained_by_cells(y, genotypes):
    return pd.Series(y).groupby(list(genotypes)).transform("mean").var() / y.var()


@pytest.mark.parametrize("model", TABLES, ids=lambda model: model.name)
def test_a_trait_has_the_share_of_variance_asked_for(model):
    data, truth = simulate.sample(measured(model, explained=0.2), samples=100_000, snps=5)
    assert (data.y.mean(), data.y.var()) == pytest.approx((0, 1), abs=0.02)
    genotypes = data.codes(data.index(truth.variables))
    assert explained_by_cells(data.y, genotypes) == pytest.approx(0.2, abs=0.01)
    assert genotypes.mean(axis=1) / 2 == pytest.approx(model.maf, abs=0.005)


def test_joined_models_add_up_and_a_product_has_no_main_effect():
    model = measured(simulate.noisy_or(product(), simulate.odds(1)), explained=[0.1, 0.3])
    data, truth = simulate.sample(model, samples=100_000, snps=4)
    a, b, c, d = truth.genotypes.astype(float)
    assert explained_by_cells(data.y, [a, b]) == pytest.approx(0.1, abs=0.01)
    assert explained_by_cells(data.y, [a]) < 2e-4
    assert np.corrcoef(data.y, c + d)[0, 1] ** 2 == pytest.approx(0.3, abs=0.01)
    assert explained_by_cells(data.y, truth.genotypes) == pytest.approx(0.4, abs=0.01)


def test_the_share_is_by_default_the_heritability():
    assert measured(simulate.pure(heritability=0.07)).sizes == pytest.approx([0.07])


@pytest.mark.parametrize(
    ("model", "term"),
    [
        (simulate.main_effect(), lambda a: a),
        (product(), lambda a, b: (a - 0.6) * (b - 0.6)),
        (simulate.odds(2), lambda a, b: a * b),
        (simulate.xor(), lambda a, b: (a + b) % 2),
    ],
)
def test_times_have_the_hazard_ratio_asked_for(model, term):
    timed = survival(model, hazard_ratio=1.8, censored=0.4)
    data, truth = simulate.sample(timed, samples=100_000, snps=2)
    assert data.y.sum() == 60_000
    # Exponential times have the likelihood of Poisson events, with the time as the exposure.
    design = sm.add_constant(term(*truth.genotypes.astype(float)))
    fit = sm.GLM(data.y, design, sm.families.Poisson(), exposure=data.outcome.time).fit()
    assert fit.params[1] == pytest.approx(np.log(1.8), abs=3 * fit.bse[1])


def test_uncensored_noise_has_a_median_of_one():
    data, _ = simulate.sample(survival(None, censored=0), samples=5000, snps=1)
    assert data.y.all()
    assert stats.kstest(data.outcome.time, "expon", (0, 1 / np.log(2))).pvalue > 0.01


def test_planting_meets_the_share_in_the_real_genotypes():
    real = simulate.sample(None, cases=20_000, snps=6, noise_maf=0.1, missing=0.01).data
    model = measured(product(maf=0.4), explained=0.25)
    data, truth = simulate.plant(model, real, at=["snp2", "snp5"])
    assert explained_by_cells(data.y, truth.genotypes) == pytest.approx(0.25, abs=0.015)
    assert data.bits is real.bits
    timed, _ = simulate.plant(survival(product(maf=0.1), censored=0.9), data)
    assert timed.y.sum() == 4000


def test_only_the_seed_decides():
    def checksum(**options):
        return simulate.sample(survival(product()), snps=2000, r2=0.8, **options).data.checksum

    assert checksum(threads=1) == checksum(threads=3) != checksum(seed=1)
    trial = planning.Trial(
        measured(product()), (planning._named("iamb"),), {"snps": 5}, 5, False, 0
    )
    assert pickle.loads(pickle.dumps(trial))((200, 1)) == trial((200, 1))


def chi2_power(noncentrality, df, snps):
    level = 0.05 / (snps * (snps - 1) / 2)
    return stats.ncx2.sf(stats.chi2.isf(level, df), df, noncentrality)


def assert_near(row, expected, replicates):
    assert 0.2 < expected < 0.8
    assert stats.binomtest(round(row.power * replicates), replicates, expected).pvalue > 0.01


def test_the_power_for_a_trait_is_that_of_least_squares():
    methods = {1: "scan:statistic=additive,top=1", 4: "scan:statistic=genotypic,top=1"}
    model = measured(product(maf=0.4), explained=0.01)
    result = pyepi.power(
        model, methods, samples=1000, snps=6, replicates=120, criterion="interaction", threads=1
    )
    assert result.columns["method"] == ["1", "4"]
    for row in result.table.itertuples():
        assert_near(row, chi2_power(1000 * 0.01 / 0.99, int(row.method), 6), 120)


def test_the_power_for_survival_is_schoenfelds():
    model = survival(product(maf=0.5), hazard_ratio=1.35, censored=0.5)
    method = "scan:statistic=additive,top=1"
    result = pyepi.power(model, method, samples=800, snps=6, replicates=100, threads=1)
    events, variance = 400, 0.5**2
    assert_near(result.table.iloc[0], chi2_power(events * variance * np.log(1.35) ** 2, 1, 6), 100)
    ax = pyepi.report.plot_power(result, Figure().add_subplot())
    assert ax.get_xlabel() == "Samples, 50% censored"
    json.dumps(result.provenance)


def test_the_study_stands_for_a_method():
    model = measured(simulate.xor(), explained=0.1)
    result = pyepi.power(model, "study:max_order=2", samples=[40, 600], snps=10, replicates=2)
    assert result.columns["power"] == [0, 1]
    assert "reaches 100% with 600 samples" in result.summary


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (lambda: measured(simulate.five_interactions(), explained=0.2), "share of each"),
        (lambda: measured(product(), explained=[0.1, 0.2]), "one value"),
        (lambda: measured(product(), explained=2), "from 0 to"),
        (lambda: measured(simulate.Model([0.1] * 3, 0.3)), "no pattern"),
        (lambda: measured(survival(product())), "model of disease"),
        (lambda: survival(product(), censored=50), "censored must"),
        (lambda: simulate.sample(survival(None, censored=0.99), samples=50), "fewer than 2"),
        (lambda: simulate.sample(measured(None), cases=100), "no cases"),
        (lambda: simulate.sample(product(), samples=100), "give the cases"),
        (lambda: pyepi.power(measured(None), cases=100), "no cases"),
        (lambda: pyepi.power(measured(None), controls_per_case=2), "no cases"),
        (lambda: pyepi.power(product(), samples=100), "give the cases"),
        (lambda: simulate.plant(measured(None), None, prevalence=0.5), "for a disease"),
    ],
)
def test_refusals(call, reason):
    with pytest.raises(InputError, match=reason):
        call()


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line: CliRunner().invoke(main, line.split())


@pytest.mark.parametrize("name", ["s.bed", "s.csv"])
@pytest.mark.parametrize(
    ("words", "model"),
    [
        ("--explained 0.1", measured(product(), explained=0.1)),
        ("--outcome survival", survival(product())),
        ("--hazard-ratio 2 --censored 0.2", survival(product(), hazard_ratio=2, censored=0.2)),
    ],
)
def test_the_command_writes_what_the_api_makes(run, tmp_path, name, words, model):
    said = run(f"simulate product {words} --samples 90 --snps 8 -o {name}").stderr
    data, _ = simulate.sample(model, samples=90, snps=8)
    file = said.partition("Read it as:")[2] or name
    assert run(f"describe {file} -o d.json").exit_code == 0
    assert pyepi.load("d.json").provenance["checksum"] == data.checksum
    assert json.loads((tmp_path / "s.truth.json").read_text())["model"] == model.record()


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("--explained 0.1 --censored 0.3", "--censored does not apply"),
        ("--outcome disease --explained 0.1", "--explained does not apply"),
        ("--outcome survival --odds-ratio 2", "--odds-ratio is for a disease"),
        ("--outcome measured --cases 1000", "Give --samples"),
        ("--samples 500", "--outcome"),
    ],
)
def test_command_refusals(run, tmp_path, words, reason):
    assert reason in run(f"simulate product {words} -o s.bed").stderr
    assert not list(tmp_path.iterdir())


def test_power_command(run):
    line = "power xor --explained 0.1 -m scan:top=1 --samples 30,600 --snps 8 --replicates 3"
    assert run(f"{line} -o p.tsv").exit_code == 0
    assert pd.read_csv("p.tsv", sep="\t").set_index("samples").power.to_dict() == {30: 0, 600: 1}
