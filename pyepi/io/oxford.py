"""Oxford's .sample files, which list the samples of a .bgen and may hold their phenotypes."""

from pathlib import Path

from pyepi.errors import InputError
from pyepi.io.sheets.limits import not_too_wide, sample_rows
from pyepi.io.sheets.sheet import Sheet
from pyepi.io.text import fields_of, lines_of

TYPES = frozenset("0DCPB")  # an ID; a discrete or continuous covariate; a measured or binary trait


def read_sample(path: Path) -> Sheet:
    """The first line names the columns, and the second gives their types."""
    _, first = next(not_too_wide(path, lines_of(path)), (0, ""))
    rows = sample_rows(path, fields_of(path, len(first.split())))
    (_, names), (line, types) = next(rows, (0, [])), next(rows, (2, []))
    if not types or types[0] != "0" or not TYPES.issuperset(types):
        raise InputError(
            f"{path}, line {line}: a .sample file gives the types of its columns here, such as "
            "'0 0 0 B'. Add that line, or give an ordinary table another suffix."
        )
    paired = len(names) > 1 and types[1] == "0" and names[1].lower() != "missing"
    ids = ["FID", "IID"] if paired else ["IID"]
    others = [i for i in range(len(ids), len(names)) if types[i] != "0"]  # not the missing rate
    traits = [names[i] for i in others if types[i] in "BP"]
    return Sheet.build(
        str(path),
        [*ids, *(names[i] for i in others)],
        ((line, [*cells[: len(ids)], *(cells[i] for i in others)]) for line, cells in rows),
        categorical=frozenset(names[i] for i in others if types[i] == "D"),
        target=traits[0] if len(traits) == 1 else None,
    )
