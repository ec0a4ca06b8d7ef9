"""A search's progress on disk: the boxes still to do, and the best sets so far."""

import signal
import sys
import threading
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from pyepi.engine.tiles import Box
from pyepi.engine.top import Top
from pyepi.errors import InputError
from pyepi.io.documents import differences, read_document, write_document
from pyepi.io.output import check_writable
from pyepi.runtime.progress import announce

FORMAT, VERSION = "pyepi checkpoint", 1
NOTE_SECONDS, SAVE_SECONDS = 0.5, 20


class Checkpoint:
    """Restores `boxes` and `best` from `path`, and saves them now and then and on leaving.

    Without a path it does nothing. What is saved is a snapshot from `note`, so an interruption at
    any moment finds a state in which every set is either done or still to do.
    """

    def __init__(
        self, path: str | Path | None, identity: dict[str, Any] | None, boxes: list[Box], best: Top
    ) -> None:
        self.path = None if path is None else Path(path)
        self.boxes, self._identity, self._best = boxes, identity or {}, best
        self._handler: Any = None
        if self.path is not None:
            check_writable(self.path)
            if self.path.exists():
                self._restore(self.path)
        self._snapshot = self.boxes, best.best()
        self._noted = self._saved = time.monotonic()

    def _restore(self, path: Path) -> None:
        remedy = "It was left as it is. Give another path, or delete it to start again."
        saved = read_document(path, FORMAT, VERSION, remedy)
        if changed := differences(saved["search"], self._identity):
            raise InputError(f"{path} is from another search: {changed}. {remedy}")
        self.boxes = [tuple(map(tuple, box)) for box in saved["boxes"]]
        sets = np.array(saved["sets"], np.int64).reshape(-1, self._best.width)
        self._best.add(np.array(saved["scores"]), sets, np.array(saved["lists"], np.int64))

    def __enter__(self) -> "Checkpoint":
        if self.path is not None and threading.current_thread() is threading.main_thread():
            self._handler = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        return self

    def note(self, *unfinished: Iterable[Box], final: bool = False) -> None:
        """Every set outside these boxes has been offered to `best`."""
        now = time.monotonic()
        if self.path is None or (now < self._noted + NOTE_SECONDS and not final):
            return
        self._snapshot = [box for boxes in unfinished for box in boxes], self._best.best()
        self._noted = now
        if now > self._saved + SAVE_SECONDS:
            self._save(self.path)

    def __exit__(self, *error: object) -> None:
        try:
            if self.path is not None:
                self._save(self.path)
        finally:
            if self._handler is not None:
                signal.signal(signal.SIGTERM, self._handler)

    def _save(self, path: Path) -> None:
        """A full disk must not end a search that may yet finish. The last checkpoint stays."""
        boxes, (scores, sets, lists) = self._snapshot
        found = {"scores": scores.tolist(), "sets": sets.tolist(), "lists": lists.tolist()}
        try:
            write_document(
                path, FORMAT, VERSION, {"search": self._identity, "boxes": boxes, **found}
            )
        except OSError as error:
            announce(True, f"Could not save the checkpoint {path}: {error.strerror}.")
        self._saved = time.monotonic()
