"""MBS-IGain (Zeng, Jiang and Neapolitan 2016)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pyepi.data.dataset import Dataset
from pyepi.engine.statistics.tables import GSquared
from pyepi.errors import check_between
from pyepi.inference.evidence import Assessor
from pyepi.io.kinship import Kinship
from pyepi.methods.registry import method
from pyepi.methods.sets.beams import BeamOptions, Beams
from pyepi.result import SetResult
from pyepi.stats.scores import Scores


@method(top_only_cuts=True)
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
    background: bool = True,
    kinship: Kinship = "auto",
    threads: int | None = None,
    progress: bool | None = None,
) -> SetResult:
    """Grow interactions from the best single variables, where an exhaustive search is too long.

    Each beam adds the variable that interacts most strongly with it. It stops when that strength
    is no more than `threshold` of the information gain, or when the score would fall. It cannot
    find three or more variables of which no part shows an effect.

    Parameters
    ----------
    data, max_order, threshold, seeds, candidates, alpha, top, prior
        {shared}
    paper : bool
        {shared}
        It scores by BDeu, gives every model the same prior, and fits no background.
    background, kinship, threads, progress
        {shared}

    Returns
    -------
    SetResult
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
    options = BeamOptions(max_order, seeds, candidates, alpha, top, prior, paper)
    assessor = Assessor.of(data, background and not paper, kinship, threads, progress)
    beams = Beams(assessor, options, min_order=2)

    def interacts(scores: Scores) -> NDArray[np.bool_]:
        """Of beams with the newcomer last."""
        gains = scores.likelihood - scores.likelihood[:, :1]
        beam, newcomer = gains.shape[1] // 2 - 1, gains.shape[1] // 2
        strength = gains[:, -1] - gains[:, beam] - gains[:, newcomer]
        return (strength > threshold * gains[:, -1] + scores.tolerance) & (
            scores.marginal[:, -1] >= scores.marginal[:, beam] - scores.tolerance
        )

    ended = [beam for beam in beams.grow(GSquared(beams.cells), interacts) if len(beam) > 1]
    return beams.result("mbs_igain", "MBS-IGain", beams.ranked(ended), threshold=threshold)
