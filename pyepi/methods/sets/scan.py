"""Scans: the best sets of one size, by G², the Bayes factor or BOOST."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pyepi.data.chosen import as_name
from pyepi.data.dataset import Dataset
from pyepi.engine.checkpoint import open_checkpoint
from pyepi.engine.reducers import Top
from pyepi.engine.search import Run, search
from pyepi.engine.space import MAX_ORDER, Names, Space
from pyepi.engine.statistics import SCAN_STATISTICS
from pyepi.engine.statistics.tables import JointStatistic
from pyepi.errors import InputError, check_choice, check_count
from pyepi.inference.evidence import MAX_TOP, Assessor, ranked_sets
from pyepi.io.kinship import Kinship
from pyepi.methods.registry import method
from pyepi.methods.sets.merge import shard_facts
from pyepi.result import SetResult, provenance
from pyepi.stats.priors import cell_prior, log_model_prior


@method(
    judged_by=lambda options: SCAN_STATISTICS[options["statistic"]].judged_by, top_only_cuts=True
)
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
    background: bool = True,
    kinship: Kinship = "auto",
    threads: int | None = None,
    progress: bool | None = None,
    checkpoint: str | Path | None = None,
    shard: tuple[int, int] | None = None,
    client: Any = None,
) -> SetResult:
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
        Search only these. Those that a ranker or a selector chose count as all that it chose from.
    against : list of str, optional
        Search the sets that have one member in `variables` and another in `against`. Any further
        members come from either list.
    alpha, prior, paper, background, kinship, threads, progress, checkpoint, shard, client
        As for `exhaustive_igain`.

    Returns
    -------
    SetResult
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
    check_choice("statistic", statistic, SCAN_STATISTICS)
    check_count("top", top, 1, MAX_TOP)
    SCAN_STATISTICS[statistic].check_order(order)
    if order == 1 and (against is not None or shard):
        raise InputError("Shards, and one list against another, need an order of 2 or more.")
    variables, against = (
        names if names is None or isinstance(names, str) else list(map(as_name, names))
        for names in (variables, against)
    )
    space = Space.of(data, range(order, order + 1), variables, against)
    cells = cell_prior(alpha, data.class_sizes, data.n_levels, order, paper)
    models = log_model_prior(prior, data.n_variables, order, paper)
    assessor = Assessor.of(data, background and not paper, kinship, threads, progress)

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
        **assessor.recorded,
    )

    ranking = SCAN_STATISTICS[statistic](cells)
    if order == 1:
        assert isinstance(ranking, JointStatistic)  # the others do not take this order
        found = ranking.best_singles(data, np.concatenate(space.parts), top)
    else:
        run = Run(threads, progress, client, open_checkpoint(checkpoint, data, record), shard)
        found, examined = search(data, space, ranking, Top(top), run)
        if shard:
            record |= shard_facts(data, space, examined)
    how = f"Scanned {{}}; score is {ranking.words}."
    if gone := data.variables.removed.intersection([*(variables or ()), *(against or ())]):
        how += f" QC removed {len(gone):,} of the listed variables."
    return assessor.result(ranked_sets(data, found), space, (cells, models), how, record)
