import json
import pickle

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure
from statsmodels.stats.proportion import proportion_confint

import pyepi
from pyepi import InputError, Result, Selection, simulate
from pyepi.cli import main
from pyepi.simulate import planning

TRUTH = [("a", "b"), ("c", "d", "e")]


def test_criteria_of_a_set_search():
    rows = [("a", "b"), ("c", "x"), ("c", "d", "y"), ("e", "z"), ("u", "v")]
    evidence = ["interaction", "association", "association", "none", "none"]
    result = Result({"variables": rows, "evidence": evidence}, "", {})
    assert simulate.evaluate(result, TRUTH, top=3) == {
        "found": 0,
        "interaction": 0,
        "strict": 0,
        "lenient": 0,
        "in_top": 0,
        "power1": 3 / 5,
        "power2": (1 + 2 / 4) / 2,
        "false_alarm": 0,
        "false_positives": 2,
    }
    pair = simulate.evaluate(result, TRUTH[:1])
    assert (pair["found"], pair["interaction"], pair["lenient"], pair["false_alarm"]) == (
        1,
        1,
        0,
        1,
    )
    assert simulate.evaluate(result, [("c", "x")])["interaction"] == 0
    assert simulate.evaluate(result, [("a", "c")])["found"] == 0  # each only beside a false one


@pytest.mark.parametrize(
    ("selected", "strict", "lenient"),
    [("abcde", 1, 1), ("abcdexy", 0, 1), ("abcdexyz", 0, 0), ("abcd", 0, 0), ("", 0, 0)],
)
def test_criteria_of_a_selection(selected, strict, lenient):
    result = Selection({"variable": list("xabcdeyz")}, "", {}, selected=list(selected))
    scores = simulate.evaluate(result, TRUTH, top=6)
    assert (scores["strict"], scores["lenient"], scores["in_top"]) == (strict, lenient, 1)
    assert simulate.evaluate(result, TRUTH, top=5)["in_top"] == 0


def first_half(data):
    return data.names[: data.n_variables // 2]


def test_a_blind_guess_has_the_power_of_chance():
    result = pyepi.power(simulate.xor(), first_half, cases=10, snps=10, replicates=600)
    row = result.table.iloc[0]
    assert row.low < 5 / 10 * 4 / 9 < row.high
    assert (row.low, row.high) == pytest.approx(
        proportion_confint(row.power * 600, 600, 0.05, "wilson")
    )
    assert row.false_positives == pytest.approx(4, abs=0.1)
    assert np.mean(result.details["replicates"]["found"]) == row.power


def test_power_rises_with_size_and_only_the_seed_decides():
    def study(**options):
        model = simulate.odds(1, effect=0.6, maf=0.3)
        methods = {"guess": first_half, "blanket": "dasso-mb"}
        return pyepi.power(model, methods, cases=[1500, 50], snps=30, replicates=10, **options)

    result = study(threads=1)
    assert result.columns["method"] == ["blanket", "blanket", "guess", "guess"]
    assert result.columns["cases"] == [50, 1500, 50, 1500]
    assert result.columns["power"][:2] == [0, 1]
    assert "blanket reaches 100% with 1,500 cases" in result.summary
    assert result.details == study(threads=3).details != study(seed=1).details
    json.dumps(result.provenance)


def test_methods_get_their_options():
    seen = []

    def method(data, *, paper=False, threads=None):
        seen.append((paper, threads, *data.class_sizes))
        return []

    pyepi.power(None, method, cases=10, controls_per_case=3, replicates=2, paper=True, threads=1)
    assert seen == [(True, 1, 30, 10)] * 2
    assert planning._named("dasso-mb:paper=True,threads=2").keywords == {
        "paper": True,
        "threads": 2,
    }


def test_a_trial_pickles():
    methods = (planning._named("iamb"), first_half)
    trial = planning.Trial(simulate.five_interactions(), methods, {"snps": 20}, 5, False, 0)
    assert pickle.loads(pickle.dumps(trial))((200, 200, 1)) == trial((200, 200, 1))


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"methods": "iamb:depth=2"}, "An option of iamb"),
        ({"methods": ["iamb", "iamb"]}, "same name"),
        ({"methods": lambda data: 3}, "A method must give"),
        ({"criterion": "best"}, "found, interaction"),
        ({"cases": [100, 0]}, "cases must be"),
    ],
)
def test_refusals(options, reason):
    with pytest.raises(InputError, match=reason):
        pyepi.power(simulate.xor(), **options)


def test_the_plot_shows_the_table():
    methods = {"_half $x^$": first_half, "all": lambda data: data.names}
    result = pyepi.power(simulate.zz(), methods, cases=[10, 20], snps=8, replicates=20)
    ax = pyepi.report.plot_power(result, Figure().add_subplot())
    drawn = np.concatenate([bars.lines[0].get_ydata() for bars in ax.containers])
    assert drawn.tolist() == pytest.approx(100 * result.table.power)
    assert len(ax.get_legend().texts) == 2
    ax.figure.draw_without_rendering()


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line: CliRunner().invoke(main, line.split())


@pytest.mark.parametrize("suffix", ["bed", "tsv", "csv"])
def test_simulate_command_writes_what_the_api_makes(run, tmp_path, suffix):
    line = f"simulate pure --order 3 --cases 70 --snps 1100 --missing 0.1 --seed 4 -o s.{suffix}"
    assert run(line).exit_code == 0
    data, truth = simulate.sample(
        simulate.pure(3, seed=4), cases=70, snps=1100, missing=0.1, seed=4
    )
    assert json.loads((tmp_path / "s.truth.json").read_text())["sets"] == [truth.variables]
    if suffix == "bed":
        assert pyepi.read("s.bed").checksum == data.checksum
    else:
        table = pd.read_csv(f"s.{suffix}", sep="," if suffix == "csv" else "\t")
        assert np.array_equal(table[data.names].fillna(255).T, data.codes())
        assert np.array_equal(table.status, data.y)
    assert "exists" in run(line).stderr
    assert run(f"{line} --force").exit_code == 0


def test_simulate_command_plants_a_table(run):
    assert run("simulate noise --snps 20 -o real.bed").exit_code == 0
    run("simulate table --penetrance 0,1,1 --maf 0.3 --plant real.bed --at snp7 -o new.bed")
    data = pyepi.read("new.bed")
    assert np.array_equal(data.y, data.codes([6])[0] > 0)


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("simulate xorr -o s.bed", "Did you mean 'xor'"),
        ("simulate xor --maf 0.2 -o s.bed", "--maf does not apply to xor"),
        ("simulate xor --at snp1,snp2 -o s.bed", "needs --plant"),
        ("simulate xor --plant x.bed --snps 5 -o s.bed", "--snps does not apply"),
        ("simulate table --penetrance 0,1 --maf 0.2 -o s.bed", "3, 9, 27"),
        ("simulate xor -o s.xlsx", ".bed, .tsv, .csv"),
        ("power xor --plot absent/p.png", "does not exist"),
    ],
)
def test_command_refusals(run, tmp_path, line, reason):
    result = run(line)
    assert result.exit_code == 1
    assert reason in result.stderr
    assert not list(tmp_path.iterdir())


def test_power_command(run, tmp_path):
    result = run(
        "power main-effect main-effect --odds-ratio 3 -m iamb --cases 20,800 --snps 20 "
        "--replicates 5 --plot p.svg -o p.tsv"
    )
    assert result.exit_code == 0
    assert pd.read_csv("p.tsv", sep="\t").power.tolist() == [0, 1]
    assert "<svg" in (tmp_path / "p.svg").read_text()
