"""The kinds of handler that a TOML file can name."""
