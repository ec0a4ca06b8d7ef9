"""A search's progress on disk. docs/clusters.md describes the format."""

import signal
import sys
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pyepi.data.dataset import Dataset
from pyepi.engine.boxes import Box
from pyepi.engine.reducers import Found, Kept
from pyepi.errors import InputError
from pyepi.io.documents import differences, read_document, write_document
from pyepi.io.output import check_writable
from pyepi.result import checksum_without_covariates
from pyepi.runtime.progress import announce

FORMAT, VERSION = "pyepi checkpoint", 2
REMEDY = "It was left as it is. Give another path, or delete it to start again."
LATER_OPTIONS = ("min_distance", "exposures")  # they change the sets, and version 1 had neither
NOTE_SECONDS, SAVE_SECONDS = 0.5, 20
ENDINGS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]


class Snapshot(NamedTuple):
    """Every set of the search is either in one of the `boxes`, or was offered to `found`."""

    boxes: list[Box]
    found: Found


@dataclass(frozen=True)
class Checkpoint:
    """The file of one search, and what it held when it was opened."""

    path: Path
    search: dict[str, Any]  # the run's provenance
    saved: Snapshot | None = None
    begun_in: int = VERSION  # the format in which the search was first saved

    def write(self, snapshot: Snapshot) -> None:
        found = {name: values.tolist() for name, values in snapshot.found._asdict().items()}
        content = {"search": self.search, "begun_in": self.begun_in, "boxes": snapshot.boxes}
        write_document(self.path, FORMAT, VERSION, content | found)


def open_checkpoint(
    path: str | Path | None, data: Dataset, search: dict[str, Any]
) -> Checkpoint | None:
    """The checkpoint of the `search` with this provenance, if there is a path. It may be new."""
    if path is None:
        return None
    path = Path(path)
    check_writable(path)
    if not path.exists():
        return Checkpoint(path, search)
    version, content = read_document(path, FORMAT, VERSION, REMEDY)
    if version == 1:
        content = _from_version_1(content, data)
    if changed := differences(content["search"], search):
        raise InputError(f"{path} is from another search: {changed}. {REMEDY}")
    boxes = [tuple(map(tuple, box)) for box in content["boxes"]]
    sets, lists = np.array(content["sets"], np.int64), np.array(content["lists"], np.int64)
    found = Found(np.array(content["scores"], float), sets, lists)
    return Checkpoint(path, search, Snapshot(boxes, found), content["begun_in"])


def saved_option(path: str | Path | None, name: str) -> Any:
    """What the search in a checkpoint had for an option. None if there is no such search."""
    if path is None or not Path(path).is_file():
        return None
    content = read_document(Path(path), FORMAT, VERSION, REMEDY).content
    return content["search"]["options"].get(name)


def _from_version_1(content: dict[str, Any], data: Dataset) -> dict[str, Any]:
    """Its checksum left out the covariates, which none of its searches looked at."""
    search = content["search"]
    search = search | {"options": dict.fromkeys(LATER_OPTIONS) | search["options"]}
    if search["checksum"] == checksum_without_covariates(data):
        search = search | {"checksum": data.checksum}
    return content | {"search": search, "begun_in": 1}


class Autosave:
    """Saves a search now and then, and on leaving. Without a checkpoint it does nothing.

    What is saved is a snapshot from `note`, so an interruption at any moment finds a state in which
    every set is either done or still to do.
    """

    def __init__(self, checkpoint: Checkpoint | None, boxes: list[Box], kept: Kept) -> None:
        self._checkpoint, self._kept = checkpoint, kept
        self._snapshot = Snapshot(boxes, kept.found())
        self._noted = self._saved = time.monotonic()
        self._handlers: dict[int, Any] = {}

    def __enter__(self) -> "Autosave":
        if self._checkpoint and threading.current_thread() is threading.main_thread():
            for number in ENDINGS:
                if signal.getsignal(number) not in (signal.SIG_IGN, None):  # as under nohup
                    self._handlers[number] = signal.signal(number, lambda n, _: sys.exit(128 + n))
        return self

    def note(self, unfinished: Iterable[Box], final: bool = False) -> None:
        """Every set outside these boxes has been offered to `kept`."""
        now = time.monotonic()
        if not self._checkpoint or (now < self._noted + NOTE_SECONDS and not final):
            return
        self._snapshot, self._noted = Snapshot(list(unfinished), self._kept.found()), now
        if now > self._saved + SAVE_SECONDS:
            self._save(self._checkpoint)

    def __exit__(self, *error: object) -> None:
        try:
            if self._checkpoint:
                self._save(self._checkpoint)
        finally:
            for number, handler in self._handlers.items():
                signal.signal(number, handler)

    def _save(self, checkpoint: Checkpoint) -> None:
        """A full disk must not end a search that may yet finish. The last checkpoint stays."""
        try:
            checkpoint.write(self._snapshot)
        except OSError as error:
            announce(True, f"Could not save the checkpoint {checkpoint.path}: {error.strerror}.")
        self._saved = time.monotonic()
