"""Candidates kept on disk, for a search that keeps all past a cut-off, however many they are."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pyepi.engine.checkpoint import Checkpoint
from pyepi.engine.reducers import Cutoffs, Found, Kept, Reducer
from pyepi.errors import InputError


class Spool(Kept):
    """Takes the place of a search's lists. It holds nothing in memory, so `found` is empty."""

    def __init__(self, reducer: Reducer, width: int, database: sqlite3.Connection) -> None:
        super().__init__(reducer, width, np.full(1, -np.inf))
        self.database = database
        self.members = ", ".join(f"member{place}" for place in range(width))
        database.execute(f"CREATE TABLE IF NOT EXISTS sets (score, {self.members})")

    def add(
        self, scores: NDArray[np.float64], sets: NDArray[np.int64], lists: NDArray[np.int64]
    ) -> Cutoffs:
        if len(scores):
            rows = zip(scores.tolist(), *sets.T.tolist(), strict=True)
            self.database.executemany(f"INSERT INTO sets VALUES (?{', ?' * self.width})", rows)
        return self.cutoffs

    def found(self) -> Found:
        """A checkpoint asks for this first, so all that it counts as done is on the disk."""
        self.database.commit()
        return super().found()

    def count(self) -> int:
        return int(self.database.execute("SELECT count(*) FROM sets").fetchone()[0])

    def batches(self, size: int) -> Iterator[NDArray[np.int64]]:
        """``sets[set, member]``, best first. A box that ran twice, around a crash, counts once."""
        rows = self.database.execute(
            f"SELECT DISTINCT * FROM sets ORDER BY score DESC, {self.members}"
        )
        while batch := rows.fetchmany(size):
            yield np.array(batch)[:, 1:].astype(np.int64)


@contextmanager
def spooled(reducer: Reducer, width: int, checkpoint: Checkpoint | None) -> Iterator[Spool]:
    """In a temporary file, or in one that stays beside the checkpoint."""
    path = None if checkpoint is None else Path(f"{checkpoint.path}.sets")
    resumes = checkpoint is not None and checkpoint.saved is not None
    if checkpoint and path and resumes and not path.exists():
        raise InputError(f"{checkpoint.path} needs {path} beside it. Delete it to start again.")
    try:
        with closing(sqlite3.connect(path or "")) as database:
            if not resumes:  # a crash before the first save leaves sets that no checkpoint counts
                database.execute("DROP TABLE IF EXISTS sets")
            yield Spool(reducer, width, database)
    except sqlite3.DatabaseError as error:
        place = path or "the folder that TMPDIR names"
        raise InputError(f"Cannot keep the search's sets in {place}: {error}.") from error
