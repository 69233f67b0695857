"""Test an agent against a real market: the `market` fixture."""
