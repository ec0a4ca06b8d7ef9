"""How much memory this process may take: by the machine, its control group, ulimit and the user."""

import ctypes
import functools
import math
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pyepi.errors import InputError

Size = int | float | str | None  # bytes, or text such as "4GB"

CGROUP, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
UNITS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}
LEAST_MEMORY = 300_000_000  # Python, the libraries and the smallest blocks take about this
SMALL = 16_000_000  # bytes that are taken without asking

_caps: list[float] = []  # they belong to the whole process, and the tightest applies


def in_bytes(memory: Size) -> float:
    """
    >>> in_bytes("4GB"), in_bytes("1.5 GiB"), in_bytes("800m"), in_bytes(None)
    (4000000000.0, 1610612736.0, 800000000.0, inf)
    """
    if memory is None:
        return math.inf
    parts = re.fullmatch(r"(\d+\.?\d*(?:e\+?\d+)?) ?([kmgt]?)(i?)b?", str(memory).strip().lower())
    if not parts:
        raise InputError(f"Cannot read the memory {memory!r}. Write it like 4GB or 800MB.")
    size = float(parts[1]) * (1024 if parts[3] else 1000) ** UNITS[parts[2]]
    if size < LEAST_MEMORY:
        raise InputError(
            f"The memory must be at least {in_words(LEAST_MEMORY)}, not {memory}. Write it with "
            "its unit, like 4GB."
        )
    return float(size)


def in_words(size: float) -> str:
    """
    >>> in_words(2.54e9), in_words(351e6)
    ('2.5 GB', '351 MB')
    """
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.0f} MB"


@contextmanager
def capped(memory: Size) -> Iterator[None]:
    """Within this, `room` keeps to the user's `memory`."""
    cap = in_bytes(memory)
    _caps.append(cap)
    try:
        yield
    finally:
        _caps.remove(cap)


def room(cap: float = math.inf) -> float:
    """The bytes that the process may yet take. `cap` is a further limit on all that it holds."""
    import psutil

    process = psutil.Process()
    used = process.memory_info()
    rooms = [min(psutil.virtual_memory().total, cap, *_caps, *_group_limits()) - used.rss]
    if psutil.LINUX:  # ulimit -v and -d count what is mapped, whether it is touched or not
        for limit, mapped in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (most := process.rlimit(limit)[0]) != psutil.RLIM_INFINITY:
                rooms.append(most - mapped)
    return float(max(min(rooms), 0))


def check_room(size: float, what: str, remedy: str, cap: float = math.inf) -> None:
    """Refuse work that needs `size` more bytes than there is `room` for."""
    if size > SMALL and size > (left := room(cap)):
        raise InputError(
            f"{what} would take {in_words(size)} of memory, and {in_words(left)} are left. "
            f"{remedy}, or allow more memory."
        )


def give_back() -> None:
    """Return freed memory to the system. glibc keeps what each thread freed for that thread."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def control_groups() -> Iterator[Path]:
    """The folders of this process's control groups, and of those above them."""
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else []:
        _, controllers, path = line.split(":", 2)
        group = Path(path.lstrip("/"))
        yield from (CGROUP / controllers / part for part in (group, *group.parents))


@functools.cache
def _group_limits() -> list[int]:
    names = ("memory.max", "memory.limit_in_bytes")
    files = [folder / name for folder in control_groups() for name in names]
    words = [file.read_text().strip() for file in files if file.exists()]
    return [int(word) for word in words if word.isdigit()]
