"""The subcommands. Each module here adds its own to the group."""
