"""ReliefF (Kononenko 1994)."""

from pyepi.data.dataset import Dataset
from pyepi.methods.registry import method
from pyepi.methods.selectors.relief import Relief
from pyepi.result import Selection


@method()
def relieff(
    data: Dataset,
    *,
    neighbors: float | None = None,
    keep: int = 100,
    anchors: int | None = None,
    paper: bool = False,
    seed: int = 0,
    threads: int | None = None,
    progress: bool | None = None,
) -> Selection:
    """Rank variables by ReliefF (Kononenko 1994).

    The distance between two samples is the number of variables in which they differ. Samples tied
    at the last neighbour's distance share its weight, so the order of rows does not matter.

    Parameters
    ----------
    data, neighbors, keep
        {shared}
    anchors : int, optional
        {shared}
        By default, those of all.
    paper : bool
        {shared}
        Take 10 neighbours by default.
    seed : int
        {shared}
        It draws any anchors.
    threads, progress
        {shared}

    Returns
    -------
    Selection
        A row for each variable: `variable`, and its weight from −1 to 1 as `score`.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).integers(3, size=(400, 20))
    >>> data = Dataset(X, (X[:, 3] + X[:, 7]) % 2)
    >>> sorted(relieff(data, neighbors=10, keep=2).selected)
    ['X3', 'X7']
    """
    relief = Relief.relieff(data, neighbors, keep, anchors, seed, paper)
    with relief.fit("ReliefF", threads, progress) as neighborhood:
        return relief.result("relieff", "ReliefF", neighborhood, neighbors=neighbors, paper=paper)
