"""LEAP: REGAL by posterior probability (Jiang and others)."""

from collections.abc import Sequence

from pyepi.data.dataset import Dataset
from pyepi.inference.evidence import Assessor
from pyepi.io.kinship import Kinship
from pyepi.methods.registry import method
from pyepi.methods.sets.beams import BeamOptions, Beams
from pyepi.result import SetResult


@method()
def leap(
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
    """Run `regal`, but choose and rank the sets by BNPP, which is then the `score`.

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
    found = beams.ranked(beams.repeat(by_bnpp=True), by_bnpp=True)
    return beams.result("leap", "LEAP", found, "BNPP")
