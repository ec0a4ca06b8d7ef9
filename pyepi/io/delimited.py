"""A data set as a table."""

from collections import Counter
from pathlib import Path

from pyepi.data.dataset import Dataset
from pyepi.data.outcomes import Classes, Survival
from pyepi.errors import InputError
from pyepi.io.cells import CodedTable, Column
from pyepi.io.outcome_columns import TIME, outcome_numbers, written_samples
from pyepi.io.output import check_writable, save_table


def write_delimited(data: Dataset, path: str | Path, *, target: str | None = None) -> None:
    """Write a data set as a table: the sample IDs if it has any, the variables, and the outcome.

    Missing values are ``NA``. Classes come last, with controls and cases as 0 and 1, as GAMETES and
    MDR have them. A measurement comes before the variables, and so does survival, as the event (1,
    or 0 if censored) and ``time``. Those censored before a horizon are written too, and the horizon
    is not: give `within` again to read the table.

    Parameters
    ----------
    data : Dataset
        What to write.
    path : path
        CSV for ``.csv``, a workbook for ``.xlsx``, otherwise TSV. ``.gz`` compresses.
    target : str, optional
        The heading of the outcome. By default ``Class``, a measurement's own name, or ``event``.
    """
    check_writable(Path(path))
    data = written_samples(data)
    if isinstance(data.outcome, Survival) and target == TIME:
        raise InputError(f"The times are headed {TIME!r}. Give the target another name.")
    last: dict[str, Column] = {}
    if isinstance(data.outcome, Classes):
        labels = ("0", "1") if data.classes == ("control", "case") else data.classes
        last[target or "Class"] = labels, data.y
    table = CodedTable(data, {}, last, data.samples, outcome_numbers(data, target))
    name, times = Counter(table.header).most_common(1)[0]
    if times > 1:
        raise InputError(
            f"A variable is named {name!r}, as the column of the IDs or of the outcome will be. "
            "Rename it or leave it out, or give the target another name."
        )
    save_table(table, Path(path))
