"""A Sphinx extension, which adds what plain Markdown cannot hold.

It writes the generated pages, makes the site's menu from the tables of index.md, and links each
name in reference.md to its full description.
"""

import re
from collections.abc import Iterable
from pathlib import Path

from docutils import nodes
from sphinx.application import Sphinx

from . import api, commands

DOCS = Path(__file__).parent.parent
GENERATED = DOCS / "generated"
OUTSIDE = ("CONTRIBUTING.md", "CHANGELOG.md")  # at the top of the repository
REFERENCES = ("generated/api", "generated/commands")


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("config-inited", _generate)
    app.connect("source-read", _complete)
    app.connect("doctree-read", _dashes)
    return {"parallel_read_safe": True}


def _generate(*_: object) -> None:
    files = {
        **_book("api", "Python API", api.pages(), ".rst"),
        **_book("commands", "Command line", commands.pages(), ".md"),
    }
    for name in OUTSIDE:
        files[name] = (DOCS.parent / name).read_text("utf-8").replace("](docs/", "](../")
    GENERATED.mkdir(exist_ok=True)
    for stale in GENERATED.iterdir():
        stale.unlink()
    for name, text in files.items():
        (GENERATED / name).write_text(f"{text}\n", "utf-8")


def _book(name: str, title: str, pages: Iterable[tuple[str, str]], suffix: str) -> dict[str, str]:
    """The text of each page by its file name, with a page that lists them."""
    files = {f"{name}-{page.lower().replace(' ', '-')}{suffix}": text for page, text in pages}
    return files | {f"{name}.md": f"# {title}\n{_toctree(files, ':maxdepth: 2')}"}


def _toctree(pages: Iterable[str], *options: str) -> str:
    return "\n".join(["", "```{toctree}", *options, "", *pages, "```", ""])


def _complete(app: Sphinx, page: str, source: list[str]) -> None:
    text = source[0]
    if not page.startswith("generated/"):
        for name in OUTSIDE:
            text = text.replace(f"](../{name}", f"](generated/{name}")
    if page == "index":
        text += _menu(text)
    if page == "reference":
        text = re.sub(r"^\|([^|]*)\|([^|]*)\|", _linked, text, flags=re.MULTILINE)
    source[0] = text


def _menu(index: str) -> str:
    """Each heading of the index is a part of the menu, with the pages that start its rows."""
    menu = ""
    for section in index.split("\n## ")[1:]:
        caption = section.partition("\n")[0]
        rows = re.findall(r"^\| \[(.*?)\]\((.*?)\)", section, re.MULTILINE)
        pages = [f"{title} <{path}>" for title, path in rows]
        if caption == "Reference":
            pages += REFERENCES
        menu += _toctree(pages, ":hidden:", f":caption: {caption}")
    return menu


def _linked(row: re.Match[str]) -> str:
    """The first two cells of a row name functions and commands."""
    functions, names = row.groups()
    for name in api.public():
        short = name.removeprefix("pyepi.")
        functions = functions.replace(f"`{short}`", f"{{py:obj}}`{short} <{name}>`")
    for name in commands.main.commands:
        names = names.replace(f"`{name}`", f"[`{name}`](#command-{name})")
    return f"|{functions}|{names}|"


def _dashes(app: Sphinx, page: nodes.document) -> None:
    """Sphinx puts two hyphens after a parameter's type, and leaves the dash to smartquotes."""
    for text in list(page.findall(nodes.Text)):
        if text == " -- ":
            text.parent.replace(text, nodes.Text(" – "))
