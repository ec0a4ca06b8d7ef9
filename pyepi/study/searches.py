"""Runs the steps of a plan, and picks the hits that deserve a refit.

A top list can fill up with one signal: a strong variable beside every bystander, or every proxy of
one pair. So pairs are ranked by their interaction alone, larger sets must pass Exhaustive-IGain's
rule, each strong variable gets a list of its own, and sets with new members are refitted first.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from pyepi.data.dataset import Dataset
from pyepi.engine.reducers import Top
from pyepi.engine.search import Run, search
from pyepi.engine.space import Space
from pyepi.engine.statistics import Statistic
from pyepi.engine.statistics.tables import Boost, GSquared, IGain
from pyepi.inference.background import Background
from pyepi.inference.evidence import ranked_sets
from pyepi.inference.screening import screen_pairs
from pyepi.inference.verdict import LEVEL, table_verdicts
from pyepi.methods.selectors.dasso_mb import dasso_mb
from pyepi.methods.selectors.evaporative_cooling import evaporative_cooling
from pyepi.methods.sets.mbs_igain import mbs_igain
from pyepi.result import Columns
from pyepi.runtime.progress import is_shown
from pyepi.stats.priors import Prior, cell_prior
from pyepi.stats.tests import joint_test
from pyepi.study.plan import ANCHORS, Index, Plan, Step

LIST, OWN_LIST = 2000, 20  # sets kept by a search, and by that of one strong variable
BATCH = 20  # sets that are tested before it is clear if the rest of a list can matter
STRONG = 8  # variables that get a list of their own
REFITS = 200  # of the interactions, and as many of the associations
RUNNERS_UP = {1: 5, 2: 15, 3: 3}  # refitted although they do not pass: covariates may change that
IGAIN = "Exhaustive-IGain"
PASSES = math.log10(LEVEL)


class Candidate(NamedTuple):
    members: tuple[int, ...]  # columns, in the order of their names
    evidence: str
    joint: float  # log10 of the unadjusted p-values
    interaction: float
    search: str


def run_searches(
    data: Dataset, plan: Plan, seed: int, threads: int, progress: bool | None
) -> "Searches":
    """Take every step of the plan."""
    searches = Searches(data, plan, seed, threads)
    for step in plan.steps:
        searches.take(step, progress)
    return searches


class Searches:
    """Has a method for each kind of step. They gather `found` and the `details` of the study."""

    def __init__(self, data: Dataset, plan: Plan, seed: int, threads: int) -> None:
        self.data, self.plan, self.seed, self.threads = data, plan, seed, threads
        self.progress = False  # of the step at hand
        self.found: dict[tuple[int, ...], Candidate] = {}
        self.details: dict[str, Columns] = {}
        self.crowded = False  # did anything that passes go without a refit?
        # Columns, which the first steps find for the later ones.
        none: Index = np.empty(0, np.intp)
        self.strongest = none  # all, by their own effect
        self.passing = none  # those whose own effect is significant
        self.strong = none  # those that get a list of their own
        self.ranking = none  # by cooling if it ran, or else as `strongest`
        self.selected: list[int] = []  # by DASSO-MB

    def take(self, step: Step, progress: bool | None) -> None:
        """Run the next step of the plan."""
        kinds = {
            "singles": self.singles,
            "blanket": self.blanket,
            "boost": self.boost,
            "joint": self.joint,
            "cooling": self.cooling,
            "igain": self.igain,
            "beams": self.beams,
        }
        self.progress = is_shown(progress) and step.seconds > 1
        kinds[step.search](step)

    def singles(self, step: Step) -> None:
        data, columns = self.data, self.plan.eligible[1]
        scores = GSquared(self._prior(1)).single_scores(data, columns)
        test = joint_test(data.counts[columns], scores.g2)
        log10_p = (test.log_p / math.log(10)).round(6)
        best = np.argsort(log10_p, kind="stable")
        self.strongest = self.ranking = columns[best]
        self.passing = self.strongest[log10_p[best] + self._tests(1) <= PASSES]
        for rank, row in enumerate(best[: len(self.passing) + RUNNERS_UP[1]][:LIST]):
            self._note_single(columns[row], log10_p[row], rank < len(self.passing), "single scan")

        table: Columns = {"variable": [data.names[i] for i in self.strongest.tolist()]}
        if data.variants is not None:
            table["chromosome"] = data.variants.chromosome[self.strongest].tolist()
            table["position"] = data.variants.position[self.strongest]
        values = {"n": scores.n, "g2": scores.g2.round(4), "df": test.df, "log10_p": log10_p}
        self.details["singles"] = table | {name: column[best] for name, column in values.items()}

    def blanket(self, step: Step) -> None:
        result = dasso_mb(self.data, threads=self.threads, progress=self.progress)
        self.details["blanket"] = result.columns
        self.selected = self.data.index(result.selected).tolist()
        self._test([[column] for column in self.selected], "DASSO-MB")
        strong = [column for column in self.selected if column in self.passing]
        strong = list(dict.fromkeys(strong + self.passing[:STRONG].tolist()))
        self.strong = np.array(strong[:STRONG], np.intp)

    def boost(self, step: Step) -> None:
        """Variables with many levels score higher by chance, so they have lists apart."""
        first, rest = np.split(self.strongest, [step.variables])
        wide = self.data.n_levels > max(3, np.median(self.data.n_levels[self.strongest]))
        usual = first[~wide[first]]
        lists = [(usual, rest[~wide[rest]]), (first[wide[first]], np.concatenate([usual, rest]))]
        if wide[rest].any():
            lists.append((usual, rest[wide[rest]]))
        boost = Boost(self._prior(2))
        for some, others in lists:
            self._test(self._search(2, boost, some, others, Top(LIST)), "BOOST")

    def joint(self, step: Step) -> None:
        weak = self.strongest[len(self.passing) :][: step.variables]
        sets = self._search(2, GSquared(self._prior(2)), weak, weak[:0], Top(OWN_LIST))
        self._test_best(sets, "joint scan")
        self._own_lists(2, weak)

    def cooling(self, step: Step) -> None:
        columns = self._best(self.strongest, step)
        result = evaporative_cooling(
            self._only(columns),
            keep=min(10, len(columns) - 1),
            batch=0.15,
            anchors=ANCHORS,
            seed=self.seed,
            threads=self.threads,
            progress=self.progress,
        )
        trace = result.details["trace"]
        self.ranking = self.data.index([*result.selected, *trace["variable"][::-1]])
        rows = np.unique(trace["step"], return_index=True)[1]
        names = ("step", "remaining", "temperature", "accuracy")
        self.details["cooling"] = {name: np.asarray(trace[name])[rows] for name in names}

    def igain(self, step: Step) -> None:
        whole = step.variables == len(self.plan.eligible[step.order])
        columns = self._best(self.strongest if whole else self.ranking, step)
        weak = columns[~np.isin(columns, self.strong)]
        igain = IGain.on(self.data, self._prior(step.order), threshold=0.2)
        sets = self._search(step.order, igain, weak, weak[:0], Top(LIST, cutoff=0.0))
        self._test_best(sets, IGAIN)
        self._own_lists(step.order, weak)

    def beams(self, step: Step) -> None:
        result = mbs_igain(
            self._only(self.plan.eligible[step.order]),
            max_order=step.order,
            seeds=step.variables,
            background=False,
            threads=self.threads,
            progress=self.progress,
        )
        self._test([self.data.index(s).tolist() for s in result.columns["variables"]], "MBS-IGain")

    def _only(self, columns: Index) -> Dataset:
        whole = len(columns) == self.data.n_variables
        return self.data if whole else self.data.take(columns=columns)

    def _best(self, ranking: Index, step: Step) -> Index:
        return ranking[np.isin(ranking, self.plan.eligible[step.order])][: step.variables]

    def _tests(self, order: int) -> float:
        return self.plan.log_tests(order) / math.log(10)

    def _prior(self, order: int) -> Prior:
        """About as strong as a typical cell, which suits effects that are only just significant.

        Such a set then has a Bayes factor above 1, as it would not in a large sample with a fixed
        prior.
        """
        data = self.data
        cells = float(np.median(data.n_levels[self.plan.eligible[order]])) ** order
        per_cell = np.clip(data.n_samples / cells * order / 6, 2, 1e5)
        return cell_prior(9 * float(per_cell), data.class_sizes, data.n_levels, order, False)

    def _search(
        self, order: int, statistic: Statistic, first: Index, rest: Index, top: Top
    ) -> list[list[int]]:
        """The best sets that have a member in `first`, and any others there or in `rest`."""
        if not len(first) or len(first) + len(rest) < order:
            return []
        space = Space([first[:0], first, rest], range(order, order + 1))
        run = Run(self.threads, self.progress and top.limit == LIST)
        return ranked_sets(self.data, search(self.data, space, statistic, top, run).found)[1]

    def _own_lists(self, order: int, rest: Index) -> None:
        """Beside a strong main effect, even a real interaction has little interaction power.

        G² ranks the sets whose other members are weak. For the others, a set must outscore its
        parts, under a prior too mild to shrink the main effect away.
        """
        data, strong = self.data, self.strong[np.isin(self.strong, self.plan.eligible[order])]
        weak = rest[~np.isin(rest, self.passing)]
        mild = cell_prior(54, data.class_sizes, data.n_levels, order, False)
        g2, igain = GSquared(self._prior(order)), IGain.on(data, mild, threshold=0)
        for place in range(len(strong)):
            first, others = strong[place, None], np.concatenate([strong[place + 1 :], rest])
            self._test(self._search(order, g2, first, weak, Top(OWN_LIST)), "joint scan")
            if order > 2:
                # The strong member's own score, on rows that may be fewer by the share `lost`.
                lost = np.sort(data.n_missing[others])[1 - order :].sum() / data.n_samples
                floor = max(igain.alone[strong[place]], 0.0) * max(0.9 - lost, 0.0)
                self._test(self._search(order, igain, first, others, Top(OWN_LIST, floor)), IGAIN)

    def _note_single(self, column: int, log10_p: float, passes: bool, title: str) -> None:
        members, evidence = (int(column),), "association" if passes else "none"
        self.found[members] = Candidate(members, evidence, float(log10_p), math.nan, title)

    def _test(self, sets: Iterable[Sequence[int]], title: str) -> None:
        new = [tuple(members) for members in sets if tuple(members) not in self.found]
        if not new:
            return
        log_tests = [self.plan.log_tests(len(members)) for members in new]
        for verdict in table_verdicts(self.data, new, log_tests, 1):
            joint, interaction = (
                round(t.log_p / math.log(10), 6) for t in (verdict.joint, verdict.interaction)
            )
            self.found[verdict.members] = Candidate(
                verdict.members, verdict.evidence, joint, interaction, title
            )

    def offer(self, background: Background) -> list[Candidate]:
        """What the background makes promising: its main effects, and the pairs that it leaves.

        Confounded pairs can fill the top of a list, above a true one.
        """
        effects = [term.members for term in background.effects]
        self._test(effects, "background")
        pairs = sorted(
            (members for members in self.found if len(members) == 2),
            key=lambda members: self.data.name_ranks[list(members)].tolist(),
        )
        rough = screen_pairs(background.data, background.model.scores, pairs).round(3)
        best = [pairs[i] for i in np.argsort(rough, kind="stable")[: RUNNERS_UP[2]]]
        return [self.found[members] for members in (*effects, *best)]

    def _test_best(self, sets: list[list[int]], title: str) -> None:
        """Go down a list for as long as its sets are associated with the outcome."""
        for start in range(0, len(sets), BATCH):
            self._test(batch := sets[start : start + BATCH], title)
            if all(self.found[tuple(members)].evidence == "none" for members in batch):
                break

    def shortlist(self) -> list[Candidate]:
        def by(test: str, rows: Iterable[Candidate]) -> list[Candidate]:
            ranks = self.data.name_ranks
            return sorted(
                rows,
                key=lambda c: (
                    getattr(c, test) + self._tests(len(c.members)),
                    ranks[list(c.members)].tolist(),
                ),
            )

        found = self.found.values()
        passing = [c for c in found if c.evidence != "none"]
        interactions = _varied(by("interaction", (c for c in found if c.evidence == "interaction")))
        singles = by("joint", (c for c in passing if len(c.members) == 1))
        sets = by("joint", (c for c in passing if c.evidence == "association" and c.members[1:]))
        sets = _varied(_adding(sets, passing))
        self.crowded = len(interactions) > REFITS
        chosen = [self.found[column,] for column in self.selected]
        chosen += interactions[:REFITS] + singles[:REFITS] + sets[: REFITS // 4]
        for order, count in RUNNERS_UP.items():
            rest = (c for c in found if len(c.members) == order and self._could_change(c))
            chosen += by("joint" if order == 1 else "interaction", rest)[:count]
        return list({c.members: c for c in chosen}.values())

    def _could_change(self, c: Candidate) -> bool:
        """Covariates may give a set a verdict, or tip an associated pair into an interaction."""
        near = len(c.members) == 2 and c.interaction + self._tests(2) <= 0
        return c.evidence == "none" or (c.evidence == "association" and near)


def _varied(ranked: list[Candidate]) -> list[Candidate]:
    """Sets with a new member come first, then those with a member seen once, and so on."""
    seen, turns = Counter[int](), {}
    for candidate in ranked:
        turns[candidate] = min(seen[member] for member in candidate.members)
        seen.update(candidate.members)
    return sorted(ranked, key=turns.__getitem__)


def _adding(sets: list[Candidate], passing: list[Candidate]) -> list[Candidate]:
    """The associations that beat each of their parts, and have a member in no smaller one."""
    smallest: dict[int, int] = {}
    for candidate in sorted(passing, key=lambda c: -len(c.members)):
        smallest |= dict.fromkeys(candidate.members, len(candidate.members))
    joint = {frozenset(c.members): c.joint for c in passing}

    def adds(c: Candidate) -> bool:
        parts = (p for size in range(1, len(c.members)) for p in combinations(c.members, size))
        new = any(smallest[member] == len(c.members) for member in c.members)
        return new and all(c.joint < joint.get(frozenset(part), 0) for part in parts)

    return list(filter(adds, sets))
