"""What the sentences and the plots read from a result, of this release or of 0.1.0."""

from typing import Any

import numpy as np

from pyepi.data.variables import UNPLACED
from pyepi.errors import InputError, check_count
from pyepi.followup.findings import ON_SCALE
from pyepi.result import Columns, Result, take_rows

Row = dict[str, Any]

ADJUSTED = "log10_p_adjusted"  # of the single variables: against the background
TREND = "log10_p_trend"


def rows(columns: Columns) -> list[Row]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def table_of(study: Result, name: str) -> Columns:
    if not isinstance(study, Result) or study.provenance["method"] != "study":
        raise InputError("This needs the result of pyepi.run_study, or its study.json loaded.")
    return study.details[name]


def needed(study: Result, name: str, lack: str) -> Columns:
    """A table that only some studies have. `lack` says what the others have instead."""
    table_of(study, "singles")
    if name in study.details:
        return study.details[name]
    if "cohort" not in study.details:
        raise InputError("This study is of an earlier release. Run it again to get this plot.")
    raise InputError(f"This study has {lack}.")


def numbered(result: Result, finding: int) -> Row:
    """The finding that a user asks to plot."""
    if not isinstance(result, Result) or result.provenance["method"] not in ("study", "follow_up"):
        raise InputError("This needs the result of pyepi.run_study or of pyepi.follow_up.")
    if not len(result):
        raise InputError("This result has no finding to plot.")
    check_count("finding", finding, 1, len(result))
    return rows(result.columns)[finding - 1]


def rows_of(result: Result, table: str, finding: Row) -> list[Row]:
    """A finding's rows of a table with `variables`. Empty if there is no such table."""
    columns = result.details.get(table, {"variables": []})
    own = (i for i, names in enumerate(columns["variables"]) if names == finding["variables"])
    return [{name: values[i] for name, values in columns.items()} for i in own]


def rests_on_interaction(finding: Row) -> bool:
    return bool(finding["evidence"] == "interaction" or finding["flag"] == ON_SCALE)


def cells_of(study: Result, finding: Row, outcome: str | None = None) -> list[Row]:
    return [cell for cell in rows_of(study, "cells", finding) if outcome in (None, cell["outcome"])]


def comparisons_of(result: Result, finding: Row) -> list[list[Row]]:
    """The subgroups of an exposure's pair: a list for each contrast and class."""
    comparisons: dict[tuple[str, str], list[Row]] = {}
    for row in rows_of(result, "subgroups", finding):
        comparisons.setdefault((row["outcome"], row["contrast"]), []).append(row)
    return list(comparisons.values())


def levels_of(study: Result, finding: Row) -> dict[str, list[str]]:
    table = study.details["levels"]
    pairs = list(zip(table["variable"], table["level"], strict=True))
    return {name: [level for own, level in pairs if own == name] for name in finding["variables"]}


def total_and_size(cell: Row) -> tuple[float, int]:
    """A cell's cases, or the sum of its measurements, and its samples.

    Of a survival outcome, the cases are those that the Kaplan-Meier risk implies.
    """
    for average in ("risk", "mean"):
        if average in cell:
            return cell[average] * cell["n"], cell["n"]
    return cell["cases"], cell["cases"] + cell["controls"]


def effect_column(cell: Row) -> str:
    """The name of what the cell's `low` and `high` are the interval of."""
    return next(name for name in ("difference", "hazard_ratio", "odds_ratio") if name in cell)


def outcome_of(result: Result) -> Row:
    """The outcome's `kind` and `name`, and its other facts. Release 0.1.0 knew only classes."""
    unrecorded = {"kind": "classes", "name": "the outcome"}
    return dict(result.provenance.get("analysed", {}).get("outcome", unrecorded))


def exposures_of(study: Result) -> list[str]:
    """Those whose pairs were searched, in place of all pairs."""
    if "exposures" not in study.details["plan"]["search"]:
        return []
    return list(study.provenance["options"]["exposures"])


def single_test(study: Result) -> str:
    """The column of the single variables that has the test of any pattern of their levels."""
    return ADJUSTED if ADJUSTED in table_of(study, "singles") else "log10_p"


def drawn_test(study: Result) -> str:
    """The column of the single variables that the plots show."""
    return TREND if TREND in table_of(study, "singles") else single_test(study)


def threshold_of(study: Result, column: str) -> float:
    """log10 of the p that a column of the single variables had to reach."""
    if column == TREND:
        for kind in rows(study.details["shares"]):
            if (kind["size"], kind["test"]) == (1, "additive"):
                return float(kind["log10_threshold"])
    return float(study.provenance["analysed"]["log10_thresholds"][0])


def is_placed(study: Result) -> bool:
    return bool(has_position(table_of(study, "singles")).any())


def on_genome(study: Result) -> Columns:
    """The single variables, without any exposures beside SNPs."""
    singles = table_of(study, "singles")
    if is_placed(study) and "" in singles["chromosome"]:
        return take_rows(
            singles, np.flatnonzero(np.fromiter(map(bool, singles["chromosome"]), bool))
        )
    return singles


def has_position(singles: Columns) -> np.ndarray:
    known = np.asarray(singles.get("position", ())) > 0
    if unplaced := set(UNPLACED).intersection(singles.get("chromosome", ())):
        known &= ~np.fromiter(map(unplaced.__contains__, singles["chromosome"]), bool)
    return known
