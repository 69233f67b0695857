"""The subcommands of `bidproof decision`."""
