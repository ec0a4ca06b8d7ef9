"""Answers that are worth keeping through a crash, such as those of a pass over the genotypes.

Code that takes long asks for its answer through `remembered`. That does nothing more than compute
it, unless a study with a checkpoint is running. A stopped study starts again from the top, and
gets at once each answer that it had.
"""

import hashlib
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Arrays = Sequence[NDArray[Any]]

# An answer is kept if it took this much longer than it takes to write, in bytes a second.
LEAST_SECONDS, WRITING_RATE = 0.05, 20e6


class Journal(Protocol):
    def get(self, key: str) -> Arrays | None: ...

    def put(self, key: str, arrays: Arrays) -> None: ...


_journal: ContextVar[Journal | None] = ContextVar("journal", default=None)


@contextmanager
def kept_in(journal: Journal | None) -> Iterator[None]:
    """For this thread, and the tasks that it hands to `pyepi.runtime.pool`."""
    token = _journal.set(journal)
    try:
        yield
    finally:
        _journal.reset(token)


def remembered(compute: Callable[[], Arrays], *given: Any) -> Arrays:
    """What `compute` gives. `given` is its name, and all that can change it within one study."""
    journal = _journal.get()
    if journal is None:
        return compute()
    key = digest(*given)
    if (arrays := journal.get(key)) is not None:
        return arrays
    started = time.monotonic()
    arrays = compute()
    if time.monotonic() - started > LEAST_SECONDS + sum(a.nbytes for a in arrays) / WRITING_RATE:
        journal.put(key, arrays)
    return arrays


def digest(*parts: Any) -> str:
    """Of arrays, of plain values, and of objects with a `fingerprint`."""
    hashed = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            hashed.update(f"{part.dtype}{part.shape}".encode() + part.tobytes())
        else:
            hashed.update(f"{getattr(part, 'fingerprint', part)!r}\0".encode())
    return hashed.hexdigest()[:32]
