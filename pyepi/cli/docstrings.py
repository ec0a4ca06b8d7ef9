"""The help of an option, from the numpydoc docstring of the function that takes it."""

import inspect
import re
from collections.abc import Callable
from functools import cache
from typing import Any

import pyepi
from pyepi.parameters import Entry, entries

Function = Callable[..., Any]

_POINTER = re.compile(r"(As for|As everywhere|See) ")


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


def own_description(function: Function, name: str) -> str:
    """The description of a parameter, unless it only points elsewhere."""
    text = " ".join(entry(function, name).text.split())
    return "" if _POINTER.match(text) else text


def description(function: Function, name: str, seen: tuple[Function, ...] = ()) -> str:
    """The description of a parameter, here or in a function that the docstring cites."""
    if own := own_description(function, name):
        return own
    pointer = " ".join(entry(function, name).text.split())
    for cited in _cited(function, pointer or inspect.getdoc(function) or ""):
        if cited in seen or name not in inspect.signature(cited).parameters:
            continue
        if borrowed := description(cited, name, (*seen, function)):
            _, but, exception = pointer.partition(", but by default")
            if but:
                return f"{borrowed.partition(' By default')[0]} By default{exception}"
            return borrowed
    return ""


def _cited(function: Function, text: str) -> list[Function]:
    """The public functions, and those of the same module, that `text` names in backticks."""
    beside = inspect.unwrap(function).__globals__
    found = [getattr(pyepi, word, beside.get(word)) for word in re.findall(r"`(\w+)`", text)]
    return [each for each in found if inspect.isfunction(each)]


def for_terminal(text: str, function: Function) -> str:
    """Spell parameters as options and functions as commands, without backticks."""
    parameters = inspect.signature(function).parameters

    def spell(match: re.Match[str]) -> str:
        word = match[1]
        if word in parameters:
            return f"--{word.replace('_', '-')}"
        return word.replace("_", "-") if word in dir(pyepi) else word

    return re.sub(r"`+([^`]+)`+", spell, text)
