"""Holds today's code to what each version offered and stored."""
