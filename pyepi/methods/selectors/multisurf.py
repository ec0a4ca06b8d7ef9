"""MultiSURF (Urbanowicz et al. 2018)."""

from pyepi.data.dataset import Dataset
from pyepi.methods.registry import method
from pyepi.methods.selectors.relief import Relief
from pyepi.result import Selection


@method()
def multisurf(
    data: Dataset,
    *,
    keep: int = 100,
    anchors: int | None = None,
    paper: bool = False,
    seed: int = 0,
    threads: int | None = None,
    progress: bool | None = None,
) -> Selection:
    """Rank variables by MultiSURF (Urbanowicz et al. 2018).

    It is `relieff` with no number of neighbours to choose. A sample's neighbours are all that lie
    more than half a standard deviation nearer than its mean distance to the others. A rare
    class weighs as much as a common one.

    Parameters
    ----------
    data, keep
        {shared}
    anchors : int, optional
        {shared}
        By default, those of all.
    paper : bool
        {shared}
        Give every sample the same weight.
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
    >>> sorted(multisurf(Dataset(X, (X[:, 3] + X[:, 7]) % 2), keep=2).selected)
    ['X3', 'X7']
    """
    relief = Relief(data, None, not paper, keep, anchors, seed)
    with relief.fit("MultiSURF", threads, progress) as neighborhood:
        return relief.result("multisurf", "MultiSURF", neighborhood, paper=paper)
