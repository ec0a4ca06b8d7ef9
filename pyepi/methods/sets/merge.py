"""Joining the shards of a search."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from pyepi.data.dataset import Dataset
from pyepi.engine.space import Space
from pyepi.engine.statistics import ADJUSTED_ORDERS
from pyepi.errors import InputError
from pyepi.inference.added import Offer, choose
from pyepi.inference.evidence import in_final_order, rows_to_refit, summary_of
from pyepi.io.documents import differences
from pyepi.io.results import load
from pyepi.result import (
    Columns,
    Result,
    SetResult,
    checksum_without_covariates,
    joined_rows,
    take_rows,
)

# Releases that score a set alike, so that their shards merge.
ALIKE = ("0.1.0", "0.2.0")
SHARD_FACTS = ("sets_examined", "sets_in_all", "checksum_without_covariates")


def merge(shards: Iterable[Result | str | Path]) -> SetResult:
    """The result of a whole search, from the results or files of all its shards, in any order.

    Parameters
    ----------
    shards : list of Result or path
        Each shard of one search, once.

    Examples
    --------
    >>> import numpy as np, pyepi
    >>> X = np.random.default_rng(0).integers(3, size=(200, 300))
    >>> data = pyepi.Dataset(X, X[:, 0] == X[:, 1])
    >>> parts = [pyepi.scan(data, shard=(i, 3)) for i in (1, 2, 3)]
    >>> pyepi.merge(parts).table.equals(pyepi.scan(data).table)
    True
    """
    results = _checked(shards)
    first, record = results[0], _whole(results[0])
    own = joined_rows([_by_own_tables(result) for result in results])
    best, added = _best_rows(results, own)
    record.pop("added", None)
    if added:
        record["added"] = added
    columns, details = take_rows(own, best), {}
    lines = first.summary.splitlines()[-1]
    called_for = any(r.provenance.get("background", {}).get("called_for") for r in results)
    if _is_adjusted(first):  # every shard had the background
        details = first.details
    elif not all("own_tables" in result.details for result in results):
        if record.pop("background", None):
            lines = (
                f"A shard is from release 0.1.0, so no verdict allows for the background.\n{lines}"
            )
    elif called_for or added or {*columns["evidence"]} - {"none"}:
        both = joined_rows([own, *(result.columns for result in results)])
        columns = take_rows(
            both,
            (np.array(best, int) + len(own["score"]) * rows_to_refit(columns["evidence"])).tolist(),
        )
        details = {"background": first.details["background"]}
        record["background"] = record["background"] | {"called_for": called_for}
    else:
        del record["background"]
    columns = in_final_order(columns, record)
    return SetResult(columns, summary_of(columns, record, lines), record, first.printed, details)


def _best_rows(shards: list[Result], own: Columns) -> tuple[list[int], int]:
    """The whole search's rows, of those in `own`; and how many of them were added at the end.

    See `inference.added`.
    """
    record = shards[0].provenance
    scores, sets, top = np.asarray(own["score"], float), own["variables"], record["options"]["top"]
    if _is_adjusted(shards[0]):  # it ranks its rows by so many digits
        scores = scores.round(6)
    is_listed = [
        row < len(shard) - shard.provenance.get("added", 0)
        for shard in shards
        for row in range(len(shard))
    ]
    best = sorted(np.flatnonzero(is_listed).tolist(), key=lambda i: (-scores[i], sets[i]))[:top]
    options = record["options"]
    is_boost = options.get("statistic") == "boost" and options.get("background")
    if not is_boost and (record["method"] != "exhaustive_igain" or options["paper"]):
        return best, 0
    evidence = [verdict for shard in shards for verdict in shard.columns["evidence"]]
    log10_p = np.concatenate([shard.columns["log10_p_interaction"] for shard in shards]).tolist()
    pairs = [i for i in set(range(len(sets))).difference(best) if len(sets[i]) == 2]
    offers = [Offer(sets[i], evidence[i], log10_p[i]) for i in pairs]
    kept, added = choose([evidence[i] for i in best], offers, top)
    last = sorted((pairs[place] for place in added), key=lambda i: (-scores[i], sets[i]))
    return [best[row] for row in kept] + last, len(added)


def _is_adjusted(shard: Result) -> bool:
    return shard.provenance["options"].get("statistic") in ADJUSTED_ORDERS


def _by_own_tables(shard: Result) -> Columns:
    """A shard's rows with the verdicts that they have without the background."""
    if _is_adjusted(shard):
        return shard.columns
    unexplained: Columns = {"explained_by": [""] * len(shard)}
    return shard.columns | shard.details.get("own_tables", unexplained)


def shard_facts(data: Dataset, space: Space, examined: int) -> dict[str, Any]:
    """What a shard adds to its provenance, for `merge` to check."""
    facts: dict[str, Any] = {"sets_examined": examined, "sets_in_all": space.n_sets}
    if data.annotations.covariates is not None:
        facts["checksum_without_covariates"] = checksum_without_covariates(data)
    return facts


def _whole(shard: Result) -> dict[str, Any]:
    """The provenance of the search that a shard is part of."""
    record = {key: value for key, value in shard.provenance.items() if key not in SHARD_FACTS}
    return record | {"options": record["options"] | {"shard": None}}


def _difference(first: Result, shard: Result) -> str:
    """In words, why a shard is not from the search of `first`, which is from no older a release."""
    versions = {first.provenance["version"], shard.provenance["version"]}
    if len(versions) > 1 and not versions <= set(ALIKE):
        return "another version of pyepi ran it"
    expected, count = (result.provenance["options"]["shard"][1] for result in (first, shard))
    if count != expected:
        return f"one of {count} shards, not of {expected}"
    wanted = _whole(first)
    if shard.provenance["version"] == "0.1.0":  # its checksum left the covariates out
        wanted["checksum"] = first.provenance.get("checksum_without_covariates", wanted["checksum"])
        wanted["options"] = {name: wanted["options"][name] for name in shard.provenance["options"]}
    return differences(wanted, _whole(shard))


def _labelled(shards: Iterable[Result | str | Path]) -> list[tuple[str, Result]]:
    """Each shard, with what a message calls it. Those of release 0.1.0 come last."""
    labelled = []
    for place, shard in enumerate(shards, 1):
        label = f"Result {place}" if isinstance(shard, Result) else str(shard)
        result = shard if isinstance(shard, Result) else load(shard)
        if not result.provenance["options"].get("shard"):
            raise InputError(f"{label} is not a shard.")
        labelled.append((label, result))
    if not labelled:
        raise InputError("There are no shards to merge.")
    return sorted(labelled, key=lambda pair: pair[1].provenance["version"] == "0.1.0")


def _checked(shards: Iterable[Result | str | Path]) -> list[Result]:
    """Each shard of one search, once."""
    labelled = _labelled(shards)
    first_label, first = labelled[0]
    found: dict[int, tuple[str, Result]] = {}
    for label, result in labelled:
        if changed := _difference(first, result):
            raise InputError(f"{label} is not from the same search as {first_label}: {changed}.")
        index, count = result.provenance["options"]["shard"]
        if index in found:
            raise InputError(f"Shard {index} is given twice: {found[index][0]} and {label}.")
        found[index] = label, result
    if absent := sorted(set(range(1, count + 1)) - set(found)):
        listed = ", ".join(map(str, absent[:20])) + ", ..." * (len(absent) > 20)
        raise InputError(f"Missing {len(absent):,} of {count:,} shards: {listed}. Run them first.")
    results = [result for _, result in found.values()]
    if sum(r.provenance["sets_examined"] for r in results) != first.provenance["sets_in_all"]:
        raise InputError("The shards do not add up to the whole search. Run them with one install.")
    return results
