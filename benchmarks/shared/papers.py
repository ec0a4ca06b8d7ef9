"""What the three paper_*.py commands share: options, a cache of finished pieces, tables, plots."""

import json
import math
import sys
import time
import zlib
from dataclasses import dataclass
from pathlib import Path

import click
import pandas as pd
from matplotlib.figure import Figure

import pyepi
from pyepi.io.output import atomic

MODES = {"paper": True, "default": False}
BLOCK = 10  # data sets in a piece


@dataclass(frozen=True)
class Options:
    """The values of the options that `command` adds."""

    cache: Path
    figures: Path
    seconds: float
    only: str
    full: bool


def command(function):
    """Make a command of a function that takes the fields of `Options` by name."""
    folder = click.Path(file_okay=False, path_type=Path)
    cache = Path.home() / ".cache" / "pyepi" / f"papers-{pyepi.__version__}"
    options = [
        click.Option(
            ["--cache"],
            type=folder,
            default=cache,
            help="Finished pieces. Empty it after changing code.",
        ),
        click.Option(["--figures"], type=folder, default="docs/figures", help="Where plots go."),
        click.Option(["--seconds"], default=math.inf, help="Start no piece after this CPU time."),
        click.Option(["--only"], default="", help="Run only the pieces whose names contain this."),
        click.Option(["--full"], is_flag=True, help="Give slow methods all the replicates too."),
    ]
    return click.command(params=options)(function)


def collect(pieces, options):
    """The rows of ``pieces[name]()``, from the cache or run now. Exits while any piece is left."""
    options.cache.mkdir(parents=True, exist_ok=True)
    rows, left = [], 0
    for name, piece in pieces.items():
        path = options.cache / f"{name}.json"
        if not path.exists() and options.only in name and time.process_time() < options.seconds:
            found = piece()
            with atomic(path) as file:
                json.dump(found, file)
        if path.exists():
            rows += json.loads(path.read_text())
        else:
            left += 1
    if left:
        print(f"{left} of {len(pieces)} pieces are left. Run again to go on.", file=sys.stderr)
        sys.exit(3)
    return pd.DataFrame(rows)


def power_pieces(setting, model, method, function, mode, replicates, **design):
    """Pieces of one power study. The data depend on the setting, so all methods see the same."""
    name = "-".join(map(str, setting.values()))

    def piece(start):
        result = pyepi.power(
            model(),
            {method: function},
            replicates=min(BLOCK, replicates - start),
            paper=MODES[mode],
            seed=zlib.crc32(f"{name}-{start}".encode()),
            threads=1,
            progress=False,
            **design,
        )
        runs = result.replicates.assign(
            **setting, mode=mode, replicate=lambda t: t.replicate + start
        )
        return runs.to_dict("records")

    return {
        f"{name}-{method}-{mode}-{start}-{min(start + BLOCK, replicates)}": lambda s=start: piece(s)
        for start in range(0, replicates, BLOCK)
    }


def show(title, table):
    print(f"\n{title}\n{table.round(3).to_string()}")


def panels(rows, columns, height):
    figure = Figure(figsize=(9, height), layout="constrained")
    return figure, figure.subplots(rows, columns, sharey=True, squeeze=False)


def save(figure, options, name):
    handles, labels = figure.axes[0].get_legend_handles_labels()
    look = {"ncols": len(labels), "frameon": False, "fontsize": 9, "columnspacing": 1}
    figure.legend(handles, labels, loc="outside upper center", **look)
    options.figures.mkdir(parents=True, exist_ok=True)
    figure.savefig(options.figures / name, dpi=100)
