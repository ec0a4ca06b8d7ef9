"""Commands that load late, and their help pages in sections."""

import importlib
from collections import ChainMap, Counter, UserDict
from collections.abc import Callable
from typing import Any

import click

from pyepi.cli.inputs import input_options, read_options

# Every command, with its module in pyepi.cli.commands, as `pyepi --help` lists them.
SECTIONS = {
    "Start here": {"demo": "demo", "study": "study", "report": "study"},
    "Search for sets": {
        "exhaustive-igain": "searches",
        "scan": "searches",
        "mbs-igain": "searches",
        "mbs": "searches",
        "regal": "searches",
        "leap": "searches",
        "mdr": "searches",
    },
    "Select variables": {
        "evaporative-cooling": "rankers",
        "relieff": "rankers",
        "iterated-relieff": "rankers",
        "multisurf": "rankers",
        "chi-square": "rankers",
        "mutual-information": "rankers",
        "dasso-mb": "blankets",
        "iamb": "blankets",
        "beam": "comparisons",
        "step-plr": "comparisons",
        "swsfs": "comparisons",
    },
    "Check what was found": {
        "follow-up": "follow_up",
        "permutation-test": "permutation",
        "replicate": "follow_up",
        "score": "searches",
        "conditional-test": "blankets",
    },
    "Other": {
        "describe": "describe",
        "info": "info",
        "merge": "searches",
        "power": "simulation",
        "qc": "quality",
        "simulate": "simulation",
    },
}


class Sectioned(click.Command):
    """Lists a command's own options apart from those for reading and QC.

    `late` gives further options. It is called only when this command is run or asked for its
    help, so it may import the function whose options they are.
    """

    def __init__(
        self, *args: Any, late: Callable[[], list[click.Parameter]] = list, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self.late = late

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        self.params[:0] = self.late()
        self.late = list
        return super().get_params(ctx)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Refuse an option that is repeated but does not add up. Click would keep the last."""
        _, _, typed = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(typed).items():
            single = isinstance(option, click.Option) and not (option.multiple or option.is_flag)
            if single and times > 1 and not ctx.resilient_parsing:
                raise click.UsageError(f"{option.opts[0]} takes one value. Give it once.", ctx)
        return super().parse_args(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        _write(formatter, self.sections(ctx))

    def sections(self, ctx: click.Context) -> dict[str, list[tuple[str, str]]]:
        """The flags and the help of each option, under the title of its section."""
        sections: dict[str, list[tuple[str, str]]] = {"Options": [], "Reading": [], "QC": []}
        for option in self.get_params(ctx):
            title = "QC" if option in input_options() else "Options"
            if option in read_options():
                title = "Reading"
            if isinstance(option, click.Option) and (record := option.get_help_record(ctx)):
                sections[title].append(record)
        return sections


class _Modules(UserDict[str, Any]):
    """Holds the name of each command's module, and imports it when the command is looked up."""

    def __getitem__(self, name: str) -> Any:
        module = importlib.import_module(f"pyepi.cli.commands.{self.data[name]}")
        return getattr(module, name.replace("-", "_"))


class SectionedGroup(click.Group):
    """Lists the commands by what they are for."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.commands = _Modules(ChainMap(*SECTIONS.values()))

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        sections = {
            title: [
                (name.ljust(width), self.commands[name].get_short_help_str(100)) for name in own
            ]
            for title, own in SECTIONS.items()
        }
        _write(formatter, sections)


def _write(formatter: click.HelpFormatter, sections: dict[str, list[tuple[str, str]]]) -> None:
    for title, records in sections.items():
        if records:
            with formatter.section(title):
                formatter.write_dl(records)
