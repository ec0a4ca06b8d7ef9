"""The reference of the command line, from what each command's --help says."""

import inspect
import re
import textwrap
from collections.abc import Iterator

import click

from pyepi.cli import main
from pyepi.cli.help import SECTIONS, Sectioned

# The sections of a help page that many commands have alike. They are listed once.
COMMON = {"Reading": "Options for reading", "QC": "Options for quality control"}
HAS_THEM_ALL = "scan"


def pages() -> Iterator[tuple[str, str]]:
    """The title and the Markdown of each page."""
    for title, names in SECTIONS.items():
        yield title, "\n\n".join([f"# {title}", *map(_command, names)])
    sections = _sections(_context(HAS_THEM_ALL))
    parts = [
        f"(options-{key})=\n## {title}\n\n{_options(sections[key])}"
        for key, title in COMMON.items()
    ]
    yield "Common options", "\n\n".join(["# Common options", *parts])


def _context(name: str) -> click.Context:
    parent = click.Context(main, info_name="pyepi", **main.context_settings)
    return click.Context(main.commands[name], parent, name)


def _sections(context: click.Context) -> dict[str, list[tuple[str, str]]]:
    command = context.command
    return command.sections(context) if isinstance(command, Sectioned) else {}


def _command(name: str) -> str:
    context = _context(name)
    command, sections = context.command, _sections(context)
    usage = " ".join([context.command_path, *command.collect_usage_pieces(context)])
    parts = [
        f"(command-{name})=\n## pyepi {name}",
        f"```bash\n{usage}\n```",
        *_paragraphs(command.help),
        _options(sections.get("Options", [])),
        *_paragraphs(command.epilog),
    ]
    common = [f"[{COMMON[key].lower()}](#options-{key})" for key in COMMON if sections.get(key)]
    if common:
        parts.append(f"It also takes the {' and the '.join(common)}.")
    return "\n\n".join(parts)


def _paragraphs(text: str | None) -> Iterator[str]:
    """Click keeps the layout of a paragraph that starts with a backspace, and so do we."""
    for paragraph in inspect.cleandoc(text or "").split("\n\n"):
        if paragraph.startswith("\b"):
            yield f"```text{textwrap.dedent(paragraph[1:])}\n```"
        else:
            yield paragraph


def _options(records: list[tuple[str, str]]) -> str:
    return "\n\n".join(
        f"`{flags}`\n: {_escaped(text)}" for flags, text in records if "--help" not in flags
    )


def _escaped(text: str) -> str:
    return re.sub(r"([\\*_<\[\]`])", r"\\\1", text)
