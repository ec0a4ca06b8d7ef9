"""The mutual information of each variable alone."""

import numpy as np

from pyepi.data.dataset import Dataset
from pyepi.errors import check_count
from pyepi.methods.registry import method
from pyepi.methods.selectors.ranking import ALONE, ranking, row_totals
from pyepi.result import Selection, provenance
from pyepi.stats.scores import Floats


@method()
def mutual_information(data: Dataset, *, keep: int = 100, paper: bool = False) -> Selection:
    """Rank variables by their scaled mutual information with the target.

    The score is the share of the target's entropy that the variable explains, where a sample in
    which it is missing has nothing explained.

    Parameters
    ----------
    data, keep
        {shared}
    paper : bool
        {shared}
        Scale by the variable's own entropy, as McKinney et al. (2007) do. That puts the rarest
        variants first, whether or not they matter.

    Returns
    -------
    Selection
        A row for each variable: `variable`, `score`, `information` (bits), `scaled` (the paper's
        measure) and `n`, the number of samples in which it is known.

    Examples
    --------
    >>> data = Dataset([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 0, 1, 1], names=["a", "b"])
    >>> mutual_information(data).table.score.round(6).tolist()
    [1.0, 0.0]
    """
    check_count("keep", keep)
    bits, scaled = information(data)
    n = data.n_samples - data.n_missing
    target = -np.sum(data.class_sizes * np.log2(data.class_sizes / data.n_samples))
    return ranking(
        data,
        {"score": scaled if paper else bits * n / target, "information": bits}
        | {"scaled": scaled, "n": n},
        keep,
        f"Ranked {data.n_variables:,} variables by mutual information. {ALONE}",
        provenance("mutual_information", data, keep=keep, paper=paper),
    )


def information(data: Dataset) -> tuple[Floats, Floats]:
    """I(variable; target) in bits, and that over H(variable), which is 0 for a constant."""
    whole = np.arange(data.n_samples + 1)
    n_log_n = whole * np.log2(np.maximum(whole, 1))
    n = data.n_samples - data.n_missing
    levels = row_totals(n_log_n[np.einsum("vck->vc", data.counts)])
    classes = row_totals(n_log_n[np.einsum("vck->vk", data.counts)])
    cells = row_totals(np.einsum("vck->vc", n_log_n[data.counts]))
    entropy = n_log_n[n] - levels
    shared = np.where(entropy > 0, np.maximum(entropy - (classes - cells), 0), 0)
    return shared / np.maximum(n, 1), shared / np.maximum(entropy, 1)
