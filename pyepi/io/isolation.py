"""Calling a C library that a damaged file can crash, without losing this interpreter."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from typing import Any, TypeVar

from pyepi.errors import InputError

T = TypeVar("T")


def in_child(function: Callable[..., T], *arguments: Any, crashed: str) -> T:
    """Call a function in a new process. Unlike multiprocessing, this never runs a script again.

    Parameters
    ----------
    function : callable
        At the top level of its module. An InputError that it raises is raised here.
    *arguments
        They are pickled, and so is the result.
    crashed : str
        The message of the InputError that is raised if the process dies.
    """
    child = subprocess.run(
        [sys.executable, "-P", "-m", __name__],
        input=pickle.dumps((function, arguments)),
        capture_output=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        check=False,
    )
    if child.returncode:
        raise InputError(crashed)
    result = pickle.loads(child.stdout)
    if isinstance(result, InputError):
        raise result
    return result


def _answer() -> None:
    function, arguments = pickle.load(sys.stdin.buffer)
    with os.fdopen(os.dup(1), "wb") as answer:
        os.dup2(2, 1)  # what the library prints must not get into the answer
        try:
            result = function(*arguments)
        except InputError as error:
            result = error
        pickle.dump(result, answer)


if __name__ == "__main__":
    _answer()
