"""The adjusted scans that look for features, as one result."""

from collections.abc import Sequence

import numpy as np

import pyepi
from pyepi.data.dataset import Dataset
from pyepi.engine.statistics import ADJUSTED_ORDERS
from pyepi.errors import InputError, check_count
from pyepi.inference.verdict import EVIDENCE
from pyepi.result import Columns, SetResult, joined_rows, take_rows

STATISTICS = tuple(ADJUSTED_ORDERS)
SPARE = 2  # rows are asked for each one wanted, since a refit may take a verdict away
PRINTED = ("variables", "statistic", "n", "p_interaction", "p_interaction_adjusted", "evidence")
KEPT = (
    *PRINTED,
    *("df", "p_joint", "p_joint_adjusted"),
    *("log10_p_interaction", "log10_p_interaction_adjusted"),
    *("log10_p_joint", "log10_p_joint_adjusted"),
)


def adjusted_scans(
    data: Dataset, statistics: Sequence[str], max_order: int, keep: int, threads: int | None
) -> SetResult:
    """Scan with each statistic at each order, and list each set once, by its strongest evidence.

    A measurement is tested as it is, not by its ranks: that is what the next step will model.
    """
    check_count("max_order", max_order, 2, max(ADJUSTED_ORDERS["genotypic"]))
    if max_order > 2 and "genotypic" not in statistics:
        raise InputError("The additive scan tests only pairs. For larger sets, take genotypic.")
    scans = [
        pyepi.scan(
            data,
            order=order,
            statistic=statistic,
            top=SPARE * keep,
            transform="none",
            threads=threads,
            progress=False,
        )
        for order in range(2, min(max_order, data.n_variables) + 1)
        for statistic in statistics
        if order in ADJUSTED_ORDERS[statistic]
    ]
    rows = joined_rows([_labelled(scan) for scan in scans])
    strength = [EVIDENCE.index(evidence) for evidence in rows["evidence"]]
    p_values = rows["log10_p_interaction"], rows["log10_p_interaction_adjusted"]
    best: dict[tuple[str, ...], int] = {}
    for row in np.lexsort(np.array([*p_values, strength])).tolist():
        best.setdefault(rows["variables"][row], row)
    summary = "\n\n".join(scan.summary for scan in scans)
    record = scans[0].provenance | {"method": "InteractionFeatures"}
    record["options"] = {"scans": [scan.provenance["options"] for scan in scans]}
    return SetResult(take_rows(rows, list(best.values())), summary, record, PRINTED)


def _labelled(scan: SetResult) -> Columns:
    columns = scan.columns | {"statistic": [scan.provenance["options"]["statistic"]] * len(scan)}
    return {name: columns[name] for name in KEPT}
