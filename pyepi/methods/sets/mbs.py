"""Multiple beam search, MBS (Jiang and others)."""

from collections.abc import Sequence

from pyepi.data.dataset import Dataset
from pyepi.inference.evidence import Assessor
from pyepi.io.kinship import Kinship
from pyepi.methods.registry import method
from pyepi.methods.sets.beams import BeamOptions, Beams
from pyepi.result import SetResult


@method(top_only_cuts=True)
def mbs(
    data: Dataset,
    *,
    max_order: int = 5,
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
    """Multiple beam search: add variables while the score rises, then delete them likewise.

    It follows the score alone, so it also joins variables that act separately.

    Parameters
    ----------
    data, max_order, seeds, candidates, alpha, top, prior
        {shared}
    paper : bool
        {shared}
        It scores by BDeu, gives every model the same prior, and fits no background.
    background, kinship, threads, progress
        {shared}

    Returns
    -------
    SetResult
        One row for each set, best first, with the columns of `mbs_igain`. A row may be a single
        variable.
    """
    options = BeamOptions(max_order, seeds, candidates, alpha, top, prior, paper)
    assessor = Assessor.of(data, background and not paper, kinship, threads, progress)
    beams = Beams(assessor, options)
    return beams.result("mbs", "MBS", beams.ranked(beams.climb()))
