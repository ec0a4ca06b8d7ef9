"""`pyepi.read`: from a path to a Dataset."""

from pathlib import Path

import numpy as np

from pyepi import _ext
from pyepi.data import planes
from pyepi.data.dataset import Dataset


def read(path: str | Path, *, target: str | None = None) -> Dataset:
    path = Path(path)
    if path.suffix != ".bed":
        import pandas as pd

        table = pd.read_csv(path, sep=None, engine="python")
        return Dataset(table.drop(columns=target), table[target])
    names = path.with_suffix(".bim").read_text().split()[1::6]
    status = np.array(path.with_suffix(".fam").read_text().split()[5::6])
    y = np.select([status == "1", status == "2"], [0, 1], planes.MISSING).astype(np.uint8)
    bits = planes.empty(len(names), len(y), 3)
    _ext.packing.pack_bed(
        np.fromfile(path, np.uint8, offset=3).reshape(len(names), -1), len(y), bits
    )
    return Dataset.from_bits(bits, y, ("control", "case"), names)
