"""Messages and the progress bar, on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

QUIET_SECONDS = 0.5  # work that ends sooner shows no bar
FIRST_LOG_SECONDS, LOG_SECONDS = 5, 60  # to the first line and between lines, in a file


def is_shown(progress: bool | None) -> bool:
    """By default, progress shows in a terminal or a notebook."""
    return _is_watched() if progress is None else progress


def _is_watched() -> bool:
    return (sys.stderr is not None and sys.stderr.isatty()) or "ipykernel" in sys.modules


def announce(progress: bool | None, message: object) -> None:
    """The work goes on if nobody reads standard error any more."""
    if is_shown(progress) and sys.stderr is not None:
        try:
            print(message, file=sys.stderr, flush=True)
        except OSError:
            sys.stderr = None  # or Python would fail to flush it at exit


def duration(seconds: float) -> str:
    """
    >>> duration(0.3), duration(200), duration(1e9)
    ('under a second', 'about 3 minutes', 'about 32 years')
    """
    units = {"year": 31_557_600, "day": 86_400, "hour": 3600, "minute": 60, "second": 1}
    for unit, size in units.items():
        if seconds >= 2 * size:
            return f"about {amount(round(seconds / size))} {unit}s"
    return "about a second" if seconds >= 0.8 else "under a second"


def amount(count: int) -> str:
    return f"{count:,}" if count < 1e15 else f"{count:.1e}"


@contextmanager
def progress_bar(
    progress: bool | None, title: str, total: float
) -> Iterator[Callable[[float], None]]:
    """Gives a function to call, from this thread, with each amount of work done."""
    shown, watched = is_shown(progress), _is_watched()
    started, done = time.monotonic(), 0.0
    due = QUIET_SECONDS if watched else FIRST_LOG_SECONDS
    draw: Callable[[float], None] | None = None

    def advance(work: float) -> None:
        nonlocal done, draw, due
        done += work
        elapsed = time.monotonic() - started
        if not shown or elapsed < due or not done:
            return
        if watched:
            draw = draw or stack.enter_context(_bar(title, total))
            draw(done)
        else:
            due = elapsed + LOG_SECONDS
            left = duration(elapsed * (total - done) / done)
            announce(True, f"{title}: {done / total:.0%} done, {left} left")

    with ExitStack() as stack:
        yield advance


@contextmanager
def _bar(title: str, total: float) -> Iterator[Callable[[float], None]]:
    from rich.console import Console
    from rich.progress import Progress

    with Progress(
        *Progress.get_default_columns(),
        "left",
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(title, total=total)
        yield lambda done: bar.update(task, completed=done)
