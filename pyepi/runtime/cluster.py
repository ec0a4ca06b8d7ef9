"""Running tasks on the workers of a Dask cluster."""

import secrets
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import Any

from distributed import Client, WorkerPlugin, get_worker

import pyepi
from pyepi.errors import InputError

RECOUNT_SECONDS = 2


class Shared(WorkerPlugin):
    """Carries a function and its data to each worker once, also to those that join later."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self.function, self.version = function, pyepi.__version__


def _call(name: str, task: Any) -> Any:
    shared: Any = get_worker().plugins[name]
    if shared.version != pyepi.__version__:
        raise InputError(f"A worker has pyepi {pyepi.__version__}. Install {shared.version} there.")
    return shared.function(task)


@contextmanager
def workers(
    client: Client, function: Callable[[Any], Any]
) -> Iterator[tuple[Callable[[Any], Future[Any]], Callable[[], int]]]:
    """Gives a function that submits a task, and one that counts the cluster's threads."""
    name = f"pyepi-{secrets.token_hex(8)}"

    @lru_cache(maxsize=1)
    def cores(_period: float) -> int:
        return max(sum(client.nthreads().values()), 1)

    client.register_plugin(Shared(function), name=name)
    try:
        submit = partial(client.get_executor(pure=False).submit, _call, name)
        yield submit, lambda: cores(time.monotonic() // RECOUNT_SECONDS)
    finally:
        if client.status == "running":
            client.unregister_worker_plugin(name)
