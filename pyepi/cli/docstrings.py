"""The help of an option, from the numpydoc docstring of the function that takes it."""

import inspect
import re
from collections.abc import Callable
from functools import cache
from typing import Any

import pyepi
from pyepi.parameters import Entry, entries

Function = Callable[..., Any]


def entry(function: Function, name: str) -> Entry:
    """The entry of `name` under Parameters, which is empty if there is none."""
    return _entries(function).get(name, Entry())


@cache
def _entries(function: Function) -> dict[str, Entry]:
    docstring = f"{inspect.getdoc(function)}\n"
    section = docstring.partition("Parameters\n----------\n")[2].partition("\n---")[0]
    return entries(section)


def choices(function: Function, name: str) -> list[str]:
    """The words of a parameter whose kind is written like ``{"svm", "forest"}``."""
    braces = re.match(r"\{.*?\}", entry(function, name).kind)
    return re.findall(r'"([^"]+)"', braces[0]) if braces else []


def description(function: Function, name: str) -> str:
    """The description of a parameter, on one line."""
    return " ".join(entry(function, name).text.split())


def for_terminal(text: str, function: Function) -> str:
    """Spell parameters as options and functions as commands, without backticks."""
    parameters = inspect.signature(function).parameters

    def spell(match: re.Match[str]) -> str:
        word = match[1]
        if word in parameters:
            return f"--{word.replace('_', '-')}"
        return word.replace("_", "-") if word in dir(pyepi) else word

    return re.sub(r"`+([^`]+)`+", spell, text)
