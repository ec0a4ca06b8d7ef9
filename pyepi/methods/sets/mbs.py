"""The beam searches: MBS-IGain, MBS, REGAL and LEAP (Jiang and others, 2010 to 2016)."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from pyepi._ext.tables.scores import Scorer
from pyepi.data.cells import count_tables
from pyepi.data.dataset import Dataset
from pyepi.engine.extension import Extender
from pyepi.engine.space import MAX_ORDER, Space
from pyepi.errors import check_between, check_count
from pyepi.inference.evidence import MAX_TOP, assess, ranked_sets, set_result
from pyepi.methods.sets.scan import best_singles
from pyepi.result import Result, provenance
from pyepi.runtime import pool
from pyepi.stats.priors import cell_prior, log_model_prior
from pyepi.stats.scores import Floats, Scores, score_tables

Beam = tuple[int, ...]  # columns, in the order of their names


def mbs_igain(
    data: Dataset,
    *,
    max_order: int = 5,
    threshold: float = 0.2,
    seeds: int = 1000,
    candidates: int | None = None,
    alpha: float = 54,
    top: int = 100,
    prior: Sequence[float] | None = None,
    paper: bool = False,
    threads: int | None = None,
    progress: bool | None = None,
) -> Result:
    """Grow interactions from the best single variables, where an exhaustive search is too long.

    Each beam adds the variable that interacts most strongly with it. It stops when that strength
    is no more than `threshold` of the information gain, or when the score would fall. It cannot
    find three or more variables of which no part shows an effect.

    Parameters
    ----------
    data : Dataset
    max_order : int
        The largest set, from 2 to 8.
    seeds : int
        A beam starts at each of this many best variables.
    candidates : int, optional
        Beams add only from this many best variables. By default, from all.
    threshold, alpha, top, prior, paper, threads, progress
        As for `exhaustive_igain`.

    Returns
    -------
    Result
        One row per set, best first. `score` is `log_bf`. The adjusted p-values allow for every set
        of up to `max_order` variables, since the data chose the seeds and steered the beams.

    References
    ----------
    Zeng Z, Jiang X, Neapolitan R (2016). BMC Bioinformatics 17:221.

    Examples
    --------
    >>> import numpy as np, pyepi
    >>> X = np.random.default_rng(0).integers(2, size=(400, 50))
    >>> pyepi.mbs_igain(pyepi.Dataset(X, X[:, 1] ^ X[:, 4])).table.variables[0]
    ('X1', 'X4')
    """
    check_between("threshold", threshold, 0, 1)
    search = Search(
        data, 2, max_order, seeds, candidates, alpha, top, prior, paper, threads, progress
    )

    def interacts(scores: Scores) -> Any:
        """Of beams with the newcomer last."""
        gains = scores.likelihood - scores.likelihood[:, :1]
        beam, newcomer = gains.shape[1] // 2 - 1, gains.shape[1] // 2
        strength = gains[:, -1] - gains[:, beam] - gains[:, newcomer]
        return (strength > threshold * gains[:, -1] + scores.tolerance) & (
            scores.marginal[:, -1] >= scores.marginal[:, beam] - scores.tolerance
        )

    beams = [beam for beam in search.grow("g2", interacts) if len(beam) > 1]
    return search.result("mbs_igain", "MBS-IGain", search.ranked(beams), threshold=threshold)


def mbs(
    data: Dataset,
    *,
    max_order: int = 5,
    seeds: int = 1000,
    candidates: int | None = None,
    alpha: float = 54,
    top: int = 100,
    prior: Sequence[float] | None = None,
    paper: bool = False,
    threads: int | None = None,
    progress: bool | None = None,
) -> Result:
    """Multiple beam search: add variables while the score rises, then delete them likewise.

    It follows the score alone, so it also joins variables that act separately. The options and the
    result are as for `mbs_igain`; a row may be a single variable.
    """
    search = Search(
        data, 1, max_order, seeds, candidates, alpha, top, prior, paper, threads, progress
    )
    return search.result("mbs", "MBS", search.ranked(search.prune(search.grow("bdeu"))))


def regal(
    data: Dataset,
    *,
    max_order: int = 5,
    seeds: int = 1000,
    candidates: int | None = None,
    alpha: float = 54,
    top: int = 10,
    prior: Sequence[float] | None = None,
    paper: bool = False,
    threads: int | None = None,
    progress: bool | None = None,
) -> Result:
    """Run `mbs`, keep its best set, remove those variables, and repeat, up to `top` times.

    It stops early when the best set scores no higher than the empty one.
    """
    search = Search(
        data, 1, max_order, seeds, candidates, alpha, top, prior, paper, threads, progress
    )
    return search.result("regal", "REGAL", search.ranked(search.repeat(by_bnpp=False)))


def leap(
    data: Dataset,
    *,
    max_order: int = 5,
    seeds: int = 1000,
    candidates: int | None = None,
    alpha: float = 54,
    top: int = 10,
    prior: Sequence[float] | None = None,
    paper: bool = False,
    threads: int | None = None,
    progress: bool | None = None,
) -> Result:
    """`regal`, with sets chosen and ranked by BNPP, which is then the `score`."""
    search = Search(
        data, 1, max_order, seeds, candidates, alpha, top, prior, paper, threads, progress
    )
    found = search.ranked(search.repeat(by_bnpp=True), by_bnpp=True)
    return search.result("leap", "LEAP", found, "BNPP")


class Search:
    """The steps that the four methods share."""

    def __init__(
        self,
        data: Dataset,
        min_order: int,
        max_order: int,
        seeds: int,
        candidates: int | None,
        alpha: float,
        top: int,
        prior: Sequence[float] | None,
        paper: bool,
        threads: int | None,
        progress: bool | None,
    ) -> None:
        check_count("max_order", max_order, 2, MAX_ORDER)
        check_count("seeds", seeds, 1, MAX_TOP)
        check_count("top", top, 1, MAX_TOP)
        if candidates is not None:
            check_count("candidates", candidates, 1, MAX_TOP)
        self.data, self.threads, self.progress = data, pool.thread_count(threads), progress
        self.seeds, self.candidates, self.top = seeds, candidates, top
        self.options: dict[str, Any] = {
            "max_order": max_order,
            "seeds": seeds,
            "candidates": candidates,
        }
        self.options |= {"alpha": alpha, "top": top, "prior": prior, "paper": paper}
        self.space = Space.of(data, range(min_order, max_order + 1))
        self.max_order = self.space.orders[-1]
        self.cells = cell_prior(alpha, data.class_sizes, data.n_levels, self.max_order, paper)
        self.models = log_model_prior(prior, data.n_variables, self.max_order, paper)
        self.scorer = Scorer(self.cells, data.n_samples)
        self.remaining = np.ones(data.n_variables, bool)
        self.next: dict[Beam, int | None] = {}  # stays true while that variable remains

    def grow(self, statistic: str, accepts: Callable[[Scores], Any] | None = None) -> set[Beam]:
        """Where the beams end. Each takes the best newcomer, if any gains and it `accepts`."""
        seeds = self._best(self.seeds)
        candidates = self._best(self.candidates) if self.candidates else self.remaining.nonzero()[0]
        growing, ended = {(seed,) for seed in seeds.tolist()}, set[Beam]()
        if self.candidates:  # the pool may have gained members
            self.next.clear()
        extender = None
        for _ in range(self.max_order - 1):
            unknown = [beam for beam in growing if not self._knows_next(beam)]
            if unknown:
                extender = extender or Extender(self.data, seeds, candidates, statistic, self.cells)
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

    def repeat(self, by_bnpp: bool) -> list[Beam]:
        found: list[Beam] = []
        while len(found) < self.top and self.remaining.any():
            beams = self.prune(self.grow("bdeu"))
            gaining = [b for b, log_bf in self._each(list(beams), lambda s: s.log_bf) if log_bf > 0]
            if not gaining:
                break
            found.append(self.ranked(gaining, by_bnpp)[1][0])
            self.remaining[list(found[-1])] = False
        return found

    def ranked(self, beams: Any, by_bnpp: bool = False) -> tuple[Floats, list[Beam]]:
        """The scores and the beams, best first. Equal BNPPs go by the Bayes factor."""

        def keys(scores: Scores) -> Any:
            return zip(
                scores.bnpp(self.models) if by_bnpp else scores.log_bf, scores.log_bf, strict=True
            )

        rows = sorted(
            (-score, -log_bf, self.data.name_ranks[list(beam)].tolist(), beam)
            for beam, (score, log_bf) in self._each(list(beams), keys)
        )[: self.top]
        return -np.array([row[0] for row in rows]), [row[-1] for row in rows]

    def result(
        self,
        name: str,
        title: str,
        found: tuple[Floats, list[Beam]],
        score: str = "the log Bayes factor",
        **options: Any,
    ) -> Result:
        columns = assess(
            self.data, *found, self.space.log_tests, self.cells, self.models, self.threads
        )
        beams = min(self.seeds, self.data.n_variables)
        method = f"{title} sent {beams:,} beams into {{}}; score is {score}."
        record = provenance(name, self.data, **self.options, **options)
        return set_result(columns, self.space, method, record)

    def _knows_next(self, beam: Beam) -> bool:
        return beam in self.next and ((new := self.next[beam]) is None or self.remaining[new])

    def _best(self, count: int) -> Any:
        best = best_singles(self.data, self.remaining.nonzero()[0], "bdeu", self.cells, count)
        return np.array(ranked_sets(self.data, best)[1], np.intp).ravel()

    def _each(
        self, beams: list[Beam], measure: Callable[[Scores], Any]
    ) -> Iterator[tuple[Beam, Any]]:
        """Each beam, with its row of what `measure` makes of the scores."""
        for places, tables in count_tables(self.data, beams):
            levels = np.tile(tables.shape[1:-1], (len(tables), 1))
            values = measure(score_tables(tables, levels, self.scorer))
            yield from zip((beams[place] for place in places), values, strict=True)
