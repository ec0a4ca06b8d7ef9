from typing import Any

from numpy.typing import NDArray

def exact_tests(counts: NDArray[Any], p: NDArray[Any]) -> None: ...
def add_missing(bits: NDArray[Any], snps: NDArray[Any], missing: NDArray[Any]) -> None: ...
def prune(
    bits: NDArray[Any],
    snps: NDArray[Any],
    maf: NDArray[Any],
    windows: NDArray[Any],
    r2: float,
    rival: NDArray[Any],
    kept: NDArray[Any],
) -> None: ...
