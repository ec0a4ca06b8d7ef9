"""Run a benchmark from a checkout: `python -m benchmarks NAME ...`."""

import importlib
import pkgutil

import click

import benchmarks


class Benchmarks(click.Group):
    """Has a command for each module of the package."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        modules = pkgutil.iter_modules(benchmarks.__path__)
        return [m.name for m in modules if not m.ispkg and not m.name.startswith("_")]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = importlib.import_module(f"benchmarks.{cmd_name}")
        module.main.help = module.__doc__
        module.main.short_help = module.main.help.splitlines()[0]
        return module.main


main = Benchmarks(
    help="The measurements in the manual. NAME --help describes one.",
    subcommand_metavar="NAME [ARGS]...",
    context_settings={"show_default": True, "max_content_width": 120},
)

if __name__ == "__main__":
    main(prog_name="python -m benchmarks")
