"""The steps that DASSO-MB and IAMB share, in their search for the target's Markov blanket."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import pyepi
from pyepi.data.dataset import Dataset
from pyepi.errors import check_between, check_count
from pyepi.methods.selectors.independence import ConditionalTests, Group, columns_of
from pyepi.result import Columns, Selection, format_p, provenance
from pyepi.runtime.pool import thread_count
from pyepi.runtime.progress import progress_bar
from pyepi.stats.conditional import G2, Floats, surprise
from pyepi.stats.tails import log_chi2_tail

SHORTLIST = 32  # candidates per forward step that get the full test, after a screen of all
TREND_SHORTLIST = 8  # and so many more for their trends
TREND_SHARE = 0.5  # of a level. G² has the rest, or all of it where there is no trend to test
AHEAD_SHARE = 0.1  # of the first step's level, for the pair that looking ahead finds
PAIRS = 200  # pairs from the exhaustive scan that are offered to the forward step


@dataclass(frozen=True)
class BlanketOptions:
    """The options that decide the result. `dasso_mb` describes them."""

    level: float
    prune_level: float
    max_order: int
    paper: bool

    @classmethod
    def of(
        cls, level: float | None, prune_level: float, max_order: int, paper: bool
    ) -> "BlanketOptions":
        """Checked, and with the default level."""
        if level is None:
            level = 0.01 if paper else 0.05
        check_between("level", level, 1e-300, 1)
        check_between("prune_level", prune_level, 1e-300, 1)
        check_count("max_order", max_order, 1, 2)
        return cls(level, prune_level, max_order, paper)


class Decision(NamedTuple):
    """A test and what came of it."""

    variables: Group
    given: Group
    test: G2
    log_trend: float
    log_adjusted: float = math.nan
    action: str = ""
    reason: str = ""

    @property
    def log_p(self) -> float:
        """Of G² and the trend together, by Bonferroni."""
        if math.isnan(self.log_trend):
            return self.test.log_p
        general = self.test.log_p - math.log(1 - TREND_SHARE)
        return min(general, self.log_trend - math.log(TREND_SHARE))


class Blanket:
    """The blanket so far, and the two moves that change it."""

    def __init__(
        self, data: Dataset, options: BlanketOptions, threads: int | None, progress: bool | None
    ) -> None:
        self.data, self.options = data, options
        self.threads, self.progress = thread_count(threads), progress
        if self.threads > 1:
            data.hash_ahead()
        self.log_level = math.log(options.level)
        self.tests = ConditionalTests(data, options.paper)
        self.members: list[int] = []  # in order of admission
        self.partners: dict[int, int] = {}  # pruning tests a member only beside its partner
        self.tried: dict[Group, list[Group]] = defaultdict(list)  # admitted from each blanket
        self.screened: tuple[Group, Floats, Floats] | None = None
        self.trace: list[Decision] = []
        self.pairs: list[Group] = []  # candidates, beside the single variables

    def find_pairs(self) -> None:
        """Make the best pairs candidates too, if the options ask for pairs."""
        if self.options.max_order == 2:
            self.pairs = self._scan_pairs()

    def forward(self) -> bool:
        """Admit the best candidate, if it depends on the target given the blanket."""
        given = self.tests.by_name(self.members)
        tried = self.tried[given]
        if self.options.paper and tried:
            earlier = next(s for s in self.trace if s.action == "admit" and s.given == given)
            self.trace.append(earlier._replace(action="stop", reason="this step was taken before"))
            return False
        offers = [*self._singles(given, tried), *self._pairs(self.pairs, given, tried)]
        if not offers:
            return False
        best = self._best(offers)
        if best.log_adjusted >= self.log_level and self._may_look_ahead(given):
            ahead = [best.variables + each.variables for each in self._singles(best.variables, [])]
            best = self._best([best, *self._pairs(map(self.tests.by_name, ahead), given, tried)])
        if best.log_adjusted >= self.log_level:
            reason = "the best candidate left is not significant"
            self.trace.append(best._replace(action="stop", reason=reason))
            return False
        self.trace.append(best._replace(action="admit", reason="the best candidate is significant"))
        tried.append(best.variables)
        if self.options.max_order == 2 or len(best.variables) == 2:
            self._find_partners(best.variables)
        self.members += best.variables
        return True

    def prune(self, max_subset: int | None) -> None:
        """Remove each member that some subset of the others makes independent.

        The newest goes first, so that noise which has just got in cannot evict a true member.
        """
        log_level = math.log(self.options.prune_level)
        for member in self.members[::-1]:
            for given in self._subsets(member, max_subset):
                if self.tests.test((member,), given).log_p < log_level + math.log(1 - TREND_SHARE):
                    continue  # G² keeps it, whatever its trend
                tested = self._test((member,), given)
                if tested.log_p > log_level:
                    reason = "independent of the target given these members"
                    self.trace.append(tested._replace(action="prune", reason=reason))
                    self.members.remove(member)
                    self.partners = {a: b for a, b in self.partners.items() if member not in (a, b)}
                    break

    def _subsets(self, member: int, max_subset: int | None) -> Iterator[Group]:
        others = self.tests.by_name([v for v in self.members if v != member])
        partner = self.partners.get(member)
        for size in range(1, len(others) + 1):
            if max_subset is None or size <= max_subset or size == len(others):
                subsets = itertools.combinations(others, size)
                yield from (given for given in subsets if partner is None or partner in given)

    def _test(self, variables: Group, given: Sequence[int]) -> Decision:
        test, log_trend = self.tests.test(variables, given), self.tests.trend(variables, given)
        return Decision(variables, tuple(given), test, log_trend)

    def _offer(self, variables: Group, given: Group) -> Decision:
        """With Bonferroni over all sets of this size, and the level shared between the sizes."""
        tested, size = self._test(variables, given), len(variables)
        if self.options.paper:
            return tested._replace(log_adjusted=tested.log_p)
        share = 1 / self.options.max_order
        if self._may_look_ahead(given):
            share = AHEAD_SHARE if size == 2 else 1 - AHEAD_SHARE
        sets = math.comb(self.data.n_variables, size)
        return tested._replace(log_adjusted=tested.log_p + math.log(sets / share))

    def _best(self, offers: list[Decision]) -> Decision:
        return min(offers, key=lambda o: (_rounded(o.log_adjusted), self.tests.names(o.variables)))

    def _may_look_ahead(self, given: Group) -> bool:
        """Where no variable gets in alone, may the best be offered with the best given it?

        Two that interact are often each too weak to go first. It takes one more pass over the data.
        """
        return not given and not self.options.paper and self.options.max_order == 1

    def _screen(self, given: Group) -> tuple[Floats, Floats]:
        """How promising each variable is by G², and by its trend.

        A blanket that comes straight back is not recounted.
        """
        if self.screened is None or self.screened[0] != given:
            title = f"Testing every variable given {len(given)}"
            with progress_bar(self.progress, title, self.data.n_variables) as advance:
                g2, mean, trends = self.tests.screen_with_trends(given, self.threads, advance)
            general = g2 if self.options.paper else surprise(g2, mean)
            # A rare level inflates the χ² of a trend, whose deviance can be no more than G².
            self.screened = given, general, np.minimum(trends, g2)
        return self.screened[1:]

    def _singles(self, given: Group, tried: list[Group]) -> Iterator[Decision]:
        """The best by G², and the best by trend."""
        general, trends = self._screen(given)
        barred = [*given, *(group[0] for group in tried if len(group) == 1)]
        shortlist = self._shortlist(general, 1 if self.options.paper else SHORTLIST, barred)
        by_g2 = {v: self.tests.test((v,), given).log_p for v in shortlist}
        shortlist = self._shortlist(trends, TREND_SHORTLIST, barred) if trends.any() else []
        by_trend = {v: self.tests.trend((v,), given) for v in shortlist}
        names = self.data.names
        for log_p in (by_g2, by_trend):
            ranked = sorted(
                (_rounded(p), names[v], v) for v, p in log_p.items() if not math.isnan(p)
            )
            yield from (self._offer((v,), given) for *_, v in ranked[:1])

    def _shortlist(self, promise: Floats, size: int, barred: list[int]) -> list[int]:
        scores, size = promise.round(6), min(size, len(promise))
        scores[barred] = -np.inf
        best = np.flatnonzero((scores >= np.partition(scores, -size)[-size]) & (scores > -np.inf))
        return sorted(best.tolist(), key=lambda v: (-scores[v], self.data.names[v]))[:size]

    def _scan_pairs(self) -> list[Group]:
        """The best pairs of variables too weak to be admitted alone; the strong would fill it."""
        g2, mean, trends = self.tests.screen_with_trends((), self.threads, lambda _: None)
        share = np.where(trends > 0, 1 - TREND_SHARE, 1)
        alone = log_chi2_tail(g2, mean) + np.log(2 * self.data.n_variables / share)
        weak = self.tests.names(np.flatnonzero(alone >= self.log_level).tolist())
        if len(weak) < 2:
            return []
        found = pyepi.scan(
            self.data,
            order=2,
            statistic="bdeu",  # unlike G², it does not favour many levels
            top=PAIRS,
            variables=list(weak),
            background=False,
            threads=self.threads,
            progress=self.progress,
        )
        return [self.tests.by_name(self.data.index(p).tolist()) for p in found.columns["variables"]]

    def _pairs(
        self, pairs: Iterable[Group], given: Group, tried: list[Group]
    ) -> Iterator[Decision]:
        """A pair must pass as a whole, and each half given the other, or noise would ride along."""
        for pair in pairs:
            if pair not in tried and not set(pair) & set(given):
                offer = self._offer(pair, given)
                if offer.log_adjusted < self.log_level:
                    halves = (self._offer((a,), (*given, b)) for a, b in (pair, pair[::-1]))
                    weakest = max(each.log_adjusted for each in (offer, *halves))
                    offer = offer._replace(log_adjusted=weakest)
                yield offer

    def _find_partners(self, admitted: Group) -> None:
        """A newcomer's partner is its other half, or the member without which it shows nothing."""
        if len(admitted) == 2:
            self.partners |= dict(zip(admitted, admitted[::-1], strict=True))
        elif self._offer(admitted, ()).log_adjusted >= self.log_level:
            beside = {v: self._offer(admitted, (v,)).log_adjusted for v in self.members}
            best = min(beside, key=lambda v: _rounded(beside[v]))
            if beside[best] < self.log_level:
                self.partners[admitted[0]] = best

    def result(self, method: str, title: str, **options: int | None) -> Selection:
        names = self.data.names
        tested = {v: self._test((v,), [u for u in self.members if u != v]) for v in self.members}
        members = sorted(tested, key=lambda v: (_rounded(tested[v].test.log_p), names[v]))
        admissions = {v: s for s in self.trace if s.action == "admit" for v in s.variables}
        selected = [names[v] for v in members]
        columns: Columns = {
            "variable": selected,
            "score": np.array([abs(tested[v].test.log_p) / math.log(10) for v in members]),
        }
        admitted = np.minimum([admissions[v].log_adjusted for v in members], 0.0)
        return Selection(
            columns | _columns([tested[v] for v in members], p_admitted=admitted),
            self._summary(title),
            provenance(method, self.data, **vars(self.options), **options),
            printed=("variable", "score", "n", "g2", "df", "p", "p_trend", "p_admitted"),
            details={"trace": self._trace_columns()},
            selected=selected,
        )

    def _trace_columns(self) -> Columns:
        steps, names = self.trace, self.tests.names
        columns: Columns = {
            "step": np.cumsum([step.action != "prune" for step in steps]),
            "action": [step.action for step in steps],
            "variables": [names(step.variables) for step in steps],
            "given": [names(step.given) for step in steps],
        }
        adjusted = np.minimum([step.log_adjusted for step in steps], 0.0)
        columns |= _columns(steps, p_adjusted=adjusted)
        return columns | {"reason": [step.reason for step in steps]}

    def _summary(self, title: str) -> str:
        rule = (
            "for each test, uncorrected" if self.options.paper else "that allows for all candidates"
        )
        lines = [
            f"{title} selected {len(self.members) or 'none'} of {self.data.n_variables:,} "
            f"variables, at a level of {self.options.level:g} {rule}."
        ]
        pruned = [s.variables[0] for s in self.trace if s.action == "prune"]
        if gone := self.tests.names([v for v in dict.fromkeys(pruned) if v not in self.members]):
            lines.append(
                f"Admitted, then pruned: {', '.join(gone[:8])}{', ...' * (len(gone) > 8)}."
            )
        for step in self.trace:
            if step.action == "stop" and step.log_adjusted >= self.log_level:
                p = format_p(min(step.log_adjusted, 0) / math.log(10))
                best = " with ".join(self.tests.names(step.variables))
                lines.append(f"The best candidate left was {best} (adjusted p = {p}).")
        if len(self.members) > 2 and self.tests.n_strata(self.members) * 50 > self.data.n_samples:
            lines.append(
                "The selected variables split the samples so finely that the test has lost "
                "power: more variables may matter."
            )
        if self.options.max_order == 1:
            lines.append("Pairs without main effects were not sought; a max order of 2 seeks them.")
        return "\n".join(lines)


def _columns(decisions: Sequence[Decision], **more_log_p: Floats) -> Columns:
    trends = np.array([each.log_trend for each in decisions])
    return columns_of([each.test for each in decisions], **more_log_p, p_trend=trends)


def _rounded(log_p: float) -> float:
    """So that rounding errors do not break a tie."""
    return round(log_p, 6)
