"""A data set as a table."""

from pathlib import Path

from pyepi.data.dataset import Dataset
from pyepi.errors import InputError
from pyepi.io.cells import CodedTable
from pyepi.io.output import save_table


def write_delimited(data: Dataset, path: str | Path, *, target: str = "Class") -> None:
    """Write a data set as a table with the classes last: CSV for ``.csv``, otherwise TSV.

    Missing values are ``NA``, and ``.gz`` compresses. Controls and cases are written as 0 and 1,
    as GAMETES and MDR have them.
    """
    if target in data.names:
        raise InputError(f"A variable is named {target!r}. Give the target another name.")
    classes = ("0", "1") if data.classes == ("control", "case") else data.classes
    save_table(CodedTable(data, {}, {target: (classes, data.y)}), Path(path))
