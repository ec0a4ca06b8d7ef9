"""Writing a data set as a table in text."""

import gzip
from pathlib import Path

import numpy as np

from pyepi.data import planes
from pyepi.data.dataset import Dataset
from pyepi.data.planes import MISSING
from pyepi.errors import InputError
from pyepi.io.output import as_plain_text, atomic
from pyepi.io.sheets import spelling


def write_delimited(data: Dataset, path: str | Path, *, target: str = "Class") -> None:
    """Write a data set as a table with the classes last: CSV for ``.csv``, otherwise TSV.

    Missing values are ``NA``, and ``.gz`` compresses. Controls and cases are written as 0 and 1,
    as GAMETES and MDR have them.
    """

    def cell(text: str) -> str:
        text = text if not np.isnan(spelling.number(text)) else as_plain_text(text)
        special = separator in text or '"' in text or "\n" in text
        return '"' + text.replace('"', '""') + '"' if special else text

    path = Path(path)
    if target in data.names:
        raise InputError(f"A variable is named {target!r}. Give the target another name.")
    separator = "," if ".csv" in map(str.lower, path.suffixes[-2:]) else "\t"
    classes = ("0", "1") if data.classes == ("control", "case") else data.classes
    kinds = {labels: i for i, labels in enumerate(dict.fromkeys([*data.labels, classes]))}
    words = np.full((len(kinds), MISSING + 1), "NA", object)
    for labels, i in kinds.items():
        words[i, : len(labels)] = list(map(cell, labels))
    kind = np.array([kinds[labels] for labels in [*data.labels, classes]])
    with atomic(path, "wb") as raw:
        file = gzip.GzipFile("", "wb", 6, raw, mtime=0) if path.suffix.lower() == ".gz" else raw
        file.write((separator.join(map(cell, [*data.names, target])) + "\n").encode())
        for word in range(data.bits.shape[2]):
            y = data.y[64 * word : 64 * word + 64]
            codes = planes.unpack(data.bits[:, :, word : word + 1], len(y))
            for row in np.vstack([codes, y]).T:
                file.write((separator.join(words[kind, row].tolist()) + "\n").encode())
        if file is not raw:
            file.close()
