"""A data set as a table."""

from pathlib import Path

from pyepi.data.dataset import Dataset
from pyepi.data.outcomes import NoOutcome
from pyepi.errors import InputError
from pyepi.io.cells import ID_COLUMN, CodedTable, Column
from pyepi.io.output import check_writable, save_table


def write_delimited(data: Dataset, path: str | Path, *, target: str = "Class") -> None:
    """Write a data set as a table: the sample IDs if it has any, the variables, and the classes.

    Missing values are ``NA``. Controls and cases are written as 0 and 1, as GAMETES and MDR have
    them.

    Parameters
    ----------
    data : Dataset
    path : path
        CSV for ``.csv``, a workbook for ``.xlsx``, otherwise TSV. ``.gz`` compresses.
    target : str
        The heading of the classes.
    """
    check_writable(Path(path))
    if target in data.names:
        raise InputError(f"A variable is named {target!r}. Give the target another name.")
    if data.samples and ID_COLUMN in data.names:
        raise InputError(f"A variable is named {ID_COLUMN!r}, as the column of IDs will be.")
    last: dict[str, Column] = {}
    if not isinstance(data.outcome, NoOutcome):
        last[target] = ("0", "1") if data.classes == ("control", "case") else data.classes, data.y
    save_table(CodedTable(data, {}, last, data.samples), Path(path))
