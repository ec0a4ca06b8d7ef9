from typing import Any

from numpy.typing import NDArray

def narrow(values: NDArray[Any], codes: NDArray[Any], seen: NDArray[Any]) -> None: ...
