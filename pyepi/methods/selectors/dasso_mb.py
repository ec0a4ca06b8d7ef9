"""DASSO-MB (Han, Park and Chen 2010): a search for the target's Markov blanket."""

from pyepi.data.dataset import Dataset
from pyepi.errors import check_count
from pyepi.methods.registry import method
from pyepi.methods.selectors.blanket import Blanket, BlanketOptions
from pyepi.result import Selection

MAX_SUBSET = 3


@method()
def dasso_mb(
    data: Dataset,
    *,
    level: float | None = None,
    prune_level: float = 0.01,
    max_order: int = 1,
    max_subset: int | None = None,
    paper: bool = False,
    threads: int | None = None,
    progress: bool | None = None,
) -> Selection:
    """Select a few variables, given which no other tells anything about the target.

    Each step admits the variable most associated with the target given those already in, and then
    prunes, newest first, each member that is independent of the target given some non-empty subset
    of the others. The test is G² within the strata of those variables. With two classes, a variable
    whose levels have an order is also tested for a trend, and each test gets half the level.
    If no variable gets in at first, the best is offered as a pair with the best given it.

    Parameters
    ----------
    data, level, prune_level
        {shared}
    max_order : {1, 2}
        With 2, every pair is scanned once and the best are candidates too. This finds pairs
        without main effects, in time that grows with the square of the number of variables.
    max_subset
        {shared}
    paper : bool
        {shared}
        Admit the largest G², and test it on the published degrees of freedom, with no trend and
        no look ahead.
    threads, progress
        {shared}

    Returns
    -------
    Selection
        A row for each selected variable, tested given all the others; `p` is that of G², `score`
        is −log10 `p`, and `p_trend` is that of the trend, or NaN. `p_admitted` allows for both
        tests and for the search.
        `.trace` has each admission and pruning, with its test and its reason.

    References
    ----------
    Han, Park and Chen (2010). A Markov blanket-based method for detecting causal SNPs in GWAS.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.binomial(2, 0.3, size=(1000, 200))
    >>> y = rng.random(1000) < 0.2 + 0.2 * X[:, 7] + 0.15 * X[:, 42]
    >>> dasso_mb(Dataset(X, y)).selected
    ['X7', 'X42']
    """
    if max_subset is not None:
        check_count("max_subset", max_subset)
    elif not paper:
        max_subset = MAX_SUBSET
    options = BlanketOptions.of(level, prune_level, max_order, paper)
    blanket = Blanket(data, options, threads, progress)
    blanket.find_pairs()
    while blanket.forward():
        blanket.prune(max_subset)
    return blanket.result("dasso_mb", "DASSO-MB", max_subset=max_subset)
