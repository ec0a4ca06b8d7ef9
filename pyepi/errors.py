"""The error for a user's mistake, and the checks that every layer makes with it."""

import importlib
import numbers
from collections.abc import Collection, Iterable
from types import ModuleType


class InputError(ValueError):
    """A file or an option is wrong. The message names the place and the remedy."""


def suggestion(wrong: str, choices: Iterable[str]) -> str:
    """A sentence that offers the near misses of `wrong`, or else the first few choices."""
    import difflib

    folded = {choice.casefold(): choice for choice in choices}
    near = difflib.get_close_matches(wrong.casefold(), folded, n=3)
    if near:
        return f"Did you mean {' or '.join(repr(folded[name]) for name in near)}?"
    first = ", ".join(list(folded.values())[:12])
    return f"Choose from: {first}{', ...' if len(folded) > 12 else '.'}"


def check_choice(name: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")


def check_count(name: str, value: int, low: int = 1, high: int | None = None) -> None:
    """Refuse anything but a whole number from `low` to `high`."""
    whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if not whole or value < low or (high is not None and value > high):
        allowed = f"of at least {low:,}" if high is None else f"from {low:,} to {high:,}"
        raise InputError(f"{name} must be a whole number {allowed}, not {value!r}.")


def check_between(name: str, value: float, low: float, high: float) -> None:
    """Refuse anything but a number from `low` to `high`, both included."""
    if not isinstance(value, numbers.Real) or not low <= value <= high:
        raise InputError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}.")


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional library, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"{purpose} needs {module}. Install it with: pip install 'pyepi[{extra}]'"
        ) from error
