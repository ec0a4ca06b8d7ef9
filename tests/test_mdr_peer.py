import numpy as np
import pytest

import pyepi

peer = pytest.importorskip("mdr", reason="scikit-mdr is not installed")


def test_cells_are_labelled_as_scikit_mdr_labels_them():
    """It has no missing values, so it is given the rows complete in the chosen set."""
    sizes, ties = set(), 0
    for seed in range(60):
        rng = np.random.default_rng(seed)
        n, order = (60, 400)[seed % 2], 1 + seed % 3
        X = rng.binomial(2, 0.4, (n, 5)).astype(float)
        liability = X[:, :order].sum(axis=1) % 2 + rng.normal(0, 0.7, n)
        y = (liability > np.quantile(liability, (0.5, 0.8)[seed % 5 == 0])).astype(int)
        X[rng.random(X.shape) < 0.05 * (seed % 7 == 0)] = np.nan
        data = pyepi.Dataset(X, y)
        result = pyepi.mdr(data, max_order=3, threads=1)

        chosen = X[:, data.index(result.selected)]
        rows = ~np.isnan(chosen).any(axis=1)
        theirs = peer.MDR().fit(chosen[rows], y[rows]).feature_map
        cells = result.cells
        levels = [tuple(map(float, cell)) for cell in cells.levels]
        assert dict(zip(levels, cells.risk == "high", strict=True)) == theirs
        sizes.add(len(result.selected))
        ties += (cells.cases * cells.controls.sum() == cells.controls * cells.cases.sum()).sum()
    assert sizes == {1, 2, 3}
    assert ties > 0
