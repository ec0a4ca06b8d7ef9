"""Every feature, through the API and as a command, on data of many shapes.

Each cell has the wall seconds of the call, then of the whole command. The benchmark `shapes` looks
closer at the engine, and `readers` at each format.
"""

import sys
import tempfile
from pathlib import Path

import click
import numpy as np

import pyepi
from benchmarks import shapes
from benchmarks.shared.measure import PYEPI, command, header, row, seconds
from pyepi.io.bed import write_bed
from pyepi.io.delimited import write_delimited

SHAPES = {
    "usual": lambda: shapes.snps(5000),
    "few-samples": lambda: shapes.snps(100_000, 146),
    "many-samples": lambda: shapes.snps(200, 200_000),
    "maf-0.5": lambda: shapes.snps(5000, noise_maf=(0.5, 0.5)),
    "ld": lambda: shapes.linked(5000),
    "missing": lambda: shapes.snps(5000, missing=0.1),
    "few-cases": lambda: shapes.snps(5000, cases=0.02),
    "main-effects": lambda: shapes.main_effects(5000),
    "three-classes": lambda: pyepi.Dataset(shapes.snps(1000).codes().T, np.arange(2000) % 3),
    "clinical": lambda: shapes.clinical(100),
    "genome": lambda: shapes.snps(500_000),
}
FEATURES = {  # options; HITS stands for the result of a scan
    "qc": {"call_rate": 0.8, "sample_call_rate": 0.8},
    "chi_square": {},
    "scan": {},
    "exhaustive_igain": {"max_order": 2},
    "mbs_igain": {"seeds": 100},
    "mbs": {"seeds": 100},
    "regal": {"seeds": 100},
    "leap": {"seeds": 100},
    "mdr": {},
    "relieff": {},
    "multisurf": {},
    "iterated_relieff": {},
    "evaporative_cooling": {},
    "dasso_mb": {},
    "iamb": {},
    "beam": {},
    "step_plr": {},
    "follow_up": {"hits": "HITS"},
}


def timed(feature, data, file):
    hits, options = file.with_name("hits.json"), dict(FEATURES[feature])
    if "hits" in options:
        pyepi.save(pyepi.scan(data, variables=data.names[:1000], progress=False), hits)
        options["hits"] = hits
    words = [w for name, value in options.items() for w in (f"--{name.replace('_', '-')}", value)]
    try:
        call = seconds(lambda: getattr(pyepi, feature)(data, **options))
    except pyepi.InputError:  # the feature does not take such data
        return ""
    if call > 5:  # the command only adds its start-up
        return f"{call:.0f}"
    whole, _ = command(*PYEPI, feature.replace("_", "-"), file, *words)
    return f"{call:.2f} / {whole:.1f}"


@click.command()
@click.argument(
    "words", nargs=-1, type=click.Choice([*SHAPES, *FEATURES]), metavar="[SHAPE|FEATURE]..."
)
def main(words):
    names = [word for word in words if word in SHAPES] or [*SHAPES][:-1]
    features = [word for word in words if word in FEATURES] or FEATURES
    numpy = np.median([command(sys.executable, "-c", "import numpy")[0] for _ in range(5)])
    start = np.median([command(*PYEPI, "--help")[0] for _ in range(5)])
    print(f"--help takes {start:.3f} s, and importing NumPy {numpy:.3f} s")
    with tempfile.TemporaryDirectory() as folder:
        inputs = []
        for name in names:
            data, file = SHAPES[name](), Path(folder, f"{name}.bed")
            if data.width == 3 and data.n_classes == 2:
                write_bed(data, file)
            else:
                write_delimited(data, file := file.with_suffix(".tsv"))
            inputs.append((pyepi.read(file), file))
        header("feature", *names)
        for feature in features:
            row(f"`{feature}`", *(timed(feature, *each) for each in inputs))
