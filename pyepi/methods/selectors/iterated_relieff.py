"""Iterated ReliefF, or TuRF (Moore and White 2007)."""

from pyepi.data.dataset import Dataset
from pyepi.methods.registry import method
from pyepi.methods.selectors.relief import BATCH, Relief, largest, schedule, trace
from pyepi.result import Selection


@method()
def iterated_relieff(
    data: Dataset,
    *,
    keep: int = 100,
    neighbors: float | None = None,
    batch: float | None = None,
    anchors: int | None = None,
    paper: bool = False,
    seed: int = 0,
    threads: int | None = None,
    progress: bool | None = None,
) -> Selection:
    """Drop the variables that ReliefF ranks worst, and refit, until `keep` remain (TuRF).

    Noise variables blur the distances, so each fit finds truer neighbours than the last.

    Parameters
    ----------
    data, keep, neighbors, batch
        {shared}
    anchors : int, optional
        {shared}
        By default, those of at most 5,000.
    paper : bool
        {shared}
        By default take 10 neighbours, of every sample, and drop one variable in a step.
    seed : int
        {shared}
        It draws any anchors.
    threads, progress
        {shared}

    Returns
    -------
    Selection
        The variables kept, with their last weights as `score`. ``.trace`` has the others, in the
        order they left: `step`, `variable`, `remaining` and the `weight` at that time.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).integers(3, size=(400, 200))
    >>> sorted(iterated_relieff(Dataset(X, (X[:, 3] + X[:, 7]) % 2), keep=2).selected)
    ['X3', 'X7']
    """
    relief = Relief.relieff(data, neighbors, keep, anchors, seed, paper, refits=True)
    steps = schedule(data.n_variables, keep, (0 if paper else BATCH) if batch is None else batch)
    removed, weights = [], []
    with relief.fit("Iterated ReliefF", threads, progress, steps) as neighborhood:
        for count in steps:
            weight = neighborhood.weights()
            (leaving,) = largest(-weight[None], count)
            removed.append(neighborhood.columns[leaving])
            weights += weight[leaving].tolist()
            neighborhood.remove(leaving)
        options = {"neighbors": neighbors, "batch": batch, "paper": paper}
        result = relief.result(
            "iterated_relieff", "iterated ReliefF", neighborhood, None, **options
        )
    result.details["trace"] = trace(data, removed) | {"weight": weights}
    return result
