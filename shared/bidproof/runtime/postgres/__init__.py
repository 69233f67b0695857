"""Keeps a service's state in its own schema."""
