"""The kinds of handler that an agents file can name."""
