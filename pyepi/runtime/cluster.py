"""Running tasks on the workers of a Dask cluster."""

import asyncio
import secrets
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, InvalidStateError
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from typing import Any

from distributed import Client, KilledWorker, SchedulerPlugin, WorkerPlugin, get_worker

import pyepi
from pyepi.errors import InputError
from pyepi.runtime.progress import announce

RECOUNT_SECONDS = 2
TRIES = 10  # of a task. In each, Dask lets it outlive three workers
UNKNOWN_ROOM = 2e9  # for each thread of a worker that has no limit, or has yet to join
INSTALL = f"Install pyepi {pyepi.__version__} on the scheduler and on every worker."


class Shared(WorkerPlugin):
    """Carries a function and its data to each worker once, also to those that join later."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self.function, self.version = function, pyepi.__version__


class Sweeper(SchedulerPlugin):
    """Takes a `Shared` off the cluster when its client goes, however that ends."""

    def __init__(self, client: str, shared: str) -> None:
        self.client, self.shared, self.name = client, shared, f"{shared}-sweeper"

    def remove_client(self, scheduler: Any, client: str) -> None:
        if client == self.client:
            scheduler.remove_plugin(self.name)
            if self.shared in scheduler.worker_plugins:
                removal = scheduler.unregister_worker_plugin(None, self.shared)
                self.removal = asyncio.ensure_future(removal)


def _call(name: str, task: Any) -> Any:
    shared: Any = get_worker().plugins.get(name)
    if shared is None:
        raise InputError(f"A worker could not take the data. It may lack the memory. {INSTALL}")
    if shared.version != pyepi.__version__:
        raise InputError(f"A worker has pyepi {pyepi.__version__}. Install {shared.version} there.")
    return shared.function(task)


def check_installed(client: Client) -> None:
    """Refuse a cluster of which a part could not import pyepi."""

    def has_pyepi() -> bool:  # a nested function travels as code, so it needs no pyepi to arrive
        import importlib.util

        return importlib.util.find_spec("pyepi") is not None

    if not client.run_on_scheduler(has_pyepi):
        raise InputError(f"The Dask scheduler has no pyepi. {INSTALL}")
    for address, answer in client.run(has_pyepi, on_error="ignore").items():
        if not answer:
            raise InputError(f"The Dask worker {address} has no pyepi. {INSTALL}")


def room_for_each_thread(client: Client) -> float:
    """In bytes, on the tightest worker. Dask pauses one that passes 80% of its limit."""
    known = client.scheduler_info()["workers"].values()
    rooms = [0.6 * w["memory_limit"] / w["nthreads"] for w in known if w["memory_limit"]]
    return float(min(rooms, default=UNKNOWN_ROOM))


@contextmanager
def workers(
    client: Client, function: Callable[[Any], Any]
) -> Iterator[tuple[Callable[[Any], Future[Any]], Callable[[], int]]]:
    """Gives a function that submits a task, and one that counts the cluster's threads."""
    name, was_empty = f"pyepi-{secrets.token_hex(8)}", False

    @lru_cache(maxsize=1)
    def cores(_period: float) -> int:
        nonlocal was_empty
        count = sum(client.nthreads().values())
        if not count and not was_empty:
            announce(
                True, f"Waiting: the Dask cluster at {client.scheduler.address} has no worker."
            )
        was_empty = not count
        return max(count, 1)

    check_installed(client)
    sweeper = Sweeper(client.id, name)
    client.register_plugin(sweeper, name=sweeper.name)
    try:
        _share(client, Shared(function), name)
        submit = partial(client.get_executor(pure=False).submit, _call, name)
        yield partial(_Persistent, submit), lambda: cores(time.monotonic() // RECOUNT_SECONDS)
    finally:
        if client.status == "running":
            client.unregister_scheduler_plugin(sweeper.name)
            # It may never have arrived, or a worker may have gone meanwhile.
            with suppress(ValueError, KeyError, OSError):
                client.unregister_worker_plugin(name)


def _share(client: Client, shared: Shared, name: str) -> None:
    for _ in range(TRIES):
        try:
            client.register_plugin(shared, name=name)
        except OSError:  # a worker died as the data came
            continue
        except Exception as error:  # Dask passes on a worker's error with no type
            raise InputError(f"A Dask worker cannot load the search: {error}. {INSTALL}") from error
        return
    raise InputError("Workers keep dying as they are sent the data. They may need more memory.")


class _Persistent(Future[Any]):
    """A task that is submitted again when Dask gives it up for having lost its workers."""

    def __init__(self, submit: Callable[[Any], Future[Any]], task: Any) -> None:
        super().__init__()
        self._submit, self._tries = partial(submit, task), 0
        self._try()

    def _try(self) -> None:
        self._tries += 1
        self._attempt = self._submit()
        self._attempt.add_done_callback(self._ended)

    def cancel(self) -> bool:
        cancelled = super().cancel()
        self._attempt.cancel()
        return cancelled

    def _ended(self, attempt: Future[Any]) -> None:
        error = CancelledError() if attempt.cancelled() else attempt.exception()
        if isinstance(error, KilledWorker) and self._tries < TRIES and not self.cancelled():
            return self._try()
        with suppress(InvalidStateError):  # it was cancelled meanwhile
            if error is None:
                self.set_result(attempt.result())
            else:
                self.set_exception(_explained(error))


def _explained(error: BaseException) -> BaseException:
    if isinstance(error, KilledWorker):
        return InputError("Workers keep dying on one task. They may need more memory.")
    if isinstance(error, CancelledError):
        return InputError("The Dask cluster dropped a task. Is its scheduler still running?")
    if isinstance(error, ImportError) or isinstance(error.__cause__, ImportError):
        return InputError(f"A Dask worker cannot load the search ({error}). {INSTALL}")
    return error
