"""The exhaustive search: boxes from `tiles`, run as a `Job`, the best kept in a `Top`."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyepi import _ext
from pyepi.data.dataset import Dataset
from pyepi.engine.checkpoint import Checkpoint
from pyepi.engine.job import Job
from pyepi.engine.layout import arrange
from pyepi.engine.space import Space
from pyepi.engine.tiles import Box, count_sets, leaves
from pyepi.engine.top import Top
from pyepi.errors import InputError, check_count
from pyepi.runtime import pool
from pyepi.runtime.progress import amount, announce, duration, progress_bar
from pyepi.stats.priors import Prior
from pyepi.stats.scores import score_tables

TASK_SECONDS, CLUSTER_TASK_SECONDS = 0.1, 10
LONGEST_SECONDS = 90 * 86_400
CLUSTER_CORES = 10_000  # what a cluster may yet grow to, when judging if a search can finish
MAX_SHARDS = 10_000
SLOWDOWN = {"avx512": 1.0, "avx2": 1.6, "neon": 3.0, "baseline": 3.5, "scalar": 12.0}


@dataclass(frozen=True)
class Run:
    """Where and how a search runs."""

    threads: int | None = None
    progress: bool | None = None
    client: Any = None
    checkpoint: str | Path | None = None
    shard: tuple[int, int] | None = None  # (i, n), with i from 1


def search(
    data: Dataset,
    space: Space,
    statistic: str,
    prior: Prior,
    *,
    top: int,
    run: Run,
    threshold: float | None = None,
    cutoff: float = -np.inf,
    identity: dict[str, Any] | None = None,
) -> tuple[Top, int]:
    """The best sets of two or more variables in `space`, and how many were examined.

    Sets below `cutoff` are left out. A checkpoint belongs to the run with this `identity`.
    """
    threads = pool.thread_count(run.threads)
    job = Job(arrange(data, space.parts), statistic, prior, threshold, top)
    if threshold is not None and not job.layout.missing.any():  # a set must outscore each member
        singles = score_tables(data.counts, data.n_levels[:, None], job.scorer)
        job.floors[:] = singles.log_bf[job.layout.column]
    boxes = _shard(job, space.boxes(), run)
    best = Top(top, space.orders[-1], np.full(job.lists(space.orders[-1]).stop, cutoff))
    total = sum(map(count_sets, boxes))

    with Checkpoint(run.checkpoint, identity, boxes, best) as checkpoint:
        waiting, running = checkpoint.boxes[::-1], set[Box]()  # low orders first
        left, work = sum(map(count_sets, waiting)), job.tiler.work(waiting)
        cores = _announce(run, threads, left, total, work)
        longest = TASK_SECONDS if run.client is None else CLUSTER_TASK_SECONDS
        seconds = min(longest, max(work / (24 * cores), 0.003))

        def tasks() -> Iterator[tuple[Box, NDArray[np.float64]]]:
            for box in leaves(waiting, lambda box: job.tiler.cut_to_time(box, seconds)):
                running.add(box)
                yield box, best.cutoffs.copy()

        answers = pool.run(job, tasks(), threads, run.client, job.stop)
        with closing(answers), progress_bar(run.progress, "Searching", left) as advance:
            for (box, _), found in answers:
                best.add(*found)
                running.remove(box)
                checkpoint.note(running, reversed(waiting))
                advance(count_sets(box))
        checkpoint.note(running, waiting, final=True)
    return best, total


def _shard(job: Job, boxes: list[Box], run: Run) -> list[Box]:
    """This run's boxes. A search that could never finish is refused here."""
    index, count = run.shard or (1, 1)
    check_count("The number of shards", count, 1, MAX_SHARDS)
    check_count("The shard", index, 1, count)
    cores = pool.thread_count(run.threads) if run.client is None else CLUSTER_CORES
    seconds = job.tiler.work(boxes) * SLOWDOWN[_ext.back_end()] / (cores * count)
    if seconds > LONGEST_SECONDS:
        raise InputError(
            f"Searching {amount(sum(map(count_sets, boxes)))} sets would take {duration(seconds)} "
            f"on {_threads(cores * count)}. Lower the order, search fewer variables (after LD "
            "pruning or evaporative cooling, say), or use MBS-IGain."
        )
    return job.tiler.share(boxes, index - 1, count) if count > 1 else boxes


def _announce(run: Run, threads: int, left: int, total: int, work: float) -> int:
    """Say what lies ahead, and give the number of cores."""
    cores = threads if run.client is None else max(sum(run.client.nthreads().values()), 1)
    sets = (
        f"{amount(left)} sets"
        if left == total
        else f"the last {amount(left)} of {amount(total)} sets"
    )
    seconds = work * SLOWDOWN[_ext.back_end()] / cores
    announce(run.progress, f"Searching {sets}: {duration(seconds)} on {_threads(cores)}.")
    return cores


def _threads(count: int) -> str:
    return f"{count:,} thread{'s' * (count > 1)}"
