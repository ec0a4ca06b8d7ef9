"""Every `python` and `sh` block of the manual runs, in order, beside the public data.

A `text` block of a tutorial must be a part of what the block before it printed.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import pyepi
from pyepi.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
PAGES += sorted(ROOT.glob("docs/tutorials/*.md"))
PUBLIC = r"for_exercise|metabric|data_clinical|asthma\.csv|Hipster|yeast\.|mouse_hs"
BESIDE_THEM = r"subjects\.tsv|traits\.tsv"


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page):
    return re.findall(r"^```(python|sh|text)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def on_one_line(text):
    return " ".join(text.split())


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=name_of)
def test_examples_run(page, tmp_path, monkeypatch, request, capsys):
    if any(re.search(PUBLIC, code) for _, code in blocks(page)):
        for path in request.getfixturevalue("public_data").rglob("*"):
            if path.is_file() and re.search(f"{PUBLIC}|{BESIDE_THEM}", path.name):
                (tmp_path / path.name).symlink_to(path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    names, printed = {"__name__": "__main__"}, ""
    for language, code in blocks(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
            printed = capsys.readouterr().out
        elif os.name != "posix":
            continue
        elif language == "sh":
            script = f'pyepi() {{ "{sys.executable}" -m pyepi "$@"; }}\n{code}'
            done = subprocess.run(["bash", "-ec", script], capture_output=True, text=True)
            assert done.returncode == 0, f"{code}\n{done.stderr}"
            printed = done.stderr + done.stdout
        elif page.parent.name == "tutorials":
            for quoted in code.split("[...]"):
                assert on_one_line(quoted) in on_one_line(printed)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in {re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles}


def test_the_reference_names_every_function_and_command():
    text = (ROOT / "docs/reference.md").read_text("utf-8")
    assert [name for name in (*pyepi.__all__, *main.commands) if f"`{name}`" not in text] == []


def test_the_index_lists_every_page():
    rows = re.findall(r"^\| \[.*?\]\((.*?)\)", (ROOT / "docs/index.md").read_text("utf-8"), re.M)
    listed = {(ROOT / "docs" / path).resolve() for path in rows}
    assert {name_of(page) for page in PAGES if page.resolve() not in listed} == {
        "README.md",
        "docs/index.md",
    }
