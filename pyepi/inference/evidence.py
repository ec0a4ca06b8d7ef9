"""From the sets that a search found to its result: scores, verdicts and a conclusion."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations, compress
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pyepi._ext.tables.scores import Scorer
from pyepi.data.cells import count_tables
from pyepi.data.dataset import Dataset
from pyepi.engine.reducers import Found
from pyepi.engine.space import Space
from pyepi.inference.added import Offer, choose, make_room
from pyepi.inference.adjustment import Adjustment
from pyepi.inference.verdict import EVIDENCE, LEVEL, Verdict, table_verdicts, verdicts_of_tables
from pyepi.io.kinship import Kinship, recorded
from pyepi.result import Columns, SetResult, joined_rows, p_columns, take_rows
from pyepi.runtime import pool
from pyepi.stats.priors import Prior
from pyepi.stats.scores import Floats, Tables, score_tables
from pyepi.stats.tests import g2_of, joint_test

if TYPE_CHECKING:
    from pyepi.inference.background import Background
    from pyepi.inference.referee import Referee

Sets = tuple[Floats, Sequence[Sequence[int]]]  # scores, and the columns of each set

MAX_TOP = 1_000_000
REFITTED = 200  # of the first rows, besides all that pass by their own tables
STRONG_SHARE, STRONG_LEVEL = 0.01, 0.001  # G² for each sample, and its adjusted p
PRINTED = ("variables", "n", "score", "p_joint_adjusted", "p_interaction_adjusted", "evidence")


def ranked_sets(data: Dataset, found: Found) -> tuple[Floats, list[list[int]]]:
    """The scores that a search kept, and the columns of each set in the order of their names."""
    column = np.argsort(data.name_ranks)
    return found.scores, [column[row[row >= 0]].tolist() for row in found.sets]


@dataclass(frozen=True, eq=False)
class Assessor:
    """Gives the rows of a search their verdicts.

    Make it before the search, so that a background that cannot be had is refused in time.
    """

    data: Dataset
    options: Adjustment
    wanted: bool  # may there be a background?
    background: Background | None  # if it is plain already that there is something to hold

    @classmethod
    def of(
        cls,
        data: Dataset,
        wanted: bool,
        kinship: Kinship,
        threads: int | None,
        progress: bool | None,
    ) -> Assessor:
        options = Adjustment.of_search(wanted, kinship, threads=threads, progress=progress)
        early = wanted and (options.is_called_for(data) or _has_strong_effect(data))
        return cls(data, options, wanted, _fitted(data, options) if early else None)

    @property
    def recorded(self) -> dict[str, Any]:
        """Its options, for a provenance."""
        return {"background": self.wanted, "kinship": recorded(self.options.kinship)}

    def result(
        self,
        found: Sets,
        space: Space,
        priors: tuple[Prior, Floats],
        method: str,
        provenance: dict[str, Any],
        hopeful: Sets | None = None,
    ) -> SetResult:
        """A result whose summary leads with the verdict.

        `priors` are those of the cells and of the models. `method` says how the rows were chosen,
        with {} for the space. Those `hopeful` pairs that interact are added: see `added`. A shard
        cannot know if the whole search will need the background, so it keeps its verdicts both
        with and without.
        """
        scores, tables = self._scores(found, space, priors)
        others = self._unlisted(hopeful, found, space)
        shard, referee, verdicts = provenance["options"].get("shard"), None, tables
        is_needed = self.background is not None or any(v.evidence != "none" for v in others)
        details = dict[str, Columns]()
        if self.wanted and (is_needed or shard or any(v.evidence != "none" for v in tables)):
            from pyepi.inference import account
            from pyepi.inference.referee import Referee

            background = self.background or _fitted(self.data, self.options)
            referee, rows = Referee(background), rows_to_refit([v.evidence for v in tables])
            refitted = iter(referee.each(referee.review, [*compress(tables, rows)], "Refitting"))
            verdicts = [next(refitted) if row else v for row, v in zip(rows, tables, strict=True)]
            facts = account.facts_of(background) | {"called_for": is_needed}
            provenance = provenance | {"background": facts}
            details["background"] = account.table_of(background)
        if hopeful and others:
            top = provenance["options"]["top"]
            kept, new = self._to_add(verdicts, others, top, referee)
            if new:
                more, own, new = self._added(new, hopeful, space, priors)
                scores = joined_rows([take_rows(scores, kept), more])
                tables = [tables[row] for row in kept] + own
                verdicts = [verdicts[row] for row in kept] + new
                provenance = provenance | {"added": len(new)}
        if shard and referee:
            details["own_tables"] = verdict_columns(tables)
        columns = in_final_order(scores | verdict_columns(verdicts), provenance)
        summary = summary_of(columns, provenance, method.replace("{}", str(space)))
        return SetResult(columns, summary, provenance, PRINTED, details)

    def _unlisted(self, hopeful: Sets | None, found: Sets, space: Space) -> list[Verdict]:
        """Those of the `hopeful` pairs that were not `found`, by their own tables."""
        listed = set(map(tuple, found[1])) if hopeful else set()
        pairs = [pair for pair in (hopeful[1] if hopeful else ()) if (*pair,) not in listed]
        return (
            table_verdicts(self.data, pairs, [space.log_tests(2)] * len(pairs), 1) if pairs else []
        )

    def _to_add(
        self, listed: list[Verdict], others: list[Verdict], top: int, referee: Referee | None
    ) -> tuple[list[int], list[Verdict]]:
        """The rows of a list that stay, and those of the `others` that follow them."""
        evidence, names = [verdict.evidence for verdict in listed], self.data.names
        room = make_room(evidence, len(others), top)[1]
        if referee and room:
            promising = referee.promising(others)[: 2 * room]
            others = referee.each(referee.review, promising, "Refitting")
        offers = [
            Offer((*(names[i] for i in v.members),), v.evidence, v.interaction.log_p / math.log(10))
            for v in others
        ]
        kept, new = choose(evidence, offers, top)
        return kept, [others[place] for place in new]

    def _added(
        self, new: list[Verdict], hopeful: Sets, space: Space, priors: tuple[Prior, Floats]
    ) -> tuple[Columns, list[Verdict], list[Verdict]]:
        """As `_scores`, and the verdicts; best first. A score of NaN stands for `log_bf`."""
        score_of = dict(zip(map(tuple, hopeful[1]), hopeful[0], strict=True))
        given = np.array([score_of[verdict.members] for verdict in new])
        columns, own = self._scores((given, [verdict.members for verdict in new]), space, priors)
        columns["score"] = scores = np.where(np.isnan(given), columns["log_bf"], given)
        order = sorted(range(len(new)), key=lambda i: (-scores[i], columns["variables"][i]))
        return take_rows(columns, order), [own[i] for i in order], [new[i] for i in order]

    def _scores(
        self,
        found: Sets,
        space: Space,
        priors: tuple[Prior, Floats],
    ) -> tuple[Columns, list[Verdict]]:
        """The columns that a set's own table gives, and its verdict by that table."""
        data, sets = self.data, found[1]
        scorer = Scorer(priors[0], data.n_samples)
        log_tests = {size: space.log_tests(size) for size in set(map(len, sets))}

        def measure(batch: tuple[list[int], Tables]) -> tuple[Floats, list[Verdict]]:
            places, tables = batch
            own = score_tables(tables, np.tile(tables.shape[1:-1], (len(tables), 1)), scorer)
            tested = [(sets[place], log_tests[tables.ndim - 2]) for place in places]
            values = np.array([own.n, own.log_bf, own.interaction_power, own.bnpp(priors[1])])
            return values, verdicts_of_tables(tables, tested)

        values, verdicts = np.empty((4, len(sets))), dict[int, Verdict]()
        threads = pool.thread_count(self.options.threads)
        for (places, _), answers in pool.run(measure, count_tables(data, sets), threads):
            values[:, places] = answers[0]
            verdicts |= dict(zip(places, answers[1], strict=True))
        columns: Columns = {
            "variables": [tuple(data.names[i] for i in members) for members in sets],
            "n": values[0].astype(np.int64),
            "score": found[0],
            "log_bf": values[1],
            "interaction_power": values[2],
            "bnpp": values[3],
        }
        return columns, [verdicts[place] for place in range(len(sets))]


def _has_strong_effect(data: Dataset) -> bool:
    """Does one variable tell so much that other tables understate their own effects?"""
    g2 = g2_of(data.counts)
    strong = np.flatnonzero(g2 > STRONG_SHARE * data.n_samples)
    strong = strong[np.argsort(-g2[strong], kind="stable")[:REFITTED]]
    if not len(strong):
        return False
    log_p = joint_test(data.counts[strong], g2[strong]).log_p
    return bool(log_p.min() + math.log(data.n_variables) < math.log(STRONG_LEVEL))


def _fitted(data: Dataset, options: Adjustment) -> Background:
    from pyepi.inference.background import fit_background  # a scan of noise never loads it

    return fit_background(data, options)


def product_columns(verdicts: Sequence[Verdict]) -> Columns:
    tests = [v.interaction if v.members[1:] else v.joint for v in verdicts]
    return {
        "beta": np.array([test.beta for test in tests]),
        "se": np.array([test.se for test in tests]),
    }


def verdict_columns(verdicts: Sequence[Verdict], two_scales: bool = False) -> Columns:
    tests = np.array([verdict.log_tests for verdict in verdicts])
    joint_tests = np.array([verdict.joint_tests for verdict in verdicts])
    factors = {"log10_tests": tests / math.log(10)}
    if any(verdict.own_joint_tests is not None for verdict in verdicts):
        factors["log10_tests_joint"] = joint_tests / math.log(10)
    joint = np.array([verdict.joint.log_p for verdict in verdicts])
    interaction = np.array([verdict.interaction.log_p for verdict in verdicts])
    p_values = p_columns(
        p_joint=joint,
        p_interaction=interaction,
        p_joint_adjusted=np.minimum(joint + joint_tests, 0),
        p_interaction_adjusted=np.minimum(interaction + tests, 0),
    )
    if two_scales:
        p_values |= p_columns(
            p_raw=np.array([verdict.interaction.raw_log_p for verdict in verdicts])
        )
    return {
        **{name: values for name, values in p_values.items() if name.startswith("p_")},
        "evidence": [verdict.evidence for verdict in verdicts],
        **p_values,
        **factors,
        "explained_by": [verdict.explained_by for verdict in verdicts],
    }


def rows_to_refit(evidence: Iterable[str]) -> NDArray[np.bool_]:
    """From each row's verdict by its own table."""
    return np.array([row < REFITTED or own != "none" for row, own in enumerate(evidence)], bool)


def is_ordered_by_interaction(provenance: dict[str, Any]) -> bool:
    """Do the tests order the rows that the score chose? A shard keeps its order, for `merge`."""
    options = provenance["options"]
    is_default = not (options.get("paper") or options.get("shard"))
    return provenance["method"] == "exhaustive_igain" and is_default


def in_final_order(columns: Columns, provenance: dict[str, Any]) -> Columns:
    """Where the tests order the rows: by verdict, then by the uncapped adjusted p of interaction.

    By score, sets that mix the members of separate interactions would lead. A set whose every part
    of one member less interacts too comes just before the best of those parts.
    """
    if not is_ordered_by_interaction(provenance):
        return columns
    adjusted = np.add(columns["log10_p_interaction"], columns["log10_tests"]).round(6)
    verdicts = np.array([EVIDENCE.index(verdict) for verdict in columns["evidence"]])
    sets = columns["variables"]
    interacting = {sets[row]: adjusted[row] for row in np.flatnonzero(verdicts == 0).tolist()}
    for members in sorted(interacting, key=len):
        parts = list(combinations(members, len(members) - 1))
        if all(part in interacting for part in parts):
            interacting[members] = min(interacting[each] - 1e-9 for each in [members, *parts])
    keys = [interacting.get(members, own) for members, own in zip(sets, adjusted, strict=True)]
    return take_rows(columns, np.lexsort((keys, verdicts)))


def summary_of(columns: Columns, provenance: dict[str, Any], method: str) -> str:
    """The conclusion, the background if there was one, and last how the rows were chosen."""
    options = provenance["options"]
    if shard := options.get("shard"):
        return f"Shard {shard[0]} of {shard[1]}. Merge all {shard[1]} for the result.\n{method}"
    lines = [conclusion(columns, provenance)]
    if added := provenance.get("added"):
        which = "The last row is a pair" if added == 1 else f"The last {added:,} rows are pairs"
        if is_ordered_by_interaction(provenance):
            which = "One row is a pair" if added == 1 else f"{added:,} rows are pairs"
        lines.append(f"{which} that the score would leave out, added by the test of interaction.")
    if is_ordered_by_interaction(provenance) and len(columns["score"]) > 1:
        lines.append(
            "The score chose the rows, and their verdicts and tests of interaction order them."
        )
    if "background" in provenance:
        from pyepi.inference.account import explained_away

        lines += [*explained_away(columns["explained_by"]), provenance["background"]["text"]]
    return "\n".join([*lines, method])


def conclusion(columns: Columns, provenance: dict[str, Any]) -> str:
    options = provenance["options"]
    singles = options.get("order", options.get("max_order")) == 1
    unseen = _dropped_by_rule(provenance)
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
        none = "No set that the rule kept passes as an interaction"
        lead = (
            f"{none if unseen else 'No interaction passes'} {passes}. Associated with the outcome, "
            f"but not shown to interact: {listed(found['association'], 'set')}."
        )
    else:
        lead = f"Nothing passes {passes}{', of the sets that the rule kept' if unseen else ''}."
        if rows and not any(columns.get("explained_by", ())):
            lead += " Chance could explain every row."
    if unseen and not found["interaction"]:
        lead += f" The rule can drop {unseen}; a scan tests every set."
    if _may_hold_more(columns, provenance):
        lead += " The list is full; a longer one (top) may hold more."
    return lead


def _dropped_by_rule(provenance: dict[str, Any]) -> str:
    """In words, what an IGain rule may have kept from the tests; empty if nothing."""
    if provenance["method"] not in ("exhaustive_igain", "mbs_igain"):
        return ""
    if not is_ordered_by_interaction(provenance):  # only such a search adds the pairs back
        return "a real interaction"
    is_larger = provenance["options"]["max_order"] > 2
    return "a real interaction of three or more variables" if is_larger else ""


def _may_hold_more(columns: Columns, provenance: dict[str, Any]) -> bool:
    """Is the list full, of rows that passed right down to the last that got on it?"""
    evidence = columns["evidence"]
    if len(evidence) != provenance["options"].get("top"):
        return False
    last = int(np.argmin(columns["score"])) if is_ordered_by_interaction(provenance) else -1
    explained = "explained_by" in columns and columns["explained_by"][last]
    return bool(provenance.get("added") or evidence[last] != "none" or explained)


def listed(names: list[str], noun: str) -> str:
    shown = "; ".join(names[:3]) + "; ..." * (len(names) > 3)
    return f"{len(names):,} {noun}{'s' * (len(names) > 1)} ({shown})"
