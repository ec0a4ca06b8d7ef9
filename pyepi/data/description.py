"""How each column of a table was understood."""

from typing import NamedTuple


class ColumnDescription(NamedTuple):
    name: str
    role: str  # searched, outcome, time, covariate, cluster, ID, set aside, not used or unclear
    type: str = ""  # number, category, ordered, genotype, date or text
    values: str = ""  # the range or the levels; of IDs and free text, only how many there are
    missing: float = 0.0  # the share of the rows
    missing_codes: str = ""  # besides NA and the like
    bins: str = ""  # the edges between them
    remarks: str = ""
