"""`pyepi info`."""

import platform

import click

import pyepi


@click.command()
def info() -> None:
    """Show the version, the vector back end and the default threads."""
    from pyepi import _ext
    from pyepi.runtime.pool import thread_count

    click.echo(f"pyepi {pyepi.__version__}, Python {platform.python_version()}")
    click.echo(f"back end: {_ext.back_end()} (available: {', '.join(_ext.available())})")
    click.echo(f"threads: {thread_count(None)}")
