"""Test an agent against a real market: the `market` fixture, and agents that misbehave.

Its public names are listed in `__init__.pyi`.
"""

import lazy_loader

# pytest imports this package in every run, and most runs open no market.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
