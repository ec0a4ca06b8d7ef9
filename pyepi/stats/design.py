"""Discrete variables as the numbers that a regression or a classifier takes."""

import numpy as np
from numpy.typing import NDArray

from pyepi.data.cells import Cells
from pyepi.data.planes import MISSING, Codes


def indicators(codes: Codes, sizes: NDArray[np.integer]) -> NDArray[np.float64]:
    """A column for each code that occurs, given how often each does.

    A missing value gets the codes' shares, so that being missing cannot predict the target.

    >>> indicators(np.array([2, MISSING]), np.array([3, 0, 1]))
    array([[0.  , 1.  ],
           [0.75, 0.25]])
    """
    shown = np.flatnonzero(sizes)
    return np.where(codes[:, None] == MISSING, sizes[shown] / sizes.sum(), codes[:, None] == shown)


def cell_indicators(codes: Codes) -> NDArray[np.float64]:
    """``[column, sample]``: a covariate for each joint level but one, NaN where one is missing."""
    cells = Cells.of(codes)
    columns = cells.of_sample == np.arange(1, len(cells))[:, None]
    return np.where(cells.of_sample >= 0, columns, np.nan)


def standardised(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Less the median, over the median distance from it, so that no outlier sets the scale."""
    centred = values - np.nanmedian(values)
    distances = abs(centred[abs(centred) > 0])
    return centred / np.median(distances) if len(distances) else centred
