"""What a referee asks of a report: regions, calibration, the map, the cohort, and saved figures."""

import dataclasses
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from click.testing import CliRunner
from matplotlib.figure import Figure
from scipy import stats

import pyepi
from pyepi import Dataset, InputError, report
from pyepi.cli import main
from pyepi.data import views
from pyepi.data.variables import Variants
from pyepi.io import stores
from pyepi.io.bed import write_bed
from pyepi.report import figures, page, wording
from pyepi.study import pipeline, regions
from tests.test_report_outcomes import text_of

N, PER_CHROMOSOME, DUPLICATES = 600, 300, 20
FIRST, SECOND, ALONE = 100, 450, 1000  # columns: a pair that interacts, and a main effect


def axes():
    return Figure().add_subplot()


@pytest.fixture(scope="module")
def cohort():
    """Two populations, some duplicates, and LD around the SNPs that matter."""
    rng, count = np.random.default_rng(0), 4 * PER_CHROMOSOME
    origin = np.arange(N) % 2
    X = rng.binomial(2, rng.uniform(0.2, 0.5, (2, count))[origin])
    for column in (FIRST, SECOND, ALONE):
        X[:, column] = rng.binomial(2, 0.35, N)
        for step in (-2, 1, 3):
            X[:, column + step] = np.where(rng.random(N) < 0.1 * abs(step), 0, X[:, column])
    X[-DUPLICATES:] = X[:DUPLICATES]
    people = pd.DataFrame({"age": rng.normal(50, 9, N), "site": rng.choice(["x", "<y>"], N)})
    centred = X - X.mean(0)
    y = centred[:, FIRST] * centred[:, SECOND] + 0.5 * X[:, ALONE] + origin + rng.normal(size=N)
    plain = Dataset(X, y, [f"rs{i:04}" for i in range(count)], covariates=people)
    chromosome = (1 + np.arange(count) // PER_CHROMOSOME).astype(str).astype(object)
    position = 10_000 * (1 + np.arange(count) % PER_CHROMOSOME)
    variants = Variants(chromosome, position, *(np.full(count, a, object) for a in "AG"))
    data = plain.replace(variables=dataclasses.replace(plain.variables, variants=variants))
    return data, X, people.assign(y=y, origin=origin)


@pytest.fixture(scope="module")
def study(cohort, tmp_path_factory):
    """As it is loaded, since the report must need nothing else."""
    folder = tmp_path_factory.mktemp("study")
    (folder / "genes.bed").write_text(
        "chr1\t1000000\t1020000\t$HERE\nchr1\t2900000\t2950000\tFAR\n"
    )
    options = {"genes": folder / "genes.bed", "max_order": 2, "transform": "none", "qc": False}
    pyepi.save(pyepi.run_study(cohort[0], **options, threads=1), folder / "study.json")
    found = pyepi.load(folder / "study.json")
    assert found.table.variables.tolist() == [("rs0100", "rs0450"), ("rs1000",)]
    return found


def points_of(ax):
    return np.vstack([own.get_offsets() for own in ax.collections[:5]])


def test_a_region_has_each_neighbours_interaction_and_ld(cohort, study):
    _, X, people = cohort
    region = study.regions.query("member == 'rs0100'").set_index("variable")
    assert (region.position.min(), region.position.max()) == (760_000, 1_260_000)
    for column in (FIRST - 2, FIRST + 3, FIRST + 9):
        row = region.loc[f"rs{column:04}"]
        assert row.r2 == pytest.approx(np.corrcoef(X[:, FIRST], X[:, column])[0, 1] ** 2, abs=1e-3)
        members = pd.DataFrame(X[:, [column, SECOND, ALONE]]).astype(str)
        levels = pd.get_dummies(members, drop_first=True, dtype=float)
        others = sm.add_constant(people[["age", "origin"]])
        design = np.column_stack([X[:, column] * X[:, SECOND], levels, others])
        fit = sm.OLS(people.y.to_numpy(), design).fit()
        assert row.log10_p == pytest.approx(np.log10(fit.pvalues[0]), rel=0.2, abs=0.3)
    ax = report.plot_region(study, axes())
    assert sorted(points_of(ax)[:, 1]) == pytest.approx(sorted(-region.log10_p))
    assert ax.lines[0].get_xydata()[0] == pytest.approx([1.01, -region.log10_p["rs0100"]])
    assert [text.get_text() for text in ax.texts] == [r"\$HERE"]
    assert "chromosome 2" in report.plot_region(study, axes(), member="rs0450").get_xlabel()
    alone = report.plot_region(study, axes(), finding=2)
    assert points_of(alone)[:, 1].max() == pytest.approx(-study.singles.log10_p_trend.min(), 1e-3)
    with pytest.raises(InputError, match="member must be one of rs0100, rs0450"):
        report.plot_region(study, axes(), member="rs1000")


def test_regions_on_disk_read_only_their_own_snps(cohort, tmp_path, monkeypatch):
    write_bed(cohort[0].take(columns=range(50, 500)), tmp_path / "g.bed")
    options = {"max_order": 2, "qc": False, "kinship": None}
    expected = pyepi.run_study(pyepi.read(tmp_path / "g.bed"), **options)
    for module, name in ((stores, "READ_AT_ONCE"), (stores, "HELD_SHARE"), (views, "COPIED_BYTES")):
        monkeypatch.setattr(module, name, 0)
    data, fetched = pyepi.read(tmp_path / "g.bed"), set()
    store = type(data.bits.store)
    read = store.read

    def noted(self, variables, samples):
        fetched.update(variables.tolist())
        return read(self, variables, samples)

    def regions_of(*arguments):
        monkeypatch.setattr(store, "read", noted)
        return regions.regions_of(*arguments)

    monkeypatch.setattr(pipeline, "regions_of", regions_of)
    found = pyepi.run_study(data, **options)
    pd.testing.assert_frame_equal(found.regions, expected.regions)
    assert {data.names[i] for i in fetched} == set(found.regions.variable)
    assert len(fetched) < data.n_variables / 3


def test_the_qq_plots_show_chance_where_there_is_only_chance(study):
    ax = report.plot_interaction_qq(study, axes())
    expected, observed = ax.collections[-1].get_offsets().T
    assert len(study.sampled_pairs) > 5000
    assert abs(observed - expected)[expected < 2].max() < 0.25
    shown = float(ax.get_legend().texts[0].get_text().rpartition("λ = ")[2])
    assert shown == pytest.approx(study.sampled_pairs.chi2.mean(), abs=0.02)

    def inflation(column):
        return stats.chi2.isf(10 ** study.singles[column].median(), 1) / stats.chi2.median(1)

    before, after = inflation("log10_p"), inflation("log10_p_trend")
    assert after < 1.2 < 2 < before
    labels = [text.get_text() for text in report.plot_qq(study, axes()).get_legend().texts]
    assert labels == [f"Unadjusted, λ = {before:.2f}", f"Adjusted, λ = {after:.2f}"]


def test_the_map_has_the_pair_on_its_two_chromosomes(study):
    ax = report.plot_pairs(study, axes())
    [number] = ax.texts
    assert number.get_text() == "1"
    assert [np.argmin(abs(ax.get_xticks() - place)) + 1 for place in number.xy] == [1, 2]
    assert [*number.xy] in ax.collections[1].get_offsets().tolist()


def test_a_snp_without_a_position_is_still_drawn(cohort):
    data = cohort[0].take(columns=range(800, 1100))
    position = np.where(np.arange(300) // 10 == 20, -9, data.variants.position)
    variants = dataclasses.replace(data.variants, position=position)
    data = data.replace(variables=dataclasses.replace(data.variables, variants=variants))
    found = pyepi.run_study(data, max_order=1, qc=False)
    ax = report.plot_manhattan(found, axes())
    x, y = max(ax.collections[0].get_offsets().tolist(), key=lambda point: point[1])
    assert y == pytest.approx(-found.singles.set_index("variable").log10_p_trend["rs1000"])
    assert ax.get_xticklabels()[np.argmin(abs(ax.get_xticks() - x))].get_text() == "?"
    with pytest.raises(InputError, match="no SNP with a position"):
        report.plot_region(found, axes())


def test_ancestry_and_relatedness_are_those_that_were_planted(study):
    first = report.plot_ancestry(study, axes())
    assert first.get_xlabel() == "Principal component 1"
    assert ((study.ancestry.PC1 > 0.5).sum(), (study.ancestry.PC1 < -0.5).sum()) == (N / 2, N / 2)
    shares = pd.crosstab(study.ancestry.group, study.ancestry.PC1 > 0, normalize="index")[True]
    assert abs(shares["highest third"] - shares["lowest third"]) > 0.3
    bars = report.plot_relatedness(study, axes()).patches
    assert [(bar.get_x(), bar.get_height()) for bar in bars] == [(0.5, DUPLICATES)]


def test_a_given_matrix_has_its_relatives_drawn(cohort):
    matrix = np.kron(np.eye(N // 2), [[1, 0.5], [0.5, 1]])
    found = pyepi.run_study(cohort[0].take(columns=range(9)), kinship=matrix, max_order=1, qc=False)
    assert found.kinship.values.tolist() == [[0.25, 0.26, N / 2]]


def test_the_page_describes_the_cohort_and_the_methods(cohort, study, tmp_path):
    _, X, people = cohort
    report.write_report(study, tmp_path / "report.html")
    text = text_of((tmp_path / "report.html").read_text("utf-8"))
    low, middle, high = people.age.quantile([0.25, 0.5, 0.75])
    assert f"age {middle:.1f} ({low:.1f} to {high:.1f}) 0" in text
    assert f"<y> {(people.site == '<y>').sum()} ({(people.site == '<y>').mean():.0%})" in text
    assert f"rs0100 1:1,010,000 $HERE (within) A/G {X[:, FIRST].mean() / 2:.3f} 0.0%" in text
    assert "rs0450 2:1,510,000 – A/G" in text
    assert "for each copy of A at rs0100 and each copy of A at rs0450" in text
    assert re.search(r"For each copy of A at rs1000, the difference is 0\.[3-6]", text)
    given = f"{study.table.p_given_others[0]:.2g}"
    assert f"and p = {given} with the other finding in the model" in text
    assert "Relatives were sought in the genotypes" in text
    for kind in study.shares.itertuples():
        assert f"{kind.test} {100 * kind.share:.3g}%" in text
        assert f"{10**kind.log10_threshold:.2g}" in text
    assert "network" not in figures.of_study(study)


def test_a_table_of_classes_describes_each_class_and_names_its_bins(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"bmi": rng.normal(27, 4, 300), "pain": rng.choice(["mild", "severe", "none"], 300)}
    )
    table["relapse"] = rng.choice(["no", "yes"], 300)
    table.loc[:9, "pain"] = None
    found = pyepi.run_study(
        pyepi.read(table, target="relapse", bins={"bmi": [25, 30]}), out=tmp_path
    )
    assert wording.headline(found).endswith("for relapse")
    saved = pd.read_csv(tmp_path / "cohort.tsv", sep="\t", keep_default_na=False)
    pain = saved.query("variable == 'pain' and group == 'yes'")
    counts = table.query("relapse == 'yes'").pain.value_counts()[["none", "mild", "severe"]]
    assert [*zip(pain.level, pain["count"].astype(float), strict=True)] == [*counts.items()]
    bmi = found.cohort.query("variable == 'bmi' and group == 'no'").iloc[0]
    expected = table.query("relapse == 'no'").bmi.agg(["size", "mean", "std", "median"])
    assert bmi[["n", "mean", "sd", "median"]].tolist() == pytest.approx(expected.tolist())
    text = text_of((tmp_path / "report.html").read_text("utf-8"))
    assert "pain 10 none" in text
    assert "cut into bins: bmi at 25, 30." in text
    assert [*figures.of_study(found)] == ["manhattan"]
    for plot in (report.plot_ancestry, report.plot_relatedness, report.plot_pairs):
        with pytest.raises(InputError, match="This study has no"):
            plot(found, axes())


def test_every_finding_has_a_section_though_not_every_one_has_plots(study, tmp_path, monkeypatch):
    monkeypatch.setattr(page, "PLOTTED", {})
    monkeypatch.setattr(figures, "of_study", lambda _: {"manhattan": figures.Plot(id, 1, 1)})
    report.write_report(study, tmp_path / "report.html")
    html = (tmp_path / "report.html").read_text("utf-8")
    for number in (1, 2):
        assert f'href="#finding-{number}"' in html
        assert f'id="finding-{number}"' in html
    assert (html.count("<img"), html.count('<table class="cells">')) == (1, 2)


def test_a_notebook_shows_the_plots(study):
    html = study._repr_html_()
    assert 'alt="Finding 1: region"' in html
    assert 'alt="The manhattan plot"' in html
    assert "<table" in html


def test_figures_are_saved_with_their_text_and_replaced_only_on_request(study, tmp_path):
    (tmp_path / "finding-9-grid.svg").write_text("of an earlier study")
    (tmp_path / "mine.svg").write_text("mine")
    with pytest.raises(InputError, match="overwrite=True"):
        report.save_figures(study, tmp_path, "svg")
    with pytest.raises(InputError, match="pdf, svg, png"):
        report.save_figures(study, tmp_path, "eps")
    paths = report.save_figures(study, tmp_path, "svg", overwrite=True)
    assert {*tmp_path.iterdir()} == {*paths, tmp_path / "mine.svg"}
    assert {path.stem for path in paths} == {
        *("manhattan", "qq", "interaction-qq", "pairs", "ancestry", "relatedness"),
        *("finding-1-lines", "finding-1-region-1", "finding-1-region-2"),
        *("finding-2-intervals", "finding-2-region"),
    }
    assert "$HERE" in "".join(
        ElementTree.parse(tmp_path / "finding-1-region-1.svg").getroot().itertext()
    )


def test_the_command_line_saves_figures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X = np.random.default_rng(0).integers(2, size=(200, 2))
    pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": X[:, 0] ^ X[:, 1]}).to_csv("t.csv", index=False)
    done = CliRunner().invoke(
        main, ["study", "t.csv", "--target", "y", "-o", "s", "--figures", "pdf"]
    )
    assert done.exit_code == 0, done.output
    saved = {path.name: path.read_bytes()[:5] for path in (tmp_path / "s/figures").iterdir()}
    assert saved == {"manhattan.pdf": b"%PDF-", "finding-1-grid.pdf": b"%PDF-"}
    (tmp_path / "s/report.html").unlink()
    for command in (
        "report s/study.json --figures svg",
        "report s",
        "report s --figures pdf --force",
    ):
        assert CliRunner().invoke(main, command.split()).exit_code == 0
    assert "<svg" in (tmp_path / "s/figures/manhattan.svg").read_text("utf-8")
    assert "Found 1 interaction" in (tmp_path / "s/report.html").read_text("utf-8")
    (tmp_path / "s/report.html").write_text("mine")
    assert "is not a report" in CliRunner().invoke(main, ["report", "s"]).stderr
    assert "--force" in CliRunner().invoke(main, ["report", "s", "--figures", "pdf"]).stderr
