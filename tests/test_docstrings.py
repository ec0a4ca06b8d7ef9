"""Every public parameter is described, and a shared description is written once."""

import inspect
import pydoc
import re

import pytest
from click.testing import CliRunner

import pyepi
from docs.sitegen import api
from pyepi.cli import docstrings, main
from pyepi.parameters import MARK, SHARED, fill_in

PUBLIC = api.public()
METHODS = {
    f"{name}.{method}": getattr(value, method)
    for name, value in PUBLIC.items()
    for method in api.METHODS.get(value.__name__, ())
}
CALLED = {name: value for name, value in (PUBLIC | METHODS).items() if not api.is_returned(value)}


def faults(function):
    """The parameters whose description is missing, or only points elsewhere."""
    texts = {
        name: docstrings.description(function, name)
        for name in inspect.signature(function).parameters
        if name != "self"
    }
    return [
        name
        for name, text in texts.items()
        if not text or MARK in text or re.match("As for|As in|As everywhere|See ", text)
    ]


@fill_in
def example(size, top=1, threads=None, seed=0, shape=None, colour=None):
    """Stands for a method.

    Parameters
    ----------
    size : int
    top, threads
        {shared}
    seed : float
        {shared}
        It draws the folds.
    shape : str
        As for `scan`.
    """


@pytest.mark.parametrize("name", CALLED)
def test_every_parameter_is_described(name):
    assert faults(CALLED[name]) == []


def test_shared_descriptions_are_filled_in_and_the_other_faults_remain():
    assert faults(example) == ["size", "shape", "colour"]
    assert docstrings.entry(example, "threads") == SHARED["threads"]
    seed = docstrings.entry(example, "seed")
    assert (seed.kind, seed.text) == ("float", f"{SHARED['seed'].text}\n    It draws the folds.")


def test_each_shared_description_is_used_twice():
    for name, shared in SHARED.items():
        users = [f for f in CALLED.values() if shared.text in docstrings.entry(f, name).text]
        assert len(users) > 1, name


def test_python_and_the_command_line_give_the_same_help():
    words = " ".join(SHARED["window"].text.split())
    assert words in " ".join(pydoc.render_doc(pyepi.run_study).split())
    page = CliRunner().invoke(main, ["study", "--help"], terminal_width=1000).output
    assert words in page
