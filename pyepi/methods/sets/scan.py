"""Scans: the best sets of one size, by G², the Bayes factor or BOOST."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyepi._ext.tables.scores import Scorer
from pyepi.data.dataset import Dataset
from pyepi.engine.search import Run, search
from pyepi.engine.space import MAX_ORDER, Names, Space
from pyepi.engine.top import Top
from pyepi.errors import InputError, check_choice, check_count
from pyepi.inference.evidence import MAX_TOP, assess, ranked_sets, set_result
from pyepi.result import Result, provenance
from pyepi.stats.priors import Prior, cell_prior, log_model_prior
from pyepi.stats.scores import score_tables

STATISTICS = {"g2": "G²", "bdeu": "the log Bayes factor", "boost": "the BOOST statistic"}


def scan(
    data: Dataset,
    *,
    order: int = 2,
    statistic: str = "g2",
    top: int = 100,
    variables: Names = None,
    against: Names = None,
    alpha: float = 54,
    prior: Sequence[float] | None = None,
    paper: bool = False,
    threads: int | None = None,
    progress: bool | None = None,
    checkpoint: str | Path | None = None,
    shard: tuple[int, int] | None = None,
    client: Any = None,
) -> Result:
    """Score every set of `order` variables, and report the best.

    Parameters
    ----------
    data : Dataset
    order : int
        The size of the sets, from 1 to 8.
    statistic : {"g2", "bdeu", "boost"}
        G² and the log Bayes factor measure all that a set says of the outcome, main effects
        included. BOOST, for pairs, measures only what the two main effects leave unexplained.
    top : int
        How many sets to report.
    variables : list of str, optional
        Search only these.
    against : list of str, optional
        Search the sets that have one member in `variables` and another in `against`. Any further
        members come from either list.
    alpha, prior, paper, threads, progress, checkpoint, shard, client
        As for `exhaustive_igain`.

    Returns
    -------
    Result
        One row per set, best first. `score` is the statistic.

    References
    ----------
    Wan X, et al. (2010). BOOST: a fast approach to detecting gene-gene interactions in genome-wide
    case-control studies. American Journal of Human Genetics 87:325.

    Examples
    --------
    >>> import numpy as np, pyepi
    >>> X = np.random.default_rng(0).integers(3, size=(500, 50))
    >>> data = pyepi.Dataset(X, X[:, 3] == X[:, 8])
    >>> pyepi.scan(data, statistic="boost").table.variables[0]
    ('X3', 'X8')
    """
    check_count("order", order, 1, MAX_ORDER)
    check_choice("statistic", statistic, STATISTICS)
    check_count("top", top, 1, MAX_TOP)
    if statistic == "boost" and order != 2:
        raise InputError("BOOST is for pairs. Use order 2, or the statistic g2 or bdeu.")
    if order == 1 and (against is not None or shard):
        raise InputError("Shards, and one list against another, need an order of 2 or more.")
    variables, against = (
        names if names is None or isinstance(names, str) else list(map(str, names))
        for names in (variables, against)
    )
    space = Space.of(data, range(order, order + 1), variables, against)
    cells = cell_prior(alpha, data.class_sizes, data.n_levels, order, paper)
    models = log_model_prior(prior, data.n_variables, order, paper)

    record = provenance(
        "scan",
        data,
        order=order,
        statistic=statistic,
        top=top,
        variables=variables,
        against=against,
        alpha=alpha,
        prior=prior,
        paper=paper,
        shard=shard,
    )

    if order == 1:
        best, examined = best_singles(data, np.concatenate(space.parts), statistic, cells, top), 0
    else:
        run = Run(threads, progress, client, checkpoint, shard)
        best, examined = search(data, space, statistic, cells, top=top, run=run, identity=record)
    columns = assess(data, *ranked_sets(data, best), space.log_tests, cells, models, threads)
    method = f"Scanned {{}}; score is {STATISTICS[statistic]}."
    return set_result(columns, space, method, record, examined)


def best_singles(
    data: Dataset, columns: NDArray[np.intp], statistic: str, prior: Prior, top: int
) -> Top:
    """The best of some variables, by "g2" or "bdeu"."""
    scorer = Scorer(prior, data.n_samples)
    scores = score_tables(data.counts[columns], data.n_levels[columns, None], scorer)
    values, seen = scores.g2 if statistic == "g2" else scores.log_bf, scores.n > 0
    if top < seen.sum():
        seen &= values >= np.partition(values[seen], -top)[-top]
    best = Top(top, 1, np.full(1, -np.inf))
    best.add(values[seen], data.name_ranks[columns[seen], None], np.zeros(seen.sum(), np.int64))
    return best
