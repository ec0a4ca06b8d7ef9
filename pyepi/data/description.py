"""How each column of a table was understood."""

from collections.abc import Sequence
from typing import Any, NamedTuple

MAX_DESCRIBED = 500  # columns whose description is stored with a result


class ColumnDescription(NamedTuple):
    name: str
    role: str  # searched, outcome, time, covariate, cluster, ID, set aside, not used or unclear
    type: str = ""  # number, category, ordered, genotype, date or text
    values: str = ""  # the range or the levels; of IDs and free text, only how many there are
    missing: float = 0.0  # the share of the rows
    missing_codes: str = ""  # besides NA and the like
    bins: str = ""  # the edges between them
    remarks: str = ""


def stored(descriptions: Sequence[ColumnDescription]) -> list[dict[str, Any]]:
    """As JSON values, without the empty ones. Of a wide table, the SNPs are the first to go."""
    if len(descriptions) > MAX_DESCRIBED:
        descriptions = sorted(descriptions, key=_is_snp)[:MAX_DESCRIBED]
    return [{key: value for key, value in each._asdict().items() if value} for each in descriptions]


def _is_snp(column: ColumnDescription) -> bool:
    return column.role == "searched" and (column.type == "genotype" or column.values == "0, 1, 2")
