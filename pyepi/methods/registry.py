"""The methods that need nothing but the data, by name.

A function joins with the `method` decorator and a line in ``pyepi/__init__.pyi``. Power studies
and permutation tests can then run it, and its `threads` limits its linear algebra too.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ParamSpec, TypeVar

import pyepi
from pyepi.data.dataset import Dataset
from pyepi.data.outcomes import Measurements, Survival
from pyepi.result import Result
from pyepi.runtime.pool import within_threads
from pyepi.runtime.survey import survey

Options = ParamSpec("Options")
Returned = TypeVar("Returned", bound=Result)
JudgedBy = Callable[[dict[str, Any]], str]


@dataclass(frozen=True)
class Method:
    function: Callable[..., Result]
    judged_by: JudgedBy
    top_only_cuts: bool


_METHODS: dict[str, Method] = {}


def method(
    *,
    judged_by: JudgedBy = lambda options: "score",
    top_only_cuts: bool = False,
    counts: bool = True,
) -> Callable[[Callable[Options, Returned]], Callable[Options, Returned]]:
    """Register a function under its own name, which its results give as their method.

    Parameters
    ----------
    judged_by : function
        From a run's options, the column by which a permutation test compares it with other runs.
    top_only_cuts : bool
        Whether the best score is the same whatever `top` is, so that a rerun may ask for one row.
    counts : bool
        Whether it can only count classes: see `on_classes`.
    """

    def register(function: Callable[Options, Returned]) -> Callable[Options, Returned]:
        limited = within_threads(on_classes(function) if counts else function)
        _METHODS[function.__name__] = Method(limited, judged_by, top_only_cuts)
        return limited

    return register


def on_classes(function: Callable[Options, Returned]) -> Callable[Options, Returned]:
    """Make a function of data with classes take a measured or survival outcome too."""

    @functools.wraps(function)
    def classing(*arguments: Options.args, **options: Options.kwargs) -> Returned:
        given: dict[str, Any] = dict(options)
        data: Any = arguments[0] if arguments else given.pop("data", None)
        if isinstance(data, Dataset):
            survey(data, given.get("progress", False))
        if not isinstance(getattr(data, "outcome", None), Measurements | Survival):
            return function(*arguments, **options)
        from pyepi.inference import residual_classes

        call: Any = function
        classed = residual_classes.in_classes(data, given)
        result: Returned = call(classed, *arguments[1:], **given)
        result.summary += f" {residual_classes.sentence(classed)}"
        return result

    return classing


def find(name: str) -> Method | None:
    """The method of this name, if there is one. Only its own module is imported."""
    if name in dir(pyepi):
        getattr(pyepi, name)
    return _METHODS.get(name)


def names() -> list[str]:
    """Of all the methods. This imports the whole package."""
    return [name for name in dir(pyepi) if find(name)]
