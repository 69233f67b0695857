"""Puts what the market says into words and tables for a terminal."""
