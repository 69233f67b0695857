"""Writes the keys, certificates and configuration that a new deployment starts with."""
