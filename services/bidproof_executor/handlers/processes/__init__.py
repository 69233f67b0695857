"""Starts, reads and ends the child processes of handlers."""
