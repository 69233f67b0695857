"""Imports and runs an agent's own Python, where it can do the executor no harm."""
