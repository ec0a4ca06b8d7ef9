"""From the sets that a search found to its result: scores, verdicts and a conclusion."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pyepi._ext.tables.scores import Scorer
from pyepi.data.cells import count_tables
from pyepi.data.dataset import Dataset
from pyepi.engine.reducers import Found
from pyepi.engine.space import Space
from pyepi.inference.added import make_room
from pyepi.inference.adjustment import Adjustment
from pyepi.inference.verdict import LEVEL, Verdict, table_verdicts, verdicts_of_tables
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
            kept, new = _to_add(verdicts, others, top, referee)
            if new:
                more, own, new = self._added(new, hopeful, space, priors)
                scores = joined_rows([take_rows(scores, kept), more])
                tables = [tables[row] for row in kept] + own
                verdicts = [verdicts[row] for row in kept] + new
                provenance = provenance | {"added": len(new)}
        if shard and referee:
            details["own_tables"] = verdict_columns(tables)
        columns = scores | verdict_columns(verdicts)
        summary = summary_of(columns, provenance, method.replace("{}", str(space)))
        return SetResult(columns, summary, provenance, PRINTED, details)

    def _unlisted(self, hopeful: Sets | None, found: Sets, space: Space) -> list[Verdict]:
        """Those of the `hopeful` pairs that were not `found`, by their own tables."""
        listed = set(map(tuple, found[1])) if hopeful else set()
        pairs = [pair for pair in (hopeful[1] if hopeful else ()) if (*pair,) not in listed]
        return (
            table_verdicts(self.data, pairs, [space.log_tests(2)] * len(pairs), 1) if pairs else []
        )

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


def _to_add(
    listed: list[Verdict], others: list[Verdict], top: int, referee: Referee | None
) -> tuple[list[int], list[Verdict]]:
    """The rows of a list that stay, and the surest interactions among `others` that then fit."""
    evidence = [verdict.evidence for verdict in listed]
    room = make_room(evidence, len(others), top)[1]
    if referee and room:
        others = referee.each(referee.review, referee.promising(others)[: 2 * room], "Refitting")
    found = [verdict for verdict in others if verdict.evidence == "interaction"]
    found.sort(key=lambda verdict: round(verdict.interaction.log_p, 6))
    kept, count = make_room(evidence, len(found), top)
    return kept, found[:count]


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


def summary_of(columns: Columns, provenance: dict[str, Any], method: str) -> str:
    """The conclusion, the background if there was one, and last how the rows were chosen."""
    options = provenance["options"]
    if shard := options.get("shard"):
        return f"Shard {shard[0]} of {shard[1]}. Merge all {shard[1]} for the result.\n{method}"
    singles = options.get("order", options.get("max_order")) == 1
    lines = [conclusion(columns, options.get("top"), singles)]
    if added := provenance.get("added"):
        which = "The last row is a pair" if added == 1 else f"The last {added:,} rows are pairs"
        lines.append(f"{which} that the score would leave out, added by the test of interaction.")
    if "background" in provenance:
        from pyepi.inference.account import explained_away

        lines += [*explained_away(columns["explained_by"]), provenance["background"]["text"]]
    return "\n".join([*lines, method])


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
        lead = f"Nothing passes {passes}."
        if rows and not any(columns.get("explained_by", ())):
            lead += " Chance could explain every row."
    if len(rows) == top and (rows[-1][1] != "none" or columns.get("explained_by", [""])[-1]):
        lead += " The list is full; a longer one (top) may hold more."
    return lead


def listed(names: list[str], noun: str) -> str:
    shown = "; ".join(names[:3]) + "; ..." * (len(names) > 3)
    return f"{len(names):,} {noun}{'s' * (len(names) > 1)} ({shown})"
