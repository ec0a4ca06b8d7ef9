"""The sets to follow up, from a result, a saved table or a list."""

import math
from collections.abc import Collection, Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from pyepi.data.dataset import Dataset
from pyepi.data.exposures import with_exposures
from pyepi.errors import InputError
from pyepi.inference.verdict import Verdict
from pyepi.io.results import load
from pyepi.io.saved import read_table
from pyepi.io.sheets.columns import as_list
from pyepi.methods.sets.scan import scan
from pyepi.result import Members, Result, selects_variables

Hits = Result | str | Path | Iterable[str | Sequence[str]]
Table = dict[str, Sequence[Any]]


def loaded(hits: Hits) -> Hits:
    """The result itself, if `hits` is the path of one that was saved whole."""
    is_whole = isinstance(hits, str | Path) and Path(hits).suffix.lower() == ".json"
    return load(str(hits)) if is_whole else hits


def table_of(hits: Any, known: Collection[str]) -> Table:
    """Columns by name. Sets are in `variables`; a selection has only `variable`."""
    hits = loaded(hits)
    if selects_variables(hits):
        return {"variable": hits.selected}
    if isinstance(hits, Result):
        table: Table = {name: list(values) for name, values in hits.columns.items()}
    elif isinstance(hits, str | Path):
        table = read_table(Path(hits))
    elif hasattr(hits, "columns"):
        table = hits.to_dict("list")
    else:
        table = {"variables": [(row,) if isinstance(row, str) else row for row in hits]}
    if "variables" in table:
        rows = table["variables"]
        table["variables"] = [split(r, known) if isinstance(r, str) else tuple(r) for r in rows]
    elif "variable" not in table:
        place = hits if isinstance(hits, str | Path) else "The table of hits"
        raise InputError(f"{place} has no column `variables`. Save a search's hits with --out.")
    return table


def numbers(table: Table, column: str) -> list[float]:
    try:
        return [math.nan if value == "NA" else float(value) for value in table[column]]
    except (KeyError, ValueError) as error:
        raise InputError(f"The saved hits need a column {column!r} of numbers: {error}.") from error


def split(text: str, known: Collection[str]) -> Members:
    """Names joined by commas. A known name may hold commas itself.

    >>> split("age,size, mm,sex", {"size, mm"})
    ('age', 'size, mm', 'sex')
    """
    pieces, names = text.split(","), []
    while pieces:
        whole = (n for n in range(len(pieces), 1, -1) if ",".join(pieces[:n]) in known)
        length = next(whole, 1)
        names.append(",".join(pieces[:length]))
        del pieces[:length]
    return tuple(names)


def option_of(hits: Hits, name: str) -> Any:
    """What the search had for an option. None if that is not known, as of a saved table."""
    return hits.provenance.get("options", {}).get(name) if isinstance(hits, Result) else None


def with_exposures_of(data: Dataset, hits: Hits, exposures: Any) -> tuple[Dataset, tuple[str, ...]]:
    """With these exposures; or else the search's, or the hits' members that are no variables."""
    if exposures:
        return with_exposures(data, as_list(exposures))
    known = {*data.variables.places, *(() if data.covariates is None else data.covariates)}
    sets = table_of(hits, known).get("variables", ())
    named = option_of(hits, "exposures") or sorted({*chain(*sets)} - data.variables.places.keys())
    usable = [name for name in named if name in known or _is_in_files(data, name)]
    return with_exposures(data, usable) if usable else (data, ())


def _is_in_files(data: Dataset, name: str) -> bool:
    """Is it a column of the phenotypes or the covariates, beside genotype files?"""
    return data.variants is not None and any(sheet.find(name) is not None for sheet in data.sheets)


def candidates(data: Dataset, hits: Hits, top: int, threads: int | None) -> list[Verdict]:
    """The sets, untested, with the multiplier that allows for the search that found each.

    Sets with a variable that QC has removed since are passed over.
    """
    table, removed = table_of(hits, set(data.names)), data.variables.removed
    if "variables" not in table:
        left = [name for name in table["variable"] if name not in removed]
        return _of_selection(data, (left or list(table["variable"]))[:top], top, threads)
    sets = [tuple(sorted(map(str, names))) for names in table["variables"]]
    passed = set(filter(removed.isdisjoint, sets)) or set(sets)  # if none, `index` says why
    for names in filter(passed.__contains__, sets):
        if not names or len(set(data.index(names))) < len(names):
            raise InputError(f"A set must name one or more different variables, not {names!r}.")
    if "log10_tests" in table:
        tests = numbers(table, "log10_tests")
    else:
        tests = [_all_sets(data, len(names), len(set(map(len, sets)))) for names in sets]
    kinds = table.get("test", ["additive" if "beta" in table else "genotypic"] * len(sets))
    joint = numbers(table, "log10_tests_joint") if "log10_tests_joint" in table else tests
    rows = [row for row in zip(sets, tests, joint, kinds, strict=True) if row[0] in passed][:top]
    return list({row[0]: _untested(data, *row) for row in rows}.values())


def _untested(data: Dataset, names: Members, tests: float, joint: float, test: str) -> Verdict:
    """`tests` and `joint` are log10 of the multipliers of its two tests."""
    return Verdict(
        tuple(data.index(names).tolist()),
        tests * math.log(10),
        product=test == "additive" and len(names) <= 2,
        own_joint_tests=None if joint == tests else joint * math.log(10),
    )


def _all_sets(data: Dataset, size: int, n_sizes: int) -> float:
    return math.log10(n_sizes * math.comb(data.n_tested, size))


def _of_selection(data: Dataset, names: list[str], top: int, threads: int | None) -> list[Verdict]:
    """The variables and their best pairs. The selection saw the outcome, so all pairs count."""
    data.index(names)
    sets = [(name,) for name in names]
    if len(names) > 1:
        pairs = scan(
            data,
            statistic="boost",
            variables=names,
            top=top,
            background=False,
            threads=threads,
            progress=False,
        )
        sets += pairs.columns["variables"]
    tests = {size: _all_sets(data, size, 2) for size in set(map(len, sets))}
    return [_untested(data, each, tests[len(each)], tests[len(each)], "") for each in sets]
