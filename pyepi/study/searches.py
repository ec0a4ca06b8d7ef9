"""Runs the steps of a plan, and picks the hits that deserve a refit.

A top list can fill up with one signal: a strong variable beside every bystander, or every proxy of
one pair. So pairs are ranked by their interaction alone, larger sets must pass Exhaustive-IGain's
rule, each strong variable gets a list of its own, and sets with new members are refitted first.
"""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pyepi import limits
from pyepi.data.dataset import Dataset
from pyepi.data.outcomes import Classes, Measurements
from pyepi.data.variables import Index
from pyepi.engine.reducers import Found, Top, TopOfBlocks
from pyepi.engine.search import Run, search
from pyepi.engine.space import Space
from pyepi.engine.statistics import Statistic
from pyepi.engine.statistics.tables import Boost, GSquared, IGain
from pyepi.genetics.blocks import blocks_of_ld
from pyepi.inference import residual_classes
from pyepi.inference.background import Background
from pyepi.inference.evidence import ranked_sets
from pyepi.inference.screen import Screen
from pyepi.inference.screening import screen_variances
from pyepi.inference.verdict import LEVEL, SetTest
from pyepi.journal import Arrays, digest, remembered
from pyepi.methods.selectors.dasso_mb import dasso_mb
from pyepi.methods.selectors.evaporative_cooling import evaporative_cooling
from pyepi.methods.sets.mbs_igain import mbs_igain
from pyepi.result import Columns
from pyepi.runtime.progress import is_shown
from pyepi.stats.priors import Prior, cell_prior
from pyepi.study.candidates import RUNNERS_UP, Candidate, Candidates
from pyepi.study.checkpoint import StudyCheckpoint
from pyepi.study.plan import COOLING_ANCHORS, Plan, Step
from pyepi.study.shares import ANCHORED_VARIABLES
from pyepi.study.singles import single_tests

LIST, OWN_LIST = 2000, 20  # sets kept by a search, and by that of one strong variable
LARGER_LIST = 300  # of an adjusted search of three or more, whose scores cost more
OF_BLOCKS = 4  # places on a list, for the sets of one combination of blocks of LD
BATCH = 20  # sets that are tested before it is clear if the rest of a list can matter
STRONG = 8  # variables that get a list of their own
MANY_VARIABLES = 50_000  # from here on, a step frees much memory
IGAIN = "Exhaustive-IGain"
TITLES = {True: "additive scan", False: "genotypic scan"}


def with_classes(data: Dataset, background: Background) -> Dataset:
    """What the count-based steps search."""
    return data if isinstance(data.outcome, Classes) else residual_classes.of_background(background)


class Where(NamedTuple):
    """Where a study's searches run, and where they are saved."""

    checkpoint: StudyCheckpoint | None = None
    shard: tuple[int, int] | None = None
    client: Any = None


def run_searches(data: Dataset, background: Background, plan: Plan, where: Where) -> "Searches":
    """Take every step of the plan. The data is `with_classes`."""
    searches = Searches(data, background, plan, where)
    for step in plan.steps:
        if not (where.shard and step.search == "beams"):  # nothing of them is shared out
            searches.take(step, background.options.progress)
    return searches


class Searches:
    """Has a method for each kind of step. They gather `candidates`, and `details` of the study."""

    def __init__(self, data: Dataset, background: Background, plan: Plan, where: Where) -> None:
        self.data, self.background, self.plan, self.where = data, background, plan, where
        self.step, self.searched = plan.steps[0], 0  # at hand, and how many searches it has made
        self.seed, self.threads = background.options.seed, background.threads
        self.progress = False  # of the step at hand
        self.candidates = Candidates(data, plan, background)
        self.details: dict[str, Columns] = {}
        # Columns, which the first steps find for the later ones.
        none: Index = np.empty(0, np.intp)
        self.strongest = none  # all, by their own effect
        self.passing = none  # those whose own effect is significant
        self.strong = none  # those that get a list of their own
        self.ranking = none  # by cooling if it ran, or else as `strongest`
        self.selected: list[int] = []  # by DASSO-MB

    @cached_property
    def block(self) -> Index:
        return blocks_of_ld(self.background.data)

    def take(self, step: Step, progress: bool | None) -> None:
        """Run the next step of the plan."""
        kinds = {
            "singles": self.singles,
            "blanket": self.blanket,
            "boost": self.boost,
            "adjusted": self.adjusted,
            "exposures": self.exposures,
            "genotypic": self.genotypic,
            "joint": self.joint,
            "cooling": self.cooling,
            "igain": self.igain,
            "beams": self.beams,
        }
        self.step, self.searched = step, 0
        self.progress = is_shown(progress) and step.seconds > 1
        kinds[step.search](step)
        if self.data.n_variables > MANY_VARIABLES:
            limits.give_back()

    def singles(self, step: Step) -> None:
        columns, shares = self.plan.eligible[1], self.plan.shares
        singles = single_tests(self.data, self.background, columns, self._prior(1))
        products = self.plan.products
        log_p = np.array([singles.trend if product else singles.general for product in products])
        log_tests = [shares.usual(shares.kind_of(1, product)) for product in products]
        adjusted = (log_p.T + log_tests).round(6)
        best, better = np.argsort(adjusted.min(axis=1), kind="stable"), adjusted.argmin(axis=1)
        self.strongest = self.ranking = columns[best]
        self.details["singles"], least = singles.table, adjusted.min(axis=1)[best]
        self.passing = self.strongest[least <= math.log(LEVEL)]
        self.candidates.shares = shares.anchored(self.strongest, least)
        for place in best[: min(len(self.passing) + RUNNERS_UP[1], LIST)].tolist():
            blank = shares.untested((columns.item(place),), products[better[place]])
            test = SetTest(log_p=log_p[better[place], place])
            self.candidates.add(replace(blank, joint=test), "single scan")

    def blanket(self, step: Step) -> None:
        result = dasso_mb(self.data, threads=self.threads, progress=self.progress)
        self.details["blanket"] = result.columns
        self.selected = self.data.index(result.selected).tolist()
        self.candidates.test([[column] for column in self.selected], "DASSO-MB")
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
            self.candidates.test(self._search(2, boost, some, others, Top(LIST)), "BOOST")

    def adjusted(self, step: Step) -> None:
        first, rest = np.split(self._first_partners(step), [step.variables])
        self._screen(2, first, rest)
        if len(self.strongest) > LIST:  # the anchors' threshold may then lie below that list
            first, rest = np.split(self.strongest, [ANCHORED_VARIABLES])
            self._screen(2, first, rest, OWN_LIST)

    def exposures(self, step: Step) -> None:
        first = self.data.index(self.plan.exposures)
        self._screen(2, first, np.setdiff1d(self.strongest, first))

    def genotypic(self, step: Step) -> None:
        columns = self._columns_of(step)
        self._screen(step.order, columns, columns[:0], LARGER_LIST)
        self._own_lists(step.order, columns[~np.isin(columns, self.strong)])

    def _first_partners(self, step: Step) -> Index:
        """All the variables, in the order to give them partners.

        An interaction makes the variance of a measurement differ between a member's levels. So the
        strongest variables take turns with those that change the variance most.
        """
        data, columns = self.background.data, self.strongest
        if step.variables == len(columns) or not isinstance(data.outcome, Measurements):
            return columns
        log_p = screen_variances(data, self.background.model.scores, columns, self.threads)
        by_variance = np.argsort(np.argsort(log_p.round(3), kind="stable"))
        return columns[np.argsort(np.minimum(by_variance, range(len(columns))), kind="stable")]

    def _screen(self, order: int, first: Index, rest: Index, limit: int = LIST) -> None:
        """An adjusted search of the sets that `_search` would take."""
        products = self.plan.products if order == 2 else (False,)
        apart = bool(self.data.variables.measured)  # a product is screened in finer bins
        space = Space([first[:0], first, rest], range(order, order + 1))
        by_name = np.argsort(self.data.name_ranks)
        for together in [(product,) for product in products] if apart else [products]:
            screen = Screen(self.background, together)
            cutoff = screen.first_cutoff(limit, max(space.n_sets, 1), order)
            top = TopOfBlocks(limit, cutoff, block=self.block[by_name], each=OF_BLOCKS)
            found = self._run(screen.data, space, screen.statistic, top, screen.digest)
            for which, product in enumerate(together):
                sets = by_name[found.sets[found.lists == which]]
                self.candidates.rate(sets, TITLES[product], screen.rater(product), OWN_LIST)

    def joint(self, step: Step) -> None:
        weak = self.strongest[len(self.passing) :][: step.variables]
        sets = self._search(2, GSquared(self._prior(2)), weak, weak[:0], Top(OWN_LIST))
        self._test_best(sets, "joint scan")
        self._own_lists(2, weak)

    def cooling(self, step: Step) -> None:
        columns = self._best(self.strongest, step)
        names = ("step", "remaining", "temperature", "accuracy")

        def cool() -> Arrays:
            result = evaporative_cooling(
                self._only(columns),
                keep=min(10, len(columns) - 1),
                batch=0.15,
                anchors=COOLING_ANCHORS,
                seed=self.seed,
                threads=self.threads,
                progress=self.progress,
            )
            trace = result.details["trace"]
            rows = np.unique(trace["step"], return_index=True)[1]
            ranking = self.data.index([*result.selected, *trace["variable"][::-1]])
            return [ranking, *(np.asarray(trace[name])[rows] for name in names)]

        self.ranking, *curve = remembered(cool, "cooling", self.data, columns)
        self.details["cooling"] = dict(zip(names, curve, strict=True))

    def igain(self, step: Step) -> None:
        columns = self._columns_of(step)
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
        self.candidates.test(
            [self.data.index(s).tolist() for s in result.columns["variables"]], "MBS-IGain"
        )

    def _only(self, columns: Index) -> Dataset:
        whole = len(columns) == self.data.n_variables
        return self.data if whole else self.data.take(columns=columns)

    def _best(self, ranking: Index, step: Step) -> Index:
        return ranking[np.isin(ranking, self.plan.eligible[step.order])][: step.variables]

    def _columns_of(self, step: Step) -> Index:
        whole = step.variables == len(self.plan.eligible[step.order])
        return self._best(self.strongest if whole else self.ranking, step)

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
        return ranked_sets(self.data, self._run(self.data, space, statistic, top))[1]

    def _run(
        self, data: Dataset, space: Space, statistic: Statistic, top: Top, residuals: str = ""
    ) -> Found:
        """One search of the engine. `residuals` is the digest of any that the statistic sums."""
        checkpoint, shard, client = self.where
        is_main = top.limit != OWN_LIST
        run = Run(self.threads, self.progress and is_main, client if is_main else None, shard=shard)
        if checkpoint is None:
            return search(data, space, statistic, top, run).found
        self.searched += 1
        which = self.step.search, self.step.order, self.searched, type(statistic).__name__
        key = digest(*which, top.limit, data, *map(np.sort, space.parts), residuals)
        return checkpoint.search(key, data, space, statistic, top, run)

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
            self.candidates.test(self._search(order, g2, first, weak, Top(OWN_LIST)), "joint scan")
            if order > 2:
                # The strong member's own score, on rows that may be fewer by the share `lost`.
                lost = np.sort(data.n_missing[others])[1 - order :].sum() / data.n_samples
                floor = max(igain.alone[strong[place]], 0.0) * max(0.9 - lost, 0.0)
                self.candidates.test(
                    self._search(order, igain, first, others, Top(OWN_LIST, floor)), IGAIN
                )

    def _test_best(self, sets: list[list[int]], title: str) -> None:
        """Go down a list for as long as its sets are associated with the outcome."""
        for start in range(0, len(sets), BATCH):
            self.candidates.test(batch := sets[start : start + BATCH], title)
            if all(self.candidates.found[tuple(members)].evidence == "none" for members in batch):
                break

    def shortlist(self) -> list[Candidate]:
        """What deserves a refit. The background's own main effects always do."""
        effects = [term.members[0] for term in self.background.effects]
        self.candidates.test([[column] for column in effects], "background")
        return self.candidates.shortlist([*self.selected, *effects], self.block)
