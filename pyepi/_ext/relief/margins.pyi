import numpy as np
from numpy.typing import NDArray

class Share:
    def __init__(
        self,
        counts: NDArray[np.float32],
        radii: NDArray[np.int32],
        beyond: int,
        anchors: NDArray[np.int32],
        starts: NDArray[np.int64],
        sizes: NDArray[np.int64],
        neighbors: NDArray[np.int64],
        shares: NDArray[np.float64],
    ) -> None: ...
    def ask(self, rows: NDArray[np.uint32], dropped: int, n_variables: int) -> None: ...
    def answer(self, sums: NDArray[np.float64]) -> None: ...
    def serve(self) -> None: ...
    def close(self) -> None: ...
