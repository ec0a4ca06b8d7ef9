"""Which searches a study runs. The plan follows from the variables, the sample and the budget.

Costs are seconds on the engine's reference core. They come from its cost model, never from a
clock, so a budget gives the same plan on every machine.
"""

import bisect
import math
from dataclasses import dataclass

import numpy as np

from pyepi import limits
from pyepi.data.dataset import Dataset
from pyepi.data.outcomes import Measurements
from pyepi.data.variables import Index
from pyepi.data.views import View
from pyepi.engine.costs import Costs
from pyepi.engine.cpu import CpuBackend
from pyepi.engine.layout import arrange
from pyepi.engine.space import Space
from pyepi.errors import InputError
from pyepi.inference.background import Background
from pyepi.inference.screen import MOST_CLASSES
from pyepi.report.wording import NOUNS, listed
from pyepi.result import Columns
from pyepi.runtime.progress import amount, duration
from pyepi.stats.regression import MAX_PARAMETERS
from pyepi.study.shares import Shares

BUDGET, LARGEST_DEFAULT = 10, 60  # core-minutes. The default grows if that covers all pairs
TIME_SHARES = {2: 0.7, 3: 0.15, 4: 0.02, 5: 0.01}
COOLING_SHARE, BEAM_SHARE = 0.02, 0.02
FILTERED = 0.05  # of its order's time, for a search that only sees what cooling kept
SAMPLES_PER_CELL = 5  # on average, in a table of three or more variables
LEADERS = 1000  # of the single variables: they seed the beams, and their pairs are scored jointly
COSTED = 500  # variables that stand for all in the cost model
PAIR_COST, BEAM_COST = 2, 8  # relative to a plain scan of as many pairs
GENOTYPIC_COST = 4  # of larger sets, relative to a plain scan of them
READING_SECONDS = 2e-9  # per genotype, for a pass over all the variables
COOLING_SECONDS, NEIGHBOR_SECONDS = 4e-11, 8e-8  # per pair of samples: by variable, and fixed
COOLING_ANCHORS = 1000  # samples whose neighbours cooling seeks
# The least memory: for each sample, with more for each thread and covariate; and for each variable.
SAMPLE_BYTES, THREAD_BYTES, COVARIATE_BYTES, VARIABLE_BYTES = 2000, 500, 50, 500
COOLED_GENOTYPES = 1_000_000_000  # at most, as cooling holds them all: 250 MB


@dataclass(frozen=True)
class Step:
    search: str
    order: int
    variables: int  # how many it takes: of all, of the best single ones, or of those cooled
    sets: int
    seconds: float
    description: str


@dataclass(frozen=True)
class Plan:
    steps: list[Step]
    eligible: dict[int, Index]  # the columns that can be in a set of each size
    budget: float  # in core-minutes
    gaps: list[str]  # what the plan could miss, and the remedy
    shares: Shares
    adjusted: bool  # the background holds something, so no set is tested by its own table
    products: tuple[bool, ...]  # a set's tests: is each of its product, or of its trend?
    exposures: tuple[str, ...]  # if there are any, only their pairs are searched

    def columns(self) -> Columns:
        return {name: [vars(step)[name] for step in self.steps] for name in vars(self.steps[0])}

    def describe(self, threads: int) -> str:
        total = duration(sum(step.seconds for step in self.steps) / speed(threads))
        head = f"Plan: {total} on {threads} thread{'s' * (threads > 1)}, then the follow-up."
        lines = [f"  {i}. {step.description}" for i, step in enumerate(self.steps, 1)]
        return "\n".join([head, *lines])


def speed(threads: int) -> float:
    """How many reference cores this machine is worth."""
    return threads / CpuBackend.slowdown()


def check_room(data: Dataset, threads: int) -> None:
    """Refuse a study for which there is not even the memory to work a block at a time."""
    table = data.annotations.covariates
    each_sample = SAMPLE_BYTES + THREAD_BYTES * threads
    each_sample += 0 if table is None else COVARIATE_BYTES * table.shape[1]
    size = each_sample * data.n_samples + VARIABLE_BYTES * data.n_variables
    what = f"A study of {data.n_variables:,} variables in {data.n_samples:,} samples"
    remedy = "Use fewer threads or covariates"
    limits.check_room(size, what, remedy, View.of(data.bits).store.cap)


def make_plan(data: Dataset, background: Background, budget: float | None, max_order: int) -> Plan:
    """Exhaustive as far as `budget` core-minutes go, and then by cooling and beams."""
    exposures = background.options.exposures
    planner = _Planner(data, background, budget, min(max_order, 2) if exposures else max_order)
    planner.singles()
    if 2 in planner.eligible and exposures:
        planner.exposures()
    elif 2 in planner.eligible:
        planner.pairs()
        planner.larger_sets()
    counts = {order: max(len(own), data.among) for order, own in planner.eligible.items()}
    equations = background.model.likelihood.equations
    return Plan(
        steps=planner.steps,
        eligible=planner.eligible,
        budget=planner.budget,
        gaps=planner.gaps,
        shares=Shares.of(data, counts, len(exposures), equations, planner.products),
        adjusted=planner.adjusted,
        products=planner.products,
        exposures=exposures,
    )


def _eligible(data: Dataset, max_order: int) -> dict[int, Index]:
    """For each size, the variables whose tables the samples can fill and a refit can take.

    A size is left out unless that is true of half of the variables.
    """
    cells = min(data.n_samples / SAMPLES_PER_CELL, MAX_PARAMETERS / data.n_classes)
    by_name = np.argsort(data.name_ranks)
    levels, columns, eligible = data.n_levels[by_name], by_name, {}
    for order in range(1, max_order + 1):
        fitting = by_name[(levels > 1) & ((levels**order <= cells) | (order <= 2))]
        if len(fitting) < len(columns):  # or else the sizes share one array
            columns = fitting
        if len(columns) >= max(order, np.count_nonzero(levels > 1) / 2):
            eligible[order] = columns
    return eligible


def _budget_for(order: int, seconds: float) -> int:
    """That gives the sets of this size so many seconds."""
    return math.ceil(seconds / TIME_SHARES[order] / 60)


def _spread(count: int, among: int) -> Index:
    return (2 * np.arange(count) + 1) * among // (2 * count)


def _typical(columns: Index) -> Index:
    return columns[_spread(min(len(columns), COSTED), len(columns))]


class _Planner:
    def __init__(
        self, data: Dataset, background: Background, budget: float | None, max_order: int
    ) -> None:
        self.background, structured = background, background.has_structure
        self.adjusted = bool(structured or background.effects or background.options.exposures)
        can_screen = background.model.likelihood.equations < MOST_CLASSES
        self.screens_larger = structured and can_screen  # sets of three and more
        # Of two variables with two levels each, the product is the only pattern.
        has_patterns = data.n_levels.max() > 2 or data.variables.measured
        self.products = (True, False) if has_patterns else (True,)
        if not can_screen:  # the classes are too many to sum residuals of
            self.products = (False,)
        self.data, self.max_order = data, max_order
        self.eligible = _eligible(data, max_order)
        self.steps: list[Step] = []
        self.gaps: list[str] = []
        self.layouts = {
            order: arrange(data, [_typical(columns)], data.outcome)
            for order, columns in self.eligible.items()
            if order > 1
        }
        self.budget = self.usual_budget() if budget is None else budget
        self.seconds = 60 * self.budget

    def usual_budget(self) -> float:
        if 2 not in self.eligible or self.background.options.exposures:
            return BUDGET
        needed = _budget_for(2, PAIR_COST * self.cost(2, len(self.eligible[2])))
        return needed if BUDGET < needed <= LARGEST_DEFAULT else BUDGET

    def cost(self, order: int, count: int) -> float:
        """Of every set of `order` among `count` typical variables."""
        layout = self.layouts[order]
        some = _spread(count, len(layout.column))
        boxes = Space([some[:0], some, some[:0]], range(order, order + 1)).boxes()
        factor = GENOTYPIC_COST if order > 2 and self.screens_larger else 1
        return Costs(layout, some).work(boxes) * factor

    def add(self, search: str, order: int, count: int, sets: int, cost: float, text: str) -> None:
        self.steps.append(Step(search, order, count, sets, cost, text))

    def singles(self) -> None:
        count = len(self.eligible[1])
        cost = READING_SECONDS * count * self.data.n_samples / 2
        self.add("singles", 1, count, count, cost, f"Test each of {count:,} variables alone.")
        self.add("blanket", 1, count, 0, cost, "Select independent main effects by DASSO-MB.")

    def pairs(self) -> None:
        count = len(self.eligible[2])
        every, whole = math.comb(count, 2), PAIR_COST * self.cost(2, count)
        share = TIME_SHARES[2] * self.seconds / whole
        first = count if share >= 1 else max(1, int(count * (1 - math.sqrt(1 - share))))
        sets = every - math.comb(count - first, 2)
        search, how = "adjusted", "against the background"
        if self.products == (False,):
            search, how = "boost", "(BOOST)"
        text = f"Test all pairs for interaction {how}: {amount(sets)}."
        if sets < every:
            which = "strongest variables"
            if isinstance(self.background.data.outcome, Measurements):
                which = "variables that most change the outcome or its variance"
            text = (
                f"Test the {first:,} {which} against all others for interaction {how}: "
                f"{amount(sets)} pairs, {100 * sets / every:.2g}% of all."
            )
            self.gap(2, whole, "a pair of which neither member has an effect of its own")
        self.add(search, 2, first, sets, whole * sets / every, text)
        first = min(count, LEADERS)
        which = "all pairs" if first == count else f"the pairs of the {first:,} strongest variables"
        text = f"Test {which} for a joint effect (G²)."
        self.add("joint", 2, first, math.comb(first, 2), self.cost(2, first), text)

    def exposures(self) -> None:
        if self.products == (False,):
            raise InputError(f"Exposures take up to {MOST_CLASSES} classes. Merge some of them.")
        names, count = self.background.options.exposures, len(self.eligible[2])
        sets = math.comb(count, 2) - math.comb(count - len(names), 2)
        text = f"Test {listed(names)} against every variable for interaction: {amount(sets)} pairs."
        cost = READING_SECONDS * sets * self.data.n_samples
        self.add("exposures", 2, len(names), sets, cost, text)

    @property
    def larger_search(self) -> tuple[str, str]:
        """The step for sets of three and more, and its name in words."""
        if self.screens_larger:
            return "genotypic", "against the background"
        return "igain", "(Exhaustive-IGain)"

    def larger_sets(self) -> None:
        filtered, (search, how) = [], self.larger_search
        for order in (order for order in self.eligible if order > 2):
            count = len(self.eligible[order])
            whole, allowed = self.cost(order, count), TIME_SHARES[order] * self.seconds
            if whole > allowed:
                filtered.append(order)
                if order == 3:
                    self.gap(3, whole, "a triple of which no part has an effect of its own")
                continue
            sets, few = math.comb(count, order), count < len(self.eligible[1])
            among = f" of the {count:,} variables with few enough levels" * few
            text = f"Search all {NOUNS[order]}{among} {how}: {amount(sets)}."
            self.add(search, order, count, sets, whole, text)
        if filtered:
            self.cooling(filtered)
            self.beams(filtered[-1])
        if (largest := max(self.eligible)) < min(self.max_order, len(self.eligible[1])):
            self.gaps.append(
                f"Sets of more than {largest} variables were not searched: "
                f"{self.data.n_samples:,} samples are too few for their tables."
            )

    def cooling(self, orders: list[int]) -> None:
        pairs = min(self.data.n_samples, COOLING_ANCHORS) * self.data.n_samples
        count = int((COOLING_SHARE * self.seconds / pairs - NEIGHBOR_SECONDS) / COOLING_SECONDS)
        count = min(count, len(self.eligible[orders[0]]), COOLED_GENOTYPES // self.data.n_samples)
        cools = count >= min(len(self.eligible[orders[0]]), 100)
        if cools:
            which = "all" if count == len(self.eligible[orders[0]]) else "the strongest"
            cost = pairs * (NEIGHBOR_SECONDS + COOLING_SECONDS * count)
            text = f"Rank {which} {count:,} variables by evaporative cooling."
            self.add("cooling", orders[0], count, 0, cost, text)
        for order in orders:
            most = min(len(self.eligible[order]), count if cools else LEADERS)
            kept = self.affordable(order, most, FILTERED * TIME_SHARES[order] * self.seconds)
            sets, which = math.comb(kept, order), "best ranked" if cools else "strongest"
            text = f"Search the {NOUNS[order]} of the {kept:,} {which} variables: {amount(sets)}."
            self.add(self.larger_search[0], order, kept, sets, self.cost(order, kept), text)

    def affordable(self, order: int, most: int, seconds: float) -> int:
        more = range(order + 1, most + 1)
        return order + bisect.bisect(more, seconds, key=lambda count: self.cost(order, count))

    def beams(self, order: int) -> None:
        count = len(self.eligible[order])
        each = BEAM_COST * 3 ** (order - 3) * 2 * self.cost(2, count) / count
        seeds = max(1, min(count, LEADERS, int(BEAM_SHARE * self.seconds / each)))
        text = f"Grow sets of up to {order} from the {seeds:,} strongest variables (MBS-IGain)."
        self.add("beams", order, seeds, 0, seeds * each, text)

    def gap(self, order: int, whole: float, missed: str) -> None:
        needed = _budget_for(order, whole)
        self.gaps.append(
            f"Not all {NOUNS[order]} were searched, so {missed} could be missed. "
            f"A budget of {amount(needed)} core-minute{'s' * (needed > 1)} covers them all."
        )
