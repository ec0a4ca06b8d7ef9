"""REGAL: MBS again and again, each time without the variables found (Jiang and others)."""

from collections.abc import Sequence

from pyepi.data.dataset import Dataset
from pyepi.inference.evidence import Assessor
from pyepi.io.kinship import Kinship
from pyepi.methods.registry import method
from pyepi.methods.sets.beams import BeamOptions, Beams
from pyepi.result import SetResult


@method()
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
    background: bool = True,
    kinship: Kinship = "auto",
    threads: int | None = None,
    progress: bool | None = None,
) -> SetResult:
    """Run `mbs`, keep its best set, remove those variables, and repeat, up to `top` times.

    It stops early when the best set scores no higher than the empty one.

    Parameters
    ----------
    data, max_order, seeds, candidates, alpha
        {shared}
    top : int
        The most sets to find, one after another.
    prior
        {shared}
    paper : bool
        {shared}
        It scores by BDeu, gives every model the same prior, and fits no background.
    background, kinship, threads, progress
        {shared}

    Returns
    -------
    SetResult
        One row for each set, best first, with the columns of `mbs_igain`. No variable is in two
        rows.
    """
    options = BeamOptions(max_order, seeds, candidates, alpha, top, prior, paper)
    assessor = Assessor.of(data, background and not paper, kinship, threads, progress)
    beams = Beams(assessor, options)
    return beams.result("regal", "REGAL", beams.ranked(beams.repeat(by_bnpp=False)))
