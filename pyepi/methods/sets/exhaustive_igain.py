"""Exhaustive-IGain (Zeng, Jiang and Neapolitan 2016)."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pyepi.data.dataset import Dataset
from pyepi.engine.checkpoint import open_checkpoint
from pyepi.engine.reducers import Top
from pyepi.engine.search import Run, search
from pyepi.engine.space import MAX_ORDER, Space
from pyepi.engine.statistics.tables import IGain
from pyepi.errors import check_between, check_count
from pyepi.inference import added
from pyepi.inference.evidence import MAX_TOP, Assessor, ranked_sets
from pyepi.io.kinship import Kinship
from pyepi.methods.registry import method
from pyepi.methods.sets.merge import shard_facts
from pyepi.result import SetResult, provenance
from pyepi.stats.priors import cell_prior, log_model_prior


@method(top_only_cuts=True)
def exhaustive_igain(
    data: Dataset,
    *,
    max_order: int = 3,
    threshold: float = 0.2,
    alpha: float = 54,
    top: int = 100,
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
    """Examine every set of 2 to `max_order` variables for interaction.

    A set is kept if its interaction power exceeds `threshold` and it scores higher than each of
    its non-empty subsets on the same rows. The `top` with the highest log Bayes factor are listed.
    Noise often passes that rule, so read the `evidence` column. The rule also drops real
    interactions, beside a strong main effect or in a large sample. So pairs that pass the test of
    interaction are added, in place of the rows that score least if the list is full.

    Parameters
    ----------
    data, max_order, threshold, alpha
        {shared}
    top : int
        {shared}
        The score chooses them, so a longer list may have new first rows.
    prior
        {shared}
    paper : bool
        {shared}
        Score by BDeu, give every model the same prior, add no pairs, fit no background and order
        the rows by score.
    background, kinship, threads, progress, checkpoint, shard, client
        {shared}

    Returns
    -------
    SetResult
        One row per set, by verdict: "interaction", "association", "none". Within a verdict, the
        order is that of `p_interaction_adjusted`, before it is capped at 1. `score` is `log_bf`.

    References
    ----------
    Zeng Z, Jiang X, Neapolitan R (2016). Discovering causal interactions using Bayesian network
    scoring and information gain. BMC Bioinformatics 17:221.

    Examples
    --------
    >>> import numpy as np, pyepi
    >>> X = np.random.default_rng(0).integers(2, size=(400, 10))
    >>> hits = pyepi.exhaustive_igain(pyepi.Dataset(X, X[:, 1] ^ X[:, 4] ^ X[:, 7]))
    >>> hits.table.loc[0, ["variables", "evidence"]].tolist()
    [('X1', 'X4', 'X7'), 'interaction']
    """
    check_count("max_order", max_order, 2, MAX_ORDER)
    check_between("threshold", threshold, 0, 1)
    check_count("top", top, 1, MAX_TOP)
    space = Space.of(data, range(2, max_order + 1))
    cells = cell_prior(alpha, data.class_sizes, data.n_levels, space.orders[-1], paper)
    models = log_model_prior(prior, data.n_variables, space.orders[-1], paper)
    assessor = Assessor.of(data, background and not paper, kinship, threads, progress)

    record = provenance(
        "exhaustive_igain",
        data,
        max_order=max_order,
        threshold=threshold,
        alpha=alpha,
        top=top,
        prior=prior,
        paper=paper,
        shard=shard,
        **assessor.recorded,
    )

    run = Run(threads, progress, client, open_checkpoint(checkpoint, data, record), shard)
    statistic, reducer = IGain.on(data, cells, threshold), Top(top)
    if not paper:
        reducer = added.reducer(data, space, top)
        statistic = replace(statistic, least_boost=reducer.past)
    found, examined = search(data, space, statistic, reducer, run)
    if shard:
        record |= shard_facts(data, space, examined)
    listed, pairs = (ranked_sets(data, part) for part in added.split(found, top, pairs=1))
    how = f"Exhaustive-IGain examined {{}}; score is {IGain.words}."
    hopeful = np.full(len(pairs[1]), np.nan), pairs[1]
    return assessor.result(listed, space, (cells, models), how, record, hopeful)
