"""Options come from the functions, and the released ones stay as they were."""

import ast
import importlib
import importlib.util
import inspect
import json
import pkgutil
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import click
import pytest
from click.testing import CliRunner

import pyepi
from pyepi.cli import commands, main
from pyepi.cli.options import FunctionOption, options_of
from pyepi.parameters import fill_in

RELEASED = json.loads((Path(__file__).parent / "stored/options-0.1.0.json").read_text())
BY_THE_DATA = {("scan", "--statistic"), ("scan", "--top")}  # the function now chooses these


def untyped(command):
    """Each option, with its value when nothing is typed."""
    context = command.make_context(command.name, [], resilient_parsing=True)
    options = [option for option in command.params if isinstance(option, click.Option)]
    return {option: context.params[option.name] for option in options if option.expose_value}


def page(command):
    shown = CliRunner().invoke(command, ["--help"], terminal_width=1000, catch_exceptions=False)
    return " ".join(shown.output.split())


@pytest.mark.parametrize("name", RELEASED)
def test_released_options_keep_their_flags_and_defaults(name):
    now = {
        flag: list(value) if isinstance(value, tuple) else value
        for option, value in untyped(main.commands[name]).items()
        for flag in option.opts + option.secondary_opts
    }
    for flags, default in RELEASED[name].items():
        for flag in flags.split():
            if default in (None, []) or (name, flag) in BY_THE_DATA:
                assert now[flag] in (None, []), flag
            else:
                assert (now[flag], type(now[flag])) == (default, type(default)), flag


@pytest.mark.parametrize("name", main.commands)
def test_every_option_has_help_and_the_default_of_its_function(name):
    command = main.commands[name]
    assert not re.search(r"\{shared|``", page(command))
    for option, value in untyped(command).items():
        assert option.help, option.name
        if isinstance(option, FunctionOption) and not option.required and value not in (None, ()):
            assert value == inspect.signature(option.function).parameters[option.name].default


def test_no_default_is_typed_in_the_command_line():
    typed = [
        (path.name, node.lineno)
        for path in Path(commands.__file__).parent.parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.keyword) and node.arg == "default"
    ]
    assert typed == []


def test_qc_shows_the_defaults_of_its_function():
    command, parameters = main.commands["qc"], inspect.signature(pyepi.qc).parameters
    context, options = click.Context(command, show_default=True), untyped(command)
    shared = {option: parameters[option.name] for option in options if option.name in parameters}
    assert len(shared) > 8
    for option, parameter in shared.items():
        assert options[option] in (None, parameter.default)
        if parameter.default and not option.is_flag:
            assert re.search(rf"[ (]{parameter.default}\)?\]", option.get_help_record(context)[1])


def test_every_command_is_listed():
    modules = pkgutil.iter_modules(commands.__path__, f"{commands.__name__}.")
    values = [v for module in modules for v in vars(importlib.import_module(module.name)).values()]
    assert {v.name for v in values if isinstance(v, click.Command)} == set(main.commands)


@fill_in
def method(
    data: "OnlyForMypy",  # noqa: F821
    names: Sequence[str],
    *,
    rate: "float | None" = 0.5,
    sizes: int | Sequence[int] = (1, 2),
    side: Literal["left", "right"] = "left",
    shape: str = "round",
    strict: bool = True,
    log: str | Path | None = None,
    top: int = 7,
    progress: bool | None = None,
):
    """Stands for a method.

    Parameters
    ----------
    rate : float, optional
        How fast, unless `strict`
        forbids it.
    shape : {"round", "square"}
    top
        {shared}

    Returns
    -------
    log : str
        No parameter.
    """


def parsed(line, **how):
    command = click.Command("method", params=options_of(method, **how))
    return command.make_context("method", line.split()).params


def test_a_signature_gives_types_and_defaults():
    defaults = {"rate": 0.5, "sizes": (1, 2), "side": "left", "shape": "round", "top": 7}
    assert parsed("--names a,b") == {"names": ["a", "b"], "strict": True, "log": None, **defaults}
    line = "--names a --rate 2 --sizes 3 --side RIGHT --shape square --no-strict --log x --top 1"
    typed = {"rate": 2.0, "sizes": (3,), "side": "right", "shape": "square", "top": 1}
    assert parsed(line) == {"names": ["a"], "strict": False, "log": Path("x"), **typed}
    for mistake in ("", "--names a --shape oval", "--names a --sizes 1.5", "--names a --top 1.5"):
        with pytest.raises(click.UsageError):
            parsed(mistake)


def test_a_docstring_gives_the_help():
    text = page(click.Command("method", params=options_of(method)))
    assert "--rate FLOAT How fast, unless --strict forbids it." in text
    assert "--top INTEGER How many sets to report" in text
    assert "No parameter" not in text


def test_unset_options_give_none_and_still_show_the_default():
    given = parsed("--names a --top 3", unset=True)
    assert {name for name, value in given.items() if value is not None} == {"names", "top"}
    assert "[default: (0.5)]" in page(click.Command("m", params=options_of(method, unset=True)))


@pytest.mark.parametrize("changes", [{"rate": {"default": 1}}, {"gone": "Help."}])
def test_a_change_cannot_set_a_default_or_outlive_its_parameter(changes):
    with pytest.raises(TypeError, match=next(iter(changes))):
        options_of(method, changes)


def test_a_new_parameter_reaches_the_command(tmp_path):
    pyepi.simulate.write(pyepi.simulate.sample(None, cases=20, snps=3), tmp_path / "study.bed")
    script = """if True:
        import pyepi, pyepi.cli
        def mbs(data, *, max_p: float = 0.25):
            return pyepi.Result({"max_p": [max_p]}, "", {})
        pyepi.mbs = mbs
        for more in ([], ["--max-p", "0.75"]):
            pyepi.cli.main(["mbs", "study.bed", *more], standalone_mode=False)
    """
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert output.split() == ["max_p", "0.25", "max_p", "0.75"]


def modules_of_a_scan(tmp_path):
    pyepi.simulate.write(pyepi.simulate.sample(None, cases=20, snps=3), tmp_path / "study.bed")
    script = """if True:
        import sys, pyepi.cli
        pyepi.cli.main(["scan", "study.bed", "--out", "hits.tsv", "-q"], standalone_mode=False)
        print(*sys.modules)
    """
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    return set(output.split())


def test_a_scan_of_a_bed_imports_no_other_reader_and_no_large_library(tmp_path):
    readers = ["searched", "tables", "several", "oxford", "rqtl", "vcf", "bed_writer"]
    readers += ["sheets.measurements", "sheets.header", "sheets.typed", "sheets.sample_lists"]
    readers += ["sheets.encoder", "sheets.survival"]
    unneeded = {f"pyepi.io.{name}" for name in readers}
    unneeded |= {"pyepi.genetics.panel", "pyepi.inference.background", "pyepi.report"}
    unneeded |= {"pandas", "scipy", "matplotlib", "rich", "chardet", "numpy.random"}
    unneeded |= {"zipfile", "html", "secrets", "statistics"}
    assert all(map(importlib.util.find_spec, unneeded))
    assert not modules_of_a_scan(tmp_path) & unneeded


def test_a_command_imports_no_other_command_or_method(tmp_path):
    loaded = modules_of_a_scan(tmp_path)
    assert {m for m in loaded if "cli.commands." in m} == {"pyepi.cli.commands.searches"}
    others = (pyepi.mbs, pyepi.relieff, pyepi.dasso_mb, pyepi.beam, pyepi.power, pyepi.run_study)
    assert not loaded & {function.__module__ for function in others}
