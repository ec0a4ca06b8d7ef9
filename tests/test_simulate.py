import itertools
import re

import numpy as np
import pytest
from scipy import stats

import pyepi
from pyepi import InputError, simulate
from pyepi.data.planes import MISSING


def cell_counts(codes):
    return np.bincount(np.ravel_multi_index(codes, (3,) * len(codes)), minlength=3 ** len(codes))


def by_class(data, names):
    codes = data.codes(data.index(names))
    return [cell_counts(codes[:, data.y == status]) for status in (0, 1)]


def assert_drawn_from(counts, weights):
    expected = np.ravel(weights) / np.sum(weights) * counts.sum()
    assert not counts[expected == 0].any()
    assert stats.chisquare(counts[expected > 0], expected[expected > 0]).pvalue > 1e-4


@pytest.mark.parametrize(
    ("number", "effect", "maf", "alpha", "theta"),
    [
        (1, 0.3, 0.2, 0.088412, 0.300780),
        (2, 0.3, 0.1, 0.104770, 1.627964),
        (3, 0.6, 0.5, 0.076881, 0.811588),
    ],
)
def test_odds_solver_gives_the_check_values(number, effect, maf, alpha, theta):
    f = simulate.odds(number, effect=effect, maf=maf).penetrance
    odds = f / (1 - f)
    step = (odds[1, 0] if number == 1 else odds[1, 1]) / odds[0, 0] - 1
    assert (odds[0, 0], step) == pytest.approx((alpha, theta), abs=1e-6)


@pytest.mark.parametrize("maf", [0.05, 0.1, 0.2, 0.5])
@pytest.mark.parametrize(("number", "effect"), [(1, 0.3), (2, 0.3), (3, 0.6)])
def test_data_has_the_marginal_effect_and_maf_asked_for(number, effect, maf):
    model = simulate.odds(number, effect=effect, maf=maf)
    data, truth = simulate.sample(model, cases=200_000, snps=2)
    for name in truth.variables:
        controls, cases = by_class(data, [name])
        assert cases[1] * controls[0] / (cases[0] * controls[1]) == pytest.approx(1 + effect, 0.04)
        population = (0.1 * cases + 0.9 * controls) / 200_000
        assert population @ [0, 0.5, 1] == pytest.approx(maf, abs=0.003)


@pytest.mark.parametrize("order", [2, 3, 4, 5])
@pytest.mark.parametrize(
    ("heritability", "maf", "prevalence"), [(0.01, 0.15, None), (0.2, 0.4, 0.3), (0.1, 0.25, None)]
)
def test_pure_models_are_flat_at_every_lower_order(order, heritability, maf, prevalence):
    model = simulate.pure(order, heritability=heritability, maf=maf, prevalence=prevalence)
    w = stats.binom.pmf([0, 1, 2], 2, maf)
    cells = list(itertools.product(range(3), repeat=order))
    p, f = np.array([w[list(cell)].prod() for cell in cells]), model.penetrance.ravel()
    k = p @ f
    assert k == pytest.approx(prevalence or model.prevalence)
    assert p @ (f - k) ** 2 / (k * (1 - k)) == pytest.approx(heritability)
    for axis in range(order):  # smaller subsets are averages of these
        assert np.allclose(np.moveaxis(model.penetrance, axis, -1) @ w, k, atol=1e-9)


@pytest.mark.parametrize("model", [simulate.xor(), simulate.zz()])
def test_xor_and_zz_are_pure(model):
    assert np.allclose([model.margin(0), model.margin(1)], model.prevalence)


def test_a_cohort_has_the_prevalence_and_heritability_asked_for():
    model = simulate.pure(2, heritability=0.1, maf=[0.2, 0.4], prevalence=0.25)
    unrelated = simulate.Model(np.full((3, 3), 0.5), [0.2, 0.4])
    genotypes, hosts = simulate.sample(unrelated, cases=200_000, snps=2)
    data, _ = simulate.plant(model, genotypes, at=hosts.variables)
    controls, cases = by_class(data, hosts.variables)
    n, k = controls + cases, data.y.mean()
    assert k == pytest.approx(0.25, abs=0.003)
    assert n @ (cases / n - k) ** 2 / n.sum() / (k * (1 - k)) == pytest.approx(0.1, abs=0.003)


def test_difficulty_orders_the_ease_of_detection():
    def ease(difficulty):
        model = simulate.pure(maf=0.25, prevalence=0.2, difficulty=difficulty)
        return np.sum(model.weights**2 * (model.penetrance - 0.2) ** 2)

    assert ease(0) > ease(0.5) > ease(1)


def test_the_largest_heritability_offered_can_be_had():
    with pytest.raises(InputError, match="largest found") as refusal:
        simulate.pure(3, heritability=0.9, maf=0.1)
    largest = float(re.search(r"found is (0\.\d+)", str(refusal.value))[1])
    assert simulate.pure(3, heritability=largest, maf=0.1).heritability == pytest.approx(largest)


@pytest.mark.parametrize(("heritability", "odds_ratio"), [(0.05, 2), (0.1, 3), (0.15, 4)])
def test_weak_main_effects(heritability, odds_ratio):
    model = simulate.weak_main(heritability=heritability, odds_ratio=odds_ratio)
    assert model.heritability == pytest.approx(heritability)
    assert model.odds_ratio == pytest.approx(odds_ratio, rel=0.01)
    assert simulate.Model(model.margin(1), 0.4).heritability == pytest.approx(heritability / 10)


def test_noisy_or_matches_its_full_table():
    one = simulate.main_effect(odds_ratio=3, maf=0.4, prevalence=0.3)
    two = simulate.Model(np.arange(9).reshape(3, 3) / 9, [0.3, 0.5])
    joined = simulate.noisy_or(simulate.noisy_or(one, baseline=0.2), two, baseline=0.1)
    f = 1 - 0.8 * 0.9 * np.multiply.outer(1 - one.penetrance, 1 - two.penetrance)
    full = simulate.Model(f, [0.4, 0.3, 0.5])
    assert joined.prevalence == pytest.approx(full.prevalence)
    assert joined.heritability == pytest.approx(full.heritability)
    data, truth = simulate.sample(joined, cases=100_000, controls=70_001, snps=9)
    assert [len(names) for names in truth.sets] == [1, 2]
    controls, cases = by_class(data, truth.variables)
    assert_drawn_from(controls, full.weights * (1 - f))
    assert_drawn_from(cases, full.weights * f)


def test_markers_have_the_r2_asked_for():
    model = simulate.Model(np.full((3, 3), 0.1), [0.1, 0.5])
    data, truth = simulate.sample(model, cases=100_000, snps=2, r2=0.7)
    markers = data.codes(data.index(truth.variables))
    assert markers.mean(1) / 2 == pytest.approx([0.1, 0.5], abs=0.003)
    for marker, causal in zip(markers, truth.genotypes, strict=True):
        assert np.corrcoef(marker, causal)[0, 1] ** 2 == pytest.approx(0.7, abs=0.01)


@pytest.mark.parametrize("maf", [0.003, 0.05, 1 / 3, 0.5])
def test_noise_is_in_equilibrium_at_its_maf(maf):
    data, _ = simulate.sample(None, cases=1001, snps=1500, noise_maf=maf, missing=0.02)
    assert_drawn_from(data.counts.sum((0, 2)), stats.binom.pmf([0, 1, 2], 2, maf))
    assert np.mean(data.codes() == MISSING) == pytest.approx(0.02, abs=0.0004)


def test_noise_is_independent_within_and_between_blocks():
    codes = simulate.sample(None, cases=2000, snps=600).data.codes()
    z = np.corrcoef(codes)[np.triu_indices(600, 1)] * np.sqrt(4000)
    assert z.std() == pytest.approx(1, abs=0.01)
    assert abs(z).max() < 5.5


def test_only_the_seed_decides(back_end):
    def checksum(**options):
        return simulate.sample(simulate.zz(), snps=2000, missing=0.01, **options).data.checksum

    assert checksum(threads=1) == checksum(threads=3) != checksum(seed=1)


def test_planting_follows_the_minor_allele_and_keeps_the_genotypes(public_data):
    real = pyepi.read(public_data / "for_exercise/for_exercise.bed")
    model = simulate.Model([[0, 0, 0], [0, 1, 1], [0, 1, 1]], [0.2, 0.4])
    for seed in range(4):
        data, truth = simulate.plant(model, real, seed=seed)
        assert data.bits is real.bits
        assert truth.genotypes.mean(1) / 2 == pytest.approx([0.2, 0.4], abs=0.025)
        assert np.array_equal(data.y, truth.genotypes.all(0))
        for codes, causal in zip(
            data.codes(data.index(truth.variables)), truth.genotypes, strict=True
        ):
            called = codes != MISSING
            assert abs(np.corrcoef(codes[called], causal[called])[0, 1]) == pytest.approx(1)


def test_gametes_files_have_their_stated_figures(public_data):
    paths = sorted(public_data.glob("bitepi/models/*/*.txt"))
    assert paths
    for path in paths:
        text, models = path.read_text(), simulate.read_gametes(path)
        for label, figure in (
            ("K", "prevalence"),
            ("Heritability", "heritability"),
            ("Odds ratio", "odds_ratio"),
        ):
            stated = [float(value) for value in re.findall(rf"^{label}: (\S+)", text, re.M)]
            assert [getattr(model, figure) for model in models] == pytest.approx(stated, 1e-4)


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (lambda: simulate.odds(3, effect=5, maf=0.05), "The largest is"),
        (lambda: simulate.odds(4), "from 1 to 3"),
        (lambda: simulate.pure(2, maf=[0.1, 0.2, 0.3]), "each of the 2 loci"),
        (lambda: simulate.pure(2, maf=0.7), "maf must be"),
        (lambda: simulate.weak_main(odds_ratio=9), "they run from"),
        (lambda: simulate.weak_main(heritability=0.99), "leave 0 to 1"),
        (lambda: simulate.Model([[0, 1], [1, 0]], 0.2), "three entries"),
        (lambda: simulate.Model([0, 1, np.nan], 0.2), "probability"),
        (lambda: simulate.Model([0, 0, 0], 0.2), "same status"),
        (lambda: simulate.sample("xor"), "Expected a model"),
        (lambda: simulate.sample(simulate.xor(), snps=1), "snps must be"),
        (lambda: simulate.sample(None, snps=10**10), "snps must be"),
        (lambda: simulate.plant(simulate.zz(), simulate.sample(None).data, prevalence=0.5), "0.25"),
        (lambda: simulate.plant(simulate.zz(), simulate.sample(None, noise_maf=0.1).data), "MAF"),
        (lambda: simulate.plant(simulate.zz(), simulate.sample(None).data, at=["snp1"]), "2 diff"),
        (lambda: simulate.read_gametes(__file__), "not a GAMETES model file"),
    ],
)
def test_refusals_give_the_reason(call, reason):
    with pytest.raises(InputError, match=reason):
        call()
