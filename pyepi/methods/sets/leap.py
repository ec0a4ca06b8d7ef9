"""LEAP: REGAL by posterior probability (Jiang and others)."""

from collections.abc import Sequence

from pyepi.data.dataset import Dataset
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
    threads: int | None = None,
    progress: bool | None = None,
) -> SetResult:
    """`regal`, with sets chosen and ranked by BNPP, which is then the `score`.

    Parameters
    ----------
    data : Dataset
    top : int
        The most sets to find, one after another.
    max_order, seeds, candidates, alpha, prior, paper, threads, progress
        As for `mbs_igain`.

    Returns
    -------
    SetResult
        As for `regal`.
    """
    options = BeamOptions(max_order, seeds, candidates, alpha, top, prior, paper)
    beams = Beams(data, options, threads, progress)
    found = beams.ranked(beams.repeat(by_bnpp=True), by_bnpp=True)
    return beams.result("leap", "LEAP", found, "BNPP")
