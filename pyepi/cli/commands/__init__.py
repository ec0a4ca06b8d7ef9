"""The subcommands. `SECTIONS` in `pyepi.cli.help` says which module has each."""
