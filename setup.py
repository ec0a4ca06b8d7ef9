"""Builds the kernels. One that uses ``simd.pxd`` is compiled once per instruction set."""

import os
import re
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

KERNELS = Path("pyepi/_ext")
GENERATED = Path("build/kernels")
SHARED = "_cython_utilities"  # memoryview support, compiled once for all kernels

# The flags of each back end. pyepi/_ext/simd.h checks the same features at run time.
AVX2 = ["-mavx2", "-mfma", "-mbmi", "-mbmi2", "-mpopcnt"]
AVX512BW = [*AVX2, *(f"-mavx512{part}" for part in ("f", "bw", "dq", "vl"))]
AVX512 = [*AVX512BW, "-mavx512vbmi2", "-mavx512vpopcntdq"]
BACK_ENDS: dict[str, list[str]] = {"baseline": []}
if sysconfig.get_platform().endswith("x86_64"):
    BACK_ENDS |= {"avx2": AVX2, "avx512bw": AVX512BW, "avx512": AVX512}

# Kernels read the same memory as bytes, words and vectors, so they need -fno-strict-aliasing.
FLAGS = ["-O3", "-g0", "-fno-math-errno", "-fno-strict-aliasing"]
CHECKED = bool(os.environ.get("PYEPI_CHECKED"))  # bounds checks on, for testing the kernels


def extension(name: str, source: Path, flags: list[str]) -> Extension:
    """Built for Python's stable ABI, so that one wheel serves every version from 3.11."""
    return Extension(
        f"pyepi._ext.{name}",
        [source.as_posix()],
        include_dirs=[KERNELS.as_posix()],
        depends=[(KERNELS / "simd.h").as_posix()],
        extra_compile_args=[] if os.name == "nt" else [*FLAGS, *flags],
        define_macros=[("Py_LIMITED_API", "0x030B0000")],
        py_limited_api=True,
    )


def extensions() -> list[Extension]:
    GENERATED.mkdir(parents=True, exist_ok=True)
    found = [extension(SHARED, GENERATED / f"{SHARED}.c", [])]
    for source in sorted(KERNELS.rglob("*.pyx")):
        if "pyepi._ext.simd cimport" not in source.read_text(encoding="utf-8"):
            name = ".".join(source.relative_to(KERNELS).with_suffix("").parts)
            found.append(extension(name, source, []))
            continue
        for back_end, flags in BACK_ENDS.items():
            wrapper = GENERATED / f"{source.stem}_{back_end}.pyx"
            text = f'include "{source.as_posix()}"\n'
            if not wrapper.exists() or wrapper.read_text() != text:  # a rewrite forces a rebuild
                wrapper.write_text(text)
            found.append(extension(wrapper.stem, wrapper, flags))
    return found


def with_forced_inlining(module: Extension) -> Extension:
    """Kernels specialise a loop by calling a `cdef inline` function with constants.

    Cython has no way to insist on that, and its own helpers must not be forced.
    """
    source = Path(module.sources[0])
    text = source.read_text(encoding="utf-8")
    forced = re.sub(r"(?m)^static CYTHON_INLINE(?=[^(]* \**__pyx_f_)", "PRIMITIVE", text)
    if '#include "simd.h"' in text and forced != text:
        source.write_text(forced, encoding="utf-8")
    return module


modules = cythonize(
    extensions(),
    build_dir="build/c",
    include_path=["."],
    shared_utility_qualified_name=f"pyepi._ext.{SHARED}",
    compiler_directives={
        "language_level": 3,
        "boundscheck": CHECKED,
        "wraparound": False,
        "initializedcheck": CHECKED,
        "cdivision": True,
        "auto_pickle": False,
    },
)
setup(
    ext_modules=[with_forced_inlining(module) for module in modules],
    options={"build_ext": {"parallel": os.cpu_count()}, "bdist_wheel": {"py_limited_api": "cp311"}},
)
