"""What a data set keeps of its files, to read calls or dosages from them later."""

from __future__ import annotations

import copy
import threading
from typing import Any

import numpy as np

from pyepi import limits
from pyepi.data import planes
from pyepi.data.planes import Bits
from pyepi.data.variables import Floats, Index
from pyepi.data.views import Held, Packed, Store, View
from pyepi.errors import InputError
from pyepi.io.source import Source

READ_AT_ONCE = 256_000_000  # bytes. Larger data stays in its files until a method needs it
HELD_SHARE = 1 / 3  # of the room that is left, which the genotypes may take
REMEMBERED_DOSAGES = 1 << 24  # 128 MB

Stamps = list[tuple[int, int] | None]


def stamps_of(source: Source) -> Stamps:
    """The size and the time of each file, by which a change shows."""
    stats = (file.stat() if file.exists() else None for file in source.files())
    return [(stat.st_size, stat.st_mtime_ns) if stat else None for stat in stats]


def check_room_for(n_variants: int, n_samples: int, cap: float) -> None:
    """For calls that must all be in memory."""
    what = f"{n_variants:,} variants of {n_samples:,} samples"
    remedy = (
        "Read a part with --region or --columns, convert the calls to a .bed (which need not fit)"
    )
    limits.check_room(n_variants * n_samples / 4, what, remedy, cap)


def calls_of(source: Source, variants: Index, samples: Index, cap: float) -> Packed:
    """In memory if they are small, or the format leaves no choice. `cap` is the user's memory."""
    size = len(variants) * len(samples) / 4
    if not source.reads_by_block:
        check_room_for(len(variants), len(samples), cap)
    elif size > READ_AT_ONCE or (size > limits.SMALL and size > HELD_SHARE * limits.room(cap)):
        files = CallFiles(source, variants, samples, cap)
        files.read(np.arange(min(len(variants), planes.BLOCK_VARIABLES)), None)  # faults show now
        return View(files, np.arange(len(variants)), None, -(-len(samples) // 64))
    return source.read(variants, samples)


class CallFiles(Store):
    """Some variants and samples of a source. Once they are all read twice, they stay, if they fit.

    A pickle holds only the paths and the choice, and its copy never keeps the calls.
    """

    depth, is_on_disk = 2, True

    def __init__(self, source: Source, variants: Index, samples: Index, cap: float) -> None:
        self.source, self.variants, self.samples, self.cap = source, variants, samples, cap
        self.stamps = stamps_of(source)
        self._is_everyone = np.array_equal(samples, np.arange(len(source.samples)))
        self._held: Held | None = None
        self._unread: float = len(variants) + planes.BLOCK_VARIABLES  # before they may be kept
        self._lock = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_held": None, "_unread": np.inf, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def read(self, variables: Index, samples: Index | None) -> Bits:
        with self._lock:
            self._unread -= len(variables)
            if self._unread < 0:
                self._unread = np.inf
                self._hold_if_there_is_room()
        if self._held is not None:
            return self._held.read(variables, samples)
        return self._from_files(variables, samples)

    def _hold_if_there_is_room(self) -> None:
        if len(self.variants) * len(self.samples) / 4 <= HELD_SHARE * limits.room(self.cap):
            self._held = Held(self._from_files(np.arange(len(self.variants)), None))

    def _from_files(self, variables: Index, samples: Index | None) -> Bits:
        if stamps_of(self.source) != self.stamps:
            raise InputError(
                f"{self.source.path} has changed or gone since it was opened. Large data is read "
                "as it is needed, so leave the files in place, and read them again."
            )
        if not self._is_everyone:
            samples = self.samples if samples is None else planes.through(self.samples, samples)
        return self.source.read(self.variants[variables], samples)


class DosageFiles:
    """What a data set keeps of a source, to fetch dosages later: no calls, and no open file."""

    def __init__(self, source: Source) -> None:
        self._source = copy.deepcopy(source)  # through __reduce__, so without what it has read
        self._stamps = stamps_of(self._source)
        self._fetched: dict[int, Floats] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_fetched": {}}

    def dosages(self, variants: Index, samples: Index) -> Floats:
        """As `Source.dosages`. The latest are remembered, as fetching may take a whole pass."""
        wanted, fetched = variants.tolist(), self._fetched
        if new := sorted(set(wanted) - fetched.keys()):
            if stamps_of(self._source) != self._stamps:
                raise InputError(
                    f"{self._source.path} has changed or gone since it was read, so its dosages "
                    "cannot be fetched. Read it again."
                )
            n_samples = len(self._source.samples)
            rows = self._source.dosages(np.array(new), np.arange(n_samples))
            if (len(fetched) + len(new)) * n_samples > REMEMBERED_DOSAGES:
                fetched = {i: fetched[i].copy() for i in fetched.keys() & wanted}
            self._fetched = fetched = fetched | dict(zip(new, rows, strict=True))
        return np.array([fetched[i][samples] for i in wanted]).reshape(len(wanted), len(samples))
