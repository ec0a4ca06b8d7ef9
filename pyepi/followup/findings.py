"""From hits to findings: refit each, flag those that LD could explain, and merge the repeats."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from pyepi.data.dataset import Dataset
from pyepi.errors import check_between, check_count
from pyepi.followup import cells
from pyepi.followup.hits import Hits, candidates
from pyepi.genetics.linkage import Linkage
from pyepi.inference.background import Background
from pyepi.inference.evidence import LEVEL, verdict
from pyepi.result import Columns, Result, SetResult, p_columns, provenance
from pyepi.runtime import pool
from pyepi.runtime.pool import within_threads
from pyepi.runtime.progress import progress_bar
from pyepi.stats.logistic import LikelihoodRatio

if TYPE_CHECKING:
    from pyepi.inference.background import Covariates

Members = tuple[int, ...]  # columns, in the order of their names

VERDICTS = ("interaction", "association", "none")
SUSPECTS = 3  # nearby variants that are tried as the cause
EXPLAINED = 0.001  # a conditional p-value above this
MAX_GIVEN = 5  # findings that one hit is conditioned on
MAX_HITS = 10_000
PRINTED = ("variables", "evidence", "p_interaction_adjusted", "p_joint_adjusted", "hits", "flag")


@dataclass(eq=False)
class Hit:
    members: Members
    log_tests: float
    n: int
    joint: LikelihoodRatio
    interaction: LikelihoodRatio
    one_locus: bool
    merged: list[Hit] = field(default_factory=list)  # in a finding: the hits that it stands for

    def passes(self, log_p: float) -> bool:
        return log_p + self.log_tests <= math.log(LEVEL)

    @property
    def evidence(self) -> str:
        shown = self.passes(self.interaction.log_p) and not self.one_locus
        return verdict(len(self.members), self.passes(self.joint.log_p), shown)


@within_threads
def follow_up(
    data: Dataset,
    hits: Hits,
    *,
    covariates: Covariates = None,
    pcs: int | None = None,
    window: int = 1_000_000,
    tests: float | None = None,
    top: int = 100,
    seed: int = 0,
    threads: int | None = None,
    progress: bool | None = None,
) -> Result:
    """Refit a search's hits with covariates, and reduce them to independent findings.

    Parameters
    ----------
    data : Dataset
        The whole data set that was searched.
    hits : Result, path of a saved one, or list of sets of names
        Of a ranker's or selector's result, the selected variables and their pairs are tested.
    covariates : list of str, or DataFrame, optional
        By default ``data.covariates``. A DataFrame is indexed by sample ID, or in the data's order.
    pcs : int, optional
        How many principal components of the genotypes to adjust for. By default those that show
        structure: see `principal_components`.
    window : int
        SNPs within this many base pairs, or in LD, are one locus. A set within one locus is never
        called an interaction, since one untyped variant could explain it. 0 turns this off.
    tests : float, optional
        The Bonferroni multiplier, for sets that were chosen before seeing this data. By default
        the search's own, or else the number of sets of that size.
    top : int
        How many of the hits to follow up.

    Returns
    -------
    Result
        ``.table`` has a row per finding, ``.hits`` per hit, and ``.cells`` per cell of a finding.

    Examples
    --------
    >>> import pyepi
    >>> data, truth = pyepi.simulate.sample(pyepi.simulate.xor(), cases=300, snps=100)
    >>> findings = follow_up(data, pyepi.scan(data))
    >>> first = findings.table.iloc[0]
    >>> first.evidence, set(first.variables) == set(truth.variables)
    ('interaction', True)
    """
    check_count("window", window, 0)
    check_count("top", top, 1, MAX_HITS)
    if tests is not None:
        check_between("tests", tests, 1, 1e300)
    sets = {
        tuple(data.index(names).tolist()): math.log(tests) if tests else log10 * math.log(10)
        for names, log10 in candidates(data, hits, top, threads).items()
    }
    background = Background(data, covariates, pcs, seed=seed, threads=threads, progress=progress)
    review = _Review(background, Linkage(data, background.components, window))

    def each(title: str, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        answers = {}
        with progress_bar(progress, title, len(items)) as advance:
            tasks = pool.run(lambda i: function(items[i]), range(len(items)), threads_used)
            for i, answers[i] in tasks:  # noqa: B007
                advance(1)
        return [answers[i] for i in range(len(items))]

    threads_used = pool.thread_count(threads)
    refitted = review.ranked(each("Refitting", lambda item: review.refit(*item), [*sets.items()]))
    with progress_bar(progress, "Clumping", len(refitted)) as advance:
        for hit in refitted:
            review.place(hit)
            advance(1)
    leads = review.ranked(review.findings)
    described = each("Describing", review.describe, leads)

    numbers = {hit: i for i, lead in enumerate(leads, 1) for hit in lead.merged}
    columns = review.columns(leads, range(1, len(leads) + 1))
    columns["hits"] = [len(lead.merged) for lead in leads]
    for name in ("flag", "r2", "distance", "conditioned_on", "positions", "explains"):
        columns[name] = [facts[name] for facts, _ in described]
    columns |= p_columns(p_conditional=np.array([facts["conditional"] for facts, _ in described]))
    details: dict[str, Columns] = {
        "hits": review.columns(refitted, [numbers[hit] for hit in refitted]),
        "cells": cells.joined([table for _, table in described]),
    }
    options = {
        "covariates": background.names,
        "pcs": background.components.shape[1],
        "window": window,
    }
    search = hits.provenance if isinstance(hits, Result) else None
    record = provenance(
        "follow_up", data, **options, tests=tests, top=top, seed=seed, search=search
    )
    columns = dict(sorted(columns.items(), key=lambda item: item[0].startswith("log10_")))
    return SetResult(
        columns, _summary(columns, len(refitted), background), record, PRINTED, details
    )


class _Review:
    def __init__(self, background: Background, linkage: Linkage) -> None:
        self.background, self.linkage, self.data = background, linkage, background.data
        self.findings: list[Hit] = []
        self._singles: dict[int, Hit] = {}

    def names(self, members: Iterable[int]) -> tuple[str, ...]:
        return tuple(self.data.names[column] for column in members)

    def refit(self, members: Members, log_tests: float) -> Hit:
        design = self.background.design(self.data.codes(members))
        one_locus = len(members) > 1 and len(self.linkage.loci(members)) == 1
        n = int(design.sizes.sum())
        return Hit(members, log_tests, n, design.joint, design.interaction, one_locus)

    def ranked(self, hits: list[Hit]) -> list[Hit]:
        def key(hit: Hit) -> tuple[int, float, tuple[str, ...]]:
            joint = hit.evidence == "association" or len(hit.members) == 1
            log_p = (hit.joint if joint else hit.interaction).log_p + hit.log_tests
            worth = math.inf if math.isnan(log_p) else round(log_p, 6)
            return VERDICTS.index(hit.evidence), worth, self.names(hit.members)

        return sorted(hits, key=key)

    def place(self, hit: Hit) -> None:
        """Add a hit to the finding that explains it, or begin a new one. The best come first."""
        lead = self._explanation(hit)
        if lead is None:
            core = self._core(hit)
            lead = None if core is hit else self._explanation(core)
            if lead is None:
                self.findings.append(lead := replace(core, merged=[]))
        lead.merged.append(hit)

    def _explanation(self, hit: Hit) -> Hit | None:
        """The finding, given which this hit loses both its verdict and half of its evidence."""
        significant = [lead for lead in self.findings if lead.evidence != "none"]
        shared = {lead: self.linkage.shared(lead.members, hit.members) for lead in significant}
        if hit.evidence == "none":
            return next((f for f in significant if shared[f] == len(f.members)), None)
        related = sorted(filter(shared.get, significant), key=lambda f: -shared[f] / len(f.members))
        if same := [lead for lead in related if lead.members == hit.members]:
            return same[0]
        codes = self.data.codes(hit.members)
        for count in range(1, min(len(related), MAX_GIVEN) + 1):
            design = self.background.design(codes, [lead.members for lead in related[:count]])
            test = "interaction" if hit.evidence == "interaction" else "joint"
            before, after = getattr(hit, test).log_p, getattr(design, test).log_p
            if after > before / 2 and not hit.passes(after):
                return related[count - 1]
        return None

    def _core(self, hit: Hit) -> Hit:
        """A hit without its passengers: the members that add nothing to the others."""
        if hit.evidence == "interaction" or len(hit.members) == 1:
            return hit
        if hit.evidence == "none":  # one member may pass where the whole set does not
            members = hit.members if hit.joint.log_p < math.log(LEVEL) else ()
            singles = self.ranked([self._single(member, hit) for member in members])
            return next((single for single in singles if single.evidence != "none"), hit)
        design = self.background.design(self.data.codes(hit.members))
        adds = [design.test(design.basis(design.without(i))).log_p for i in range(len(hit.members))]
        weakest = int(np.argmax(np.round(adds, 6)))
        if self._single(hit.members[weakest], hit).passes(adds[weakest]):
            return hit
        rest = hit.members[:weakest] + hit.members[weakest + 1 :]
        smaller = self._single(rest[0], hit) if len(rest) == 1 else self.refit(rest, hit.log_tests)
        return hit if smaller.evidence == "none" else self._core(smaller)

    def _single(self, member: int, within: Hit) -> Hit:
        """One member alone. The search did not plan this test, so it gets a tenth of the level."""
        if member not in self._singles:
            self._singles[member] = self.refit((member,), 0)
        tests = min(math.log(10 * self.data.n_variables), within.log_tests + math.log(10))
        return replace(self._singles[member], log_tests=tests)

    def describe(self, hit: Hit) -> tuple[dict[str, Any], Columns]:
        """The facts about a finding's loci, and its cells."""
        codes, variants = self.data.codes(hit.members), self.data.variants
        r2, distance = self.linkage.closest(hit.members)
        places = (
            [f"{variants.chromosome[i]}:{variants.position[i]}" for i in hit.members]
            if variants
            else []
        )
        facts: dict[str, Any] = {"flag": "", "conditioned_on": "", "conditional": math.nan}
        others = [h.members for h in hit.merged if h.evidence == "interaction"]
        facts["explains"] = "; ".join(" × ".join(self.names(m)) for m in others if m != hit.members)
        facts |= {"r2": r2, "distance": distance, "positions": tuple(places)}
        locus = max(self.linkage.loci(hit.members), key=len)
        if len(locus) > 1:
            facts["flag"] = "may tag one variant" if hit.one_locus else "has linked members"
            for suspect in self.linkage.suspects(locus, hit.members, SUSPECTS):
                log_p = self.background.design(codes, [[suspect]]).interaction.log_p
                if not log_p <= facts["conditional"]:
                    facts |= {"conditioned_on": self.data.names[suspect], "conditional": log_p}
            if hit.passes(hit.interaction.log_p) and facts["conditional"] > math.log(EXPLAINED):
                facts["flag"] = f"explained by {facts['conditioned_on']}"
        design = self.background.design(codes)
        if not design.is_testable:
            facts["flag"] = "too many cells to refit" if hit.n else "no complete samples"
        elif math.isnan(hit.joint.log_p):
            facts["flag"] = "the fit did not converge"
        levels = [self.data.variables.level_names(column) for column in hit.members]
        return facts, cells.table(self.names(hit.members), levels, self.data.classes, design)

    def columns(self, hits: list[Hit], numbers: Iterable[int]) -> Columns:
        tests = np.array([hit.log_tests for hit in hits])
        joint = np.array([hit.joint.log_p for hit in hits])
        interaction = np.array([hit.interaction.log_p for hit in hits])
        return {
            "variables": [self.names(hit.members) for hit in hits],
            "finding": list(numbers),
            "evidence": [hit.evidence for hit in hits],
            "n": [hit.n for hit in hits],
            "deviance": [hit.interaction.statistic for hit in hits],
            "df": [hit.interaction.df for hit in hits],
            **p_columns(
                p_joint=joint,
                p_interaction=interaction,
                p_joint_adjusted=np.minimum(joint + tests, 0),
                p_interaction_adjusted=np.minimum(interaction + tests, 0),
            ),
            "log10_tests": tests / math.log(10),
        }


def _summary(columns: Columns, n_hits: int, background: Background) -> str:
    rows = list(zip(columns["variables"], columns["evidence"], columns["flag"], strict=True))
    lines = []
    for kind, lead in (("interaction", "Interaction"), ("association", "Association")):
        found = [
            " × ".join(names) + f" ({flag})" * bool(flag)
            for names, evidence, flag in rows
            if evidence == kind
        ]
        more = f"; and {len(found) - 5:,} more" * (len(found) > 5)
        if found:
            unshown = ", with no interaction shown" * (kind == "association")
            lines.append(f"{lead}{'s' * (len(found) > 1)}{unshown}: {'; '.join(found[:5])}{more}.")
        elif kind == "interaction":
            lines.append(f"No interaction passes at the {LEVEL:.0%} search-wide level.")
    if skipped := sum(flag == "too many cells to refit" for _, _, flag in rows):
        lines.append(f"Not tested, as they have too many cells: {skipped:,} sets.")
    lines.append(f"Refitted {n_hits:,} hit{'s' * (n_hits != 1)} {background.description}.")
    return "\n".join(lines)
