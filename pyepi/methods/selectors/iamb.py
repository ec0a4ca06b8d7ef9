"""IAMB: a search for the target's Markov blanket that prunes once, at the end."""

from pyepi.data.dataset import Dataset
from pyepi.methods.registry import method
from pyepi.methods.selectors.blanket import Blanket, BlanketOptions
from pyepi.result import Selection


@method()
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
    network).

    Parameters
    ----------
    data, level, prune_level
        {shared}
    max_order : {1, 2}
        With 2, pairs are candidates too, which finds those without main effects.
    paper, threads, progress
        {shared}

    Returns
    -------
    Selection
        A row for each selected variable, and a `.trace`, with the columns of `dasso_mb`.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> y, spouse, noise = rng.integers(2, size=(3, 500))
    >>> iamb(Dataset(np.c_[y + spouse, spouse, noise], y, ["child", "spouse", "noise"])).selected
    ['child', 'spouse']
    """
    options = BlanketOptions.of(level, prune_level, max_order, paper)
    blanket = Blanket(data, options, threads, progress)
    blanket.find_pairs()
    while blanket.forward():
        pass
    blanket.prune(max_subset=0)
    return blanket.result("iamb", "IAMB")
