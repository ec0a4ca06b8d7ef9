"""A study's progress on disk: a folder, which its shards share. docs/clusters.md has the format."""

from __future__ import annotations

import re
import zipfile
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import pyepi
from pyepi.data.dataset import Dataset
from pyepi.engine.checkpoint import REMEDY, Checkpoint, open_checkpoint
from pyepi.engine.reducers import Found, Kept, Reducer
from pyepi.engine.search import Run, search
from pyepi.engine.space import Space
from pyepi.engine.statistics import Statistic
from pyepi.errors import InputError
from pyepi.io.documents import differences, read_document, write_document
from pyepi.io.output import atomic, check_writable
from pyepi.journal import Arrays, digest
from pyepi.runtime.progress import announce

FORMAT, VERSION = "pyepi study checkpoint", 1
HEAD = "checkpoint.json"
OUR_FILES = re.compile(r"\.?(checkpoint|search|step|out)[-.].*")  # with the drafts of those


def check_checkpoint(folder: Path, out: Path | None) -> None:
    """Fail now if a study's checkpoint could not be kept there."""
    if out is not None and folder.resolve() == out.resolve():
        raise InputError(f"out and checkpoint both name {out}. Give each its own folder.")
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and a study's checkpoint is a folder. {REMEDY}")
    if folder.exists() and not (folder / HEAD).exists():
        for file in folder.iterdir():
            if not OUR_FILES.fullmatch(file.name):
                raise InputError(f"{folder} holds {file.name}. Give the checkpoint its own folder.")


def has_written(folder: Path | None, out: Path) -> bool:
    """Did the study of this checkpoint begin to write to `out`? It may then do so again."""
    return folder is not None and _mark(folder, out).exists()


def _mark(folder: Path, out: Path) -> Path:
    return folder / f"out-{digest(str(out.resolve()))}"


class StudyCheckpoint:
    """It has a checkpoint for each search, and is the `Journal` of the other steps."""

    def __init__(self, folder: Path, study: dict[str, Any]) -> None:
        """`study` is the provenance. A folder of another study is refused."""
        self.folder, self._can_write = folder, True
        folder.mkdir(parents=True, exist_ok=True)
        check_writable(folder / HEAD)
        if not (folder / HEAD).exists():
            write_document(folder / HEAD, FORMAT, VERSION, {"study": study})
        saved = read_document(folder / HEAD, FORMAT, VERSION, REMEDY).content["study"]
        if changed := differences(saved, study):
            raise InputError(f"{folder} is from another study: {changed}. {REMEDY}")
        # In every key too, as two studies that start at the same moment both pass that check.
        self._study = digest(study["checksum"], *(study["options"][k] for k in saved["options"]))

    def note_writing(self, out: Path) -> None:
        _mark(self.folder, out).touch()

    def _step(self, key: str) -> Path:
        """Another release may work a step out differently, so it does not take this one's."""
        return self.folder / f"step-{digest(self._study, pyepi.__version__, key)}.npz"

    def get(self, key: str) -> Arrays | None:
        try:
            with self._step(key).open("rb") as file, np.load(file) as saved:
                return list(saved.values())
        except (FileNotFoundError, zipfile.BadZipFile, ValueError, EOFError):
            return None  # a damaged step is only worked out again

    def put(self, key: str, arrays: Arrays) -> None:
        """A full disk must not end a study that may yet finish."""
        try:
            with atomic(self._step(key), "wb") as file:
                np.savez(file, *arrays)
        except OSError as error:
            announce(self._can_write, f"Could not save to {self.folder}: {error.strerror}.")
            self._can_write = False

    def search(
        self, key: str, data: Dataset, space: Space, statistic: Statistic, top: Reducer, run: Run
    ) -> Found:
        """As the engine's. Without a shard, it takes up what shards left, and finishes those."""
        name = f"search-{digest(self._study, key)}"
        shards = [run.shard] if run.shard else self._shards(name)
        order = space.orders[-1]
        kept = Kept.empty(top, order, statistic.lists(order).stop)
        for shard in shards:
            checkpoint = self._opened(name, shard, data)
            if checkpoint.saved and not checkpoint.saved.boxes:
                kept.add(*checkpoint.saved.found)
            else:
                own = replace(run, checkpoint=checkpoint, shard=shard)
                kept.add(*search(data, space, statistic, top, own).found)
        return kept.found()

    def _shards(self, name: str) -> list[tuple[int, int]]:
        """Those of the number that most of a search's files have."""
        counts = Counter(int(f.stem.split("-")[-1]) for f in self.folder.glob(f"{name}-*.json"))
        count = max(counts, key=lambda count: (counts[count], count), default=1)
        return [(index, count) for index in range(1, count + 1)]

    def _opened(self, name: str, shard: tuple[int, int], data: Dataset) -> Checkpoint:
        path = self.folder / f"{name}-{shard[0]}-of-{shard[1]}.json"
        record = {"method": "study", "checksum": path.stem, "options": {}}
        checkpoint = open_checkpoint(path, data, record)
        assert checkpoint is not None
        return checkpoint
