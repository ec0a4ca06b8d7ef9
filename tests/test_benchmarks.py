"""Each benchmark starts, and the manual quotes only commands that exist."""

import re
import subprocess
import sys
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from benchmarks.__main__ import main

ROOT = Path(__file__).parent.parent
NAMES = main.list_commands(click.Context(main))
MANUAL = "\n".join(
    page.read_text("utf-8") for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
)
QUOTED = sorted(set(re.findall(r"python -m benchmarks (?!NAME)([^`\n]+)", MANUAL)))


def test_the_list_has_every_benchmark():
    command = [sys.executable, "-m", "benchmarks", "--help"]
    listed = subprocess.check_output(command, cwd=ROOT, text=True).partition("Commands:")[2]
    modules = {path.stem for path in ROOT.glob("benchmarks/[a-z]*.py")}
    assert set(re.findall(r"^  (\w+) +\S", listed, re.M)) == modules


def test_a_benchmark_runs():
    output = CliRunner().invoke(main, "cooling_power methods 1 narrow-pair", catch_exceptions=False)
    assert re.search(r"narrow-pair( \| \d+%){7}", output.stdout)


def test_the_manual_quotes_each_benchmark_in_the_one_way():
    assert {line.split()[0] for line in QUOTED} == set(NAMES)
    assert not re.search(r"python (benchmarks/|-m benchmarks\.)", MANUAL)


@pytest.mark.parametrize("line", QUOTED)
def test_a_quoted_command_is_understood(line):
    command, words = main, line.split()
    while isinstance(command, click.Group) and words != ["PART"]:
        command = command.get_command(click.Context(command), words.pop(0))
        assert command is not None
    if not isinstance(command, click.Group):
        command.make_context(line, words)  # raises if an option or an argument is wrong


def test_benchmarks_import_nothing_from_the_tests():
    for path in ROOT.glob("benchmarks/**/*.py"):
        assert not re.search(r"^\s*(from|import) tests\b", path.read_text("utf-8"), re.M), path
