"""Runs short tasks on threads, while the calling thread stays free for Ctrl-C and progress."""

import itertools
import math
import os
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import TypeVar

from pyepi.errors import check_count

Task = TypeVar("Task")
Answer = TypeVar("Answer")

MAX_THREADS = 4096
CGROUP = Path("/sys/fs/cgroup")


def thread_count(threads: int | None) -> int:
    """`threads`, or by default as many as CPU affinity and the container's quota allow."""
    if threads is not None:
        check_count("threads", threads, 1, MAX_THREADS)
        return threads
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *_quotas()])


def _quotas() -> Iterator[int]:
    """The CPU quotas, in cores, of this process's control groups and of those above them."""
    membership = Path("/proc/self/cgroup")
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controllers, path = line.split(":", 2)
        group = Path(path.lstrip("/"))
        for folder in (CGROUP / controllers / part for part in (group, *group.parents)):
            files = [folder / name for name in ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
            words = [word for file in files if file.exists() for word in file.read_text().split()]
            if len(words) == 2 and words[0].isdigit():
                yield math.ceil(int(words[0]) / int(words[1]))


def as_finished(
    submit: Callable[[Task], Future[Answer]], tasks: Iterable[Task], in_flight: int
) -> Iterator[tuple[Task, Answer]]:
    """Each task with its answer, as it finishes, with at most `in_flight` submitted at once."""
    waiting = iter(tasks)
    running: dict[Future[Answer], Task] = {}
    try:
        while True:
            for task in itertools.islice(waiting, in_flight - len(running)):
                running[submit(task)] = task
            if not running:
                return
            for future in wait(running, timeout=0.2, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), future.result()
    finally:
        for future in running:
            future.cancel()


def run(
    function: Callable[[Task], Answer], tasks: Iterable[Task], threads: int
) -> Generator[tuple[Task, Answer], None, None]:
    """Each task with its answer, in no fixed order. A task should take about 0.1 s or less."""
    if threads == 1:
        yield from ((task, function(task)) for task in tasks)
        return
    with ThreadPoolExecutor(threads) as pool:
        yield from as_finished(lambda task: pool.submit(function, task), tasks, 2 * threads)


def blocks(count: int, size: int) -> list[slice]:
    """`range(count)` in slices of `size`."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
