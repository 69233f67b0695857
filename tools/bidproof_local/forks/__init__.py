"""Starts processes by forking one that has done their imports, which take most of a start."""
