"""DASSO-MB (Han, Park and Chen 2010) and IAMB: searches for the target's Markov blanket."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator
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
PAIRS = 200  # pairs from the exhaustive scan that are offered to the forward step
MAX_SUBSET = 3


def dasso_mb(
    data: Dataset,
    *,
    level: float | None = None,
    prune_level: float = 0.01,
    max_order: int = 1,
    max_subset: int | None = None,
    paper: bool = False,
    threads: int | None = None,
    progress: bool | None = None,
) -> Selection:
    """Select a few variables, given which no other tells anything about the target.

    Each step admits the variable most associated with the target given those already in, and then
    prunes each member that is independent of the target given some non-empty subset of the others.

    Parameters
    ----------
    data : Dataset
    level : float, optional
        The chance that a step admits noise, allowing for all its candidates: 0.05 by default.
        With `paper`, the level of each test, uncorrected: 0.01 by default.
    prune_level : float
        A member is independent when its p-value is above this.
    max_order : {1, 2}
        With 2, every pair is scanned once and the best are candidates too. This finds pairs
        without main effects, in time that grows with the square of the number of variables.
    max_subset : int, optional
        Pruning tries subsets up to this size, and then all the other members together. By default
        3, and with `paper` every size.
    paper : bool
        Admit the largest G², and test it on the published degrees of freedom.
    threads, progress
        As everywhere in pyepi.

    Returns
    -------
    Selection
        A row for each selected variable, tested given all the others; `score` is −log10 p.
        `.trace` has each admission and pruning, with its test and its reason.

    References
    ----------
    Han, Park and Chen (2010). A Markov blanket-based method for detecting causal SNPs in GWAS.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.binomial(2, 0.3, size=(1000, 200))
    >>> y = rng.random(1000) < 0.2 + 0.2 * X[:, 7] + 0.15 * X[:, 42]
    >>> dasso_mb(Dataset(X, y)).selected
    ['X7', 'X42']
    """
    if max_subset is not None:
        check_count("max_subset", max_subset)
    elif not paper:
        max_subset = MAX_SUBSET
    search = _Search(data, level, prune_level, max_order, paper, threads, progress)
    while search.forward():
        search.prune(max_subset)
    return search.result("dasso_mb", "DASSO-MB", max_subset=max_subset)


def iamb(
    data: Dataset,
    *,
    level: float | None = None,
    prune_level: float = 0.01,
    max_order: int = 1,
    paper: bool = False,
    threads: int | None = None,
    progress: bool | None = None,
) -> Selection:
    """The forward steps of `dasso_mb`, then one pruning that conditions on all other members.

    Unlike DASSO-MB, it keeps a variable that matters only given another (a spouse, in a Bayesian
    network). The parameters and the result are those of `dasso_mb`.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> y, spouse, noise = rng.integers(2, size=(3, 500))
    >>> iamb(Dataset(np.c_[y + spouse, spouse, noise], y, ["child", "spouse", "noise"])).selected
    ['child', 'spouse']
    """
    search = _Search(data, level, prune_level, max_order, paper, threads, progress)
    while search.forward():
        pass
    search.prune(max_subset=0)
    return search.result("iamb", "IAMB")


class Step(NamedTuple):
    """A test and what came of it."""

    variables: Group
    given: Group
    test: G2
    log_adjusted: float = math.nan
    action: str = ""
    reason: str = ""


class _Search:
    """The blanket so far, and the two moves that change it."""

    def __init__(
        self,
        data: Dataset,
        level: float | None,
        prune_level: float,
        max_order: int,
        paper: bool,
        threads: int | None,
        progress: bool | None,
    ) -> None:
        self.level = (0.01 if paper else 0.05) if level is None else level
        check_between("level", self.level, 1e-300, 1)
        check_between("prune_level", prune_level, 1e-300, 1)
        check_count("max_order", max_order, 1, 2)
        self.data, self.paper, self.max_order = data, paper, max_order
        self.prune_level, self.threads, self.progress = prune_level, thread_count(threads), progress
        self.tests = ConditionalTests(data, paper)
        self.blanket: list[int] = []  # in order of admission
        self.partners: dict[int, int] = {}  # pruning tests a member only beside its partner
        self.tried: dict[Group, list[Group]] = defaultdict(list)  # admitted from each blanket
        self.screened: tuple[Group, Floats] | None = None
        self.trace: list[Step] = []
        self.pairs = self._scan_pairs() if max_order == 2 else []

    def forward(self) -> bool:
        """Admit the best candidate, if it depends on the target given the blanket."""
        given = self.tests.by_name(self.blanket)
        tried = self.tried[given]
        if self.paper and tried:
            earlier = next(s for s in self.trace if s.action == "admit" and s.given == given)
            self.trace.append(earlier._replace(action="stop", reason="this step was taken before"))
            return False
        offers = [*self._singles(given, tried), *self._pairs(given, tried)]
        if not offers:
            return False
        best = min(offers, key=lambda o: (_rounded(o.log_adjusted), self.tests.names(o.variables)))
        if best.log_adjusted >= math.log(self.level):
            reason = "the best candidate left is not significant"
            self.trace.append(best._replace(action="stop", reason=reason))
            return False
        self.trace.append(best._replace(action="admit", reason="the best candidate is significant"))
        tried.append(best.variables)
        if self.max_order == 2:
            self._find_partners(best.variables)
        self.blanket += best.variables
        return True

    def prune(self, max_subset: int | None) -> None:
        """Remove, oldest first, each member that some subset of the others makes independent."""
        for member in list(self.blanket):
            for given in self._subsets(member, max_subset):
                test = self.tests.test((member,), given)
                if test.log_p > math.log(self.prune_level):
                    reason = "independent of the target given these members"
                    self.trace.append(Step((member,), given, test, math.nan, "prune", reason))
                    self.blanket.remove(member)
                    self.partners = {a: b for a, b in self.partners.items() if member not in (a, b)}
                    break

    def _subsets(self, member: int, max_subset: int | None) -> Iterator[Group]:
        others = self.tests.by_name([v for v in self.blanket if v != member])
        partner = self.partners.get(member)
        for size in range(1, len(others) + 1):
            if max_subset is None or size <= max_subset or size == len(others):
                subsets = itertools.combinations(others, size)
                yield from (given for given in subsets if partner is None or partner in given)

    def _adjust(self, test: G2, order: int) -> float:
        """Bonferroni over all sets of this size, with the level shared between the sizes."""
        sets = 1 if self.paper else self.max_order * math.comb(self.data.n_variables, order)
        return test.log_p + math.log(sets)

    def _screen(self, given: Group) -> Floats:
        """How promising each variable is. A blanket that comes straight back is not recounted."""
        if self.screened is None or self.screened[0] != given:
            title = f"Testing every variable given {len(given)}"
            with progress_bar(self.progress, title, self.data.n_variables) as advance:
                g2, mean = self.tests.screen(given, self.threads, advance)
            self.screened = given, np.round(g2 if self.paper else surprise(g2, mean), 6)
        return self.screened[1]

    def _singles(self, given: Group, tried: list[Group]) -> Iterator[Step]:
        scores = self._screen(given).copy()
        scores[[*given, *(group[0] for group in tried if len(group) == 1)]] = -np.inf
        size = min(1 if self.paper else SHORTLIST, len(scores))
        best = np.flatnonzero((scores >= np.partition(scores, -size)[-size]) & (scores > -np.inf))
        for v in sorted(best.tolist(), key=lambda v: (-scores[v], self.data.names[v]))[:size]:
            test = self.tests.test((v,), given)
            yield Step((v,), given, test, self._adjust(test, 1))

    def _scan_pairs(self) -> list[Group]:
        """The best pairs of variables too weak to be admitted alone; the strong would fill it."""
        g2, mean = self.tests.screen((), self.threads, lambda _: None)
        alone = log_chi2_tail(g2, mean) + math.log(2 * self.data.n_variables)
        weak = self.tests.names(np.flatnonzero(alone >= math.log(self.level)).tolist())
        if len(weak) < 2:
            return []
        found = pyepi.scan(
            self.data,
            order=2,
            statistic="bdeu",  # unlike G², it does not favour many levels
            top=PAIRS,
            variables=list(weak),
            threads=self.threads,
            progress=self.progress,
        )
        return [self.tests.by_name(self.data.index(p).tolist()) for p in found.columns["variables"]]

    def _pairs(self, given: Group, tried: list[Group]) -> Iterator[Step]:
        """A pair must pass as a whole, and each half given the other, or noise would ride along."""
        for pair in self.pairs:
            if pair not in tried and not set(pair) & set(given):
                test = self.tests.test(pair, given)
                adjusted = self._adjust(test, 2)
                if adjusted < math.log(self.level):
                    halves = (self.tests.test((a,), (*given, b)) for a, b in (pair, pair[::-1]))
                    adjusted = max(adjusted, *(self._adjust(half, 1) for half in halves))
                yield Step(pair, given, test, adjusted)

    def _find_partners(self, admitted: Group) -> None:
        """A newcomer's partner is its other half, or the member without which it shows nothing."""
        if len(admitted) == 2:
            self.partners |= dict(zip(admitted, admitted[::-1], strict=True))
        elif self._adjust(self.tests.test(admitted, ()), 1) >= math.log(self.level):
            tests = {v: self.tests.test(admitted, (v,)) for v in self.blanket}
            best = min(tests, key=lambda v: _rounded(tests[v].log_p))
            if self._adjust(tests[best], 1) < math.log(self.level):
                self.partners[admitted[0]] = best

    def result(self, method: str, title: str, **options: int | None) -> Selection:
        names = self.data.names
        tests = {
            v: self.tests.test((v,), [u for u in self.blanket if u != v]) for v in self.blanket
        }
        members = sorted(tests, key=lambda v: (_rounded(tests[v].log_p), names[v]))
        admissions = {v: s for s in self.trace if s.action == "admit" for v in s.variables}
        selected = [names[v] for v in members]
        columns: Columns = {
            "variable": selected,
            "score": np.array([abs(tests[v].log_p) / math.log(10) for v in members]),
        }
        admitted = np.minimum([admissions[v].log_adjusted for v in members], 0.0)
        return Selection(
            columns | columns_of([tests[v] for v in members], p_admitted=admitted),
            self._summary(title),
            provenance(
                method,
                self.data,
                level=self.level,
                prune_level=self.prune_level,
                max_order=self.max_order,
                paper=self.paper,
                **options,
            ),
            printed=("variable", "score", "n", "g2", "df", "p", "p_admitted"),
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
        columns |= columns_of([step.test for step in steps], p_adjusted=adjusted)
        return columns | {"reason": [step.reason for step in steps]}

    def _summary(self, title: str) -> str:
        rule = "for each test, uncorrected" if self.paper else "that allows for all candidates"
        lines = [
            f"{title} selected {len(self.blanket) or 'none'} of {self.data.n_variables:,} "
            f"variables, at a level of {self.level:g} {rule}."
        ]
        pruned = [s.variables[0] for s in self.trace if s.action == "prune"]
        if gone := self.tests.names([v for v in dict.fromkeys(pruned) if v not in self.blanket]):
            lines.append(
                f"Admitted, then pruned: {', '.join(gone[:8])}{', ...' * (len(gone) > 8)}."
            )
        for step in self.trace:
            if step.action == "stop" and step.log_adjusted >= math.log(self.level):
                p = format_p(min(step.log_adjusted, 0) / math.log(10))
                best = " with ".join(self.tests.names(step.variables))
                lines.append(f"The best candidate left was {best} (adjusted p = {p}).")
        if len(self.blanket) > 2 and self.tests.n_strata(self.blanket) * 50 > self.data.n_samples:
            lines.append(
                "The selected variables split the samples so finely that the test has lost "
                "power: more variables may matter."
            )
        if self.max_order == 1:
            lines.append("Pairs without main effects were not sought; a max order of 2 seeks them.")
        return "\n".join(lines)


def _rounded(log_p: float) -> float:
    """So that rounding errors do not break a tie."""
    return round(log_p, 6)
