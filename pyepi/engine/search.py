"""The exhaustive search: hands a space's boxes to a back end, and reduces what comes back."""

import itertools
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any, NamedTuple

from pyepi import limits
from pyepi.data.dataset import Dataset
from pyepi.data.views import View
from pyepi.engine.backend import Backend
from pyepi.engine.boxes import Box, count_sets, leaves
from pyepi.engine.checkpoint import Autosave, Checkpoint
from pyepi.engine.cpu import CpuBackend
from pyepi.engine.fetching import FetchingBackend, Remote, compacted, task_bytes
from pyepi.engine.layout import Layout, arrange
from pyepi.engine.reducers import Found, Kept, Reducer
from pyepi.engine.shards import MAX_SHARDS, in_squares, share
from pyepi.engine.space import Space
from pyepi.engine.statistics import Statistic
from pyepi.errors import InputError, check_count
from pyepi.runtime import pool
from pyepi.runtime.progress import amount, announce, duration, progress_bar

# The length of a task, in seconds of the reference core.
TASK_SECONDS, CLUSTER_TASK_SECONDS, SHORTEST_TASK_SECONDS = 0.5, 20, 0.008
TASKS_PER_CORE = 3  # that the rest of a search makes at least, so that the cores end together
LONGEST_SECONDS = 90 * 86_400
CLUSTER_CORES = 10_000  # what a cluster may yet grow to, when judging if a search can finish


@dataclass(frozen=True)
class Run:
    """Where and how a search runs."""

    threads: int | None = None
    progress: bool | None = None
    client: Any = None
    checkpoint: Checkpoint | None = None
    shard: tuple[int, int] | None = None  # (i, n), with i from 1

    def __post_init__(self) -> None:
        if self.shard:
            check_count("The number of shards", self.shard[1], 1, MAX_SHARDS)
            check_count("The shard", self.shard[0], 1, self.shard[1])

    def cores(self) -> int:
        """How many there are now."""
        if self.client is None:
            return pool.thread_count(self.threads)
        return max(sum(self.client.nthreads().values()), 1)


class Searched(NamedTuple):
    found: Found
    examined: int  # sets, by this run and by those that it resumed


def search(
    data: Dataset,
    space: Space,
    statistic: Statistic,
    reducer: Reducer,
    run: Run,
    into: Kept | None = None,
) -> Searched:
    """What the `reducer` keeps of the sets in `space`, which have two or more variables.

    They go `into` new lists by default.
    """
    index, shards = run.shard or (1, 1)
    backend = _backend(arrange(data, space.parts, statistic.groups(data)), statistic, reducer, run)
    work = backend.costs.work(space.boxes())  # in seconds of the reference core
    _check_can_finish(space, work * backend.pace(), run, shards)

    begun_in_stripes = run.checkpoint is not None and run.checkpoint.begun_in == 1
    squares = in_squares(data, space) and not begun_in_stripes
    boxes = share(backend.costs, space.boxes(), index, shards, squares)
    total, largest = sum(map(count_sets, boxes)), space.orders[-1]
    kept = into or Kept.empty(reducer, largest, statistic.lists(largest).stop)
    if run.checkpoint and run.checkpoint.saved:
        boxes = run.checkpoint.saved.boxes
        kept.add(*run.checkpoint.saved.found)

    left, cores = sum(map(count_sets, boxes)), run.cores()
    work_per_core = work / shards * left / max(total, 1) / cores
    sets = amount(left) if left == total else f"the last {amount(left)} of {amount(total)}"
    wait = duration(work_per_core * backend.pace())

    with Autosave(run.checkpoint, boxes, kept) as autosave:
        announce(run.progress, f"Searching {sets} sets: {wait} on {_threads(cores)}.")
        answers = _answers(backend, boxes, kept, work / max(space.n_sets, 1), run)
        with closing(answers), progress_bar(run.progress, "Searching", left) as advance:
            for done, unfinished in answers:
                autosave.note(unfinished)
                advance(count_sets(done))
        autosave.note([], final=True)
    return Searched(kept.found(), total)


def _backend(layout: Layout, statistic: Statistic, reducer: Reducer, run: Run) -> Backend:
    if not isinstance(layout.bits, View):
        return CpuBackend(layout, statistic, reducer)
    if run.client is None:
        most = task_bytes(layout, limits.room(layout.bits.store.cap), run.cores())
    else:
        from pyepi.runtime.cluster import room_for_each_thread

        most = task_bytes(layout, room_for_each_thread(run.client), 1)
    return FetchingBackend(layout, statistic, reducer, most)


def _answers(
    backend: Backend, boxes: list[Box], kept: Kept, each: float, run: Run
) -> Generator[tuple[Box, Iterable[Box]], None, None]:
    """Run the boxes as tasks. A set takes the reference core `each` seconds, on average.

    Gives each box once `kept` has its sets, with the boxes still to do.
    """
    waiting, running = boxes[::-1], set[Box]()  # low orders first
    remote = Remote.of(backend) if run.client and isinstance(backend, FetchingBackend) else None
    sends = remote is not None and not remote.has_files

    longest = TASK_SECONDS if run.client is None else CLUSTER_TASK_SECONDS
    left, cores = sum(map(count_sets, boxes)), run.cores()

    def cut(box: Box) -> list[Box]:
        """Long tasks share the most work. They get shorter toward the end."""
        fair = each * left / cores / TASKS_PER_CORE
        return backend.cut(box, min(longest, max(fair, SHORTEST_TASK_SECONDS)))

    def tasks() -> Iterator[Any]:
        nonlocal left
        for box in leaves(waiting, cut):
            left -= count_sets(box)
            running.add(box)
            if remote is None:
                yield box, kept.cutoffs.copy()
            else:
                bits = backend.layout.bits[compacted(box)[0]] if sends else None
                yield box, kept.cutoffs.copy(), bits

    threads = pool.thread_count(run.threads)
    is_brief = each * left <= min(longest, SHORTEST_TASK_SECONDS)  # so it needs no other thread
    while waiting:
        answers: Generator[tuple[Any, Found | None], None, None]
        if is_brief and run.client is None:
            answers = pool.run(backend, tasks(), threads=1)
        else:
            answers = pool.run(remote or backend, tasks(), threads, run.client, backend.stop)
        with closing(answers):
            for (box, *_), found in answers:
                running.remove(box)
                if found is None:
                    if not sends:
                        announce(
                            run.progress, "A worker cannot read the files, so blocks are sent."
                        )
                    sends = True
                    waiting.append(box)
                else:
                    kept.add(*found)
                    yield box, itertools.chain(running, reversed(waiting))


def _check_can_finish(space: Space, thread_seconds: float, run: Run, shards: int) -> None:
    cores = shards * (run.cores() if run.client is None else CLUSTER_CORES)
    if thread_seconds / cores > LONGEST_SECONDS:
        raise InputError(
            f"Searching {amount(space.n_sets)} sets would take {duration(thread_seconds / cores)} "
            f"on {_threads(cores)}. Lower the order, search fewer variables (after LD "
            "pruning or evaporative cooling, say), or use MBS-IGain."
        )


def _threads(count: int) -> str:
    return "1 thread" if count == 1 else f"{count:,} threads"
