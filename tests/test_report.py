import shutil
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.special import expit

import pyepi
from pyepi import Dataset, InputError, report, simulate
from tests.browser import Browser

NAMES = ["</td><script>alert(1)</script>", "=1+1 $x^$", "年齢 & {{ 7*7 }}"]
COMPLAINTS = ("Log.entryAdded", "Runtime.exceptionThrown", "Runtime.consoleAPICalled")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A study with an interaction, a main effect, cooling, and awkward names and levels."""
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("study")
    X = rng.integers(3, size=(600, 120))
    y = rng.random(600) < expit(2.5 * (X[:, 0] == X[:, 1]) + X[:, 2] - 2)
    names = NAMES + [f"v{i}" for i in range(117)]
    levels = np.array(["<b>", "a | b", "$5$"])[X]
    pyepi.run_study(Dataset(levels, y, names), out=path, budget=0.06, threads=1)
    return path


@pytest.fixture(scope="module")
def study(folder):
    return pyepi.load(folder / "study.json")


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("chromium is not installed")
    browser = Browser(program, tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


def axes():
    return Figure().add_subplot()


def requests(browser):
    urls = [event["request"]["url"] for event in browser.seen("Network.requestWillBeSent")]
    return [url for url in urls if not url.startswith("data:")]


def test_the_browser_would_notice_an_error_or_a_request(browser, tmp_path):
    (page := tmp_path / "bad.html").write_text('<img src="gone.png"><script>nothing()</script>')
    browser.open(page)
    assert browser.seen("Runtime.exceptionThrown")
    assert (tmp_path / "gone.png").as_uri() in requests(browser)


def test_the_page_needs_nothing_else_and_sorts(browser, folder, study):
    browser.open(folder / "report.html")
    assert browser.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 5
    assert browser.evaluate("document.scripts.length") == 1
    assert all(name in browser.evaluate("document.body.innerText") for name in NAMES)

    def click(column):
        table = "document.getElementById('hit-table')"
        browser.evaluate(f"{table}.querySelectorAll('button')[{column}].click()")
        return browser.evaluate(
            f"[...{table}.tBodies[0].rows].map(r => r.cells[{column}].innerText)"
        )

    pairs = int(study.hits.p_interaction.notna().sum())
    for descending in (False, True):
        shown = click(7)
        numbers = [float(text) for text in shown[:pairs]]
        assert numbers == sorted(numbers, reverse=descending)
        assert len(set(numbers)) > 5
        assert set(shown[pairs:]) == {"–"}
    assert click(1) == sorted(study.hits.evidence)
    assert requests(browser) == [(folder / "report.html").as_uri()]
    assert browser.seen(*COMPLAINTS) == []


def test_a_name_is_no_formula_in_the_tables(folder):
    for path in folder.glob("*.tsv"):
        fields = path.read_text("utf-8").replace("\n", "\t").split("\t")
        assert not [field for field in fields if field.startswith("=")]
    assert "'=1+1" in (folder / "singles.tsv").read_text("utf-8")


def test_each_cell_is_drawn_at_its_levels():
    X = np.random.default_rng(0).integers(3, size=(900, 2))
    X = X[(X != 0).any(1)]
    y = (X[:, 0] == 1) & (X[:, 1] == 2) | (X[:, 0] == 2) & (X[:, 1] == 0)
    ax = report.plot_cells(pyepi.run_study(Dataset(X, y)), axes())
    drawn = {(int(t.get_position()[1]), int(t.get_position()[0])): t.get_text() for t in ax.texts}
    assert (ax.get_ylabel(), drawn[0, 0]) == ("X0", "–")
    assert drawn[1, 2] == f"100%\nof {(X == [1, 2]).all(1).sum()}"
    assert drawn[2, 1] == f"0%\nof {(X == [2, 1]).all(1).sum()}"


def test_the_manhattan_plot_keeps_the_peak_on_its_chromosome():
    data, truth = simulate.sample(simulate.main_effect(odds_ratio=3), cases=200, snps=3000)
    study = pyepi.run_study(data, max_order=1)
    ax = report.plot_manhattan(study, axes())
    x, y = max(ax.collections[0].get_offsets().tolist(), key=lambda point: point[1])
    assert y == pytest.approx(-study.singles.log10_p_trend.min())
    nearest = ax.get_xticklabels()[np.argmin(abs(ax.get_xticks() - x))].get_text()
    assert nearest == data.variants.chromosome[data.index(truth.variables)[0]]


def test_plots_refuse_what_they_cannot_draw(study):
    data = simulate.sample(None, cases=50, snps=20).data
    empty = pyepi.run_study(data)
    for plot in (report.plot_cells, report.plot_network, report.plot_cooling):
        with pytest.raises(InputError, match="has no"):
            plot(empty, axes())
    with pytest.raises(InputError, match="run_study"):
        report.plot_qq(pyepi.scan(data), axes())
    with pytest.raises(InputError, match="finding"):
        report.plot_cells(study, axes(), finding=9)
    curve = report.plot_cooling(pyepi.evaporative_cooling(data, keep=5), axes()).lines[0]
    assert curve.get_xdata().tolist() == list(range(5, 20))


def test_reports_drawn_at_once_leave_the_settings_as_they_were(study, tmp_path):
    with matplotlib.rc_context({"axes.facecolor": "black"}), ThreadPoolExecutor(3) as threads:
        before = dict.copy(matplotlib.rcParams)
        list(threads.map(lambda i: report.write_report(study, tmp_path / f"{i}.html"), range(3)))
        assert dict.copy(matplotlib.rcParams) == before


def test_the_report_neither_follows_nor_changes_matplotlib_settings(folder, study, tmp_path):
    with matplotlib.rc_context({"axes.facecolor": "black", "svg.fonttype": "path"}):
        report.write_report(study, tmp_path / "again.html")
        assert matplotlib.rcParams["svg.fonttype"] == "path"
    assert (tmp_path / "again.html").read_bytes() == (folder / "report.html").read_bytes()
