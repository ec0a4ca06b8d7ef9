"""Pearson's chi-square test of each variable alone."""

import math

import numpy as np

from pyepi.data.dataset import Dataset
from pyepi.errors import check_count
from pyepi.methods.registry import method
from pyepi.methods.selectors.ranking import ALONE, ranking, row_totals
from pyepi.result import Selection, p_columns, provenance
from pyepi.stats.tails import log_chi2_tail


@method()
def chi_square(data: Dataset, *, keep: int = 100, paper: bool = False) -> Selection:
    """Rank variables by Pearson's chi-square test of each against the target.

    The score is −log10 p, which is fair to variables with different numbers of levels. The null is
    a χ² scaled to the exact mean and variance under permutation (Haldane 1940, Dawson 1954), so
    that a rare level in a rare class is not taken for a strong effect.

    Parameters
    ----------
    data : Dataset
        {shared}
        A variable is tested on the samples in which it is known.
    keep
        {shared}
    paper : bool
        {shared}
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
    chi2 = np.where(df > 0, np.maximum(n * (row_totals(squares * per_level) - 1), 0), 0)
    if paper:
        log_p = log_chi2_tail(chi2, df)
    else:
        m = np.maximum(n, 4.0)
        nu, mu = ((size - 1) * (m - size) / (m - 1) for size in (r, c))
        sigma = (m * row_totals(per_level) - r * r) / (m - 2)
        tau = (m * row_totals(per_class) - c * c) / (m - 2)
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
