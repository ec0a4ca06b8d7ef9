"""The steps that the beam searches share: MBS-IGain, MBS, REGAL and LEAP."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyepi._ext.tables.scores import Scorer
from pyepi.data.cells import count_tables
from pyepi.engine.extension import Extender
from pyepi.engine.space import MAX_ORDER, Space
from pyepi.engine.statistics.tables import BayesFactor, JointStatistic
from pyepi.errors import check_count
from pyepi.inference.evidence import MAX_TOP, Assessor, ranked_sets
from pyepi.result import SetResult, provenance
from pyepi.runtime import pool
from pyepi.stats.priors import cell_prior, log_model_prior
from pyepi.stats.scores import Floats, Scores, score_tables

Beam = tuple[int, ...]  # columns, in the order of their names


@dataclass(frozen=True)
class BeamOptions:
    """The options that decide a beam search's result. `mbs_igain` describes them."""

    max_order: int
    seeds: int
    candidates: int | None
    alpha: float
    top: int
    prior: Sequence[float] | None
    paper: bool

    def __post_init__(self) -> None:
        check_count("max_order", self.max_order, 2, MAX_ORDER)
        check_count("seeds", self.seeds, 1, MAX_TOP)
        check_count("top", self.top, 1, MAX_TOP)
        if self.candidates is not None:
            check_count("candidates", self.candidates, 1, MAX_TOP)


class Beams:
    """Grows, prunes and ranks beams among the `remaining` variables."""

    def __init__(self, assessor: Assessor, options: BeamOptions, min_order: int = 1) -> None:
        self.assessor, self.options = assessor, options
        self.data = data = assessor.data
        self.threads = pool.thread_count(assessor.options.threads)
        self.progress = assessor.options.progress
        self.space = Space.of(data, range(min_order, options.max_order + 1))
        self.max_order, paper = self.space.orders[-1], options.paper
        self.cells = cell_prior(
            options.alpha, data.class_sizes, data.n_levels, self.max_order, paper
        )
        self.models = log_model_prior(options.prior, data.n_variables, self.max_order, paper)
        self.scorer = Scorer(self.cells, data.n_samples)
        self.remaining = np.ones(data.n_variables, bool)
        self.next: dict[Beam, int | None] = {}  # stays true while that variable remains

    def grow(
        self, statistic: JointStatistic, accepts: Callable[[Scores], Any] | None = None
    ) -> set[Beam]:
        """Where the beams end. Each takes the best newcomer, if any gains and it `accepts`."""
        seeds = self._best(self.options.seeds)
        candidates = self.remaining.nonzero()[0]
        if self.options.candidates:
            candidates = self._best(self.options.candidates)
            self.next.clear()  # they may have gained members
        growing, ended = {(seed,) for seed in seeds.tolist()}, set[Beam]()
        extender = None
        for _ in range(self.max_order - 1):
            unknown = [beam for beam in growing if not self._knows_next(beam)]
            if unknown:
                extender = extender or Extender(self.data, seeds, candidates, statistic)
                found = extender.best(unknown, self.threads, self.progress)
                self.next |= {beam: found.get(place) for place, beam in enumerate(unknown)}
            grown: list[Beam] = [
                (*beam, new) for beam in growing if (new := self.next[beam]) is not None
            ]
            if accepts:
                grown = [beam for beam, good in self._each(grown, accepts) if good]
            ended |= growing - {beam[:-1] for beam in grown}
            growing = {tuple(sorted(beam, key=self.data.name_ranks.item)) for beam in grown}
        return ended | growing

    def prune(self, beams: set[Beam]) -> set[Beam]:
        """Delete from each beam the variable whose loss raises the score most, while one does."""

        def worst(scores: Scores) -> Any:
            whole = scores.marginal.shape[1] - 1
            without = [whole ^ (1 << member) for member in range(whole.bit_length())]
            rises = scores.marginal[:, without] - scores.marginal[:, -1:]
            return np.where(rises.max(axis=1) > scores.tolerance, rises.argmax(axis=1), -1)

        ended = set[Beam]()
        while beams:
            steps = list(self._each([beam for beam in beams if len(beam) > 1], worst))
            ended |= beams - {beam for beam, member in steps if member >= 0}
            beams = {beam[:member] + beam[member + 1 :] for beam, member in steps if member >= 0}
        return ended

    def climb(self) -> set[Beam]:
        """MBS: add variables while the Bayes factor rises, then delete them likewise."""
        return self.prune(self.grow(BayesFactor(self.cells)))

    def repeat(self, by_bnpp: bool) -> list[Beam]:
        """The best beam of one climb after another, each without the variables found before."""
        found: list[Beam] = []
        while len(found) < self.options.top and self.remaining.any():
            beams = self.climb()
            gaining = [b for b, log_bf in self._each(list(beams), lambda s: s.log_bf) if log_bf > 0]
            if not gaining:
                break
            found.append(self.ranked(gaining, by_bnpp)[1][0])
            self.remaining[list(found[-1])] = False
        return found

    def ranked(self, beams: Iterable[Beam], by_bnpp: bool = False) -> tuple[Floats, list[Beam]]:
        """The scores and the beams, best first. Equal BNPPs go by the Bayes factor."""

        def keys(scores: Scores) -> Any:
            return zip(
                scores.bnpp(self.models) if by_bnpp else scores.log_bf, scores.log_bf, strict=True
            )

        rows = sorted(
            (-score, -log_bf, self.data.name_ranks[list(beam)].tolist(), beam)
            for beam, (score, log_bf) in self._each(list(beams), keys)
        )[: self.options.top]
        return -np.array([row[0] for row in rows]), [row[-1] for row in rows]

    def result(
        self,
        name: str,
        title: str,
        found: tuple[Floats, list[Beam]],
        score: str = BayesFactor.words,
        **options: Any,
    ) -> SetResult:
        beams = min(self.options.seeds, self.data.n_variables)
        method = f"{title} sent {beams:,} beams into {{}}; score is {score}."
        record = provenance(
            name, self.data, **vars(self.options), **options, **self.assessor.recorded
        )
        return self.assessor.result(found, self.space, (self.cells, self.models), method, record)

    def _knows_next(self, beam: Beam) -> bool:
        return beam in self.next and ((new := self.next[beam]) is None or self.remaining[new])

    def _best(self, count: int) -> Any:
        best = BayesFactor(self.cells).best_singles(self.data, self.remaining.nonzero()[0], count)
        return np.array(ranked_sets(self.data, best)[1], np.intp).ravel()

    def _each(
        self, beams: list[Beam], measure: Callable[[Scores], Any]
    ) -> Iterator[tuple[Beam, Any]]:
        """Each beam, with its row of what `measure` makes of the scores."""
        for places, tables in count_tables(self.data, beams):
            levels = np.tile(tables.shape[1:-1], (len(tables), 1))
            values = measure(score_tables(tables, levels, self.scorer))
            yield from zip((beams[place] for place in places), values, strict=True)
