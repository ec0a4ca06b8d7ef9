"""From the sets that an adjusted screen kept to the rows of its result: rated, then refitted."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pyepi.data.variables import Index
from pyepi.engine.space import Space
from pyepi.inference.background import Background
from pyepi.inference.evidence import product_columns, verdict_columns
from pyepi.inference.members import member_columns
from pyepi.inference.rating import Rater, Ratings
from pyepi.inference.referee import Referee
from pyepi.inference.verdict import LEVEL, SetTest, Verdict
from pyepi.result import Columns, joined_rows, p_columns, take_rows
from pyepi.stats.likelihoods import Gaussian
from pyepi.stats.rounding import LOPSIDED_CEILING

REFITTED = 2000  # of the first rows, besides all that could pass
FEWEST_REFITS = 8  # in one round
MOST_REFITS = 4  # for each row that is wanted, unless more could pass
# How far √(−2 ln p) of a refit may exceed that of the rating: about the most seen on the cohorts of
# the validation benchmark. The benchmark `adjusted loss` measures what they lose.
SLACK_LINEAR = 0.04
SLACK = 0.15  # for classes
SLACK_RELATED = 0.15  # more, with relatives or dosages
SLACK_BINNED = 0.8  # where the refit has a member's own values
SLACK_LOPSIDED = 0.5  # for survival, and where cases are rare
SLACK_LINES = 0.3  # where the refit has the members as straight lines, and the rating as categories
OWN_EFFECTS = 8  # half the χ² of main effects that just miss the background


@dataclass(frozen=True, eq=False)
class Confirmer:
    """For the sets of one size in a space."""

    background: Background
    rater: Rater
    space: Space

    @property
    def _order(self) -> int:
        return self.space.orders[0]

    @property
    def _is_product(self) -> bool:
        return self.rater.level_scores is not None

    @property
    def _passing(self) -> float:
        """√(−2 ln p) at the search-wide level."""
        return math.sqrt(-2 * (math.log(LEVEL) - self.space.log_tests(self._order)))

    def best(self, sets: Index, top: int) -> Columns:
        """The rows of the `top` best of ``sets[set, member]``."""
        sets, ratings, hopes = self._rated(sets)
        if top > REFITTED:
            some = np.arange(min(top, len(sets)))
            return self._rows(
                sets[some], ratings.take(some), hopes[some] > 0, hopes[some], REFITTED
            )
        referee, verdicts = Referee(self.background), list[Verdict]()
        while len(verdicts) < len(sets):
            strengths = sorted(map(self._strength, verdicts), reverse=True)
            needed = strengths[top - 1] if len(strengths) >= top else -1
            if len(verdicts) >= MOST_REFITS * top + 100:  # from here on, only what could pass
                needed = max(needed, self._passing)
            count = int(np.count_nonzero(hopes[len(verdicts) :] >= needed))
            if not count:
                break
            count = max(top - len(verdicts), min(count, top) // 4, FEWEST_REFITS)
            more = self._untested(sets[len(verdicts) :][:count])
            verdicts += referee.each(partial(self._ranked, referee), more, "Refitting")
        verdicts.sort(key=lambda verdict: -round(self._strength(verdict), 6))
        best = referee.each(partial(self._finished, referee), verdicts[:top], "Refitting")
        return _best_first(self._of_verdicts(best), top)

    def _ranked(self, referee: Referee, verdict: Verdict) -> Verdict:
        """With the test that ranks it. Only one that passes can change in a whole review."""
        if self._order == 1:
            return referee.review(verdict)
        test = referee.interaction(verdict)
        if verdict.passes(test.best_log_p):
            return referee.review(verdict)
        return replace(verdict, interaction=test)

    @staticmethod
    def _finished(referee: Referee, verdict: Verdict) -> Verdict:
        return verdict if verdict.n else referee.review(replace(verdict, interaction=SetTest()))

    def past(self, sets: Index, log_p: float, refits: int) -> Columns:
        """The rows of those whose ln p is at most this. The first `refits` are refitted."""
        sets, ratings, hopes = self._rated(sets)
        wanted = ratings.log_p <= log_p
        near = np.flatnonzero(hopes >= math.sqrt(-2 * log_p))
        rows = self._rows(sets[near], ratings.take(near), wanted[near], hopes[near], refits)
        return take_rows(rows, np.flatnonzero(np.asarray(rows["score"]) >= -log_p / math.log(10)))

    def _rated(self, sets: Index) -> tuple[Index, Ratings, np.ndarray]:
        """The sets, their ratings, and the most that a refit could give each; best first."""
        data, ratings = self.background.data, self.rater.rate(sets, self.background.threads)
        binned = np.isin(sets, data.index(data.variables.measured)).any(axis=1)
        # A rating leaves the members' own effects in the residuals, which counts in a small sample.
        hopes = np.sqrt(-2 * ratings.log_p) * (1 + OWN_EFFECTS / np.maximum(ratings.n, 1))
        hopes += np.where(binned, SLACK_BINNED, self._slack)
        order = np.lexsort([*data.name_ranks[sets].T[::-1], -hopes])
        order = order[ratings.n[order] > 0]
        return sets[order], ratings.take(order), hopes[order]

    @property
    def _slack(self) -> float:
        background, model = self.background, self.background.model
        slack = SLACK_LINEAR if isinstance(model.likelihood, Gaussian) else SLACK
        if self.rater.ceiling == LOPSIDED_CEILING:
            slack = SLACK_LOPSIDED
        if model.covariance is not None or background.data.variables.origin is not None:
            slack += SLACK_RELATED
        if background.is_plain and self._is_product:
            slack += SLACK_LINES
        return slack

    def _rows(
        self, sets: Index, ratings: Ratings, wanted: np.ndarray, hopes: np.ndarray, refits: int
    ) -> Columns:
        """The first `refits`, and any that could pass, are refitted. Other `wanted` are rated."""
        exact = (np.arange(len(sets)) < refits) | (hopes >= self._passing)
        rest = np.flatnonzero(wanted & ~exact)
        referee = Referee(self.background)
        refitted = self._of_verdicts(
            referee.each(referee.review, self._untested(sets[exact]), "Refitting")
        )
        rated = self._of_ratings(sets[rest], ratings.take(rest), refitted)
        return _best_first(joined_rows([refitted, rated]), len(sets))

    def _untested(self, sets: Index) -> list[Verdict]:
        log_tests = self.space.log_tests(self._order)
        return [Verdict((*row,), log_tests, product=self._is_product) for row in sets.tolist()]

    def _strength(self, verdict: Verdict) -> float:
        log_p = (verdict.joint if self._order == 1 else verdict.interaction).log_p
        return 0 if math.isnan(log_p) else math.sqrt(-2 * log_p)

    def _of_verdicts(self, verdicts: list[Verdict]) -> Columns:
        data = self.background.data
        sets = np.array([v.members for v in verdicts], np.intp).reshape(-1, self._order)
        tests = [v.joint if self._order == 1 else v.interaction for v in verdicts]
        return {
            "variables": [tuple(data.names[i] for i in v.members) for v in verdicts],
            "n": np.array([v.n for v in verdicts], np.int64),
            "score": np.nan_to_num([test.log_p / -math.log(10) for test in tests]) + 0.0,
            **(product_columns(verdicts) if self._is_product else {}),
            "df": np.array([test.df for test in tests], np.int64),
            **verdict_columns(verdicts, self.background.has_two_scales),
            "refitted": np.ones(len(verdicts), bool),
            **member_columns(data, sets),
        }

    def _of_ratings(self, sets: Index, ratings: Ratings, like: Columns) -> Columns:
        """With the columns of `like`. Those that only a refit gives are NaN."""
        data, count = self.background.data, len(sets)
        log_tests = self.space.log_tests(self._order)
        test = "p_joint" if self._order == 1 else "p_interaction"
        known: Columns = {
            "variables": [tuple(map(data.names.__getitem__, row)) for row in sets.tolist()],
            "score": ratings.log_p / -math.log(10),
            **ratings._asdict(),
            **p_columns(
                **{
                    test: ratings.log_p,
                    f"{test}_adjusted": np.minimum(ratings.log_p + log_tests, 0),
                }
            ),
            "evidence": ["none"] * count,
            "explained_by": [""] * count,
            "log10_tests": np.full(count, log_tests / math.log(10)),
            "refitted": np.zeros(count, bool),
            **member_columns(data, sets),
        }
        return {name: known[name] if name in known else np.full(count, np.nan) for name in like}


def _best_first(rows: Columns, top: int) -> Columns:
    """Equal scores go by name."""
    scores, names = np.asarray(rows["score"]).round(6).tolist(), rows["variables"]
    return take_rows(rows, sorted(range(len(names)), key=lambda i: (-scores[i], names[i]))[:top])
