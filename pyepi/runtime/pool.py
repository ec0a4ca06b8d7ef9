"""Runs tasks on threads or a cluster. The calling thread stays free for Ctrl-C and progress."""

import contextvars
import functools
import itertools
import math
import os
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, ParamSpec, TypeVar

import numpy as np
from numpy.typing import NDArray

from pyepi import limits
from pyepi.errors import check_count
from pyepi.runtime import blas

Task = TypeVar("Task")
Answer = TypeVar("Answer")
Options = ParamSpec("Options")

MAX_THREADS = 4096


def thread_count(threads: int | None) -> int:
    """`threads`, or by default as many as CPU affinity and the container's quota allow."""
    if threads is not None:
        check_count("threads", threads, 1, MAX_THREADS)
        return threads
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *_quotas()])


def within_threads(function: Callable[Options, Answer]) -> Callable[Options, Answer]:
    """Make a public function's `threads` limit its linear algebra too."""

    @functools.wraps(function)
    def limited(*arguments: Options.args, **options: Options.kwargs) -> Answer:
        threads: Any = options.get("threads")
        with blas.limit(thread_count(threads)):
            return function(*arguments, **options)

    return limited


@functools.cache
def _quotas() -> list[int]:
    """The CPU quotas, in cores, of this process's control groups and of those above them."""
    quotas = []
    for folder in limits.control_groups():
        files = [folder / name for name in ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
        words = [word for file in files if file.exists() for word in file.read_text().split()]
        if len(words) == 2 and words[0].isdigit():
            quotas.append(math.ceil(int(words[0]) / int(words[1])))
    return quotas


def run(
    function: Callable[[Task], Answer],
    tasks: Iterable[Task],
    threads: int,
    client: Any = None,
    stop: NDArray[np.uint8] | None = None,
) -> Generator[tuple[Task, Answer], None, None]:
    """Each task with its answer, in no fixed order.

    With a Dask `client` the tasks run on its workers, which get `function` once. On threads, a
    task should take about 0.1 s, or else watch ``stop[0]``, which is set when the caller leaves.
    """
    if client is not None:
        from pyepi.runtime.cluster import workers

        with workers(client, function) as (submit, cores):
            yield from _as_finished(submit, tasks, cores)
    elif threads == 1 and stop is None:
        yield from ((task, function(task)) for task in tasks)
    else:
        with blas.limit(1), ThreadPoolExecutor(threads) as pool:

            def start(task: Task) -> Future[Answer]:
                return pool.submit(contextvars.copy_context().run, function, task)

            try:
                yield from _as_finished(start, tasks, lambda: threads)
            finally:
                if stop is not None:
                    stop[0] = 1


def _as_finished(
    submit: Callable[[Task], Future[Answer]], tasks: Iterable[Task], cores: Callable[[], int]
) -> Iterator[tuple[Task, Answer]]:
    """Keeps two tasks in flight for each core."""
    waiting = iter(tasks)
    running: dict[Future[Answer], Task] = {}
    finished: SimpleQueue[Future[Answer]] = SimpleQueue()
    try:
        while True:
            for task in itertools.islice(waiting, max(2 * cores() - len(running), 0)):
                running[future := submit(task)] = task
                future.add_done_callback(finished.put)
            if not running:
                return
            with suppress(Empty):  # on Windows, only a wait that ends lets Ctrl-C through
                future = finished.get(timeout=0.2)
                yield running.pop(future), future.result()
    finally:
        for future in running:
            future.cancel()


def blocks(count: int, size: int) -> list[slice]:
    """`range(count)` in slices of `size`."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
