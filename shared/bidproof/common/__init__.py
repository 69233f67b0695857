"""Helpers that know nothing of the market."""
