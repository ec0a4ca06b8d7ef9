"""The compiled kernels, and the choice of vector back end.

Each folder holds one family of kernels, and a plain kernel is imported from there.
A kernel that uses ``simd.pxd`` is written once and built as ``<kernel>_<back end>``. Use it as
``_ext.tally.tally(...)``: each look-up of ``_ext.tally`` gives the build for the back end in use,
which is the widest that the processor runs unless ``PYEPI_SIMD`` names another.

Kernels release the GIL, trust the shapes that they are given, and write to the caller's arrays.
"""

import functools
import importlib
import importlib.util
import os
import platform
from types import ModuleType
from typing import TYPE_CHECKING

from pyepi.errors import InputError

if importlib.util.find_spec("pyepi._ext.cpu") is None:
    raise ImportError(
        f"The copy of pyepi in {__path__[0]} has no compiled kernels: a source folder hides the "
        "installed package. Start Python in another folder, or run `pip install -e .` in this one."
    )

from pyepi._ext import cpu

_ARM = platform.machine().lower() in ("aarch64", "arm64")
BASELINE = "scalar" if cpu.baseline_lanes() == 1 else "neon" if _ARM else "baseline"


@functools.cache
def available() -> list[str]:
    """The back ends that were built and that this processor runs, narrowest first."""
    wider = ["avx2", "avx512bw", "avx512"][: cpu.widest()]
    return [BASELINE, *(b for b in wider if importlib.util.find_spec(f"{__name__}.search_{b}"))]


def back_end() -> str:
    """The name of the back end in use."""
    choices = available()
    chosen = os.environ.get("PYEPI_SIMD", "").strip().lower() or choices[-1]
    if chosen not in (*choices, "baseline"):
        raise InputError(
            f"PYEPI_SIMD is {chosen!r}, but this processor runs only: {', '.join(choices)}."
        )
    return BASELINE if chosen == "baseline" else chosen


if TYPE_CHECKING:  # type checkers read each kernel's stub
    from pyepi._ext.codes import packing, tally  # noqa: F401
    from pyepi._ext.genetics import quality, relatives  # noqa: F401
    from pyepi._ext.relief import contrasts, margins, neighbors  # noqa: F401
    from pyepi._ext.sets import adjusted, beams, folds, search  # noqa: F401
    from pyepi._ext.tables import partition  # noqa: F401
else:

    def __getattr__(kernel: str) -> ModuleType:
        return _build(kernel, "baseline" if back_end() == BASELINE else back_end())


@functools.cache
def _build(kernel: str, suffix: str) -> ModuleType:
    if importlib.util.find_spec(f"{__name__}.{kernel}_{suffix}") is None:
        raise AttributeError(kernel)
    return importlib.import_module(f"{__name__}.{kernel}_{suffix}")
