import numpy as np
from numpy.typing import NDArray

from pyepi.stats.priors import Prior

class Scorer:
    classes: int
    tolerance: float
    prior: Prior
    def __init__(self, prior: Prior, n_samples: int) -> None: ...
    def subsets(
        self,
        counts: NDArray[np.int32],
        shape: tuple[int, ...],
        levels: NDArray[np.int64],
        marginal: NDArray[np.float64],
        likelihood: NDArray[np.float64],
        power: NDArray[np.float64],
    ) -> None: ...
