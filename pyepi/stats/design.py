"""Discrete variables as the numbers that a regression or a classifier takes."""

import numpy as np
from numpy.typing import NDArray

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
