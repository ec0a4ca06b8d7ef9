"""What each set that a search returns is worth."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyepi._ext.tables.scores import Scorer
from pyepi.data.cells import count_tables
from pyepi.data.dataset import Dataset
from pyepi.engine.reducers import Found
from pyepi.engine.space import Space
from pyepi.result import Columns, SetResult, p_columns
from pyepi.runtime import pool
from pyepi.runtime.progress import amount
from pyepi.stats.priors import Prior
from pyepi.stats.scores import Floats, Tables, score_tables
from pyepi.stats.tests import interaction_test, joint_test

LEVEL = 0.05  # the chance that a search gives a false verdict of one kind
MAX_TOP = 1_000_000
PRINTED = ("variables", "n", "score", "p_joint_adjusted", "p_interaction_adjusted", "evidence")


def verdict(size: int, predicts: bool, interacts: bool) -> str:
    """The evidence for a set, given whether its joint and its interaction test pass.

    In the sparse tables of three or more variables, the interaction test is not trusted alone.
    """
    if interacts and (predicts or size == 2):
        return "interaction"
    return "association" if predicts else "none"


def ranked_sets(data: Dataset, found: Found) -> tuple[Floats, list[list[int]]]:
    """The scores that a search kept, and the columns of each set in the order of their names."""
    column = np.argsort(data.name_ranks)
    return found.scores, [column[row[row >= 0]].tolist() for row in found.sets]


def assess(
    data: Dataset,
    scores: Floats,
    sets: Sequence[Sequence[int]],
    log_tests: Callable[[int], float],
    prior: Prior,
    log_model_prior: Floats,
    threads: int | None,
) -> Columns:
    """The columns of a search for sets. `log_tests` gives the adjustment for a set of each size."""
    scorer, log_tests = Scorer(prior, data.n_samples), cache(log_tests)
    union = np.zeros(len(sets), bool)

    def needed(size: int) -> float:
        return math.log(LEVEL) - log_tests(size)

    def measure(batch: tuple[list[int], Tables]) -> dict[str, NDArray[Any]]:
        places, tables = batch
        own = score_tables(tables, np.tile(tables.shape[1:-1], (len(tables), 1)), scorer)
        joint = joint_test(tables, own.g2)
        values = {"n": own.n, "log_bf": own.log_bf, "bnpp": own.bnpp(log_model_prior)}
        values |= {"power": own.interaction_power, "joint": joint.log_p}
        if tables.ndim > 3:
            values["interaction"] = log_p = interaction_test(tables).log_p
            for row in np.flatnonzero(log_p <= needed(tables.ndim - 2)):
                union[places[row]] = _is_union(tables[row], own.likelihood[row], needed)
        return values

    names = ("n", "log_bf", "bnpp", "power", "joint", "interaction")
    found = {name: np.full(len(sets), np.nan) for name in names}
    batches = count_tables(data, sets)
    for (places, _), values in pool.run(measure, batches, pool.thread_count(threads)):
        for name, column in values.items():
            found[name][places] = column

    tests = np.array([log_tests(len(members)) for members in sets])
    joint, interaction = (np.minimum(found[name] + tests, 0) for name in ("joint", "interaction"))
    level = math.log(LEVEL)
    verdicts = map(verdict, map(len, sets), joint <= level, (interaction <= level) & ~union)
    p_values = p_columns(
        p_joint=found["joint"],
        p_interaction=found["interaction"],
        p_joint_adjusted=joint,
        p_interaction_adjusted=interaction,
    )
    return {
        "variables": [tuple(data.names[i] for i in members) for members in sets],
        "n": found["n"].astype(np.int64),
        "score": scores,
        "log_bf": found["log_bf"],
        "interaction_power": found["power"],
        "bnpp": found["bnpp"],
        **{name: values for name, values in p_values.items() if name.startswith("p_")},
        "evidence": list(verdicts),
        **p_values,
        "log10_tests": tests / math.log(10),
    }


def _is_union(table: Tables, likelihood: Floats, needed: Callable[[int], float]) -> bool:
    """Is the set two separate interactions, which between them carry most of its information?

    Separate causes do not add on the logistic scale, so their union can fail that model too.
    """
    axes, gains = range(table.ndim - 1), likelihood - likelihood[0]
    whole = len(gains) - 1

    def interacts(subset: int) -> bool:
        margin = table.sum(axis=tuple(a for a in axes if not subset >> a & 1), dtype=np.int32)
        size = subset.bit_count()
        return bool(interaction_test(margin[None]).log_p[0] <= needed(size))

    return any(
        interacts(part) and interacts(whole ^ part)
        for part in range(1, whole, 2)
        if 2 <= part.bit_count() <= len(axes) - 2
        and gains[part] + gains[whole ^ part] > gains[whole] / 2
    )


def set_result(
    columns: Columns, space: Space, method: str, provenance: dict[str, Any]
) -> SetResult:
    """A result whose summary leads with the verdict.

    `method` says how the rows were chosen, with {} for the space.
    """
    low, high = space.orders[0], space.orders[-1]
    scope = f"{space.n_variables:,} variables"
    if high > 1:
        sizes = low if low == high else f"{low} to {high}"
        scope = f"{amount(space.n_sets)} sets of {sizes} among {scope}"
    lead = conclusion(columns, provenance["options"].get("top"), singles=high == 1)
    if shard := provenance["options"].get("shard"):
        lead = f"Shard {shard[0]} of {shard[1]}. Merge all {shard[1]} for the result."
    return SetResult(columns, f"{lead}\n{method.replace('{}', scope)}", provenance, PRINTED)


def conclusion(columns: Columns, top: int | None, singles: bool = False) -> str:
    rows = list(zip(columns["variables"], columns["evidence"], strict=True))
    found = {
        verdict: [" × ".join(members) for members, evidence in rows if evidence == verdict]
        for verdict in ("interaction", "association")
    }
    passes = f"at the {LEVEL:.0%} search-wide level"
    if found["interaction"]:
        lead = f"Found {listed(found['interaction'], 'interaction')}, {passes}."
    elif singles and found["association"]:
        lead = f"Found {listed(found['association'], 'associated variable')}, {passes}."
    elif found["association"]:
        lead = (
            f"No interaction passes {passes}. Associated with the outcome, but not shown to "
            f"interact: {listed(found['association'], 'set')}."
        )
    else:
        lead = f"Nothing passes {passes}." + " Chance could explain every row." * bool(rows)
    if len(rows) == top and rows[-1][1] != "none":
        lead += " The list is full; a longer one (top) may hold more."
    return lead


def listed(names: list[str], noun: str) -> str:
    shown = "; ".join(names[:3]) + "; ..." * (len(names) > 3)
    return f"{len(names):,} {noun}{'s' * (len(names) > 1)} ({shown})"
