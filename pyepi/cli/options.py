"""Options made from a function's parameters.

The signature gives each option its name, type and default, and the docstring gives its help.
A command says only where it differs: see `options_of`.
"""

import inspect
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

import click

from pyepi.cli import docstrings
from pyepi.cli.docstrings import Function
from pyepi.errors import InputError, import_extra

Change = str | Mapping[str, Any] | None

PATH = click.Path(path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_LISTS = (Iterable, Sequence, list, tuple)


class Numbers(click.ParamType):
    """Numbers with commas between them."""

    name = "N,..."

    def __init__(self, kind: click.ParamType) -> None:
        self.kind = kind

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return tuple(self.kind.convert(word, param, ctx) for word in str(value).split(","))


def _names(default: Any, context: click.Context, option: click.Parameter, values: Any) -> Any:
    from pyepi.cli.inputs import listed_names

    context.meta.setdefault("lists", {})[option.name] = values  # --out must not replace an @FILE
    return listed_names(values) if values else default


def _shard(context: click.Context, option: click.Parameter, text: str | None) -> Any:
    parts = re.fullmatch(r"(\d+)/(\d+)", text or "")
    if text is not None and not parts:
        raise click.BadParameter("write it as 3/10, for the third of ten.")
    return parts and tuple(map(int, parts.groups()))


def _kinship(context: click.Context, option: click.Parameter, text: str) -> str | None:
    context.meta.setdefault("lists", {})[option.name] = text  # --out must not replace the file
    return {"none": None, "auto": "auto"}.get(text.lower(), text)


def _client(context: click.Context, option: click.Parameter, address: str | None) -> Any:
    if address is None:
        return None
    distributed = import_extra("distributed", "dask", "--scheduler")
    try:
        return context.with_resource(distributed.Client(address, timeout=10))
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}. Is it running?") from error


# The parameters that are typed in the same way for every function.
USUAL: dict[str, Any] = {
    "progress": None,  # --quiet decides
    "kinship": {"type": str, "metavar": "FILE", "callback": _kinship},
    "shard": {"type": str, "metavar": "I/N", "callback": _shard},
    "client": {"flags": "--scheduler", "type": str, "metavar": "ADDRESS", "callback": _client},
}


class FunctionOption(click.Option):
    """An option that stands for a parameter of `function`, whose docstring gives the help."""

    def __init__(
        self, function: Function, name: str, flags: str, lead: str = "", **settings: Any
    ) -> None:
        super().__init__([*flags.split(), name], **settings)
        self.function = function
        self.lead = lead

    def get_help_record(self, ctx: click.Context) -> tuple[str, str] | None:
        described = docstrings.description(self.function, str(self.name))
        text = self.help or f"{self.lead} {described}".strip()
        self.help = docstrings.for_terminal(text, self.function)
        return super().get_help_record(ctx)


def options_of(
    function: Function, changes: Mapping[str, Change] | None = None, *, unset: bool = False
) -> list[click.Parameter]:
    """An option for each parameter of a function but the first, which is its data or model.

    Parameters
    ----------
    function : callable
        With type annotations and a numpydoc docstring.
    changes : dict, optional
        By parameter: None for no option, a text to be its help, or arguments of `click.Option`
        other than the default. ``flags`` renames the option, as in ``"--out -o"``; ``lead`` is
        a sentence to go before the docstring's; and ``type`` may be `list`, for names.
    unset : bool
        An option that is not typed gives None. The help still shows the function's default.
    """
    parameters = list(inspect.signature(function).parameters.values())[1:]
    changes = changes or {}
    if unknown := changes.keys() - {parameter.name for parameter in parameters}:
        raise TypeError(f"{function.__name__} has no parameter {min(unknown)}.")
    options: list[click.Parameter] = []
    for parameter in parameters:
        change = changes.get(parameter.name, USUAL.get(parameter.name, {}))
        if change is not None:
            settings = {"help": change} if isinstance(change, str) else dict(change)
            options.append(_option(function, parameter, settings, unset))
    return options


def _option(
    function: Function, parameter: inspect.Parameter, changed: dict[str, Any], unset: bool
) -> FunctionOption:
    name = parameter.name
    if "default" in changed:
        raise TypeError(f"The default of {name} belongs in the signature of {function.__name__}.")
    required = parameter.default is parameter.empty
    default = None if required or unset else parameter.default
    flag = name.replace("_", "-")
    settings: dict[str, Any] = {"flags": f"--{flag}", "required": required}
    kind = changed.get("type") or _kind(function, parameter)
    if kind is bool:
        settings |= {"is_flag": True, "default": default}
        if parameter.default is not False:
            settings["flags"] = f"--{flag}/--no-{flag}"
    elif kind is list:
        settings |= {"multiple": True, "metavar": "NAMES", "callback": partial(_names, default)}
    else:
        settings["type"] = kind
        if default is not None:
            settings["default"] = _as_typed(default)
    if unset and not required and parameter.default:
        settings["show_default"] = str(_as_typed(parameter.default))
    changed.pop("type", None)
    return FunctionOption(function, name, **(settings | changed))


def _as_typed(default: Any) -> Any:
    return ",".join(map(str, default)) if isinstance(default, tuple | list) else default


def _kind(function: Function, parameter: inspect.Parameter) -> Any:
    """A type that click knows, or `bool` for a flag, or `list` for names as a,b,c or @FILE."""
    if words := docstrings.choices(function, parameter.name):
        return click.Choice(words, case_sensitive=False)
    annotation = parameter.annotation
    if isinstance(annotation, str):  # singly, as others may name what only mypy imports
        annotation = eval(annotation, inspect.unwrap(function).__globals__)
    is_union = get_origin(annotation) in (Union, UnionType)
    members = get_args(annotation) if is_union else (annotation,)
    if bool in members:
        return bool
    if Path in members:
        return PATH
    for member in members:
        origin, inner = get_origin(member), get_args(member)
        if origin is Literal:
            return click.Choice(inner, case_sensitive=False)
        if origin in _LISTS and inner[0] is str:
            return list
        if origin in _LISTS and inner[0] in (int, float):
            return Numbers(click.INT if inner[0] is int else click.FLOAT)
    for simple in (str, float, int):
        if simple in members:
            return simple
    raise TypeError(f"Give the option for {parameter.name} of {function.__name__} a type.")
