"""Filters that score each variable alone: chi-square and mutual information."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyepi.data.dataset import Dataset
from pyepi.errors import check_count
from pyepi.result import Selection, p_columns, provenance
from pyepi.stats.tails import log_chi2_tail

Scores = NDArray[np.float64]

ALONE = "Each variable was scored alone, so a pure interaction is not seen."


def chi_square(data: Dataset, *, keep: int = 100, paper: bool = False) -> Selection:
    """Rank variables by Pearson's chi-square test of each against the target.

    The score is −log10 p, which is fair to variables with different numbers of levels. The null is
    a χ² scaled to the exact mean and variance under permutation (Haldane 1940, Dawson 1954), so
    that a rare level in a rare class is not taken for a strong effect.

    Parameters
    ----------
    data : Dataset
        A variable is tested on the samples in which it is known.
    keep : int
        How many go in ``.selected``.
    paper : bool
        Rank by the statistic, with the textbook p-value.

    Returns
    -------
    Selection
        A row for each variable: `variable`, `score`, `chi2`, `df`, `n` and the unadjusted `p`.

    Examples
    --------
    >>> data = Dataset([[0, 0], [0, 1], [1, 0], [1, 1]] * 5, [0, 0, 1, 1] * 5, names=["a", "b"])
    >>> chi_square(data, keep=1).selected
    ['a']
    """
    check_count("keep", keep)
    levels, classes = np.einsum("vck->vc", data.counts), np.einsum("vck->vk", data.counts)
    n = data.n_samples - data.n_missing
    per_level, per_class = (np.divide(m > 0, np.maximum(m, 1)) for m in (levels, classes))
    squares = sum(data.counts[..., k] ** 2.0 * per_class[:, [k]] for k in range(data.n_classes))
    r, c = np.count_nonzero(levels, axis=1), np.count_nonzero(classes, axis=1)
    df = np.maximum(r - 1, 0) * np.maximum(c - 1, 0)
    chi2 = np.where(df > 0, np.maximum(n * (_total(squares * per_level) - 1), 0), 0)
    if paper:
        log_p = log_chi2_tail(chi2, df)
    else:
        m = np.maximum(n, 4.0)
        nu, mu = ((size - 1) * (m - size) / (m - 1) for size in (r, c))
        sigma = (m * _total(per_level) - r * r) / (m - 2)
        tau = (m * _total(per_class) - c * c) / (m - 2)
        mean = df * m / (m - 1)
        variance = 2 * m / (m - 3) * (nu - sigma) * (mu - tau) + m * m / (m - 1) * sigma * tau
        varies = (n >= 4) & (variance > 1e-9)
        scale = np.divide(2 * mean, variance, out=np.zeros(len(n)), where=varies)
        log_p = log_chi2_tail(chi2 * scale, mean * scale)
    score = chi2 if paper else np.abs(log_p) / math.log(10)
    return ranking(
        data,
        {"score": score, "chi2": chi2, "df": df, "n": n, **p_columns(p=log_p)},
        keep,
        f"Ranked {data.n_variables:,} variables by chi-square. {ALONE}",
        provenance("chi_square", data, keep=keep, paper=paper),
    )


def mutual_information(data: Dataset, *, keep: int = 100, paper: bool = False) -> Selection:
    """Rank variables by their scaled mutual information with the target.

    The score is the share of the target's entropy that the variable explains, where a sample in
    which it is missing has nothing explained.

    Parameters
    ----------
    data : Dataset
    keep : int
        How many go in ``.selected``.
    paper : bool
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


def information(data: Dataset) -> tuple[Scores, Scores]:
    """I(variable; target) in bits, and that over H(variable), which is 0 for a constant."""
    whole = np.arange(data.n_samples + 1)
    n_log_n = whole * np.log2(np.maximum(whole, 1))
    n = data.n_samples - data.n_missing
    levels = _total(n_log_n[np.einsum("vck->vc", data.counts)])
    classes = _total(n_log_n[np.einsum("vck->vk", data.counts)])
    cells = _total(np.einsum("vck->vc", n_log_n[data.counts]))
    entropy = n_log_n[n] - levels
    shared = np.where(entropy > 0, np.maximum(entropy - (classes - cells), 0), 0)
    return shared / np.maximum(n, 1), shared / np.maximum(entropy, 1)


def _total(terms: Scores) -> Scores:
    """Sums of rows that do not depend, even in the last bit, on how the levels are coded."""
    return np.einsum("vc->v", np.sort(terms, axis=1))


def ranking(
    data: Dataset,
    values: dict[str, Any],
    keep: int,
    summary: str,
    record: dict[str, Any],
    columns: NDArray[np.intp] | None = None,
) -> Selection:
    """The variables in `columns`, by default all, in order of ``values["score"]``."""
    columns = np.arange(data.n_variables) if columns is None else columns
    order = np.lexsort((data.name_ranks[columns], -values["score"]))
    names = [data.names[column] for column in columns[order].tolist()]
    table = {"variable": names} | {name: value[order] for name, value in values.items()}
    printed = tuple(name for name in table if not name.startswith("log10_"))
    return Selection(table, summary, record, printed, selected=names[:keep])
