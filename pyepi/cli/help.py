"""Help pages in sections."""

import click

from pyepi.cli.inputs import INPUT_OPTIONS, READ_OPTIONS

COMMANDS = {
    "Start here": "demo study",
    "Search for sets": "exhaustive-igain scan mbs-igain mbs regal leap mdr",
    "Select variables": "evaporative-cooling relieff iterated-relieff multisurf chi-square "
    "mutual-information dasso-mb iamb beam step-plr swsfs",
    "Check what was found": "follow-up permutation-test replicate score conditional-test",
}


class Sectioned(click.Command):
    """Lists a command's own options apart from those for reading and QC."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Options": [], "Reading": [], "QC": []}
        for option in self.get_params(ctx):
            title = "Reading" if option in READ_OPTIONS else "QC" if option in INPUT_OPTIONS else ""
            if isinstance(option, click.Option) and (record := option.get_help_record(ctx)):
                sections[title or "Options"].append(record)
        _write(formatter, sections)


class SectionedGroup(click.Group):
    """Lists the commands by what they are for."""

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        titles = {name: title for title, names in COMMANDS.items() for name in names.split()}
        sections: dict[str, list[tuple[str, str]]] = {}
        for name in dict.fromkeys([*titles, *sorted(self.commands)]):
            record = name.ljust(max(map(len, titles))), self.commands[name].get_short_help_str(80)
            sections.setdefault(titles.get(name, "Other"), []).append(record)
        _write(formatter, sections)


def _write(formatter: click.HelpFormatter, sections: dict[str, list[tuple[str, str]]]) -> None:
    for title, records in sections.items():
        if records:
            with formatter.section(title):
                formatter.write_dl(records)
