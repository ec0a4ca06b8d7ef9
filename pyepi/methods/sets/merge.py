"""Joining the shards of a search."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from pyepi.errors import InputError
from pyepi.inference.evidence import conclusion
from pyepi.io.documents import differences
from pyepi.io.results import load
from pyepi.result import Columns, Result, take_rows


def merge(shards: Iterable[Result | str | Path]) -> Result:
    """The result of a whole search, from the results or files of all its shards, in any order.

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
    first, filled = results[0], [result for result in results if len(result)] or results
    columns: Columns = {
        name: np.concatenate([result.columns[name] for result in filled])
        if isinstance(values, np.ndarray)
        else [value for result in filled for value in result.columns[name]]
        for name, values in filled[0].columns.items()
    }
    scores, sets, top = columns["score"], columns["variables"], first.provenance["options"]["top"]
    columns = take_rows(
        columns, sorted(range(len(sets)), key=lambda i: (-scores[i], sets[i]))[:top]
    )
    summary = f"{conclusion(columns, top)}\n{first.summary.splitlines()[-1]}"
    return Result(columns, summary, _whole(first), first.printed)


def _whole(shard: Result) -> dict[str, Any]:
    """The provenance of the search that a shard is part of."""
    record = {key: value for key, value in shard.provenance.items() if not key.startswith("sets_")}
    return record | {"options": record["options"] | {"shard": None}}


def _checked(shards: Iterable[Result | str | Path]) -> list[Result]:
    """Each shard of one search, once."""
    found: dict[int, tuple[str, Result]] = {}
    for place, shard in enumerate(shards, 1):
        label = f"Result {place}" if isinstance(shard, Result) else str(shard)
        result = shard if isinstance(shard, Result) else load(shard)
        if not result.provenance["options"].get("shard"):
            raise InputError(f"{label} is not a shard.")
        index, count = result.provenance["options"]["shard"]
        first_label, first = next(iter(found.values()), (label, result))
        changed = differences(_whole(first), _whole(result))
        if count != (expected := first.provenance["options"]["shard"][1]):
            changed = f"one of {count} shards, not of {expected}"
        if result.provenance["version"] != first.provenance["version"]:
            changed = "another version of pyepi ran it"
        if changed:
            raise InputError(f"{label} is not from the same search as {first_label}: {changed}.")
        if index in found:
            raise InputError(f"Shard {index} is given twice: {found[index][0]} and {label}.")
        found[index] = label, result
    if not found:
        raise InputError("There are no shards to merge.")
    if absent := sorted(set(range(1, count + 1)) - set(found)):
        listed = ", ".join(map(str, absent[:20])) + ", ..." * (len(absent) > 20)
        raise InputError(f"Missing {len(absent):,} of {count:,} shards: {listed}. Run them first.")
    results = [result for _, result in found.values()]
    if sum(r.provenance["sets_examined"] for r in results) != first.provenance["sets_in_all"]:
        raise InputError("The shards do not add up to the whole search. Run them with one install.")
    return results
