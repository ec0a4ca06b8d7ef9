"""Which figures a study has, and how they are drawn into a page or a file."""

from __future__ import annotations

import io
import math
import re
import threading
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pyepi.errors import InputError, check_choice
from pyepi.io.output import atomic
from pyepi.report import (
    findings,
    forest,
    genome,
    network,
    quantiles,
    region,
    samples,
    scans,
    survival,
    tables,
)
from pyepi.report.tables import Row
from pyepi.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FORMATS = ("pdf", "svg", "png")
OUTCOMES = 4  # classes that get a cell plot
WIDE, HALF, TALL = 8.6, 4.1, 12  # inches
SCREEN_DPI, PRINT_DPI = 170, 400  # of the dense clouds of points. All else is drawn as vectors
OF_STUDY = ("manhattan", "qq", "interaction-qq", "pairs", "network", "ancestry", "relatedness")
_OWN_NAME = re.compile(
    rf"{'|'.join(OF_STUDY)}|finding-\d+-(subgroups|curves|intervals|lines|grid|region)(-\d+)?"
)
_SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "pyepi", "pdf.fonttype": 42}  # text stays text
_UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}

# matplotlib's settings belong to the whole process. Two threads that each put back what they found
# could leave ours in place.
_drawing = threading.Lock()


class Plot(NamedTuple):
    draw: Callable[[Axes], object]
    width: float  # inches
    height: float

    def drawn(self, format: str, dpi: int) -> bytes:
        """The content of a file. A browser sets an SVG's text, so names in any script show."""
        import matplotlib.style
        from matplotlib.figure import Figure

        buffer = io.BytesIO()
        with _drawing, matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
            if format == "svg":
                warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
            figure = Figure(figsize=(self.width, self.height), layout="constrained")
            self.draw(figure.add_subplot())
            figure.savefig(buffer, format=format, dpi=dpi, metadata=_UNDATED.get(format))
        return buffer.getvalue()


def of_study(study: Result) -> dict[str, Plot]:
    """By name, those that have something to show."""
    height = 3 if tables.is_placed(study) else 1 + 0.17 * len(scans.named_rows(study))
    plots = {"manhattan": Plot(partial(scans.plot_manhattan, study), WIDE, height)}
    if len(study.details["singles"]["variable"]) >= quantiles.FEWEST_TESTS:
        plots["qq"] = Plot(partial(quantiles.plot_qq, study), HALF, 3.5)
    if "sampled_pairs" in study.details:
        plots["interaction-qq"] = Plot(partial(quantiles.plot_interaction_qq, study), HALF, 3.5)
    if genome.placed_pairs(study):
        plots["pairs"] = Plot(partial(genome.plot_pairs, study), *genome.SIZE)
    if nodes := network.connected(study):
        plots["network"] = Plot(
            partial(network.plot_network, study), WIDE, min(1.4 + 0.3 * nodes, 5)
        )
    if "ancestry" in study.details:
        plots["ancestry"] = Plot(partial(samples.plot_ancestry, study), HALF, 3.3)
    if "kinship" in study.details:
        plots["relatedness"] = Plot(partial(samples.plot_relatedness, study), HALF, 3.3)
    return plots


def of_finding(study: Result, finding: Row) -> dict[str, list[Plot]]:
    """By their form."""
    number, plots = int(finding["finding"]), {}
    if comparisons := tables.comparisons_of(study, finding):
        lines = sum(len(subgroups) + 1 for subgroups in comparisons)
        draw = partial(forest.plot_subgroups, study, finding=number)
        plots["subgroups"] = [Plot(draw, *forest.size_for(lines))]
    if curves := survival.curves_of(study, finding):
        draw = partial(survival.plot_survival, study, finding=number)
        plots["curves"] = [Plot(draw, *survival.size_for(len(curves)))]
    if tables.cells_of(study, finding):
        form = findings.form_of(study, finding)
        down, across = (math.prod(map(len, s.values())) for s in findings.sides(study, finding))
        size = {
            "intervals": (HALF, min(0.9 + 0.26 * down, TALL)),
            "lines": (min(3.4 + 0.2 * down * across + 0.6 * max(down, across), WIDE), 3.2),
            "grid": (min(2.4 + 0.95 * across, WIDE), min(1.3 + 0.55 * down, TALL)),
        }[form]
        draw = partial(findings.plot_cells, study, finding=number)
        outcomes = study.provenance["analysed"]["classes"][1:][:OUTCOMES] or [None]
        plots[form] = [Plot(partial(draw, outcome=own), *size) for own in outcomes]
    if members := region.members_with_regions(study, finding):
        draw = partial(region.plot_region, study, finding=number)
        height = 3.1 if "region_genes" in study.details else 2.6
        plots["region"] = [Plot(partial(draw, member=name), HALF, height) for name in members]
    return plots


def save_figures(
    study: Result, folder: str | Path, format: str = "pdf", *, overwrite: bool = False
) -> list[Path]:
    """Save each figure of a study's report, and those of every finding, in a file of its own.

    Text stays text, so a drawing program can edit it. The files have names such as manhattan.pdf
    and finding-2-region-1.pdf.

    Parameters
    ----------
    study : Result
        Of `run_study`, fresh or loaded from its study.json.
    folder : path
        It is made if it does not exist.
    format : {"pdf", "svg", "png"}
        The type of the files.
    overwrite : bool
        Replace the figures of this type that an earlier call left in the folder. Files with other
        names are never touched.

    Returns
    -------
    list of Path
        The files that were written.
    """
    folder, plots = Path(folder), of_study(study)
    earlier = check_figures(folder, format, overwrite)
    for finding in tables.rows(study.columns):
        for form, own in of_finding(study, finding).items():
            name = f"finding-{finding['finding']}-{form}"
            plots |= {f"{name}-{i}" if own[1:] else name: plot for i, plot in enumerate(own, 1)}
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{name}.{format}" for name in plots]
    for path, plot in zip(paths, plots.values(), strict=True):
        with atomic(path, "wb") as file:
            file.write(plot.drawn(format, PRINT_DPI))
    for path in set(earlier) - set(paths):
        path.unlink()
    return paths


def check_figures(folder: Path, format: str, overwrite: bool) -> list[Path]:
    """Fail now if the figures could not be saved. Gives the earlier ones that they replace."""
    check_choice("The figures' format", format, FORMATS)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give the name of one, new or old.")
    earlier = sorted(path for path in folder.glob(f"*.{format}") if _OWN_NAME.fullmatch(path.stem))
    if earlier and not overwrite:
        raise InputError(
            f"{earlier[0]} exists. Choose another folder, or give --force (overwrite=True in "
            "Python) to replace the figures there."
        )
    return earlier
