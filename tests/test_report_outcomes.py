"""The report of measured outcomes, survival and exposures, against what the data itself shows."""

import base64
import html
import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from matplotlib.figure import Figure
from scipy.special import expit

import pyepi
from pyepi import Dataset, InputError, report, simulate
from pyepi.io.bed import write_bed
from pyepi.report import wording

KINDS = ("classes", "measurement", "survival")


def axes():
    return Figure().add_subplot()


def page_of(study, folder):
    report.write_report(study, folder / "report.html")
    return (folder / "report.html").read_text("utf-8")


def text_of(page):
    body = re.sub(r"<(style|script)>.*?</\1>|<[^>]*>", " ", page, flags=re.DOTALL)
    return " ".join(html.unescape(body).split())


def numbers(text):
    return [float(x) for x in re.findall(r"-?\d+\.\d+", text.replace("−", "-"))]


def trial(kind, effect=0.8, arms=("drug", "placebo"), markers=("high", "low"), n=1200):
    """The first arm raises the outcome, but only at the first level of the marker."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "arm": rng.choice(arms, n),
            "marker": rng.choice(markers, n),
            "site": rng.choice(list("ABC"), n),
        }
    )
    raised = effect * ((table.arm == arms[0]) & (table.marker == markers[0]))
    if kind == "survival":
        event, end = rng.exponential(20 * np.exp(-raised)), rng.uniform(5, 60, n)
        return table.assign(result=(event < end) * 1, months=np.minimum(event, end))
    if kind == "classes":
        return table.assign(result=(rng.random(n) < expit(2 * raised - 0.5)) * 1)
    return table.assign(result=130 + 12 * (raised + rng.normal(size=n)))


def read(table):
    return pyepi.read(table, target="result", time="months" if "months" in table else None)


def by_cell(table):
    """In the order of the report: from the untreated, and from the lowest level."""
    return table.sort_values(["arm", "marker"], ascending=False).groupby(
        ["arm", "marker"], sort=False
    )


def effect_of_drug(table):
    """With the ends of its interval, by statsmodels."""
    x = (table.arm == "drug").to_numpy(float)
    if "months" in table:
        fit = sm.PHReg(table.months, x[:, None], table.result, ties="efron").fit()
        return np.exp([fit.params[0], *fit.conf_int()[0]])
    is_binary = table.result.nunique() == 2
    model = (sm.Logit if is_binary else sm.OLS)(table.result.to_numpy(), sm.add_constant(x))
    fit = model.fit(disp=0)
    found = np.array([fit.params[1], *fit.conf_int()[1]])
    return np.exp(found) if is_binary else found


@pytest.mark.parametrize("kind", KINDS)
def test_an_exposure_has_its_effect_in_each_subgroup(kind, tmp_path):
    table = trial(kind)
    study = pyepi.run_study(read(table), exposures=["arm"])
    expected = np.array([effect_of_drug(own) for _, own in table.groupby("marker")])[::-1]
    close = {"abs": 0.15} if kind == "measurement" else {"rel": 0.04}
    lines = study.summary.splitlines()
    assert lines[0].startswith("Found 1 interaction with arm")
    assert re.search(r"\(drug against placebo\).* marker = low and .* marker = high", lines[2])
    assert numbers(lines[2]) == pytest.approx(expected.ravel(), **close)
    low, high = expected[:, 0]
    relative, *ends = numbers(lines[3])
    assert relative == pytest.approx(high - low if kind == "measurement" else high / low, **close)
    assert (0 if kind == "measurement" else 1) < ends[0] < relative < ends[1]

    ax = report.plot_subgroups(study, axes())
    assert ax.lines[-1].get_xdata()[1:] == pytest.approx(expected[:, 0], **close)
    assert ax.get_xscale() == ("linear" if kind == "measurement" else "log")
    size = (table.marker == "low").sum()
    assert ax.get_yticklabels()[1].get_text() == f"marker = low (n = {size})"

    text = text_of(page_of(study, tmp_path))
    assert f"low drug against placebo {size} {ax.texts[0].get_text()}" in text
    assert "No other pair or set was searched" in text
    assert "whether or not a search visited" not in text
    assert ("rank-normalised" in text, "Cox" in text) == (kind == KINDS[1], kind == KINDS[2])


def test_a_trial_without_findings_says_what_was_searched(tmp_path):
    study = pyepi.run_study(read(trial("survival", effect=0)), exposures=["arm", "site"])
    text = text_of(page_of(study, tmp_path))
    assert "Found no interaction with arm or site, and no association" in text
    assert f"1,200 samples were followed, and {trial('survival', 0).result.sum():,} had it" in text
    singly = pyepi.run_study(read(trial("survival", effect=0)), exposures=["arm"], max_order=1)
    assert "interaction with" not in text_of(page_of(singly, tmp_path))


def test_of_many_arms_and_subgroups_the_sentence_takes_the_one_that_differs():
    table = trial("measurement", 2, ("zeta", "alpha", "placebo"), list("FABCDE"))
    study = pyepi.run_study(read(table), exposures=["arm"])
    sentence = study.summary.splitlines()[2]
    assert re.search(r"\(zeta against placebo\).* ranges between .* marker = F\.$", sentence)
    assert len(report.plot_subgroups(study, axes()).texts) == 12


def test_a_subgroup_without_events_is_not_given_a_number(tmp_path):
    table = trial("survival", 1.2, markers=("high", "low", "none"))
    table.loc[(table.marker == "none") & (table.arm == "drug"), "result"] = 0
    study = pyepi.run_study(read(table), exposures=["arm"], out=tmp_path)
    assert "not estimable with marker = none" in study.summary
    assert not re.search(r"\b(nan|inf)\b|e\+\d", text_of(page_of(study, tmp_path)))


def test_means_and_the_interaction_are_in_the_units_of_the_outcome(tmp_path):
    table = trial("measurement")
    study = pyepi.run_study(read(table), budget=0.01)
    cells = by_cell(table).result.agg(["mean", "size"])
    ax = report.plot_cells(study, axes())
    assert [text.get_text().strip() for text in ax.get_legend().texts] == ["placebo", "drug"]
    assert np.ravel([line.get_ydata() for line in ax.lines]) == pytest.approx(cells["mean"])
    assert [int(text.get_text()) for text in ax.texts] == cells["size"].tolist()

    drug, high = table.arm == "drug", table.marker == "high"
    design = sm.add_constant(np.column_stack([drug, high, drug & high]) * 1.0)
    fit = sm.OLS(table.result.to_numpy(), design).fit()
    term = re.search(
        r"arm = drug and marker = high, the mean differs by (.*) from what", study.summary
    )
    expected = [fit.params[3], *fit.conf_int()[3]]
    assert numbers(term[1]) == pytest.approx(expected, abs=0.06)

    text, (mean, size) = text_of(page_of(study, tmp_path)), cells.loc["drug", "high"]
    assert f"The mean of result is {table.result.mean():.1f}. That rises to {mean:.1f} in" in text
    assert f"drug | high {size:.0f} {mean:.1f}" in text
    assert not re.search("odds|cases|BOOST", text)
    assert "also to pass or reach p ≤ 0.001 on the raw one" in text
    raw = text_of(page_of(pyepi.run_study(read(table), budget=0.01, transform="none"), tmp_path))
    assert "without a transformation" in raw
    assert "normalised" not in raw


def test_three_members_have_their_means_in_a_grid():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(600, 3))
    y = 50 + 20 * (X.sum(1) % 2 + rng.normal(size=600))
    ax = report.plot_cells(pyepi.run_study(Dataset(X, y), budget=0.01), axes())
    drawn = {(int(t.get_position()[1]), int(t.get_position()[0])): t.get_text() for t in ax.texts}
    own = y[(X == [0, 1, 0]).all(1)]
    assert drawn[0, 2] == f"{own.mean():.1f}\nn = {len(own)}"
    assert (ax.collections[0].get_array() > 0).ravel().tolist() == [0, 1, 1, 0, 1, 0, 0, 1]


def test_an_interaction_on_one_scale_is_said_to_be_that():
    rng = np.random.default_rng(0)
    X = (rng.random((1500, 4)) < [0.2, 0.5, 0.5, 0.5]) * 1
    y = 20 * X[:, 0] + 2 * X[:, 1] + rng.normal(size=1500)
    study = pyepi.run_study(Dataset(X, y), budget=0.01)
    assert "X0 + X1 (an interaction on one scale only)" in study.summary
    [pair] = (row for row in wording.rows(study.columns) if len(row["variables"]) == 2)
    text = " ".join(wording.explain(study, pair))
    assert re.search(r"passes on its ranks \(p = \S+e-\d+\), but not on its raw values", text)
    assert "locus" not in text


def test_the_curves_are_kaplan_meier_estimates(tmp_path):
    table = trial("survival")
    data = read(table)
    study = pyepi.run_study(data, budget=0.01)
    for result in (study, pyepi.follow_up(data, [("arm", "marker")])):
        ax = report.plot_survival(result, axes())
        groups = by_cell(table)
        for (cell, own), line, name in zip(
            groups, ax.lines[1::2], ax.get_legend().texts, strict=True
        ):
            assert name.get_text().strip() == f"{' | '.join(cell)} (n = {len(own)})"
            fit = sm.SurvfuncRight(own.months, own.result)
            steps = np.searchsorted(fit.surv_times, line.get_xdata(), "right")
            assert line.get_ydata() == pytest.approx(1 - np.append(1, fit.surv_prob)[steps])
            assert (own.months >= line.get_xdata()[-1]).sum() >= 10
        at_risk = [text.get_text() for text in ax.texts][1:]
        assert ax.get_xticks().tolist() == [0, 10, 20, 30, 40, 50]
        assert at_risk == [
            text
            for cell, own in groups
            for text in (" | ".join(cell), *(str((own.months >= t).sum()) for t in ax.get_xticks()))
        ]
    page = page_of(study, tmp_path)
    assert 'alt="The Kaplan-Meier curves of finding 1' in page
    assert report.plot_survival(study, axes()).get_xlabel() == "months"
    assert "over all the follow-up" in page
    cut = pyepi.read(table, target="result", time="months", within=24)
    text = text_of(page_of(pyepi.run_study(cut, budget=0.01), tmp_path))
    early = ((table.result == 1) & (table.months <= 24)).sum()
    assert f"{early} of them by months = 24" in text
    assert "cut at the horizon" in text
    raised = study.cells.set_index("cell").loc["drug | high"]
    assert f"{raised.risk:.1%} {raised.hazard_ratio:.2f} ({raised.low:.2f} to" in text_of(page)


def test_plots_name_what_a_finding_lacks():
    data = read(trial("classes"))
    study = pyepi.run_study(data, budget=0.01)
    with pytest.raises(InputError, match="no survival curves"):
        report.plot_survival(study, axes())
    with pytest.raises(InputError, match="no subgroups"):
        report.plot_subgroups(study, axes())
    with pytest.raises(InputError, match="follow_up"):
        report.plot_subgroups(pyepi.scan(data), axes())
    followed = pyepi.follow_up(data, [("arm", "marker")], exposures=["arm"])
    assert len(report.plot_subgroups(followed, axes()).texts) == 2


def test_the_scans_are_adjusted_and_leave_an_exposure_off_the_genome(tmp_path):
    """The first SNP goes with the outcome only through the covariate."""
    genotypes = simulate.sample(None, cases=300, controls=300, snps=60).data
    write_bed(genotypes, tmp_path / "g.bed")
    rng, (confounded, causal) = np.random.default_rng(0), genotypes.codes([0, 1])
    age, smoker = confounded + rng.normal(size=600), rng.integers(2, size=600)
    ldl = 2 * age + 0.5 * causal + 2 * smoker + rng.normal(size=600)
    ids = pyepi.read(tmp_path / "g.bed").samples
    traits = pd.DataFrame({"IID": ids, "age": age, "smoker": smoker, "ldl": ldl})
    traits.to_csv(path := tmp_path / "traits.csv", index=False)
    data = pyepi.read(tmp_path / "g.bed", phenotypes=path, target="ldl", covariates=["age"])
    study = pyepi.run_study(data, exposures=["smoker"])
    singles = study.singles.set_index("variable")
    assert singles.log10_p[genotypes.names[0]] < -8
    peak = -singles.log10_p_trend[genotypes.names[1]]
    manhattan, qq = report.plot_manhattan(study, axes()), report.plot_qq(study, axes())
    for ax in (manhattan, qq):
        heights = np.sort(ax.collections[-1].get_offsets()[:, 1])
        assert (len(heights), heights[-1]) == (len(singles) - 1, pytest.approx(peak))
        assert heights[-2] < 3.5
        assert "against the background" in ax.get_ylabel()
    assert "before any adjustment" not in page_of(study, tmp_path)


@pytest.mark.parametrize("kind", ["measurement", "survival"])
def test_names_stay_text(kind, tmp_path):
    table = trial(kind, arms=("_$a^$", "<i>&"), markers=("$x^$ | y", r"\$z_$"))
    names = {"arm": "<script>$b^$", "marker": "_$m_$", "result": "<u>$r^$", "months": "$t^$"}
    time = "$t^$" if kind == "survival" else None
    data = pyepi.read(table.rename(columns=names), target=names["result"], time=time)
    page = page_of(pyepi.run_study(data, exposures=[names["arm"]]), tmp_path)
    assert (page.count("<script>"), page.count("<u>"), page.count("<i>&")) == (1, 0, 0)
    images = re.findall(r'base64,([^"]+)', page)
    forest, curves = (text_of(base64.b64decode(image).decode()) for image in images[:2])
    assert "_$m_$ = $x^$ | y" in forest
    assert "_$a^$" in curves
