"""Keeps the linear-algebra libraries within the threads that the user allowed.

Their thread counts belong to the whole process, so limits that overlap, from nested calls or from
several threads, share one record: the tightest applies until it ends.
"""

import functools
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import threadpoolctl

_lock = threading.Lock()
_limits: list[int] = []
_original: dict[str, int] = {}  # the threads that each library had, by its path


@contextmanager
def limit(threads: int) -> Iterator[None]:
    with _lock:
        _limits.append(threads)
        _apply()
    try:
        yield
    finally:
        with _lock:
            _limits.remove(threads)
            _apply()


def _apply() -> None:
    for library in _libraries("scipy.linalg" in sys.modules):
        original = _original.setdefault(library.filepath, library.num_threads)
        library.set_num_threads(min([original, *_limits]))
    if not _limits:
        _original.clear()


@functools.cache
def _libraries(with_scipy: bool) -> list[Any]:
    """Finding them takes milliseconds. SciPy brings its own, so it changes the answer."""
    return list(threadpoolctl.ThreadpoolController().select(user_api="blas").lib_controllers)
