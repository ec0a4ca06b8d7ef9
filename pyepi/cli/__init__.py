"""The command line: a thin face on the Python API.

Modules here import nothing heavier than click until a command runs, so that help is instant.
Options come from the functions (`options.py`), and commands are listed in `help.py`.
"""

import atexit
import gc
import os
from typing import Any

import click

import pyepi
from pyepi.cli.help import SectionedGroup
from pyepi.errors import InputError

YOUNG_OBJECTS = 50_000  # between collections; Python's own 700 suits small programs


class Commands(SectionedGroup):
    """Turns a user's mistake into a few plain lines."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise click.ClickException(str(error)) from error
        except BrokenPipeError:
            raise  # click ends quietly on this one
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{place}{error.strerror or error}") from error
        except KeyboardInterrupt:
            click.echo("Stopped.", err=True)
            ctx.exit(130)


@click.group(
    cls=Commands,
    context_settings={
        "help_option_names": ["-h", "--help"],
        "show_default": True,
        "max_content_width": 100,
    },
)
@click.version_option(pyepi.__version__, prog_name="pyepi")
def main() -> None:
    """Find variables that act together on an outcome. New here? Try `pyepi demo`."""
    # Once loaded, OpenBLAS spins its idle threads on the cores that the search is about to use.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    # Seeking garbage among the modules, as they load and at exit, is a tenth of a short command.
    gc.set_threshold(YOUNG_OBJECTS)
    atexit.register(gc.freeze)
