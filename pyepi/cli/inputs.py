"""The options that say what to read."""

from __future__ import annotations

import inspect
import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import pyepi
from pyepi.cli.options import PATH, Change, options_of
from pyepi.errors import InputError

if TYPE_CHECKING:
    from pyepi.data.dataset import Dataset

_LISTS_OF_NAMES = ("covariates", "columns", "exclude", "categorical")


def _one_or_more(context: click.Context, argument: click.Parameter, files: tuple[Path, ...]) -> Any:
    return files[0] if len(files) == 1 else files


def _cap_memory(context: click.Context, option: click.Parameter, memory: str | None) -> str | None:
    """For the whole command."""
    if memory is not None:
        from pyepi import limits

        context.with_resource(limits.capped(memory))
    return memory


def _repeatable(metavar: str, **more: Any) -> dict[str, Any]:
    """Its values stay as they were typed until `read_arguments`, so that they can be quoted."""
    return {"type": str, "multiple": True, "metavar": metavar} | more


@cache
def read_options() -> list[click.Parameter]:
    """The file, and an option for each parameter of `pyepi.read`."""
    changes: dict[str, Change] = {name: _repeatable("NAMES") for name in _LISTS_OF_NAMES}
    changes |= {
        name: {"type": str, "metavar": "COLUMN"} for name in ("target", "time", "id_column")
    }
    changes |= {
        "case": _repeatable("VALUE"),
        "phenotypes": _repeatable("FILE", type=PATH),
        "covariate_file": _repeatable("FILE", type=PATH),
        "cluster": {
            "type": str,
            "metavar": "COLUMN",
            "help": "The column that is equal in rows that belong together, such as one patient's "
            "visits or a matched set. By default a column that plainly is one.",
        },
        "regions": _repeatable("REGION", flags="--region"),
        "samples": _repeatable("IDS", help="Read only these samples: a,b,c or a file of IDs."),
        "exclude_samples": _repeatable("IDS"),
        "types": _repeatable("COLUMN=TYPE", flags="--type"),
        "levels": _repeatable("COLUMN=A,B"),
        "encoding": {"metavar": "NAME"},
        "memory": {"metavar": "SIZE", "callback": _cap_memory},
        "worksheet": {"metavar": "NAME"},
        "missing": _repeatable("TEXT", help="Another way to write a missing value."),
        "bins": None,
        "require_outcome": None,
    }
    usual_bins = inspect.signature(pyepi.read).parameters["bins"].default
    further = {
        "--missing-in": ("COLUMN=A,B", "Ways in which one column writes a missing value."),
        "--bin": ("[COLUMN=]N", f"Cut numbers into N bins of equal size.  [default: {usual_bins}]"),
        "--cut": ("COLUMN=A,B", "Cut a numeric column, or the target, at these edges."),
    }
    return [
        click.Argument(["file"], type=PATH, nargs=-1, required=True, callback=_one_or_more),
        *options_of(pyepi.read, changes),
        *(click.Option([flag], help=text, **_repeatable(m)) for flag, (m, text) in further.items()),
        click.Option(["--no-cluster"], is_flag=True, help="Take all rows as independent."),
    ]


@cache
def qc_options() -> list[click.Parameter]:
    """The limits of `pyepi.qc`. Each is None unless it is typed."""
    others = ("autosomes", "relatives", "paper", "threads")
    return options_of(pyepi.qc, dict.fromkeys(others), unset=True)


@cache
def input_options() -> list[click.Parameter]:
    """For a command that runs one method on a file."""
    text = "Run all of QC. Without it, only the limits given apply."
    return [*read_options(), click.Option(["--qc"], is_flag=True, help=text), *qc_options()]


def load(options: dict[str, Any]) -> Dataset:
    """Read the data, given the values of `input_options` by name."""
    data, limits = read_file(options), qc_limits(options)
    if not options.get("qc"):
        if not limits:
            return data
        off = ("autosomes", "sample_call_rate", "call_rate", "hwe", "maf", "missing_by_class")
        limits = dict.fromkeys(off, False) | limits
    return pyepi.qc(data, relatives=False, **limits).data


def qc_limits(options: dict[str, Any]) -> dict[str, Any]:
    """Those of `qc_options` that were given, as arguments of `pyepi.qc`."""
    names = (str(option.name) for option in qc_options())
    return {name: options[name] for name in names if options.get(name) is not None}


def read_file(options: dict[str, Any], require_outcome: bool = True) -> Dataset:
    """Read the data, given the values of `read_options` by name."""
    arguments = read_arguments(options)
    return pyepi.read(arguments.pop("file"), require_outcome=require_outcome, **arguments)


def read_arguments(options: dict[str, Any]) -> dict[str, Any]:
    """From the values of `read_options` by name, the file and the arguments of `pyepi.read`."""
    given: dict[str, Any] = {
        str(option.name): options.get(str(option.name)) for option in read_options()
    }
    given["bins"] = _bins(given.pop("bin") or (), given.pop("cut") or ())
    types = _by_column("--type", given["types"], "age=number")
    given["types"] = {name: ",".join(kinds) for name, kinds in types.items()}
    given["levels"] = _by_column("--levels", given["levels"], "pain=none,mild,severe")
    own_missing = _by_column("--missing-in", given.pop("missing_in"), "age=999,-9")
    given["missing"] = {"*": given["missing"]} | own_missing
    if given.pop("no_cluster"):
        if given["cluster"]:
            raise InputError("Give --cluster or --no-cluster, not both.")
        given["cluster"] = False
    for key in _LISTS_OF_NAMES:
        given[key] = listed_names(given[key]) if given[key] else None
    for key in ("samples", "exclude_samples"):
        given[key] = _sample_list(given[key]) if given[key] else None
    return {key: value for key, value in given.items() if value is not None}


def _by_column(flag: str, values: Iterable[str] | None, example: str) -> dict[str, list[str]]:
    """From COLUMN=A,B. The first = ends the name, as a value may be such as <=5."""
    found: dict[str, list[str]] = {}
    for value in values or ():
        name, _, listed = value.partition("=")
        if not name or not listed:
            raise InputError(f"Cannot read {value!r}. Write {flag} {example}.")
        found.setdefault(name, []).extend(listed_names([listed]))
    return found


def listed_names(values: Iterable[str]) -> list[str]:
    """Names between commas, or from @FILE, one to a line. Quotes protect a comma.

    A .json file is a saved selection, whose names remember what they were chosen from.
    """
    import csv

    from pyepi.io.text import lines_of

    names = []
    for value in [values] if isinstance(values, str) else values:
        if value.startswith("@") and value.endswith(".json"):
            if not isinstance(saved := pyepi.load(value[1:]), pyepi.Selection):
                raise InputError(f"{value[1:]} is not the result of a selector or a ranker.")
            names += saved.selected
        elif value.startswith("@"):
            names += [line.strip() for _, line in lines_of(Path(value[1:]), encoding=None)]
        else:
            rows = csv.reader(value.splitlines(), skipinitialspace=True)
            names += [name.strip() for row in rows for name in row]
    return list(filter(None, names))


def _sample_list(values: Iterable[str]) -> list[str | Path]:
    """IDs between commas, and files of them. As with PLINK's --keep, a file needs no @."""
    listed: list[str | Path] = []
    for value in values:
        if value.startswith("@") or os.path.isfile(value):  # noqa: PTH113 (Path fails if too long)
            listed.append(Path(value.removeprefix("@")))
        else:
            listed += listed_names([value])
    return listed


def _bins(counts: Iterable[str], cuts: Iterable[str]) -> dict[str, Any]:
    bins: dict[str, Any] = {}
    try:
        for value in counts:
            name, _, count = value.rpartition("=")
            bins[name or "*"] = int(count)
        for value in cuts:
            name, edges = value.rsplit("=", 1)
            bins[name] = [float(edge) for edge in edges.split(",")]
    except ValueError as error:
        raise InputError(
            f"Cannot read {value!r}. Write --bin 4, --bin age=4 or --cut age=40,55,70."
        ) from error
    return bins
