"""One signal, one finding: merging the hits that an earlier finding explains."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from pyepi.inference import terms
from pyepi.inference.referee import Referee
from pyepi.inference.terms import Term
from pyepi.inference.verdict import EVIDENCE, LEVEL, Group, Verdict, table_verdicts

MAX_GIVEN = 5  # findings that one hit is conditioned on
UNPLANNED = 10  # a test that the search did not plan gets one part in this many of the level


@dataclass(eq=False)
class Finding:
    lead: Verdict
    hits: list[Verdict] = field(default_factory=list)  # that it stands for


class Clumper:
    """Takes hits best first, and gathers them into `findings`."""

    def __init__(self, referee: Referee, single_tests: float | None = None) -> None:
        """`single_tests` is the `log_tests` of a single variable, if the search planned any."""
        self.single_tests = single_tests
        self.referee, self.data = referee, referee.background.data
        self.linkage = referee.background.linkage
        self.findings: list[Finding] = []
        self._verdict, self._terms_of = cache(self._review), cache(self._lead_terms)

    def rank(self, verdict: Verdict) -> tuple[int, float, list[str]]:
        """A key that sorts the best first."""
        joint = verdict.evidence == "association" or len(verdict.members) == 1
        joint &= not verdict.depends_on_scale
        log_p = verdict.interaction.log_p + verdict.log_tests
        if joint:
            log_p = verdict.joint.log_p + verdict.joint_tests
        worth = math.inf if math.isnan(log_p) else round(log_p, 6)
        return (
            EVIDENCE.index(verdict.evidence),
            worth,
            [self.data.names[i] for i in verdict.members],
        )

    def place(self, hit: Verdict) -> None:
        """Add a hit to the finding that explains it, or begin a new one."""
        finding = self._explanation(hit)
        if finding is None:
            core = self._core(hit)
            finding = None if core is hit else self._explanation(core)
            if finding is None:
                self.findings.append(finding := Finding(core))
        finding.hits.append(hit)

    def _explanation(self, hit: Verdict) -> Finding | None:
        """The finding, given which this hit loses both its verdict and half of its evidence."""
        share = {  # of each finding's members that are linked to the hit's
            finding: self.linkage.shared(finding.lead.members, hit.members)
            / len(finding.lead.members)
            for finding in self.findings
            if finding.lead.evidence != "none"
        }
        if hit.evidence == "none":
            return next((finding for finding in share if share[finding] == 1), None)
        related = sorted(filter(share.get, share), key=lambda finding: -share[finding])
        if same := [finding for finding in related if finding.lead.members == hit.members]:
            return same[0]
        refitter, given = self.referee.refitter, list[Term]()
        for finding in related[:MAX_GIVEN]:
            given += self._terms_of(finding.lead.members)
            for_joint, for_interaction = refitter.models(hit.members, given)
            if hit.rests_on_interaction:
                test = refitter.interaction(hit.members, for_interaction, hit.product)
                before, after, passes = hit.interaction.best_log_p, test.best_log_p, hit.passes
            else:
                test = refitter.joint(hit, for_joint)
                before, after, passes = hit.joint.log_p, test.log_p, hit.passes_jointly
            if after > before / 2 and not passes(after):
                return finding
        return None

    def _lead_terms(self, members: Group) -> list[Term]:
        """A finding's cells, and the raw values of its binned members."""
        binned = [m for m in members if self.data.names[m] in self.data.variables.measured]
        return [
            terms.of_cells(self.data, members),
            *(terms.of_variable(self.data, m) for m in binned),
        ]

    def _core(self, hit: Verdict) -> Verdict:
        """A hit without its passengers: the members that add nothing to the others."""
        if hit.rests_on_interaction or len(hit.members) == 1:
            return hit
        if hit.evidence == "none":  # one member may pass where the whole set does not
            members = hit.members if hit.joint.log_p < math.log(LEVEL) else ()
            singles = sorted((self._single(member, hit) for member in members), key=self.rank)
            return next((single for single in singles if single.evidence != "none"), hit)
        adds = [self.referee.refitter.adds(hit, i).log_p for i in range(len(hit.members))]
        weakest = int(np.argmax(np.round(adds, 6)))
        if adds[weakest] + self._unplanned(hit) <= math.log(LEVEL):
            return hit
        rest = hit.members[:weakest] + hit.members[weakest + 1 :]
        smaller = (
            self._single(rest[0], hit) if len(rest) == 1 else self._verdict(rest, hit.joint_tests)
        )
        return hit if smaller.evidence == "none" else self._core(smaller)

    def _unplanned(self, within: Verdict) -> float:
        """The `log_tests` of one member of a hit."""
        return min(math.log(self.data.n_tested), within.joint_tests) + math.log(UNPLANNED)

    def _single(self, member: int, within: Verdict) -> Verdict:
        log_tests = self._unplanned(within) if self.single_tests is None else self.single_tests
        return replace(self._verdict((member,), 0), log_tests=log_tests, explained_by="")

    def _review(self, members: Group, log_tests: float) -> Verdict:
        return self.referee.review(table_verdicts(self.data, [members], [log_tests], 1)[0])
